// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
#include "cache.h"

#include "automaton.h"

#define CACHE_ENTRIES 32768

/* How a file in the directory fares if its own name matches nothing. */
enum standing {
    STANDING_RESTRICTED,
    STANDING_UNCOVERED,
    STANDING_ALLOWED
};

/* Entries are written with no lock. `check` covers the key and every field, so a torn entry, like
 * another key's, fails it. */
struct entry {
    u64 check;
    u64 states;    /* both automata's, and the standing above them */
    u64 sequences; /* when the path was last known to be right */
    u64 print;     /* of the walk, which proves it right again after they have moved */
};

MAP(cache, ARRAY, CACHE_ENTRIES, u32, struct entry, 0);

static __always_inline u64 entry_check(u64 key, const struct entry *entry)
{
    return mix(mix(mix(key, entry->states), entry->sequences), entry->print);
}

static __always_inline u64 directory_standing(const struct work *work,
                                              const struct table_header *table)
{
    const struct rule_masks *masks = &table->rules[KIND_FILE];
    u64 restricting = 0, allowing = 0;

#pragma unroll
    for (u32 i = 0; i < RULE_WORDS; i++) {
        const u64 rules = covering_rules(table, &work->matches[MATCH_TARGET], OP_READ, i);

        restricting |= rules & ~masks->action[VERDICT_ALLOW][i];
        allowing |= rules & ~masks->conditional[i];
    }
    if (restricting)
        return STANDING_RESTRICTED;
    return allowing || table->defaults[OP_READ] == VERDICT_ALLOW ? STANDING_ALLOWED
                                                                 : STANDING_UNCOVERED;
}

/* Brings ENTRY up to date: by its print if it is KNOWN and nothing on its path has moved, and
 * otherwise by matching the path. */
VERIFIED_ONCE int refresh_entry(const struct lookup *lookup, u32 generation, struct entry *entry,
                                u32 known)
{
    auto_work struct work *work = work_claim(0);
    const struct table_header *table = table_header(generation);

    if (!lookup || !entry || !work || !table)
        return false;
    entry->sequences = lookup->sequences;
    if (known && !walk_print(work, lookup->mount, lookup->parent) &&
        work->walk.print == entry->print)
        return true;

    struct name *path = &work->call.target;
    if (walk_name(work, path, INPUT_TARGET, lookup->mount, lookup->parent, 0))
        return false;
    name_set_mode(work, path, S_IFDIR);
    work->call.generation = generation;
    match_clear(work, MATCH_TARGET);
    match_restart(work, SUBJECT_FILE, MATCH_TARGET);
    match_feed(work, path->offset, size_before_nul(path));

    /* Near the limit, only the long way can tell whether the whole path is too long. */
    const u64 standing = path->size + 1 + LEAF_BYTES > MAX_PATH_BYTES
                             ? STANDING_RESTRICTED
                             : directory_standing(work, table);
    entry->states =
        standing << 48 | (u64)work->scan.states[FLOATING] << 24 | work->scan.states[ANCHORED];
    entry->print = work->walk.print;
    return !work->scan.failed;
}

/* Feeds the last name to one automaton. Returns the top two bits of the cells that it met. */
VERIFIED_ONCE int feed_leaf(const struct lookup *lookup, u32 generation, u32 state)
{
    void *pages = table_map(generation);
    const struct table_page *page = NULL;
    u32 page_number = ~0U;
    u64 met = 0;

    if (!lookup || !pages)
        return CELL_RESTRICTS_READ >> 62;
    for (u32 i = 0; i < LEAF_BYTES + 2 && i < lookup->size && state != STATE_DEAD; i++) {
        if ((state & STATE_IDLE) && i + 2 < lookup->size)
            continue;
        if (state_page(state) != page_number) {
            page_number = state_page(state);
            page = map_entry(pages, page_number);
        }
        if (!page)
            return CELL_RESTRICTS_READ >> 62;
        const u64 cell = automaton_step(page, state, lookup->name[i]);
        state = cell_state(cell);
        met |= cell;
    }
    return met >> 62;
}

static __always_inline bool leaf_is_allowed(const struct lookup *lookup, u32 generation, u64 states)
{
    const u32 anchored = cell_state(states), floating = cell_state(states >> 24);
    const u32 standing = states >> 48;
    u64 met = 0;

    if (standing == STANDING_RESTRICTED)
        return false;
    if (anchored != STATE_DEAD)
        met |= (u64)feed_leaf(lookup, generation, anchored) << 62;
    if (floating != STATE_DEAD)
        met |= (u64)feed_leaf(lookup, generation, floating) << 62;
    return !(met & CELL_RESTRICTS_READ) &&
           (standing == STANDING_ALLOWED || (met & CELL_GRANTS_READ));
}

static __always_inline bool layer_allows(const struct lookup *lookup, u32 generation)
{
    const u64 key = mix(mix(lookup->mount, lookup->directory), generation);
    struct entry *slot = map_entry(&cache, key % CACHE_ENTRIES);

    if (!slot)
        return false;
    struct entry entry = *(volatile struct entry *)slot;
    const bool known = entry.check == entry_check(key, &entry);

    if (!known || entry.sequences != lookup->sequences || entry.sequences == SEQUENCES_UNKNOWN) {
        if (!refresh_entry(lookup, generation, &entry, known))
            return false;
        entry.check = entry_check(key, &entry);
        *slot = entry;
    }
    return leaf_is_allowed(lookup, generation, entry.states);
}

VERIFIED_ONCE int cache_allows(struct lookup *lookup, u32 index)
{
    if (!lookup)
        return false;
    for (u32 layer = 0; layer < MAX_LAYERS; layer++) {
        const struct agent *agent = agent_at(index);

        if (!agent || !layer_allows(lookup, agent->generation))
            return false;
        index = agent->parent;
        if (!index)
            return true;
    }
    return false;
}
