// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/*
 * A pattern with "**" needs every byte of every name, and most names come again and again. So
 * results are remembered. One depends only on the table, the states and the name, and all of those
 * are compared in full: nothing that happens to a file can outdate it, and no name can pass for
 * another.
 */
#include "fs/leaf.h"

#define MEMO_BITS 11
#define MEMO_WORDS 4

struct memo {
    u64 sequence; /* odd while it is being written */
    u64 question; /* the generation, and all that is known of the name but its bytes */
    u64 states;
    u64 name[MEMO_WORDS];
    u64 result;
};

static struct memo memos[1 << MEMO_BITS];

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

static __always_inline bool recall(const struct memo *memo, u64 question, u64 states,
                                   const u64 *name, u64 *ret)
{
    const u64 sequence = *(const volatile u64 *)&memo->sequence;

    memory_barrier();

    u64 differences = sequence % 2 | (memo->question ^ question) | (memo->states ^ states);
#pragma unroll
    for (u32 i = 0; i < MEMO_WORDS; i++)
        differences |= memo->name[i] ^ name[i];
    *ret = memo->result;
    memory_barrier();
    return !(differences | (*(const volatile u64 *)&memo->sequence ^ sequence));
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

VERIFIED_ONCE u64 pass_leaf(struct lookup *lookup, u32 generation, u64 states, u32 whole)
{
    if (!lookup)
        return CELL_RESTRICTS_READ;
    const u64 size = lookup->size, *name = (const u64 *)lookup->name;
    const u64 question =
        generation | size << 32 | (u64)lookup->is_directory << 40 | (u64)whole << 48;
    u64 place = question + states, result = 0;

    if (size > MEMO_WORDS * sizeof(u64))
        return feed_both(lookup, generation, states, whole);
    /* A name is copied by words, and with whatever followed it in the last. */
    *(volatile u64 *)&lookup->name[at_most(size, MEMO_WORDS * sizeof(u64))] = 0;
    barrier();
#pragma unroll
    for (u32 i = 0; i < MEMO_WORDS; i++)
        place = (place + name[i]) * GOLDEN_RATIO;

    struct memo *memo = &memos[place >> (64 - MEMO_BITS)];
    if (recall(memo, question, states, name, &result))
        return result;
    result = feed_both(lookup, generation, states, whole);
    remember(memo, question, states, name, result);
    return result;
}
