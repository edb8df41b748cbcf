// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* A symlink in an artifact must fit its seal, or it could lead to a file that needs none. */
#include "core/decide.h"
#include "core/seal.h"

#define TOUR_STEPS (1 << 18) /* two for each mount, of which a namespace has at most 100,000 */

static __always_inline u32 agent_with_seals(const struct dentry *link)
{
    const u32 agent = current_agent();

    return agent && READABLE(dentry, link)->d_sb->s_magic != PROC_SUPER_MAGIC &&
                   any_layer_has(agent, TABLE_SEALS)
               ? agent
               : 0;
}

SEC("lsm/inode_follow_link")
int HOOK(on_follow_link, struct dentry *dentry)
{
    const u32 agent = agent_with_seals(dentry);

    return agent ? hook_result(judge_seal(mount_in_lookup(), address_of(dentry), agent, NULL)) : 0;
}

/* Through the tree of a namespace's mounts, parents first. */
struct tour {
    u64 mount;
    u64 root;
    u64 link;
    u32 agent;
    u32 returning; /* from the mount's children */
    int result;
};

#define LIST_IN(address, member) ((u64)(address) + bpf_core_field_offset(struct mount, member))

/* Returns false at the end, or if the mount has been taken away. */
VERIFIED_ONCE int tour_on(struct tour *tour)
{
    if (!tour)
        return false;
    const struct mount *mount = (const struct mount *)tour->mount,
                       *parent = PROBE(mount, mnt_parent);
    u64 next = (u64)PROBE(mount, mnt_mounts.next);

    if (tour->returning || next == LIST_IN(mount, mnt_mounts)) {
        if (tour->mount == tour->root)
            tour->result = 0;
        if (!parent || parent == mount)
            return false;
        next = (u64)PROBE(mount, mnt_child.next);
    }
    tour->returning = next == LIST_IN(parent, mnt_mounts);
    tour->mount = tour->returning ? (u64)parent : next - LIST_IN(0, mnt_child);
    return true;
}

VERIFIED_ONCE int may_show_link(const struct tour *tour)
{
    return tour && !tour->returning &&
           PROBE((const struct mount *)tour->mount, mnt.mnt_sb) ==
               PROBE((const struct dentry *)tour->link, d_sb);
}

static long tour_turn(u32 turn, struct tour *tour)
{
    const int result =
        may_show_link(tour) ? judge_seal(tour->mount, tour->link, tour->agent, NULL) : 0;

    if (result)
        tour->result = result;
    return result ? 1 : (long)is_zero((u32)tour_on(tour));
}

#define TOUR_UNFINISHED 1

/* realpath() follows links by reading them. This hook is shown no mount, so each name that the link
 * has in the namespace is judged. An overlay also reads its layer's, which has none. */
SEC("lsm/inode_readlink")
int HOOK(on_readlink, struct dentry *dentry)
{
    const u32 agent = agent_with_seals(dentry);

    if (!agent || credentials_are_borrowed())
        return 0;

    const u64 root = address_of(readable_task()->nsproxy->mnt_ns->root);
    struct tour tour = {root, root, address_of(dentry), agent, false, TOUR_UNFINISHED};
    bpf_loop(TOUR_STEPS, tour_turn, &tour, 0);
    return hook_result(tour.result == TOUR_UNFINISHED ? refuse_unjudged(agent) : tour.result);
}
