// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
#include "core/special.h"

#include "core/nest.h"

#define INHERITED_FDS 64

/* Who made each pty, by its slave's dentry. A slave cannot be opened before it is unlocked, and
 * every unlock on the host rewrites the entry, so none is stale. Losing one only refuses. */
MAP(ptys, LRU_HASH, 4096, u64, u32, 0);

VERIFIED_ONCE int note_pty_unlocked(u64 master, u32 index)
{
    const struct tty_file_private *data = PROBE((struct file *)master, private_data);
    const u64 slave = (u64)PROBE(data, tty, link, driver_data);
    const struct agent *agent = agent_at(index);

    if (index && agent)
        bpf_map_update_elem(&ptys, &slave, &agent->serial, BPF_ANY);
    else
        bpf_map_delete_elem(&ptys, &slave);
    return 0;
}

static __always_inline bool is_pty_slave(u32 device)
{
    return MAJOR(device) == 136;
}

/* Consoles and their screen memory, serial lines that may carry a login, and ptys. */
static __always_inline bool is_terminal(u32 device)
{
    const u32 major = MAJOR(device);

    return is_pty_slave(device) || major == 3 || major == 4 || major == 7 || major == 204 ||
           major == 229 || device == DEVICE(5, 1);
}

/* mem, kmem, port, kmsg; tun, loop-control; SCSI generic; msr. */
static __always_inline bool is_raw_device(u32 device)
{
    return device == DEVICE(1, 1) || device == DEVICE(1, 2) || device == DEVICE(1, 4) ||
           device == DEVICE(1, 11) || device == DEVICE(10, 200) || device == DEVICE(10, 237) ||
           MAJOR(device) == 21 || MAJOR(device) == 202;
}

/* uinput and uhid make keyboards, and what is written to an input device counts as typed on it. */
static __always_inline bool can_type(u32 device, bool changes)
{
    return device == DEVICE(10, 223) || device == DEVICE(10, 239) ||
           (changes && MAJOR(device) == 13);
}

/* An O_PATH descriptor, which anyone can get with no check, has neither access mode. */
VERIFIED_ONCE int descriptor_is_open_on(u32 fd, u64 inode)
{
    const struct fdtable *table = PROBE_CURRENT(files, fdt);
    const struct file *file = NULL;

    if (fd >= PROBE(table, max_fds))
        return false;
    bpf_probe_read_kernel(&file, sizeof(file), (const char *)PROBE(table, fd) + fd * sizeof(file));
    return file && (u64)PROBE(file, f_inode) == inode &&
           (PROBE(file, f_mode) & (FMODE_READ | FMODE_WRITE));
}

static __always_inline bool is_controlling_terminal(const struct file_facts *file)
{
    const struct tty_struct *tty = PROBE_CURRENT(signal, tty);

    if (is_pty_slave(file->device))
        return (u64)PROBE(tty, driver_data) == file->dentry;
    return tty &&
           file->device == DEVICE((u32)PROBE(tty, driver, major),
                                  (u32)(PROBE(tty, driver, minor_start) + PROBE(tty, index)));
}

VERIFIED_ONCE int holds_open(u64 inode)
{
    for (u32 fd = 0; fd < INHERITED_FDS; fd++)
        if (descriptor_is_open_on(fd, inode))
            return true;
    return false;
}

VERIFIED_ONCE int agent_made_pty(u32 index, u64 slave)
{
    const u32 *maker = bpf_map_lookup_elem(&ptys, &slave);
    const struct agent *agent = agent_at(index);

    return maker && agent && *maker == agent->serial;
}

static __always_inline bool terminal_is_own(const struct file_facts *file, u32 agent)
{
    return (is_pty_slave(file->device) && agent_made_pty(agent, file->dentry)) ||
           is_controlling_terminal(file) || holds_open(file->inode);
}

static __always_inline int classify_device(const struct file_facts *file, u32 agent, bool changes)
{
    if (file->mode == S_IFBLK || is_raw_device(file->device))
        return FLOOR_RULING(FLOOR_DEVICE);
    if (can_type(file->device, changes))
        return FLOOR_RULING(FLOOR_TERMINAL);
    if (file->device == DEVICE(5, 0)) /* /dev/tty */
        return SPECIAL_FREE;
    if (!is_terminal(file->device))
        return SPECIAL_NONE;
    return terminal_is_own(file, agent) ? SPECIAL_FREE : FLOOR_RULING(FLOOR_TERMINAL);
}

VERIFIED_ONCE int sets_up_nest(u64 name, u32 agent)
{
    return (string_is(name, "uid_map") || string_is(name, "gid_map") ||
            string_is(name, "setgroups")) &&
           every_layer_has(agent, TABLE_NESTING);
}

/* A sandbox sets this to 0 to keep its commands from nesting. Each user namespace has its own,
 * which the kernel opens for writing only to one who has a capability there. */
VERIFIED_ONCE int limits_own_nest(u64 name, u32 agent)
{
    return string_is(name, "max_user_namespaces") &&
           nest_is_own((u64)PROBE_CURRENT(cred, user_ns), agent);
}

static __always_inline int classify_proc(const struct file_facts *file, u32 agent, bool changes)
{
    const struct proc_inode *inode =
        (const void *)(file->inode - bpf_core_field_offset(struct proc_inode, vfs_inode));
    const struct pid *pid = file->inode ? PROBE(inode, pid) : NULL;
    const void *name = PROBE((struct dentry *)file->dentry, d_name.name);

    if (!pid && changes && limits_own_nest((u64)name, agent))
        return SPECIAL_FREE;
    if (!pid)
        return changes || string_is(name, "kcore") ? FLOOR_RULING(FLOOR_KERNEL) : SPECIAL_NONE;
    /* The kernel guards a process's environment, but not its arguments, which hold secrets too. */
    if (!changes && !string_is(name, "cmdline"))
        return SPECIAL_NONE;
    if (process_is_own(agent, (u64)pid))
        return changes && sets_up_nest((u64)name, agent) ? SPECIAL_FREE : SPECIAL_NONE;
    return changes ? FLOOR_RULING(FLOOR_PROCESS) : SPECIAL_INSPECTS;
}

static __always_inline bool configures_kernel(u64 magic)
{
    return magic == SYSFS_MAGIC || magic == BINFMTFS_MAGIC || magic == SECURITYFS_MAGIC ||
           magic == DEBUGFS_MAGIC || magic == TRACEFS_MAGIC || magic == CONFIGFS_MAGIC ||
           magic == EFIVARFS_MAGIC || magic == PSTOREFS_MAGIC || magic == SELINUX_MAGIC ||
           magic == SMACK_MAGIC || magic == AAFS_MAGIC || magic == RDTGROUP_SUPER_MAGIC ||
           magic == FUSE_CTL_SUPER_MAGIC;
}

/* A pipe, socket, memfd or the like, reached through /proc/PID/fd, which the floor allows only for
 * the agent's own processes; or a message queue from mq_open(), which ipc.h has judged. */
static __always_inline bool is_nameless(const struct file_facts *file)
{
    if (file->mode == S_IFDIR)
        return false;
    if (file->magic == MQUEUE_MAGIC)
        return mount_is_behind_queues(file->mount);
    return mount_is_internal(file->mount) &&
           (u64)PROBE((struct dentry *)file->dentry, d_parent) == file->dentry;
}

static __always_inline bool is_in_own_memory(const struct file_facts *file, u32 agent)
{
    return (filesystem_is_memory(file->magic) || file->magic == DEVPTS_SUPER_MAGIC ||
            file->magic == MQUEUE_MAGIC) &&
           any_nests() &&
           nest_is_own((u64)PROBE((const struct dentry *)file->dentry, d_sb, s_user_ns), agent);
}

VERIFIED_ONCE int classify_file(const struct file_facts *file, u32 agent, u32 changes)
{
    if (!file)
        return FLOOR_RULING(FLOOR_FAULT);
    if (file->inode && (file->mode == S_IFCHR || file->mode == S_IFBLK))
        return classify_device(file, agent, changes);
    if (file->magic == PROC_SUPER_MAGIC)
        return classify_proc(file, agent, changes);
    if (file->magic == BPF_FS_MAGIC)
        return FLOOR_RULING(FLOOR_BPF);
    if (changes && (file->magic == CGROUP2_SUPER_MAGIC || file->magic == CGROUP_SUPER_MAGIC))
        return FLOOR_RULING(FLOOR_CGROUP);
    if (changes && configures_kernel(file->magic))
        return FLOOR_RULING(FLOOR_KERNEL);
    if (is_in_own_memory(file, agent))
        return SPECIAL_OWN;
    return is_nameless(file) ? SPECIAL_FREE : SPECIAL_NONE;
}

/* They borrow no credentials for it. But any other open is of the very path that was looked up, or
 * of a new name in it, and so stays in one file system. */
VERIFIED_ONCE int is_opened_beneath(u64 superblock)
{
    const struct super_block *above = PROBE(current_lookup(), path.dentry, d_sb);
    const u64 magic = PROBE(above, s_magic);

    return (u64)above != superblock && (magic == ECRYPTFS_SUPER_MAGIC || magic == FUSE_SUPER_MAGIC);
}
