// SPDX-License-Identifier: Apache-2.0
#include "kernel/cgroup.h"

#include "base/file.h"
#include "base/proc.h"
#include "base/text.h"
#include "kernel/gate.h"

#include <agbpf/abi.h>
#include <fcntl.h>
#include <limits.h>

#define MAX_LIST_BYTES (64U << 20)

static int root = -EBADF;
static char mount_point[PATH_MAX];

/* A line of mountinfo is "ID PARENT DEVICE ROOT POINT OPTIONS... - TYPE ...". Only a mount whose
 * root is that of our cgroup namespace agrees with /proc/PID/cgroup. */
static int open_mount(char *line)
{
    const char *fields[5] = {};

    if (!strstr(line, " - cgroup2 "))
        return -ENOENT;
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        fields[i] = strsep(&line, " ") ?: "";
    if (!streq(fields[3], "/"))
        return -EXDEV;

    auto_close int fd = open(fields[4], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || faccessat(fd, "cgroup.controllers", F_OK, 0) < 0)
        return -ENOENT; /* something is mounted over it */
    (void)snprintf(mount_point, sizeof(mount_point), "%s", fields[4]);
    return TAKE_FD(fd);
}

int cgroups_open(struct error *error)
{
    auto_buf struct buf mounts = {};
    bool foreign = false;

    if (root >= 0)
        return 0;
    (void)read_file_at(AT_FDCWD, "/proc/self/mountinfo", MAX_LIST_BYTES, &mounts);
    for (char *rest = (char *)buf_text(&mounts); rest && *rest && root < 0;) {
        root = open_mount(strsep(&rest, "\n"));
        foreign |= root == -EXDEV;
    }
    if (root >= 0)
        return 0;
    if (foreign)
        return fail(error, -EXDEV,
                    "this process is in a private cgroup namespace that the cgroup v2 mount "
                    "does not belong to; start agbpf in the host's cgroup namespace");
    return fail(error, -ENOENT,
                "cgroup v2 is not mounted; run \"mount -t cgroup2 none /sys/fs/cgroup\", or "
                "boot with systemd.unified_cgroup_hierarchy=1");
}

const char *cgroups_mount_point(void)
{
    return mount_point;
}

static const char *relative(const char *path)
{
    return path[0] && path[1] ? path + 1 : ".";
}

u64 cgroup_id(const char *path)
{
    struct stat status;

    return fstatat(root, relative(path), &status, 0) == 0 ? status.st_ino : 0;
}

u64 cgroups_root_id(void)
{
    return cgroup_id("/");
}

int cgroup_open(const char *path)
{
    return or_errno(openat(root, relative(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

int cgroup_make(const char *path)
{
    if (mkdirat(root, relative(path), 0755) < 0 && errno != EEXIST)
        return negative_errno();
    return cgroup_open(path);
}

static void remove_one(const char *path, void *result)
{
    *(int *)result =
        unlinkat(root, relative(path), AT_REMOVEDIR) < 0 && errno != ENOENT ? negative_errno() : 0;
}

int cgroup_remove(const char *path)
{
    int r = 0;

    cgroup_walk(path, remove_one, &r);
    return r;
}

int cgroup_enter(int cgroup, pid_t pid)
{
    char number[16];

    (void)snprintf(number, sizeof(number), "%d", pid);
    return write_text_at(cgroup, "cgroup.procs", number);
}

bool cgroup_is_populated(int cgroup)
{
    auto_buf struct buf events = {};

    return read_file_at(cgroup, "cgroup.events", 4096, &events) == 0 &&
           status_field(buf_text(&events), "populated")[0] == '1';
}

char *cgroup_of(pid_t pid)
{
    auto_buf struct buf text = {};

    (void)read_proc_file(pid, "cgroup", &text);

    /* The kernel refuses a newline in a cgroup's name. */
    const char *path = status_field(buf_text(&text), "0::");
    return *path ? strndup(path, strcspn(path, "\n")) : NULL;
}

void cgroup_walk(const char *path, void (*visit)(const char *path, void *data), void *data)
{
    auto_close int dir = cgroup_open(path);
    auto_closedir DIR *listing = dir < 0 ? NULL : list_directory(dir);

    if (!listing)
        return;
    close_fd(&dir);
    for (const struct dirent *entry; (entry = next_entry(listing));) {
        auto_buf struct buf child = {};

        if (entry->d_type != DT_DIR)
            continue;
        buf_printf(&child, "%s/%s", path[1] ? path : "", entry->d_name);
        if (!child.failed)
            cgroup_walk(buf_text(&child), visit, data);
    }
    visit(path, data);
}

static void list_one(const char *path, void *pids)
{
    const size_t pod = pod_path_size(path);
    auto_close int dir = cgroup_open(path);
    auto_buf struct buf text = {};

    if (pod && after_prefix(path + pod, "/" MONITOR_CGROUP))
        return;
    if (dir < 0 || read_file_at(dir, "cgroup.procs", MAX_LIST_BYTES, &text) < 0)
        return;
    for (char *at = (char *)buf_text(&text); *at; at++) {
        const pid_t pid = (pid_t)strtol(at, &at, 10);

        buf_put(pids, &pid, sizeof(pid));
    }
}

void cgroup_list_processes(const char *path, bool subtree, struct buf *pids)
{
    if (subtree)
        cgroup_walk(path, list_one, pids);
    else
        list_one(path, pids);
}
