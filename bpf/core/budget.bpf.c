// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
#include "core/budget.h"

#define SWAP_ATTEMPTS 8

/* Zeros, which would not fit the stack. */
static struct spending no_spending;

static __always_inline struct spending *spending_of(u32 serial, const struct budget *budget,
                                                    bool make)
{
    const struct spending_key key = {serial, budget->id};
    struct spending *found = bpf_map_lookup_elem(&spending, &key);

    if (found || !make)
        return found;
    bpf_map_update_elem(&spending, &key, &no_spending, BPF_NOEXIST);
    return bpf_map_lookup_elem(&spending, &key);
}

static __always_inline u32 slice_at(const struct budget *budget, u64 now)
{
    return now / (budget->window_ns / (BUDGET_SLICES - 1) + 1);
}

static __always_inline u64 count_spent(const struct spending *spent, u32 slice)
{
    u64 count = 0;

    for (u32 i = 0; i < BUDGET_SLICES; i++) {
        const u64 word = *(const volatile u64 *)&spent->slices[i];

        /* Another CPU may be a slice ahead. No branch, to spare the verifier. */
        u64 beyond = (u64)(u32)(slice + 1 - (word >> 32)) - BUDGET_SLICES - 1;

        barrier_var(beyond);
        count += (u32)word & (u64)((s64)beyond >> 63);
    }
    return count;
}

VERIFIED_ONCE int budget_is_spent(u32 serial, const struct budget *budget)
{
    const struct spending *spent = budget ? spending_of(serial, budget, false) : NULL;

    if (!budget || !spent)
        return false;

    const u64 now = bpf_ktime_get_boot_ns();
    return now < spent->stopped_until_ns ||
           count_spent(spent, slice_at(budget, now)) >= budget->allowance;
}

static __always_inline bool add_to_slice(u64 *word, u32 slice)
{
    for (u32 i = 0; i < SWAP_ATTEMPTS; i++) {
        const u64 old = *(volatile u64 *)word;

        if (old >> 32 == slice) {
            __sync_fetch_and_add(word, 1);
            return true;
        }
        if (__sync_val_compare_and_swap(word, old, (u64)slice << 32 | 1) == old)
            return true;
    }
    return false;
}

/* It counts first and looks afterwards, so of two that race at least one sees the other. */
VERIFIED_ONCE int budget_spend(u32 serial, const struct budget *budget, u32 beyond)
{
    struct spending *spent = budget ? spending_of(serial, budget, true) : NULL;

    if (!budget || !spent)
        return SPEND_FAILED;

    const u32 slice = slice_at(budget, bpf_ktime_get_boot_ns());
    u64 *word = &spent->slices[slice % BUDGET_SLICES];
    if (!add_to_slice(word, slice))
        return SPEND_FAILED;
    memory_barrier();
    if (beyond || count_spent(spent, slice) <= budget->allowance)
        return SPEND_DONE;
    __sync_fetch_and_add(word, -1);
    return SPEND_TOO_LATE;
}

VERIFIED_ONCE int budget_stop(u32 serial, const struct budget *budget, u64 extra_ns)
{
    struct spending *spent = budget ? spending_of(serial, budget, false) : NULL;

    if (budget && spent)
        spent->stopped_until_ns = bpf_ktime_get_boot_ns() + budget->window_ns + extra_ns;
    return 0;
}
