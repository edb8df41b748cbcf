// SPDX-License-Identifier: Apache-2.0
#include "daemon/control/commands.h"

#include "base/proc.h"
#include "base/text.h"
#include "base/time.h"
#include "daemon/agents/agent_records.h"
#include "daemon/control/agent_commands.h"
#include "daemon/control/health.h"
#include "daemon/control/history.h"
#include "daemon/control/metrics.h"
#include "daemon/control/run_commands.h"
#include "daemon/core/core.h"
#include "daemon/events/events.h"
#include "daemon/events/hold_notices.h"
#include "daemon/events/holds.h"
#include "daemon/events/refusals.h"
#include "daemon/lifecycle/log_maintenance.h"
#include "daemon/lifecycle/runs.h"
#include "daemon/mcp/tool_calls.h"
#include "kernel/hooks.h"

static int command_map_groups(struct user_request *request, struct error *error)
{
    return run_map_groups(&request->client->peer, error) ?: request_reply(request, json_object());
}

static json_t *agent_to_json(const struct attachment *agent)
{
    const struct attachment *parent = attachment_parent(agent);
    const struct loaded_policy *policy = agent->policy;
    const u64 *ids = marks_of(agent);
    json_t *marks = json_array();

    for (size_t i = 0; i < MAX_AGENT_MARKS && ids[i]; i++)
        (void)json_array_append_new(marks, policy_mark_name(policy, ids[i]));
    json_t *facts =
        json_pack("{ss so ss ss ss sI ss* sI sI so}", "name", agent->spec.name, "cgroup",
                  json_lossless(agent->spec.cgroup), "policy", policy->digest, "policy_name",
                  policy->name, "mode",
                  !policy->text                        ? "unknown"
                  : policy->header.flags & TABLE_AUDIT ? "audit"
                                                       : "enforce",
                  "owner", (json_int_t)agent->spec.owner, "parent",
                  parent ? parent->spec.name : NULL, "waiting", (json_int_t)agent->waiting,
                  "refused", (json_int_t)agent->refused, "marks", marks);

    copy_members(facts, agent->spec.environment, TEXTS("user", "workspace", "project", "command"));
    if (agent->awaits_rules)
        set_member(facts, "awaits_rules", json_true());
    return facts;
}

static void list_hook(const char *hook, void *list)
{
    (void)json_array_append_new(list, json_string(hook));
}

static int command_status(struct user_request *request, struct error *error)
{
    json_t *agents = json_array(), *absent = json_array();
    bool enforcing;

    events_catch_up();

    const bool healthy = health_check(&enforcing, error) == 0 && metrics_check(error) == 0;
    list_foreach(agent, &attached)
        if (request->client->peer.approves || peer_sees(&request->client->peer, agent->spec.owner))
            (void)json_array_append_new(agents, agent_to_json(agent));
    if (!core.kernel.upgrade_failure.text[0] && health_has_pins())
        visit_absent_hooks(core.kernel.control->programs, list_hook, absent);
    return request_reply(request,
                         json_pack("{sb so* s{si ss} s{ss so sb} so}", "enforcing", enforcing,
                                   "problem", healthy ? NULL : json_lossless(error->text), "daemon",
                                   "pid", getpid(), "version", AGBPF_VERSION, "kernel", "release",
                                   kernel_release(), "absent_hooks", absent, "sequence_locks",
                                   core.kernel.control->rename_lock != 0, "agents", agents));
}

static int command_approvals(struct user_request *request, struct error *error)
{
    (void)events_poll();
    request->client->watches = json_flag(request->json, "watch");

    struct buf *out = client_queue(request->client);
    buf_puts(out, "{\"waiting\":[");
    put_holds(out, &request->client->peer);
    buf_puts(out, "]}\n");
    return 0;
}

static int command_answer(struct user_request *request, struct error *error)
{
    const char *duration = json_text(request->json, "for");
    struct reply answer = {json_count(request->json, "id"), json_flag(request->json, "allow"),
                           FOR_ONCE, duration,
                           json_string_value(json_object_get(request->json, "comment"))};

    if (answer.comment && strlen(answer.comment) > MAX_COMMENT_BYTES)
        return fail(error, -EINVAL, "the reason is over the limit of %d bytes", MAX_COMMENT_BYTES);
    if (streq(duration, "always")) /* the rule that it saves does the rest */
        answer.duration_ns = FOR_ONCE;
    else if (streq(duration, "agent"))
        answer.duration_ns = FOR_AGENT;
    else if (!streq(duration, "once") && parse_duration(duration, &answer.duration_ns) < 0)
        return fail(error, -EINVAL,
                    "--for takes once, agent, always or a duration such as 10m, and not \"%s\"",
                    duration);
    return holds_answer(&request->client->peer, &answer, error)
               ?: request_reply(request, json_object());
}

/* The log is complete up to `seq` when the reply arrives. */
static int command_sync(struct user_request *request, struct error *error)
{
    events_catch_up();
    if (json_flag(request->json, "sign") && request->client->peer.audits &&
        log_has_unsigned(&core.log))
        (void)maintenance_checkpoint("request");
    return request_reply(request, json_pack("{sI}", "seq", (json_int_t)core.log.next.seq - 1));
}

static int command_tail(struct user_request *request, struct error *error)
{
    (void)command_sync(request, error);
    client_subscribe(request->client);
    return 0;
}

static int list_refusals(struct user_request *request, bool only_news, struct error *error)
{
    const struct attachment *agent = agent_of_caller(request);

    if (pidfd_has_exited(request->client->peer.pidfd) ||
        (!agent && !request->client->peer.runs && !request->client->peer.audits))
        return fail(error, -EPERM,
                    "outside an agent this needs root, or the group agbpf or agbpf-audit");
    events_catch_up();

    struct buf *out = client_queue(request->client);
    buf_putc(out, '{');
    put_refusals(out, agent, &request->client->peer, only_news && agent);
    buf_puts(out, "}\n");
    return 0;
}

int command_why(struct user_request *request, struct error *error)
{
    return list_refusals(request, false, error);
}

int command_news(struct user_request *request, struct error *error)
{
    return list_refusals(request, true, error);
}

int command_not_public(struct user_request *request, struct error *error)
{
    return fail(error, -EPERM, "this socket offers only why and mcp");
}

static int command_accept(struct user_request *request, struct error *error)
{
    json_auto_t *tools = json_array();
    const char *server = json_text(request->json, "server");
    const int r = accept_tools(&request->client->peer, server,
                               json_object_get(request->json, "tools"), tools, error);

    json_foreach_item(tool, tools)
        if (json_flag(tool, "changed"))
            record_json("agent", NULL,
                        json_pack("{ss so ss so}", "event", "accepted", "target",
                                  json_sprintf("%s/%s", server, json_text(tool, "name")), "digest",
                                  json_text(tool, "digest"), "by",
                                  peer_to_json(&request->client->peer)));
    return r ?: request_reply(request, json_pack("{sO}", "tools", tools));
}

enum needs {
    NEEDS_ANY_GROUP,
    NEEDS_RUNNER,
    NEEDS_ROOT
};

static const struct {
    const char *name;
    command *serve;
    enum needs needs;
} commands[] = {
    {"attach", command_attach, NEEDS_ROOT},
    {"unload", command_unload, NEEDS_ROOT},
    {"run", command_run, NEEDS_RUNNER},
    {"gateway", command_gateway, NEEDS_RUNNER},
    {"enter", command_enter, NEEDS_RUNNER},
    {"follow", command_follow, NEEDS_RUNNER},
    {"replace", command_replace, NEEDS_RUNNER},
    {"pause", command_pause, NEEDS_RUNNER},
    {"marks", command_marks, NEEDS_ROOT},
    {"stage", command_stage, NEEDS_RUNNER},
    {"prepare-saving", command_prepare_saving, NEEDS_RUNNER},
    {"saved", command_saved, NEEDS_RUNNER},
    {"history", command_history, NEEDS_RUNNER},
    {"finish", command_finish, NEEDS_RUNNER},
    {"detach", command_detach, NEEDS_RUNNER},
    {"status", command_status, NEEDS_ANY_GROUP},
    {"approvals", command_approvals, NEEDS_ANY_GROUP},
    {"answer", command_answer, NEEDS_ANY_GROUP},
    {"sync", command_sync, NEEDS_ANY_GROUP},
    {"tail", command_tail, NEEDS_ANY_GROUP},
    {"accept", command_accept, NEEDS_ANY_GROUP},
    {"map-groups", command_map_groups, NEEDS_RUNNER},
};

int command_by_name(struct user_request *request, struct error *error)
{
    const char *name = json_text(request->json, "do");

    /* The kernel refuses an agent's connect, but this one may be from before its attach. Once its
     * process is gone, nobody can tell where whoever still holds the socket is. */
    if (agent_of_caller(request) || pidfd_has_exited(request->client->peer.pidfd))
        return fail(error, -EPERM, "a process inside an agent cannot control agbpf");
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (!streq(commands[i].name, name))
            continue;
        if (commands[i].needs == NEEDS_ROOT && request->client->peer.uid != 0)
            return fail(error, -EPERM, "%s needs root; use sudo", name);
        if (commands[i].needs == NEEDS_RUNNER && !request->client->peer.runs)
            return fail(error, -EPERM, "%s needs root or the group agbpf; " HOW_TO_JOIN, name);
        return commands[i].serve(request, error);
    }
    return fail(error, -EPROTO,
                "the daemon, of version " AGBPF_VERSION ", does not understand this request");
}
