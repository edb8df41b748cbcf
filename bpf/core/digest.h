// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* SHA-256 of programs, remembered on the inode until anyone on the host could have changed it. */
#pragma once

#include "core/work.h"

enum {
    DIGEST_NONE,
    DIGEST_VALID
};

struct file_digest {
    u8 sha256[32];
    u32 state;
    u32 layer_epoch;
};

STORAGE(digests, INODE_STORAGE, struct file_digest);

/* What running programs hashed to, by their `struct file`, which forks share. Every exec on the
 * host sets or clears the entry of its file, so none is stale. */
MAP(running, LRU_HASH, 4096, u64, u8[32], 0);

static __always_inline bool recall_running_digest(u8 ret[static 32])
{
    const u64 exe_file = (u64)PROBE_CURRENT(mm, exe_file);
    const u8 *digest = bpf_map_lookup_elem(&running, &exe_file);

    return digest && bpf_probe_read_kernel(ret, 32, digest) == 0;
}

static __always_inline void void_overlay_digests(void)
{
    __sync_fetch_and_add(&control.layer_epoch, 1);
}

/* For every open for writing and every truncation. Both take write access before their hook, and
 * an exec denies it before its own, so a digest cannot be stored between this and the change. */
static __always_inline void forget_digest(struct inode *inode)
{
    struct file_digest *digest = bpf_inode_storage_get(&digests, inode, NULL, 0);

    if (!digest)
        return;
    digest->state = DIGEST_NONE;
    void_overlay_digests();
}

/* An overlay has inodes of its own, so a direct write to a layer must void theirs too. */
static __always_inline void watch_layer(struct inode *inode)
{
    if (!bpf_inode_storage_get(&digests, inode, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE) ||
        inode->i_writecount.counter > 0)
        void_overlay_digests();
}

static __always_inline bool recall_digest(struct inode *inode, u8 ret[static 32])
{
    const struct file_digest *digest = bpf_inode_storage_get(&digests, inode, NULL, 0);

    if (!digest || digest->state != DIGEST_VALID)
        return false;
    memory_barrier();
    if (inode->i_sb->s_magic == OVERLAYFS_SUPER_MAGIC && digest->layer_epoch != control.layer_epoch)
        return false;
    return bpf_probe_read_kernel(ret, sizeof(digest->sha256), digest->sha256) == 0;
}

/* An exec shuts out those who opened a file for writing, but a memfd is written without that. */
static __always_inline bool is_unsealed_memory(const struct file *file)
{
    const struct inode *inode = file->f_inode;
    const struct shmem_inode_info *memory =
        (const void *)(address_of(inode) -
                       bpf_core_field_offset(struct shmem_inode_info, vfs_inode));

    return mount_is_internal(mount_of(file->f_path.mnt)) &&
           (inode->i_sb->s_magic != TMPFS_MAGIC ||
            (PROBE(memory, seals) & F_SEALS_CONTENTS) != F_SEALS_CONTENTS);
}

/* For sleepable hooks, with a file that is being executed. Fails if the kernel has not shut writers
 * out, since what runs need then not be what was hashed. */
static __always_inline bool compute_digest(struct file *file, u8 ret[static 32])
{
    struct inode *inode = file->f_inode;

    if (inode->i_writecount.counter >= 0)
        return false;
    if (recall_digest(inode, ret))
        return true;

    const u32 layer_epoch = control.layer_epoch;
    memory_barrier();
    if (bpf_ima_file_hash(file, ret, 32) != HASH_ALGO_SHA256)
        return false;
    if (!filesystem_is_local(inode->i_sb->s_magic))
        return true;

    struct file_digest *digest =
        bpf_inode_storage_get(&digests, inode, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (digest) {
        bpf_probe_read_kernel(digest->sha256, sizeof(digest->sha256), ret);
        digest->layer_epoch = layer_epoch;
        __sync_lock_test_and_set(&digest->state, DIGEST_VALID);
    }
    return true;
}
