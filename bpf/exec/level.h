// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* Judging one level of an exec, which is a program or one of its interpreters. */
#pragma once

#include "exec/arguments.h"
#include "exec/exec.h"

int judge_exec_layer(struct work *work);

static __always_inline typeof(&((struct exec_state *)0)->levels[0]) level_at(struct work *work,
                                                                             u32 level)
{
    return &work->exec.levels[at_most(level, MAX_EXEC_LEVELS - 1)];
}

/* Reads all the arguments. Every pass at one level must see the same ones. */
static __always_inline bool check_arguments(struct work *work, u32 flags)
{
    __auto_type level = level_at(work, work->exec.level);

    if (!read_arguments(work, level->count, flags | READ_HASH, work->call.kernel_argv) ||
        work->arguments.first_digest != work->exec.first_digest ||
        (level->checked && level->rest_digest != work->arguments.rest_digest))
        return false;
    level->checked = true;
    level->rest_digest = work->arguments.rest_digest;
    return true;
}

static __always_inline void begin_exec_state(struct work *work, const struct linux_binprm *bprm)
{
    struct exec_state *exec = &work->exec;

    __builtin_memset(exec, 0, offsetof(struct exec_state, prefix));
    exec->bprm = address_of(bprm);
    exec->caller_count = bprm->argc;
    exec->prefix_offset = PREFIX_BYTES;
}

static __always_inline bool load_exec_state(struct work *work, const struct linux_binprm *bprm)
{
    const u64 task = address_of(current_task());
    const struct exec_state *saved = bpf_map_lookup_elem(&execs, &task);

    if (!saved || saved->bprm != address_of(bprm))
        return false;

    const u64 size = saved->prefix_words ? sizeof(*saved) : offsetof(struct exec_state, prefix);
    return bpf_probe_read_kernel(&work->exec, at_most(size, sizeof(*saved)), saved) == 0;
}

/* Reads argv[0]. */
static __always_inline bool begin_arguments(struct work *work, const struct linux_binprm *bprm)
{
    level_at(work, work->exec.level)->count = bprm->argc;
    work->arguments.skip = 0;
    if (!read_arguments(work, 1, 0, work->call.kernel_argv))
        return false;
    work->exec.first_digest = work->arguments.first_digest;
    return true;
}

/* Resolves the file and begins the event's text with its path. */
static __always_inline int name_program(struct work *work, const struct file *given)
{
    const struct file *file = READABLE(file, given);
    struct name *target = &work->call.target;
    const u64 mount = mount_of(file->f_path.mnt);
    int refusal = 0;

    work->event.form = TARGET_COMMAND;
    work->call.nameless = file->f_inode->i_nlink == 0 || mount_is_internal(mount);
    if (work->call.nameless) {
        const long size = bpf_probe_read_kernel_str(work->text, MAX_NAME_BYTES + 1,
                                                    file->f_path.dentry->d_name.name);
        work->event.text_size = size > 0 ? size : 0;
        work->call.digest_extra = mix(address_of(file->f_inode), file->f_inode->i_ino);
        /* Conditions on the running program will go by the path that it had. */
        if (!mount_is_internal(mount))
            refusal = walk_text(work, mount, address_of(file->f_path.dentry), INPUT_OTHER, 0);
    } else {
        refusal = walk_name(work, target, INPUT_TARGET, mount, address_of(file->f_path.dentry), 0);
        work->call.target_print = work->walk.print;
        name_set_mode(work, target, S_IFREG);
        append_path(work, target);
    }
    work->call.digest_size = work->event.text_size;
    return refusal;
}

/* Leaves the layers' outcome in the decision. Returns 0, or the floor ruling that refuses. */
static __always_inline int weigh_level(struct work *work, struct file *file)
{
    const struct task_struct *task = readable_task();
    const u64 key = address_of(file);

    if (!take_digest(work, file))
        return FLOOR_RULING(FLOOR_FAULT);
    if (work->call.digest_known)
        bpf_map_update_elem(&running, &key, work->digest, BPF_ANY);
    work->call.tracing = task->ptrace && task_cgroup_agent(task->parent);
    judge_layers(work, KIND_EXEC, judge_exec_layer);

    /* Whoever is refused or asked sees all the arguments, and an approval is for just those. */
    if ((RULING_VERDICT(work->call.binding.ruling) != VERDICT_ALLOW || work->call.kernel_argv) &&
        !level_at(work, work->exec.level)->checked && !check_arguments(work, 0))
        return FLOOR_RULING(FLOOR_ARGV);
    return 0;
}
