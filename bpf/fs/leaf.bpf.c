// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
#include "fs/leaf.h"

struct memo leaf_memos[1 << MEMO_BITS];

struct feeding {
    void *pages;
    const struct table_page *page;
    u32 first_row; /* of that page */
    u32 state;
    u64 met;
};

/* Returns false once no further byte of a name can matter. */
static __always_inline bool feed_byte(struct feeding *feeding, u8 byte, bool ends_name)
{
    /* An idle state fails this test too. */
    if ((feeding->state ^ feeding->first_row) >= PAGE_CELLS) {
        if ((feeding->state & STATE_IDLE) && !ends_name)
            return false;
        feeding->first_row = state_page(feeding->state) * PAGE_CELLS;
        feeding->page = map_entry(feeding->pages, state_page(feeding->state));
    }

    const u64 cell =
        feeding->page ? automaton_step(feeding->page, feeding->state, byte) : CELL_RESTRICTS_READ;
    feeding->state = cell_state(cell);
    feeding->met |= cell;
    return feeding->state != STATE_DEAD;
}

/* For one automaton. */
VERIFIED_ONCE u64 feed_leaf(const struct lookup *lookup, u32 generation, u32 state, u32 whole)
{
    struct feeding feeding = {table_map(generation), NULL, ~0U, state, 0};

    if (!lookup || !feeding.pages)
        return CELL_RESTRICTS_READ;
    for (u32 i = 0; i < LEAF_BYTES && i < lookup->size; i++)
        if (!feed_byte(&feeding, lookup->name[i], false))
            break;
    if (lookup->is_directory && feeding.state != STATE_DEAD)
        feed_byte(&feeding, '/', true);
    if (whole && feeding.state != STATE_DEAD)
        feed_byte(&feeding, '\0', true);
    return feeding.state | (feeding.met & (CELL_RESTRICTS_READ | CELL_GRANTS_READ));
}

static __always_inline u64 feed_both(const struct lookup *lookup, u32 generation, u64 states,
                                     u32 whole)
{
    u64 result = 0;

#pragma unroll
    for (u32 shift = 0; shift < AUTOMATA * FLOATING_SHIFT; shift += FLOATING_SHIFT) {
        const u32 state = cell_state(states >> shift);
        const u64 fed = state == STATE_DEAD ? state : feed_leaf(lookup, generation, state, whole);

        result |= (fed ^ cell_state(fed)) | (u64)cell_state(fed) << shift;
    }
    return result;
}

static __always_inline void remember(struct memo *memo, u64 question, u64 states, const u64 *name,
                                     u64 result)
{
    const u64 even = *(const volatile u64 *)&memo->sequence & ~1ULL;

    if (__sync_val_compare_and_swap(&memo->sequence, even, even + 1) != even)
        return;
    memo->question = question;
    memo->states = states;
    __builtin_memcpy(memo->name, name, sizeof(memo->name));
    memo->result = result;
    __sync_lock_test_and_set(&memo->sequence, even + 2);
}

VERIFIED_ONCE u64 feed_and_remember(const struct lookup *lookup, u64 question, u64 states,
                                    struct memo *memo)
{
    const u64 result = feed_both(lookup, (u32)question, states, question / QUESTION_IS_WHOLE);

    if (lookup && memo)
        remember(memo, question, states, (const u64 *)lookup->name, result);
    return result;
}
