// SPDX-License-Identifier: Apache-2.0
/* From a server's response to the client's answer. Where no secret can be in it, that is a move. */
#include "gateway/exchange.h"

#include "base/text.h"
#include "gateway/gateway.h"
#include "gateway/models.h"
#include "gateway/remote_servers.h"
#include "gateway/vault.h"

static void pass_fields(const struct exchange *exchange, struct fields *to, struct fields *from)
{
    buf_done(&to->text);
    *to = EXCHANGE(*from, (struct fields){});
    drop_hop_fields(to);
    if (exchange->guarded)
        scrub_whole(to->text.data, to->text.size);
}

void pass_head(struct exchange *exchange)
{
    struct message *answer = &exchange->answer, *response = &exchange->response;

    pass_fields(exchange, &answer->fields, &response->fields);
    buf_put(&answer->target, response->target.data, response->target.size);
    if (exchange->guarded)
        scrub_whole(answer->target.data, answer->target.size);
    answer->status = response->status;
    answer->has_head = true;
    answer->has_body = response->has_body;
    answer->switches = response->switches;
    if (exchange->decoder.kind)
        drop_fields(&answer->fields, TEXTS("content-encoding", "content-length"));
    if (response->status == 101) {
        add_field(&answer->fields, "Connection", "Upgrade");
        add_field(&answer->fields, "Upgrade", "websocket");
    }
}

/* Returns whether the exchange goes on. */
static bool take_head(struct exchange *exchange)
{
    const struct message *response = &exchange->response;
    const char *problem = NULL;

    if (response->switches &&
        (!exchange->is_upgrade || !exchange->server.channel ||
         (response->status == 101 && !field_lists(&response->fields, "upgrade", "websocket"))))
        problem = "it switched to a protocol that was not asked for";
    else if ((exchange->guarded || models_read(exchange)) && response->switches &&
             field_value(&response->fields, "sec-websocket-extensions"))
        problem = "it chose a WebSocket extension that was not offered";
    else if ((exchange->guarded || exchange->remote || models_read(exchange)) &&
             response->has_body && decoder_open(&exchange->decoder, &response->fields) < 0)
        problem = "it has a Content-Encoding that was not offered, and that cannot be searched for "
                  "secrets";
    if (problem) {
        answer_instead(exchange, 502, "agbpf's gateway did not pass on the answer from %s: %s.",
                       exchange->site.host, problem);
        return false;
    }
    if (!heed_response(exchange))
        return false;
    if (response->switches) {
        exchange->request.has_ended = false;
        channel_use(exchange->server.channel, &tunnel);
    }
    if (exchange->is_upgrade && !response->switches && exchange->model)
        exchange->model->is_read = false;
    if (!exchange->remote && !models_read(exchange))
        pass_head(exchange);
    return true;
}

int read_response(struct exchange *exchange, struct queue *out)
{
    struct message *response = &exchange->response;
    struct decoder *decoder = &exchange->decoder;
    CLEANUP(queue_done) struct queue piece = {};

    if (queue_size(out) >= BACKLOG_BYTES)
        return false;
    if (!decoder->kind)
        queue_move(&piece, &response->body);
    else if (decode(decoder, &response->body, &piece, BACKLOG_BYTES) < 0)
        return -EBADMSG;

    const bool has_more = decoder->kind && queue_size(&piece) >= BACKLOG_BYTES;
    const bool ends = response->has_ended && !has_more;
    if (ends && decoder->kind && decoder->has_begun && !decoder->is_at_end)
        return -EBADMSG;
    if (has_more)
        exchange_wake(exchange);
    sample_response(exchange, queue_front(&piece), queue_size(&piece), ends);
    if (exchange->guarded)
        scrub_piece(&exchange->scrub, &piece, ends);
    queue_move(out, &piece);
    return ends;
}

void end_answer(struct exchange *exchange)
{
    pass_fields(exchange, &exchange->answer.trailers, &exchange->response.trailers);
    exchange->answer.has_ended = true;
}

void relay_response(struct exchange *exchange)
{
    struct message *answer = &exchange->answer;

    if (!EXCHANGE(exchange->has_response, true) && !take_head(exchange))
        return;
    if (exchange->remote) {
        remote_relay(exchange);
        return;
    }
    if (answer->has_ended)
        return;
    if (models_read(exchange)) {
        models_relay(exchange);
        return;
    }

    const int r = read_response(exchange, &answer->body);
    if (r < 0)
        answer_instead(exchange, 502, "agbpf's gateway cannot decode the answer from %s.",
                       exchange->site.host);
    if (r > 0)
        end_answer(exchange);
}
