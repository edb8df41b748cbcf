// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* A memo keeps a step's result for when the same step comes again. Each belongs to one work slot,
 * and so needs no lock. Only the first slots have any. Whatever an agent chooses is compared in
 * full. */
#pragma once

#include "core/work.h"

#define SLOTS_WITH_MEMOS 64

static __always_inline bool has_memos(const struct work *work)
{
    return work->index < SLOTS_WITH_MEMOS;
}

#define memos_of(work, all) (all)[known_below((work)->index, SLOTS_WITH_MEMOS)]

static __always_inline u64 word_at(const u8 *bytes)
{
    barrier_var(bytes); /* or it would be loaded a byte at a time */
    return *(const u64 *)bytes;
}

/* SIZE is at least a word, and at most the constant MAX. */
static __always_inline bool is_same_text(const u8 *one, const u8 *other, u64 size, const u64 max)
{
    u64 last = at_most(size - sizeof(u64), max - sizeof(u64));

    if (word_at(one + last) != word_at(other + last))
        return false;
    for (u64 at = 0; at < max && at < last; at += sizeof(u64)) {
        if (word_at(one + at) != word_at(other + at))
            return false;
        barrier_var(last);
    }
    return true;
}
