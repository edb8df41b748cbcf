// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/*
 * Calls come in runs on one folder, whose path is most of what the automata read. So where that
 * left them is remembered. It depends only on the table and the text, which are compared in full.
 */
#include "core/automaton.h"
#include "core/memo.h"

#define MEMOS_OF_SLOT 8
#define MEMO_BYTES 256

struct folder_memo {
    u64 question;
    u32 states[AUTOMATA];
    u8 text[MEMO_BYTES];
    struct matches matches;
};

static struct folder_memo folder_memos[SLOTS_WITH_MEMOS][MEMOS_OF_SLOT];

static __always_inline u64 question_of(const struct work *work, u64 subject, u64 size)
{
    return work->call.generation | subject << 32 | size << 40;
}

/* NULL if there can be none. */
static __always_inline struct folder_memo *memo_for(const struct work *work, u64 size)
{
    if (!has_memos(work) || size < sizeof(u64) || size > MEMO_BYTES)
        return NULL;
    return &memos_of(work, folder_memos)[(work->call.generation + size) % MEMOS_OF_SLOT];
}

VERIFIED_ONCE int copy_matches(struct matches *to, const struct matches *from)
{
    for (u32 i = 0; to && from && i < MATCH_WORDS; i += 16)
        __builtin_memcpy(&to->words[i], &from->words[i], 16 * sizeof(u64));
    return 0;
}

VERIFIED_ONCE int recall_folder(struct work *work, u32 subject, u32 into, u32 offset, u32 size)
{
    const struct folder_memo *memo = work ? memo_for(work, size) : NULL;

    if (!work || !memo || memo->question != question_of(work, subject, size) ||
        !is_same_text(memo->text, input_at(work, offset), size, MEMO_BYTES))
        return false;
    work->scan.states[ANCHORED] = memo->states[ANCHORED];
    work->scan.states[FLOATING] = memo->states[FLOATING];
    work->scan.into = into;
    copy_matches(scan_matches(work, into), &memo->matches);
    return true;
}

VERIFIED_ONCE int remember_folder(struct work *work, u32 subject, u32 offset, u32 size)
{
    struct folder_memo *memo = work ? memo_for(work, size) : NULL;

    if (!work || !memo || work->scan.failed)
        return 0;
    memo->question = question_of(work, subject, size);
    memo->states[ANCHORED] = work->scan.states[ANCHORED];
    memo->states[FLOATING] = work->scan.states[FLOATING];
    bpf_probe_read_kernel(memo->text, at_most(size, MEMO_BYTES), input_at(work, offset));
    return copy_matches(&memo->matches, scan_matches(work, work->scan.into));
}
