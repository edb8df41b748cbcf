// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/*
 * An address may have several names, and passes if one of them does; TLS then says which was meant.
 *
 * A query may be for several too, because a resolver library tries a name with each search suffix
 * and gives up on all of them when one is refused. So a query also stands for its stems, which are
 * what is left without such a suffix, and for a stem with another suffix if a pattern names
 * exactly that.
 */
#include "net/name_choice.h"

#include "core/decide.h"
#include "core/hold.h"
#include "core/siphash.h"
#include "net/names.h"

/* A candidate is a group and a number in it. For an address these are whether the name was learned,
 * and the way. For a spelled name they are the suffix to add and the one to take off, from 1. */
#define GROUP_SIZE 16
#define GROUPS (MAX_SEARCH_SUFFIXES + 1)
#define NAME_OFFSET (INPUT_OTHER + 1)

_Static_assert(NAME_WAYS <= GROUP_SIZE && GROUPS <= GROUP_SIZE, "a group holds them");

/* The lowest wins; among equals, the latest used or the shortest. */
enum rank {
    RANK_NONE,
    RANK_ALLOWED,
    RANK_ASKED,
    RANK_DENIED,
    /* For spelled names the first three are for those that a pattern names. */
    RANK_STEM,
    RANK_DENIED_BY_WILDCARD,
    RANK_WHOLE,
};

static __always_inline u64 name_in_hand(struct work *work)
{
    return address_of(&work->input[NAME_OFFSET]);
}

static __always_inline void add_to_name(struct work *work, const struct host_name *name, u32 size)
{
    struct name *held = &work->call.other;
    u8 *end = input_at(work, NAME_OFFSET + held->size);
    const u64 length = at_most(size, 255);

    work->input[INPUT_OTHER] = KEY_HOST;
    bpf_probe_read_kernel(end, length, host_stem(name, size));
    end[length] = '\0';
    held->offset = NAME_OFFSET;
    held->size += length;
}

/* The size of the backwards name at ADDRESS without this search suffix, or 0 if it lacks that. */
VERIFIED_ONCE int stem_size(struct work *work, u64 address, u32 size, u32 number)
{
    const struct resolvers *known = work ? resolvers_of(work->call.agent) : NULL;
    u8 dot = 0;

    if (!work || !known || number >= known->suffix_count)
        return 0;

    const struct host_name *suffix = &known->suffixes[at_most(number, MAX_SEARCH_SUFFIXES - 1)];
    const u32 length = suffix->size;
    bpf_probe_read_kernel(&dot, 1, (const void *)(address + length));
    if (size < length + 2 || dot != '.')
        return 0;
    return digest_memory(work, address, length) == digest_stem(work, suffix, length)
               ? size - length - 1
               : 0;
}

static __always_inline int spell_candidate(struct work *work, u32 added, u32 removed)
{
    const struct host_name *given = &work->reading.stream.name;
    const struct resolvers *known = added || removed ? resolvers_of(work->call.agent) : NULL;
    const u32 count = known ? known->suffix_count : 0;
    u32 size = given->size;

    if (added > count || removed > count || (removed && work->to.source != NAMES_QUERY))
        return RECALL_NO_MORE;
    if (removed)
        size = added == removed
                   ? 0
                   : stem_size(work, address_of(host_stem(given, size)), size, removed - 1);
    if (!size)
        return RECALL_OTHER;
    work->call.other.size = 0;
    if (added && known) {
        const struct host_name *suffix =
            &known->suffixes[at_most(added - 1, MAX_SEARCH_SUFFIXES - 1)];

        add_to_name(work, suffix, suffix->size);
        *input_at(work, NAME_OFFSET + work->call.other.size++) = '.';
    }
    add_to_name(work, given, size);
    work->to.used_ns = 256 - size;
    return RECALL_FOUND;
}

static __always_inline int take_candidate(struct work *work, u32 id)
{
    if (work->to.source != NAMES_KNOWN)
        return spell_candidate(work, id / GROUP_SIZE, id % GROUP_SIZE);

    const int found = recall_name(work, id / GROUP_SIZE, id % GROUP_SIZE, false);
    if (found == RECALL_FOUND) {
        work->call.other.size = 0;
        add_to_name(work, &work->known.name, work->known.name.size);
        work->to.used_ns = work->known.used_ns;
    }
    return found;
}

/* Returns 1 with a candidate in hand, and 2 when there are no more. */
VERIFIED_ONCE int try_next(struct work *work)
{
    if (!work)
        return 2;
    struct destination *to = &work->to;
    const u32 id = to->next++;

    if (id >= (to->source == NAMES_KNOWN ? 2 : GROUPS) * GROUP_SIZE)
        return 2;

    const int found = take_candidate(work, id);
    if (found == RECALL_NO_MORE && to->source != NAMES_KNOWN && id % GROUP_SIZE == 0)
        return 2;
    if (found == RECALL_NO_MORE)
        to->next = (id | (GROUP_SIZE - 1)) + 1;
    if (found == RECALL_FOUND)
        to->current = id;
    return found == RECALL_FOUND;
}

static __always_inline bool find_next(struct work *work)
{
    for (u32 i = 0; i <= GROUPS * GROUP_SIZE; i++) {
        const int found = try_next(work);

        if (found)
            return found == 1;
    }
    return false;
}

VERIFIED_ONCE int next_candidate(struct work *work, u32 last)
{
    if (!work || work->to.chosen)
        return false;
    struct destination *to = &work->to;
    const bool settled = last || to->source == NAMES_NONE ||
                         (to->source != NAMES_KNOWN && to->best_rank == RANK_ALLOWED);

    if (settled || !find_next(work)) {
        to->chosen = true;
        if (to->best_rank && to->best == to->current)
            return false;
        to->current = to->next = to->best;
        /* It may have been forgotten in the meantime. */
        if (!to->best_rank || try_next(work) != 1)
            work->call.other.size = 0;
    }
    work->call.binding = work->call.advisory = (struct outcome){};
    work->call.askers = work->call.stamp = work->call.layers = to->naming = 0;
    to->needs_name = false;
    return true;
}

/* One answer serves the lookup of a name, with any search suffix, and its web ports. */
VERIFIED_ONCE int identify_name(struct work *work)
{
    if (!work)
        return 1;
    const struct endpoint *at = &work->to.at;
    const u32 size = work->call.other.size;
    const bool covered = work->to.source == NAMES_QUERY ||
                         (at->protocol == IPPROTO_TCP &&
                          (at->port == bpf_htons(HTTP_PORT) || at->port == bpf_htons(HTTPS_PORT)));
    u32 shortest = size;

    for (u32 i = 0; i < MAX_SEARCH_SUFFIXES; i++) {
        const u32 stem = stem_size(work, name_in_hand(work), size, i);

        shortest = stem && stem < shortest ? stem : shortest;
    }
    work->call.flags |= CALL_BY_EXTRA;
    work->call.digest_extra = digest_memory(work, name_in_hand(work) + size - shortest, shortest) +
                              (covered ? 0 : at->protocol << 16 | at->port);
    return 0;
}

static __always_inline int pass_undotted_byte(struct work *work)
{
    if (*input_at(work, NAME_OFFSET + work->scan.offset) == '.')
        return 1;
    work->scan.offset++;
    return 0;
}

DEFINE_LOOP(find_dot, pass_undotted_byte)

static __always_inline bool name_has_dot(struct work *work)
{
    work->scan.offset = 0;
    find_dot(work, work->call.other.size);
    return work->scan.offset < work->call.other.size;
}

static __always_inline u32 rank_spelling(struct work *work, u32 verdict)
{
    const struct destination *to = &work->to;
    const bool exact = to->naming & NAMED_EXACTLY;

    if (to->current >= GROUP_SIZE)
        return exact && verdict != VERDICT_DENY ? RANK_ALLOWED + verdict : RANK_NONE;
    if (to->naming)
        return !to->current && !exact && verdict == VERDICT_DENY ? RANK_DENIED_BY_WILDCARD
                                                                 : RANK_ALLOWED + verdict;
    if (!to->current)
        return RANK_WHOLE;
    return name_has_dot(work) ? RANK_STEM : RANK_NONE;
}

static __always_inline u32 rank_known(struct work *work, u32 verdict)
{
    if (RULING_VERDICT(work->call.binding.ruling) != VERDICT_ASK ||
        (work->call.flags & CALL_ONLY_ALLOW))
        return RANK_ALLOWED + verdict;
    identify_name(work);
    digest_call(work);
    return lasting_answer(work->event.digest, work->call.agent) == ANSWER_STANDING ? RANK_ALLOWED
                                                                                   : RANK_ASKED;
}

VERIFIED_ONCE int rank_candidate(struct work *work)
{
    if (!work || work->to.chosen)
        return 0;
    struct destination *to = &work->to;
    /* So that audit mode makes the choice that enforcing would. */
    const u32 verdict =
        RULING_VERDICT(stricter_ruling(work->call.binding.ruling, work->call.advisory.ruling));
    const u32 rank =
        to->source == NAMES_KNOWN ? rank_known(work, verdict) : rank_spelling(work, verdict);

    if (rank && (!to->best_rank || rank < to->best_rank ||
                 (rank == to->best_rank && to->used_ns > to->best_used_ns))) {
        to->best = to->current;
        to->best_rank = rank;
        to->best_used_ns = to->used_ns;
    }
    return 0;
}

VERIFIED_ONCE int describe_choice(struct work *work)
{
    if (!work)
        return 1;
    struct destination *to = &work->to;
    const struct host_name *given = &work->reading.stream.name;
    const u32 verdict = RULING_VERDICT(work->call.binding.ruling);

    work->call.flags &= ~CALL_BY_EXTRA;
    work->call.digest_extra = work->event.digest = 0;
    if (!work->call.other.size ||
        (verdict != VERDICT_ALLOW && (work->call.flags & CALL_ONLY_ALLOW)))
        return 0;
    append_path(work, &work->call.other);
    if (verdict == VERDICT_ASK)
        identify_name(work);
    if (to->source == NAMES_KNOWN && verdict != VERDICT_DENY &&
        !(work->call.flags & CALL_ONLY_ALLOW))
        recall_name(work, to->current / GROUP_SIZE, to->current % GROUP_SIZE, true);
    if (to->source != NAMES_QUERY)
        return 0;

    /* A stem that a pattern names is what the program meant. Any other may hide a refused name. */
    to->taught_size = to->current < GROUP_SIZE && to->naming ? work->call.other.size : given->size;
    if (to->current) {
        bpf_probe_read_kernel(&work->input[INPUT_CHUNK], at_most(given->size, CHUNK_BYTES),
                              host_stem(given, given->size));
        append_text(work, INPUT_CHUNK, given->size);
    }
    return 0;
}
