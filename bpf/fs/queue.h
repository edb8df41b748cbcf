// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* POSIX message queues, which are opened as files are. */
#pragma once

#include "core/ipc.h"
#include "core/special.h"

/* Who made each POSIX message queue. */
STORAGE(queues, INODE_STORAGE, struct holder);

/* mq_open() does not say whether it made the queue. But it checks the permissions only of one that
 * it found, and the first such check leaves a flag on the inode. */
static __always_inline bool open_made_queue(const struct file *file, const struct inode *inode)
{
    return (file->f_mode & FMODE_CREATED) ||
           ((file->f_flags & O_CREAT) && !(inode->i_opflags & IOP_FASTPERM));
}

/* One that the caller has open already is from before the attach, or was given. */
static __always_inline bool may_open_queue(const struct file *file, struct inode *inode, u32 agent)
{
    if (!open_made_queue(file, inode))
        return made_within(agent, bpf_inode_storage_get(&queues, inode, NULL, 0)) ||
               holds_open(address_of(inode));

    struct holder *maker =
        bpf_inode_storage_get(&queues, inode, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (maker)
        *maker = holder_of(agent);
    return true;
}
