// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* Any failure here sets scan.failed, which turns the layer's ruling into FLOOR_FAULT. */
#include "core/automaton.h"

#define BYTES_PER_TURN 16
#define MASKS_PER_TURN 4
/* Each byte may end in a list of the greatest length. */
#define TURNS_PER_BYTE (AUTOMATA * (MOVE_LIST_MAX / MASKS_PER_TURN))

_Static_assert((MAX_PATH_BYTES + 4) * TURNS_PER_BYTE <= 1 << 23, "bpf_loop() would not run at all");

static __always_inline int scan_failed(struct work *work)
{
    work->scan.failed = true;
    return 1;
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

static __always_inline const struct table_page *page_at(void *pages, u32 number)
{
    return pages ? map_entry(pages, number) : NULL;
}

/* Leaves no list once it has taken the last pair. */
static __always_inline int take_chain(struct work *work)
{
    struct scan *scan = &work->scan;
    const struct table_page *page =
        page_at(table_map(work->call.generation), scan->list / PAGE_CELLS);

    if (!page)
        return 1;

    const u64 lacking = page->cells[scan->list % PAGE_CELLS] & ~scan->have;
    const u64 value = page->cells[(scan->list + 1) % PAGE_CELLS];
    scan_matches(work, scan->into)->words[value / 64 % MATCH_WORDS] |= is_zero(lacking)
                                                                       << value % 64;
    scan->list = value & LIST_END ? 0 : scan->list + 2;
    return !scan->list;
}

DEFINE_LOOP(take_chains, take_chain)

VERIFIED_ONCE int match_chains(struct work *work, u32 list, u64 have)
{
    if (!work)
        return 1;
    work->scan.list = list;
    work->scan.have = have;
    take_chains(work, LIST_MAX);
    work->scan.failed |= work->scan.list;
    return 0;
}

/* ORs the next masks of what has just matched into the words that their values name. */
static __always_inline int take_matches(struct work *work, void *pages)
{
    const u32 list = work->scan.list;
    const struct table_page *page = page_at(pages, list / PAGE_CELLS);
    u64 *words = scan_matches(work, work->scan.into)->words;

    if (!page)
        return scan_failed(work);
    for (u32 i = 0; i < MASKS_PER_TURN; i++) {
        const u64 value = page->cells[(list + 2 * i + 1) % PAGE_CELLS];

        take_pair(words, page->cells[(list + 2 * i) % PAGE_CELLS], value);
        if (value & LIST_END)
            return work->scan.list = 0;
    }
    work->scan.list += 2 * MASKS_PER_TURN;
    return 0;
}

#define CELL_LIST_AND_ROW ((u64)STATE_ROW << CELL_LIST_SHIFT | STATE_ROW)

/* The turn ends at a match, at a row on another page, and at a page's first, as STATE_DEAD is. */
static __always_inline int feed_some(struct work *work, void *pages)
{
    struct scan *scan = &work->scan;
    u64 cell = scan->states[scan->automaton % AUTOMATA];
    const u64 second_row = state_page(cell) * PAGE_CELLS + 1;
    const struct table_page *page = page_at(pages, state_page(cell));
    const u8 *bytes = input_at(work, scan->offset);
    u64 count = at_most(scan->end - scan->offset, BYTES_PER_TURN), done = 0;

    if (!page)
        return scan_failed(work);
    while (done < count) {
        cell = automaton_step(page, cell, bytes[done++]);
        if ((cell & CELL_LIST_AND_ROW) - second_row >= PAGE_CELLS - 1)
            break;
        barrier_var(count); /* or the test would be for equality, which bounds nothing */
    }
    scan->offset += done;
    barrier();
    scan->states[scan->automaton % AUTOMATA] = cell_state(cell);
    scan->list = cell_list(cell);
    return 0;
}

static __always_inline bool is_dead(const struct scan *scan)
{
    return scan->states[scan->automaton % AUTOMATA] == STATE_DEAD;
}

/* The automata take the input in turn. */
static __always_inline int feed_turn(struct work *work)
{
    struct scan *scan = &work->scan;
    void *pages = table_map(work->call.generation);

    if (!scan->list && !is_dead(scan) && feed_some(work, pages))
        return 1;
    barrier();
    if (scan->list && take_matches(work, pages))
        return 1;
    barrier();
    if (scan->list || (!is_dead(scan) && scan->offset != scan->end))
        return 0;
    scan->offset = scan->start;
    return ++scan->automaton == AUTOMATA || scan->states[FLOATING] == STATE_DEAD;
}

DEFINE_LOOP(feed_all, feed_turn)

VERIFIED_ONCE int match_feed(struct work *work, u32 offset, u32 size)
{
    if (!work)
        return 1;
    struct scan *scan = &work->scan;

    scan->start = scan->offset = offset;
    scan->end = offset + size;
    scan->automaton = scan->list = 0;
    feed_all(work, size * TURNS_PER_BYTE);
    scan->failed |= scan->list;
    return 0;
}
