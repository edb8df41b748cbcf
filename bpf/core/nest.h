// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* What is known of the namespaces and mounts that agents made; system/nests.bpf.c keeps it. What is
 * not on record gets no capability and no path, so a record that is missing only refuses. */
#pragma once

#include "core/share.h"

#include <agbpf/nest.h>

MAP(nests, HASH, MAX_NESTS, u32, struct nest, BPF_F_NO_PREALLOC);
MAP(nest_shares, ARRAY, MAX_AGENTS, u32, struct share, 0);
MAP(copied_mounts, HASH, MAX_COPIED_MOUNTS, u64, struct copied_mount, BPF_F_NO_PREALLOC);
MAP(copy_shares, ARRAY, MAX_AGENTS, u32, struct share, 0);

/* These take the address of a user namespace. The id of its home, or 0 if it is no nest. */
u64 home_of_nest(u64 user_namespace);
int nest_is_own(u64 user_namespace, u32 agent);

/* The mount of which an agent made this copy, or else the mount itself. */
u64 original_of(u64 mount);
/* Can a walk that ended at the mount ROOT have given a true path? */
int root_is_believed(u64 root, u32 was_copied, u32 may_be_foreign);

/* All that is paid while no agent has a sandbox. A detached copy can outlive its nest. */
int any_nests(void);

static __always_inline const struct nest *nest_at(u64 address)
{
    const u32 inode = PROBE((const struct user_namespace *)address, ns.inum);
    const struct nest *nest = bpf_map_lookup_elem(&nests, &inode);

    return nest && nest->address == address ? nest : NULL;
}

static __always_inline u64 owner_of_callers_mounts(void)
{
    return (u64)PROBE_CURRENT(nsproxy, mnt_ns, user_ns);
}

/* The kernel refuses to remove or rename a mount point only in the caller's own namespace. From a
 * sandbox that has let go of its copy, that would undo the mount in the agent's home. */
static __always_inline bool would_unmount(const struct dentry *dentry)
{
    return is_mount_point(dentry) && home_of_nest(owner_of_callers_mounts());
}

/* A nest's network namespace has only its loopback device. */
static __always_inline bool is_cut_off(const struct sock *sock)
{
    const struct user_namespace *owner = READABLE(sock, sock)->__sk_common.skc_net.net->user_ns;

    return owner->level && home_of_nest(address_of(owner));
}
