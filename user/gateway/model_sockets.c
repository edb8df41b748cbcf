// SPDX-License-Identifier: Apache-2.0
/* The Responses API on a WebSocket. Each `response.create` is a call, and they come one at a time.
 */
#include "gateway/models.h"

#include "base/text.h"
#include "gateway/model_calls.h"

#include <sodium/randombytes.h>
#include <wslay/wslay.h>

/* One direction. */
struct flow {
    wslay_frame_context_ptr frames;
    struct queue *in, *out;
    bool is_masked;
    struct queue message, control;
    u8 opcode;       /* of the message that has begun, or 0 */
    u64 frame_bytes; /* that have come of the present frame */
    bool has_message, has_failed;
};

struct model_socket {
    struct flow up, down;
    struct message to_server; /* in the request's place */
    struct queue from_server;
    bool has_ended, skips; /* the rest of an answer that was refused */
};

static ssize_t give_bytes(u8 *bytes, size_t room, int flags, void *data)
{
    struct queue *in = ((struct flow *)data)->in;
    const size_t size = queue_size(in) < room ? queue_size(in) : room;

    memcpy(bytes, queue_front(in), size);
    queue_take(in, size);
    return size ? (ssize_t)size : -1;
}

static ssize_t take_bytes(const u8 *bytes, size_t size, int flags, void *data)
{
    queue_put(((struct flow *)data)->out, bytes, size);
    return (ssize_t)size;
}

static int make_mask(u8 *bytes, size_t size, void *data)
{
    randombytes_buf(bytes, size);
    return 0;
}

static void open_flow(struct flow *flow, struct queue *in, struct queue *out, bool is_masked)
{
    *flow = (struct flow){.in = in, .out = out, .is_masked = is_masked};
    if (wslay_frame_context_init(&flow->frames,
                                 &(struct wslay_frame_callbacks){take_bytes, give_bytes, make_mask},
                                 flow))
        out_of_memory();
}

static void send_frame(struct flow *flow, u8 opcode, const char *bytes, size_t size)
{
    struct wslay_frame_iocb frame = {true, 0, opcode, size, flow->is_masked, (const u8 *)bytes,
                                     size};

    flow->has_failed |= wslay_frame_send(flow->frames, &frame) != (ssize_t)size;
}

static void take_frame(struct flow *flow, const struct wslay_frame_iocb *frame)
{
    const bool is_control = wslay_is_ctrl_frame(frame->opcode), begins = !flow->frame_bytes;
    struct queue *queue = is_control ? &flow->control : &flow->message;

    if (frame->rsv || frame->mask != flow->is_masked ||
        (begins && !is_control && !frame->opcode == !flow->opcode) ||
        (begins && frame->payload_length > MAX_MODEL_BYTES - queue_size(queue))) {
        flow->has_failed = true;
        return;
    }
    flow->opcode = is_control ? flow->opcode : flow->opcode ?: frame->opcode;
    queue_put(queue, frame->data, frame->data_length);
    if ((flow->frame_bytes += frame->data_length) < frame->payload_length)
        return;
    flow->frame_bytes = 0;
    flow->has_message = !is_control && frame->fin;
    if (is_control && frame->opcode != WSLAY_CONNECTION_CLOSE) {
        send_frame(flow, frame->opcode, queue_front(queue), queue_size(queue));
        queue_done(queue);
    } else if (is_control) {
        /* It keeps its place behind what is held. */
        queue_done(&flow->message);
        queue_move(&flow->message, queue);
        flow->opcode = frame->opcode;
        flow->has_message = true;
    }
}

/* Returns whether a whole one has come. */
static bool await_message(struct flow *flow)
{
    struct wslay_frame_iocb frame;

    while (!flow->has_message && !flow->has_failed && queue_size(flow->out) < BACKLOG_BYTES) {
        const ssize_t size = wslay_frame_recv(flow->frames, &frame);

        if (size == WSLAY_ERR_WANT_READ || (size == 0 && frame.payload_length))
            break;
        flow->has_failed = size < 0;
        if (size >= 0)
            take_frame(flow, &frame);
    }
    return flow->has_message && !flow->has_failed;
}

static void end_message(struct flow *flow, bool passes)
{
    if (passes)
        send_frame(flow, flow->opcode, queue_front(&flow->message), queue_size(&flow->message));
    queue_done(&flow->message);
    flow->opcode = 0;
    flow->has_message = false;
}

static void send_refusal(struct model_socket *socket, int status, const char *message)
{
    json_auto_t *event = describe_refusal(DIALECT_RESPONSES, status, message);
    auto_buf struct buf text = {};

    put_json_line(&text, event);
    send_frame(&socket->down, WSLAY_TEXT_FRAME, text.data, text.size);
}

static bool is_of_type(const struct queue *message, const char *type)
{
    json_auto_t *root = queue_size(message) < 256
                            ? load_texts(queue_front(message), queue_size(message), NULL)
                            : NULL;

    return json_says(root, "type", type);
}

/* Returns false if it must wait its turn. */
static bool take_request(struct exchange *exchange)
{
    struct model_exchange *model = exchange->model;
    struct flow *up = &model->socket->up;
    struct error problem;

    if (up->opcode == WSLAY_CONNECTION_CLOSE || is_of_type(&up->message, "response.cancel")) {
        end_message(up, true);
        return true;
    }
    if (model->call)
        return false;
    model->call = model_call_open(exchange, &model->endpoint, &up->message, &problem);
    if (model->call) {
        model->call->answer.is_framed = true;
    } else if (model->is_strict) {
        auto_buf struct buf text = {};

        put_floor_refusal(&text, exchange, "model", problem.text);
        send_refusal(model->socket, 400, buf_text(&text));
    }
    end_message(up, !model->call && !model->is_strict);
    return true;
}

static void admit_call(struct model_exchange *model)
{
    struct model_call *call = model->call;
    const enum progress progress = model_call_admit(call);

    if (progress == CALL_GOES) {
        send_frame(&model->socket->up, WSLAY_TEXT_FRAME, queue_front(&call->body),
                   queue_size(&call->body));
        queue_done(&call->body);
    } else if (progress == CALL_IS_REFUSED) {
        send_refusal(model->socket, call->refusal_status, buf_text(&call->refusal));
        model_call_close(&model->call);
    }
}

/* Returns false if it must wait its turn. */
static bool take_event(struct model_exchange *model)
{
    struct flow *down = &model->socket->down;
    struct model_call *call = model->call && model->call->was_sent ? model->call : NULL;
    const size_t size = queue_size(&down->message);

    if (call && down->opcode == WSLAY_CONNECTION_CLOSE)
        answer_end(&call->answer);
    if (call && (call->answer.has_ended || queue_size(&call->answer.ready) >= MAX_MODEL_BYTES))
        return false;
    if (call && !call->answer.is_edited)
        answer_pass(&call->answer, queue_front(&down->message), size);
    if (call && answer_take(&call->answer,
                            &(struct event_text){queue_front(&down->message), size, {0, size}}))
        answer_end(&call->answer);
    end_message(down, !call);
    return true;
}

static void release_answer(struct model_exchange *model)
{
    struct model_socket *socket = model->socket;
    struct model_call *call = model->call;
    struct queue *ready = &call->answer.ready;
    const enum progress progress = socket->skips ? CALL_IS_REFUSED : model_call_release(call);

    if (progress == CALL_WAITS)
        return;
    for (size_t size; progress == CALL_GOES && queue_size(ready);
         queue_take(ready, sizeof(size) + size)) {
        memcpy(&size, queue_front(ready), sizeof(size));
        send_frame(&socket->down, WSLAY_TEXT_FRAME, queue_front(ready) + sizeof(size), size);
    }
    if (progress == CALL_IS_REFUSED && !EXCHANGE(socket->skips, true)) {
        send_refusal(socket, call->refusal_status, buf_text(&call->refusal));
        call->answer.is_edited = false;
    }
    queue_done(ready);
    if (call->answer.has_ended) {
        socket->skips = false;
        model_call_close(&model->call);
    }
}

static struct model_socket *open_socket(struct exchange *exchange)
{
    struct model_socket *socket = new_zeroed(struct model_socket);

    open_flow(&socket->up, &exchange->request.body, &socket->to_server.body, true);
    open_flow(&socket->down, &socket->from_server, &exchange->answer.body, false);
    exchange->server.out = &socket->to_server;
    pass_head(exchange);
    return socket;
}

/* Returns whether anything has moved. */
static bool take_step(struct exchange *exchange)
{
    struct model_exchange *model = exchange->model;
    struct model_socket *socket = model->socket;
    const bool had_call = model->call;
    bool has_moved = await_message(&socket->up) && take_request(exchange);

    if (model->call && !model->call->was_sent)
        admit_call(model);
    if (!socket->has_ended)
        socket->has_ended = read_response(exchange, &socket->from_server);
    while (await_message(&socket->down) && take_event(model))
        has_moved = true;
    if (model->call && model->call->was_sent) {
        if (socket->has_ended && !queue_size(&socket->from_server) &&
            queue_size(socket->down.out) < BACKLOG_BYTES)
            answer_end(&model->call->answer);
        release_answer(model);
    }
    return has_moved || had_call != (model->call != NULL);
}

void relay_model_socket(struct exchange *exchange)
{
    struct model_socket *socket = exchange->model->socket =
        exchange->model->socket ?: open_socket(exchange);

    while (take_step(exchange)) {
    }
    if (socket->up.has_failed || socket->down.has_failed) {
        answer_instead(exchange, 502, "a frame was wrong");
        return;
    }
    /* What is left of a message may take several turns to be read. */
    if (queue_size(&exchange->response.body) && !queue_size(&socket->from_server))
        exchange_wake(exchange);
    socket->to_server.has_ended = exchange->request.has_ended &&
                                  !queue_size(&exchange->request.body) && !socket->up.has_message;
    exchange->answer.has_ended = socket->has_ended && !queue_size(&socket->from_server) &&
                                 !socket->down.has_message &&
                                 queue_size(socket->down.out) < BACKLOG_BYTES &&
                                 !(exchange->model->call && exchange->model->call->was_sent);
}

void model_socket_free(struct model_socket *socket)
{
    for (int i = 0; socket && i < 2; i++) {
        struct flow *flow = i ? &socket->up : &socket->down;

        wslay_frame_context_free(flow->frames);
        queue_done(&flow->message);
        queue_done(&flow->control);
    }
    if (socket) {
        queue_done(&socket->to_server.body);
        queue_done(&socket->from_server);
    }
    free(socket);
}
