// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* Resolved paths, from the root of the mount namespace; in an agent's own sandbox, of its home. */
#pragma once

#include "core/work.h"

#define SEQUENCES_UNKNOWN 1ULL

/* The kernel's sequence numbers for renames and for mount changes, in one word; or
 * SEQUENCES_UNKNOWN, which must never count as unchanged. */
u64 tree_sequences(void);

/* A path's print is the sum of a term for each name and each mount on it, so that one more name
 * can be added with no walk. A dentry's sequence number changes whenever it moves. */
static __always_inline u64 print_of_name(u64 mount, u64 dentry, u64 sequence, u64 hash_and_size)
{
    return mix(mix(mix(mix(0, mount), sequence), dentry), hash_and_size);
}

/* How the latest walk ended. It can be done, at a root that gives no true path. */
enum {
    WALK_DONE,
    WALK_TOO_LONG,
    WALK_DISCONNECTED, /* the file is not beneath the mount's root */
    WALK_DISTURBED,
    WALK_AT_KNOWN_FOLDER
};

#define WALK_FOREIGN 1U /* accept a path in another mount namespace */

/* These return 0 or the floor ruling that refuses the call. */
int walk_print(struct work *work, u64 mount, u64 dentry);
int walk_text(struct work *work, u64 mount, u64 dentry, u32 region, u32 flags);
/* Is the file, or a directory above it, closed to other users? */
int walk_finds_closed(struct work *work, u64 mount, u64 dentry);

/* See path_memo.bpf.c. The first is for a walk that has just begun, the second for one that is
 * WALK_AT_KNOWN_FOLDER, and the third for one that passed its folder while nothing moved. */
int look_for_folder(struct work *work, u64 dentry, u64 sequences);
int recall_path(struct work *work);
int remember_path(struct work *work);

static __always_inline int walk_name(struct work *work, struct name *name, u32 region, u64 mount,
                                     u64 dentry, u32 flags)
{
    if (region == INPUT_TARGET)
        work->call.target_dentry = dentry;

    const int refusal = walk_text(work, mount, dentry, region, flags);
    name->offset = work->walk.offset;
    name->size = region + MAX_PATH_BYTES - work->walk.offset;
    name->leaf_size = work->walk.leaf_size;
    return refusal;
}

/* Ends a path as automata expect it for a file of this mode. */
static __always_inline void name_set_mode(struct work *work, struct name *name, u32 mode)
{
    u8 *end = input_at(work, name->offset + name->size);

    name->mode = mode & S_IFMT;
    end[0] = name->mode == S_IFDIR ? '/' : '\0';
    end[1] = '\0';
}
