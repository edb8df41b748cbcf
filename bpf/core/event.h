// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* Everything that goes to the daemon. */
#pragma once

#include "core/member.h"
#include "core/work.h"

/* Probe slots; capabilities take those below. */
enum {
    PROBE_DEVICE_SOCKET = PROBE_SLOTS - 7,
    PROBE_KEY,
    PROBE_IPC,
    PROBE_SIGNAL,
    PROBE_INSPECT,
    PROBE_AUDIT_SOCKET,
    PROBE_IO_URING
};

/* These record a floor refusal that needs no scratch space, and return its negative errno. */
int refuse(u32 agent, u32 floor, u32 call, u64 detail);
int refuse_probe(u32 agent, u32 floor, u32 call, u32 detail, u32 slot);

/* For a call that can no longer fail. FLAGS say what became of it. */
int report_unjudged(u32 agent, u32 flags);
/* For a packet program, where the current task may be anyone. */
int report_packet(u32 agent, u32 floor, u32 call, u64 detail);
/* Returns non-zero if the ring was full. */
int send_notice(u32 agent, u32 type, u64 detail);

int floor_error(u32 floor);
int describe_current(struct event *event);
int append_text(struct work *work, u32 offset, u32 size);

/* Returns non-zero if the ring was full. The loss is then counted. */
int send_event(struct work *work);

static __always_inline void describe_task(struct event *event, const struct task_struct *task,
                                          u64 cgroup_id)
{
    event->time_ns = bpf_ktime_get_boot_ns();
    event->pid = task->tgid;
    event->tid = task->pid;
    event->ppid = task->real_parent->tgid;
    event->uid = task->real_cred->uid.val;
    event->started_ns = task->group_leader->start_boottime;
    event->image = task->self_exec_id;
    event->cgroup = cgroup_id;
}

int take_ring_share(struct agent *agent, u32 size, u32 urgent);

/* Returns non-zero if the ring, or the agent's share of it, was full. Waking the daemon costs more
 * than most calls, so what is routine waits for its next poll. */
static __always_inline int put_in_ring(struct agent *agent, struct event *event, u64 size,
                                       bool urgent)
{
    const bool crowded = bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA) >= RING_BYTES / 8;
    const u64 wakeup =
        urgent || crowded || !control.polling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;

    return (crowded && !take_ring_share(agent, size, urgent)) ||
           bpf_ringbuf_output(&events, event, size, wakeup) != 0;
}

static __always_inline void append_path(struct work *work, const struct name *name)
{
    /* The root has no name, so its slash comes from its terminators. */
    append_text(work, name->offset, name->size ?: 1);
}

/* For a hook whose call no agent may make. */
static __always_inline int forbid(u32 floor, u32 call, u64 detail)
{
    const u32 agent = current_agent();

    return agent ? hook_result(refuse(agent, floor, call, detail)) : 0;
}
