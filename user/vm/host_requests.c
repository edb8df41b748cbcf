// SPDX-License-Identifier: Apache-2.0
/* The connection on which the host is the runner of the guest's agent. */
#include "vm/host.h"

#include "base/socket.h"

#define MAX_ADVICE_BYTES 4096

struct pending {
    TAILQ_ENTRY(pending) link;
    u64 client;
    reply_taker *take;
    bool is_sent;
    char text[];
};

static TAILQ_HEAD(, pending) queue = TAILQ_HEAD_INITIALIZER(queue);
static u64 daemon_talk;

static void send_first(void)
{
    struct pending *first = TAILQ_FIRST(&queue);
    struct talk *daemon = talk_numbered(daemon_talk);

    if (first && daemon && !EXCHANGE(first->is_sent, true))
        buf_puts(&daemon->wire.output, first->text);
}

static void take_reply(json_t *reply)
{
    auto_free struct pending *first = TAILQ_FIRST(&queue);

    if (!first)
        return;
    TAILQ_REMOVE(&queue, first, link);
    if (first->take)
        first->take(first->client, reply);
    send_first();
}

static void hear_daemon(struct talk *talk, const char *line, size_t size)
{
    json_auto_t *message = guests_message(line, size);
    json_t *refusal = json_object_get(message, "refusal");

    if (json_object_get(message, "held")) {
        take_held(json_object_get(message, "held"));
    } else if (json_object_get(message, "settled")) {
        take_settled(message);
    } else if (refusal) {
        if (take_refusal(refusal))
            tell_runner(json_pack("{sO}", "refusal", refusal));
    } else if (json_object_get(message, "advice") && size < MAX_ADVICE_BYTES) {
        tell_runner(json_pack("{ss}", "advice", json_text(message, "advice")));
    } else if (json_object_get(message, "rules_changed")) {
        tell_runner(json_pack("{sb}", "rules_changed", true));
    } else if (message) {
        take_reply(message);
    }
}

void ask_guest(const char *text, u64 client, reply_taker *take)
{
    struct pending *pending = malloc(sizeof(*pending) + strlen(text) + 1);

    if (!pending)
        out_of_memory();
    *pending = (struct pending){.client = client, .take = take};
    memcpy(pending->text, text, strlen(text) + 1);
    TAILQ_INSERT_TAIL(&queue, pending, link);
    if (host.mux.source)
        send_first();
    else
        requests_fail();
}

void ask_guest_json(json_t *request, u64 client, reply_taker *take)
{
    auto_buf struct buf text = {};

    put_new_json_line(&text, request);
    ask_guest(buf_text(&text), client, take);
}

void requests_fail(void)
{
    while (!TAILQ_EMPTY(&queue))
        take_reply(NULL);
}

int requests_begin(void)
{
    const struct talk *daemon = talk_to_guest(CONTROL_SOCKET, hear_daemon);

    daemon_talk = daemon ? daemon->number : 0;
    return daemon ? 0 : -EMFILE;
}

void requests_done(void)
{
    list_foreach(pending, &queue)
        free(pending);
    TAILQ_INIT(&queue);
}
