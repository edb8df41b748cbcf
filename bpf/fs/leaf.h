// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/*
 * Running the automata over the last name of a path.
 *
 * A pattern with "**" needs every byte of every name, and most names come again and again. So
 * results are remembered. One depends only on the table, the states and the name, and all of those
 * are compared in full: nothing that happens to a file can outdate it, and no name can pass for
 * another.
 */
#pragma once

#include "fs/cache.h"

/* Two states in one word: the anchored automaton's, and from this bit on the floating one's. */
#define FLOATING_SHIFT 24

#define MEMO_BITS 11
#define MEMO_WORDS 4
#define QUESTION_IS_WHOLE (1ULL << 48)

struct memo {
    u64 sequence; /* odd while it is being written */
    u64 question; /* the generation, and all that is known of the name but its bytes */
    u64 states;
    u64 name[MEMO_WORDS];
    u64 result;
};

extern struct memo leaf_memos[1 << MEMO_BITS];

/* As pass_leaf(), by feeding each byte. The result is left in MEMO, unless that is NULL. */
u64 feed_and_remember(const struct lookup *lookup, u64 question, u64 states, struct memo *memo);

static __always_inline bool recall(const struct memo *memo, u64 question, u64 states,
                                   const u64 *name, u64 *ret)
{
    const u64 sequence = *(const volatile u64 *)&memo->sequence;

    memory_barrier();
    if (sequence % 2 || memo->question != question || memo->states != states)
        return false;
#pragma unroll
    for (u32 i = 0; i < MEMO_WORDS; i++)
        if (memo->name[i] != name[i])
            return false;
    *ret = memo->result;
    memory_barrier();
    return *(const volatile u64 *)&memo->sequence == sequence;
}

/* Feeds the name and, for a directory, its slash; then if WHOLE, the NUL. Returns the new states,
 * with CELL_RESTRICTS_READ and CELL_GRANTS_READ if any cell on the way had them. */
static __always_inline u64 pass_leaf(struct lookup *lookup, u32 generation, u64 states, bool whole)
{
    const u64 size = lookup->size, *name = (const u64 *)lookup->name;
    const u64 question =
        generation | size << 32 | (u64)lookup->is_directory << 40 | (whole ? QUESTION_IS_WHOLE : 0);
    u64 place = question + states, result = 0;

    if (size > MEMO_WORDS * sizeof(u64))
        return feed_and_remember(lookup, question, states, NULL);

    /* A name is copied by words, and with whatever followed it in the last. */
    u64 *end = (u64 *)&lookup->name[size];
    barrier_var(end); /* or it would be stored a byte at a time */
    *end = 0;
    barrier();
#pragma unroll
    for (u32 i = 0; i < MEMO_WORDS; i++)
        place = (place + name[i]) * GOLDEN_RATIO;

    struct memo *memo = &leaf_memos[place >> (64 - MEMO_BITS)];
    return recall(memo, question, states, name, &result)
               ? result
               : feed_and_remember(lookup, question, states, memo);
}
