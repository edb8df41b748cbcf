// SPDX-License-Identifier: Apache-2.0
/* An exchange with a provider of models. docs/guardrails.md says what is done with it. */
#pragma once

#include "gateway/exchange.h"
#include "llm/endpoints.h"
#include "llm/event_stream.h"

struct model_exchange {
    char providers[MAX_LAYERS][MAX_RULE_NAME + 1]; /* what each layer calls it */
    struct endpoint endpoint;                      /* with no known one, only its dialect */
    bool is_read, is_strict;
    struct model_call *call; /* or NULL */
    struct model_socket *socket;
    /* Of the response: */
    bool is_stream, has_begun;
    struct queue pending; /* what is not yet a whole event */
    struct event_scan scan;
    u64 sent_ns;
};

/* For a request that a gateway which stands alone has routed to that provider. */
void models_route(struct exchange *exchange, const struct provider *provider);
/* For a new request. Returns false if it has been refused. */
bool models_admit(struct exchange *exchange);
/* Must its body be gathered? */
bool is_model_call(const struct exchange *exchange);
/* For one that the rules on requests allow. Returns false if it is simply to be forwarded. */
bool models_take(struct exchange *exchange);
/* At the stage EXCHANGE_SCREENING. */
void models_screen(struct exchange *exchange);
/* Is its response theirs to pass on? */
bool models_read(const struct exchange *exchange);
void models_relay(struct exchange *exchange);
void models_forget(struct exchange *exchange);
const char *provider_in_layer(const struct exchange *exchange, size_t layer);

/* model_sockets.c */
void relay_model_socket(struct exchange *exchange);
void model_socket_free(struct model_socket *socket);
