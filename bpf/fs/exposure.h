// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/*
 * A write through a mapping need not move a file's change time: not in a file system that lives in
 * memory, and nowhere if the page was dirty already. So a file is taken to have changed when it is
 * opened in a way that allows the first, or is verified while it has a writer.
 */
#pragma once

#include "core/seal.h"
#include "fs/file.h"

#include <agbpf/seal.h>

/* The boot time at which that last happened. */
STORAGE(exposures, INODE_STORAGE, u64);
/* The same for every file at once, from when there was no memory for one's own. */
MAP(lost_exposure, ARRAY, 1, u32, u64, 0);

/* A file that the open has made has no seal yet. */
static __always_inline bool exposes(const struct file *file, const struct inode *inode, bool writes)
{
    return (writes || (file->f_flags & O_VERIFYING)) && inode->i_writecount.counter > 0 &&
           (file->f_mode & (FMODE_READ | FMODE_CREATED)) == FMODE_READ &&
           (!writes || filesystem_is_memory(READABLE(inode, inode)->i_sb->s_magic));
}

/* For an open that goes ahead. */
static __always_inline void note_exposure(const struct file *file, struct inode *inode, bool writes)
{
    if (!exposes(file, inode, writes))
        return;

    u64 *exposed_ns =
        bpf_inode_storage_get(&exposures, inode, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!exposed_ns)
        exposed_ns = map_entry(&lost_exposure, 0);
    if (exposed_ns)
        *exposed_ns = bpf_ktime_get_boot_ns();
}

static __always_inline u64 last_exposure(struct inode *inode)
{
    const u64 *noted = bpf_inode_storage_get(&exposures, inode, NULL, 0);
    const u64 own = noted ? *noted : 0, *lost = map_entry(&lost_exposure, 0);

    return lost && *lost > own ? *lost : own;
}

/* For an open of a regular file for reading. Returns 0 or the negative errno for the hook. */
static __always_inline int judge_exposure(const struct file_facts *file, struct inode *inode,
                                          bool is_layer, bool for_exec, u32 agent)
{
    if (!any_layer_has(agent, TABLE_SEALS))
        return 0;

    struct suspicion suspicion = {last_exposure(inode), 0, for_exec ? OP_EXEC : OP_READ};
    if (is_layer)
        return judge_layer_seal(address_of(inode), agent, &suspicion);
    return suspicion.exposed_ns ? judge_seal(file->mount, file->dentry, agent, &suspicion) : 0;
}
