// SPDX-License-Identifier: Apache-2.0
/*
 * The host's side of one VM. To `run` and the other commands it is a daemon, which passes most of
 * their requests on to the guest's. But it believes nothing that the guest says: it has the log and
 * the approvals, judges each connection again, and has the gateway.
 */
#pragma once

#include "mcp/lone_judge.h"
#include "policy/compile/evaluate.h"
#include "vm/talk.h"

extern struct host {
    /* These are set before host_begin(): */
    const char *name;
    const char *log_folder;
    int folder;     /* the user's; see vm_folder() */
    int run_folder; /* with the sockets */
    int trust_folder;
    int door; /* to the keeper */
    void (*on_failure)(void);

    sd_event *loop;
    struct mux mux;
    struct journal journal;
    struct budget_book budgets;
    struct lone_judge judge;
    struct context context;
    const struct policy *policy;
    const struct compiled *relaxed;
    const char *policy_text;
    u64 revision;
    json_t *setting; /* the `environment` of the run's request */
    u64 runner;      /* its talk's number */
    bool has_ended;  /* the guest has said so of the agent */
    bool has_failed, is_failure_told;
    struct error failure;
} host;

/* host.c. It takes CHANNEL. */
int host_begin(int channel, struct error *error);
/* Waits once, and at most so long. */
void host_turn(u64 wait_us);
void host_done(void);
/* Ends the VM. Only the first cause is kept. */
void host_fail(const char *format, ...) PRINTF(1);
int host_take_policy(const char *text, struct error *error);
/* Lines to and from one of the guest daemon's sockets. */
struct talk *talk_to_guest(const char *socket, talk_hearer *hear);
/* A line from the guest, which must be an object. */
json_t *guests_message(const char *line, size_t size);

/* host_requests.c */
int requests_begin(void);
void requests_done(void);
/* REPLY is NULL if the VM has failed. */
typedef void reply_taker(u64 client, json_t *reply);
/* TEXT is a request's lines. The daemon serves one at a time. */
void ask_guest(const char *text, u64 client, reply_taker *take);
/* Likewise, and releases REQUEST. */
void ask_guest_json(json_t *request, u64 client, reply_taker *take);
void requests_fail(void);

/* host_control.c */
int control_listen(struct error *error);
void turn_down(u64 client, int code, const char *text);
/* Returns whether the guest's REPLY is missing or an error, which the client has then been told. */
bool pass_failure(u64 client, const json_t *reply);
void tell_runner(json_t *notice);
/* To each client that has this in its notes. */
void tell_clients(const char *note, const char *line, size_t size);

/* host_log.c */
int log_begin_copying(void);
void log_end_copying(void);
/* As lone_record(). The VM fails if there is none. */
u64 host_record(const char *type, json_t *members, bool durable);
/* The host's seq for the guest's of a call that asked, or the other way round; or 0. */
u64 own_seq_for(u64 guests);
u64 guests_seq_for(u64 own);
/* The last record as a call, with what a daemon adds for people. */
json_t *last_recorded_call(const char *message);

/* host_refusals.c */
void refusals_begin(void);
void refusals_done(void);
/* Returns whether one of the guest's may be shown. */
bool take_refusal(json_t *refusal);
/* Puts what the host knows in the place of the guest's word for it. */
void vouch_for(json_t *call);
/* Keeps one of the host's own for `why` and the summary, and releases it. */
void note_refusal(json_t *call);
/* To a reply of the guest's that has `refusals`. */
void add_own_refusals(json_t *reply);

/* host_approvals.c */
void approvals_begin(void);
void approvals_done(void);
void approvals_tick(void);
void take_held(json_t *call);
/* The record of a call may come after the notice of it. */
void approvals_review(void);
void take_settled(const json_t *notice);
/* The gateway's call that was recorded last. */
void hold_for_gateway(const json_t *request, const json_t *judgement);
void withdraw_from_gateway(u64 id);
json_t *waiting_calls(void);
void answer_call(struct talk *client, json_t *request);
bool is_answered(u64 id);
bool gateways_call_is_approved(const json_t *request, const json_t *judgement);
void void_gateways_approvals(void);
/* HOST_NAME is a name or an address. A PORT of 0 is for a lookup. */
bool destination_is_approved(const char *host_name, u16 port);
bool change_is_approved(const char *path, const struct rule *rule);

/* host_network.c */
void network_begin(void);
void network_done(void);
void take_lookup(u32 stream, const json_t *purpose);
void take_connection(u32 stream, const json_t *purpose);

/* host_gateway.c */
void gateway_begin(void);
void gateway_end(void);
/* The CLIENT is answered when it is ready. */
void start_gateway_for(u64 client);
/* Releases ORIGIN. */
void lead_to_gateway(u32 stream, json_t *origin);
/* Releases NOTICE. */
void tell_gateway(json_t *notice);
void take_guests_mark(u64 id);
bool host_has_mark(u64 id);
