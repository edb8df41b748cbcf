// SPDX-License-Identifier: Apache-2.0
/* One request and its answer. The server's response becomes the client's answer as it streams. */
#pragma once

#include "gateway/decoder.h"
#include "gateway/scrub.h"
#include "gateway/visit.h"
#include "policy/lang/http_patterns.h"

enum exchange_stage {
    EXCHANGE_NEW,
    EXCHANGE_GATHERING, /* its body */
    EXCHANGE_FETCHING,  /* a credential */
    EXCHANGE_JUDGING,
    EXCHANGE_HELD,
    EXCHANGE_GATED,     /* an MCP gate has its message */
    EXCHANGE_SCREENING, /* it is a call of a model */
    EXCHANGE_FORWARDING,
    EXCHANGE_ANSWERING, /* with no server, or no longer one */
};

struct exchange {
    TAILQ_ENTRY(exchange) link, awake_link;
    struct visit *visit, *route; /* its client's, and its server's; inside an agent they are one */
    struct gateway_caller *caller;
    struct leg client, server;
    struct message request, response, answer;
    enum exchange_stage stage;
    u64 begun_ns, active_ns;
    bool is_awake, is_upgrade, has_response, is_broken;
    bool is_quiet; /* if it is refused, nobody need be told */
    bool is_own;   /* a gate's, with no client */
    /* Of the request: */
    struct site site;
    size_t path_offset; /* in its target */
    size_t gathered;
    struct queue decoded;
    /* Of its judging: */
    json_t *judgement;
    const char *approval; /* "approved", "not-approved" or NULL */
    u64 revision;
    u64 guarded, used; /* a bit for each credential: of its host, and in its headers */
    /* Of the response: */
    struct decoder decoder;
    struct scrub scrub;
    struct buf sample; /* of a body that may issue a token */
    bool is_sampled;
    struct remote_call *remote;   /* or NULL */
    struct model_exchange *model; /* likewise */
};

void exchange_begin_tunnel(struct channel *client);
/* A request of the gateway's own, like that one's. */
struct exchange *exchange_like(const struct exchange *model);
/* Gives each that is awake its turn. Returns whether there was any. */
bool exchanges_run(void);
void exchanges_tick(void);
/* Returns whether that ask was one of theirs. */
bool exchanges_take_answer(u64 id, bool allow);
void exchanges_wake_at(enum exchange_stage stage);
void exchanges_wake_for_models(void);
void forward(struct exchange *exchange);
/* In the server's place, or else by cutting short what has begun. */
void answer_instead(struct exchange *exchange, int status, const char *format, ...) PRINTF(3);

/* requests.c */
/* Checks a new request's head, and moves it to its next stage. */
void admit_request(struct exchange *exchange);
void gather_body(struct exchange *exchange);
void forget_gathered(struct exchange *exchange);
struct http_call call_of(struct exchange *exchange);
/* Records it as the floor's refusal, and puts what its client is to be told. */
void put_floor_refusal(struct buf *out, struct exchange *exchange, const char *floor,
                       const char *message);
/* That, and answers. Returns false, for a check that has failed to return. */
bool refuse_request(struct exchange *exchange, int status, const char *floor, const char *message);

/* judging.c */
void judge_request(struct exchange *exchange);
void withdraw_ask(u64 id);
void withdraw_request(struct exchange *exchange);

/* responses.c */
void relay_response(struct exchange *exchange);
/* Appends what can be had of the response's body, decoded and with no secret in it, until OUT has
 * about BACKLOG_BYTES. Returns whether that was all, or a negative errno. */
int read_response(struct exchange *exchange, struct queue *out);
/* Makes the answer's head of the response's. */
void pass_head(struct exchange *exchange);
void end_answer(struct exchange *exchange);
