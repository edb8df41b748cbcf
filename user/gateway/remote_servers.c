// SPDX-License-Identifier: Apache-2.0
#include "gateway/remote_servers.h"

#include "base/text.h"
#include "gateway/gateway.h"
#include "gateway/remote_session.h"
#include "policy/lang/redact.h"

#include <strings.h>

static const struct remote_server *server_for(const struct http_call *call)
{
    vec_foreach(layer, &gateway.caller->layers)
        if (server_at(layer->http, call))
            return server_at(layer->http, call);
    return NULL;
}

static bool shares_host_with_server(const struct http_call *call)
{
    vec_foreach(layer, &gateway.caller->layers)
        if (has_server_on(layer->http, call))
            return true;
    return false;
}

/* A server's parser may take what ours does not, such as UTF-16 or a repeated key. */
static bool could_be_rpc(const struct http_call *call)
{
    json_auto_t *body = json_loadb(call->body ?: "", call->body_size, JSON_REJECT_DUPLICATES, NULL);

    if (!body)
        return begins_as_json(call->body, call->body_size);
    for (size_t i = 0; i < (json_array_size(body) ?: 1); i++)
        json_foreach_member(name, value, json_is_array(body) ? json_array_get(body, i) : body)
            if (strcasecmp(name, "jsonrpc") == 0 ||
                (strcasecmp(name, "method") == 0 && strchr(json_string_value(value) ?: "", '/')))
                return true;
    return false;
}

bool remote_admits(struct exchange *exchange, const struct http_call *call)
{
    const char *problem = NULL;

    if (!shares_host_with_server(call))
        return true;
    if (exchange->is_upgrade || call->is_body_unread)
        problem = "its host has an MCP server, whose messages could not be seen in it";
    else if (server_for(call) ? call->body_size && !streq(call->method, "POST")
                              : could_be_rpc(call))
        problem =
            "an MCP message goes only by POST, to the \"url\" that the policy gives its server";
    return !problem || refuse_request(exchange, 403, "protocol", problem);
}

bool remote_takes(struct exchange *exchange, const struct http_call *call)
{
    const struct remote_server *server = server_for(call);
    struct remote_call *remote = server ? join_session(exchange, server->name) : NULL;

    if (server && !remote)
        answer_instead(exchange, 503, "agbpf's gateway is at its limit of 64 MCP sessions in use.");
    if (!remote)
        return server;
    offer_only_decodable(&exchange->request.fields);
    if (!call->body_size) {
        forward(exchange);
        return true;
    }
    remote->key = key_of_request(call->body, call->body_size);
    exchange->stage = EXCHANGE_GATED;
    feed_gate(remote, &remote->session->gate.client, call->body, call->body_size);
    /* The gate has kept a notification or a response for itself. */
    if (exchange->stage == EXCHANGE_GATED && !remote->key) {
        exchange->stage = EXCHANGE_ANSWERING;
        exchange->answer.status = 202;
        set_body(&exchange->answer, "", 0);
    }
    return true;
}

static bool passes_lines(const struct remote_call *call)
{
    return call->is_streaming && !call->exchange->is_own && !call->exchange->answer.has_ended;
}

/* Only `data` has a message. An event's number and the like go on, so that a client can resume. */
static void take_event_line(struct remote_call *call)
{
    const char *line = buf_text(&call->line), *data = after_prefix(line, "data:");

    if (data) {
        buf_put(&call->data, data, call->line.size - strlen("data:"));
        buf_putc(&call->data, ' ');
    } else if (call->line.size) {
        call->can_resume |= after_prefix(line, "id:") != NULL;
        if (passes_lines(call) &&
            (after_prefix(line, "id:") || after_prefix(line, "retry:") || *line == ':'))
            put_event_line(call, "", line, *line == ':' ? 1 : strlen(line));
    } else {
        const bool is_empty = strspn(buf_text(&call->data), " ") == call->data.size;

        if (!is_empty)
            feed_gate(call, &call->session->gate.server, call->data.data, call->data.size);
        if (is_empty && call->data.size && passes_lines(call))
            put_event_line(call, "data: ", "", 0);
        if (passes_lines(call))
            put_event_line(call, "", "", 0);
        buf_done(&call->data);
    }
    buf_clear(&call->line);
}

static void take_events(struct remote_call *call, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        const bool follows_return = EXCHANGE(call->ended_in_return, bytes[i] == '\r');

        if (bytes[i] == '\r' || (bytes[i] == '\n' && !follows_return))
            take_event_line(call);
        else if (bytes[i] != '\n')
            buf_putc(&call->line, bytes[i]);
    }
}

/* Such as a 401, whose headers start a login. A client may show its text to the model. */
static void pass_failure(struct remote_call *call)
{
    struct exchange *exchange = call->exchange;
    json_auto_t *text = json_pack("[o]", json_lossless(buf_text(&call->data)));
    bool is_masked = true;

    if (exchange->is_own || exchange->answer.has_head)
        return;
    vec_foreach(policy, &call->session->gate.policies)
        is_masked &= redact(*policy, text) >= 0;
    if (call->key)
        (void)json_object_del(call->session->gate.client.open, call->key);
    call->is_answered = true;
    pass_head(exchange);

    const char *body = is_masked ? json_string_value(json_array_get(text, 0)) : "";
    if (exchange->answer.has_body)
        set_body(&exchange->answer, body, strlen(body));
    exchange->answer.has_ended = true;
}

static void finish(struct remote_call *call)
{
    struct exchange *exchange = call->exchange;
    struct gate *gate = &call->session->gate;

    if (!call->reads_events && exchange->response.status / 100 == 2 && call->key && call->data.size)
        feed_gate(call, &gate->server, call->data.data, call->data.size);
    else if (!call->reads_events && exchange->response.status / 100 == 2 && call->data.size)
        buf_clear(&call->data);
    if (!call->reads_events && (exchange->response.status / 100 != 2 || !call->key))
        pass_failure(call);
    leg_leave(&exchange->server);
    exchange->stage = EXCHANGE_ANSWERING;
    if (!call->can_resume)
        fail_request(call, "agbpf: the server ended its answer without a response");
    /* Unless the gate keeps the response while a person is asked about it. */
    if (call->is_streaming &&
        (call->is_answered || !call->key || json_object_get(gate->client.open, call->key)))
        exchange->answer.has_ended = true;
}

static bool has_events(const struct exchange *exchange)
{
    return exchange->response.status == 200 &&
           strncasecmp(field_value(&exchange->response.fields, "content-type") ?: "",
                       "text/event-stream", strlen("text/event-stream")) == 0;
}

static void begin(struct remote_call *call)
{
    struct exchange *exchange = call->exchange;
    const char *named = field_value(&exchange->response.fields, "mcp-session-id");

    call->has_begun = true;
    call->reads_events = has_events(exchange);
    if (named && !field_value(&exchange->request.fields, "mcp-session-id"))
        rename_session(call->session, named);
    if (call->reads_events && !exchange->answer.has_head && !exchange->is_own) {
        pass_head(exchange);
        drop_field(&exchange->answer.fields, "content-length");
        call->is_streaming = true;
    }
}

void remote_relay(struct exchange *exchange)
{
    struct remote_call *call = exchange->remote;
    CLEANUP(queue_done) struct queue piece = {};

    if (!call->has_begun)
        begin(call);
    if (queue_size(&exchange->answer.body) >= BACKLOG_BYTES)
        return;

    const int r = read_response(exchange, &piece);
    if (call->reads_events)
        take_events(call, queue_front(&piece), queue_size(&piece));
    else
        buf_put(&call->data, queue_front(&piece), queue_size(&piece));
    if (r < 0 || call->line.size + call->data.size > MAX_LINE_BYTES || call->line.failed ||
        call->data.failed)
        answer_instead(
            exchange, 502,
            "agbpf's gateway cannot decode a message from %s, or it is over the limit of 64 MiB.",
            exchange->site.host);
    else if (r > 0)
        finish(call);
}
