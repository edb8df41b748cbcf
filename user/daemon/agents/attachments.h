// SPDX-License-Identifier: Apache-2.0
/* Agents as the daemon knows them: a name and a policy bound to a cgroup path. */
#pragma once

#include "daemon/agents/policies.h"
#include "daemon/core/client.h"

/* What is asked for, and saved. */
struct agent_spec {
    const char *name;
    const char *cgroup;
    uid_t owner;
    bool transient;  /* made by `run`, and gone when its command ends */
    bool containers; /* see AGENT_CONTAINERS */
    pid_t leader;    /* the command of a `run`, once it has started */
    u64 leader_start_ticks;
    pid_t supervisor; /* the `run` itself, which the agent does not outlive; or 0 */
    u64 supervisor_start_ticks;
    /* For a pod: its `item` (kube/objects.h) and its `containers` (kube/resolver.h). */
    json_t *pod;
    u32 tier; /* see struct agent */
    /* What a baseline is resolved from: its own template, or the agent's folders and user; see
     * policy/resolve/baseline.h. Or NULL. */
    json_t *environment;
    u32 server_of; /* for an MCP server, the index of the agent that uses it; this is not saved */
};

struct attachment {
    TAILQ_ENTRY(attachment) link;
    struct agent_spec spec; /* whose texts it owns */
    struct loaded_policy *policy;
    u32 index;
    u32 serial;
    u64 refused;    /* calls, leaving out quiet ones */
    size_t waiting; /* calls that are held */
    u64 removed_ns; /* 0 while it is in force */
    char *suspect;  /* for an approver: what last marked it as injected; or NULL */
    json_t *asked;  /* see events/turns.h */
    bool limits_failed;
    bool told_of_sandbox;
    struct child *step;                               /* towards its baseline's layer */
    void (*on_detach)(struct attachment *attachment); /* or NULL */
    /* For `run`: */
    bool awaits_baseline;
    bool awaits_rules; /* its `run` has been told that the saved ones changed */
    struct client *runner;
    u64 ending_since_ns;
};

/* Those that are in force. */
extern TAILQ_HEAD(attachment_list, attachment) attached;

/* Moves whenever one of those comes, goes or gets another policy. */
extern u64 attachments_version;

/* By the kernel's index, and for a while after it was detached; or NULL. */
struct attachment *attachment_at(u32 index);
/* ATTACHMENT may be NULL. Returns the one that was there. */
struct attachment *attachment_place(u32 index, struct attachment *attachment);

struct attachment *attachment_named(const char *name);
/* The innermost that holds this cgroup. */
struct attachment *attachment_around(const char *cgroup);
/* The one that is bound to just this cgroup, at that tier; or NULL. */
struct attachment *attachment_on(const char *cgroup, u32 tier);
/* The next layer outwards. */
struct attachment *attachment_parent(const struct attachment *inner);

/* So many outwards, or else the outermost. */
struct attachment *attachment_layer(struct attachment *inner, u64 steps);
/* MAX_AGENT_MARKS ids. A server has its agent's. */
const u64 *marks_of(const struct attachment *agent);
/* Does it lie beneath RUN_SLICE, and so get the baseline? */
bool follows_baseline(const struct attachment *agent);
/* Or NULL. */
struct attachment *baseline_layer(const struct attachment *agent);
/* Does one of its layers have `logging.lossless`? */
bool agent_is_lossless(const struct attachment *agent);
/* Does one of them name hosts for the gateway? */
bool agent_covers_hosts(const struct attachment *agent);
