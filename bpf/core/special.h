// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* Files that the floor governs by what they are, whatever their path. */
#pragma once

#include "core/member.h"

/* What hooks gather about a file. Addresses are numbers here, so that any function can take it. */
struct file_facts {
    u64 mount;
    u64 dentry;
    u64 inode; /* 0 for a name that is being made */
    u64 magic;
    u32 mode;
    u32 device;
};

/* Of NAME, which is on the same mount as PLACE. */
static __always_inline struct file_facts gather_name(const struct path *place,
                                                     const struct dentry *name)
{
    const struct dentry *dentry = READABLE(dentry, name);
    const struct inode *inode = dentry->d_inode;

    return (struct file_facts){
        .mount = mount_of(READABLE(path, place)->mnt),
        .dentry = address_of(dentry),
        .inode = address_of(inode),
        .magic = dentry->d_sb->s_magic,
        .mode = is_set(inode) ? inode->i_mode & S_IFMT : 0,
        .device = is_set(inode) ? inode->i_rdev : 0,
    };
}

static __always_inline struct file_facts gather_file(const struct path *path)
{
    return gather_name(path, READABLE(path, path)->dentry);
}

#define SPECIAL_OWN (-1) /* in memory that the agent mounted, where names need no rule either */
#define SPECIAL_NONE 0   /* the policy decides */
#define SPECIAL_FREE 1   /* no rule is needed; any other result is a floor ruling */
#define SPECIAL_INSPECTS FLOOR_RULING(FLOOR_PTRACE) /* the one that ps provokes */

int classify_file(const struct file_facts *file, u32 agent, u32 changes);
/* Is eCryptfs, or FUSE in passthrough, opening a file in SUPERBLOCK beneath one of its own? */
int is_opened_beneath(u64 superblock);
int note_pty_unlocked(u64 master, u32 agent);
/* SLAVE is its dentry. */
int agent_made_pty(u32 agent, u64 slave);
/* Is one of the caller's first descriptors open on it? */
int holds_open(u64 inode);
