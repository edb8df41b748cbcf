// SPDX-License-Identifier: Apache-2.0
/* "tool repeat N" forks and runs itself N times. With any other arguments it just exits. */
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int status = 0;

    for (long turns = argc == 3 && strcmp(argv[1], "repeat") == 0 ? strtol(argv[2], NULL, 10) : 0;
         turns-- && !status;) {
        if (fork() == 0)
            _exit(execl(argv[0], "tool", "-C", "src", "status", "--short", NULL));
        if (wait(&status) < 0)
            return 1;
    }
    return status != 0;
}
