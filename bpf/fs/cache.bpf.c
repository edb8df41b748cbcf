// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
#include "fs/cache.h"

#include "core/automaton.h"
#include "core/seal.h"
#include "fs/foreign.h"
#include "fs/leaf.h"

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
    u64 summary;
    u64 sequences; /* when the path was last known to be right */
    u64 print;     /* of the walk, which proves it right again after they have moved */
};

/* Bits 0-47 of a summary are the two automata's states, 48-49 the standing, and the rest the size
 * of the directory's path. */
#define STANDING_SHIFT 48
#define SIZE_SHIFT 50
#define SUMMARY_RESTRICTED ((u64)STANDING_RESTRICTED << STANDING_SHIFT)

/* Near the limit, only the long way can tell whether the whole path is too long. */
static __always_inline u64 summarise(u64 anchored, u64 floating, u64 standing, u64 size)
{
    if (size + 1 + LEAF_BYTES > MAX_PATH_BYTES)
        return SUMMARY_RESTRICTED;
    return size << SIZE_SHIFT | standing << STANDING_SHIFT | floating << FLOATING_SHIFT | anchored;
}

static struct entry entries[CACHE_ENTRIES];

static __always_inline u64 entry_key(const struct lookup *lookup, u64 directory, u32 generation)
{
    return mix(mix(lookup->place, directory), generation);
}

static __always_inline u64 entry_check(u64 key, const struct entry *entry)
{
    return ((key + entry->summary) * GOLDEN_RATIO + entry->sequences) * GOLDEN_RATIO + entry->print;
}

static __always_inline void store_entry(u64 key, struct entry *entry)
{
    entry->check = entry_check(key, entry);
    entries[key % CACHE_ENTRIES] = *entry;
}

static __always_inline u64 directory_standing(const struct work *work,
                                              const struct table_header *table)
{
    const struct rule_masks *masks = &table->rules[KIND_FILE];
    u64 restricting = 0, allowing = 0;

#pragma unroll
    for (u32 i = 0; i < RULE_WORDS; i++) {
        const u64 rules = covering_rules(table, &work->matches[MATCH_TARGET], OP_READ, i);

        restricting |= rules & ~simply_allowing(masks, i);
        allowing |= rules & ~masks->conditional[i];
    }
    if (restricting || is_in_artifact(work) || (table->flags & TABLE_LOGS_READS) ||
        (table->flags & (TABLE_SEALS | TABLE_FLAGS_ARTIFACTS)) == TABLE_SEALS)
        return STANDING_RESTRICTED;
    return allowing || table->defaults[OP_READ] == VERDICT_ALLOW ? STANDING_ALLOWED
                                                                 : STANDING_UNCOVERED;
}

/* Returns whether the entry that was copied is the KEY's. */
static __always_inline bool copy_entry(u64 key, struct entry *ret)
{
    *ret = *(const volatile struct entry *)&entries[key % CACHE_ENTRIES];
    return ret->check == entry_check(key, ret);
}

/* Returns false if the directory has no path, or it could not be matched. */
static __always_inline bool match_directory(struct work *work, const struct lookup *lookup,
                                            u32 generation, struct entry *entry)
{
    struct name *path = &work->call.target;

    if (walk_name(work, path, INPUT_TARGET, lookup->mount, lookup->parent, 0))
        return false;
    name_set_mode(work, path, S_IFDIR);
    work->call.generation = generation;
    match_clear(work, MATCH_TARGET);
    match_restart(work, SUBJECT_FILE, MATCH_TARGET);
    match_feed(work, path->offset, size_before_nul(path));

    const struct table_header *table = table_header(generation);
    if (!table || work->scan.failed)
        return false;
    entry->summary = summarise(work->scan.states[ANCHORED], work->scan.states[FLOATING],
                               directory_standing(work, table), path->size);
    entry->print = work->walk.print;
    return true;
}

/* Brings the entry of the lookup's directory up to date: by its print if nothing on its path has
 * moved, and otherwise by matching the path. Returns its summary, or else a restricted one. */
VERIFIED_ONCE u64 refresh_entry(const struct lookup *lookup, u32 generation)
{
    auto_work struct work *work = work_claim(0);
    struct entry entry;

    if (!lookup || !work)
        return SUMMARY_RESTRICTED;

    const bool is_unmoved = copy_entry(entry_key(lookup, lookup->directory, generation), &entry) &&
                            !walk_print(work, lookup->mount, lookup->parent) &&
                            work->walk.print == entry.print;
    if (!is_unmoved && !match_directory(work, lookup, generation, &entry))
        return SUMMARY_RESTRICTED;
    entry.sequences = lookup->sequences;
    store_entry(entry_key(lookup, lookup->directory, generation), &entry);
    return entry.summary;
}

static __always_inline bool is_current(const struct entry *entry, const struct lookup *lookup)
{
    return entry->sequences == lookup->sequences && entry->sequences != SEQUENCES_UNKNOWN;
}

/* Returns whether the last name is certainly allowed, and moves STATES past it. */
static __always_inline bool leaf_is_allowed(struct lookup *lookup, u32 generation, u64 summary,
                                            bool whole, u64 *states)
{
    const u32 standing = summary >> STANDING_SHIFT & 3;

    if (standing == STANDING_RESTRICTED)
        return false;
    *states = pass_leaf(lookup, generation, summary % (1ULL << STANDING_SHIFT), whole);
    return !(*states & CELL_RESTRICTS_READ) &&
           (standing == STANDING_ALLOWED || (*states & CELL_GRANTS_READ));
}

VERIFIED_ONCE int cache_consult(struct lookup *lookup, u32 index, u32 may_walk)
{
    for (u32 layer = 0; lookup && layer < MAX_LAYERS; layer++) {
        const struct agent *agent = map_entry(&agents, index);
        u64 states;
        struct entry entry;

        if (!agent)
            break;

        const u32 generation = *(const volatile u32 *)&agent->generation;
        const bool known = copy_entry(entry_key(lookup, lookup->directory, generation), &entry);
        if (!known && !may_walk)
            return CACHE_LACKS;
        if (layer == 0)
            lookup->sequences = tree_sequences();

        const u64 summary =
            known && is_current(&entry, lookup) ? entry.summary : refresh_entry(lookup, generation);
        if (!leaf_is_allowed(lookup, generation, summary, true, &states))
            break;
        index = agent->parent;
        if (!index)
            return CACHE_ALLOWS;
    }
    return CACHE_UNSURE;
}

/* Returns whether ENTRY is that of the lookup's directory, as of the lookup. */
static __always_inline bool fetch_entry(const struct lookup *lookup, u32 generation,
                                        struct entry *entry)
{
    if (copy_entry(entry_key(lookup, lookup->directory, generation), entry) &&
        is_current(entry, lookup))
        return true;
    refresh_entry(lookup, generation);
    return copy_entry(entry_key(lookup, lookup->directory, generation), entry) &&
           entry->sequences == lookup->sequences;
}

VERIFIED_ONCE int cache_extend(struct lookup *lookup, u32 index, u64 directory, u64 print)
{
    for (u32 layer = 0; lookup && index && layer < MAX_LAYERS; layer++) {
        const struct agent *agent = agent_at(index);
        u64 states;
        struct entry entry;

        if (!agent)
            break;

        const u32 generation = *(const volatile u32 *)&agent->generation;
        index = agent->parent;
        if (fetch_entry(lookup, generation, &entry) &&
            leaf_is_allowed(lookup, generation, entry.summary, false, &states)) {
            entry.summary =
                summarise(cell_state(states), cell_state(states >> FLOATING_SHIFT),
                          STANDING_ALLOWED, (entry.summary >> SIZE_SHIFT) + 1 + lookup->size);
            entry.print += print;
            store_entry(entry_key(lookup, directory, generation), &entry);
        }
    }
    return 0;
}

VERIFIED_ONCE int cache_has(const struct lookup *lookup, u32 index, u64 directory)
{
    const struct agent *agent = agent_at(index);
    struct entry entry;

    return lookup && agent && copy_entry(entry_key(lookup, directory, agent->generation), &entry);
}

SEC("lsm/inode_free_security")
int HOOK(on_inode_free, struct inode *inode)
{
    if (!deaths.counted)
        deaths.counted = true;
    if ((inode->i_mode & S_IFMT) == S_IFDIR)
        __sync_fetch_and_add(death_counter(address_of(inode)), 1);
    if (!inode->i_nlink)
        forget_made(address_of(inode));
    return 0;
}
