// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* Routes on which a program's code runs, or is steered, with no execve() of it to judge. Its
 * arguments are not known there, so a rule that depends on them refuses. */
#include "exec/exec.h"

#define AUXV_PAIRS 24

VERIFIED_ONCE int judge_loaded_layer(struct work *work)
{
    const struct table_header *table = work ? table_header(work->call.generation) : NULL;

    if (!work || !table)
        return FLOOR_RULING(FLOOR_FAULT);
    const u32 as_file = rule_on_running(work);
    const u32 program = match_program(work);
    u32 ruling = rule_on_progress(work);

    /* An allow list need not name the loader of the programs that it lists. */
    if (work->call.interpreter && RULING_RULE(ruling) == RULE_DEFAULT)
        ruling = RULING(VERDICT_ALLOW, RULE_DEFAULT) | RULING_OP(OP_EXEC);
    ruling = stricter_ruling(ruling, as_file);

    /* Nothing can be hashed in these hooks. */
    if ((program & PROGRAM_GUARDED) || work->call.nameless ||
        (!work->call.interpreter && (table->flags & TABLE_DIGESTS)))
        ruling = stricter_ruling(ruling, FLOOR_RULING(FLOOR_LOADER) | RULING_OP(OP_EXEC));
    return ruling;
}

/* Resolves the program as if it had been run by its own name. */
VERIFIED_ONCE int name_blindly(struct work *work, u64 mount, u64 dentry, u32 flags)
{
    if (!work)
        return FLOOR_RULING(FLOOR_FAULT);
    struct name *target = &work->call.target;
    const struct dentry *file = (const struct dentry *)dentry;
    const long size = bpf_probe_read_kernel_str(&work->input[INPUT_ARGV0], MAX_NAME_BYTES + 1,
                                                PROBE(file, d_name.name));

    work->arguments.name_size = size > 0 ? size - 1 : 0;
    work->event.form = TARGET_COMMAND;
    work->call.nameless = PROBE(file, d_inode, i_nlink) == 0 || mount_is_internal(mount);
    if (work->call.nameless)
        return append_text(work, INPUT_ARGV0, work->arguments.name_size);

    const int refusal = walk_name(work, target, INPUT_TARGET, mount, dentry, flags);
    name_set_mode(work, target, S_IFREG);
    append_path(work, target);
    return refusal;
}

static __always_inline int judge_loaded(u64 mount, u64 dentry, u32 agent, bool interpreter)
{
    auto_work struct work *work = work_claim(agent);

    if (!work)
        return refuse_unjudged(agent);
    const int lost = name_blindly(work, mount, dentry, 0);
    if (lost)
        return refuse_call(work, lost, OP_EXEC);
    work->call.interpreter = interpreter;
    work->call.flags = CALL_NO_RESTART | CALL_UNREMARKABLE | CALL_UNCOUNTED;
    judge_or_recall(work, KIND_EXEC, judge_loaded_layer);
    return conclude(work);
}

/* True once for each ELF file that has passed. */
VERIFIED_ONCE int elf_interpreter_is_due(void)
{
    const u64 task = address_of(current_task());
    struct exec_state *exec = bpf_map_lookup_elem(&execs, &task);

    /* An exec that failed after it was judged has left its state behind. */
    if (!exec || !exec->wants_interpreter || !opens_an_interpreter())
        return false;
    exec->wants_interpreter = false;
    return true;
}

/* For every open for exec. All but an ELF file's PT_INTERP are judged by bprm_check_security. */
VERIFIED_ONCE int judge_elf_interpreter(const struct file_facts *file, u32 agent)
{
    return file && elf_interpreter_is_due() ? judge_loaded(file->mount, file->dentry, agent, true)
                                            : 0;
}

/* AT_BASE is where the kernel put the program's loader. It is 0 for a loader that was run as the
 * program, under any name, and for a static program. */
VERIFIED_ONCE int runs_without_loader(void)
{
    const bool narrow = syscall_has_narrow_pointers();
    union {
        u64 wide[2 * AUXV_PAIRS];
        u32 narrow[2 * AUXV_PAIRS];
    } auxv;

    if (bpf_probe_read_kernel(&auxv, sizeof(auxv), readable_task()->mm->saved_auxv))
        return true;
    for (u32 i = 0; i < 2 * AUXV_PAIRS; i += 2)
        if ((narrow ? auxv.narrow[i] : auxv.wide[i]) == AT_BASE)
            return (narrow ? auxv.narrow[i + 1] : auxv.wide[i + 1]) == 0;
    return true;
}

SEC("lsm/mmap_file")
int HOOK(on_mmap, struct file *file, u64 reqprot, u64 prot)
{
    if (!(prot & PROT_EXEC) || !is_set(file))
        return 0;

    const struct task_struct *task = current_task();
    const u32 agent = current_agent();

    if (!agent || BPF_CORE_READ_BITFIELD(task, in_execve) || !runs_without_loader())
        return 0;

    const struct path *path = READABLE(path, &file->f_path);
    return hook_result(judge_loaded(mount_of(path->mnt), address_of(path->dentry), agent, false));
}

VERIFIED_ONCE int judge_question_layer(struct work *work)
{
    if (!work)
        return FLOOR_RULING(FLOOR_FAULT);
    const u32 as_file = rule_on_running(work);
    const u32 program = match_program(work);

    return unless_nameless(work, program, stricter_ruling(rule_on_progress(work), as_file));
}

/* An interpreter asks before it runs a script itself, so the answer is that of running the file by
 * its own name with no arguments. */
SEC("lsm.s/bprm_creds_for_exec")
int HOOK(on_exec_question, struct linux_binprm *bprm)
{
    const u32 agent = exec_is_only_asked_about(bprm) ? agent_to_judge() : 0;

    if (!agent)
        return 0;

    auto_work struct work *work = work_claim(agent);
    if (!work)
        return hook_result(refuse_unjudged(agent));

    struct file *file = bprm->file;
    int lost = name_blindly(work, mount_of(file->f_path.mnt), address_of(file->f_path.dentry), 0);
    if (!lost && !take_digest(work, file))
        lost = FLOOR_RULING(FLOOR_FAULT);
    if (lost)
        return hook_result(refuse_call(work, lost, OP_EXEC));
    work->call.flags = CALL_UNREMARKABLE | CALL_UNCOUNTED;
    return hook_result(decide(work, KIND_EXEC, judge_question_layer));
}

VERIFIED_ONCE int judge_tracing_layer(struct work *work)
{
    const struct table_header *table = work ? table_header(work->call.generation) : NULL;

    if (!work || !table)
        return FLOOR_RULING(FLOOR_FAULT);
    /* The target's digest is not at hand, so any might be one that a rule names. */
    const u32 program =
        match_program(work) | (table->flags & TABLE_DIGESTS ? PROGRAM_BY_DIGEST : 0);

    if (tracing_would_gain(work, program))
        return FLOOR_RULING(FLOOR_PTRACE);
    return RULING(VERDICT_ALLOW, RULE_DEFAULT);
}

/* For attaching to one of the agent's own processes. */
VERIFIED_ONCE int judge_tracing(u64 exe_file, u32 agent, u32 pid)
{
    const struct file *exe = (const struct file *)exe_file;
    auto_work struct work *work = work_claim(agent);

    if (!work)
        return refuse_unjudged(agent);
    const u64 mount = (u64)PROBE(exe, f_path.mnt) - bpf_core_field_offset(struct mount, mnt);

    if (!name_blindly(work, mount, (u64)PROBE(exe, f_path.dentry), WALK_FOREIGN)) {
        judge_layers(work, KIND_EXEC, judge_tracing_layer);
        if (RULING_VERDICT(work->call.binding.ruling) == VERDICT_ALLOW)
            return 0;
    }
    return refuse(agent, FLOOR_PTRACE, CALL_PTRACE, pid);
}
