// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/*
 * A hook cannot sleep for an answer, so the call is made to start again: a SIGSTOP and a SIGCONT
 * cancel out but leave the thread a pending-signal flag, with which the kernel restarts a call
 * that returned -ERESTARTNOINTR. It spins like this until the daemon freezes the process.
 *
 * Safety rests on the lookup alone. A process that is woken early finds no answer and waits again.
 */
#include "core/hold.h"

#include "core/event.h"
#include "core/siphash.h"

#define SIGNAL_ATTEMPTS 100000

/* A refused execve() is often repeated at once, for the next directory in PATH. */
#define EXEC_REFUSAL_NS (NSEC_PER_SEC / 2)

static __noinline struct request *request_at(const struct request_key *key)
{
    return bpf_map_lookup_elem(&requests, key);
}

static __always_inline int hash_text_byte(struct work *work)
{
    return hash_word_inline(work, work->text[at_most(work->scan.offset++, EVENT_TEXT_MAX)]);
}

DEFINE_LOOP(hash_text, hash_text_byte)

VERIFIED_ONCE int digest_call(struct work *work)
{
    if (!work)
        return 1;
    const bool by_extra = work->call.flags & CALL_BY_EXTRA;
    const u32 size = by_extra ? 0 : work->call.digest_size ?: work->event.text_size;

    hash_start(work);
    hash_word(work, by_extra ? 0 : (u64)size << 32 | work->event.op << 16 | work->event.rule);
    hash_word(work, work->call.stamp);
    hash_word(work, work->call.digest_extra);
    work->scan.offset = 0;
    hash_text(work, size);
    hash_finish(work);
    work->event.digest = work->hash.v[0];
    return 0;
}

/* Under a spinlock, as in the unix socket hooks, a signal is sent from an interrupt, and the CPU's
 * one slot for that is busy until the interrupt has come. Some kernels send every signal so. */
static long signal_turn(u32 turn, u32 *signal)
{
    return bpf_send_signal_thread(*signal) == -EBUSY ? 0 : 1;
}

static __noinline bool send_signal(u32 signal)
{
    const long error = bpf_send_signal_thread(signal);

    if (error != -EBUSY)
        return error == 0;
    return bpf_loop(SIGNAL_ATTEMPTS, signal_turn, &signal, 0) < SIGNAL_ATTEMPTS;
}

static __always_inline bool can_restart(void)
{
    return !(current_task()->flags & (PF_EXITING | PF_IO_WORKER | PF_SIGNALED)) &&
           syscall_number() != NR_IO_URING_ENTER;
}

VERIFIED_ONCE int prepare_restart(void)
{
    return can_restart() && send_signal(SIGSTOP) && send_signal(SIGCONT);
}

VERIFIED_ONCE int kill_process(void)
{
    return send_signal(SIGKILL);
}

static __always_inline int give_up(struct work *work, u32 reason)
{
    work->event.flags &= ~EVENT_HELD;
    work->event.reason = reason;
    return -EACCES;
}

/* The answer for the whole process, or else for the whole agent. */
VERIFIED_ONCE int lasting_answer(u64 digest, u32 agent)
{
    const struct task_struct *task = current_task();
    const u64 now = bpf_ktime_get_boot_ns();
    struct request_key key = {digest, PROBE_CURRENT(group_leader, start_boottime),
                              task->tgid | ANY_THREAD, agent};
    const struct request *request = request_at(&key);

    if (request && now < request->expires_ns)
        return request->answer;

    const struct agent *slot = agent_at(agent);
    /* The helper for this is not open to packet programs on 6.1. */
    key.started_ns =
        slot ? PROBE(cgroup_ancestor(PROBE_CURRENT(cgroups, dfl_cgrp), slot->level), id) : 0;
    key.tid = 0;
    request = request_at(&key);
    return request && now < request->expires_ns ? request->answer : ANSWER_PENDING;
}

/* Returns the answer for a process's late threads, if there is one, and notes that this thread has
 * had it. */
VERIFIED_ONCE int take_late_answer(const struct request_key *thread)
{
    if (!thread)
        return ANSWER_PENDING;
    struct request_key key = *thread;

    key.tid = current_task()->tgid | LATE_THREADS;

    const struct request *late = request_at(&key);
    if (!late || bpf_ktime_get_boot_ns() >= late->expires_ns)
        return ANSWER_PENDING;

    const struct request taken = {.expires_ns = late->expires_ns, .answer = ANSWER_TAKEN};
    const u32 answer = late->answer;
    key.tid = thread->tid;
    return (int)bpf_map_update_elem(&requests, &key, &taken, BPF_NOEXIST) ? ANSWER_PENDING : answer;
}

/* The signal by which a thread was frozen may still be pending when it finds its approval, and
 * would interrupt a call that sleeps, such as an overlay's copy-up. That call would then ask anew.
 */
static __always_inline bool must_start_afresh(const struct work *work, struct request *request,
                                              u64 now)
{
    if (request->is_seen || (work->call.flags & CALL_NO_RESTART) || !daemon_is_alive(now))
        return false;
    request->is_seen = true;
    return true;
}

/* Uses up the answer for this call, if there is one. */
static __always_inline u32 take_answer(struct work *work, struct request_key *key, u64 now)
{
    struct request *request = request_at(key);

    if (!request)
        return lasting_answer(key->digest, key->agent) ?: take_late_answer(key);

    const u32 answer = request->answer;
    const bool expired = now >= request->expires_ns;

    if (answer == ANSWER_PENDING ||
        (answer == ANSWER_ONCE && !expired && must_start_afresh(work, request, now)))
        return ANSWER_PENDING;
    if (answer == ANSWER_DENY && work->event.op == OP_EXEC && !expired) {
        if (request->expires_ns > now + EXEC_REFUSAL_NS)
            request->expires_ns = now + EXEC_REFUSAL_NS;
        return ANSWER_DENY;
    }
    bpf_map_delete_elem(&requests, key);
    if (expired || answer == ANSWER_TAKEN)
        return lasting_answer(key->digest, key->agent);
    take_late_answer(key);
    return answer;
}

/* A SIGSTOP from the daemon would be undone by the next SIGCONT here. This looks after its own
 * SIGSTOP, so an answer that it misses is followed by the daemon's SIGCONT. */
static __always_inline bool must_stay_stopped(const struct request_key *key)
{
    const struct request *request = request_at(key);

    return request && request->answer == ANSWER_PENDING && request->stops;
}

static __always_inline int file_request(struct work *work, struct request_key *key)
{
    const struct request request = {.answer = ANSWER_PENDING};
    /* On 6.1 only the low half of this result is set. */
    const int error = (int)bpf_map_update_elem(&requests, key, &request, BPF_NOEXIST);

    if (error == -EEXIST)
        return -ERESTARTNOINTR;
    work->event.flags |= EVENT_HELD;

    struct agent *agent = agent_at(work->call.agent);
    /* Looking first keeps refused asks out of the count. */
    if (error == 0 && agent && agent->asks < MAX_ASKS_PER_AGENT &&
        __sync_fetch_and_add(&agent->asks, 1) < MAX_ASKS_PER_AGENT && send_event(work) == 0)
        return -ERESTARTNOINTR;
    bpf_map_delete_elem(&requests, key);
    return give_up(work, REASON_FULL);
}

/* An ask that has a record is owed an answer in the log, which the next daemon writes. This spoils
 * KEY. */
static __always_inline void abandon_request(struct request_key *key)
{
    const struct request *request = request_at(key);
    const struct request kept = {.answer = ANSWER_PENDING, .id = request ? request->id : 0};

    bpf_map_delete_elem(&requests, key);
    *key = key_of_kept_id(key->agent, kept.id);
    if (kept.id)
        bpf_map_update_elem(&requests, key, &kept, BPF_ANY);
}

static __always_inline u32 why_nobody_answers(void)
{
    if (!control.daemon_pid)
        return REASON_NO_DAEMON;
    return control.heartbeat_ns ? REASON_SILENT : REASON_STALLED;
}

VERIFIED_ONCE int hold(struct work *work)
{
    if (!work)
        return -EACCES;
    const struct task_struct *task = current_task();
    const u64 now = bpf_ktime_get_boot_ns();

    digest_call(work);

    struct request_key key = {
        .digest = work->event.digest,
        .started_ns = PROBE_CURRENT(group_leader, start_boottime),
        .tid = task->pid,
        .agent = work->call.agent,
    };
    const u32 answer = take_answer(work, &key, now);

    if (answer != ANSWER_PENDING) {
        work->event.flags |= answer == ANSWER_DENY ? EVENT_REFUSED : EVENT_APPROVED;
        return answer == ANSWER_DENY ? -EACCES : 0;
    }
    if (!daemon_is_alive(now)) {
        abandon_request(&key);
        return give_up(work, why_nobody_answers());
    }
    /* Without a pending signal, errno 513 would reach the program. */
    if ((work->call.flags & CALL_NO_RESTART) || !can_restart() || !send_signal(SIGSTOP) ||
        !(must_stay_stopped(&key) || send_signal(SIGCONT)))
        return give_up(work, REASON_NO_RESTART);
    return file_request(work, &key);
}
