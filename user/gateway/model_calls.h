// SPDX-License-Identifier: Apache-2.0
/* One call of a model, from its request to its record, whether it travels by HTTP or a WebSocket.
 */
#pragma once

#include "gateway/answers.h"
#include "gateway/exchange.h"

enum progress {
    CALL_WAITS,
    CALL_GOES,
    CALL_IS_REFUSED /* its `refusal` says why */
};

struct model_call {
    struct exchange *exchange;
    struct endpoint endpoint;
    struct screening screening;
    struct model_answer answer;
    u64 begun_ns;
    /* Of the request: */
    struct queue body;
    json_t *root;
    size_t request_bytes;
    bool wants_stream, was_surveyed, has_changed, was_sent, has_verdict;
    struct buf prompt; /* what is new in it, for the record */
    /* Of its judging: */
    json_t *admission, *layers; /* what let it go, and the rules that covered it then */
    json_t *held;               /* the judgement that asked; or NULL */
    const char *approval;
    struct buf refusal;
    int refusal_status;
    /* Of what the daemon was last told: */
    u64 id, told_tokens, told_steps;
};

/* Takes BODY, unless it returns NULL; RET_PROBLEM then says why that cannot be read. */
struct model_call *model_call_open(struct exchange *exchange, const struct endpoint *endpoint,
                                   struct queue *body, struct error *ret_problem);
/* Once it goes, `body` is what to send. */
enum progress model_call_admit(struct model_call *call);
/* Once it goes, the answer's `ready` may be passed on. */
enum progress model_call_release(struct model_call *call);
/* Returns whether that ask was this call's. */
bool model_call_take_answer(struct model_call *call, u64 id, bool allow);
/* Records it, if it was sent. It accepts NULL. */
void model_call_close(struct model_call **call);

/* model_records.c */
json_t *model_target(const struct model_call *call, size_t layer);
/* Returns false if a mark could not be set. */
bool report_findings(struct model_call *call);
/* Before any more of it is passed on, so that it has a record even if this process is killed. */
void estimate_call(struct model_call *call);
void record_call(struct model_call *call);
