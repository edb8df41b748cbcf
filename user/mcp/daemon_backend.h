// SPDX-License-Identifier: Apache-2.0
/* The daemon as a backend, over a socket that blocks. */
#pragma once

#include "mcp/backend.h"
#include "mcp/wire.h"

struct daemon_backend {
    struct backend backend;
    struct wire wire;
    json_t *notices; /* that came while a reply was awaited */
};

struct daemon_backend daemon_backend_on(int socket);
