// SPDX-License-Identifier: Apache-2.0
#include "daemon/pod_stack.h"

#include "base/text.h"
#include "daemon/events.h"
#include "daemon/holds.h"
#include "daemon/records.h"
#include "daemon/roster.h"
#include "daemon/survey.h"
#include "kernel/bindings.h"

#define UID_PART 8
#define MAX_STEM (MAX_AGENT_NAME - sizeof("@4") + 1)

struct attachment *stack_tier(const struct daemon *daemon, const char *cgroup, u32 tier)
{
    return daemon->attachments[stacked_agent(&daemon->kernel, cgroup, tier)];
}

void stack_release(struct daemon *daemon, const char *cgroup, u32 tier)
{
    struct attachment *agent = stack_tier(daemon, cgroup, tier);

    if (agent && agent->terms.pod)
        release_agent(daemon, agent, NULL);
}

static const char *policy_name(const struct attachment *agent)
{
    return agent ? json_text(agent->policy->facts, "name") : "";
}

static bool is_placed(const char *const *order, const char *name)
{
    for (u32 i = 0; i < MAX_LAYERS; i++)
        if (order[i] && streq(order[i], name))
            return true;
    return false;
}

static void place_policy(const char **order, u32 count, json_t *policies, const char *name)
{
    for (u32 i = 0; i < count && json_object_get(policies, name) && !is_placed(order, name); i++)
        order[i] = order[i] ?: name;
}

/* Those that stay keep their tiers, where those remain; and then come before newcomers. */
static void choose_order(const struct pod *pod, const char **order, u32 count)
{
    json_t *policies = json_object_get(pod->resolved, "policies"), *text;
    const char *name;

    for (u32 i = 0; i < count; i++) {
        name = policy_name(stack_tier(pod->daemon, pod->cgroup, i));
        order[i] = json_object_get(policies, name) && !is_placed(order, name) ? name : NULL;
    }
    for (u32 i = count; i < MAX_LAYERS; i++)
        place_policy(order, count, policies, policy_name(stack_tier(pod->daemon, pod->cgroup, i)));
    json_object_foreach(policies, name, text)
        place_policy(order, count, policies, name);
}

/* NAMESPACE.POD, or where that is too long or taken, its start and a part of the UID. */
static const char *name_agent(const struct pod *pod, u32 tier, struct buf *out)
{
    const struct attachment *first = stack_tier(pod->daemon, pod->cgroup, 0);

    if (first && first->terms.pod)
        buf_puts(out, first->terms.name);
    else
        buf_printf(out, "%s.%s", json_text(pod->item, "namespace"), json_text(pod->item, "name"));

    const struct attachment *namesake = attachment_named(pod->daemon, buf_text(out));
    if (out->size > MAX_STEM || (namesake && namesake != first)) {
        out->size = out->size < MAX_STEM - UID_PART - 1 ? out->size : MAX_STEM - UID_PART - 1;
        buf_printf(out, "-%.*s", UID_PART, pod->uid);
    }
    if (tier)
        buf_printf(out, "@%u", tier + 1);
    return buf_text(out);
}

/* A policy that moves to another tier must not forget what the agent has done. */
static void carry_marks(const struct pod *pod, const char *name, u32 to)
{
    const struct kernel *kernel = &pod->daemon->kernel;

    for (u32 tier = to + 1; tier < MAX_LAYERS; tier++) {
        const struct attachment *from = stack_tier(pod->daemon, pod->cgroup, tier);

        for (u32 i = 0; streq(policy_name(from), name) && i < MAX_AGENT_MARKS &&
                        kernel->agents[from->index].marks[i];
             i++)
            (void)kernel_set_mark(kernel, stacked_agent(kernel, pod->cgroup, to),
                                  kernel->agents[from->index].marks[i]);
    }
}

static int apply_tier(const struct pod *pod, json_t *facts, u32 tier, const char *name,
                      struct error *error)
{
    struct daemon *daemon = pod->daemon;
    struct loaded_policy *policy =
        policy_find(daemon, json_text(json_object_get(pod->resolved, "policies"), name), false);
    struct attachment *agent = stack_tier(daemon, pod->cgroup, tier);
    const struct loaded_policy *before = agent ? agent->policy : NULL;
    auto_buf struct buf agent_name = {};
    const struct terms terms = {.name = name_agent(pod, tier, &agent_name),
                                .cgroup = pod->cgroup,
                                .containers = true,
                                .pod = facts,
                                .tier = tier};

    if (agent)
        carry_marks(pod, name, tier);

    const int r =
        check_terms(daemon, &terms, error) ?: attach(daemon, &terms, policy, &agent, error);
    if (r < 0 || before == policy)
        return r;
    record_attachment(daemon, agent, before ? "replaced" : "attached", NULL);
    holds_reset(daemon, agent, "policy-changed");
    return 0;
}

static bool has_run(const struct pod *pod)
{
    const char *cgroup;
    json_t *container;

    json_object_foreach(json_object_get(pod->tried, "containers"), cgroup, container)
        if (!json_flag(container, "waits"))
            return true;
    return false;
}

int stack_apply(const struct pod *pod, struct error *error)
{
    struct daemon *daemon = pod->daemon;
    const size_t wanted = json_object_size(json_object_get(pod->resolved, "policies"));
    const u32 count = wanted < MAX_LAYERS ? wanted : MAX_LAYERS;
    const bool is_new = !stack_tier(daemon, pod->cgroup, 0);
    json_auto_t *facts = json_pack("{sO sO}", "item", pod->item, "containers",
                                   json_object_get(pod->resolved, "containers"));
    const char *order[MAX_LAYERS] = {};
    int r = facts ? 0 : fail(error, -ENOMEM, "cannot bind the pod: %m");

    /* While the containers that have ended still have their names. */
    (void)events_poll(daemon);
    choose_order(pod, order, count);
    for (u32 tier = 0; tier < count && r == 0; tier++)
        r = apply_tier(pod, facts, tier, order[tier], error);
    if (r < 0)
        return r;
    stack_release(daemon, pod->cgroup, count);
    survey_agent(daemon, stack_tier(daemon, pod->cgroup, 0));
    if (is_new && has_run(pod))
        note_present_processes(daemon, stack_tier(daemon, pod->cgroup, 0));
    return wanted > count ? fail(error, -E2BIG, "%zu policies select it, over the limit of %d",
                                 wanted, MAX_LAYERS)
                          : 0;
}
