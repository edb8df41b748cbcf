// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/*
 * A write through a mapping need not move a file's change time: not in a file system that lives in
 * memory, and nowhere if the page was dirty already. So a file is taken to have changed when it is
 * opened in a way that allows the first, or is verified while it has a writer.
 */
#pragma once

#include "file.h"
#include "seal.h"

#include <agbpf/seal.h>

/* The boot time at which that last happened. */
STORAGE(exposures, INODE_STORAGE, u64);

/* A file that the open has made has no seal yet. */
static __always_inline bool exposes(const struct file *file)
{
    if (file->f_inode->i_writecount.counter <= 0 ||
        (file->f_mode & (FMODE_READ | FMODE_CREATED)) != FMODE_READ)
        return false;
    return file->f_mode & FMODE_WRITE ? filesystem_is_memory(file->f_inode->i_sb->s_magic)
                                      : file->f_flags & O_VERIFYING;
}

/* For an open that goes ahead. */
static __always_inline void note_exposure(struct file *file)
{
    if (!exposes(file))
        return;

    u64 *exposed_ns =
        bpf_inode_storage_get(&exposures, file->f_inode, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (exposed_ns)
        *exposed_ns = bpf_ktime_get_boot_ns();
}

/* For an open of a regular file for reading. Returns 0 or the negative errno for the hook. */
static __always_inline int judge_exposure(struct file *file, u32 agent)
{
    if (!any_layer_has(agent, TABLE_SEALS))
        return 0;

    const u64 *noted = bpf_inode_storage_get(&exposures, file->f_inode, NULL, 0);
    struct suspicion suspicion = {noted ? *noted : 0, 0,
                                  file->f_flags & O_FOR_EXEC ? OP_EXEC : OP_READ};
    if (is_layer_open(file))
        return judge_layer_seal(address_of(file->f_inode), agent, &suspicion);
    return noted ? judge_seal(mount_of(file->f_path.mnt), address_of(file->f_path.dentry), agent,
                              &suspicion)
                 : 0;
}
