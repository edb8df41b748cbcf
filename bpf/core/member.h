// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* Which agent, if any, a task or a socket belongs to. */
#pragma once

#include "core/maps.h"

int find_member(u64 cgroup, u64 id);
int find_own_member(void);
/* Is the ancestor of a cgroup at this level named as a MONITOR_CGROUP? */
int names_monitor(u64 cgroup, u32 level);
int agent_encloses(u32 outer, u32 inner);
/* PID is the address of a struct pid, or 0. */
int process_is_own(u32 agent, u64 pid);
/* Has a table of the agent's one of these TABLE_ flags? True if that cannot be told. */
int any_layer_has(u32 agent, u32 flags);
/* False if that cannot be told. */
int every_layer_has(u32 agent, u32 flag);
u64 agent_stamp(u32 agent);
int task_is_setting_up(u64 task);

static __always_inline const struct kernfs_node *cgroup_ancestor(const struct cgroup *cgroup,
                                                                 u32 level)
{
    const struct cgroup *found = NULL;

    bpf_probe_read_kernel(&found, sizeof(found),
                          (const char *)cgroup + bpf_core_field_offset(struct cgroup, ancestors) +
                              level * sizeof(found));
    return PROBE(found, kn);
}

static __always_inline u64 member_tag(u64 cgroup_id, u32 epoch)
{
    return (cgroup_id >> MEMBER_BITS) << 24 | (epoch & EPOCH_MASK);
}

#define MEMBER_UNKNOWN (~0U)

/* The innermost agent of a cgroup. All that a process outside every agent ever pays for. */
static __always_inline u32 known_member(u64 id)
{
    const u64 word = *(volatile const u64 *)&members.words[id % (1 << MEMBER_BITS)];

    return word >> MEMBER_BITS == member_tag(id, control.epoch) ? word % (1 << MEMBER_BITS)
                                                                : MEMBER_UNKNOWN;
}

static __always_inline u32 cgroup_agent(u64 cgroup, u64 id)
{
    const u32 agent = known_member(id);

    return agent != MEMBER_UNKNOWN ? agent : find_member(cgroup, id);
}

static __always_inline u32 cgroup_agent_at(const struct cgroup *cgroup)
{
    return cgroup ? cgroup_agent((u64)cgroup, PROBE(cgroup, kn, id)) : 0;
}

/* By the task's cgroup alone, even while a runtime sets it up. */
static __always_inline u32 task_cgroup_agent(const struct task_struct *task)
{
    const struct cgroup *cgroup = task->cgroups->dfl_cgrp;

    return cgroup_agent(address_of(cgroup), cgroup->kn->id);
}

/* Where the agent's marks are kept, or NULL if that entry has been given up. */
static __always_inline struct agent *marks_of(u32 index)
{
    struct agent *agent = agent_at(index);

    if (agent && agent->mark_holder)
        agent = agent_at(agent->mark_holder);
    return agent && agent->generation ? agent : NULL;
}

static __always_inline bool agent_admits_runtimes(u32 index)
{
    const struct agent *agent = agent_at(index);

    return agent && (agent->flags & AGENT_CONTAINERS);
}

static __always_inline bool is_runtime_of(u32 agent, u64 task)
{
    return agent && agent_admits_runtimes(agent) && task_is_setting_up(task);
}

static __always_inline u32 task_agent(const struct task_struct *task)
{
    const u64 address = address_of(task);
    const u32 agent =
        cgroup_agent_at(PROBE((const struct task_struct *)address, cgroups, dfl_cgrp));

    return is_runtime_of(agent, address) ? 0 : agent;
}

/* These two take a few instructions more than task_cgroup_agent(), and far less time to verify. */
static __always_inline u32 current_cgroup_agent(void)
{
    const u32 agent = known_member(bpf_get_current_cgroup_id());

    return agent != MEMBER_UNKNOWN ? agent : find_own_member();
}

static __always_inline u32 current_agent(void)
{
    const u32 agent = current_cgroup_agent();

    return agent && is_runtime_of(agent, bpf_get_current_task()) ? 0 : agent;
}

/* A socket stays with the cgroup in which it was made. */
static __always_inline u32 socket_agent(u64 sock)
{
    return cgroup_agent_at(PROBE((struct sock *)sock, sk_cgrp_data.cgroup));
}
