// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/*
 * A runtime mounts and pivots from inside the container's cgroup. It is recognised by having been
 * started outside: the mark is made at that exec, before the process is moved or cloned in, so no
 * race exists and a confined process has no way to earn one.
 *
 * Marks are keyed by the `struct file` of the running program, which forks share and which every
 * exec opens anew. Every exec on the host sets or clears the mark of its file, so none is stale.
 */
#include "core/runtime.h"

#define SETUP_NS (60 * NSEC_PER_SEC)

struct runtime_mark {
    u64 expires_ns;
    u64 origin; /* the cgroup in which the runtime was started */
    u64 root;   /* the dentry of its root directory then */
    u64 final;  /* it has entered the container, so its next exec is the agent's */
};

/* Losing a mark only makes a set-up fail. */
MAP(runtimes, LRU_HASH, 1024, u64, struct runtime_mark, 0);

static __always_inline const void *file_name(const struct file *file)
{
    return PROBE(file, f_path.dentry, d_name.name);
}

/* Some of CRI-O's packages put a prefix on their own copies. */
static __always_inline bool names_runtime(const char *name)
{
    name += string_starts(name, "crio-") ? sizeof("crio-") - 1 : 0;
    return string_is(name, "runc") || string_is(name, "crun");
}

/* PID 1 prepares a unit's namespaces in a fork of itself, inside the unit's cgroup. */
static __always_inline bool is_fork_of_systemd(const struct task_struct *task, u64 exe_file)
{
    const struct task_struct *parent = PROBE(task, real_parent);

    return PROBE(parent, tgid) == 1 && (u64)PROBE(parent, mm, exe_file) == exe_file &&
           string_is(file_name((const struct file *)exe_file), "systemd");
}

/* From version 255 it spawns a program to do that. Only its spawn shares its memory, so no unit's
 * command can pass for that program, whatever its name. */
static __always_inline bool spawns_executor(const struct task_struct *task, const struct file *file)
{
    return PROBE(task, real_parent, mm) == PROBE(task, mm) &&
           is_fork_of_systemd(task, (u64)PROBE(task, mm, exe_file)) &&
           string_is(file_name(file), "systemd-executor");
}

VERIFIED_ONCE int task_is_setting_up(u64 address)
{
    const struct task_struct *task = (const struct task_struct *)address;
    const u64 exe_file = (u64)PROBE(task, mm, exe_file);
    const struct runtime_mark *mark = bpf_map_lookup_elem(&runtimes, &exe_file);

    if (mark)
        return mark->origin != PROBE(task, cgroups, dfl_cgrp, kn, id) &&
               bpf_ktime_get_boot_ns() < mark->expires_ns;
    return exe_file && is_fork_of_systemd(task, exe_file);
}

/* Called for a pivot_root, a chroot or a setns into a mount namespace. */
VERIFIED_ONCE int note_root_change(void)
{
    const u64 exe_file = address_of(readable_task()->mm->exe_file);
    struct runtime_mark *mark = bpf_map_lookup_elem(&runtimes, &exe_file);

    if (mark)
        mark->final = true;
    return 0;
}

static __always_inline bool is_outside(const struct runtime_mark *mark)
{
    return mark && !mark->final && mark->root == address_of(readable_task()->fs->root.dentry) &&
           bpf_ktime_get_boot_ns() < mark->expires_ns;
}

/* Is the current task a runtime that has yet to enter its container? */
VERIFIED_ONCE int runtime_is_outside(void)
{
    const u64 exe_file = address_of(readable_task()->mm->exe_file);

    return is_outside(bpf_map_lookup_elem(&runtimes, &exe_file));
}

/* Marks the program that is about to run, or clears its mark. Returns whether it is exempt. */
VERIFIED_ONCE int pass_on_runtime_mark(u64 bprm, u32 agent)
{
    const struct task_struct *task = readable_task();
    const struct file *file = PROBE((const struct linux_binprm *)bprm, file);
    const u64 old_file = address_of(task->mm->exe_file), new_file = (u64)file;
    const struct runtime_mark *old = bpf_map_lookup_elem(&runtimes, &old_file);
    struct runtime_mark mark = {
        .expires_ns = bpf_ktime_get_boot_ns() + SETUP_NS,
        .origin = task->cgroups->dfl_cgrp->kn->id,
        .root = address_of(task->fs->root.dentry),
    };
    const u64 cgroup_id = mark.origin;

    if (is_outside(old)) {
        mark = *old; /* the runtime's copy of itself, or one of its hooks */
    } else if (spawns_executor((const void *)address_of(task), file)) {
        mark.origin = 0; /* it may start in its unit's cgroup */
        mark.final = true;
    } else if (agent || !names_runtime(file_name(file))) {
        bpf_map_delete_elem(&runtimes, &new_file);
        return 0;
    }
    return bpf_map_update_elem(&runtimes, &new_file, &mark, BPF_ANY) == 0 &&
           mark.origin != cgroup_id && agent_admits_runtimes(agent);
}
