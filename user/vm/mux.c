// SPDX-License-Identifier: Apache-2.0
#include "vm/mux.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/socket.h>

/* More than all the windows, so only a peer that does not read gets there. */
#define MAX_BACKLOG_BYTES (2ULL * MAX_STREAMS * STREAM_WINDOW)

struct mux_stream {
    TAILQ_ENTRY(mux_stream) link;
    struct mux *mux;
    u32 id;
    int fd;
    sd_event_source *source;
    struct buf pending; /* from the peer */
    u32 credit;
    bool has_ended, is_deaf; /* the descriptor gives no more; it takes no more */
    bool peer_has_ended, peer_has_closed;
    stream_filter *filter;
    void *state;
};

void watch_for(sd_event_source *source, u32 events)
{
    (void)sd_event_source_set_io_events(source, events);
    (void)sd_event_source_set_enabled(source, events ? SD_EVENT_ON : SD_EVENT_OFF);
}

static void put_frame(struct mux *mux, u32 id, enum frame_type type, const void *bytes, size_t size)
{
    buf_put(&mux->wire.output, &(struct frame){id, type, size}, sizeof(struct frame));
    buf_put(&mux->wire.output, bytes, bytes ? size : 0);
}

static struct mux_stream *find_stream(const struct mux *mux, u32 id)
{
    list_foreach(stream, &mux->streams)
        if (stream->id == id)
            return stream;
    return NULL;
}

static struct mux_stream *stream_new(struct mux *mux, u32 id)
{
    struct mux_stream *stream = mux->count < MAX_STREAMS ? malloc(sizeof(*stream)) : NULL;

    if (!stream)
        return NULL;
    *stream = (struct mux_stream){.mux = mux, .id = id, .fd = -EBADF, .credit = STREAM_WINDOW};
    TAILQ_INSERT_HEAD(&mux->streams, stream, link);
    mux->count++;
    return stream;
}

static void stream_free(struct mux_stream *stream)
{
    TAILQ_REMOVE(&stream->mux->streams, stream, link);
    stream->mux->count--;
    (void)sd_event_source_disable_unref(stream->source);
    close_fd(&stream->fd);
    buf_done(&stream->pending);
    free(stream->state);
    free(stream);
}

static void stream_close(struct mux_stream *stream)
{
    put_frame(stream->mux, stream->id, FRAME_CLOSE, NULL, 0);
    stream_free(stream);
}

/* What a descriptor that takes no more has said is still passed on. */
static void review(struct mux_stream *stream)
{
    const bool is_drained = !stream->pending.size,
               reads = !stream->has_ended && !stream->peer_has_closed && stream->credit;

    if ((stream->peer_has_closed && is_drained) ||
        (stream->has_ended && (stream->is_deaf || (stream->peer_has_ended && is_drained)))) {
        stream_close(stream);
    } else if (stream->source) {
        if (stream->peer_has_ended && is_drained)
            (void)shutdown(stream->fd, SHUT_WR);
        watch_for(stream->source, (reads ? EPOLLIN : 0) | (is_drained ? 0 : EPOLLOUT));
    }
}

static void read_stream(struct mux_stream *stream)
{
    char bytes[MAX_FRAME_BYTES];
    const ssize_t size =
        read(stream->fd, bytes, stream->credit < sizeof(bytes) ? stream->credit : sizeof(bytes));

    if (size > 0) {
        stream->credit -= size;
        put_frame(stream->mux, stream->id, FRAME_DATA, bytes, size);
    } else if (size == 0 || errno != EAGAIN) {
        stream->has_ended = true;
        put_frame(stream->mux, stream->id, FRAME_END, NULL, 0);
    }
}

static void write_stream(struct mux_stream *stream)
{
    struct buf *pending = &stream->pending;
    const ssize_t size =
        write(stream->fd, pending->data, pending->size < UINT16_MAX ? pending->size : UINT16_MAX);

    if (size > 0) {
        buf_drop(pending, size);
        put_frame(stream->mux, stream->id, FRAME_CREDIT, NULL, size);
    } else if (errno != EAGAIN) {
        stream->is_deaf = true;
        buf_clear(pending);
    }
}

static int on_stream(sd_event_source *source, int fd, uint32_t events, void *data)
{
    struct mux_stream *stream = data;

    if (stream->pending.size)
        write_stream(stream);
    if ((events & ~EPOLLOUT) && !stream->has_ended && stream->credit)
        read_stream(stream);
    review(stream);
    return 0;
}

static bool passes(const struct mux_stream *stream, const char *bytes, size_t size)
{
    return !stream->filter || !size || stream->filter(stream->state, bytes, size);
}

void mux_attach(struct mux *mux, u32 id, int fd, stream_filter *filter, void *state)
{
    struct mux_stream *stream = find_stream(mux, id);
    auto_free void *owned = state;
    auto_close int given = fd;
    const int flags = fcntl(fd, F_GETFL);

    if (!stream)
        return;
    stream->fd = TAKE_FD(given);
    stream->filter = filter;
    stream->state = TAKE_PTR(owned);
    if (flags < 0 || fcntl(fd, F_SETFL, flags | O_NONBLOCK) < 0 ||
        sd_event_add_io(mux->loop, &stream->source, fd, 0, on_stream, stream) < 0 ||
        !passes(stream, stream->pending.data, stream->pending.size))
        return stream_close(stream);
    if ((flags & O_ACCMODE) == O_WRONLY)
        read_stream(stream); /* which ends it */
    review(stream);
}

int mux_open(struct mux *mux, json_t *purpose, int fd)
{
    auto_close int given = fd;
    auto_buf struct buf text = {};
    const u32 id = mux->last_id + 2;

    put_new_json_line(&text, purpose);
    if (mux->problem || text.failed || text.size > MAX_FRAME_BYTES || !stream_new(mux, id))
        return -ENOSPC;
    put_frame(mux, mux->last_id = id, FRAME_OPEN, text.data, text.size);
    mux_attach(mux, id, TAKE_FD(given), NULL, NULL);
    return 0;
}

void mux_close(struct mux *mux, u32 id)
{
    struct mux_stream *stream = find_stream(mux, id);

    if (stream)
        stream_close(stream);
}

void mux_pulse(struct mux *mux)
{
    put_frame(mux, 0, FRAME_PULSE, NULL, 0);
}

/* No number is used twice, so whoever keeps one for later cannot be led to another stream. */
static bool take_opening(struct mux *mux, const struct frame *frame, const char *bytes)
{
    json_auto_t *purpose = json_loadb(bytes, frame->size, 0, NULL);

    if (!json_is_object(purpose) || frame->stream % 2 == mux->is_host ||
        frame->stream <= EXCHANGE(mux->last_peer_id, frame->stream))
        return false;
    if (stream_new(mux, frame->stream))
        mux->on_open(frame->stream, purpose);
    else
        put_frame(mux, frame->stream, FRAME_CLOSE, NULL, 0);
    return true;
}

/* Returns whether it is sound. One for a stream that is gone may have crossed its closing. */
static bool take_frame(struct mux *mux, const struct frame *frame, const char *bytes)
{
    struct mux_stream *stream = find_stream(mux, frame->stream);

    mux->frames++;
    if (frame->type == FRAME_OPEN)
        return take_opening(mux, frame, bytes);
    if (!stream || frame->type > FRAME_CLOSE)
        return frame->type <= FRAME_CLOSE;
    if (frame->type == FRAME_DATA && !passes(stream, bytes, frame->size)) {
        stream_close(stream);
        return true;
    }
    if (frame->type == FRAME_DATA && !stream->is_deaf)
        buf_put(&stream->pending, bytes, frame->size);
    stream->credit += frame->type == FRAME_CREDIT ? frame->size : 0;
    stream->peer_has_ended |= frame->type == FRAME_END;
    stream->peer_has_closed |= frame->type == FRAME_CLOSE;
    if (stream->pending.size > STREAM_WINDOW || stream->credit > STREAM_WINDOW ||
        stream->pending.failed)
        return false;
    review(stream);
    return true;
}

static int on_channel(sd_event_source *source, int fd, uint32_t events, void *data)
{
    struct mux *mux = data;
    struct buf *input = &mux->wire.lines.input;
    const ssize_t received = lines_read(&mux->wire.lines, fd);
    struct frame frame;
    size_t at = 0;

    if (received <= 0 && received != -EAGAIN)
        mux->problem = "closed its channel";
    while (!mux->problem && input->size - at >= sizeof(frame)) {
        memcpy(&frame, input->data + at, sizeof(frame));

        const size_t size = sizeof(frame) + (frame.type == FRAME_CREDIT ? 0 : frame.size);
        if (input->size - at < size)
            break;
        if (!take_frame(mux, &frame, input->data + at + sizeof(frame)))
            mux->problem = "broke the rules of its channel";
        at += size;
    }
    buf_drop(input, at);
    return 0;
}

void mux_flush(struct mux *mux)
{
    wire_flush(&mux->wire);
    if (wire_backlog(&mux->wire) > MAX_BACKLOG_BYTES)
        mux->problem = "does not read its channel";
    if (mux->source)
        watch_for(mux->source,
                  mux->problem ? 0 : EPOLLIN | (wire_backlog(&mux->wire) ? EPOLLOUT : 0));
}

int mux_start(struct mux *mux, int channel)
{
    *mux = (struct mux){mux->loop, mux->is_host, mux->on_open,
                        .wire = {channel, fcntl(channel, F_DUPFD_CLOEXEC, 0)},
                        .last_id = mux->is_host};
    TAILQ_INIT(&mux->streams);

    const int r =
        or_errno(fcntl(channel, F_SETFL, O_NONBLOCK))
            ?: sd_event_add_io(mux->loop, &mux->source, channel, EPOLLIN, on_channel, mux);
    return r < 0 ? r : 0;
}

void mux_done(struct mux *mux)
{
    list_foreach(stream, &mux->streams)
        stream_free(stream);
    mux->source = sd_event_source_disable_unref(mux->source);
    mux->problem = mux->problem ?: "has ended";
    wire_done(&mux->wire);
    mux->wire = (struct wire){.in = -EBADF, .out = -EBADF};
}
