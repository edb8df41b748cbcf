// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* Running the automata of the layer that is being judged over parts of the input buffer. */
#pragma once

#include "core/work.h"

int match_clear(struct work *work, u32 into);
int match_restart(struct work *work, u32 subject, u32 into);
int match_feed(struct work *work, u32 offset, u32 size);
/* For each mask of the list that HAVE contains, sets the bit that its value names. */
int match_chains(struct work *work, u32 list, u64 have);

/* Returns whether all is now as if it had been cleared and restarted, and then fed these bytes. */
int recall_folder(struct work *work, u32 subject, u32 into, u32 offset, u32 size);
/* For after that has been done. */
int remember_folder(struct work *work, u32 subject, u32 offset, u32 size);

static __always_inline struct matches *scan_matches(struct work *work, u32 into)
{
    return &work->matches[at_most(into, MATCH_ARRAYS - 1)];
}

/* Starts an input that is not a path. */
static __always_inline void match_key(struct work *work, u32 subject, u32 into, u8 key)
{
    work->input[INPUT_KEY] = key;
    match_restart(work, subject, into);
    match_feed(work, INPUT_KEY, 1);
}

/* A path's bytes and, for a directory, its slash. The root is that slash alone. */
static __always_inline u32 size_before_nul(const struct name *name)
{
    return name->size + (name->mode == S_IFDIR);
}

static __always_inline void match_path(struct work *work, u32 subject, u32 into,
                                       const struct name *name)
{
    const u32 folder = name->size - name->leaf_size;

    if (!recall_folder(work, subject, into, name->offset, folder)) {
        match_clear(work, into);
        match_restart(work, subject, into);
        match_feed(work, name->offset, folder);
        remember_folder(work, subject, name->offset, folder);
    }
    match_feed(work, name->offset + folder, size_before_nul(name) - folder + 1);
}

/* A whole input that is a key and then SIZE bytes, at most 32, of memory. */
static __always_inline void match_value(struct work *work, u32 subject, u32 into, u8 key,
                                        const void *bytes, u32 size)
{
    work->input[INPUT_KEY] = key;
    bpf_probe_read_kernel(&work->input[INPUT_KEY + 1], size, bytes);
    match_restart(work, subject, into);
    match_feed(work, INPUT_KEY, size + 1);
}
