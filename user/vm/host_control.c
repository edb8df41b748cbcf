// SPDX-License-Identifier: Apache-2.0
/* The daemon's two sockets, for one VM. They are in a folder that only its user can enter. */
#include "vm/host.h"

#include "base/failpoint.h"
#include "base/socket.h"
#include "base/text.h"
#include "vm/session.h"

#include <sys/epoll.h>

/* What a test of the host's side has the guest enforce. */
#define NO_RULES                                                                                 \
    "{apiVersion: agbpf.dev/v1, kind: ToolPolicy, spec: {defaults: {read: allow, write: allow, " \
    "exec: allow, connect: allow, listen: allow}, rules: [{name: any, action: allow, connect: "  \
    "[localhost, 0.0.0.0/0]}]}}"

void tell_runner(json_t *notice)
{
    talk_send(talk_numbered(host.runner), notice);
}

void tell_clients(const char *note, const char *line, size_t size)
{
    list_foreach(talk, &talks)
        if (json_flag(talk->notes, note))
            wire_put_line(&talk->wire, line, size);
}

void turn_down(u64 client, int code, const char *text)
{
    talk_send(talk_numbered(client), json_pack("{so si}", "error", json_lossless(text), "status",
                                               code == -EINVAL ? EXIT_USAGE : EXIT_UNABLE));
}

bool pass_failure(u64 client, const json_t *reply)
{
    host.is_failure_told |= !reply && client == host.runner;
    if (!reply || json_object_get(reply, "error"))
        turn_down(client, json_count(reply, "status") == EXIT_USAGE ? -EINVAL : -EIO,
                  reply ? json_text(reply, "error") : host.failure.text);
    return !reply || json_object_get(reply, "error");
}

static void pass_reply(u64 client, json_t *reply)
{
    if (!pass_failure(client, reply))
        talk_send(talk_numbered(client), json_incref(reply));
}

static void pass_start(u64 client, json_t *reply)
{
    if (is_failpoint("vm-panic"))
        (void)mux_open(&host.mux, json_pack("{ss}", "kind", "panic"), -EBADF);
    if (!pass_failure(client, reply))
        talk_send(talk_numbered(client), json_pack("{ss sb}", "name", host.name, "covers",
                                                   host.relaxed->http->covered.count > 0));
}

static void pass_refusals(u64 client, json_t *reply)
{
    json_auto_t *summary =
        json_pack("{sI sO*}", "refused", (json_int_t)json_count(reply, "refused"), "refusals",
                  json_object_get(reply, "refusals"));

    add_own_refusals(summary);
    talk_send(talk_numbered(client), json_incref(summary));
    if (client == host.runner)
        (void)replace_json_at(host.folder, LAST_REFUSALS_FILE, summary, false);
}

static void hear_why(struct talk *talk, const char *line, size_t size)
{
    json_auto_t *reply = line ? guests_message(line, size) : NULL;

    if (!EXCHANGE(talk->is_leaving, true))
        pass_refusals(json_count(talk->notes, "client"), reply);
}

static void serve_why(struct talk *client, json_t *request)
{
    struct talk *daemon = talk_to_guest(AGENT_SOCKET, hear_why);

    if (!daemon)
        return turn_down(client->number, -EMFILE, strerror(EMFILE));
    set_count(daemon->notes, "client", client->number);
    talk_send(daemon, json_pack("{ss}", "do", "why"));
}

static void serve_policy(struct talk *client, json_t *request)
{
    const bool starts = streq(json_text(request, "do"), "run");
    const char *policy = json_text(client->notes, "policy");
    auto_buf struct buf text = {};
    struct error error;
    const int r = starts == !!host.policy ? fail(&error, -EINVAL, "a VM runs one command")
                                          : host_take_policy(policy, &error);

    if (r < 0)
        return turn_down(client->number, r, error.text);
    if (starts) {
        host.runner = client->number;
        host.setting = json_incref(json_object_get(request, "environment"));
    }
    host.judge.never_asks = json_flag(request, "no_ask");
    put_json_line(&text, request);
    buf_printf(&text, "%s\n%s\n", is_failpoint("vm-fallen") ? NO_RULES : policy,
               json_text(client->notes, "provenance"));
    ask_guest(buf_text(&text), client->number, starts ? pass_start : pass_reply);
}

static void serve_in_guest(struct talk *client, json_t *request)
{
    ask_guest_json(json_incref(request), client->number, pass_reply);
}

static void serve_finish(struct talk *client, json_t *request)
{
    ask_guest_json(json_incref(request), client->number, pass_refusals);
}

static void serve_stage(struct talk *client, json_t *request)
{
    set_count(request, "id", guests_seq_for(json_count(request, "id")));
    serve_in_guest(client, request);
}

static void serve_approvals(struct talk *client, json_t *request)
{
    set_member(client->notes, "watches", json_boolean(json_flag(request, "watch")));
    talk_send(client, json_pack("{so}", "waiting", waiting_calls()));
}

static void serve_gateway(struct talk *client, json_t *request)
{
    start_gateway_for(client->number);
}

static void serve_sync(struct talk *client, json_t *request)
{
    if (json_flag(request, "sign"))
        journal_sign(&host.journal, "request");
    set_member(client->notes, "tails", json_boolean(streq(json_text(request, "do"), "tail")));
    talk_send(client, json_pack("{sI}", "seq", (json_int_t)host.journal.log.next.seq - 1));
}

static const struct {
    const char *name;
    void (*serve)(struct talk *client, json_t *request);
} requests[] = {
    {"run", serve_policy},      {"replace", serve_policy}, {"finish", serve_finish},
    {"stage", serve_stage},     {"answer", answer_call},   {"approvals", serve_approvals},
    {"gateway", serve_gateway}, {"sync", serve_sync},      {"tail", serve_sync},
    {"why", serve_why},         {"pause", serve_in_guest}, {"saved", serve_in_guest},
    {"status", serve_in_guest},
};

static void serve(struct talk *client, json_t *request)
{
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        if (streq(requests[i].name, json_text(request, "do")))
            return requests[i].serve(client, request);
    turn_down(client->number, -EINVAL, "this cannot be done for an agent in a VM");
}

/* A policy and its provenance are two more lines; see daemon/control/request.h. */
static void hear_client(struct talk *client, const char *line, size_t size)
{
    json_t *notes = client->notes;

    if (!line)
        return;
    if (!json_object_get(notes, "request"))
        set_member(notes, "request", json_loadb(line, size, 0, NULL) ?: json_null());
    else
        set_member(notes, json_object_get(notes, "policy") ? "provenance" : "policy",
                   json_stringn_nocheck(line, size));

    json_auto_t *request = json_incref(json_object_get(notes, "request"));
    if (json_flag(request, "has_policy") && !json_object_get(notes, "provenance"))
        return;
    serve(client, request);
    (void)json_object_del(notes, "request");
    (void)json_object_del(notes, "policy");
    (void)json_object_del(notes, "provenance");
}

static int on_connection(sd_event_source *source, int listener, uint32_t events, void *data)
{
    (void)talk_new(host.loop, accept4(listener, NULL, NULL, SOCK_CLOEXEC), hear_client);
    return 0;
}

int control_listen(struct error *error)
{
    static const char *const names[] = {CONTROL_SOCKET, AGENT_SOCKET};
    int r = 0;

    for (size_t i = 0; r >= 0 && i < COUNT_OF(names); i++) {
        auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        const struct sockaddr_un address = socket_address_at(host.run_folder, names[i]);
        sd_event_source *source = NULL;

        (void)unlinkat(host.run_folder, names[i], 0);
        r = or_errno(bind(fd, (const struct sockaddr *)&address, sizeof(address))) ?: or_errno(listen(fd, SOMAXCONN))
            ?: sd_event_add_io(host.loop, &source, fd, EPOLLIN, on_connection, NULL);
        (void)sd_event_source_set_io_fd_own(source, r >= 0 && TAKE_FD(fd) >= 0);
        (void)sd_event_source_set_floating(source, true);
        sd_event_source_unref(source);
    }
    return r < 0 ? fail(error, r, "cannot listen for the VM's commands: %m") : 0;
}
