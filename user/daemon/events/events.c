// SPDX-License-Identifier: Apache-2.0
#include "daemon/events/events.h"

#include "base/time.h"
#include "daemon/agents/agent_records.h"
#include "daemon/agents/binding.h"
#include "daemon/agents/dns_files.h"
#include "daemon/agents/pod_names.h"
#include "daemon/agents/processes.h"
#include "daemon/agents/quota.h"
#include "daemon/core/ledger.h"
#include "daemon/core/records.h"
#include "daemon/events/fold.h"
#include "daemon/events/holds.h"
#include "daemon/events/kernel_calls.h"
#include "daemon/events/reviews.h"

#define BATCH_EVENTS 512
#define BATCH_NS (NSEC_PER_SEC / 10)
#define EVENTS_PER_LOOK 32 /* at the clock */

void (*on_gateway_wanted)(const struct event *event);

static void record_mark(const struct event *event)
{
    json_auto_t *name = policy_mark_name(policy_of_generation(event->generation), event->detail);
    const struct attachment *agent = attachment_at(event->agent);
    auto_buf struct buf process = {};

    put_process(&process, event);

    struct buf *out = record_begin("agent", event->time_ns);
    put_text_member(out, "agent", agent ? agent->spec.name : "unknown");
    put_pod_members(out, agent);
    put_container(out, agent, event);
    put_text_member(out, "event", "marked");
    put_text_member(out, "mark", json_string_value(name) ?: "");
    put_raw_member(out, "process", process.failed ? "null" : buf_text(&process));
    record_end(agent, 1);
}

void events_handle(const struct event *event)
{
    static void (*const notices[])(const struct event *) = {[EVENT_SURVEY] = dns_files_on_request,
                                                            [EVENT_MARK] = record_mark,
                                                            [EVENT_REVIEW] = review_rename,
                                                            [EVENT_COVERAGE] =
                                                                bindings_keep_covered};

    if (event->type == EVENT_GATEWAY) {
        if (on_gateway_wanted)
            on_gateway_wanted(event);
        return;
    }
    if (event->type < COUNT_OF(notices) && notices[event->type]) {
        notices[event->type](event);
        return;
    }

    const bool decides =
        event->type == EVENT_DECISION &&
        !((event->flags & EVENT_HELD) && (holds_join(event) || holds_turn_away(event)));
    ledger_borrow(decides ? event->count : 0);
    fold_settle_by(event);
    if (decides)
        fold_or_record(event);
    if (event->type == EVENT_EXISTED)
        holds_withdraw_thread(event);
    else if (event->type != EVENT_DECISION || (event->flags & EVENT_RUNS))
        processes_update(event);
}

int events_open(struct error *error)
{
    const int r = ring_open(&core.ring, &core.kernel);

    return r < 0 ? fail(error, r, "cannot map the kernel's event ring: %m") : 0;
}

/* Events stay in the ring until their records are written. A batch is bounded in time as well,
 * since an ask costs a thousand times what a refusal does, and more on a busy host. */
static enum activity take_batch(void)
{
    const u64 deadline_ns = boot_ns() + BATCH_NS;
    enum activity activity = RING_IDLE;

    for (size_t taken = 1; activity != RING_BACKLOG && !core_is_stalled(); taken++) {
        const struct event *event = ring_next(&core.ring);

        if (!event)
            break;
        events_handle(event);

        const bool is_late = (taken % EVENTS_PER_LOOK == 0 || (event->flags & EVENT_HELD)) &&
                             boot_ns() > deadline_ns;
        activity = is_late || taken == BATCH_EVENTS ? RING_BACKLOG : RING_ACTIVE;
    }
    records_flush(false);
    core_beat();
    return activity;
}

enum activity events_poll(void)
{
    const enum activity activity = take_batch();

    return activity != RING_BACKLOG && fold_settle_at(boot_ns()) ? RING_ACTIVE : activity;
}

void events_catch_up(void)
{
    const u64 end = __atomic_load_n(core.ring.producer, __ATOMIC_ACQUIRE);

    while (take_batch() == RING_BACKLOG && core.ring.position < end) {
    }
    (void)fold_settle_at(~0ULL);
    events_collect_counts();
}

static void collect_probes(u32 index)
{
    struct agent *agent = &core.kernel.agents[index];

    for (struct probe *probe = agent->probes; probe < agent->probes + PROBE_SLOTS; probe++) {
        const struct event event = {.time_ns = probe->sent_ns,
                                    .detail = probe->detail,
                                    .agent = index,
                                    .generation = agent->generation,
                                    .count = ledger_collect(probe->count),
                                    .rule = RULE_FLOOR(probe->floor),
                                    .flags = EVENT_PROBE,
                                    .call = probe->call,
                                    .op = OP_SYSTEM,
                                    .verdict = VERDICT_DENY};

        if (event.count)
            kernel_call_settle(&event);
    }
}

void events_collect_counts(void)
{
    /* While the disk fails they are safer where they are. */
    for (u32 i = 0; i < MAX_AGENTS && !core.log.failure; i++) {
        if (attachment_at(i)) {
            record_gap(attachment_at(i), "ring-full", ledger_collect(core.kernel.agents[i].lost));
            collect_probes(i);
        }
    }
    quota_review();
    if (core.log.failure)
        return;

    const u64 dropped = EXCHANGE(core.log.dropped, 0);
    ledger_borrow(dropped);
    record_gap(NULL, "log-unwritable", dropped);
    /* These would not have been records, so they are no gap; later ones may say `inferred`. */
    if (__atomic_exchange_n(&core.kernel.control->lost_lineage, 0, __ATOMIC_SEQ_CST))
        record_daemon("lineage-lost", "ring-full");
}
