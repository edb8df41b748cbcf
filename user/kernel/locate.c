// SPDX-License-Identifier: Apache-2.0
#include "kernel/locate.h"

#include "base/links.h"
#include "base/proc.h"
#include "base/text.h"
#include "kernel/cgroup.h"
#include "kernel/nests.h"
#include "kernel/systemd.h"

#include <fcntl.h>

#define SHORTEST_ID 12

struct search {
    const char *name;
    struct buf *first;
    size_t count;
};

/* Runtimes call a container's cgroup ID, or PREFIX-ID.scope. */
static bool names_container(const char *last, const char *id)
{
    const char *dash = strrchr(last, '-'), *rest = after_prefix(dash ? dash + 1 : last, id);
    const char *after_runtime = after_prefix(strchrnul(last, '-'), "-");

    if (strstr(last, "conmon")) /* it watches the container from outside */
        return false;
    if (after_runtime && after_prefix(after_runtime, id) &&
        streq(after_runtime + strlen(id), ".scope"))
        return true;
    return rest && strlen(id) >= SHORTEST_ID && !id[strspn(id, "0123456789abcdef")];
}

static void consider(const char *path, void *data)
{
    struct search *search = data;
    const char *last = strrchr(path, '/') + 1;

    if (!streq(last, search->name) && !names_container(last, search->name))
        return;
    /* Children are met first, and give way to their parent. */
    if (search->count && is_within(buf_text(search->first), path))
        search->count = 0;
    if (!search->count++) {
        search->first->size = 0;
        buf_puts(search->first, path);
    }
}

static int locate_by_name(const char *name, struct buf *ret_path, struct error *error)
{
    struct search search = {name, ret_path, 0};

    cgroup_walk("/", consider, &search);
    if (search.count > 1)
        return fail(error, -EINVAL, "\"%s\" fits %zu cgroups, such as %s; give the whole path",
                    name, search.count, buf_text(ret_path));
    if (search.count || ((ends_with(name, ".service") || ends_with(name, ".slice")) &&
                         systemd_cgroup_of(name, ret_path) == 0))
        return 0;
    return fail(error, -EINVAL, "there is no cgroup, systemd unit or container \"%s\"", name);
}

/* PATH is a folder of the mount, or a path within it. */
static int locate_by_path(const char *path, struct buf *ret_path, struct error *error)
{
    auto_buf struct buf within = {};

    buf_printf(&within, "%s/%s", cgroups_mount_point(), path);

    const char *const readings[] = {path, buf_text(&within)};
    for (size_t i = 0; i < COUNT_OF(readings); i++) {
        auto_free char *real = realpath(readings[i], NULL);
        const char *rest = real && is_within(real, cgroups_mount_point())
                               ? real + strlen(cgroups_mount_point())
                               : NULL;
        auto_close int cgroup = rest ? cgroup_open(rest) : -ENOENT;

        if (cgroup >= 0) {
            buf_puts(ret_path, *rest ? rest : "/");
            return 0;
        }
    }
    return fail(error, -EINVAL, "%s is not a cgroup in the v2 tree at %s", path,
                cgroups_mount_point());
}

int locate_cgroup(const char *name, struct buf *ret_path, bool *ret_managed, struct error *error)
{
    const int r = cgroups_open(error);

    *ret_managed = !strchr(name, '/');
    if (r < 0)
        return r;
    return (*ret_managed ? locate_by_name : locate_by_path)(name, ret_path, error);
}

static bool is_nested(pid_t pid)
{
    char path[32];

    (void)snprintf(path, sizeof(path), "/proc/%d", pid);

    auto_close int nests = nests_open(), process = open(path, O_PATH | O_CLOEXEC);
    return process_is_nested(nests, process);
}

pid_t oldest_process(const char *path, bool may_be_nested)
{
    auto_buf struct buf pids = {};
    u64 earliest = ~0ULL;
    pid_t oldest = 0;

    cgroup_list_processes(path, true, &pids);
    buf_foreach(pid_t, pid, &pids) {
        const u64 started = process_start_ticks(*pid);

        if (started && (started < earliest || (started == earliest && *pid < oldest)) &&
            (may_be_nested || !is_nested(*pid))) {
            earliest = started;
            oldest = *pid;
        }
    }
    return oldest;
}
