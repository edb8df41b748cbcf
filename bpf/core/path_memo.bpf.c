// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* The paths of the latest folders, so that a walk can end after its first name. On a local file
 * system, a directory keeps its path until something on the host is renamed or mounted. */
#include "core/deaths.h"
#include "core/memo.h"
#include "core/path.h"

#define MEMOS_OF_SLOT 16
#define MEMO_BYTES 192

struct path_memo {
    u64 key;
    u64 print;
    u64 top; /* the mount at which the walk ended */
    u64 size;
    u8 text[MEMO_BYTES];
};

struct deaths deaths;
static struct path_memo path_memos[SLOTS_WITH_MEMOS][MEMOS_OF_SLOT];

static __always_inline struct path_memo *memo_for(const struct work *work)
{
    return &memos_of(work, path_memos)[work->walk.folder.key % MEMOS_OF_SLOT];
}

VERIFIED_ONCE int look_for_folder(struct work *work, u64 dentry, u64 sequences)
{
    const struct dentry *folder = PROBE((const struct dentry *)dentry, d_parent);
    const u64 identity = directory_identity((u64)PROBE(folder, d_inode));

    if (!work || !has_memos(work) || !identity || (u64)folder == dentry ||
        sequences == SEQUENCES_UNKNOWN)
        return 0;
    struct walk *walk = &work->walk;

    walk->folder.dentry = (u64)folder;
    walk->folder.key =
        mix(mix(mix(mix(identity, (u64)folder), walk->start), walk->own_root), sequences);
    walk->folder.is_known = memo_for(work)->key == walk->folder.key;
    return 0;
}

VERIFIED_ONCE int recall_path(struct work *work)
{
    if (!work)
        return 1;
    const struct path_memo *memo = memo_for(work);
    struct walk *walk = &work->walk;

    if (walk->offset - walk->limit < memo->size)
        return walk->status = WALK_TOO_LONG;
    walk->offset -= memo->size;
    walk->print += memo->print;
    walk->mount = memo->top;
    bpf_probe_read_kernel(input_at(work, walk->offset), at_most(memo->size, MEMO_BYTES),
                          memo->text);
    return walk->status = WALK_DONE;
}

VERIFIED_ONCE int remember_path(struct work *work)
{
    if (!work)
        return 1;
    const struct walk *walk = &work->walk;
    const u64 size = at_most(walk->folder.end - walk->offset, MEMO_BYTES + 1);
    struct path_memo *memo = memo_for(work);

    if (size > MEMO_BYTES ||
        !filesystem_is_local(PROBE((const struct dentry *)walk->folder.dentry, d_sb, s_magic)))
        return 0;
    memo->key = walk->folder.key;
    memo->print = walk->print - walk->folder.print_below;
    memo->top = walk->mount;
    memo->size = size;
    return bpf_probe_read_kernel(memo->text, size, input_at(work, walk->offset));
}
