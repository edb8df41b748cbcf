// SPDX-License-Identifier: Apache-2.0
#include "daemon/lifecycle/baseline.h"

#include "base/links.h"
#include "daemon/core/core.h"
#include "daemon/core/records.h"
#include "daemon/lifecycle/attach.h"
#include "daemon/lifecycle/runs.h"
#include "kernel/bindings.h"
#include "kernel/cgroup.h"
#include "policy/resolve/baseline.h"

static const struct attachment *the_baseline(void)
{
    const struct attachment *slice = attachment_at(bound_agent(&core.kernel, RUN_SLICE));

    return slice && slice->spec.environment ? slice : NULL;
}

/* Root owns it, so that the agent's owner can neither detach it nor answer what it asks. */
static int stack_layer(const struct attachment *agent, struct loaded_policy *policy,
                       struct error *error)
{
    struct attachment *layer = baseline_layer(agent);
    auto_buf struct buf name = {};

    if (layer && layer->policy == policy)
        return 0;
    buf_printf(&name, "%.26s@%.24s-%u", agent->spec.name, the_baseline()->spec.name, agent->serial);

    const struct agent_spec spec = {buf_text(&name), agent->spec.cgroup,
                                    .transient = agent->spec.transient, .containers = true,
                                    .tier = 1};
    return attach_agent(&spec, policy, NULL, &layer, error);
}

int baseline_share(const struct attachment *agent, struct attachment *server, struct error *error)
{
    const struct attachment *layer = baseline_layer(agent);

    if (layer && the_baseline())
        return stack_layer(server, layer->policy, error);
    return the_baseline() && follows_baseline(server)
               ? fail(error, -EAGAIN, "the baseline is not yet in force for this agent")
               : 0;
}

static void finish(struct attachment *agent, int result, struct error *error)
{
    struct client *waiting = agent->spec.leader ? NULL : agent->runner;

    if (result < 0) {
        error_format(error, 0, "the baseline cannot be applied to %s: %s", agent->spec.name,
                     error->text);
        record_error(error);
    }
    if (waiting && result < 0)
        client_send_error(TAKE_PTR(agent->runner), result, error);
    else if (waiting && EXCHANGE(agent->awaits_baseline, false))
        client_send(waiting, run_started(agent));
    if (result < 0 && agent->spec.transient && !baseline_layer(agent))
        run_end(agent);
}

static void on_compiled(void *agent, const struct child_result *result)
{
    struct loaded_policy *policy = NULL;
    struct error error;
    int r = policy_take(result, the_baseline()->policy->no_ask, 0, &policy, &error);

    if (r == 0)
        r = stack_layer(agent, policy, &error);
    finish(agent, r, &error);
}

static int use_resolved(struct attachment *agent, const json_t *reply, struct error *error)
{
    const char *text = json_optional(reply, "policy");

    if (!text)
        return fail(error, -EINVAL, "%s", json_text(reply, "error"));

    struct loaded_policy *policy = policy_find(text, the_baseline()->policy->no_ask);
    return policy ? stack_layer(agent, policy, error)
                  : policy_order(text, &agent->step, on_compiled, agent, error);
}

static void on_resolved(void *data, const struct child_result *result)
{
    struct attachment *agent = data;
    json_auto_t *reply = NULL;
    struct error error;
    int r = take_resolution(result, &reply, &error);

    if (r == 0)
        r = use_resolved(agent, reply, &error);
    if (!agent->step)
        finish(agent, r, &error);
}

bool baseline_follow(struct attachment *agent)
{
    const struct attachment *baseline = the_baseline();
    struct attachment *layer = baseline_layer(agent);
    struct error error;

    child_cancel(&agent->step);
    if (!baseline && layer)
        detach_agent(layer, NULL);
    if (!baseline && agent->awaits_baseline)
        finish(agent, 0, &error);
    if (!baseline || !follows_baseline(agent))
        return false;

    json_t *job = json_pack("{sO sO* sI}", "template", baseline->spec.environment, "setting",
                            agent->spec.environment, "owner", (json_int_t)agent->spec.owner);

    const int r = child_start(&(struct child_plan){
        &baseline_job, .json = job, .owner = &agent->step, .done = on_resolved, .data = agent});
    if (r < 0)
        finish(agent, fail(&error, r, "cannot start the policy compiler: %m"), &error);
    return true;
}

/* By index, since following one agent may remove another from the list. */
void baseline_review(const char *cgroup)
{
    for (u32 i = 0; i < MAX_AGENTS; i++) {
        struct attachment *agent = attachment_at(i);

        if (agent && !agent->removed_ns && follows_baseline(agent) &&
            is_within(agent->spec.cgroup, cgroup))
            (void)baseline_follow(agent);
    }
}
