// SPDX-License-Identifier: Apache-2.0
/* The commands that start, change and end agents. */
#pragma once

#include "daemon/agents/attachments.h"
#include "daemon/control/request.h"

command command_attach, command_detach, command_gateway, command_unload, command_mcp;

/* The agent that the request's process is in, or NULL. */
struct attachment *agent_of_caller(const struct user_request *request);
/* Takes every agent and agbpf itself out of the kernel, and has the daemon stop. BY may be NULL. */
int unload_all(const struct peer *by, struct error *error);
/* All that unloading removes but the pins. */
void remove_saved_state(void);

/* RET stays NULL while the policy is being compiled or admitted. A server's was admitted with its
 * agent's. */
int obtain_policy(struct user_request *request, struct loaded_policy **ret, struct error *error);
/* So that the agent can resolve names from its start, even if the daemon then dies. */
int reply_after_dns_files(struct user_request *request, const struct attachment *agent,
                          json_t *reply);
/* The one that the request names. */
int find_own_agent(const struct user_request *request, struct attachment **ret,
                   struct error *error);
