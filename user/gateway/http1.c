// SPDX-License-Identifier: Apache-2.0
/* HTTP/1.1, towards either side. llhttp reads it. Since its versions differ in what they let pass,
 * the framing that it found is checked again here. */
#include "base/text.h"
#include "gateway/channel.h"
#include "gateway/gateway.h"

#include <llhttp.h>
#include <strings.h>

struct state {
    llhttp_t parser;
    struct buf name, value;
    bool is_paused; /* a whole message has come */
    bool keeps_alive, is_old, awaits_continue;
    bool sends_chunks;
    u64 unsent; /* of a body whose length was given; else ~0 */
};

static struct state *state_of(const llhttp_t *parser)
{
    return ((struct channel *)parser->data)->state;
}

static struct message *message_of(const llhttp_t *parser)
{
    return leg_on(parser->data)->in;
}

static int on_begin(llhttp_t *parser)
{
    struct channel *channel = parser->data;

    if (channel->is_to_server)
        return leg_on(channel) && leg_on(channel)->sent_head ? 0 : -1;
    return exchange_begin(channel) ? 0 : -1;
}

static int put_bounded(llhttp_t *parser, struct buf *out, const char *bytes, size_t size)
{
    struct message *message = message_of(parser);

    buf_put(out, bytes, size);
    if (out == &message->target && out->size > MAX_TARGET_BYTES)
        note_flaw(message, 414, "its first line is over the limit of 16 KiB");
    if (out->size > MAX_HEAD_BYTES)
        note_flaw(message, 431, "its headers are over the limit of 64 KiB");
    return message->flaw ? -1 : 0;
}

static int on_target(llhttp_t *parser, const char *bytes, size_t size)
{
    return put_bounded(parser, &message_of(parser)->target, bytes, size);
}

static int on_name(llhttp_t *parser, const char *bytes, size_t size)
{
    return put_bounded(parser, &state_of(parser)->name, bytes, size);
}

static int on_value(llhttp_t *parser, const char *bytes, size_t size)
{
    return put_bounded(parser, &state_of(parser)->value, bytes, size);
}

static int on_field(llhttp_t *parser)
{
    struct state *state = state_of(parser);

    take_field(message_of(parser), buf_text(&state->name), state->name.size,
               buf_text(&state->value), state->value.size);
    buf_clear(&state->name);
    buf_clear(&state->value);
    return message_of(parser)->flaw ? -1 : 0;
}

static void check_framing(const llhttp_t *parser, struct message *message)
{
    const struct fields *fields = &message->fields;
    const char *coding = field_value(fields, "transfer-encoding"),
               *length = field_value(fields, "content-length");
    u64 number = 0;

    if (parser->http_major != 1 || parser->http_minor > 1)
        note_flaw(message, 505, "it is not HTTP/1.1 or HTTP/1.0");
    if (!coding != !(parser->flags & F_CHUNKED) ||
        (coding && (length || !parser->http_minor || strcasecmp(coding, "chunked") != 0 ||
                    count_fields(fields, "transfer-encoding") > 1)))
        note_flaw(message, 400,
                  "its Transfer-Encoding is not just chunked, or comes with a length");
    if (!length != !(parser->flags & F_CONTENT_LENGTH) ||
        (length &&
         (count_fields(fields, "content-length") > 1 ||
          parse_number(length, ~0ULL >> 1, &number) < 0 || number != parser->content_length)))
        note_flaw(message, 400, "its Content-Length is not one number");
}

static bool is_method(const struct message *request, const char *method)
{
    return request->method.size == strlen(method) &&
           memcmp(request->method.data, method, strlen(method)) == 0;
}

/* Returns as on_head() does. */
static int take_response_head(llhttp_t *parser, struct leg *leg)
{
    struct message *response = leg->in;
    const int status = response->status = parser->status_code;

    response->switches = status == 101 || (status / 100 == 2 && is_method(leg->out, "CONNECT"));
    response->has_head = status >= 200 || response->switches;
    response->has_body = status >= 200 && status != 204 && status != 304 && !response->switches &&
                         !is_method(leg->out, "HEAD");
    if (status < 100 || status > 599)
        note_flaw(response, 400, "its status is not one that HTTP has");
    return response->switches ? 2 : !response->has_body;
}

/* Returns 1 if no body follows, and 2 if no more HTTP does. */
static int on_head(llhttp_t *parser)
{
    const struct channel *channel = parser->data;
    struct state *state = channel->state;
    struct leg *leg = leg_on(channel);
    struct message *message = leg->in;
    int result = 0;

    check_framing(parser, message);
    message->head_bytes = message->field_count = 0;
    state->is_old = !parser->http_minor;
    if (channel->is_to_server) {
        result = take_response_head(parser, leg);
    } else {
        buf_puts(&message->method, llhttp_method_name(parser->method));
        message->has_head = true;
        message->has_body = (parser->flags & F_CHUNKED) || parser->content_length;
        state->keeps_alive = !state->is_old && llhttp_should_keep_alive(parser);
        state->awaits_continue = message->has_body && field_value(&message->fields, "expect");
    }
    exchange_wake(leg->exchange);
    return message->flaw ? -1 : result;
}

static int on_body(llhttp_t *parser, const char *bytes, size_t size)
{
    state_of(parser)->awaits_continue = false;
    queue_put(&message_of(parser)->body, bytes, size);
    exchange_wake(leg_on(parser->data)->exchange);
    return 0;
}

static int on_end(llhttp_t *parser)
{
    const struct channel *channel = parser->data;
    struct state *state = channel->state;
    struct leg *leg = leg_on(channel);

    if (!leg->in->has_head) {
        if (leg->in->status == 100)
            exchange_continue(leg->exchange);
        message_done(leg->in);
        return HPE_PAUSED;
    }
    if (channel->is_to_server)
        state->keeps_alive &= !state->is_old && llhttp_should_keep_alive(parser);
    leg->in->has_ended = state->is_paused = true;
    exchange_wake(leg->exchange);
    return HPE_PAUSED;
}

static void expect_message(struct channel *channel)
{
    static const llhttp_settings_t settings = {.on_message_begin = on_begin,
                                               .on_url = on_target,
                                               .on_status = on_target,
                                               .on_header_field = on_name,
                                               .on_header_value = on_value,
                                               .on_header_value_complete = on_field,
                                               .on_headers_complete = on_head,
                                               .on_body = on_body,
                                               .on_message_complete = on_end};
    struct state *state = channel->state;

    llhttp_init(&state->parser, channel->is_to_server ? HTTP_RESPONSE : HTTP_REQUEST, &settings);
    state->parser.data = channel;
    state->is_paused = false;
}

static void start(struct channel *channel)
{
    channel->state = new_zeroed(struct state);
    expect_message(channel);
}

static void stop(struct channel *channel)
{
    auto_free struct state *state = channel->state;

    buf_done(&state->name);
    buf_done(&state->value);
}

static size_t take(struct channel *channel, const char *bytes, size_t size)
{
    struct state *state = channel->state;

    if (state->is_paused)
        return 0;

    const llhttp_errno_t code = llhttp_execute(&state->parser, bytes, size);
    if (code == HPE_OK)
        return size;
    if (code == HPE_PAUSED) {
        const size_t taken = llhttp_get_error_pos(&state->parser) - bytes;

        if (!state->is_paused)
            expect_message(channel);
        return taken;
    }
    state->is_paused = true;
    state->keeps_alive = false;
    if (!leg_on(channel)) {
        channel_close(channel, NULL);
        return size;
    }
    note_flaw(leg_on(channel)->in, 400,
              llhttp_get_error_reason(&state->parser) ?: "it is not HTTP");
    exchange_wake(leg_on(channel)->exchange);
    return size;
}

/* A client that waits is read once more, so that its hanging up is seen. */
static bool wants_input(const struct channel *channel)
{
    const struct state *state = channel->state;
    const struct leg *leg = leg_on(channel);

    if (state->is_paused)
        return !queue_size(&channel->input) && !(leg && leg->in->switches);
    return !leg || leg->in->is_gathered || queue_size(&leg->in->body) < BACKLOG_BYTES;
}

static void take_end(struct channel *channel)
{
    struct state *state = channel->state;

    if (channel->is_to_server && leg_on(channel) && !state->is_paused)
        (void)llhttp_finish(&state->parser);
    channel_close(channel, "it closed the connection");
}

static void put_fields(struct buf *out, const struct fields *fields)
{
    fields_foreach(field, fields) {
        buf_puts(out, field.name);
        buf_puts(out, ": ");
        buf_puts(out, field.value);
        buf_puts(out, "\r\n");
    }
}

/* A server that ignores a body would take it for the next request, unless it has been told that
 * there is none. */
static bool may_be_ignored(const struct message *request)
{
    return request->has_body && !is_method(request, "POST") && !is_method(request, "PUT") &&
           !is_method(request, "PATCH");
}

static void put_first_line(struct buf *out, struct state *state, struct leg *leg)
{
    struct message *message = leg->out;

    if (leg->channel->is_to_server) {
        buf_put(out, message->method.data, message->method.size);
        buf_putc(out, ' ');
        buf_put(out, message->target.data, message->target.size);
        buf_puts(out, " HTTP/1.1\r\n");
        state->keeps_alive = !may_be_ignored(message);
        state->is_old = false;
        return;
    }
    buf_puts(out, "HTTP/1.1 ");
    buf_put_number(out, message->status);
    buf_putc(out, ' ');
    buf_put(out, message->target.data, message->target.size);
    buf_puts(out, "\r\n");
    /* The client may now send its body, or its next request. */
    state->keeps_alive &= !state->awaits_continue || leg->in->has_ended;
}

static void put_head(struct buf *out, struct state *state, struct leg *leg)
{
    const struct message *message = leg->out;
    const char *length = field_value(&message->fields, "content-length");

    put_first_line(out, state, leg);
    put_fields(out, &message->fields);
    state->unsent = message->has_body ? ~0ULL : 0;
    if (length && message->has_body)
        (void)parse_number(length, ~0ULL, &state->unsent);
    state->sends_chunks = message->has_body && !length && !state->is_old;
    if (state->sends_chunks)
        buf_puts(out, "Transfer-Encoding: chunked\r\n");
    if (!state->keeps_alive && !message->switches)
        buf_puts(out, "Connection: close\r\n");
    buf_puts(out, "\r\n");
    leg->sent_head = true;
}

static void put_body(struct channel *channel, struct state *state, struct leg *leg)
{
    struct queue *body = &leg->out->body;
    const size_t size = queue_size(body) < BACKLOG_BYTES ? queue_size(body) : BACKLOG_BYTES;

    if (size > state->unsent) {
        channel_close(channel, "a body was longer than its length");
        return;
    }
    if (state->unsent != ~0ULL)
        state->unsent -= size;
    if (state->sends_chunks)
        buf_printf(&channel->output.bytes, "%zx\r\n", size);
    queue_put(&channel->output, queue_front(body), size);
    if (state->sends_chunks)
        buf_puts(&channel->output.bytes, "\r\n");
    queue_take(body, size);
    exchange_wake(leg->exchange);
}

static void put_end(struct channel *channel, struct state *state, struct leg *leg)
{
    if (state->sends_chunks) {
        buf_puts(&channel->output.bytes, "0\r\n");
        put_fields(&channel->output.bytes, &leg->out->trailers);
        buf_puts(&channel->output.bytes, "\r\n");
    }
    leg->sent_end = true;
    exchange_wake(leg->exchange);
    if (state->unsent && state->unsent != ~0ULL)
        channel_close(channel, "a body was shorter than its length");
    else if (!channel->is_to_server && !state->keeps_alive)
        channel_end(channel);
}

static void give(struct channel *channel)
{
    struct state *state = channel->state;
    struct leg *leg = leg_on(channel);

    if (!leg || leg->sent_end || queue_size(&channel->output) >= BACKLOG_BYTES)
        return;
    if (EXCHANGE(leg->must_continue, false) && !leg->sent_head &&
        EXCHANGE(state->awaits_continue, false))
        buf_puts(&channel->output.bytes, "HTTP/1.1 100 Continue\r\n\r\n");
    if (!leg->out->has_head)
        return;
    if (!leg->sent_head)
        put_head(&channel->output.bytes, state, leg);
    if (leg->out->switches) {
        channel_use(channel, &tunnel);
        return;
    }
    if (queue_size(&leg->out->body))
        put_body(channel, state, leg);
    if (leg->channel && leg->out->has_ended && !queue_size(&leg->out->body))
        put_end(channel, state, leg);
}

static bool has_room(const struct channel *channel)
{
    return !leg_on(channel);
}

static void leave(struct leg *leg)
{
    struct channel *channel = leg->channel;
    const struct state *state = channel->state;

    if (leg->sent_end && leg->in->has_ended && state->keeps_alive &&
        !(channel->is_to_server && queue_size(&channel->input)))
        expect_message(channel);
    else if (channel->is_to_server)
        channel_close(channel, NULL);
    else
        channel_end(channel);
}

const struct protocol http1 = {take,     wants_input, start, take_end, give,
                               has_room, NULL,        leave, stop};
