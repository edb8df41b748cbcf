// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/*
 * execve(). Each level (a program, then its interpreters) is judged on the caller's arguments,
 * where the call can still fail cleanly or be held. Another thread can change those after the
 * kernel has copied them, so what was judged is digested, and compared at the commit with the
 * kernel's own copy. A process whose copy differs is killed before its first instruction.
 */
#include "exec.h"

#include "arguments.h"
#include "handover.h"
#include "history.h"
#include "hold.h"
#include "runtime.h"

#define SHEBANG_BYTES 256

static __always_inline typeof(&((struct exec_state *)0)->levels[0]) level_at(struct work *work,
                                                                             u32 level)
{
    return &work->exec.levels[at_most(level, MAX_EXEC_LEVELS - 1)];
}

/* Reads all the arguments. Every pass at one level must see the same ones. */
static __always_inline bool check_arguments(struct work *work, u32 flags)
{
    __auto_type level = level_at(work, work->exec.level);

    if (!read_arguments(work, level->count, flags | READ_HASH, 0) ||
        work->arguments.first_digest != work->exec.first_digest ||
        (level->checked && level->rest_digest != work->arguments.rest_digest))
        return false;
    level->checked = true;
    level->rest_digest = work->arguments.rest_digest;
    return true;
}

VERIFIED_ONCE int judge_exec_layer(struct work *work)
{
    if (!work)
        return FLOOR_RULING(FLOOR_FAULT);
    const u32 as_file = rule_on_running(work);
    const u32 program = match_program(work);

    if ((program & PROGRAM_OPEN) && !check_arguments(work, READ_MATCH))
        return FLOOR_RULING(FLOOR_ARGV) | RULING_OP(OP_EXEC);

    u32 ruling = unless_nameless(work, program, stricter_ruling(rule_on_progress(work), as_file));
    if (work->call.tracing && tracing_would_gain(work, program))
        ruling = FLOOR_RULING(FLOOR_PTRACE) | RULING_OP(OP_EXEC);
    return ruling;
}

/* Puts the kernel string at ADDRESS, or its first SIZE bytes, before the words of the prefix. */
VERIFIED_ONCE int prepend_word(struct work *work, u64 address, u32 size)
{
    if (!work)
        return false;
    struct exec_state *exec = &work->exec;
    u8 *word = &work->input[INPUT_CHUNK];
    const long length =
        bpf_probe_read_kernel_str(word, at_most(size + 1, CHUNK_BYTES + 1), (const void *)address);

    if (length <= 0 || length > CHUNK_BYTES || length > exec->prefix_offset)
        return false;
    exec->prefix_offset -= length;
    exec->prefix_words++;
    /* `prefix` is followed by enough of `struct work` for the verifier's worst case. */
    return bpf_probe_read_kernel(&exec->prefix[at_most(exec->prefix_offset, PREFIX_BYTES)],
                                 at_most(length, CHUNK_BYTES), word) == 0;
}

enum {
    SHEBANG_BEFORE_NAME,
    SHEBANG_IN_NAME,
    SHEBANG_AFTER_NAME,
    SHEBANG_IN_ARGUMENT
};

/* One byte of a "#!" line, as fs/binfmt_script.c reads it. Leaves the one optional argument,
 * without blanks around it, in scan.states. */
static __always_inline int take_shebang_byte(struct work *work)
{
    struct scan *scan = &work->scan;
    const u32 at = scan->offset++;
    const u8 byte = work->input[INPUT_OTHER + at % SHEBANG_BYTES];
    const bool blank = byte == ' ' || byte == '\t';

    if (byte == '\n' || (byte == '\0' && scan->automaton < SHEBANG_AFTER_NAME))
        return 1;
    if (scan->automaton != SHEBANG_IN_ARGUMENT && blank == (scan->automaton == SHEBANG_IN_NAME) &&
        ++scan->automaton == SHEBANG_IN_ARGUMENT)
        scan->states[0] = at;
    if (scan->automaton == SHEBANG_IN_ARGUMENT && !blank)
        scan->states[1] = at + 1;
    return 0;
}

DEFINE_LOOP(take_shebang, take_shebang_byte)

/* The interpreter's name is known at the next level, but its argument only now. */
VERIFIED_ONCE int prepend_shebang_argument(struct work *work, u64 line)
{
    if (!work)
        return false;
    struct scan *scan = &work->scan;

    bpf_probe_read_kernel(&work->input[INPUT_OTHER], SHEBANG_BYTES, (const void *)line);
    scan->offset = 2;
    scan->automaton = SHEBANG_BEFORE_NAME;
    take_shebang(work, SHEBANG_BYTES - 3);
    return scan->automaton != SHEBANG_IN_ARGUMENT ||
           prepend_word(work, address_of(input_at(work, INPUT_OTHER + scan->states[0])),
                        scan->states[1] - scan->states[0]);
}

static __always_inline bool is_elf(const struct linux_binprm *bprm)
{
    return bprm->buf[0] == 0x7f && bprm->buf[1] == 'E' && bprm->buf[2] == 'L' &&
           bprm->buf[3] == 'F';
}

static __always_inline bool load_exec_state(struct work *work, const struct linux_binprm *bprm)
{
    const u64 task = address_of(current_task());
    const struct exec_state *saved = bpf_map_lookup_elem(&execs, &task);

    return saved && saved->bprm == address_of(bprm) &&
           bpf_probe_read_kernel(&work->exec, sizeof(work->exec), saved) == 0;
}

static __always_inline bool begin_level(struct work *work, const struct linux_binprm *bprm)
{
    struct exec_state *exec = &work->exec;

    if (bprm->interp == bprm->filename) {
        __builtin_memset(exec, 0, offsetof(struct exec_state, prefix));
        exec->bprm = address_of(bprm);
        exec->caller_count = bprm->argc;
        exec->prefix_offset = PREFIX_BYTES;
    } else if (!load_exec_state(work, bprm) || ++exec->level >= MAX_EXEC_LEVELS ||
               (!interpreter_is_transparent(bprm) &&
                !prepend_word(work, address_of(bprm->interp), CHUNK_BYTES))) {
        return false;
    }
    level_at(work, exec->level)->count = bprm->argc;

    /* The kernel drops a script's argv[0]; the script sees the name that it was run by. */
    work->arguments.filename = exec->prefix_words || !is_elf(bprm) ? address_of(bprm->filename) : 0;
    work->arguments.vector = syscall_argv();
    work->arguments.skip = 0;
    if (!read_arguments(work, 1, 0, 0))
        return false;
    exec->first_digest = work->arguments.first_digest;
    return true;
}

/* Resolves the file and begins the event's text with its path. */
static __always_inline int name_program(struct work *work, const struct file *file)
{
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
    } else {
        refusal = walk_name(work, target, INPUT_TARGET, mount, address_of(file->f_path.dentry), 0);
        name_set_mode(work, target, S_IFREG);
        append_path(work, target);
    }
    work->call.digest_size = work->event.text_size;
    return refusal;
}

VERIFIED_ONCE int agent_wants_digests(u32 index)
{
    for (u32 layer = 0; layer < MAX_LAYERS && index; layer++) {
        const struct agent *agent = agent_at(index);
        const struct table_header *table = agent ? table_header(agent->generation) : NULL;

        if (!agent || !table || (table->flags & TABLE_DIGESTS))
            return true;
        index = agent->parent;
    }
    return false;
}

/* Keeps what the commit will record: the last level's ruling, unless an earlier one said more. */
static __always_inline int finish_level(struct work *work, const struct linux_binprm *bprm)
{
    struct exec_state *exec = &work->exec;
    const struct event *event = &work->event;
    const u64 task = address_of(current_task());

    /* The commit knows only the last file, and an audit must name each that would be refused. */
    if ((event->flags & EVENT_AUDIT) && !is_elf(bprm)) {
        send_event(work);
        exec->ruling = exec->level ? exec->ruling : RULING(VERDICT_ALLOW, RULE_DEFAULT);
    } else if (!exec->event_flags &&
               (exec->level == 0 || event->rule != RULE_DEFAULT || event->flags)) {
        exec->ruling = RULING(event->verdict, event->rule);
        exec->generation = event->generation;
        exec->event_flags = event->flags;
    }
    exec->approved |= (event->flags & EVENT_APPROVED) != 0;
    exec->counted |= work->call.counted;
    exec->table_flags = work->call.table_flags;
    /* The commit could only kill. */
    if ((exec->table_flags & TABLE_LOSSLESS) &&
        !take_ring_share(work->call.agent, EVENT_TEXT_MAX, false))
        return refuse_call(work, FLOOR_RULING(FLOOR_FAULT), OP_EXEC);
    exec->wants_interpreter = is_elf(bprm);
    if (bprm->buf[0] == '#' && bprm->buf[1] == '!' &&
        !prepend_shebang_argument(work, address_of(bprm->buf)))
        return refuse_call(work, FLOOR_RULING(FLOOR_ARGV), OP_EXEC);
    if (bpf_map_update_elem(&execs, &task, exec, BPF_ANY))
        return refuse_call(work, FLOOR_RULING(FLOOR_FAULT), OP_EXEC);
    return 0;
}

static __always_inline int judge_level(struct work *work, struct linux_binprm *bprm)
{
    const struct task_struct *task = current_task();
    struct decision *call = &work->call;
    const int lost = name_program(work, bprm->file);

    if (lost)
        return refuse_call(work, lost, OP_EXEC);
    if (!begin_level(work, bprm))
        return refuse_call(work, FLOOR_RULING(FLOOR_ARGV), OP_EXEC);
    if (agent_wants_digests(call->agent)) {
        call->digest_known = compute_digest(bprm->file, work->digest);
        if (!call->digest_known)
            return refuse_call(work, FLOOR_RULING(FLOOR_FAULT), OP_EXEC);

        const u64 file = address_of(bprm->file);
        bpf_map_update_elem(&running, &file, work->digest, BPF_ANY);
    }
    call->tracing = task->ptrace && task_cgroup_agent(task->parent);
    call->flags = CALL_DEFERRED | (work->exec.approved ? CALL_ASK_PASSES : 0);
    call->counted_already = work->exec.counted;
    judge_layers(work, KIND_EXEC, judge_exec_layer);

    /* Whoever is refused or asked sees all the arguments, and an approval is for just those. */
    __auto_type level = level_at(work, work->exec.level);
    if (RULING_VERDICT(call->binding.ruling) != VERDICT_ALLOW && !level->checked &&
        !check_arguments(work, 0))
        return refuse_call(work, FLOOR_RULING(FLOOR_ARGV), OP_EXEC);
    call->digest_extra ^= work->exec.first_digest ^ level->rest_digest * 3;
    inherit_approval(work, level->rest_digest, address_of(bprm->file->f_inode));

    const int result = conclude(work);
    if (result == 0)
        hand_approval_on(work, level->rest_digest, address_of(bprm->file->f_inode));
    return result ?: finish_level(work, bprm);
}

SEC("lsm.s/bprm_check_security")
int HOOK(on_exec_check, struct linux_binprm *bprm)
{
    const u64 task = address_of(current_task());
    const u32 agent = task_cgroup_agent(current_task());
    const u64 file = address_of(bprm->file);
    int result = 0;

    if (!in_charge(agent))
        return 0;
    bpf_map_delete_elem(&running, &file);
    if (!pass_on_runtime_mark(address_of(bprm), agent) && agent) {
        auto_work struct work *work = work_claim(agent);

        result = work ? judge_level(work, bprm) : refuse_unjudged(agent);
        if (result == 0)
            return 0;
    }
    bpf_map_delete_elem(&execs, &task);
    return hook_result(result);
}

/* Compares what one level saw with the kernel's copy, of which it is the tail. */
VERIFIED_ONCE int level_is_unchanged(struct work *work, u32 index, u32 count, u64 address)
{
    if (!work)
        return false;
    const __auto_type level = level_at(work, index);

    work->arguments.skip = count - level->count;
    return level->count <= count &&
           read_arguments(work, count, level->checked ? READ_HASH : 0, address) &&
           (!level->checked || level->rest_digest == work->arguments.rest_digest);
}

static __always_inline bool arguments_are_unchanged(struct work *work,
                                                    const struct linux_binprm *bprm)
{
    const struct exec_state *exec = &work->exec;

    for (u32 i = 0; i < MAX_EXEC_LEVELS && i < exec->level; i++)
        if (exec->levels[i].checked && !level_is_unchanged(work, i, bprm->argc, bprm->p))
            return false;
    return level_is_unchanged(work, exec->level, bprm->argc, bprm->p) &&
           work->arguments.first_digest == exec->first_digest;
}

static __always_inline bool commit(struct work *work, const struct linux_binprm *bprm)
{
    const struct exec_state *exec = &work->exec;

    if (!load_exec_state(work, bprm))
        return false;
    name_program(work, bprm->file);
    if (!arguments_are_unchanged(work, bprm)) {
        work->event.flags = EVENT_KILLED;
        refuse_call(work, FLOOR_RULING(FLOOR_ARGV), OP_EXEC);
        return false;
    }
    work->event.op = OP_EXEC;
    work->event.verdict = RULING_VERDICT(exec->ruling);
    work->event.rule = RULING_RULE(exec->ruling);
    work->event.generation = exec->generation;
    work->event.flags = exec->event_flags | EVENT_RUNS;
    return send_event(work) == 0 || !(exec->table_flags & TABLE_LOSSLESS);
}

/* The other threads are gone and the new memory is in place, but the call can no longer fail. */
SEC("lsm.s/bprm_committed_creds")
int HOOK(on_exec_commit, const struct linux_binprm *bprm)
{
    const u64 task = address_of(current_task());

    /* With no state, the exec was exempt or began before its cgroup was attached. */
    if (!bpf_map_lookup_elem(&execs, &task))
        return 0;

    const u32 agent = task_cgroup_agent(current_task());
    if (!in_charge(agent))
        return 0;
    if (agent) {
        auto_work struct work *work = work_claim(agent);

        if (!work)
            refuse_unjudged(agent);
        if (!work || !commit(work, bprm))
            kill_process();
    }
    bpf_map_delete_elem(&execs, &task);
    return 0;
}
