// SPDX-License-Identifier: Apache-2.0
#include "daemon/mcp/sessions.h"

#include "base/file.h"
#include "base/time.h"
#include "daemon/agents/quota.h"
#include "daemon/core/core.h"
#include "daemon/events/holds.h"
#include "daemon/lifecycle/attach.h"
#include "daemon/lifecycle/baseline.h"
#include "daemon/mcp/server_process.h"
#include "daemon/mcp/session.h"
#include "daemon/mcp/tool_calls.h"
#include "kernel/cgroup.h"
#include "mcp/gate_job.h"

#include <fcntl.h>
#include <sys/socket.h>

static TAILQ_HEAD(, session) sessions = TAILQ_HEAD_INITIALIZER(sessions);

static json_t *registration_of(const struct attachment *agent, const char *name)
{
    return json_object_get(agent->policy->servers, name);
}

int session_policy(const struct attachment *agent, const char *name, struct buf *out,
                   struct error *error)
{
    const json_t *registration = registration_of(agent, name);

    if (!json_array_size(json_object_get(registration, "command")))
        return fail(error, -EINVAL,
                    "the policy of %s registers no server \"%s\"; add it under \"servers\"",
                    agent->spec.name, name);
    put_json_text(out, json_object_get(registration, "policy"));
    return out->failed ? fail(error, -ENOMEM, "%m") : 0;
}

/* The gate is outside every agent, so it must not be made to write to the network. */
static bool is_local(int fd)
{
    int family = 0;

    return getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof(family)}) < 0
               ? errno == ENOTSOCK
               : family == AF_UNIX;
}

static int check_caller(const struct client *caller, const struct attachment *agent,
                        struct error *error)
{
    size_t count = 0;

    list_foreach(session, &sessions)
        count += session->agent == agent;
    if (count >= MAX_SESSIONS_PER_AGENT)
        return fail(error, -EBUSY, "over the limit of %d running servers for one agent",
                    MAX_SESSIONS_PER_AGENT);
    for (size_t i = 0; i <= STDERR_FILENO; i++)
        if (!is_local(caller->stdio[i]))
            return fail(error, -EINVAL,
                        "stdin, stdout and stderr must be pipes, files, terminals or unix sockets");
    return quota_check_server(agent, error);
}

static void end_session(struct session *session);

static void on_detach(struct attachment *attachment)
{
    list_foreach(session, &sessions)
        if (session->agent == attachment || session->server == attachment)
            end_session(session);
}

/* Beside the agent, and so under the same baselines. */
static int attach_server(struct session *session, struct loaded_policy *policy, struct error *error)
{
    const struct agent_spec *own = &session->agent->spec;
    auto_buf struct buf name = {}, cgroup = {};

    buf_printf(&name, "%.26s@%s-%u", own->name, session->name, kernel_next_number(&core.kernel));
    buf_printf(&cgroup, "%.*s/%s.scope", (int)(strrchr(own->cgroup, '/') - own->cgroup),
               own->cgroup, buf_text(&name));

    const struct agent_spec spec = {buf_text(&name),
                                    buf_text(&cgroup),
                                    own->owner,
                                    .transient = true,
                                    .environment = own->environment,
                                    .server_of = session->agent->index};
    const int r = attach_agent(&spec, policy, &session->caller->peer, &session->server, error);

    if (r < 0)
        return r;
    session->agent->on_detach = session->server->on_detach = on_detach;
    return baseline_share(session->agent, session->server, error);
}

struct pipes {
    int to_server[2], from_server[2], remarks[2];
};

static void pipes_done(struct pipes *pipes)
{
    for (int i = 0; i < 2; i++) {
        close_fd(&pipes->to_server[i]);
        close_fd(&pipes->from_server[i]);
        close_fd(&pipes->remarks[i]);
    }
}

static void hear_gate(struct client *gate, const char *line)
{
    json_auto_t *request = line ? child_json(line, strlen(line)) : NULL;

    gate->closed |= !request;
    client_send(gate, serve_gate(gate->data, request));
}

static int start_processes(struct session *session, struct error *error)
{
    static const struct client_role gate = {.serve = hear_gate, .on_close = sessions_forget_client};
    CLEANUP(pipes_done) struct pipes pipes = {{-EBADF, -EBADF}, {-EBADF, -EBADF}, {-EBADF, -EBADF}};
    const int *stdio = session->caller->stdio;

    if (pipe2(pipes.to_server, O_CLOEXEC) < 0 || pipe2(pipes.from_server, O_CLOEXEC) < 0 ||
        pipe2(pipes.remarks, O_CLOEXEC) < 0)
        return fail(error, negative_errno(), "cannot start the gate: %m");
    start_server_process(session,
                         (int[]){pipes.to_server[0], pipes.from_server[1], pipes.remarks[1]});

    json_t *job = session_policies(session->agent, true);
    set_member(job, "name", json_string(session->name));
    set_count(job, "uid", session->caller->peer.uid);
    (void)child_start(&(struct child_plan){&gate_job, .json = job,
                                           .handed = {{"from-client", stdio[0]},
                                                      {"to-client", stdio[1]},
                                                      {"client-stderr", stdio[2]},
                                                      {"from-server", pipes.from_server[0]},
                                                      {"to-server", pipes.to_server[1]},
                                                      {"server-stderr", pipes.remarks[0]}},
                                           .owner = &session->gate_process, .role = &gate,
                                           .role_data = session, .ret_client = &session->gate});
    return session->gate_process && session->server_process
               ? 0
               : fail(error, -EAGAIN, "cannot start the gate or the server");
}

static void end_session(struct session *session)
{
    auto_close int cgroup = session->server ? cgroup_open(session->server->spec.cgroup) : -EBADF;
    struct error error;

    TAILQ_REMOVE(&sessions, session, link);
    (void)write_text_at(cgroup, "cgroup.kill", "1");
    if (session->server) {
        session->server->ending_since_ns = session->server->ending_since_ns ?: boot_ns();
        core_poll_soon();
    }
    child_cancel(&session->server_process);
    child_cancel(&session->gate_process);
    if (session->gate) {
        holds_withdraw_gate(session->gate, 0);
        session->gate->closed = true;
    }
    error_format(
        &error, 0,
        "the server %s has ended, or was stopped; \"agbpf log show --agent %s\" has what it did",
        session->name, session->server ? session->server->spec.name : "");
    if (session->caller && session->ended_well)
        client_send(session->caller, json_object());
    else if (session->caller)
        client_send_error(session->caller, -EIO, &error);
    if (session->caller)
        session->caller->leaving = true;
    json_decref(session->registration);
    free(session);
}

int session_start(struct client *caller, struct attachment *agent, const char *name,
                  struct loaded_policy *policy, struct error *error)
{
    int r = check_caller(caller, agent, error);
    struct session *session = r < 0 ? NULL : malloc(sizeof(*session));

    if (!session)
        return r ?: fail(error, -ENOMEM, "%m");
    *session = (struct session){.agent = agent,
                                .caller = caller,
                                .registration = json_incref(registration_of(agent, name))};
    (void)snprintf(session->name, sizeof(session->name), "%s", name);
    TAILQ_INSERT_TAIL(&sessions, session, link);
    r = attach_server(session, policy, error) ?: start_processes(session, error);
    for (size_t i = 0; i <= STDERR_FILENO; i++)
        close_fd(&caller->stdio[i]);
    if (r < 0) {
        session->caller = NULL;
        end_session(session);
    }
    return r;
}

void sessions_forget_client(struct client *client)
{
    list_foreach(session, &sessions)
        if (session->caller == client || session->gate == client)
            end_session(session);
}

void sessions_review(const struct attachment *agent)
{
    list_foreach(session, &sessions)
        if (session->agent == agent &&
            !json_equal(session->registration, registration_of(agent, session->name)))
            end_session(session);
}
