// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* The floor's hooks on the system as a whole: mounts, capabilities, the kernel and its rings. */
#include "event.h"
#include "runtime.h"

#define BIT(number) (1ULL << (number))

/* With any of these, root could get round the rules or take over the host. */
#define WITHHELD_CAPABILITIES                                                                   \
    (BIT(CAP_LINUX_IMMUTABLE) | BIT(CAP_NET_ADMIN) | BIT(CAP_NET_RAW) | BIT(CAP_SYS_MODULE) |   \
     BIT(CAP_SYS_RAWIO) | BIT(CAP_SYS_CHROOT) | BIT(CAP_SYS_PACCT) | BIT(CAP_SYS_ADMIN) |       \
     BIT(CAP_SYS_BOOT) | BIT(CAP_SYS_TIME) | BIT(CAP_SYS_TTY_CONFIG) | BIT(CAP_AUDIT_CONTROL) | \
     BIT(CAP_MAC_OVERRIDE) | BIT(CAP_MAC_ADMIN) | BIT(CAP_SYSLOG) | BIT(CAP_AUDIT_READ) |       \
     BIT(CAP_PERFMON) | BIT(CAP_BPF) | BIT(CAP_CHECKPOINT_RESTORE))

_Static_assert(__builtin_popcountll(WITHHELD_CAPABILITIES) <= PROBE_SIGNAL, "a probe slot each");

static __always_inline u32 capability_floor(int capability)
{
    if (capability == CAP_SYS_CHROOT)
        return FLOOR_CHROOT;
    return capability == CAP_SYS_MODULE ? FLOOR_MODULE : FLOOR_CAPABILITY;
}

/* The only hook on fsopen(), open_tree(), mount_setattr() and setns(). It runs after the ordinary
 * check, so only for a task that has the capability. */
SEC("lsm/capable")
int BPF_PROG(on_capable, const struct cred *cred, void *namespace, int capability, u32 options)
{
    const u64 bit = BIT(capability & 63);

    if (!(bit & WITHHELD_CAPABILITIES))
        return 0;
    if (capability == CAP_SYS_CHROOT)
        note_root_change();

    /* Borrowed credentials are the kernel's own, such as an overlay's for its attributes. */
    const u32 agent = cred == current_task()->real_cred ? current_agent() : 0;
    if (!agent)
        return 0;
    if (options & CAP_OPT_NOAUDIT)
        return -EPERM;
    return hook_result(refuse_probe(agent, capability_floor(capability), CALL_CAPABILITY,
                                    capability, count_bits(WITHHELD_CAPABILITIES & (bit - 1))));
}

SEC("lsm/sb_mount")
int BPF_PROG(on_mount)
{
    return forbid(FLOOR_MOUNT, CALL_MOUNT, 0);
}

SEC("lsm/move_mount")
int BPF_PROG(on_move_mount)
{
    return forbid(FLOOR_MOUNT, CALL_MOUNT, 0);
}

SEC("lsm/sb_umount")
int BPF_PROG(on_umount)
{
    return forbid(FLOOR_MOUNT, CALL_UMOUNT, 0);
}

SEC("lsm/sb_pivotroot")
int BPF_PROG(on_pivot_root)
{
    note_root_change();
    return forbid(FLOOR_CHROOT, CALL_PIVOT_ROOT, 0);
}

SEC("lsm/userns_create")
int BPF_PROG(on_user_namespace)
{
    return forbid(FLOOR_NAMESPACE, CALL_USER_NAMESPACE, 0);
}

SEC("lsm/task_alloc")
int BPF_PROG(on_clone, struct task_struct *task, unsigned long flags)
{
    return flags & CLONE_INTO_CGROUP ? forbid(FLOOR_CGROUP, CALL_CLONE_INTO_CGROUP, 0) : 0;
}

SEC("lsm/bpf")
int BPF_PROG(on_bpf, int command)
{
    return forbid(FLOOR_BPF, CALL_BPF, command);
}

SEC("lsm/perf_event_open")
int BPF_PROG(on_perf)
{
    return forbid(FLOOR_BPF, CALL_PERF, 0);
}

/* The kernel loads modules on demand, which would let an agent pick a rarely audited one. It may
 * load those that ordinary work needs: unix, IPv6, ciphers, character sets and disk checksums. */
SEC("lsm/kernel_module_request")
int BPF_PROG(on_module_request, char *name)
{
    if (string_is(name, "net-pf-1") || string_is(name, "net-pf-10") ||
        string_starts(name, "crypto-") || string_starts(name, "cryptomgr") ||
        string_starts(name, "nls_"))
        return 0;
    return forbid(FLOOR_MODULE, CALL_MODULE, 0);
}

/* Runtimes try io_uring when they start, and fall back. */
SEC("lsm/inode_init_security_anon")
int BPF_PROG(on_anonymous_inode, struct inode *inode, const struct qstr *name)
{
    const u32 agent = current_agent();

    if (!agent || !string_is(name->name, "[io_uring]"))
        return 0;
    return hook_result(refuse_probe(agent, FLOOR_IO_URING, CALL_IO_URING, 0, PROBE_IO_URING));
}

/* These two matter for a ring from before the attach. */
SEC("?lsm/uring_override_creds")
int BPF_PROG(on_ring_credentials)
{
    return forbid(FLOOR_IO_URING, CALL_IO_URING, 0);
}

SEC("?lsm/uring_cmd")
int BPF_PROG(on_ring_command)
{
    return forbid(FLOOR_IO_URING, CALL_IO_URING, 0);
}

SEC("lsm/path_notify")
int BPF_PROG(on_watch, const struct path *path, u64 mask, u32 object)
{
    return object == FSNOTIFY_OBJ_TYPE_INODE ? 0 : forbid(FLOOR_WATCH, CALL_WATCH, 0);
}
