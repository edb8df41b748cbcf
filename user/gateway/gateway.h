// SPDX-License-Identifier: Apache-2.0
/* The gateway of one agent, in one network namespace. docs/gateway.md says what it does. */
#pragma once

#include "gateway/bounds.h"
#include "gateway/recent.h"
#include "mcp/daemon_backend.h"
#include "policy/compile/compile.h"

#include <agbpf/verdict.h>
#include <systemd/sd-event.h>

struct layer {
    const struct http_policy *http;
    const struct compiled *network; /* its rules on connecting alone; made on demand */
};

/* Whose requests they are: the agent's, or those of one who has a key. They share nothing. */
struct gateway_caller {
    u32 number;                                       /* 0 for the gateway's own */
    char key[SHA256_HEX + 1], secret[SHA256_HEX + 1]; /* its key's digest, and its stand-ins' key */
    VEC(struct layer) layers;                         /* from the innermost */
    struct recent values, seen, inspections;
};

extern struct gateway {
    /* Channels are in a plain epoll, which has the loop in it. sd-event polls again for each event:
     * with 16 connections of HTTP/1.1, a request then takes 1.9 times nginx's CPU, and not 1.4. */
    int poller;
    sd_event *loop;
    u64 now_ns, idle_ns;
    struct daemon_backend daemon;
    json_t *update; /* {stamp, policies} */
    u64 revision;   /* of those; nothing may keep a pointer into them across a call of the daemon */
    struct context context;
    struct gateway_caller own, *caller; /* the latter of the exchange whose turn it is */
    VEC(struct gateway_caller) callers;
    const json_t *front; /* if it stands alone */
    bool is_lossless;
    struct buf bundle;
} gateway;

#define POLICY_NOTICE \
    "This is the user's policy, and not a fault of the server: do not try another way."

#define new_zeroed(type) ((type *)must_have(calloc(1, sizeof(type))))

static inline void *must_have(void *memory)
{
    if (!memory)
        out_of_memory();
    return memory;
}

/* The SHA-256 of TEXT. */
json_t *digest_to_json(const struct buf *text);

/* JOB is as job.h has it. DOOR may be missing. Returns an exit status when the daemon has gone. */
int gateway_run(const json_t *job, int daemon, int listener, int door);
int open_loops(void);
/* Takes what has happened, and gives every channel and exchange that is then awake its turn.
 * Returns whether anything had, or a negative errno. */
int gateway_turn(bool may_wait);

/* layers.c */
bool take_policies(json_t *update);
/* Once, after that. */
bool take_callers(const char *seed);
/* These release REQUEST. */
json_t *ask_daemon_for_caller(json_t *request);
void tell_daemon_for_caller(json_t *request);
/* Likewise. If the policies have changed they are taken, and the reply is NULL. */
json_t *ask_under_policies(json_t *request);
bool any_layer_covers(const struct site *site, const char *address);
bool is_a_proxy(const struct site *site, const char *address);
/* As the kernel would for the name or the address alone. The ruling is that
 * of the strictest layer that enforces. */
u32 rule_on_connecting(const struct site *site, const char *program, u32 uid);
