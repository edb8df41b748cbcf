// SPDX-License-Identifier: Apache-2.0
/* The daemon's two unix sockets. */
#pragma once

#include <sys/un.h>

#define CONTROL_SOCKET "control.sock"
#define AGENT_SOCKET "agent.sock"        /* the one that agents can reach */
#define WHY_REQUEST "{\"do\":\"why\"}\n" /* all that it accepts */

int daemon_socket_address(const char *name, struct sockaddr_un *ret);
