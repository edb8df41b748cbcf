// SPDX-License-Identifier: Apache-2.0
/* A pod's sandbox. */
#include <signal.h>
#include <unistd.h>

static void leave(int number)
{
    _exit(0);
}

int main(void)
{
    (void)signal(SIGTERM, leave);
    for (;;)
        (void)pause();
}
