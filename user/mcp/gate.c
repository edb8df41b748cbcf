// SPDX-License-Identifier: Apache-2.0
#include "mcp/gate.h"

#include "base/file.h"
#include "base/time.h"
#include "mcp/pending.h"
#include "policy/lang/parse.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/random.h>

#define MAX_BACKLOG (1U << 20)
/* How long a server that has nothing left to answer may take to end. */
#define GRACE_NS (2 * NSEC_PER_SEC)

void gate_init(struct gate *gate, const char *name, u32 uid, struct backend *backend)
{
    *gate = (struct gate){name,
                          uid,
                          backend,
                          .client = {{-EBADF, -EBADF}, json_object()},
                          .server = {{-EBADF, -EBADF}, json_object()},
                          .remarks.wire = {.in = -EBADF, .out = -EBADF},
                          .catalog.tools = json_object(),
                          .continuations = json_object(),
                          .layers = json_object()};
    TAILQ_INIT(&gate->waiting);
}

void gate_done(struct gate *gate)
{
    json_t *const owned[] = {gate->stamp,         gate->client.open,  gate->server.open,
                             gate->catalog.tools, gate->catalog.meta, gate->continuations,
                             gate->layers};

    withdraw_calls(gate, NULL);
    remarks_done(&gate->remarks);
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        json_decref(owned[i]);
    wire_done(&gate->client.wire);
    wire_done(&gate->server.wire);
    context_done(&gate->context);
}

bool gate_take_policies(struct gate *gate, const json_t *update)
{
    context_done(&gate->context);
    gate->context = (struct context){};
    memset(&gate->policies, 0, sizeof(gate->policies));
    (void)json_object_clear(gate->layers);
    json_foreach_item(text, json_object_get(update, "policies")) {
        gate->context.text_bytes = gate->context.patterns = 0;
        vec_push(
            &gate->context.arena, &gate->policies,
            policy_parse(&gate->context, json_string_value(text) ?: "", json_string_length(text)));
    }
    json_decref(EXCHANGE(gate->stamp, json_incref(json_object_get(update, "stamp"))));
    gate->backend->gone |= gate->context.errors || !gate->policies.count;
    return !gate->backend->gone;
}

void make_token(char ret[static TOKEN_SIZE])
{
    u64 random[2];

    if (getrandom(random, sizeof(random), 0) != sizeof(random))
        abort();
    (void)snprintf(ret, TOKEN_SIZE, "agbpf-%016llx%016llx", random[0], random[1]);
}

/* A side is not read while what it causes has nowhere to go. The server is read even if it does not
 * read, or each could wait for the other. */
static bool wait_and_read(struct gate *gate, u64 due_ns)
{
    struct wire *client = &gate->client.wire, *server = &gate->server.wire;
    const bool client_lags = wire_backlog(client) > MAX_BACKLOG;
    struct pollfd sources[7] = {
        {client_lags || wire_backlog(server) > MAX_BACKLOG ? -1 : client->in, POLLIN, 0},
        {client_lags || wire_backlog(server) > 2 * (size_t)MAX_LINE_BYTES ? -1 : server->in, POLLIN,
         0},
        {gate->backend->fd, POLLIN, 0},
        {client->out, wire_backlog(client) ? POLLOUT : 0, 0},
        {wire_backlog(server) ? server->out : -1, POLLOUT, 0}};
    const u64 now = boot_ns();

    remarks_watch(&gate->remarks, &sources[5]);
    (void)poll(sources, COUNT_OF(sources),
               due_ns - now > 3600 * NSEC_PER_SEC && due_ns > now ? -1
               : due_ns > now ? (int)((due_ns - now) / 1000000) + 1
                              : 0);
    remarks_serve(&gate->remarks, &gate->policies, &sources[5]);
    for (int i = 0; i < 2; i++) {
        if (sources[i].revents) {
            wire_fill(i ? server : client);
            relay_from(gate, i ? &gate->server : &gate->client);
        }
    }
    if (sources[3].revents & (POLLERR | POLLHUP))
        close_fd(&client->out);
    return sources[2].revents;
}

static void attend_to_host(struct gate *gate, bool readable, u64 *due_ns)
{
    for (json_t *notice;
         (notice = gate->backend->attend(gate->backend, EXCHANGE(readable, false), due_ns));
         json_decref(notice))
        take_held_answer(gate, json_count(notice, "answered"), json_flag(notice, "allow"));
}

/* When the client has said all, the server is told so once nothing more can be sent to it. Returns
 * when to stop waiting for its end. */
static u64 wind_down(struct gate *gate, u64 end_ns)
{
    if (gate->client.wire.in >= 0)
        return end_ns;
    if (TAILQ_EMPTY(&gate->waiting) && !wire_backlog(&gate->server.wire))
        close_fd(&gate->server.wire.out);
    return end_ns == ~0ULL && gate->server.wire.out < 0 && !json_object_size(gate->client.open)
               ? boot_ns() + GRACE_NS
               : end_ns;
}

static void flush_last_words(struct wire *wire)
{
    for (wire_flush(wire); wire_backlog(wire) && await_room(wire->out, 10000);)
        wire_flush(wire);
}

static void serve(struct gate *gate)
{
    bool readable = false;

    for (u64 end_ns = ~0ULL; gate->server.wire.in >= 0 && gate->client.wire.out >= 0;) {
        u64 due_ns = ~0ULL;

        expire_calls(gate, &due_ns);
        attend_to_host(gate, readable, &due_ns);
        wire_flush(&gate->server.wire);
        wire_flush(&gate->client.wire);
        end_ns = wind_down(gate, end_ns);
        if (gate->backend->gone || boot_ns() >= end_ns)
            return;
        readable = wait_and_read(gate, due_ns < end_ns ? due_ns : end_ns);
    }
}

int gate_run(struct gate *gate)
{
    /* A terminal is shared with others, so it is put back as it was. */
    auto_close int in = dup(gate->client.wire.in);
    const int flags = fcntl(in, F_GETFL);
    const int ends[] = {in, gate->client.wire.out, gate->server.wire.in, gate->server.wire.out};

    for (size_t i = 0; i < COUNT_OF(ends); i++)
        (void)fcntl(ends[i], F_SETFL, fcntl(ends[i], F_GETFL) | O_NONBLOCK);
    serve(gate);
    gate->has_failed =
        gate->backend->gone || (gate->client.wire.in >= 0 && gate->client.wire.out >= 0);
    fail_open_requests(gate, gate->backend->gone
                                 ? "agbpf: the gate has lost its daemon, or its policy has changed"
                                 : "agbpf: the server has ended");
    flush_last_words(&gate->client.wire);
    (void)fcntl(gate->client.wire.out, F_SETFL,
                fcntl(gate->client.wire.out, F_GETFL) & (~O_NONBLOCK | flags));
    (void)fcntl(in, F_SETFL, flags);
    return gate->has_failed ? EXIT_UNABLE : 0;
}
