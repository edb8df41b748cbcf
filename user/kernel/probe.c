// SPDX-License-Identifier: Apache-2.0
#include "kernel/probe.h"

#include "base/file.h"
#include "base/places.h"
#include "base/text.h"
#include "kernel/cgroup.h"
#include "kernel/remedy.h"

#include <fcntl.h>
#include <libgen.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#define SECURITYFS "/sys/kernel/security"
#define BPFFS "/sys/fs/bpf"
/* From include/linux/proc_ns.h. */
#define INITIAL_PID_NAMESPACE 0xeffffffcU
#define INITIAL_USER_NAMESPACE 0xeffffffdU

static bool is_in_namespace(const char *link, ino_t inode)
{
    struct stat status;

    return stat(link, &status) == 0 && status.st_ino == inode;
}

static int check_privilege(struct error *error)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};

    if (geteuid() != 0)
        return fail(error, -EPERM, "loading BPF programs needs root; use sudo");
    if (syscall(SYS_capget, &header, sets) < 0 ||
        !(sets[0].effective & CAP_TO_MASK(CAP_SYS_ADMIN)) ||
        !is_in_namespace("/proc/self/ns/user", INITIAL_USER_NAMESPACE))
        return fail(error, -EPERM,
                    "this root lacks CAP_SYS_ADMIN over the host; start agbpf on the host, or "
                    "in a privileged container");
    return 0;
}

bool is_mounted(const char *path, unsigned long magic)
{
    struct statfs filesystem;

    return statfs(path, &filesystem) == 0 && (u32)filesystem.f_type == magic;
}

static int ensure_mounted(const char *type, const char *path, unsigned long magic,
                          const char *options, struct error *error)
{
    if (is_mounted(path, magic) ||
        mount(type, path, type, MS_NOSUID | MS_NODEV | MS_NOEXEC, options) == 0)
        return 0;
    return fail(error, negative_errno(),
                "%s is not mounted and cannot be (%m); as root, run \"mount -t %s %s %s\"", path,
                type, type, path);
}

/* Without this, programs load and attach, and are never run. */
static int check_lsm(struct error *error)
{
    auto_buf struct buf list = {}, system = {}, remedy = {};
    int r = ensure_mounted("securityfs", SECURITYFS, SECURITYFS_MAGIC, NULL, error);

    if (r < 0)
        return r;
    buf_putc(&list, ',');
    r = read_file_at(AT_FDCWD, SECURITYFS "/lsm", 4096, &list);
    if (r < 0)
        return fail(error, r,
                    "cannot read " SECURITYFS
                    "/lsm (%m); the kernel needs CONFIG_BPF_LSM=y and bpf in lsm=");

    const char *active = buf_text(&list);
    if (strstr(active, ",bpf,") || ends_with(active, ",bpf"))
        return 0;
    buf_puts(&list, ",bpf");
    (void)read_file_at(AT_FDCWD, "/etc/os-release", 65536, &system);
    put_lsm_remedy(&remedy, buf_text(&system), buf_text(&list) + 1);
    return fail(error, -EOPNOTSUPP,
                "the BPF security module is not active; if the kernel has CONFIG_BPF_LSM=y, %s",
                buf_text(&remedy));
}

static int check_btf(struct error *error)
{
    if (access("/sys/kernel/btf/vmlinux", R_OK) == 0)
        return 0;
    return fail(error, -ENOENT,
                "the kernel has no BTF in /sys/kernel/btf/vmlinux; boot one built with "
                "CONFIG_DEBUG_INFO_BTF=y");
}

/* Events name processes by the host's numbers. */
static int check_pid_namespace(struct error *error)
{
    if (is_in_namespace("/proc/self/ns/pid", INITIAL_PID_NAMESPACE))
        return 0;
    return fail(error, -EXDEV,
                "this process is in a private PID namespace; start agbpf in the host's");
}

/* Deadlines are compared with the kernel's own boot time. */
static int check_clock(struct error *error)
{
    auto_buf struct buf offsets = {};
    char *rest = NULL;

    (void)read_file_at(AT_FDCWD, "/proc/self/timens_offsets", 4096, &offsets);

    const char *line = strstr(buf_text(&offsets), "boottime");
    if (!line || (!strtoll(line + strlen("boottime"), &rest, 10) && !strtoll(rest, NULL, 10)))
        return 0;
    return fail(
        error, -EXDEV,
        "this process is in a time namespace that shifts the boot time; start agbpf in the host's");
}

int check_bpffs(struct error *error)
{
    auto_free char *pins = strdup(place(PLACE_PINS));

    if (after_prefix(place(PLACE_PINS), BPFFS "/"))
        return ensure_mounted("bpf", BPFFS, BPF_FS_MAGIC, "mode=700", error);
    if (pins && (is_mounted(pins, BPF_FS_MAGIC) || is_mounted(dirname(pins), BPF_FS_MAGIC)))
        return 0;
    return fail(error, -ENOTDIR,
                "%s is not on a bpf file system; mount one there, or unset AGBPF_PIN_DIR",
                place(PLACE_PINS));
}

const struct requirement host_requirements[] = {
    {"privilege", check_privilege},
    {"bpf-lsm", check_lsm},
    {"btf", check_btf},
    {"cgroup-v2", cgroups_open},
    {"pid-namespace", check_pid_namespace},
    {"clock", check_clock},
    {"bpffs", check_bpffs},
    {},
};

int probe_host(struct error *error)
{
    int r = 0;

    for (const struct requirement *requirement = host_requirements; requirement->name && r >= 0;
         requirement++)
        r = requirement->check(error);
    return r;
}
