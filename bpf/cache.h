// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/*
 * The short way for the commonest call: a read that every layer allows and that needs no record.
 *
 * The automaton states reached at a directory are cached, so only the last name is fed. The cache
 * can say "allowed" or "do not know", never "denied"; all else goes the long way.
 */
#pragma once

#include "path.h"

/* Names a directory's inode for as long as it lives. Its address would not do: that is reused. */
STORAGE(directories, INODE_STORAGE, u64);

#define LEAF_BYTES 64

struct lookup {
    u64 directory; /* its serial */
    u64 mount;
    u64 parent; /* its dentry */
    u64 sequences;
    u64 magic;
    u32 size;
    u8 name[LEAF_BYTES + 4]; /* with its terminators */
};

int cache_allows(struct lookup *lookup, u32 agent);

static __always_inline bool read_is_known_allowed(const struct file *file, u32 mode, u32 agent)
{
    const struct vfsmount *mnt = file->f_path.mnt;
    const struct dentry *dentry = file->f_path.dentry;
    const volatile u32 *sequence = &dentry->d_seq.seqcount.sequence;
    const u32 before = *sequence;
    struct lookup lookup;

    barrier();
    const struct dentry *parent = dentry->d_parent;
    const u64 size = dentry->d_name.len;

    lookup.magic = dentry->d_sb->s_magic;
    if ((before & 1) || size > LEAF_BYTES || dentry == mnt->mnt_root || parent == dentry ||
        !filesystem_is_local(lookup.magic))
        return false;

    u64 *serial =
        bpf_inode_storage_get(&directories, parent->d_inode, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!serial)
        return false;
    if (!*serial)
        *serial = next_serial();

    __builtin_memset(lookup.name, 0, sizeof(lookup.name));
    if (bpf_probe_read_kernel(lookup.name, at_most(size, LEAF_BYTES), dentry->d_name.name))
        return false;
    lookup.name[at_most(size, LEAF_BYTES)] = mode == S_IFDIR ? '/' : '\0';
    lookup.size = size + (mode == S_IFDIR) + 1;
    lookup.directory = *serial;
    lookup.mount = mount_of(mnt);
    lookup.parent = address_of(parent);
    lookup.sequences = tree_sequences();

    /* The name and the parent belong together only if the file was not renamed meanwhile. */
    return cache_allows(&lookup, agent) && *sequence == before;
}
