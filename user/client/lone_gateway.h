// SPDX-License-Identifier: Apache-2.0
/* The daemon's part for a gateway that has none. The gateway is a confined child here too, and its
 * parent alone has the log and its key. */
#pragma once

#include "mcp/lone_judge.h"
#include "mcp/open_calls.h"
#include "mcp/wire.h"

/* DESCRIPTION is its input; see gateway/job.h. RET_SOCKET is where its requests come. */
int lone_gateway_start(const json_t *description, int listener, int door, pid_t *ret_child,
                       int *ret_socket, struct error *error);
/* For any request but `origin`. RET_REPLY is NULL if none is due. Fails if the gateway cannot go
 * on. */
int lone_gateway_serve(struct lone_judge *judge, json_t *request, json_t **ret_reply,
                       struct error *error);
/* Kills the gateway on WIRE. RECORD gets what it had yet to be heard on, and then its open CALLS.
 */
void lone_gateway_end(pid_t child, struct wire *wire, struct open_calls *calls,
                      void (*record)(void *data, json_t *request), void *data);
