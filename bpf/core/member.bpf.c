// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
#include "core/member.h"

char licence_tag[] SEC("license") = "GPL";

struct descent {
    u32 node;
    u32 level; /* that comes next */
    u32 agent;
    u32 agent_level;
};

/* Moves AT one level down the trie. Returns 0 where the path ends, or leaves the trie. */
VERIFIED_ONCE int descend_binding(u64 address, struct descent *at)
{
    const struct cgroup *cgroup = (const struct cgroup *)address;

    if (!at || at->level > (u32)PROBE(cgroup, level))
        return 0;

    const struct kernfs_node *node = cgroup_ancestor(cgroup, at->level++);
    if (!at->node) {
        at->node = PROBE(node, id) == control.anchor ? BINDING_ROOT : 0;
        return 1;
    }

    const char *name = PROBE(node, name);
    for (u32 offset = 0; offset <= MAX_CGROUP_NAME; offset += BINDING_PIECE) {
        struct binding_key key = {.parent = at->node};
        const long size = bpf_probe_read_kernel_str(key.name, sizeof(key.name), name + offset);
        const struct binding *next = bpf_map_lookup_elem(&bindings, &key);

        if (!next)
            return 0;
        at->node = next->node;
        if (next->agent) {
            at->agent = next->agent;
            at->agent_level = at->level - 1;
        }
        if (size <= BINDING_PIECE)
            return 1;
    }
    return 0;
}

VERIFIED_ONCE int names_monitor(u64 address, u32 level)
{
    const struct cgroup *cgroup = (const struct cgroup *)address;
    const struct kernfs_node *node = cgroup_ancestor(cgroup, level);

    return level <= (u32)PROBE(cgroup, level) && string_starts(PROBE(node, name), MONITOR_CGROUP);
}

VERIFIED_ONCE int find_member(u64 cgroup, u64 id)
{
    struct descent at = {};

    /* The epoch is read first, so a result that a concurrent attach outdates is born void. */
    const u64 tag = member_tag(id, *(volatile const u32 *)&control.epoch);
    memory_barrier();

    for (u32 level = 0; level <= MAX_HOST_DEPTH; level++)
        if (!descend_binding(cgroup, &at))
            break;

    struct agent *agent = agent_at(at.agent);
    if (agent)
        agent->level = at.agent_level;
    if (agent && (agent->flags & AGENT_POD) && names_monitor(cgroup, at.agent_level + 1))
        at.agent = 0;
    if (tag >> (64 - MEMBER_BITS) == 0)
        members.words[id % (1 << MEMBER_BITS)] = tag << MEMBER_BITS | at.agent;
    return at.agent;
}

VERIFIED_ONCE int find_own_member(void)
{
    return cgroup_agent_at(PROBE_CURRENT(cgroups, dfl_cgrp));
}

VERIFIED_ONCE int agent_encloses(u32 outer, u32 inner)
{
    for (u32 layer = 0; layer < MAX_LAYERS && inner; layer++) {
        const struct agent *agent = agent_at(inner);

        if (inner == outer)
            return 1;
        inner = agent ? agent->parent : 0;
    }
    return 0;
}

/* A runtime that is still setting up counts as an outsider, and so does a process that is gone. */
VERIFIED_ONCE int process_is_own(u32 agent, u64 pid)
{
    const u64 link = (u64)PROBE((const struct pid *)pid, tasks[0].first);
    const struct task_struct *task =
        (const void *)(link - bpf_core_field_offset(struct task_struct, pid_links));
    const u32 owner = cgroup_agent_at(link ? PROBE(task, cgroups, dfl_cgrp) : NULL);

    return agent_encloses(agent, owner) && !is_runtime_of(owner, (u64)task);
}

VERIFIED_ONCE int any_layer_has(u32 index, u32 flags)
{
    for (u32 layer = 0; layer < MAX_LAYERS && index; layer++) {
        const struct agent *agent = agent_at(index);
        const struct table_header *table = agent ? table_header(agent->generation) : NULL;

        if (!agent || !table || (table->flags & flags))
            return true;
        index = agent->parent;
    }
    return false;
}

VERIFIED_ONCE int every_layer_has(u32 index, u32 flag)
{
    for (u32 layer = 0; layer < MAX_LAYERS && index; layer++) {
        const struct agent *agent = agent_at(index);
        const struct table_header *table = agent ? table_header(agent->generation) : NULL;

        if (!agent || !table || !(table->flags & flag))
            return false;
        index = agent->parent;
    }
    return true;
}

/* A number that changes whenever the policy or the marks of any layer do. */
VERIFIED_ONCE u64 agent_stamp(u32 index)
{
    u64 stamp = 0;

    for (u32 layer = 0; layer < MAX_LAYERS && index; layer++) {
        const struct agent *agent = agent_at(index), *holder = marks_of(index);

        if (!agent || !holder)
            break;
        stamp = mix(stamp, (u64)holder->announced_marks << 32 | agent->generation);
        index = agent->parent;
    }
    /* What is then judged under this stamp must not go by anything older. */
    memory_barrier();
    return stamp;
}
