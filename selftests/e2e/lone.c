// SPDX-License-Identifier: Apache-2.0
/*
 * lone-gateway POLICY PORT: the gateway, its keeper and the daemon's code for their requests, with
 * no kernel. It is for what they do with HTTP, and shows nothing about steering: it listens on
 * 127.0.0.1, and takes each connection as meant for the same port of 127.0.0.2.
 *
 * It prints the gateway's pid once that is ready. A line of "allow" or "deny" on stdin answers the
 * calls that wait, and the end of stdin ends it.
 */
#include "bare_daemon.h"
#include "base/file.h"
#include "base/places.h"
#include "base/proc.h"
#include "base/text.h"
#include "daemon/core/records.h"
#include "daemon/events/hold.h"
#include "daemon/events/holds.h"
#include "daemon/gateway/gateways_parts.h"
#include "daemon/mcp/session.h"
#include "gateway/gateway.h"
#include "keeper/keeper.h"
#include "policy/check/check.h"
#include "policy/lang/render.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/epoll.h>

static struct context context;
static struct gateway_set set;
static struct gateway_slot slot = {.set = &set};
static int port;
static pid_t gateway_pid;

static void serve(struct client *client, const char *line)
{
    static json_int_t visits;

    if (line && after_prefix(line, "{\"do\":\"origin\"")) {
        client_send(client, json_pack("{sI ss si si ss}", "visit", ++visits, "address", "127.0.0.2",
                                      "port", port, "uid", 1000, "program", "/usr/bin/client"));
        return;
    }
    serve_gateway(client, line);
    if (line && after_prefix(line, "{\"do\":\"ready\""))
        (void)dprintf(STDOUT_FILENO, "%d\n", gateway_pid);
}

static void on_hangup(struct client *client)
{
    holds_withdraw_gate(client, 0);
    slot.client = NULL;
    core.stopping = true;
}

static int on_input(sd_event_source *source, int fd, uint32_t events, void *data)
{
    const struct peer root = {.approves = true, .audits = true};
    char line[16] = "";

    core.stopping = read(fd, line, sizeof(line) - 1) <= 0;
    list_foreach(hold, &holds)
        (void)holds_answer(&root, &(struct reply){hold->id, line[0] == 'a', FOR_ONCE, "once", NULL},
                           &(struct error){});
    return 0;
}

static const struct policy *load(const char *file)
{
    static struct environment environment = {
        .root = "", .tmpdir = "/tmp", .path = "/usr/bin", .uid = 1000};
    struct checked_policy checked;

    environment.home = getenv("HOME");
    environment.workspace = environment.directory =
        arena_printf(&context.arena, "%s/work", environment.home);
    environment.agent = getenv("AGENT") ?: OTHER_AGENT;
    if (policy_prepare(&context, file, &environment, &checked))
        return checked.policy;
    vec_foreach(diagnostic, &context.diagnostics)
        say("%s", diagnostic->message);
    exit(EXIT_USAGE);
}

static int start_keeper(const struct policy *policy)
{
    int ends[2];

    if (make_door(ends) < 0)
        abort();
    if (fork() == 0) {
        close_fd(&ends[0]);
        close_fd(&(int){STDOUT_FILENO});
        keep_credentials(policy, getenv("HOME"), ends[1]);
        _exit(0);
    }
    close_fd(&ends[1]);
    return ends[0];
}

static pid_t start_gateway(const char *text, int door, const int ends[static 2])
{
    const struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
    auto_close int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    json_auto_t *job = json_pack("{s[i] s[s] so ss}", "stamp", BARE_GENERATION, "policies", text,
                                 "seed", json_sprintf("%064d", 1), "folder", buf_text(&set.folder));

    if (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){true}, sizeof(int)) < 0 ||
        bind(listener, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(listener, SOMAXCONN) < 0)
        abort();

    const pid_t child = fork();
    if (child == 0) {
        close_fd(&(int){ends[0]});
        exit(gateway_run(job, ends[1], listener, door));
    }
    return child;
}

int main(int argc, char **argv)
{
    static const struct client_role role = {serve, on_hangup};
    static struct attachment named = {.spec.name = "lone"};
    const struct policy *policy = load(argv[1]);
    const char *text = policy_to_text(&context.arena, policy);
    auto_close int door = start_keeper(policy);
    struct error error;
    int ends[2];

    port = (int)strtol(argv[2], NULL, 10);
    set.agent = &named;
    name_trust_folder(&set);
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0)
        abort();
    gateway_pid = start_gateway(text, door, ends);
    close_fd(&ends[1]);
    reset_core();
    set.agent = place_agent(2, "lone", 0);
    set.agent->policy->text = (char *)text;
    set.agent->policy->facts = json_pack("{sb}", "covers", true);
    set.agent->policy->servers =
        json_object_get(json_object_get(slot.stamp = policy_to_json(policy), "spec"), "servers");
    if (log_open(&core.log, place(PLACE_LOG), place(PLACE_STATE), NO_GROUP, &error) < 0 ||
        fcntl(ends[0], F_SETFL, O_NONBLOCK) < 0 ||
        !(slot.client = client_new(ends[0], &role, &slot)) ||
        sd_event_add_io(core.loop, NULL, STDIN_FILENO, EPOLLIN, on_input, NULL) < 0)
        abort();
    while (!core.stopping && sd_event_run(core.loop, UINT64_MAX) >= 0) {
        records_flush(false);
        clients_flush();
    }
    if (slot.client)
        slot.client->closed = true;
    clients_flush();
    return wait_for_child(gateway_pid) != 0;
}
