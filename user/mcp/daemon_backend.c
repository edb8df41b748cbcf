// SPDX-License-Identifier: Apache-2.0
#include "mcp/daemon_backend.h"

#include "base/file.h"

/* NULL if no reply is whole yet. */
static json_t *take_lines(struct daemon_backend *remote)
{
    char *line;

    for (ssize_t size; (size = wire_next(&remote->wire, &line)) >= 0;) {
        json_t *message = json_loadb(line, size, 0, NULL);

        if (!json_object_get(message, "answered") && !json_object_get(message, "stale"))
            return message;
        (void)json_array_append_new(remote->notices, message);
    }
    remote->backend.gone |= remote->wire.in < 0;
    return NULL;
}

static json_t *ask(struct backend *backend, json_t *request)
{
    struct daemon_backend *remote = (struct daemon_backend *)backend;
    json_t *reply = NULL;

    wire_put(&remote->wire, request);
    wire_flush(&remote->wire);
    while (!(reply = take_lines(remote)) && !backend->gone)
        wire_fill(&remote->wire);
    return reply;
}

static json_t *attend(struct backend *backend, bool readable, u64 *due_ns)
{
    struct daemon_backend *remote = (struct daemon_backend *)backend;

    /* A reply may have been read since, and with it all that there was. */
    if (readable && await_input(backend->fd, 0))
        wire_fill(&remote->wire);
    json_decref(take_lines(remote));

    json_t *answer = json_incref(json_array_get(remote->notices, 0));
    (void)json_array_remove(remote->notices, 0);
    return answer;
}

struct daemon_backend daemon_backend_on(int socket)
{
    return (struct daemon_backend){
        {ask, attend, socket, false}, {.in = socket, .out = dup(socket)}, json_array()};
}
