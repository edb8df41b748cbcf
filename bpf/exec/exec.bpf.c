// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/*
 * execve(). Each level (a program, then its interpreters) is judged on the caller's arguments,
 * where the call can still fail cleanly or be held. Another thread can change those after the
 * kernel has copied them, so what was judged is digested, for commit.bpf.c to compare.
 */
#include "core/hold.h"
#include "core/marks_budgets.h"
#include "core/plain_callers.h"
#include "core/runtime.h"
#include "exec/level.h"
#include "exec/wrapper_approval.h"

#define SHEBANG_BYTES 256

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

static __always_inline bool begin_level(struct work *work, const struct linux_binprm *bprm)
{
    struct exec_state *exec = &work->exec;

    if (bprm->interp == bprm->filename) {
        begin_exec_state(work, bprm);
    } else if (!load_exec_state(work, bprm) || ++exec->level >= MAX_EXEC_LEVELS ||
               (!interpreter_is_transparent(bprm) &&
                !prepend_word(work, address_of(bprm->interp), CHUNK_BYTES))) {
        return false;
    }

    /* The kernel drops a script's argv[0]; the script sees the name that it was run by. */
    work->arguments.filename = exec->prefix_words || !is_elf(bprm) ? address_of(bprm->filename) : 0;
    work->arguments.vector = syscall_argv();
    return begin_arguments(work, bprm);
}

static __always_inline u64 file_print(const struct file *file)
{
    return mix(address_of(file->f_inode), file->f_inode->i_ino);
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
    exec->table_flags = work->call.table_flags;
    /* The commit could only kill. */
    if ((exec->table_flags & TABLE_LOSSLESS) &&
        !take_ring_share(agent_at(work->call.agent), EVENT_TEXT_MAX, false))
        return refuse_call(work, FLOOR_RULING(FLOOR_FAULT), OP_EXEC);
    exec->wants_interpreter = is_elf(bprm);
    if (bprm->buf[0] == '#' && bprm->buf[1] == '!' &&
        !prepend_shebang_argument(work, address_of(bprm->buf)))
        return refuse_call(work, FLOOR_RULING(FLOOR_ARGV), OP_EXEC);
    if ((int)bpf_map_update_elem(&execs, &task, exec, BPF_ANY) ||
        !keep_exec_notes(work, file_print(bprm->file)))
        return refuse_call(work, FLOOR_RULING(FLOOR_FAULT), OP_EXEC);
    return 0;
}

static __always_inline int judge_level(struct work *work, struct linux_binprm *bprm)
{
    struct decision *call = &work->call;
    int lost = name_program(work, bprm->file);

    if (lost)
        return refuse_call(work, lost, OP_EXEC);
    if (!begin_level(work, bprm))
        return refuse_call(work, FLOOR_RULING(FLOOR_ARGV), OP_EXEC);
    call->flags = CALL_DEFERRED | (work->exec.approved ? CALL_ASK_PASSES : 0);
    recall_counted(work, file_print(bprm->file));
    if ((lost = weigh_level(work, bprm->file)))
        return refuse_call(work, lost, OP_EXEC);

    const __auto_type level = level_at(work, work->exec.level);
    call->digest_extra ^= work->exec.first_digest ^ level->rest_digest * 3;
    inherit_approval(work, level->rest_digest, address_of(bprm->file->f_inode));

    const int result = conclude(work);
    if (result == 0)
        hand_approval_on(work, level->rest_digest, address_of(bprm->file->f_inode));
    if (result == -ERESTARTNOINTR && work->exec.level)
        note_exec_restart();
    return result ?: finish_level(work, bprm);
}

SEC("lsm.s/bprm_check_security")
int HOOK(on_exec_check, struct linux_binprm *bprm)
{
    const u64 task = address_of(current_task());
    const u32 agent = current_cgroup_agent();
    const u64 file = address_of(bprm->file);
    int result = 0;

    forget_caller(file);
    if (!in_charge(agent))
        return 0;
    bpf_map_delete_elem(&running, &file);
    if (!pass_on_runtime_mark(address_of(bprm), agent) && agent) {
        auto_work struct work *work = work_claim(agent);

        result = work ? judge_level(work, bprm) : refuse_unjudged(agent);
        if (result == 0 || result == -ERESTARTNOINTR)
            return hook_result(result);
    }
    forget_exec(task);
    return hook_result(result);
}
