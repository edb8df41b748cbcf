// SPDX-License-Identifier: Apache-2.0
#include "daemon/pods/pod_job.h"

#include "base/text.h"
#include "base/time.h"
#include "daemon/agents/agent_records.h"
#include "daemon/agents/pod_names.h"
#include "daemon/pods/cluster.h"
#include "daemon/pods/containers.h"
#include "daemon/pods/pod_stack.h"
#include "daemon/pods/pod_wait.h"
#include "kernel/canary.h"
#include "kernel/cgroup.h"
#include "kernel/roll.h"
#include "kube/resolver.h"

#define RETRY_NS (30 * NSEC_PER_SEC)

void pod_job_cancel(struct pod *pod)
{
    child_cancel(&pod->step);
    json_decref(TAKE_PTR(pod->resolved));
}

static bool covers_lasting(const struct pod *pod, json_t *covered)
{
    json_auto_t *names = json_object();

    json_foreach_member(cgroup, each, covered)
        (void)json_object_set(names, json_text(each, "name"), each);
    json_foreach_item(each, json_object_get(pod->item, "lasting"))
        if (!json_object_get(names, json_string_value(each) ?: ""))
            return false;
    return true;
}

/* A container that runs already is not stopped from running more under what is in force. */
static void answer_gate(struct pod *pod, bool succeeded)
{
    const struct pod_gate *gate = &cluster->gate;
    const struct attachment *agent = attachment_on(pod->cgroup, 0);
    json_t *covered = agent ? json_object_get(agent->spec.pod, "containers") : NULL;
    struct arrival arrival;

    pod_set_state(pod, !succeeded                     ? POD_SELECTED
                       : covers_lasting(pod, covered) ? POD_COMPLETE
                                                      : POD_BOUND);
    json_foreach_member(cgroup, container, json_object_get(pod->tried, "containers")) {
        const u64 id = json_count(container, "id");
        const bool waits = json_flag(container, "waits");

        if (!json_object_get(container, "pid") ||
            (gate_arrival(gate, id, &arrival) && arrival.state == ARRIVAL_UNGUARDED))
            continue;
        if (json_object_get(covered, cgroup) && (succeeded || !waits))
            gate_answer(gate, id, ARRIVAL_ADMITTED);
        else if (waits && roll_finds_vital(gate, pod->uid) && gate_arrival(gate, id, &arrival))
            gate_answer(gate, id, admit_unbound(pod, &arrival, "not-bound"));
        else if (waits)
            gate_answer(gate, id, ARRIVAL_REFUSED);
    }
}

static void warn_of_merges(struct pod *pod)
{
    json_foreach_item(layer, json_object_get(pod->resolved, "layers"))
        if (json_optional(layer, "warning"))
            warn_of_pod(pod->item, "PoliciesMerged", json_text(layer, "warning"));
}

static void finish(struct pod *pod, int result, const struct error *error)
{
    const char *warning = json_optional(pod->resolved, "warning");

    answer_gate(pod, result == 0);
    if (result == 0 && warning)
        warn_of_pod(pod->item, "NoWorkspace", warning);
    if (result == 0)
        warn_of_merges(pod);
    if (result < 0 && !streq(pod->problem.text, error->text)) {
        json_t *members = pod_members(pod->item);

        (void)json_object_update_new(members, json_pack("{ss so}", "event", "not-bound", "reason",
                                                        json_lossless(error->text)));
        record_json("agent", NULL, members);
        warn_of_pod(pod->item, "NotBound", error->text);
    }
    pod->problem = result < 0 ? *error : (struct error){};
    pod->retry_ns = result < 0 ? boot_ns() + RETRY_NS : ~0ULL;
    pod_job_cancel(pod);
    pods_review_soon();
}

static child_done on_compiled;

/* Or a node that joined after a bad edit would run unguarded what all the others confine. */
static int check_none_is_missing(const struct pod *pod, struct error *error)
{
    json_foreach_member(name, text, json_object_get(pod->tried, "policies"))
        if (!json_is_string(text))
            return fail(error, -EINVAL,
                        "the ToolPolicy %s is refused, and this node has no earlier version that "
                        "selects the pod",
                        name);
    return 0;
}

/* Leaves a `step` if there is more to wait for. */
static int advance(struct pod *pod, struct error *error)
{
    json_foreach_item(layer, json_object_get(pod->resolved, "layers")) {
        const char *text = json_text(layer, "text");

        if (!policy_find(text, false))
            return policy_order(text, &pod->step, on_compiled, pod, error);
    }
    return canary_check(error) ?: stack_apply(pod, error) ?: check_none_is_missing(pod, error);
}

static void go_on(struct pod *pod, int result, struct error *error)
{
    const int r = result < 0 ? result : advance(pod, error);

    if (r < 0 || !pod->step)
        finish(pod, r, error);
}

static void on_compiled(void *pod, const struct child_result *result)
{
    struct loaded_policy *policy;
    struct error error;

    go_on(pod, policy_take(result, false, 0, &policy, &error), &error);
}

static void on_resolved(void *data, const struct child_result *result)
{
    struct pod *pod = data;
    struct error error;
    int r = take_resolution(result, &pod->resolved, &error);

    if (r == 0 && !json_array_size(json_object_get(pod->resolved, "layers")))
        r = check_none_is_missing(pod, &error)
                ?: fail(&error, -EINVAL, "%s",
                        json_optional(pod->resolved, "error")
                            ?: "the resolver's output is damaged");
    go_on(pod, r, &error);
}

static bool is_news(const struct pod *pod, const json_t *policies, json_t *live)
{
    json_foreach_member(cgroup, container, live)
        if (json_flag(container, "waits") ||
            !json_object_get(json_object_get(pod->tried, "containers"), cgroup))
            return true;
    return !json_equal(policies, json_object_get(pod->tried, "policies")) ||
           boot_ns() > pod->retry_ns;
}

/* The kubelet makes it well before the first container, in which the policies must be resolved. */
static bool is_vacant(const struct pod *pod)
{
    auto_close int cgroup = cgroup_open(pod->cgroup);

    return cgroup >= 0 && !cgroup_is_populated(cgroup);
}

void pod_job_consider(struct pod *pod, json_t *policies)
{
    const struct attachment *agent = attachment_on(pod->cgroup, 0);
    json_t *known = agent ? json_object_get(agent->spec.pod, "containers") : NULL;
    json_auto_t *containers = live_containers(pod);
    struct error error;

    if (!containers || (!agent && is_vacant(pod)) || !is_news(pod, policies, containers))
        return;
    json_foreach_member(cgroup, container, known) {
        if (json_object_get(containers, cgroup))
            (void)json_object_update_missing(json_object_get(containers, cgroup), container);
        else
            (void)json_object_set(containers, cgroup, container);
    }
    json_decref(EXCHANGE(pod->tried, json_pack("{sO so sO* sO}", "policies", policies, "groups",
                                               stack_groups(pod), "lasting",
                                               json_object_get(pod->item, "lasting"), "containers",
                                               containers)));

    const int r =
        child_start(&(struct child_plan){&resolve_job, .json = json_incref(pod->tried),
                                         .owner = &pod->step, .done = on_resolved, .data = pod});
    if (r < 0)
        finish(pod, fail(&error, r, "cannot start the policy compiler: %m"), &error);
}
