// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/*
 * The pod gate: the first exec of each container in a Kubernetes pod waits until the daemon has
 * bound the pod, or found that no policy selects it. It waits by restarting, as in hold.bpf.c, but
 * is never frozen, so nothing is left stuck by a daemon that dies.
 *
 * A pod is known by the name of its cgroup. The daemon is woken when that is made, and usually has
 * its answer before any container starts. But the exec looks at the name for itself, since a
 * tracepoint can be skipped, and misses the pods that are older than these programs.
 *
 * With no daemon, a pod starts only if the last known policies cannot select it. That takes its
 * namespace, which is read from the name that the kubelet gives its folder of logs. Nothing that a
 * pod's author writes has a part in this: not its labels, its name, its image or its mounts.
 */
#include "core/hold.h"
#include "core/member.h"
#include "core/runtime.h"

#include <agbpf/pods.h>

#define SLICE_BYTES 6 /* ".slice" */
#define NAME_STEP (POD_CGROUP_BYTES / 2)
#define MAX_NAME_STEPS (4096 / NAME_STEP) /* cgroupfs limits a name only by PATH_MAX */

MAP(gate, ARRAY, 1, u32, struct gate, BPF_F_MMAPABLE);
MAP(pods, HASH, MAX_GATE_ENTRIES, u64, u32, BPF_F_NO_PREALLOC);
MAP(arrivals, HASH, MAX_GATE_ENTRIES, u64, struct arrival, BPF_F_NO_PREALLOC);
MAP(lookout, ARRAY, 1, u32, struct lookout, BPF_F_MMAPABLE);
MAP(roll, HASH, MAX_GATE_ENTRIES, struct gate_name, u32, BPF_F_NO_PREALLOC);
MAP(origins, HASH, MAX_GATE_ENTRIES, struct gate_name, struct gate_name, BPF_F_NO_PREALLOC);

/* Only wakes the daemon, which then reads the cgroups and `arrivals`. */
RING(doorbell, 65536);

static __always_inline u64 current_cgroup(void)
{
    return address_of(readable_task()->cgroups->dfl_cgrp);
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

/* Where the UID is in podUID, or with the systemd driver PARENT-podUID.slice; or 0. */
VERIFIED_ONCE u64 find_uid(u64 address)
{
    const char *name = (const char *)address;
    char text[POD_CGROUP_BYTES];
    long end = bpf_probe_read_kernel_str(text, sizeof(text), name) - 1;

    if (end > SLICE_BYTES && string_is(name + end - SLICE_BYTES, ".slice"))
        end -= SLICE_BYTES;
    if (has_uid(name, end, POD_UID_BYTES))
        return address + end - POD_UID_BYTES;
    return has_uid(name, end, STATIC_UID_BYTES) ? address + end - STATIC_UID_BYTES : 0;
}

static __always_inline bool names_pod(u32 level)
{
    return find_uid((u64)name_at(level));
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
    return level + 2 <= readable_task()->cgroups->dfl_cgrp->level && names_pod(level + 2)
               ? (int)level + 2
               : 0;
}

/* The level of the current task's pod, or 0. */
VERIFIED_ONCE int find_pod(void)
{
    const struct gate *own = map_entry(&gate, 0);
    int found = 0;

    if (!own || !own->heartbeat_ns)
        return 0;

    const u32 depth = readable_task()->cgroups->dfl_cgrp->level;
    for (u32 level = 1; !found && level < depth && level <= MAX_HOST_DEPTH; level++)
        found = pod_beneath(level);
    return found && !names_monitor(current_cgroup(), found + 1) ? found : 0;
}

static __always_inline u32 pod_state(int level)
{
    const u64 id = bpf_get_current_ancestor_cgroup_id(level);
    const u32 *state = bpf_map_lookup_elem(&pods, &id);

    return state ? *state : POD_UNKNOWN;
}

static __always_inline bool gate_is_kept(const struct gate *own, u64 now)
{
    return control.daemon_pid && now < own->heartbeat_ns + GATE_STALE_NS;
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

/* Returns whether it is a static pod's. The API server chooses every other pod's UID. */
static __always_inline bool read_uid(struct gate_name *uid, u32 level)
{
    bpf_probe_read_kernel_str(uid->text, POD_UID_BYTES + 1,
                              (const char *)find_uid((u64)name_at(level)));
    if (!uid->text[STATIC_UID_BYTES] || uid->text[STATIC_UID_BYTES] == '.') {
        __builtin_memset(uid->text + STATIC_UID_BYTES, 0, POD_UID_BYTES - STATIC_UID_BYTES);
        return true;
    }
    /* The systemd driver has underscores there. */
    uid->text[8] = uid->text[13] = uid->text[18] = uid->text[23] = '-';
    return false;
}

static __always_inline u32 on_roll(const struct gate_name *name)
{
    const u32 *flags = bpf_map_lookup_elem(&roll, name);

    return flags ? *flags : 0;
}

/* What becomes of a container when there is no daemon: an enum arrival_state. */
VERIFIED_ONCE int judge_alone(u32 level, u32 pod)
{
    const struct lookout *known = map_entry(&lookout, 0);
    struct gate_name uid = {};
    const bool is_static = read_uid(&uid, level);
    const struct gate_name *origin = bpf_map_lookup_elem(&origins, &uid);
    const u32 namespace = origin ? on_roll(origin) : ROLL_LISTED_NAMESPACE;

    if (!known)
        return ARRIVAL_WAITING;
    if (pod == POD_COMPLETE ||
        (pod == POD_UNKNOWN && is_out_of_span(known->span, on_roll(&uid), namespace)))
        return ARRIVAL_ADMITTED;
    if (!may_be_vital(is_static, namespace) && (pod != POD_UNKNOWN || known->span != SPAN_UNKNOWN))
        return ARRIVAL_WAITING;
    return current_cgroup_agent() ? ARRIVAL_ADMITTED : ARRIVAL_UNGUARDED;
}

static __always_inline int pass_unseen(struct gate *own, struct arrival *arrival, u64 container,
                                       u32 level, u32 state)
{
    if (arrival) {
        arrival->state = state;
    } else if (!announce_arrival(container, level, state) && state == ARRIVAL_UNGUARDED) {
        __sync_fetch_and_add(&own->lost, 1);
    }
    return 0;
}

static __always_inline int wait_at_gate(struct arrival *arrival, u64 container, u32 level,
                                        u64 patience_ns)
{
    struct lookout *known = map_entry(&lookout, 0);

    if (arrival && bpf_ktime_get_boot_ns() > arrival->since_ns + patience_ns) {
        arrival->state = ARRIVAL_EXPIRED;
        return -EPERM;
    }
    if (arrival || announce_arrival(container, level, ARRIVAL_WAITING))
        return prepare_restart() ? -ERESTARTNOINTR : -EPERM;
    if (known)
        __sync_fetch_and_add(&known->refused, 1);
    return -EPERM;
}

static __always_inline int keep_gate(struct gate *own, int level)
{
    const u64 container =
        bpf_get_current_ancestor_cgroup_id(level + 1) ?: bpf_get_current_cgroup_id();
    struct arrival *arrival = bpf_map_lookup_elem(&arrivals, &container);
    const u32 state = arrival ? arrival->state : ARRIVAL_WAITING, pod = pod_state(level);

    /* So that it is known to be running, should a policy come to select the pod. */
    if (pod == POD_FREE && !arrival)
        announce_arrival(container, level, ARRIVAL_ADMITTED);
    if (pod == POD_FREE || state == ARRIVAL_ADMITTED || state == ARRIVAL_UNGUARDED)
        return 0;
    if (state != ARRIVAL_WAITING)
        return -EPERM;

    const bool is_alone = !gate_is_kept(own, bpf_ktime_get_boot_ns());
    const u32 answer = is_alone ? judge_alone(level, pod) : ARRIVAL_WAITING;
    if (answer != ARRIVAL_WAITING)
        return pass_unseen(own, arrival, container, level, answer);
    return wait_at_gate(arrival, container, level,
                        is_alone && pod == POD_UNKNOWN ? GATE_ALONE_NS : GATE_PATIENCE_NS);
}

/* The folder of a pod's logs is named NAMESPACE_POD_UID, and no part has an underscore. */
VERIFIED_ONCE int note_origin(u64 name, u64 size, int is_made)
{
    const char *end = (const char *)name + size;
    struct gate_name uid = {}, namespace = {};

    if (size <= POD_UID_BYTES)
        return 0;
    end -= string_starts(end - STATIC_UID_BYTES - 1, "_") ? STATIC_UID_BYTES : POD_UID_BYTES;
    bpf_probe_read_kernel_str(uid.text, sizeof(uid.text), end);
    if (!is_made)
        return bpf_map_delete_elem(&origins, &uid) == 0;
    for (u32 i = 0; i < sizeof(namespace.text) - 1; i++) {
        char byte = '_';

        bpf_probe_read_kernel(&byte, 1, (const char *)name + i);
        if (byte == '_' || !byte)
            break;
        namespace.text[i] = byte;
    }
    return bpf_map_update_elem(&origins, &uid, &namespace, BPF_ANY) == 0;
}

/* By its inode, since a pod's author can have a folder of any name made in other places. */
static __always_inline bool holds_pod_logs(const struct lookout *known, const struct inode *folder)
{
    return known && folder->i_ino == known->logs_inode &&
           address_of(folder->i_sb) == known->logs_filesystem;
}

/* Unlike path_mkdir, this comes after the check that the caller may write there. */
SEC("lsm/inode_mkdir")
int HOOK(on_folder_made, struct inode *dir, struct dentry *dentry)
{
    struct lookout *known = map_entry(&lookout, 0);

    if (known && known->teller && known->teller == current_task()->tgid) {
        known->logs_filesystem = address_of(dir->i_sb);
        known->logs_inode = dir->i_ino;
        known->teller = 0;
        return hook_result(-LOGS_ARE_NOTED);
    }
    if (holds_pod_logs(known, dir) && !find_pod())
        note_origin((u64)PROBE(dentry, d_name.name), dentry->d_name.len, true);
    return 0;
}

SEC("lsm/inode_rmdir")
int HOOK(on_folder_removed, struct inode *dir, struct dentry *dentry)
{
    if (holds_pod_logs(map_entry(&lookout, 0), dir) && !find_pod())
        note_origin((u64)PROBE(dentry, d_name.name), dentry->d_name.len, false);
    return 0;
}

SEC("tp_btf/cgroup_mkdir")
int HOOK(on_cgroup_made, struct cgroup *cgroup)
{
    const struct gate *own = map_entry(&gate, 0);

    if (own && own->heartbeat_ns && find_uid(name_end((u64)PROBE(cgroup, kn, name))))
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

    if (pod >= POD_BOUND && current_cgroup_agent())
        return -POD_IS_GUARDED;
    return pod == POD_FREE ? -POD_IS_FREE : 0;
}
