// SPDX-License-Identifier: Apache-2.0
/* For the files of gateways.h. */
#pragma once

#include "daemon/agents/attachments.h"
#include "mcp/open_calls.h"

/* What an agent's gateways share. */
struct gateway_set {
    TAILQ_ENTRY(gateway_set) link;
    struct attachment *agent;
    TAILQ_HEAD(, gateway_slot) slots;
    int door;
    struct child *keeper; /* for an agent that root attached */
    char kept[SHA256_HEX + 1];
    struct client *waiter;
    struct buf folder;
    bool is_published;
};

struct gateway_slot {
    TAILQ_ENTRY(gateway_slot) link;
    struct gateway_set *set;
    int namespace, listener;
    u32 inode;
    u64 cookie;
    sd_event_source *source;
    struct child *process;
    struct client *client;
    json_t *stamp, *subjects; /* the latter by visit */
    struct open_calls calls;
    u64 started_ns;
};

/* listeners.c */
void listeners_forget_all(void);
/* Makes SLOT's listener in its namespace, and has the kernel steer to it. */
int listener_open(struct gateway_slot *slot, struct error *error);
void listener_close(struct gateway_slot *slot);
/* The kernel asked for one that cannot be had. */
void listener_refuse(const struct attachment *agent, u32 inode);
/* The reply to `origin`; see gateway/job.h. */
json_t *find_origin(struct gateway_slot *slot, const json_t *request);

/* requests.c */
void serve_gateway(struct client *client, const char *line);
/* Once its gateway will say no more. */
void record_open_calls(struct gateway_slot *slot);

/* saved_calls.c. Saving takes the texts out of REQUEST. */
void save_call(const struct gateway_slot *slot, json_t *request, const char *subject);
void unsave_call(const struct gateway_slot *slot, const json_t *request);

/* findings.c: the reply to `finding`. */
json_t *take_finding_of(struct attachment *agent, const json_t *request);

/* trust_folders.c */
void name_trust_folder(struct gateway_set *set);
int publish_trust(struct gateway_set *set, const json_t *ready, struct error *error);
void withdraw_trust(struct gateway_set *set);
