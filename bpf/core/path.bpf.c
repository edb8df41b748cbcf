// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* bpf_d_path() is not allowed in most hooks on 6.1, and stops at the caller's own root, so every
 * hook uses this walk. It takes no lock, and proves afterwards that nothing moved. */
#include "core/path.h"

#include "core/nest.h"

/* Far more than a path has names, since waiting for a rename to finish takes steps too. */
#define WALK_STEPS (1 << 18)
#define WALK_ATTEMPTS 64

/* The offsets are constants to the verifier, so a branch here would be dead code. */
static __always_inline u64 greater(u64 a, u64 b)
{
    u64 shortfall = a - b;

    barrier_var(shortfall);

    u64 is_short = (s64)shortfall >> 63;
    barrier_var(is_short);
    return a - (shortfall & is_short);
}

#define FIELD_END(type, field) (bpf_core_field_offset(type, field) + sizeof(((type *)0)->field))
#define HEAD_FIELD(walk, type, field) \
    (*(const typeof(((type *)0)->field) *)&(walk)->head[bpf_core_field_offset(type, field)])

/* One probe read takes a struct as far as the last field that we need, which is near its start. If
 * a kernel should put it further, this fails. */
static __always_inline long read_head(struct walk *walk, u64 address, u64 size)
{
    return bpf_probe_read_kernel(walk->head, known_below(size, sizeof(walk->head)),
                                 (const void *)address) |
           size / sizeof(walk->head);
}

static __always_inline long read_dentry(struct walk *walk)
{
    return read_head(walk, walk->dentry,
                     greater(greater(FIELD_END(struct dentry, d_seq.seqcount.sequence),
                                     FIELD_END(struct dentry, d_parent)),
                             FIELD_END(struct dentry, d_name.name)));
}

static __always_inline int walk_stop(struct walk *walk, u32 status)
{
    walk->status = status;
    return 1;
}

/* From a mount's root to its mount point. */
static __always_inline int leave_mount(struct walk *walk)
{
    const u64 mount = walk->mount_parent;

    if (mount == walk->mount)
        return walk_stop(walk, WALK_DONE);
    if (read_head(walk, mount,
                  greater(greater(FIELD_END(struct mount, mnt_parent),
                                  FIELD_END(struct mount, mnt_mountpoint)),
                          FIELD_END(struct mount, mnt.mnt_root))))
        return walk_stop(walk, WALK_DISTURBED);
    walk->mount = mount;
    walk->dentry = walk->mount_point;
    walk->mount_parent = (u64)HEAD_FIELD(walk, struct mount, mnt_parent);
    walk->mount_point = (u64)HEAD_FIELD(walk, struct mount, mnt_mountpoint);
    walk->mount_root = (u64)HEAD_FIELD(walk, struct mount, mnt.mnt_root);
    walk->print += mix(mix(mix(0, mount), walk->mount_parent), walk->mount_point);
    if (walk->own_root) {
        walk->mount_root = walk->own_root;
        walk->mount_parent = mount;
    }
    return 0;
}

/* As if at the root of something that is mounted on DENTRY, so the first step enters `start`. */
static __always_inline void begin_walk(struct walk *walk, u64 dentry)
{
    walk->mount = ~walk->start;
    walk->dentry = walk->mount_root = walk->print = 0;
    walk->folder.dentry = walk->folder.end = walk->folder.is_known = 0;
    walk->mount_parent = walk->start;
    walk->mount_point = dentry;
    walk->status = WALK_DISTURBED; /* should the steps run out */
}

/* A bind mount shares its dentries with its source, so in a sandbox only the mount is swapped. */
VERIFIED_ONCE int leave_sandbox(struct walk *walk)
{
    const struct super_block *filesystem =
        walk ? PROBE((const struct mount *)walk->start, mnt.mnt_sb) : NULL;

    if (walk && home_of_nest((u64)PROBE(filesystem, s_user_ns)))
        walk->own_root = (u64)PROBE(filesystem, s_root);
    else if (walk)
        walk->start = original_of(walk->start);
    return 0;
}

static __always_inline void choose_start(struct walk *walk, u64 mount)
{
    walk->start = mount;
    walk->own_root = 0;
    if (any_nests())
        leave_sandbox(walk);
}

static __always_inline int prepend_name(struct work *work, u64 name, u32 size)
{
    struct walk *walk = &work->walk;

    if (size > MAX_NAME_BYTES || walk->offset - walk->limit < size + 1)
        return walk_stop(walk, WALK_TOO_LONG);
    walk->offset -= size + 1;
    if (!walk->leaf_size)
        walk->leaf_size = size;

    u8 *text = input_at(work, walk->offset);
    text[0] = '/';
    if (bpf_probe_read_kernel(text + 1, known_below(size, MAX_NAME_BYTES + 1), (const void *)name))
        return walk_stop(walk, WALK_DISTURBED);
    return 0;
}

static __always_inline int walk_step(struct work *work)
{
    struct walk *walk = &work->walk;
    const u64 dentry = walk->dentry;

    if (dentry == walk->folder.dentry && walk->mount == walk->start) {
        if (walk->folder.is_known)
            return walk_stop(walk, WALK_AT_KNOWN_FOLDER);
        walk->folder.print_below = walk->print;
        walk->folder.end = walk->offset;
    }
    if (dentry == walk->mount_root)
        return leave_mount(walk);
    if (read_dentry(walk))
        return walk_stop(walk, WALK_DISTURBED);

    const u64 sequence = HEAD_FIELD(walk, struct dentry, d_seq.seqcount.sequence);
    /* Or the rest could be older than the number that vouches for it. */
    memory_barrier();
    if (CPU_REORDERS_LOADS && read_dentry(walk))
        return walk_stop(walk, WALK_DISTURBED);

    const u64 hash_and_size = HEAD_FIELD(walk, struct dentry, d_name.hash_len);

    /* It is being moved, under a spinlock, by a CPU that a hypervisor may have paused. */
    if (sequence & 1)
        return 0;
    walk->dentry = (u64)HEAD_FIELD(walk, struct dentry, d_parent);
    walk->print += print_of_name(walk->mount, dentry, sequence, hash_and_size);
    if (walk->dentry == dentry)
        return walk_stop(walk, WALK_DISCONNECTED);
    if (!walk->copies)
        return 0;
    return prepend_name(work, (u64)HEAD_FIELD(walk, struct dentry, d_name.name),
                        hash_and_size >> 32);
}

DEFINE_LOOP(walk_all, walk_step)

static __always_inline void walk_for_print(struct work *work, u64 dentry)
{
    begin_walk(&work->walk, dentry);
    work->walk.copies = false;
    walk_all(work, WALK_STEPS);
}

static __always_inline void walk_for_text(struct work *work, u64 dentry, u64 sequences)
{
    struct walk *walk = &work->walk;

    begin_walk(walk, dentry);
    walk->copies = true;
    walk->offset = walk->limit + MAX_PATH_BYTES;
    walk->leaf_size = 0;
    look_for_folder(work, dentry, sequences);
    walk_all(work, WALK_STEPS);
    if (walk->status == WALK_AT_KNOWN_FOLDER)
        recall_path(work);
}

VERIFIED_ONCE int walk_print(struct work *work, u64 mount, u64 dentry)
{
    if (!work)
        return FLOOR_RULING(FLOOR_FAULT);
    choose_start(&work->walk, mount);
    walk_for_print(work, dentry);
    return work->walk.status == WALK_DONE ? 0 : FLOOR_RULING(FLOOR_FAULT);
}

/* Returns false if the path may have changed under the walk. */
VERIFIED_ONCE int walk_attempt(struct work *work, u64 dentry)
{
    if (!work)
        return false;
    struct walk *walk = &work->walk;
    const u64 sequences = tree_sequences();

    walk_for_text(work, dentry, sequences);
    if (walk->status != WALK_DONE)
        return walk->status != WALK_DISTURBED;
    if (sequences != SEQUENCES_UNKNOWN && sequences == tree_sequences()) {
        if (walk->folder.end)
            remember_path(work);
        return true;
    }

    /* Something on the host moved. It was none of ours if a second walk meets the same sequence
     * numbers, since those only grow. */
    const u64 print = walk->print;
    memory_barrier();
    walk_for_print(work, dentry);
    return walk->status == WALK_DONE && walk->print == print;
}

/* It goes by its kind and never by its mount point, or a tmpfs on /usr/bin would forge programs. */
VERIFIED_ONCE int name_own_filesystem(struct work *work)
{
    if (!work)
        return FLOOR_RULING(FLOOR_FAULT);
    const u64 magic = PROBE((const struct dentry *)work->walk.own_root, d_sb, s_magic);
    const char *name = magic == PROC_SUPER_MAGIC     ? "/proc"
                       : magic == DEVPTS_SUPER_MAGIC ? "/dev/pts"
                       : magic == MQUEUE_MAGIC       ? "/dev/mqueue"
                                                     : NESTED_MEMORY_PATH;
    const long size = bpf_probe_read_kernel_str(work->walk.head, MAX_NAME_BYTES, name + 1);

    prepend_name(work, address_of(work->walk.head), size - 1);
    return work->walk.status == WALK_DONE ? 0 : FLOOR_RULING(FLOOR_LONG_PATH);
}

/* A detached tree, or another namespace, has names of its own for the same files. */
static __always_inline bool ends_at_true_root(const struct walk *walk, u64 mount, u32 flags)
{
    if (any_nests())
        return root_is_believed(walk->mount, walk->start != mount, flags & WALK_FOREIGN);
    return (flags & WALK_FOREIGN) ||
           walk->mount == address_of(readable_task()->nsproxy->mnt_ns->root);
}

VERIFIED_ONCE int walk_text(struct work *work, u64 mount, u64 dentry, u32 region, u32 flags)
{
    u32 attempts = 0;

    if (!work)
        return FLOOR_RULING(FLOOR_FAULT);
    work->walk.limit = region;
    choose_start(&work->walk, mount);
    while (!walk_attempt(work, dentry))
        if (++attempts == WALK_ATTEMPTS)
            return FLOOR_RULING(FLOOR_FAULT);

    if (work->walk.status == WALK_DISCONNECTED)
        return FLOOR_RULING(FLOOR_UNREACHABLE);
    if (work->walk.status != WALK_DONE)
        return FLOOR_RULING(FLOOR_LONG_PATH);
    if (work->walk.own_root)
        return name_own_filesystem(work);
    return ends_at_true_root(&work->walk, mount, flags) ? 0 : FLOOR_RULING(FLOOR_UNREACHABLE);
}

/* A mount point's own mode is hidden by that of the root on it. The first step has no dentry. */
static __always_inline int mode_step(struct work *work)
{
    struct walk *walk = &work->walk;
    const struct dentry *dentry = (const void *)walk->dentry;

    if (walk->needed && (PROBE(dentry, d_inode, i_mode) & walk->needed) != walk->needed)
        return 1;
    if (walk->dentry != walk->mount_root) {
        walk->needed = S_IXOTH;
        walk->dentry = address_of(PROBE(dentry, d_parent));
        return 0;
    }
    walk->needed = dentry ? 0 : S_IROTH;
    return leave_mount(walk);
}

DEFINE_LOOP(walk_modes, mode_step)

VERIFIED_ONCE int walk_finds_closed(struct work *work, u64 mount, u64 dentry)
{
    if (!work)
        return true;
    choose_start(&work->walk, mount);
    begin_walk(&work->walk, dentry);
    work->walk.needed = 0;
    walk_modes(work, MAX_PATH_BYTES + 1);
    return work->walk.status != WALK_DONE;
}
