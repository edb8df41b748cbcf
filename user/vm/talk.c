// SPDX-License-Identifier: Apache-2.0
#include "vm/talk.h"

#include "base/arena.h"
#include "base/socket.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/socket.h>

struct talk_list talks = TAILQ_HEAD_INITIALIZER(talks);

static int on_readable(sd_event_source *source, int fd, uint32_t events, void *data)
{
    struct talk *talk = data;
    char *line;

    wire_fill(&talk->wire);
    for (ssize_t size; !talk->is_leaving && (size = wire_next(&talk->wire, &line)) != -EAGAIN;) {
        talk->is_leaving = size < 0;
        if (size > 0)
            talk->hear(talk, line, size);
    }
    return 0;
}

static void talk_free(struct talk *talk)
{
    TAILQ_REMOVE(&talks, talk, link);
    (void)sd_event_source_disable_unref(talk->source);
    wire_done(&talk->wire);
    json_decref(talk->notes);
    free(talk);
}

/* The wire closes each of its own descriptors when that ends, so the loop has a third. */
struct talk *talk_new(sd_event *loop, int fd, talk_hearer *hear)
{
    static u64 last_number;
    struct talk *talk = malloc(sizeof(*talk));
    auto_close int watched = fcntl(fd, F_DUPFD_CLOEXEC, 0);

    if (!talk)
        out_of_memory();
    *talk = (struct talk){.number = ++last_number,
                          .wire = {.in = fd, .out = fcntl(fd, F_DUPFD_CLOEXEC, 0)},
                          .hear = hear,
                          .notes = json_object()};
    TAILQ_INSERT_TAIL(&talks, talk, link);
    if (talk->wire.out < 0 || fcntl(fd, F_SETFL, O_NONBLOCK) < 0 ||
        sd_event_add_io(loop, &talk->source, watched, EPOLLIN, on_readable, talk) < 0) {
        talk_free(talk);
        return NULL;
    }
    (void)sd_event_source_set_io_fd_own(talk->source, TAKE_FD(watched) >= 0);
    return talk;
}

struct talk *talk_pair(sd_event *loop, talk_hearer *hear, int *ret_fd)
{
    int ours = *ret_fd = -EBADF;

    (void)open_pair(&ours, ret_fd);
    return talk_new(loop, ours, hear);
}

struct talk *talk_numbered(u64 number)
{
    list_foreach(talk, &talks)
        if (talk->number == number)
            return talk;
    return NULL;
}

void talk_send(struct talk *talk, json_t *message)
{
    if (talk)
        put_json_line(&talk->wire.output, message);
    json_decref(message);
}

/* One that has ended may have something sent to another as it is told. */
void talks_flush(void)
{
    for (bool any_ended = true; EXCHANGE(any_ended, false);) {
        list_foreach(talk, &talks) {
            wire_flush(&talk->wire);

            const size_t backlog = wire_backlog(&talk->wire);
            watch_for(talk->source, (talk->is_leaving ? 0 : EPOLLIN) | (backlog ? EPOLLOUT : 0));
            if (talk->wire.in >= 0 && backlog <= MAX_LINE_BYTES && (backlog || !talk->is_leaving))
                continue;
            talk->hear(talk, NULL, 0);
            talk_free(talk);
            any_ended = true;
        }
    }
}

void talks_done(void)
{
    list_foreach(talk, &talks)
        talk_free(talk);
}
