// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
#include "fs/foreign.h"

#include "core/member.h"
#include "fs/mount_point.h"
#include "fs/own.h"

struct made_key {
    u64 inode;
    u32 device;
    u32 generation;
};

/* The serial of the agent that made it. Inode storage would go when the inode leaves the cache. A
 * file whose note is pushed out is taken for another's. */
MAP(made, LRU_HASH, MAX_MADE_FILES, struct made_key, u32, 0);

struct climb {
    u64 dentry;
    u32 serial;
    u32 closed;    /* by its own mode, or by that of a folder which is not the agent's */
    u32 guarded;   /* from changes by others, and in no folder of the agent's */
    u32 is_shared; /* a shared folder was met */
};

static __always_inline bool is_shared_folder(u32 mode)
{
    return (mode & (S_IFMT | S_ISVTX | S_IWOTH)) == (S_IFDIR | S_ISVTX | S_IWOTH);
}

static __always_inline struct made_key key_of(const struct inode *inode)
{
    return (struct made_key){PROBE(inode, i_ino), PROBE(inode, i_sb, s_dev),
                             PROBE(inode, i_generation)};
}

VERIFIED_ONCE int was_made_by(u32 serial, u64 inode)
{
    const struct made_key key = key_of((const struct inode *)inode);
    const u32 *maker = bpf_map_lookup_elem(&made, &key);

    return maker && *maker == serial;
}

/* A shared folder may lie within a closed one, so this goes on until it has found both. */
static long climb_turn(u32 turn, struct climb *climb)
{
    const struct dentry *parent = PROBE((const struct dentry *)climb->dentry, d_parent);

    if ((u64)parent == climb->dentry)
        return 1;

    const struct inode *folder = PROBE(parent, d_inode);
    const u32 mode = PROBE(folder, i_mode);
    climb->dentry = (u64)parent;
    if (is_shared_folder(mode) && (climb->closed || climb->guarded)) {
        climb->is_shared = true;
        return 1;
    }
    if (climb->closed)
        return 0;
    if (was_made_by(climb->serial, (u64)folder))
        climb->guarded = false;
    else if (!(mode & S_IXOTH))
        climb->closed = true;
    return 0;
}

/* A climb that fails or never ends is taken to have met one. */
static __always_inline bool climbs_to_shared_folder(struct climb *climb)
{
    const u32 turns = bpf_loop(MAX_PATH_BYTES, climb_turn, climb, 0);

    return climb->is_shared || turns >= MAX_PATH_BYTES;
}

/* Most files are in none, and that can be told without asking who made each folder. */
static __always_inline bool is_in_shared_folder(u64 dentry)
{
    struct climb climb = {.dentry = dentry, .closed = true};

    return climbs_to_shared_folder(&climb);
}

VERIFIED_ONCE int is_foreign(u32 index, u64 dentry, u32 changes)
{
    if (!any_layer_has(index, TABLE_FOREIGN))
        return false;

    const struct agent *agent = agent_at(index);
    const struct inode *inode = PROBE((const struct dentry *)dentry, d_inode);
    if (!agent || !inode)
        return !agent;

    const u32 mode = PROBE(inode, i_mode);
    struct climb climb = {dentry, agent->serial, !(mode & S_IROTH), changes && !(mode & S_IWOTH)};
    /* Root could otherwise make the folder look like any other. */
    const bool changes_shared = changes && is_shared_folder(mode);

    if ((!changes_shared && !is_in_shared_folder(dentry)) || was_made_by(climb.serial, (u64)inode))
        return false;
    return changes_shared || climbs_to_shared_folder(&climb);
}

VERIFIED_ONCE int note_made(u32 index, u64 dentry, u64 inode)
{
    const struct agent *agent = agent_at(index);

    if (!agent || !any_layer_has(index, TABLE_FOREIGN) || !is_in_shared_folder(dentry))
        return 0;

    const struct made_key key = key_of((const struct inode *)inode);
    bpf_map_update_elem(&made, &key, &agent->serial, BPF_ANY);
    return 0;
}

/* An overlay has no generations, and uses its numbers again. */
VERIFIED_ONCE int forget_made(u64 inode)
{
    const struct made_key key = key_of((const struct inode *)inode);

    bpf_map_delete_elem(&made, &key);
    return 0;
}

/* A look-up comes here too, but with a dentry that is not yet hashed; and so does a link, which has
 * been counted. What O_TMPFILE makes has no name at all. */
SEC("lsm/d_instantiate")
int HOOK(on_instantiate, struct dentry *dentry, struct inode *inode)
{
    if (!is_set(inode) ||
        (inode->i_nlink &&
         (!dentry->d_hash.pprev || (inode->i_nlink > 1 && (inode->i_mode & S_IFMT) != S_IFDIR))))
        return 0;

    const u32 agent = current_agent();
    if (!agent)
        return 0;
    note_made(agent, address_of(dentry), address_of(inode));
    note_author(inode, agent);
    note_mount_point(inode, agent);
    return 0;
}
