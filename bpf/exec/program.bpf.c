// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* Matching a program against the exec rules. */
#include "core/seal.h"
#include "exec/exec.h"

/* Starts one lane from what the program matched. */
VERIFIED_ONCE int start_lane(struct work *work, const struct table_header *table, u32 index)
{
    const u64 lane = known_below(index, MAX_LANES);

    if (!work || !table || index >= table->lane_count)
        return -1;
    const u64 bits = work->matches[MATCH_TARGET].words[lane];
    const u64 open = bits & table->lanes[lane].open;

    work->progress[lane] = (struct progress){.bits = bits};
    work->matches[MATCH_WORD].words[lane] = 0;
    return (bits ? PROGRAM_NAMED : 0) | (open ? PROGRAM_OPEN : 0) |
           (open & table->lanes[lane].wide ? PROGRAM_GUARDED : 0);
}

VERIFIED_ONCE int start_lanes(struct work *work)
{
    const struct table_header *table = work ? table_header(work->call.generation) : NULL;
    u32 program = 0;

    for (u32 lane = 0; lane < MAX_LANES; lane++) {
        const int found = start_lane(work, table, lane);

        if (found < 0)
            break;
        program |= found;
    }
    return program;
}

VERIFIED_ONCE int match_program(struct work *work)
{
    if (!work)
        return 0;
    const struct name *path = &work->call.target;
    const u32 name_size = work->arguments.name_size + 1;
    u32 program = 0;

    match_clear(work, MATCH_TARGET);
    if (work->call.digest_known) {
        match_value(work, SUBJECT_PROGRAM, MATCH_TARGET, KEY_DIGEST, work->digest, 32);
        program = start_lanes(work) ? PROGRAM_BY_DIGEST : 0;
    }
    if (!work->call.nameless) {
        /* An allow by name needs the file and argv[0] both, so they are one input. */
        match_restart(work, SUBJECT_PROGRAM, MATCH_TARGET);
        match_feed(work, path->offset, path->size + 1);
        match_feed(work, INPUT_ARGV0, name_size);
        match_key(work, SUBJECT_PROGRAM, MATCH_TARGET, KEY_NAME);
        match_feed(work, path->offset + path->size - path->leaf_size, path->leaf_size + 1);
    }
    match_key(work, SUBJECT_PROGRAM, MATCH_TARGET, KEY_NAME);
    match_feed(work, INPUT_ARGV0, name_size);
    return program | start_lanes(work);
}

VERIFIED_ONCE int finish_lane(struct work *work, const struct table_header *table, u32 index)
{
    const u64 lane = known_below(index, MAX_LANES);

    if (!work || !table || index >= table->lane_count)
        return 1;
    if (work->progress[lane].bits)
        match_chains(work, table->lanes[lane].chains, work->progress[lane].bits);
    return 0;
}

VERIFIED_ONCE int rule_on_progress(struct work *work)
{
    const struct table_header *table = work ? table_header(work->call.generation) : NULL;

    if (!work)
        return FLOOR_RULING(FLOOR_FAULT);
    match_clear(work, MATCH_TARGET);
    work->scan.into = MATCH_TARGET;
    for (u32 lane = 0; lane < MAX_LANES; lane++)
        if (finish_lane(work, table, lane))
            break;
    return rule_on(work, OP_EXEC) | RULING_OP(OP_EXEC);
}

VERIFIED_ONCE int rule_on_running(struct work *work)
{
    if (!work)
        return FLOOR_RULING(FLOOR_FAULT);
    if (work->call.nameless)
        return RULING(VERDICT_ALLOW, RULE_DEFAULT);
    match_path(work, SUBJECT_FILE, MATCH_TARGET, &work->call.target);
    return unless_unsealed(work, rule_on(work, ASK_RUN) | RULING_OP(OP_EXEC));
}

/* A tracer can change the arguments after they were checked, or act as the program. */
VERIFIED_ONCE int tracing_would_gain(struct work *work, u32 program)
{
    const struct table_header *table = work ? table_header(work->call.generation) : NULL;
    u64 named = 0;

    if (!work || !table)
        return true;
    if (table->flags & TABLE_AUDIT)
        return false;
    if (program & (PROGRAM_OPEN | PROGRAM_BY_DIGEST))
        return true;
    match_clear(work, MATCH_CALLER);
    if (!work->call.nameless)
        match_path(work, SUBJECT_CALLER, MATCH_CALLER, &work->call.target);
    if (work->call.digest_known)
        match_value(work, SUBJECT_CALLER, MATCH_CALLER, KEY_DIGEST, work->digest, 32);
#pragma unroll
    for (u32 i = 0; i < MATCH_WORDS; i++)
        named |= work->matches[MATCH_CALLER].words[i];
    return named != 0;
}
