// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* Process lineage, for records. A tracepoint program can be skipped, so no verdict rests on it. */
#include "exec/exec.h"

static __always_inline int report(const struct task_struct *task, u32 type, u64 detail)
{
    const u32 index = task_cgroup_agent(task);
    struct agent *agent = agent_at(index);
    struct event event = {.type = type, .agent = index, .detail = detail};

    if (!index || !agent || (agent->flags & AGENT_CANARY))
        return 0;
    describe_task(&event, task, task->cgroups->dfl_cgrp->kn->id);
    if (put_in_ring(agent, &event, sizeof(event), false))
        __sync_fetch_and_add(&control.lost_lineage, 1);
    return 0;
}

SEC("tp_btf/sched_process_fork")
int HOOK(on_fork, struct task_struct *parent, struct task_struct *child)
{
    if (child->pid != child->tgid)
        return 0;
    return report(READABLE(task_struct, child), EVENT_FORK,
                  READABLE(task_struct, parent)->group_leader->start_boottime);
}

SEC("tp_btf/sched_process_exec")
int HOOK(on_exec, struct task_struct *task)
{
    return report(READABLE(task_struct, task), EVENT_EXEC, 0);
}

SEC("tp_btf/sched_process_exit")
int HOOK(on_exit, struct task_struct *task)
{
    forget_exec(address_of(task));
    if (READABLE(task_struct, task)->signal->live.counter != 0)
        return 0;
    /* Spares callers the wait for the heartbeat to go stale. */
    if (control.daemon_pid == (u32)task->tgid) {
        control.heartbeat_ns = 0;
        control.daemon_pid = 0;
    }
    return report(READABLE(task_struct, task), EVENT_EXIT, 0);
}
