// SPDX-License-Identifier: Apache-2.0
#include "daemon/control/agent_commands.h"

#include "base/proc.h"
#include "base/text.h"
#include "daemon/agents/binding.h"
#include "daemon/agents/dns_files.h"
#include "daemon/agents/store.h"
#include "daemon/agents/units.h"
#include "daemon/core/core.h"
#include "daemon/core/records.h"
#include "daemon/events/events.h"
#include "daemon/gateway/gateways.h"
#include "daemon/lifecycle/admission.h"
#include "daemon/lifecycle/attach.h"
#include "daemon/lifecycle/baseline.h"
#include "daemon/mcp/sessions.h"
#include "daemon/pods/cluster.h"
#include "daemon/pods/node.h"
#include "kernel/canary.h"
#include "kernel/cgroup.h"
#include "kernel/pins.h"

struct attachment *agent_of_caller(const struct user_request *request)
{
    auto_free char *cgroup = cgroup_of(request->client->peer.pid);

    return cgroup ? attachment_around(cgroup) : NULL;
}

static void on_compiled(void *data, const struct child_result *result)
{
    struct user_request *request = data;
    struct loaded_policy *policy;
    struct error error;

    request_resume(request,
                   policy_take(result, json_flag(request->json, "no_ask"), 0, &policy, &error),
                   &error);
}

static void on_admitted(void *data, const struct child_result *result)
{
    struct user_request *request = data;
    struct error error;

    request_resume(request, admission_take(result, &request->origins, &error), &error);
}

int obtain_policy(struct user_request *request, struct loaded_policy **ret, struct error *error)
{
    const char *text = buf_text(&request->policy);
    struct loaded_policy *policy = policy_find(text, json_flag(request->json, "no_ask"));

    if (!policy)
        return policy_order(text, &request->step, on_compiled, request, error);
    if (!request->is_public && !request->origins &&
        admission_is_needed(json_flag(request->json, "has_packages")))
        return admission_order(buf_text(&request->provenance), text, &request->step, on_admitted,
                               request, error);

    const int r = canary_check(error);
    if (r == 0)
        *ret = policy;
    return r;
}

static int send_reply(struct user_request *request, struct error *error)
{
    return request_reply(request, TAKE_PTR(request->reply));
}

static void on_dns_files(void *request, const struct child_result *result)
{
    dns_files_take(result);
    request_resume(request, 0, NULL);
}

int reply_after_dns_files(struct user_request *request, const struct attachment *agent,
                          json_t *reply)
{
    request->reply = reply;
    request->serve = send_reply;
    return dns_files_order(agent, &request->step, on_dns_files, request) < 0
               ? send_reply(request, NULL)
               : 0;
}

/* The cluster would only put it back. */
static int check_not_pod(const struct attachment *agent, struct error *error)
{
    if (!agent || !agent->spec.pod || !cluster)
        return 0;
    return fail(error, -EINVAL, "%s is a pod; change its labels, or the ToolPolicy that selects it",
                agent->spec.name);
}

static void after_attach(struct user_request *request, const struct attachment *agent, bool is_new)
{
    note_origins(agent, &request->client->peer, request->origins);
    sessions_review(agent);
    baseline_review(agent->spec.cgroup);
    if (is_new)
        note_present_processes(agent);
}

int command_attach(struct user_request *request, struct error *error)
{
    const json_t *json = request->json;
    const char *name = json_text(json, "name");
    struct attachment *present = attachment_on(json_text(json, "cgroup"), 0), *agent = NULL;
    const struct agent_spec spec = {.name = *name     ? name
                                            : present ? present->spec.name
                                                      : json_text(json, "default_name"),
                                    .cgroup = json_text(json, "cgroup"),
                                    .containers = json_flag(json, "containers"),
                                    .environment = json_object_get(json, "environment")};
    struct loaded_policy *policy = NULL;

    if (json_count(json, "anchor") != cgroups_root_id())
        return fail(error, -EXDEV,
                    "this process is in another cgroup namespace than the daemon; attach from the "
                    "daemon's");

    int r = check_not_pod(present, error) ?: check_spec(&spec, error);
    if (r == 0)
        r = obtain_policy(request, &policy, error);
    if (!policy)
        return r;
    (void)events_poll(); /* and no more, so that a flood cannot delay a stricter policy */
    r = attach_agent(&spec, policy, &request->client->peer, &agent, error);
    if (r < 0)
        return r;
    after_attach(request, agent, !present);
    return reply_after_dns_files(
        request, agent,
        json_pack("{ss ss sb so*}", "name", agent->spec.name, "policy", policy->digest, "replaced",
                  present != NULL, "covers",
                  agent_covers_hosts(agent) && !streq(agent->spec.cgroup, RUN_SLICE) ? json_true()
                                                                                     : NULL));
}

int find_own_agent(const struct user_request *request, struct attachment **ret, struct error *error)
{
    const char *name = json_text(request->json, "name");

    *ret = attachment_named(name);
    if (!*ret)
        return fail(error, -EINVAL, "there is no agent named \"%s\"; \"agbpf status\" lists them",
                    name);
    if (!peer_owns(&request->client->peer, (*ret)->spec.owner))
        return fail(error, -EPERM, "the agent %s is someone else's, so this needs root", name);
    return 0;
}

int command_detach(struct user_request *request, struct error *error)
{
    struct attachment *agent;
    const int r = find_own_agent(request, &agent, error) ?: check_not_pod(agent, error);

    if (r < 0)
        return r;
    detach_agent(agent, &request->client->peer);
    if (streq(agent->spec.cgroup, RUN_SLICE))
        baseline_review(RUN_SLICE);
    return request_reply(request, json_object());
}

int command_gateway(struct user_request *request, struct error *error)
{
    struct attachment *agent;

    return find_own_agent(request, &agent, error)
               ?: gateway_open_for(request->client, agent, TAKE_FD(request->stdio[0]), error);
}

void remove_saved_state(void)
{
    store_remove_all();
    units_release_all();
    node_remove_saved();
}

int unload_all(const struct peer *by, struct error *error)
{
    while (!TAILQ_EMPTY(&attached))
        detach_agent(TAILQ_FIRST(&attached), by);

    const int r = remove_pins(error);
    if (r < 0)
        return r;
    remove_saved_state();
    (void)cgroup_remove(CANARY_CGROUP);
    (void)cgroup_remove(RUN_SLICE);
    record_daemon("unloaded", NULL);
    core.stopping = true;
    return 0;
}

int command_unload(struct user_request *request, struct error *error)
{
    return unload_all(&request->client->peer, error) ?: request_reply(request, json_object());
}

int command_mcp(struct user_request *request, struct error *error)
{
    struct attachment *agent = agent_of_caller(request);
    const char *name = json_text(request->json, "server");
    struct loaded_policy *policy = NULL;

    if (!agent || pidfd_has_exited(request->client->peer.pidfd))
        return fail(error, -EINVAL,
                    "this works inside an agent; elsewhere, use \"agbpf mcp --policy P --name NAME "
                    "-- SERVER...\"");
    buf_clear(&request->policy);
    (void)json_object_set_new(request->json, "no_ask", json_boolean(agent->policy->no_ask));

    int r = session_policy(agent, name, &request->policy, error);
    if (r == 0)
        r = obtain_policy(request, &policy, error);
    if (!policy)
        return r;
    r = session_start(request->client, agent, name, policy, error);
    request->has_session = r == 0;
    return r;
}
