// SPDX-License-Identifier: Apache-2.0
/*
 * One TCP connection, to a client or to a server, and the exchanges' legs that travel on it.
 *
 * No callback frees anything or calls into the other side. It changes a message and wakes whatever
 * should look at that, and the loop then gives each of those its turn.
 */
#pragma once

#include "base/list.h"
#include "gateway/message.h"

#include <openssl/ssl.h>

struct channel;

/* One side of an exchange. */
struct leg {
    TAILQ_ENTRY(leg) link;
    struct exchange *exchange;
    struct channel *channel; /* or NULL */
    struct message *in, *out;
    s32 stream;
    size_t unconsumed; /* what came on its stream, and is not yet made up for in the window */
    bool must_continue, sent_head, sent_end;
    bool was_cut;  /* its channel ended it */
    bool was_late; /* and had served others before, so a server may just have closed it as idle */
    char *problem; /* or NULL */
};

struct protocol {
    /* Returns how many of the bytes it took. */
    size_t (*take)(struct channel *channel, const char *bytes, size_t size);
    bool (*wants_input)(const struct channel *channel);
    /* These may be NULL: */
    void (*start)(struct channel *channel);
    void (*take_end)(struct channel *channel);
    void (*give)(struct channel *channel); /* adds to the output, up to about BACKLOG_BYTES */
    bool (*has_room)(const struct channel *channel);
    void (*heed)(struct leg *leg);  /* its messages have changed */
    void (*leave)(struct leg *leg); /* whether or not they are whole */
    void (*stop)(struct channel *channel);
};

extern const struct protocol http1, http2, tunnel;

/* A step towards being open. It returns the EPOLL events that it waits for, or else 0, having
 * closed the channel or changed its `step`. */
typedef u32 channel_step(struct channel *channel);

struct channel {
    TAILQ_ENTRY(channel) link, awake_link;
    struct visit *visit;
    TAILQ_HEAD(, leg) legs;
    bool is_to_server;
    int fd;
    SSL *tls;
    u32 events;
    channel_step *step;
    u32 peeked; /* by a step */
    const struct protocol *protocol;
    void *state; /* the protocol's */
    struct queue input, output;
    u64 deadline_ns; /* or 0 */
    u32 served;
    bool is_awake, may_read, has_eof, is_shutting, is_shut, is_ending, is_closed;
    bool has_looked_up;
};

/* Takes FD, which may be missing for now. */
struct channel *channel_new(struct visit *visit, int fd, bool is_to_server, channel_step *step);
void channel_replace_fd(struct channel *channel, int fd);
void channel_wake(struct channel *channel);
void channel_take_events(struct channel *channel, u32 events);
/* Gives each that is awake its turn. Returns whether there was any. */
bool channels_run(void);

void channel_use(struct channel *channel, const struct protocol *protocol);
/* Once its output has gone, and without making the peer lose any of that. */
void channel_end(struct channel *channel);
/* At once. PROBLEM may be NULL. */
void channel_close(struct channel *channel, const char *problem);
/* As a step. RET_PROBLEM is set if it has failed. */
u32 shake_hands(struct channel *channel, const char **ret_problem);
/* By ALPN. */
bool has_negotiated(const struct channel *channel, const char *protocol);

/* For a protocol that has one at a time. */
static inline struct leg *leg_on(const struct channel *channel)
{
    return TAILQ_FIRST(&channel->legs);
}

void leg_join(struct leg *leg, struct channel *channel);
/* For its exchange, which has no more use for it. */
void leg_leave(struct leg *leg);
/* For its channel, which has no more to do with it. PROBLEM may be NULL. */
void leg_cut(struct leg *leg, const char *problem);
void leg_heed(struct leg *leg);

/* What a protocol tells an exchange. The first returns NULL if there are too many. */
struct leg *exchange_begin(struct channel *client);
void exchange_wake(struct exchange *exchange);
void exchange_continue(struct exchange *exchange);
/* And what a channel tells its visit, just before it is freed. */
void visit_loses(struct visit *visit, struct channel *channel);
