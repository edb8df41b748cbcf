// SPDX-License-Identifier: Apache-2.0
#include "daemon/control/run_commands.h"

#include "base/file.h"
#include "base/places.h"
#include "base/proc.h"
#include "base/text.h"
#include "daemon/agents/accounts.h"
#include "daemon/agents/binding.h"
#include "daemon/agents/freezer.h"
#include "daemon/agents/quota.h"
#include "daemon/control/agent_commands.h"
#include "daemon/core/core.h"
#include "daemon/events/events.h"
#include "daemon/events/hold_notices.h"
#include "daemon/events/holds.h"
#include "daemon/lifecycle/admission.h"
#include "daemon/lifecycle/attach.h"
#include "daemon/lifecycle/baseline.h"
#include "daemon/lifecycle/runs.h"
#include "daemon/mcp/sessions.h"
#include "daemon/mcp/tool_calls.h"
#include "kernel/cgroup.h"
#include "policy/author/saved.h"
#include "policy/lang/tool_verdict.h"

/* Only root may say whom the command is for, and where that user's home really is. */
static json_t *environment_for(const struct user_request *request)
{
    const struct peer *peer = &request->client->peer;

    if (!json_is_object(json_object_get(request->json, "environment")))
        (void)json_object_set_new(request->json, "environment", json_object());

    json_t *environment = json_object_get(request->json, "environment");
    if (peer->uid != 0)
        (void)json_object_update_new(
            environment,
            json_pack("{so? so?}", "user", peer->name ? json_lossless(peer->name) : NULL,
                      "users_home", peer->home ? json_lossless(peer->home) : NULL));
    return environment;
}

/* A name that the person did not choose gets a number if it is taken. */
static void choose_name(const struct user_request *request, struct buf *name, struct buf *cgroup)
{
    for (u32 number = 1; number <= MAX_AGENTS; number++) {
        buf_clear(name);
        buf_clear(cgroup);
        buf_printf(name, number > 1 ? "%s-%u" : "%s", json_text(request->json, "name"), number);
        buf_printf(cgroup, RUN_SLICE "/%s.scope", buf_text(name));
        if (!json_flag(request->json, "may_number") || !attachment_named(buf_text(name)))
            return;
    }
}

int command_run(struct user_request *request, struct error *error)
{
    const struct peer *peer = &request->client->peer;
    auto_buf struct buf name = {}, cgroup = {};

    choose_name(request, &name, &cgroup);

    const struct agent_spec spec = {.name = buf_text(&name),
                                    .cgroup = buf_text(&cgroup),
                                    .owner = peer->uid,
                                    .transient = true,
                                    .supervisor = peer->pid,
                                    .supervisor_start_ticks = process_start_ticks(peer->pid),
                                    .environment = environment_for(request)};
    struct loaded_policy *policy = NULL;
    struct attachment *agent = NULL;
    int r = check_spec(&spec, error) ?: quota_check_user(spec.owner, error);

    if (r == 0)
        r = obtain_policy(request, &policy, error);
    if (!policy || (r = attach_agent(&spec, policy, peer, &agent, error)) < 0)
        return r;
    agent->runner = request->client;
    note_origins(agent, peer, request->origins);
    agent->awaits_baseline = baseline_follow(agent);
    return agent->awaits_baseline ? 0 : request_reply(request, run_started(agent));
}

int command_enter(struct user_request *request, struct error *error)
{
    struct attachment *agent;
    int r = find_own_agent(request, &agent, error);

    request->ends_connection = true;
    if (r == 0)
        r = run_enrol(agent, &request->client->peer, error);
    return r < 0 ? r : reply_after_dns_files(request, agent, json_object());
}

/* The command has ended. Its agent may be gone already, and the name taken by another. */
int command_finish(struct user_request *request, struct error *error)
{
    struct attachment *agent;

    if (find_own_agent(request, &agent, error) < 0 || !agent->spec.transient ||
        (agent->runner != request->client &&
         (u64)agent->spec.leader != json_count(request->json, "leader")))
        return request_reply(request, json_object());
    agent->runner = request->client;
    run_end(agent);
    return 0;
}

static int find_supervised(const struct user_request *request, struct attachment **ret,
                           struct error *error)
{
    const pid_t pid = request->client->peer.pid;
    const int r = find_own_agent(request, ret, error);

    if (r == 0 && ((*ret)->spec.supervisor != pid ||
                   (*ret)->spec.supervisor_start_ticks != process_start_ticks(pid)))
        return fail(error, -EPERM, "only the run that started %s can do this", (*ret)->spec.name);
    return r;
}

int command_follow(struct user_request *request, struct error *error)
{
    struct attachment *agent;
    const int r = find_supervised(request, &agent, error) ?: request_reply(request, json_object());

    if (r == 0) {
        agent->runner = request->client;
        holds_tell_runner(agent);
    }
    return r;
}

int command_replace(struct user_request *request, struct error *error)
{
    const struct peer *peer = &request->client->peer;
    struct loaded_policy *policy = NULL;
    struct attachment *agent;
    int r = find_supervised(request, &agent, error) ?: quota_check_user(peer->uid, error);

    if (r == 0)
        r = obtain_policy(request, &policy, error);
    if (!policy)
        return r;

    const struct agent_spec spec = {agent->spec.name, agent->spec.cgroup,
                                    .environment = agent->spec.environment};
    (void)events_poll();
    if (policy != agent->policy && (r = attach_agent(&spec, policy, peer, &agent, error)) < 0)
        return r;
    agent->awaits_rules = false;
    sessions_review(agent);
    return request_reply(request, json_object());
}

int command_pause(struct user_request *request, struct error *error)
{
    struct attachment *agent;
    const int r = find_supervised(request, &agent, error);

    if (r < 0)
        return r;
    if (json_flag(request->json, "paused"))
        pause_cgroup(agent->spec.cgroup);
    else if (!account_of(agent)->is_paused)
        resume_cgroup(agent->spec.cgroup);
    return request_reply(request, json_object());
}

/* For a `run` whose gateway is not the daemon's. */
int command_marks(struct user_request *request, struct error *error)
{
    struct attachment *agent;
    const int r = find_supervised(request, &agent, error);

    if (r < 0)
        return r;
    json_foreach_item(name, json_object_get(request->json, "set"))
        if (!is_in_vm() || !set_mark(agent, json_string_value(name) ?: ""))
            return fail(error, -ENOSPC, "the mark cannot be set");
    return request_reply(
        request, json_pack("{so}", "marks", marks_to_json(core.kernel.agents[agent->index].marks)));
}

int command_stage(struct user_request *request, struct error *error)
{
    return holds_stage(&request->client->peer, json_count(request->json, "id"), error)
               ?: request_reply(request, json_object());
}

/* Root may act for whoever ran sudo. */
static uid_t person_of(const struct user_request *request)
{
    return request->client->peer.uid ?: json_count(request->json, "person");
}

int command_prepare_saving(struct user_request *request, struct error *error)
{
    auto_buf struct buf path = {};

    put_saved_folder(&path, person_of(request));

    auto_close int folder = buf_result(&path) ?: open_made_directory(buf_text(&path), 0700);
    if (folder < 0 || fchown(folder, person_of(request), (gid_t)-1) < 0)
        return fail(error, folder < 0 ? folder : negative_errno(), "cannot make %s: %m",
                    buf_text(&path));
    return request_reply(request, json_object());
}

int command_saved(struct user_request *request, struct error *error)
{
    json_t *told = json_array();

    list_foreach(agent, &attached) {
        const json_t *setting = agent->spec.environment;

        if (!agent->runner || !agent->spec.leader ||
            (agent->spec.owner ?: json_count(setting, "person")) != person_of(request) ||
            !json_says(setting, "project", json_text(request->json, "project")))
            continue;
        agent->awaits_rules = true;
        client_send(agent->runner, json_pack("{sb}", "rules_changed", true));
        append_item(told, json_string(agent->spec.name));
    }
    return request_reply(request, json_pack("{so}", "agents", told));
}
