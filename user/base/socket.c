// SPDX-License-Identifier: Apache-2.0
#include "base/socket.h"

#include "base/cleanup.h"
#include "base/places.h"

#include <sys/socket.h>

int daemon_socket_address(const char *name, struct sockaddr_un *ret)
{
    *ret = (struct sockaddr_un){.sun_family = AF_UNIX};

    const int size =
        snprintf(ret->sun_path, sizeof(ret->sun_path), "%s/%s", place(PLACE_RUN), name);
    return size < (int)sizeof(ret->sun_path) ? 0 : -ENAMETOOLONG;
}
