// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/*
 * The pod gate: the first exec of each container in a Kubernetes pod waits until the daemon has
 * bound the pod, or found that no policy selects it. It waits by restarting, as in hold.bpf.c, but
 * is never frozen, so nothing is left stuck by a daemon that dies.
 *
 * A pod is known by the name of its cgroup. The daemon is woken when that is made, and usually has
 * its answer before any container starts. But the exec looks at the name for itself, since a
 * tracepoint can be skipped, and misses the pods that are older than these programs.
 */
#include "hold.h"
#include "member.h"
#include "runtime.h"

#include <agbpf/pods.h>

#define SLICE_BYTES 6 /* ".slice" */
#define NAME_STEP (POD_CGROUP_BYTES / 2)
#define MAX_NAME_STEPS (4096 / NAME_STEP) /* cgroupfs limits a name only by PATH_MAX */

MAP(gate, ARRAY, 1, u32, struct gate, BPF_F_MMAPABLE);
MAP(pods, HASH, MAX_GATE_ENTRIES, u64, u32, BPF_F_NO_PREALLOC);
MAP(arrivals, HASH, MAX_GATE_ENTRIES, u64, struct arrival, BPF_F_NO_PREALLOC);

/* Only wakes the daemon, which then reads the cgroups and `arrivals`. */
RING(doorbell, 65536);

static __always_inline u64 current_cgroup(void)
{
    return address_of(current_task()->cgroups->dfl_cgrp);
}

/* The whole name if it fits POD_CGROUP_BYTES, or else enough of its end to know it by. The systemd
 * driver starts a name with those of all its ancestors. */
VERIFIED_ONCE u64 name_end(u64 name)
{
    char text[POD_CGROUP_BYTES];

    for (u32 step = 0; step < MAX_NAME_STEPS; step++, name += NAME_STEP)
        if (bpf_probe_read_kernel_str(text, sizeof(text), (const char *)name) < POD_CGROUP_BYTES)
            break;
    return name;
}

static __always_inline const char *name_at(u32 level)
{
    const struct kernfs_node *node =
        cgroup_ancestor((const struct cgroup *)current_cgroup(), level);

    return (const char *)name_end((u64)PROBE(node, name));
}

static __always_inline bool has_uid(const char *name, long end, long size)
{
    return end >= size + 3 && string_starts(name + end - size - 3, "pod");
}

/* podUID, or with the systemd driver PARENT-podUID.slice. */
VERIFIED_ONCE int is_pod_name(u64 address)
{
    const char *name = (const char *)address;
    char text[POD_CGROUP_BYTES];
    long end = bpf_probe_read_kernel_str(text, sizeof(text), name) - 1;

    if (end > SLICE_BYTES && string_is(name + end - SLICE_BYTES, ".slice"))
        end -= SLICE_BYTES;
    return has_uid(name, end, POD_UID_BYTES) || has_uid(name, end, STATIC_UID_BYTES);
}

static __always_inline bool names_pod(u32 level)
{
    return is_pod_name((u64)name_at(level));
}

/* kubepods, or with the systemd driver [ROOT-]kubepods.slice. */
VERIFIED_ONCE int names_kubepods(u32 level)
{
    const char *name = name_at(level);
    char text[POD_CGROUP_BYTES];
    const long size = bpf_probe_read_kernel_str(text, sizeof(text), name);

    return string_is(name, "kubepods") ||
           string_is(name + size - sizeof("kubepods.slice"), "kubepods.slice");
}

/* The level of the pod, if kubepods is at this one; or 0. A quality-of-service class may lie in
 * between. */
VERIFIED_ONCE int pod_beneath(u32 level)
{
    if (!names_kubepods(level))
        return 0;
    if (names_pod(level + 1))
        return (int)level + 1;
    return level + 2 <= current_task()->cgroups->dfl_cgrp->level && names_pod(level + 2)
               ? (int)level + 2
               : 0;
}

/* The level of the current task's pod, or 0. */
VERIFIED_ONCE int find_pod(void)
{
    const struct gate *own = map_entry(&gate, 0);
    const u32 depth = current_task()->cgroups->dfl_cgrp->level;
    int found = 0;

    if (!own || !own->heartbeat_ns)
        return 0;
    for (u32 level = 1; !found && level < depth && level <= MAX_HOST_DEPTH; level++)
        found = pod_beneath(level);
    return found;
}

static __always_inline u32 pod_state(int level)
{
    const u64 id = bpf_get_current_ancestor_cgroup_id(level);
    const u32 *state = bpf_map_lookup_elem(&pods, &id);

    return state ? *state : POD_UNKNOWN;
}

static __always_inline bool gate_is_kept(const struct gate *own, u64 now)
{
    const struct control *state = the_control();

    return state && state->daemon_pid && now < own->heartbeat_ns + GATE_STALE_NS;
}

static __always_inline void ring_doorbell(void)
{
    u64 nothing = 0;

    bpf_ringbuf_output(&doorbell, &nothing, sizeof(nothing), 0);
}

/* Returns whether there is an entry now. */
VERIFIED_ONCE int announce_arrival(u64 container, u32 level, u32 state)
{
    struct arrival arrival = {.since_ns = bpf_ktime_get_boot_ns(),
                              .environment = syscall_envp(),
                              .pid = current_task()->tgid,
                              .state = state};

    bpf_probe_read_kernel_str(arrival.pod, sizeof(arrival.pod), name_at(level));

    const int error = (int)bpf_map_update_elem(&arrivals, &container, &arrival, BPF_NOEXIST);
    if (state != ARRIVAL_ADMITTED)
        ring_doorbell();
    return error == 0 || error == -EEXIST;
}

/* With no daemon. A pod that is bound is guarded as it is. */
static __always_inline int pass_unseen(struct gate *own, struct arrival *arrival, u64 container,
                                       u32 level, u32 pod)
{
    const u32 state = pod == POD_COMPLETE ? ARRIVAL_ADMITTED : ARRIVAL_UNGUARDED;

    if (arrival) {
        arrival->state = state;
    } else if (!announce_arrival(container, level, state) && state == ARRIVAL_UNGUARDED) {
        __sync_fetch_and_add(&own->lost, 1);
    }
    return 0;
}

static __always_inline int keep_gate(struct gate *own, int level)
{
    const u64 container =
        bpf_get_current_ancestor_cgroup_id(level + 1) ?: bpf_get_current_cgroup_id();
    struct arrival *arrival = bpf_map_lookup_elem(&arrivals, &container);
    const u32 state = arrival ? arrival->state : ARRIVAL_WAITING, pod = pod_state(level);
    const u64 now = bpf_ktime_get_boot_ns();

    /* So that it is known to be running, should a policy come to select the pod. */
    if (pod == POD_FREE && !arrival)
        announce_arrival(container, level, ARRIVAL_ADMITTED);
    if (pod == POD_FREE || state == ARRIVAL_ADMITTED || state == ARRIVAL_UNGUARDED)
        return 0;
    if (state == ARRIVAL_REFUSED)
        return -EPERM;
    if (!gate_is_kept(own, now) && (pod == POD_UNKNOWN || pod == POD_COMPLETE))
        return pass_unseen(own, arrival, container, level, pod);
    if (arrival ? now > arrival->since_ns + GATE_PATIENCE_NS
                : !announce_arrival(container, level, ARRIVAL_WAITING))
        return -EPERM;
    return prepare_restart() ? -ERESTARTNOINTR : -EPERM;
}

SEC("tp_btf/cgroup_mkdir")
int HOOK(on_cgroup_made, struct cgroup *cgroup)
{
    const struct gate *own = map_entry(&gate, 0);

    if (own && own->heartbeat_ns && is_pod_name(name_end((u64)PROBE(cgroup, kn, name))))
        ring_doorbell();
    return 0;
}

/* This hook runs before bprm_check_security, so the exec is judged by what it waited for. */
SEC("lsm/bprm_creds_for_exec")
int HOOK(on_exec_begin, struct linux_binprm *bprm)
{
    struct gate *own = map_entry(&gate, 0);
    const int level = exec_is_only_asked_about(bprm) ? 0 : find_pod();

    return own && level && !runtime_is_outside() ? hook_result(keep_gate(own, level)) : 0;
}

/* For `agbpf wait`, which has no privilege and no socket. */
SEC("lsm/task_prctl")
int HOOK(on_pod_question, int option)
{
    const int level = option == PR_AGBPF_POD ? find_pod() : 0;
    const u32 pod = level ? pod_state(level) : POD_UNKNOWN;

    if (pod >= POD_BOUND && task_cgroup_agent(current_task()))
        return -POD_IS_GUARDED;
    return pod == POD_FREE ? -POD_IS_FREE : 0;
}
