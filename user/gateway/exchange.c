// SPDX-License-Identifier: Apache-2.0
#include "gateway/exchange.h"

#include "base/text.h"
#include "gateway/gateway.h"
#include "gateway/model_calls.h"
#include "gateway/models.h"
#include "gateway/remote_servers.h"
#include "gateway/vault.h"

#include <stdarg.h>

static TAILQ_HEAD(, exchange) exchanges = TAILQ_HEAD_INITIALIZER(exchanges),
                              awake = TAILQ_HEAD_INITIALIZER(awake);
static size_t exchange_count;

void exchange_wake(struct exchange *exchange)
{
    if (!EXCHANGE(exchange->is_awake, true))
        TAILQ_INSERT_TAIL(&awake, exchange, awake_link);
}

void exchange_continue(struct exchange *exchange)
{
    exchange->client.must_continue = field_value(&exchange->request.fields, "expect");
    exchange_wake(exchange);
}

static struct exchange *exchange_new(struct visit *visit)
{
    struct exchange *exchange = new_zeroed(struct exchange);

    exchange->visit = exchange->route = visit;
    exchange->caller = &gateway.own;
    exchange->begun_ns = exchange->active_ns = gateway.now_ns;
    exchange->client =
        (struct leg){.exchange = exchange, .in = &exchange->request, .out = &exchange->answer};
    exchange->server =
        (struct leg){.exchange = exchange, .in = &exchange->response, .out = &exchange->request};
    TAILQ_INSERT_TAIL(&exchanges, exchange, link);
    exchange_count++;
    visit->exchanges++;
    return exchange;
}

struct leg *exchange_begin(struct channel *client)
{
    struct exchange *exchange = exchange_count < MAX_EXCHANGES ? exchange_new(client->visit) : NULL;

    if (!exchange)
        return NULL;
    leg_join(&exchange->client, client);
    return &exchange->client;
}

void exchange_begin_tunnel(struct channel *client)
{
    struct leg *leg = exchange_begin(client);

    channel_use(client, &tunnel);
    if (!leg)
        return;
    leg->in->has_head = leg->out->has_head = leg->exchange->response.has_head = true;
    leg->exchange->has_response = leg->out->switches = true;
    forward(leg->exchange);
}

struct exchange *exchange_like(const struct exchange *model)
{
    struct exchange *exchange = exchange_new(model->visit);
    const struct message *request = &model->request;

    exchange->is_own = true;
    exchange->site = model->site;
    exchange->guarded = model->guarded;
    buf_puts(&exchange->request.method, "POST");
    buf_put(&exchange->request.target, request->target.data, request->target.size);
    buf_put(&exchange->request.fields.text, request->fields.text.data, request->fields.text.size);
    return exchange;
}

void forward(struct exchange *exchange)
{
    exchange->request.is_gathered = false;
    exchange->stage = EXCHANGE_FORWARDING;
    queue_done(&exchange->decoded);
    exchange_wake(exchange);
}

static const char *reason_for(int status)
{
    return status == 403 ? "Forbidden" : status >= 500 ? "Gateway Failure" : "Not Accepted";
}

/* A provider's SDK shows only what is in that provider's own shape. */
static void put_refusal_body(struct buf *out, const struct exchange *exchange, int status,
                             const char *text)
{
    auto_buf struct buf shown = {};

    put_display(&shown, text);

    json_auto_t *refusal = exchange->model ? describe_refusal(exchange->model->endpoint.dialect,
                                                              status, buf_text(&shown))
                                           : NULL;
    if (refusal)
        put_json_line(out, refusal);
    else
        buf_printf(out, "%s\n", buf_text(&shown));
}

void answer_instead(struct exchange *exchange, int status, const char *format, ...)
{
    struct message *answer = &exchange->answer;
    auto_free char *text = NULL;
    auto_buf struct buf body = {};
    va_list arguments;

    leg_leave(&exchange->server);
    withdraw_request(exchange);
    exchange->request.is_gathered = false;
    exchange->stage = EXCHANGE_ANSWERING;
    exchange_wake(exchange);
    if (exchange->client.sent_head || answer->switches) {
        exchange->is_broken = !answer->has_ended;
        return;
    }
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        out_of_memory();
    va_end(arguments);
    put_refusal_body(&body, exchange, status, text);
    message_done(answer);
    answer->status = status;
    buf_puts(&answer->target, reason_for(status));
    add_field(&answer->fields, "Content-Type",
              exchange->model ? "application/json" : "text/plain; charset=utf-8");
    set_body(answer, body.data, body.size);
    if (streq(buf_text(&exchange->request.method), "HEAD")) {
        queue_done(&answer->body);
        answer->has_body = false;
    }
}

static void exchange_free(struct exchange *exchange)
{
    struct visit *visit = exchange->visit;

    gateway.caller = exchange->caller;
    withdraw_request(exchange);
    remote_forget(exchange);
    leg_leave(&exchange->server);
    leg_leave(&exchange->client);
    models_forget(exchange);
    forget_gathered(exchange);
    if (exchange->is_awake)
        TAILQ_REMOVE(&awake, exchange, awake_link);
    TAILQ_REMOVE(&exchanges, exchange, link);
    message_done(&exchange->request);
    message_done(&exchange->response);
    message_done(&exchange->answer);
    queue_done(&exchange->decoded);
    decoder_done(&exchange->decoder);
    scrub_done(&exchange->scrub);
    buf_done(&exchange->sample);
    json_decref(exchange->judgement);
    free(exchange->client.problem);
    free(exchange->server.problem);
    free(exchange);
    exchange_count--;
    visit->exchanges--;
    visit_release(visit);
}

/* A client knows what to do when a connection that it has used before closes with no answer. */
static void lose_server(struct exchange *exchange)
{
    const struct leg *client = &exchange->client;

    if (exchange->server.was_late && !exchange->response.has_head && client->was_late &&
        client->channel && client->channel->protocol == &http1)
        channel_close(client->channel, NULL);
    else
        answer_instead(exchange, 502, "agbpf's gateway got no whole answer from %s: %s.",
                       exchange->site.host, exchange->server.problem ?: "it closed the connection");
}

static void serve(struct exchange *exchange)
{
    struct leg *server = &exchange->server;
    const struct message *response = &exchange->response;

    if (!server->channel && !server->was_cut && !server->sent_head && !server->sent_end)
        find_server(exchange->route, server);
    if (response->flaw) {
        answer_instead(exchange, 502, "agbpf's gateway did not pass on the answer from %s: %s.",
                       exchange->site.host, response->flaw);
        return;
    }
    if (response->has_head)
        relay_response(exchange);
    if (exchange->stage != EXCHANGE_FORWARDING)
        return;
    /* What did come is passed on first. */
    if (server->was_cut && !response->has_ended && !queue_size(&response->body) &&
        !queue_size(&exchange->answer.body) &&
        (!exchange->answer.has_head || exchange->client.sent_head || exchange->answer.switches))
        lose_server(exchange);
    else if (response->has_ended && server->sent_end)
        leg_leave(server);
}

static void take_steps(struct exchange *exchange)
{
    if (exchange->request.flaw && !exchange->is_broken && exchange->stage != EXCHANGE_ANSWERING)
        refuse_request(exchange, exchange->request.flaw_status, "http", exchange->request.flaw);
    if (exchange->stage == EXCHANGE_NEW && exchange->request.has_head)
        admit_request(exchange);
    if (exchange->stage == EXCHANGE_GATHERING)
        gather_body(exchange);
    if (exchange->stage == EXCHANGE_FETCHING)
        await_credentials(exchange);
    if (exchange->stage == EXCHANGE_JUDGING)
        judge_request(exchange);
    if (exchange->stage == EXCHANGE_SCREENING)
        models_screen(exchange);
    if (exchange->stage == EXCHANGE_FORWARDING)
        serve(exchange);
    if (exchange->stage >= EXCHANGE_FORWARDING && !exchange->server.channel)
        queue_done(&exchange->request.body);
}

static bool is_over(const struct exchange *exchange)
{
    const struct leg *client = &exchange->client, *server = &exchange->server;

    if (exchange->is_own)
        return exchange->stage == EXCHANGE_ANSWERING || !exchange->visit->client;
    if (exchange->is_broken)
        return !queue_size(&exchange->answer.body) || client->was_cut;
    /* An early answer leaves the rest of the request to be sent. */
    if (client->sent_end && exchange->request.has_ended)
        return !server->channel || server->sent_end || !exchange->response.has_ended;
    return client->was_cut || (client->sent_end && exchange->request.flaw);
}

static void take_turn(struct exchange *exchange)
{
    exchange->active_ns = gateway.now_ns;
    gateway.caller = exchange->caller;
    if (!is_over(exchange))
        take_steps(exchange);
    if (is_over(exchange)) {
        exchange_free(exchange);
        return;
    }
    leg_heed(&exchange->server);
    leg_heed(&exchange->client);
}

bool exchanges_run(void)
{
    struct exchange *exchange;
    size_t count = 0;

    TAILQ_FOREACH(exchange, &awake, awake_link)
    count++;
    for (size_t i = 0; i < count && (exchange = TAILQ_FIRST(&awake)); i++) {
        TAILQ_REMOVE(&awake, exchange, awake_link);
        exchange->is_awake = false;
        take_turn(exchange);
    }
    return count;
}

void exchanges_wake_at(enum exchange_stage stage)
{
    list_foreach(exchange, &exchanges)
        if (exchange->stage == stage)
            exchange_wake(exchange);
}

void exchanges_wake_for_models(void)
{
    list_foreach(exchange, &exchanges) {
        const struct model_call *call = exchange->model ? exchange->model->call : NULL;

        /* It waits for a person's verdict, or for a model's. */
        if (call && (call->held || call->screening.deadline_ns))
            exchange_wake(exchange);
    }
}

bool exchanges_take_answer(u64 id, bool allow)
{
    list_foreach(exchange, &exchanges) {
        if (exchange->model && model_call_take_answer(exchange->model->call, id, allow)) {
            exchange_wake(exchange);
            return true;
        }
        if (exchange->stage == EXCHANGE_HELD && json_count(exchange->judgement, "id") == id) {
            exchange->approval = allow ? "approved" : "not-approved";
            exchange->stage = EXCHANGE_JUDGING;
            exchange_wake(exchange);
            return true;
        }
    }
    return false;
}

/* No limit is on an exchange's whole time. One that waits for a person has the daemon's. */
void exchanges_tick(void)
{
    exchanges_wake_for_models();
    list_foreach(exchange, &exchanges) {
        const u64 idle_ns = gateway.now_ns - exchange->active_ns;

        if (!exchange->request.has_head &&
            idle_ns > (gateway.idle_ns < OPENING_NS ? gateway.idle_ns : OPENING_NS) &&
            exchange->client.channel)
            channel_close(exchange->client.channel, NULL);
        else if (idle_ns <= gateway.idle_ns || exchange->stage == EXCHANGE_HELD ||
                 exchange->stage == EXCHANGE_GATED)
            continue;
        else if (exchange->answer.has_head)
            exchange_free(exchange);
        else
            answer_instead(exchange, 504,
                           "agbpf's gateway gave up on %s: nothing was sent either way for %llu s, "
                           "the limit of \"gateway.idle\".",
                           exchange->site.host, gateway.idle_ns / NSEC_PER_SEC);
    }
}
