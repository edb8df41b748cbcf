// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/*
 * The short way for the commonest call: a read that every layer allows and that needs no record.
 *
 * The automaton states reached at a directory are cached, so only the last name is fed. The cache
 * can say "allowed" or "do not know", never "denied"; all else goes the long way.
 */
#pragma once

#include "core/deaths.h"
#include "core/path.h"

#define LEAF_BYTES 64

/* A name in a directory, as both were at one moment. */
struct lookup {
    u64 place;     /* the mount, as seen from the caller's namespace */
    u64 directory; /* see deaths.h */
    u64 mount;
    u64 parent; /* the directory's dentry */
    u64 sequences;
    u8 size;
    u8 is_directory;
    u8 level; /* see extend_down_to() */
    u8 name[LEAF_BYTES] __attribute__((aligned(8)));
};

enum {
    CACHE_UNSURE,
    CACHE_ALLOWS,
    CACHE_LACKS
};

/* Without MAY_WALK, a directory that has no entry gives CACHE_LACKS. */
int cache_consult(struct lookup *lookup, u32 agent, u32 may_walk);
/* LOOKUP names a directory. Gives that an entry, from the entry of its own parent. */
int cache_extend(struct lookup *lookup, u32 agent, u64 directory, u64 print);
/* Has the DIRECTORY an entry for the innermost layer? It may be out of date. */
int cache_has(const struct lookup *lookup, u32 agent, u64 directory);

static __always_inline u32 dentry_sequence(const struct dentry *dentry)
{
    const u32 sequence = *(const volatile u32 *)&dentry->d_seq.seqcount.sequence;

    memory_barrier();
    return sequence;
}

static __always_inline bool dentry_is_unmoved(const struct dentry *dentry, u32 sequence)
{
    memory_barrier();
    return *(const volatile u32 *)&dentry->d_seq.seqcount.sequence == sequence;
}

/* A short name lies in the dentry itself, where it can be loaded without a helper. */
static __always_inline bool copy_name(struct lookup *lookup, const struct dentry *dentry, u64 size)
{
    const void *name = dentry->d_name.name;

    u64 offset = inline_name_offset();

    if (offset && size <= INLINE_NAME_BYTES) {
        barrier_var(offset); /* or libbpf takes each load for one of the whole field */
        const u64 *words = (const void *)((const char *)dentry + offset);
#pragma unroll
        for (u32 i = 0; i < INLINE_NAME_BYTES / sizeof(u64); i++)
            ((u64 *)lookup->name)[i] = i * sizeof(u64) < size ? words[i] : 0;
        if (address_of(name) == address_of(words))
            return true;
    }
    return bpf_probe_read_kernel(lookup->name, at_most(size, LEAF_BYTES), name) == 0;
}

static __always_inline u64 identity_of(const struct dentry *directory)
{
    return directory_identity(address_of(directory->d_inode));
}

/* The result holds only if the dentry's sequence is the same before and after it is used. */
static __always_inline bool look_up(struct lookup *lookup, const struct dentry *dentry)
{
    const struct dentry *parent = dentry->d_parent;
    const u64 size = dentry->d_name.len;

    if (size > LEAF_BYTES || parent == dentry || !copy_name(lookup, dentry, size))
        return false;
    lookup->directory = identity_of(parent);
    lookup->parent = address_of(parent);
    lookup->size = size;
    return lookup->directory;
}

static __always_inline int consult_on(struct lookup *lookup, const struct dentry *dentry, u32 agent,
                                      bool may_walk)
{
    const u32 before = dentry_sequence(dentry);

    if ((before & 1) || !look_up(lookup, dentry))
        return CACHE_UNSURE;

    const int answer = cache_consult(lookup, agent, may_walk);
    return dentry_is_unmoved(dentry, before) ? answer : CACHE_UNSURE;
}

static __always_inline void extend_to(struct lookup *lookup, const struct dentry *directory,
                                      u32 agent)
{
    const u32 before = dentry_sequence(directory);
    const u64 identity = identity_of(directory);

    lookup->is_directory = true;
    if ((before & 1) || !identity || !look_up(lookup, directory))
        return;
    lookup->sequences = tree_sequences();

    const u64 print = print_of_name(lookup->mount, address_of(directory), before,
                                    (u64)directory->d_name.len << 32 | directory->d_name.hash);
    if (dentry_is_unmoved(directory, before))
        cache_extend(lookup, agent, identity, print);
}

#define CLIMB 3

/* A tree is mostly met from the top. So a new directory's entry is made from that of the nearest
 * one above it that has one, and only beyond CLIMB levels by a walk. */
static __always_inline void extend_down_to(struct lookup *lookup, const struct dentry *dentry,
                                           u64 root, u32 agent)
{
    const struct dentry *at = dentry->d_parent;

    for (u32 i = 0; i < CLIMB && address_of(at) != root; i++) {
        lookup->level++;
        at = at->d_parent;
        if (cache_has(lookup, agent, identity_of(at)))
            break;
    }
    for (u32 turn = 0; turn < CLIMB && lookup->level; turn++, lookup->level--) {
        at = dentry->d_parent;
        for (u32 i = 1; i < CLIMB && i < lookup->level; i++)
            at = at->d_parent;
        if (address_of(at) != root)
            extend_to(lookup, at, agent);
    }
}

static __always_inline bool read_is_known_allowed(const struct task_struct *task,
                                                  const struct file *file,
                                                  const struct inode *inode, u32 agent)
{
    const struct dentry *dentry = file->f_path.dentry;
    const u64 mount = mount_of(file->f_path.mnt),
              place = mix(mix(0, mount), address_of(task->nsproxy->mnt_ns));
    struct lookup lookup = {
        .place = place, .mount = mount, .is_directory = (inode->i_mode & S_IFMT) == S_IFDIR};

    const int answer = consult_on(&lookup, dentry, agent, false);
    if (answer != CACHE_LACKS)
        return answer == CACHE_ALLOWS;

    /* Entries are made only beyond these tests, so a directory that has one has passed them. */
    const u64 root = address_of(READABLE(file, file)->f_path.mnt->mnt_root);
    if (address_of(dentry) == root || !filesystem_is_local(dentry->d_sb->s_magic))
        return false;
    extend_down_to(&lookup, dentry, root, agent);
    lookup.is_directory = (dentry->d_inode->i_mode & S_IFMT) == S_IFDIR;
    return consult_on(&lookup, dentry, agent, true) == CACHE_ALLOWS;
}
