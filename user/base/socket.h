// SPDX-License-Identifier: Apache-2.0
/* The daemon's two unix sockets, and who is at the other end of a socket. */
#pragma once

#include "base/buf.h"

#include <netdb.h>
#include <sys/socket.h>
#include <sys/un.h>

#define CONTROL_SOCKET "control.sock"
#define AGENT_SOCKET "agent.sock" /* the one that agents can reach */
/* All that it accepts. The last is followed by a server's name, and comes with stdio. */
#define WHY_REQUEST "{\"do\":\"why\"}"
#define NEWS_REQUEST "{\"do\":\"news\"}"
#define MCP_REQUEST "mcp "

int daemon_socket_address(const char *name, struct sockaddr_un *ret);
/* By way of /proc, since the folder's own path may be too long for one. */
struct sockaddr_un socket_address_at(int folder, const char *name);
/* The two ends of a stream, which are left alone if it fails. */
int open_pair(int *ret_one, int *ret_other);
/* A listening socket that does not block. */
int listen_at(const struct addrinfo *address);
/* Sends TEXT with up to three. FLAGS are those of sendmsg(). */
int send_descriptors(int socket, const char *text, const int *fds, size_t count, int flags);
/* As read(). Those of STDIO that are not open yet become the descriptors that came with it. */
ssize_t receive_with_stdio(int socket, void *bytes, size_t size, int stdio[static 3]);
/* Appends the peer's supplementary groups, as they were when it connected. */
int socket_groups(int socket, struct buf *groups);
/* Whose is the TCP socket of this machine at that address and port, which is connected to LISTENER?
 * (uid_t)-1 if there is none. */
uid_t uid_of_client(const struct sockaddr_storage *listener, const char *address, u16 port);
