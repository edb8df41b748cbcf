// SPDX-License-Identifier: Apache-2.0
#include "daemon/events/holds.h"

#include "base/links.h"
#include "base/proc.h"
#include "base/time.h"
#include "daemon/agents/agent_records.h"
#include "daemon/agents/freezer.h"
#include "daemon/agents/stranded.h"
#include "daemon/core/core.h"
#include "daemon/events/answers.h"
#include "daemon/events/hold_notices.h"
#include "daemon/events/refusals.h"
#include "kernel/cgroup.h"
#include "kernel/requests.h"
#include "kernel/spending.h"
#include "policy/lang/model.h"

#include <sys/epoll.h>

#define LATE_THREADS_NS (5 * NSEC_PER_SEC)

/* Resolver libraries ask again at once, and again some seconds later. */
#define REFUSAL_NS (10 * NSEC_PER_SEC)

/* Whoever says no to a mass deletion is not asked again for the next file. */
#define BUDGET_REFUSAL_NS (600 * NSEC_PER_SEC)
#define BUDGET_REFUSAL_FOR_AGENT_NS (60 * NSEC_PER_SEC)

/* See `together`. */
#define TOGETHER_NS (60 * NSEC_PER_SEC)

/* A `run` settles some calls by itself, and has so long before anyone else is told of them. */
#define RUNNERS_START_NS NSEC_PER_SEC
#define OFFER_NS (30 * NSEC_PER_SEC)

/* Of one agent's waiting calls. Further ones spin until their turn comes. */
#define FROZEN_AT_ONCE 4

static bool is_process(const struct hold *hold, pid_t pid, u64 started_ns)
{
    return hold->pid == pid && hold->key.started_ns == started_ns;
}

static bool has_sibling(const struct hold *hold)
{
    list_foreach(other, &holds)
        if (other != hold && is_process(other, hold->pid, hold->key.started_ns))
            return true;
    return false;
}

static void record_answer(struct hold *hold, const char *verdict, const char *reason,
                          const struct peer *by, const struct reply *reply)
{
    json_t *members =
        json_pack("{sI ss ss* ss* so* ss*}", "id", (json_int_t)hold->id, "verdict", verdict,
                  "reason", reason, "for", reply && reply->allow ? reply->duration_text : NULL,
                  "by", by ? peer_to_json(by) : NULL, "comment", reply ? reply->comment : NULL);

    record_approval(hold->agent, buf_text(&hold->question), members);
    if (streq(verdict, verdict_names[VERDICT_DENY]))
        refusals_note_denial(hold->agent, hold->rule, hold->target, reason,
                             reply ? reply->comment : NULL);
}

static bool has_threads(pid_t pid)
{
    auto_buf struct buf status = {};

    return read_proc_file(pid, "status", &status) == 0 &&
           strtol(status_field(buf_text(&status), "Threads:"), NULL, 10) > 1;
}

static struct request_key key_for_agent(const struct hold *hold)
{
    return (struct request_key){hold->key.digest, cgroup_id(hold->agent->spec.cgroup), 0,
                                hold->key.agent};
}

static void leave_lasting_answer(const struct hold *hold, enum answer answer)
{
    const struct kernel *kernel = &core.kernel;
    const struct request_key agent = key_for_agent(hold);
    struct request_key process = hold->key;

    process.tid = hold->pid | ANY_THREAD;
    if (hold->budget.agent && answer == ANSWER_DENY) {
        (void)request_answer(kernel, &process, ANSWER_DENY, boot_ns() + BUDGET_REFUSAL_NS);
        (void)request_answer(kernel, &agent, ANSWER_DENY, boot_ns() + BUDGET_REFUSAL_FOR_AGENT_NS);
    } else if (hold->together && answer != ANSWER_PENDING) {
        (void)request_answer(kernel, &process,
                             answer == ANSWER_DENY ? ANSWER_DENY : ANSWER_STANDING,
                             boot_ns() + TOGETHER_NS);
    } else if (hold->for_destination && answer == ANSWER_ONCE) {
        (void)request_answer(kernel, &process, ANSWER_STANDING, FOR_AGENT);
    } else if (hold->for_destination && answer == ANSWER_DENY) {
        (void)request_answer(kernel, &process, ANSWER_DENY, boot_ns() + REFUSAL_NS);
    } else if (answer != ANSWER_PENDING && has_threads(hold->pid)) {
        process.tid = hold->pid | LATE_THREADS;
        (void)request_answer(kernel, &process, answer, boot_ns() + LATE_THREADS_NS);
    }
}

/* With ANSWER_PENDING the requests are forgotten, so a call that restarts is judged afresh. */
static void release(struct hold *hold, enum answer answer)
{
    struct request_key key = hold->key;

    core_beat(); /* thawing is slow, and there may be many to release */
    TAILQ_REMOVE(&holds, hold, link);
    hold->agent->waiting--;
    if (!hold->is_approved)
        hold_tell_of_end(hold, answer == ANSWER_ONCE);
    __sync_fetch_and_and(&core.kernel.agents[hold->agent->index].asks, ~ASKS_BARRED);
    buf_foreach(u32, tid, &hold->threads) {
        key.tid = *tid;
        if (answer == ANSWER_PENDING)
            request_forget(&core.kernel, &key);
        else
            (void)request_answer(&core.kernel, &key, answer,
                                 boot_ns() + hold->timeout_ns + COLLECTION_NS);
    }
    if (hold->gate)
        client_send(hold->gate, json_pack("{sI sb}", "answered", (json_int_t)hold->id, "allow",
                                          answer == ANSWER_ONCE));
    else
        leave_lasting_answer(hold, answer);
    answers_expect();
    if (hold->pidfd >= 0 && !hold->spins && !has_sibling(hold))
        thaw_process(hold->freezer, hold->pidfd);
    release_source(&hold->timer);
    release_source(&hold->death);
    close_fd(&hold->pidfd);
    buf_done(&hold->description);
    buf_done(&hold->unmasked);
    buf_done(&hold->question);
    free(hold->notice);
    buf_done(&hold->threads);
    free(hold->freezer);
    free(hold);
}

static void refuse(struct hold *hold, const char *reason, enum answer answer)
{
    if (hold->is_approved) {
        release(hold, ANSWER_ONCE);
        return;
    }
    record_answer(hold, verdict_names[VERDICT_DENY], reason, NULL, NULL);
    release(hold, answer);
}

static int on_death(sd_event_source *source, int fd, uint32_t events, void *hold)
{
    refuse(hold, "withdrawn", ANSWER_PENDING);
    return 0;
}

/* This and the child that tells the process are most of what an ask costs. */
static void freeze(struct hold *hold)
{
    hold->spins = false;
    hold->freezer = freeze_process(hold->pid, hold->pidfd);
    if (!hold->freezer)
        request_label(&core.kernel, &hold->key, hold->id, true);
    hold_tell_process(hold);
}

bool holds_freeze_next(void)
{
    list_foreach(hold, &holds) {
        if (hold->spins) {
            freeze(hold);
            return true;
        }
    }
    return false;
}

bool holds_join(const struct event *event)
{
    list_foreach(hold, &holds) {
        if (!is_process(hold, (pid_t)event->pid, event->started_ns))
            continue;
        if (hold->spins)
            freeze(hold);
        if (hold->key.digest == event->digest) {
            const struct request_key key = request_of(event);

            buf_put(&hold->threads, &event->tid, sizeof(event->tid));
            request_label(&core.kernel, &key, hold->id, !hold->freezer);
            return true;
        }
    }
    return false;
}

bool holds_turn_away(const struct event *event)
{
    const struct attachment *agent = attachment_at(event->agent);
    const struct request_key key = request_of(event);

    if (!agent || agent->waiting < MAX_PENDING_PER_AGENT)
        return false;
    __sync_fetch_and_or(&core.kernel.agents[agent->index].asks, ASKS_BARRED);
    request_forget(&core.kernel, &key);
    return true;
}

/* With SEVERAL, more layers than the deciding one may ask. */
static uid_t find_decider(const struct attachment *agent, uid_t owner, bool several)
{
    for (const struct attachment *layer = agent; several && layer; layer = attachment_parent(layer))
        if (layer->spec.owner != owner)
            return 0;
    return owner;
}

static int on_timer(sd_event_source *source, uint64_t now, void *data)
{
    struct hold *hold = data;

    if (EXCHANGE(hold->is_public, true) ||
        sd_event_source_set_time(source, hold->deadline_ns / 1000) < 0 ||
        sd_event_source_set_enabled(source, SD_EVENT_ONESHOT) < 0) {
        refuse(hold, "timeout", ANSWER_DENY);
        return 0;
    }
    hold_tell_process(hold);
    hold_tell_people(hold);
    return 0;
}

static bool start_timer(struct hold *hold)
{
    const u64 due_ns = hold->is_public ? hold->deadline_ns : boot_ns() + RUNNERS_START_NS;

    return !hold->threads.failed && !hold->description.failed && !hold->unmasked.failed &&
           sd_event_add_time(core.loop, &hold->timer, CLOCK_BOOTTIME, due_ns / 1000, 1000, on_timer,
                             hold) >= 0;
}

static void hold_at_gate(struct hold *hold)
{
    if (hold->agent->waiting > MAX_PENDING_PER_AGENT || !start_timer(hold))
        refuse(hold, "too-many-waiting", ANSWER_DENY);
    else
        hold_announce(hold);
}

/* One that found no daemon to ask has given up by itself. */
static void hold_process(struct hold *hold)
{
    auto_close int pidfd = open_pidfd(hold->pid);

    if (!request_is_pending(&core.kernel, &hold->key) || pidfd < 0 ||
        !process_is(hold->pid, hold->key.started_ns) || hold->agent->removed_ns) {
        refuse(hold, "withdrawn", ANSWER_PENDING);
    } else if (!start_timer(hold) ||
               sd_event_add_io(core.loop, &hold->death, pidfd, EPOLLIN, on_death, hold) < 0) {
        refuse(hold, "too-many-waiting", ANSWER_DENY);
    } else {
        request_label(&core.kernel, &hold->key, hold->id, false);
        stranded_insure();
        hold->pidfd = TAKE_FD(pidfd);
        hold->spins = hold->agent->waiting > FROZEN_AT_ONCE && !has_sibling(hold);
        if (hold->spins)
            core_poll_soon();
        else
            freeze(hold);
        hold_announce(hold);
    }
}

void holds_add(const struct call *call, u64 id)
{
    const struct wait *wait = call->wait;
    const u64 timeout_ns = call->policy ? call->policy->header.approval_ns : 0;
    struct hold *hold = malloc(sizeof(*hold));

    if (!hold)
        out_of_memory();
    *hold = (struct hold){
        .agent = call->agent,
        .gate = wait->gate,
        .decider = find_decider(call->agent, call->layer->spec.owner, wait->several_ask),
        .id = id,
        .is_offer = call->is_offer,
        .rule = name_id(call->decision.rule),
        .target = name_id(call->decision.target),
        .is_public = !call->agent->runner || wait->gate || call->decision.op == OP_EXEC,
        .key = wait->key,
        .pid = wait->pid,
        .for_destination = wait->for_destination,
        .together = wait->together,
        .pidfd = -EBADF,
        .timeout_ns = timeout_ns ?: DEFAULT_APPROVAL_NS};
    hold->deadline_ns = boot_ns() + hold->timeout_ns;
    if (call->decision.over_budget)
        hold->budget = (struct spending_key){call->layer->serial, name_id(call->decision.rule)};
    hold_describe(hold, call);
    if (!wait->gate)
        buf_put(&hold->threads, &wait->key.tid, sizeof(wait->key.tid));
    TAILQ_INSERT_TAIL(&holds, hold, link);
    hold->agent->waiting++;
    if (wait->gate)
        hold_at_gate(hold);
    else
        hold_process(hold);
}

void holds_withdraw_gate(const struct client *gate, u64 id)
{
    list_foreach(hold, &holds)
        if (hold->gate == gate && (!id || hold->id == id))
            refuse(hold, "withdrawn", ANSWER_PENDING);
}

void holds_withdraw_thread(const struct event *event)
{
    list_foreach(hold, &holds)
        if (hold->threads.size == sizeof(u32) &&
            *(const u32 *)(const void *)hold->threads.data == event->tid)
            refuse(hold, "withdrawn", ANSWER_PENDING);
}

/* The process moves only once its approval is on the disk. */
static int approve(struct hold *hold, const struct peer *peer, const struct reply *reply,
                   bool first, struct error *error)
{
    int r = log_flush(&core.log, false);

    if (r < 0)
        return fail(error, r, "nothing can be approved while the log cannot be written: %m");
    record_answer(hold, verdict_names[VERDICT_ALLOW], NULL, peer, reply);
    r = log_flush(&core.log, true);
    if (r < 0) {
        refuse(hold, "log-failed", ANSWER_DENY);
        return fail(error, r, "the approval could not be recorded, so the call was denied: %m");
    }
    if (hold->is_offer && hold->agent->runner) {
        hold->is_approved = hold->is_public = true;
        (void)sd_event_source_set_time(hold->timer, (boot_ns() + OFFER_NS) / 1000);
        hold_tell_of_end(hold, true);
        return 0;
    }
    hold->for_destination &= reply->duration_ns == FOR_ONCE;
    if (hold->budget.agent && first)
        budget_renew(&core.kernel, hold->budget.agent, hold->budget.budget);
    release(hold, hold->budget.agent ? ANSWER_PENDING : ANSWER_ONCE);
    return 0;
}

static int settle(struct hold *hold, const struct peer *peer, const struct reply *reply, bool first,
                  struct error *error)
{
    if (reply->allow)
        return approve(hold, peer, reply, first, error);
    record_answer(hold, verdict_names[VERDICT_DENY], NULL, peer, reply);
    release(hold, ANSWER_DENY);
    return 0;
}

/* An answer for a while, or about a budget, is for the others that wait on the same thing too. */
static int settle_alike(struct hold *hold, const struct peer *peer, const struct reply *reply,
                        struct error *error)
{
    const struct request_key key = key_for_agent(hold);
    const bool stands = reply->allow && reply->duration_ns != FOR_ONCE,
               shared = stands || hold->budget.agent;
    /* Born expired, so that its place is certain before the approval is recorded. */
    int r = stands ? request_answer(&core.kernel, &key, ANSWER_STANDING, 0) : 0;

    answers_expect();
    if (r < 0)
        return fail(error, r, "over the limit of %d waiting calls and standing answers",
                    MAX_PENDING);
    if ((r = settle(hold, peer, reply, true, error)) < 0 || !shared)
        return r;
    if (stands)
        (void)request_answer(&core.kernel, &key, ANSWER_STANDING,
                             reply->duration_ns == FOR_AGENT ? FOR_AGENT
                                                             : boot_ns() + reply->duration_ns);
    list_foreach(other, &holds)
        if (r == 0 && !other->is_approved && hold_is_for(other, &key))
            r = settle(other, peer, reply, false, error);
    return r;
}

int holds_answer(const struct peer *peer, const struct reply *reply, struct error *error)
{
    list_foreach(hold, &holds) {
        if (hold->id != reply->id || !hold_is_visible(hold, peer))
            continue;
        if (!hold_may_be_answered_by(hold, peer))
            return fail(error, -EPERM, "answering call %llu needs root or the group agbpf-approve",
                        reply->id);
        if (hold->gate || request_is_pending(&core.kernel, &hold->key))
            return settle_alike(hold, peer, reply, error);
        refuse(hold, "withdrawn", ANSWER_PENDING);
    }
    return fail(error, -EINVAL,
                "no call with the id %llu is waiting; it may have been answered or timed out",
                reply->id);
}

/* Nothing is approved, so the agent's owner may do this whoever decides. */
int holds_stage(const struct peer *peer, u64 id, struct error *error)
{
    list_foreach(hold, &holds) {
        if (hold->id == id && !hold->gate && peer_owns(peer, hold->agent->spec.owner)) {
            refuse(hold, "staged", ANSWER_PENDING);
            return 0;
        }
    }
    return fail(error, -EINVAL, "no call with the id %llu is waiting", id);
}

void holds_reset(const struct attachment *agent, const char *reason)
{
    list_foreach(hold, &holds)
        if (is_within(hold->agent->spec.cgroup, agent->spec.cgroup))
            refuse(hold, reason, ANSWER_PENDING);
    answers_void(agent);
}

void holds_deny_all(const char *reason)
{
    list_foreach(hold, &holds)
        refuse(hold, reason, ANSWER_DENY);
}

void holds_sweep(void)
{
    list_foreach(hold, &holds)
        if (!hold->gate && !request_is_pending(&core.kernel, &hold->key))
            refuse(hold, "withdrawn", ANSWER_PENDING);
}
