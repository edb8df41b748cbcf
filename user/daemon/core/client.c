// SPDX-License-Identifier: Apache-2.0
#include "daemon/core/client.h"

#include "base/socket.h"
#include "daemon/core/core.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#define MAX_QUEUED_BYTES (1U << 20)

struct client_list clients = TAILQ_HEAD_INITIALIZER(clients);
static size_t readers;

struct buf *client_queue(struct client *client)
{
    /* Only a client that has stopped reading gets this far behind. */
    client->closed |= client->output.size > MAX_MESSAGE_BYTES;
    return &client->output;
}

void client_send(struct client *client, json_t *message)
{
    json_auto_t *owned = message;

    put_json_line(client_queue(client), owned);
}

void client_send_error(struct client *client, int code, const struct error *error)
{
    client_send(client, json_pack("{so si}", "error", json_lossless(error->text), "status",
                                  code == -EINVAL ? EXIT_USAGE : EXIT_UNABLE));
}

void client_subscribe(struct client *client)
{
    readers += !EXCHANGE(client->reads, true);
}

void clients_broadcast(uid_t owner, const struct line *line)
{
    if (!readers)
        return;
    list_foreach(client, &clients) {
        if (!client->reads || !peer_sees(&client->peer, owner))
            continue;
        if (!client->missed && client->output.size < MAX_QUEUED_BYTES)
            buf_put(&client->output, line->text, line->size + 1);
        else if (!client->missed++)
            client->first_missed = core.log.next.seq - 1;
    }
}

static void free_client(struct client *client)
{
    TAILQ_REMOVE(&clients, client, link);
    readers -= client->reads;
    if (client->role->on_close)
        client->role->on_close(client);
    release_source(&client->source);
    close_fd(&client->fd);
    peer_done(&client->peer);
    lines_done(&client->input);
    buf_done(&client->output);
    free(client);
}

static void send_queued(struct client *client)
{
    const ssize_t size = send(client->fd, client->output.data, client->output.size, MSG_NOSIGNAL);

    client->closed |= client->output.failed || (size < 0 && errno != EAGAIN);
    if (size > 0)
        buf_drop(&client->output, size);
    if (client->missed && !client->output.size)
        client_send(client, json_pack("{ss ss sI sI}", "type", "gap", "reason", "slow-reader",
                                      "count", (json_int_t)EXCHANGE(client->missed, 0), "first_seq",
                                      (json_int_t)client->first_missed));
    (void)sd_event_source_set_io_events(client->source,
                                        client->output.size ? EPOLLIN | EPOLLOUT : EPOLLIN);
}

/* One that goes may leave another something to be told. */
void clients_flush(void)
{
    for (bool again = true; EXCHANGE(again, false);) {
        list_foreach(client, &clients) {
            if (client->output.size || client->output.failed)
                send_queued(client);
            if (client->closed || (client->leaving && !client->output.size)) {
                free_client(client);
                again = true;
            }
        }
    }
}

static ssize_t receive(struct client *client)
{
    if (!client->stdio)
        return lines_read(&client->input, client->fd);

    char *room = lines_room(&client->input);
    const int size =
        room ? or_errno(receive_with_stdio(client->fd, room, LINES_CHUNK_BYTES, client->stdio))
             : -ENOMEM;
    client->input.input.size += size > 0 ? size : 0;
    return size;
}

bool client_read(struct client *client)
{
    ssize_t size = receive(client);
    const bool had_any = size > 0;
    char *line = NULL;

    client->closed |= size <= 0 && size != -EAGAIN;
    while (!client->closed &&
           (size = lines_next(&client->input, client->line_limit, &line)) != -EAGAIN) {
        if (size >= 0)
            line[size] = '\0';
        if (!client->leaving)
            client->role->serve(client, size < 0 ? NULL : line);
    }
    (void)lines_room(&client->input); /* which gives back the memory of a long line */
    if (client->role->on_read)
        client->role->on_read(client);
    return had_any && !client->closed;
}

static int on_readable(sd_event_source *source, int fd, uint32_t events, void *client)
{
    (void)client_read(client);
    return 0;
}

struct client *client_new(int fd, const struct client_role *role, void *data)
{
    auto_close int owned = fd;
    auto_free struct client *client = fd < 0 ? NULL : malloc(sizeof(*client));

    if (!client)
        return NULL;
    *client = (struct client){.role = role,
                              .data = data,
                              .fd = fd,
                              .peer.pidfd = -EBADF,
                              .line_limit = MAX_MESSAGE_BYTES};
    if (sd_event_add_io(core.loop, &client->source, fd, EPOLLIN, on_readable, client) < 0)
        return NULL;
    (void)TAKE_FD(owned);
    TAILQ_INSERT_TAIL(&clients, client, link);
    return TAKE_PTR(client);
}

void client_pause(struct client *client, bool paused)
{
    (void)sd_event_source_set_enabled(client->source, paused ? SD_EVENT_OFF : SD_EVENT_ON);
}
