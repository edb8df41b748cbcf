// SPDX-License-Identifier: Apache-2.0
/* Connections, to users or to our own children. Each side sends lines. Nothing here ever blocks. */
#pragma once

#include "audit/segments.h"
#include "base/lines.h"
#include "base/list.h"
#include "daemon/core/peer.h"

#include <systemd/sd-event.h>

#define MAX_MESSAGE_BYTES (4 * MAX_POLICY_BYTES)

struct client;

/* What a kind of connection is for. */
struct client_role {
    /* LINE is a C string, or NULL for one that was over the client's `line_limit`. */
    void (*serve)(struct client *client, const char *line);
    void (*on_close)(struct client *client); /* may be NULL */
    /* After each read, whether or not that ended a line. It may be NULL too. */
    void (*on_read)(struct client *client);
};

struct client {
    TAILQ_ENTRY(client) link;
    const struct client_role *role;
    void *data; /* the role's */
    int fd;
    sd_event_source *source;
    struct peer peer;
    struct lines input;
    struct buf output;
    size_t line_limit;
    int *stdio;   /* if given, where the descriptors that it sends are put */
    bool reads;   /* every record, for `tail` */
    bool watches; /* the calls that wait */
    bool leaving; /* close once the output has gone */
    bool closed;
    u64 missed, first_missed;
};

extern TAILQ_HEAD(client_list, client) clients;

/* Takes FD, which may be a negative errno. Returns NULL if that fails. */
struct client *client_new(int fd, const struct client_role *role, void *data);
/* Serves what has come from it, without waiting for the loop. Returns whether anything had. */
bool client_read(struct client *client);
/* Stops or resumes reading from it. */
void client_pause(struct client *client, bool paused);
/* Sends what is queued, and frees the clients that have gone. */
void clients_flush(void);

/* The queue of output, to which the caller adds one line of JSON. */
struct buf *client_queue(struct client *client);
/* Queues MESSAGE and releases it. */
void client_send(struct client *client, json_t *message);
/* CODE is a negative errno; those that blame the request make the command exit with 2. */
void client_send_error(struct client *client, int code, const struct error *error);

void client_subscribe(struct client *client);
/* Passes a record of OWNER's agent to every subscriber who may see it. */
void clients_broadcast(uid_t owner, const struct line *line);
