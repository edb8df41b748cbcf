// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
#include "core/work.h"

static __always_inline void clear_decision(struct work *work, u32 agent)
{
    __builtin_memset(&work->call, 0, sizeof(work->call));
    __builtin_memset(&work->event, 0, sizeof(work->event));
    work->call.agent = agent;
    work->scan.failed = false;
}

VERIFIED_ONCE int begin_decision(struct work *work, u32 agent)
{
    if (work)
        clear_decision(work, agent);
    return 0;
}

VERIFIED_ONCE int try_work_slot(u32 index, u32 agent)
{
    struct work *work = map_entry(&work_slots, index);

    if (!work || __sync_val_compare_and_swap(&work->busy, 0, 1) != 0)
        return 0;
    work->index = index;
    clear_decision(work, agent);
    return 1;
}

static __always_inline u32 slot_count(void)
{
    return ((const struct bpf_map *)&work_slots)->max_entries;
}

/* The first slots are one for each CPU, and for any agent. */
static __always_inline u32 cpu_count(void)
{
    return (slot_count() - WORK_SLOTS) / WORK_SLOTS_PER_CPU;
}

/* An agent may use only half of the rest, and each has another half. So one that takes all it can
 * leaves every other half of its own, and nothing has to be counted. */
static __always_inline bool is_open_to(u32 index, u32 agent)
{
    const u64 pair = mix(mix(mix(0, agent), index / 2), 0);

    return index >= cpu_count() && (pair >> 63) == index % 2;
}

static long claim_turn(u32 turn, u32 *agent)
{
    return is_open_to(turn, *agent) ? is_nonzero(try_work_slot(turn, *agent)) : 0;
}

/* The index of a slot that is now the caller's, or one past the end. */
VERIFIED_ONCE int claim_work_slot(u32 agent)
{
    const u32 first = bpf_get_smp_processor_id() % cpu_count();

    if (try_work_slot(first, agent))
        return first;
    /* The loop returns how many turns it made. It makes the last only if no slot is free. */
    return bpf_loop(slot_count() + 1, claim_turn, &agent, 0) - 1;
}
