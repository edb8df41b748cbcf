// SPDX-License-Identifier: Apache-2.0
#include "gateway/models.h"

#include "base/text.h"
#include "gateway/model_calls.h"
#include "policy/lang/providers.h"

#define KEEP_ALIVE_NS (10 * NSEC_PER_SEC)

const char *provider_in_layer(const struct exchange *exchange, size_t layer)
{
    const char *name = exchange->model->providers[layer];

    return *name ? name : exchange->site.host;
}

void models_route(struct exchange *exchange, const struct provider *provider)
{
    struct model_exchange *model = exchange->model = new_zeroed(struct model_exchange);

    model->endpoint.dialect = dialect_of(provider->api);
    model->is_strict = true;
    for (size_t i = 0; i < MAX_LAYERS; i++)
        (void)snprintf(model->providers[i], sizeof(model->providers[i]), "%s", provider->name);
}

/* Each layer goes by its own names, so that an inner one cannot mislead an outer one's rules. */
static void find_provider(struct exchange *exchange, const struct http_call *call)
{
    bool is_strict = false;

    for (size_t i = 0; i < gateway.caller->layers.count; i++) {
        const struct http_policy *policy = gateway.caller->layers.items[i].http;
        const struct provider_site *found = provider_at(policy, call);

        is_strict |= !policy->source->audit && guards_models(policy->source);
        if (!found)
            continue;
        if (!exchange->model) {
            exchange->model = new_zeroed(struct model_exchange);
            exchange->model->endpoint.dialect = dialect_of(found->source->api);
        }
        (void)snprintf(exchange->model->providers[i], sizeof(exchange->model->providers[i]), "%s",
                       found->source->name);
    }
    if (exchange->model)
        exchange->model->is_strict = is_strict;
}

static bool can_gather(const struct message *request)
{
    CLEANUP(decoder_done) struct decoder decoder = {};

    return promised_bytes(&request->fields) <= MAX_MODEL_BYTES &&
           decoder_open(&decoder, &request->fields) >= 0;
}

/* A gateway that stands alone lends its keys for calling models, and not for managing the account.
 */
static bool is_harmless(const struct exchange *exchange, const struct http_call *call)
{
    if (exchange->request.has_body || exchange->is_upgrade ||
        (!streq(call->method, "GET") && !streq(call->method, "HEAD")) ||
        fetches_answers(call->target))
        return false;
    return !gateway.front || lists_models(call->target);
}

bool models_admit(struct exchange *exchange)
{
    const struct http_call call = call_of(exchange);
    struct endpoint endpoint;

    if (!exchange->model)
        find_provider(exchange, &call);

    struct model_exchange *model = exchange->model;
    if (!model)
        return true;
    if (find_endpoint(call.target, &endpoint)) {
        model->endpoint = endpoint;
        model->is_read = exchange->is_upgrade
                             ? endpoint.dialect == DIALECT_RESPONSES
                             : streq(call.method, "POST") && exchange->request.has_body &&
                                   (model->is_strict || can_gather(&exchange->request));
    }
    if (model->is_read)
        offer_only_decodable(&exchange->request.fields);
    if (model->is_read || !model->is_strict || is_harmless(exchange, &call))
        return true;
    exchange->is_quiet = is_for_telemetry(call.target);
    return refuse_request(
        exchange, 403, "model",
        "the gateway cannot read this endpoint, so the policy's rules on models could not hold");
}

bool is_model_call(const struct exchange *exchange)
{
    return exchange->model && exchange->model->is_read && !exchange->is_upgrade;
}

bool models_take(struct exchange *exchange)
{
    struct model_exchange *model = exchange->model;
    struct error problem;

    if (!is_model_call(exchange))
        return false;
    model->call = model_call_open(
        exchange, &model->endpoint,
        queue_size(&exchange->decoded) ? &exchange->decoded : &exchange->request.body, &problem);
    model->is_read = model->call;
    if (model->call)
        exchange->stage = EXCHANGE_SCREENING;
    else if (model->is_strict)
        refuse_request(exchange, 400, "model", problem.text);
    return model->call || model->is_strict;
}

static void answer_refused(struct exchange *exchange)
{
    struct model_call *call = exchange->model->call;

    answer_instead(exchange, call->refusal_status, "%s", buf_text(&call->refusal));
    model_call_close(&exchange->model->call);
}

void models_screen(struct exchange *exchange)
{
    struct model_call *call = exchange->model->call;
    struct message *request = &exchange->request;
    const enum progress progress = model_call_admit(call);

    if (progress == CALL_IS_REFUSED)
        answer_refused(exchange);
    if (progress != CALL_GOES)
        return;
    /* One that came compressed is still there. */
    if (call->has_changed)
        move_body(request, &call->body);
    else if (!queue_size(&request->body))
        queue_move(&request->body, &call->body);
    queue_done(&call->body);
    forget_gathered(exchange);
    forward(exchange);
}

bool models_read(const struct exchange *exchange)
{
    return exchange->model && exchange->model->is_read;
}

static void take_head(struct exchange *exchange)
{
    struct model_exchange *model = exchange->model;
    const char *type = field_value(&exchange->response.fields, "content-type") ?: "";

    /* An error is not the model's. */
    model->call->answer.is_edited &= exchange->response.status / 100 == 2;
    model->is_stream = strcasestr(type, "event-stream") ||
                       (model->call->wants_stream && exchange->response.status == 200 &&
                        !strcasestr(type, "json"));
}

static void take_events(struct model_exchange *model, bool is_last)
{
    struct model_answer *answer = &model->call->answer;
    struct queue *pending = &model->pending;

    for (size_t size;
         (size = model->is_stream ? size_of_event(queue_front(pending), queue_size(pending),
                                                  &model->scan, is_last)
                 : is_last        ? queue_size(pending)
                                  : 0);) {
        auto_buf struct buf joined = {};
        struct event_text event = {queue_front(pending), size, {0, size}};

        if (model->is_stream)
            event = read_stream_event(queue_front(pending), size, &joined);
        (void)answer_take(answer, &event);
        queue_take(pending, size);
    }
    if (queue_size(pending) > MAX_MODEL_BYTES) {
        answer->problem = answer->is_edited ? "it is over the limit of 32 MiB" : NULL;
        model->scan = (struct event_scan){};
        queue_done(pending);
    }
    if (is_last)
        answer_end(answer);
}

/* Returns false if the exchange has been cut short. */
static bool read_more(struct exchange *exchange)
{
    struct model_exchange *model = exchange->model;
    struct model_answer *answer = &model->call->answer;
    CLEANUP(queue_done) struct queue piece = {};

    if (answer->has_ended || queue_size(&exchange->answer.body) >= BACKLOG_BYTES ||
        queue_size(&answer->ready) >= MAX_MODEL_BYTES)
        return true;

    const int r = read_response(exchange, &piece);
    if (r < 0) {
        answer_instead(exchange, 502, "agbpf's gateway cannot decode the answer from %s.",
                       exchange->site.host);
        return false;
    }
    if (!answer->is_edited)
        answer_pass(answer, queue_front(&piece), queue_size(&piece));
    queue_move(&model->pending, &piece);
    take_events(model, r);
    return true;
}

static void pass_ready(struct exchange *exchange)
{
    struct model_exchange *model = exchange->model;
    struct model_answer *answer = &model->call->answer;

    if (!exchange->answer.has_head) {
        /* Once the head has gone, an answer that cannot be read can only be cut, with no reason. */
        if (answer->is_edited && !answer->has_ended && !queue_size(&answer->ready) &&
            TAILQ_EMPTY(&answer->events))
            return;
        pass_head(exchange);
        if (answer->is_edited)
            drop_field(&exchange->answer.fields, "content-length");
        model->sent_ns = gateway.now_ns;
    }
    /* A tool's arguments may be held for minutes, and a client would take that for a stall. */
    if (!queue_size(&answer->ready) && answer->is_edited && model->is_stream &&
        !TAILQ_EMPTY(&answer->events) && gateway.now_ns > model->sent_ns + KEEP_ALIVE_NS)
        answer_pass(answer, ":\n\n", strlen(":\n\n"));
    model->sent_ns = queue_size(&answer->ready) ? gateway.now_ns : model->sent_ns;
    queue_move(&exchange->answer.body, &answer->ready);
    if (!answer->has_ended)
        return;
    model_call_close(&model->call);
    end_answer(exchange);
}

void models_relay(struct exchange *exchange)
{
    struct model_exchange *model = exchange->model;

    if (exchange->is_upgrade) {
        relay_model_socket(exchange);
        return;
    }
    if (!model->call)
        return;
    if (!EXCHANGE(model->has_begun, true))
        take_head(exchange);
    if (!read_more(exchange))
        return;

    const enum progress progress = model_call_release(model->call);
    if (progress == CALL_IS_REFUSED)
        answer_refused(exchange);
    else if (progress == CALL_GOES)
        pass_ready(exchange);
}

void models_forget(struct exchange *exchange)
{
    if (!exchange->model)
        return;
    model_call_close(&exchange->model->call);
    model_socket_free(exchange->model->socket);
    queue_done(&exchange->model->pending);
    free(TAKE_PTR(exchange->model));
}
