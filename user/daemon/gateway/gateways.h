// SPDX-License-Identifier: Apache-2.0
/* Agents' gateways. The daemon holds each one's listener, and starts its process when there is a
 * connection and none is running. So an agent that needs none has none. */
#pragma once

#include "daemon/agents/attachments.h"

/* Forgets what an earlier daemon left in the kernel. */
void gateways_start(void);
/* Records the calls of models that they leave unfinished. */
void gateways_stop(void);
/* The calls that a killed daemon left unfinished. They are recorded once its agents are restored.
 */
u64 saved_calls_count(void);
void record_saved_calls(void);
/* Catches up with agents that have come, gone or changed. Cheap if none has. */
void gateways_review(void);
void gateways_tick(void);
/* Ends those in network namespaces that their agent has left. */
void gateways_sweep(void);

/* Starts the agent's gateway in the client's network namespace. The client is told {folder,
 * variables}, or an error, once it is ready. Takes DOOR, to the keeper of a `run`, or -EBADF. */
int gateway_open_for(struct client *client, struct attachment *agent, int door,
                     struct error *error);
void gateways_forget_client(const struct client *client);
