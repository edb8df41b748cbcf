// SPDX-License-Identifier: Apache-2.0
#include "daemon/lifecycle/attach.h"

#include "base/links.h"
#include "daemon/agents/agent_records.h"
#include "daemon/agents/binding.h"
#include "daemon/agents/processes.h"
#include "daemon/agents/quota.h"
#include "daemon/events/events.h"
#include "daemon/events/holds.h"
#include "kernel/cgroup.h"

static int make_cgroup(const struct agent_spec *spec, struct error *error)
{
    auto_close int slice =
        is_within(spec->cgroup, RUN_SLICE) ? cgroup_make(RUN_SLICE) : cgroup_open("/");

    if (cgroup_remove(spec->cgroup) == -EBUSY)
        return fail(error, -EINVAL, "the cgroup %s still has processes; choose another --name",
                    spec->cgroup);

    auto_close int cgroup = slice < 0 ? slice : cgroup_make(spec->cgroup);
    return cgroup < 0 ? fail(error, cgroup, "cannot make the cgroup %s: %m", spec->cgroup) : 0;
}

/* The limits of a pod or of an enclosing layer are set later, by bindings_keep_limits(). */
static int bind_with_limits(const struct agent_spec *spec, struct loaded_policy *policy,
                            const struct loaded_policy *before, struct attachment **ret,
                            struct error *error)
{
    if (spec->tier || spec->pod)
        return bind_agent(spec, policy, ret, error);

    int r = spec->transient ? make_cgroup(spec, error) : 0;
    if (r < 0)
        return r;
    r = apply_limits(spec->cgroup, policy, error);
    if (r == 0)
        r = bind_agent(spec, policy, ret, error);
    if (r < 0 && spec->transient)
        (void)cgroup_remove(spec->cgroup);
    else if (r < 0)
        (void)apply_limits(spec->cgroup, before, &(struct error){});
    return r;
}

int attach_agent(const struct agent_spec *spec, struct loaded_policy *policy, const struct peer *by,
                 struct attachment **ret, struct error *error)
{
    const struct attachment *present = attachment_on(spec->cgroup, spec->tier);
    const struct loaded_policy *before = present ? present->policy : NULL;
    int r = check_spec(spec, error);

    if (r == 0)
        r = bind_with_limits(spec, policy, before, ret, error);
    if (r < 0 || (before == policy && !by))
        return r;

    const size_t recorded = record_attachment(*ret, before ? "replaced" : "attached", by);
    if (spec->server_of)
        quota_charge(*ret, SHARE_REQUESTS, recorded);
    if (before != policy)
        holds_reset(*ret, "policy-changed");
    return 0;
}

void note_present_processes(const struct attachment *agent)
{
    auto_buf struct buf pids = {};

    record_open_descriptors(agent);
    cgroup_list_processes(agent->spec.cgroup, true, &pids);
    buf_foreach(pid_t, pid, &pids)
        processes_introduce(*pid);
}

void detach_agent(struct attachment *agent, const struct peer *by)
{
    struct attachment *outer = attachment_parent(agent);

    if (outer && outer->spec.tier)
        detach_agent(outer, by);
    unbind_agent(agent);
    events_catch_up();
    holds_reset(agent, "detached");
    record_agent(agent, "detached", by);
}
