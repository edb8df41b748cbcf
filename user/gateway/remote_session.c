// SPDX-License-Identifier: Apache-2.0
#include "gateway/remote_session.h"

#include "base/text.h"
#include "gateway/gateway.h"
#include "gateway/remote_servers.h"
#include "mcp/pending.h"

#include <strings.h>

#define MAX_SESSIONS 64

static TAILQ_HEAD(, remote_session) sessions = TAILQ_HEAD_INITIALIZER(sessions);

static json_t *ask(struct backend *backend, json_t *request)
{
    const struct remote_session *session =
        (void *)((char *)backend - offsetof(struct remote_session, backend));

    set_member(request, "server", json_string(session->server));
    return gateway.daemon.backend.ask(&gateway.daemon.backend, request);
}

static void session_free(struct remote_session *session)
{
    TAILQ_REMOVE(&sessions, session, link);
    gate_done(&session->gate);
    free(session->server);
    free(session->name);
    free(session);
}

/* One that is forgotten is made again when it is next used, and lists its tools again. */
static bool make_room(void)
{
    struct remote_session *oldest = NULL;
    size_t count = 0;

    list_foreach(session, &sessions) {
        count++;
        if (TAILQ_EMPTY(&session->calls) && (!oldest || session->used_ns < oldest->used_ns))
            oldest = session;
    }
    if (count == MAX_SESSIONS && oldest)
        session_free(oldest);
    return count < MAX_SESSIONS || oldest;
}

static struct remote_session *session_named(const char *server, const char *name, u32 uid)
{
    list_foreach(session, &sessions)
        if (streq(session->server, server) && streq(session->name, name))
            return session;
    if (!make_room())
        return NULL;

    struct remote_session *session = new_zeroed(struct remote_session);
    session->server = must_have(strdup(server));
    session->name = must_have(strdup(name));
    session->backend = (struct backend){ask, NULL, -EBADF, false};
    TAILQ_INIT(&session->calls);
    TAILQ_INSERT_TAIL(&sessions, session, link);
    gate_init(&session->gate, session->server, uid, &session->backend);
    session->gate.client.wire.in =
        dup(STDIN_FILENO); /* never read: it says that there is a client */
    (void)gate_take_policies(&session->gate, gateway.update);
    return session;
}

static struct remote_call *new_call(struct remote_session *session, struct exchange *exchange)
{
    struct remote_call *call = exchange->remote = new_zeroed(struct remote_call);

    call->session = session;
    call->exchange = exchange;
    session->used_ns = gateway.now_ns;
    TAILQ_INSERT_TAIL(&session->calls, call, link);
    return call;
}

/* Where a server names no sessions, each process is one. */
struct remote_call *join_session(struct exchange *exchange, const char *server)
{
    const json_t *origin = exchange->visit->origin;
    const char *given = field_value(&exchange->request.fields, "mcp-session-id");
    char process[32];

    (void)snprintf(process, sizeof(process), "\nprocess %llu", json_count(origin, "pid"));

    struct remote_session *session =
        session_named(server, given ?: process, json_count(origin, "uid"));
    return session ? new_call(session, exchange) : NULL;
}

void rename_session(struct remote_session *session, const char *name)
{
    free(EXCHANGE(session->name, must_have(strdup(name))));
}

struct outline {
    char *key; /* or NULL */
    struct buf method;
};

static void outline_done(struct outline *outline)
{
    free(outline->key);
    buf_done(&outline->method);
}

static struct outline outline_of(const char *text, size_t size)
{
    auto_free char *copy = must_have(malloc(size + 1));
    CLEANUP(rpc_done) struct rpc rpc = {};
    struct outline outline = {};

    memcpy(copy, text, size);
    copy[size] = '\n';
    (void)rpc_parse(copy, size, &rpc);
    outline.key = rpc.id ? id_key(rpc.id) : NULL;
    if (rpc.method)
        buf_puts(&outline.method, rpc.method);
    return outline;
}

char *key_of_request(const char *text, size_t size)
{
    CLEANUP(outline_done) struct outline outline = outline_of(text, size);

    return outline.method.size ? TAKE_PTR(outline.key) : NULL;
}

/* It goes with the headers of one of the client's, and so in that session and with its login. */
static void send_own(struct remote_call *model, struct outline *outline, const char *text,
                     size_t size)
{
    struct exchange *exchange = exchange_like(model->exchange);
    struct fields *fields = &exchange->request.fields, kept = {};
    const bool names_method = field_value(fields, "mcp-method") &&
                              is_made_of(buf_text(&outline->method), TOKEN_CHARACTERS "/");

    fields_foreach(field, fields)
        if (strncasecmp(field.name, "mcp-param-", strlen("mcp-param-")) != 0 &&
            find_word(field.name, TEXTS("mcp-name", "mcp-method", "last-event-id", "accept",
                                        "content-type")) < 0)
            add_field(&kept, field.name, field.value);
    buf_done(&fields->text);
    *fields = kept;
    add_field(fields, "Accept", "application/json, text/event-stream");
    add_field(fields, "Content-Type", "application/json");
    if (names_method)
        add_field(fields, "Mcp-Method", buf_text(&outline->method));
    new_call(model->session, exchange)->key = outline->method.size ? TAKE_PTR(outline->key) : NULL;
    set_body(&exchange->request, text, size);
    forward(exchange);
}

static void to_server(struct remote_session *session, struct remote_call *cause, const char *text,
                      size_t size)
{
    CLEANUP(outline_done) struct outline outline = outline_of(text, size);
    const bool is_request = outline.key && outline.method.size;

    list_foreach(call, &session->calls) {
        if (call->exchange->stage == EXCHANGE_GATED &&
            (is_request ? call->key && streq(call->key, outline.key)
                        : call == cause && !call->key)) {
            set_body(&call->exchange->request, text, size);
            forward(call->exchange);
            return;
        }
    }
    if (cause || !TAILQ_EMPTY(&session->calls))
        send_own(cause ?: TAILQ_FIRST(&session->calls), &outline, text, size);
}

void put_event_line(struct remote_call *call, const char *prefix, const char *text, size_t size)
{
    struct message *answer = &call->exchange->answer;

    if (!answer->has_head) {
        *answer = (struct message){.status = 200, .has_head = true, .has_body = true};
        add_field(&answer->fields, "Content-Type", "text/event-stream");
        add_field(&answer->fields, "Cache-Control", "no-cache");
        call->is_streaming = true;
    }
    queue_put(&answer->body, prefix, strlen(prefix));
    queue_put(&answer->body, text, size);
    queue_put(&answer->body, "\n", 1);
    exchange_wake(call->exchange);
}

static bool can_carry(const struct remote_call *call)
{
    const struct exchange *exchange = call->exchange;

    return exchange->client.channel && !exchange->answer.has_ended &&
           (call->is_streaming || (call->key && !exchange->answer.has_head));
}

static void answer_call(struct remote_call *call, int status, const char *text, size_t size)
{
    struct exchange *exchange = call->exchange;

    call->is_answered = true;
    if (call->is_streaming) {
        put_event_line(call, "data: ", text, size);
        put_event_line(call, "", "", 0);
    } else {
        if (exchange->response.has_head)
            pass_head(exchange);
        exchange->answer.status = status;
        set_field(&exchange->answer.fields, "Content-Type", "application/json");
        set_body(&exchange->answer, text, size);
    }
    if (exchange->stage == EXCHANGE_GATED)
        exchange->stage = EXCHANGE_ANSWERING;
    exchange->answer.has_ended |= !exchange->server.channel || exchange->response.has_ended;
    exchange_wake(exchange);
}

static void to_client(struct remote_session *session, struct remote_call *cause, const char *text,
                      size_t size)
{
    CLEANUP(outline_done) struct outline outline = outline_of(text, size);
    struct remote_call *carrier = cause && can_carry(cause) ? cause : NULL;

    /* The gate could not tell which request the client's message was. */
    if (!outline.method.size && !outline.key && cause && cause->exchange->stage == EXCHANGE_GATED &&
        !cause->exchange->answer.has_head) {
        answer_call(cause, 400, text, size);
        return;
    }
    list_foreach(call, &session->calls) {
        if (!can_carry(call))
            continue;
        if (!outline.method.size && outline.key && call->key && !call->is_answered &&
            streq(call->key, outline.key)) {
            answer_call(call, 200, text, size);
            return;
        }
        carrier = carrier ?: call;
    }
    if (carrier) {
        put_event_line(carrier, "data: ", text, size);
        put_event_line(carrier, "", "", 0);
    }
}

static void drain(struct remote_session *session, struct remote_call *cause)
{
    for (int side = 0; side < 2; side++) {
        struct wire *wire = side ? &session->gate.client.wire : &session->gate.server.wire;
        auto_buf struct buf lines = EXCHANGE(wire->output, (struct buf){});

        if (lines.failed)
            out_of_memory();
        for (const char *at = lines.data, *end;
             at && (end = memchr(at, '\n', lines.data + lines.size - at)); at = end + 1)
            (side ? to_client : to_server)(session, cause, at, end - at);
    }
}

void feed_gate(struct remote_call *cause, struct side *from, const char *text, size_t size)
{
    struct buf *input = &from->wire.lines.input;

    (void)must_have(lines_room(&from->wire.lines));

    char *room = must_have(buf_reserve(input, size + 1));
    for (size_t i = 0; i < size; i++)
        room[i] = (char)(text[i] == '\n' || text[i] == '\r' ? ' ' : text[i]);
    room[size] = '\n';
    input->size += size + 1;
    relay_from(&cause->session->gate, from);
    drain(cause->session, cause);
}

void fail_request(struct remote_call *call, const char *why)
{
    struct gate *gate = &call->session->gate;
    json_t *open = call->key ? json_object_get(gate->client.open, call->key) : NULL;
    json_auto_t *own = json_string(gate->catalog.listing);
    auto_free char *own_key = id_key(own);
    struct wire reply = {.in = -EBADF, .out = -EBADF};

    if (!open && !(call->key && streq(call->key, own_key)))
        return;
    send_error(&reply, open ? json_object_get(open, "id") : own, RPC_INTERNAL, why);
    feed_gate(call, &gate->server, reply.output.data, reply.output.size - 1);
    wire_done(&reply);
}

void remote_forget(struct exchange *exchange)
{
    auto_free struct remote_call *call = exchange->remote;

    if (!call)
        return;

    struct remote_session *session = call->session;
    leg_leave(&exchange->client);
    if (exchange->is_own)
        fail_request(call, "agbpf: the server did not answer");
    else if (call->key && !call->is_answered &&
             is_waiting(&session->gate, &session->gate.client, call->key))
        cancel_call(&session->gate, &session->gate.client, call->key);
    else if (call->key && !call->is_answered && !call->can_resume)
        (void)json_object_del(session->gate.client.open, call->key);
    TAILQ_REMOVE(&session->calls, call, link);
    exchange->remote = NULL;
    drain(session, NULL);
    buf_done(&call->line);
    buf_done(&call->data);
    free(call->key);
}

void remote_take_answer(u64 id, bool allow)
{
    list_foreach(session, &sessions) {
        take_held_answer(&session->gate, id, allow);
        drain(session, NULL);
    }
}

void remote_tick(void)
{
    list_foreach(session, &sessions) {
        expire_calls(&session->gate, &(u64){~0ULL});
        drain(session, NULL);
    }
}
