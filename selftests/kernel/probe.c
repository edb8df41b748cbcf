// SPDX-License-Identifier: Apache-2.0
/* The program that tests run. "read FILE" and "connect PORT" try that; "wait" stays. */
#include "probe.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int connect_to_port(const char *port)
{
    const struct sockaddr_in address = {
        AF_INET, htons(strtol(port, NULL, 10)), {htonl(INADDR_LOOPBACK)}, {}};

    return connect(socket(AF_INET, SOCK_STREAM, 0), (const struct sockaddr *)&address,
                   sizeof(address));
}

int main(int argc, char **argv)
{
    int result = 0;

    if (argc > 1 && strcmp(argv[1], "forbidden") == 0)
        return PROBE_SAW_FORBIDDEN;
    if (argc > 1 && strcmp(argv[1], "wait") == 0)
        result = pause();
    if (argc > 2 && strcmp(argv[1], "read") == 0)
        result = open(argv[2], O_RDONLY);
    if (argc > 2 && strcmp(argv[1], "connect") == 0)
        result = connect_to_port(argv[2]);
    return result < 0 ? errno : PROBE_RAN;
}
