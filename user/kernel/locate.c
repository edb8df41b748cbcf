// SPDX-License-Identifier: Apache-2.0
#include "kernel/locate.h"

#include "base/proc.h"
#include "base/text.h"
#include "kernel/cgroup.h"

#include <fcntl.h>
#include <systemd/sd-bus.h>

#define SHORTEST_ID 12
#define SYSTEMD "org.freedesktop.systemd1"
#define SYSTEMD_SOCKET "unix:path=/run/systemd/private"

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
    if (search->count && cgroup_contains(path, buf_text(search->first)))
        search->count = 0;
    if (!search->count++) {
        search->first->size = 0;
        buf_puts(search->first, path);
    }
}

/* a-b.slice lies in a.slice, and -.slice is the root. */
static void put_slice_path(struct buf *out, const char *slice)
{
    if (streq(slice, "-.slice"))
        return;
    for (const char *dash = slice; (dash = strchr(dash + 1, '-'));)
        buf_printf(out, "/%.*s.slice", (int)(dash - slice), slice);
    buf_printf(out, "/%s", slice);
}

/* By systemd's own socket, which needs no message bus. */
static int ask_systemd(const char *unit, struct buf *ret_path)
{
    CLEANUP(sd_bus_flush_close_unrefp) sd_bus *bus = NULL;
    auto_free char *object = NULL, *state = NULL, *id = NULL, *slice = NULL;
    int r;

    if ((r = sd_bus_new(&bus)) < 0 || (r = sd_bus_set_address(bus, SYSTEMD_SOCKET)) < 0 ||
        (r = sd_bus_start(bus)) < 0 ||
        (r = sd_bus_path_encode("/org/freedesktop/systemd1/unit", unit, &object)) < 0 ||
        (r = sd_bus_get_property_string(bus, SYSTEMD, object, SYSTEMD ".Unit", "LoadState", NULL,
                                        &state)) < 0 ||
        (r = sd_bus_get_property_string(bus, SYSTEMD, object, SYSTEMD ".Unit", "Id", NULL, &id)) <
            0)
        return r;
    if (!streq(state, "loaded"))
        return -ENOENT;
    if (ends_with(id, ".slice")) {
        put_slice_path(ret_path, id);
        return 0;
    }
    if ((r = sd_bus_get_property_string(bus, SYSTEMD, object, SYSTEMD ".Service", "Slice", NULL,
                                        &slice)) < 0)
        return r;
    put_slice_path(ret_path, slice);
    buf_printf(ret_path, "/%s", id);
    return 0;
}

static int locate_by_name(const char *name, struct buf *ret_path, struct error *error)
{
    struct search search = {name, ret_path, 0};

    cgroup_walk("/", consider, &search);
    if (search.count > 1)
        return fail(error, -EINVAL, "\"%s\" fits %zu cgroups, such as %s; give the whole path",
                    name, search.count, buf_text(ret_path));
    if (search.count || ((ends_with(name, ".service") || ends_with(name, ".slice")) &&
                         ask_systemd(name, ret_path) == 0))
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
        const char *rest = real && cgroup_contains(cgroups_mount_point(), real)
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

pid_t oldest_process(const char *path)
{
    auto_buf struct buf pids = {};
    u64 earliest = ~0ULL;
    pid_t oldest = 0;

    cgroup_list_processes(path, true, &pids);
    buf_foreach(pid_t, pid, &pids) {
        const u64 started = process_start_ticks(*pid);

        if (started && (started < earliest || (started == earliest && *pid < oldest))) {
            earliest = started;
            oldest = *pid;
        }
    }
    return oldest;
}
