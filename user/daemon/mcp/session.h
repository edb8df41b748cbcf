// SPDX-License-Identifier: Apache-2.0
/* An agent's use of one MCP server: the server as an agent of its own, and the gate between them.
 */
#pragma once

#include "daemon/agents/attachments.h"

struct session {
    TAILQ_ENTRY(session) link;
    struct attachment *agent, *server;
    struct client *caller, *gate;
    struct child *gate_process, *server_process;
    json_t *registration; /* from the agent's policy */
    char name[MAX_AGENT_NAME + 1];
    bool ended_well;
    const char *subject; /* for a gateway's request; see struct decision */
};

/* {stamp, policies} of the agent's layers; with no TEXTS only the stamp. */
json_t *session_policies(const struct attachment *agent, bool texts);
