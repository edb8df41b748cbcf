// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* Any failure here sets scan.failed, which turns the layer's ruling into FLOOR_FAULT. */
#include "automaton.h"

#define BYTES_PER_TURN 16

static __always_inline int scan_failed(struct work *work)
{
    work->scan.failed = true;
    return 1;
}

static __always_inline struct matches *scan_matches(struct work *work, u32 into)
{
    return &work->matches[at_most(into, MATCH_ARRAYS - 1)];
}

VERIFIED_ONCE int match_clear(struct work *work, u32 into)
{
    if (work)
        __builtin_memset(scan_matches(work, into), 0, sizeof(struct matches));
    return 0;
}

VERIFIED_ONCE int match_restart(struct work *work, u32 subject, u32 into)
{
    if (!work)
        return 1;
    const struct table_header *table = table_header(work->call.generation);
    if (!table)
        return scan_failed(work);

    const u32 *start = table->start[at_most(subject, SUBJECT_COUNT - 1)];
    work->scan.states[ANCHORED] = start[ANCHORED];
    work->scan.states[FLOATING] = start[FLOATING];
    work->scan.into = into;
    return 0;
}

/* With HAVE 0, ORs each mask of a list into the word that its value names. Otherwise sets the bit
 * that its value names, for each mask that HAVE contains. */
VERIFIED_ONCE int match_list(struct work *work, u32 list, u64 have)
{
    if (!work)
        return 1;
    void *pages = table_map(work->call.generation);
    const struct table_page *page = pages ? map_entry(pages, list / PAGE_CELLS) : NULL;
    if (!page)
        return scan_failed(work);

    u64 *words = scan_matches(work, work->scan.into)->words;
    for (u32 i = 0; i < LIST_MAX; i++) {
        const u64 mask = page->cells[(list + 2 * i) % PAGE_CELLS];
        const u64 value = page->cells[(list + 2 * i + 1) % PAGE_CELLS];

        if (!have)
            words[value % MATCH_WORDS] |= mask;
        else if ((have & mask) == mask)
            words[value / 64 % MATCH_WORDS] |= 1ULL << value % 64;
        if (value & LIST_END)
            return 0;
    }
    return scan_failed(work);
}

VERIFIED_ONCE int feed_some(struct work *work)
{
    if (!work)
        return 1;
    u32 *slot = &work->scan.states[work->scan.automaton % AUTOMATA];
    u32 state = *slot;
    const u32 page_number = state_page(state);
    void *pages = table_map(work->call.generation);
    const struct table_page *page = pages ? map_entry(pages, page_number) : NULL;
    if (!page)
        return scan_failed(work);

    const u8 *bytes = input_at(work, work->scan.offset);
    const u32 left = work->scan.end - work->scan.offset;
    u32 list = 0, done = 0;

    /* A match, or a row on another page, ends the turn. */
    while (done < BYTES_PER_TURN && done < left) {
        const u8 byte = bytes[done++];

        if ((state & STATE_IDLE) && byte != '/' && byte != '\0')
            continue;
        const u64 cell = automaton_step(page, state, byte);
        state = cell_state(cell);
        list = cell_list(cell);
        if (list || state == STATE_DEAD || state_page(state) != page_number)
            break;
    }
    *slot = state;
    work->scan.offset += done;
    work->scan.list = list;
    return state == STATE_DEAD || done == left;
}

static __always_inline int feed_turn(struct work *work)
{
    work->scan.list = 0;

    const int finished = feed_some(work);
    return (work->scan.list && match_list(work, work->scan.list, 0)) || finished;
}

DEFINE_LOOP(feed_all, feed_turn)

VERIFIED_ONCE int match_feed(struct work *work, u32 offset, u32 size)
{
    if (!work)
        return 1;
    work->scan.end = offset + size;
#pragma unroll
    for (u32 automaton = 0; automaton < AUTOMATA; automaton++) {
        if (work->scan.states[automaton] == STATE_DEAD)
            continue;
        work->scan.automaton = automaton;
        work->scan.offset = offset;
        feed_all(work, size); /* each turn takes at least a byte */
    }
    return 0;
}

/* Starts an input that is not a path. */
VERIFIED_ONCE int match_key(struct work *work, u32 subject, u32 into, u32 key)
{
    if (!work)
        return 1;
    work->input[INPUT_KEY] = key;
    match_restart(work, subject, into);
    return match_feed(work, INPUT_KEY, 1);
}
