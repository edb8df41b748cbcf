// SPDX-License-Identifier: Apache-2.0
/* Bytes that are not read: a WebSocket, a CONNECT, or TLS to a host that is not covered. */
#include "gateway/bounds.h"
#include "gateway/channel.h"

static void start(struct channel *channel)
{
    channel->deadline_ns = 0;
    if (leg_on(channel))
        leg_on(channel)->in->has_ended = leg_on(channel)->sent_end = false;
    else
        channel_close(channel, NULL);
}

static bool wants_input(const struct channel *channel)
{
    return leg_on(channel) && queue_size(&leg_on(channel)->in->body) < BACKLOG_BYTES;
}

static size_t take(struct channel *channel, const char *bytes, size_t size)
{
    queue_put(&leg_on(channel)->in->body, bytes, size);
    exchange_wake(leg_on(channel)->exchange);
    return size;
}

static void take_end(struct channel *channel)
{
    leg_on(channel)->in->has_ended = true;
    exchange_wake(leg_on(channel)->exchange);
}

static void give(struct channel *channel)
{
    struct leg *leg = leg_on(channel);

    if (!leg || leg->sent_end || queue_size(&channel->output) >= BACKLOG_BYTES)
        return;
    if (queue_size(&leg->out->body) || leg->out->has_ended)
        exchange_wake(leg->exchange);
    queue_move(&channel->output, &leg->out->body);
    channel->is_shutting = leg->sent_end = leg->out->has_ended;
}

static void leave(struct leg *leg)
{
    channel_end(leg->channel);
}

const struct protocol tunnel = {take, wants_input, start, take_end, give, .leave = leave};
