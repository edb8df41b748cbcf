// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* Changing a file by ioctl, extended attribute or ACL, and the ioctls that the floor forbids. */
#include "fs/file.h"
#include "fs/sigio.h"

enum ioctl_kind {
    IOCTL_HARMLESS,
    IOCTL_CHANGES_FILE,
    IOCTL_NAMES_SUBVOLUME, /* it makes or removes a whole tree under a name that no hook is shown */
    IOCTL_TYPES,
    IOCTL_AIMS_SIGIO,
    IOCTL_ARMS_SIGIO,
    IOCTL_LOCKS_PTY,
};

#define IOCTLS(X)                                           \
    X(FS_IOC_SETFLAGS, IOCTL_CHANGES_FILE)                  \
    X(FS_IOC32_SETFLAGS, IOCTL_CHANGES_FILE)                \
    X(FS_IOC_SETVERSION, IOCTL_CHANGES_FILE)                \
    X(FS_IOC32_SETVERSION, IOCTL_CHANGES_FILE)              \
    X(EXT4_IOC_SETVERSION, IOCTL_CHANGES_FILE)              \
    X(EXT4_IOC32_SETVERSION, IOCTL_CHANGES_FILE)            \
    X(FAT_IOCTL_SET_ATTRIBUTES, IOCTL_CHANGES_FILE)         \
    X(BTRFS_IOC_SUBVOL_SETFLAGS, IOCTL_CHANGES_FILE)        \
    X(BTRFS_IOC_SET_RECEIVED_SUBVOL, IOCTL_CHANGES_FILE)    \
    X(BTRFS_IOC_SET_RECEIVED_SUBVOL_32, IOCTL_CHANGES_FILE) \
    X(FS_IOC_FSSETXATTR, IOCTL_CHANGES_FILE)                \
    X(FS_IOC_ENABLE_VERITY, IOCTL_CHANGES_FILE)             \
    X(FS_IOC_SET_ENCRYPTION_POLICY, IOCTL_CHANGES_FILE)     \
    X(BTRFS_IOC_SUBVOL_CREATE, IOCTL_NAMES_SUBVOLUME)       \
    X(BTRFS_IOC_SUBVOL_CREATE_V2, IOCTL_NAMES_SUBVOLUME)    \
    X(BTRFS_IOC_SNAP_CREATE, IOCTL_NAMES_SUBVOLUME)         \
    X(BTRFS_IOC_SNAP_CREATE_V2, IOCTL_NAMES_SUBVOLUME)      \
    X(BTRFS_IOC_SNAP_DESTROY, IOCTL_NAMES_SUBVOLUME)        \
    X(BTRFS_IOC_SNAP_DESTROY_V2, IOCTL_NAMES_SUBVOLUME)     \
    X(TIOCSTI, IOCTL_TYPES)                                 \
    X(TIOCLINUX, IOCTL_TYPES)                               \
    X(TIOCSETD, IOCTL_TYPES)                                \
    X(FIOSETOWN, IOCTL_AIMS_SIGIO)                          \
    X(SIOCSPGRP, IOCTL_AIMS_SIGIO)                          \
    X(FIOASYNC, IOCTL_ARMS_SIGIO)                           \
    X(TIOCSPTLCK, IOCTL_LOCKS_PTY)

VERIFIED_ONCE int classify_ioctl(u32 command)
{
#define X(number, kind)              \
    if (is_exactly(command, number)) \
        return kind;
    IOCTLS(X)
#undef X
    return IOCTL_HARMLESS;
}

static __always_inline int judge_ioctl(struct file *file, u32 command)
{
    const int kind = classify_ioctl(command);

    if (kind == IOCTL_TYPES)
        return forbid(FLOOR_TERMINAL, CALL_IOCTL, command);
    if (kind == IOCTL_AIMS_SIGIO)
        return forbid(FLOOR_SIGNAL, CALL_SIGIO, 0);
    if (kind == IOCTL_ARMS_SIGIO)
        return hook_result(judge_sigio(address_of(file), SIGIO_ARM));
    if (kind == IOCTL_NAMES_SUBVOLUME)
        return forbid(FLOOR_MOUNT, CALL_IOCTL, command);
    if (kind == IOCTL_LOCKS_PTY && file->f_inode->i_rdev == DEVICE(5, 2)) {
        note_pty_unlocked(address_of(file), current_cgroup_agent());
        return 0;
    }

    const u32 agent = kind == IOCTL_CHANGES_FILE ? agent_to_judge() : 0;
    if (!agent)
        return 0;
    const struct file_facts facts = gather_file(&file->f_path);
    if (is_layer_open(&facts, address_of(file->f_inode)))
        return 0;
    return hook_result(judge_file(&facts, agent, QUESTION(OP_WRITE), 0));
}

SEC("lsm/file_ioctl")
int HOOK(on_ioctl, struct file *file, u32 cmd)
{
    return judge_ioctl(file, cmd);
}

/* From 6.1.76, which makes that the oldest kernel that can load this object. */
SEC("lsm/file_ioctl_compat")
int HOOK(on_ioctl_compat, struct file *file, u32 cmd)
{
    return judge_ioctl(file, cmd);
}

/* It is given no mount, and so no path to judge. An ioctl comes here after the hooks above have
 * judged it, so what is refused is file_setattr(), or any later way. */
SEC("lsm/inode_file_setattr")
int HOOK(on_inode_file_setattr)
{
    return credentials_are_borrowed() || syscall_is_ioctl() ? 0
                                                            : forbid(FLOOR_FLAGS, CALL_FLAGS, 0);
}

/* These hooks are given no mount, and so no path to judge. An ACL changes the mode, and tools
 * that are told that ACLs are unsupported fall back to chmod, which is judged. */
static __always_inline int judge_attribute(const char *name)
{
    if (credentials_are_borrowed())
        return 0;
    if (string_starts(name, "system."))
        return forbid(FLOOR_ACL, CALL_ACL, 0);
    return string_starts(name, "user.") ? 0 : forbid(FLOOR_XATTR, CALL_XATTR, 0);
}

SEC("lsm/inode_setxattr")
int HOOK(on_setxattr, void *unused, struct dentry *dentry, const char *name)
{
    return judge_attribute(name);
}

SEC("lsm/inode_removexattr")
int HOOK(on_removexattr, void *unused, struct dentry *dentry, const char *name)
{
    return judge_attribute(name);
}

SEC("lsm/inode_set_acl")
int HOOK(on_inode_set_acl, void *unused, struct dentry *dentry, const char *acl_name)
{
    return judge_attribute(acl_name);
}

SEC("lsm/inode_remove_acl")
int HOOK(on_inode_remove_acl, void *unused, struct dentry *dentry, const char *acl_name)
{
    return judge_attribute(acl_name);
}
