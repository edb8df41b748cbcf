// SPDX-License-Identifier: Apache-2.0
#include "daemon/agents/units.h"

#include "base/file.h"
#include "base/places.h"
#include "base/text.h"
#include "daemon/agents/store.h"
#include "kernel/cgroup.h"
#include "kernel/systemd.h"

#include <systemd/sd-daemon.h>

#define USER_MANAGER "/user@"

struct unit {
    char name[NAME_MAX + 1]; /* empty for none */
    unsigned long manager;   /* its uid */
    char cgroup[SHA256_HEX + 1];
};

/* The unit that the cgroup is, or else the service or scope that it lies in. */
static struct unit unit_of(const char *cgroup)
{
    auto_free char *path = strdup(cgroup);
    struct unit unit = {};

    (void)sha256_hex(cgroup, strlen(cgroup), unit.cgroup);
    for (char *slash; path && (slash = strrchr(path, '/')); *slash = '\0') {
        if (!ends_with(slash, ".service") && !ends_with(slash, ".scope") &&
            !(ends_with(slash, ".slice") && streq(path, cgroup)))
            continue;

        const char *manager = strstr(path, USER_MANAGER);
        if (manager && manager < slash)
            unit.manager = strtoul(manager + strlen(USER_MANAGER), NULL, 10);
        /* systemd puts an underscore before a name that could be taken for a controller's file. */
        (void)snprintf(unit.name, sizeof(unit.name), "%s", slash + 1 + (slash[1] == '_'));
        break;
    }
    return unit;
}

static int open_markers(void)
{
    return open_in_place(PLACE_RUN, "unguarded", 0755);
}

static int write_drop_in(const struct unit *unit)
{
    auto_buf struct buf folder = {}, name = {}, text = {};

    buf_printf(&folder, "/run/systemd/%s/%s.d", unit->manager ? "user" : "system", unit->name);
    buf_printf(&name, "agbpf-%.16s.conf", unit->cgroup);
    /* Every user's manager reads the one file, and %U tells them apart. */
    buf_printf(&text,
               "# This unit has an agbpf policy, and must not start before that is in force.\n"
               "[Unit]\nAfter=agbpf.service\nAssertPathExists=!%s/unguarded/%%U-%s\n",
               place(PLACE_RUN), unit->cgroup);

    auto_close int dir = open_made_directory(buf_text(&folder), 0755);
    if (dir < 0)
        return dir;
    return replace_file_at(dir, buf_text(&name), text.data, text.size, false)
               ?: or_errno(fchmodat(dir, buf_text(&name), 0644, 0));
}

static const char *marker_of(const struct unit *unit, struct buf *out)
{
    buf_printf(out, "%lu-%s", unit->manager, unit->cgroup);
    return buf_text(out);
}

/* A slice is usually active before agbpf starts, and so past its assertion. The kernel then refuses
 * the cgroups of its units. */
static void limit_depth(const char *cgroup, const char *depth)
{
    struct error error;
    auto_close int dir =
        ends_with(cgroup, ".slice") && cgroups_open(&error) == 0 ? cgroup_open(cgroup) : -ENOENT;

    if (dir >= 0)
        (void)write_text_at(dir, "cgroup.max.depth", depth);
}

static void hold_back(void *held, const char *file, const json_t *saved,
                      const struct error *problem)
{
    const struct agent_spec spec = saved_spec(saved);
    const struct unit unit = unit_of(spec.cgroup);
    auto_buf struct buf marker = {};

    /* A pod has a gate of its own. */
    if (!unit.name[0] || spec.transient || spec.pod)
        return;

    auto_close int markers = open_markers();
    const int r = markers < 0 ? markers
                              : replace_file_at(markers, marker_of(&unit, &marker), spec.cgroup, strlen(spec.cgroup), false)
                                    ?: write_drop_in(&unit);
    if (r < 0)
        say("cannot keep %s from starting unguarded: %s", unit.name, strerror(-r));
    else
        buf_put(held, spec.cgroup, strlen(spec.cgroup) + 1);
}

void units_hold_back(void)
{
    struct error error;
    auto_buf struct buf held = {};
    int r;

    if (sd_booted() > 0 && store_open(&error) == 0)
        store_visit(hold_back, &held);
    if (held.size && (r = systemd_reload()) < 0)
        say("cannot have systemd keep attached units from starting unguarded: %s", strerror(-r));
    /* Only now is a slice that has no cgroup certain to meet its assertion. */
    for (size_t at = 0; at < held.size; at += strlen(held.data + at) + 1)
        limit_depth(held.data + at, "0");
}

static void release(int markers, const char *marker)
{
    auto_buf struct buf cgroup = {};

    if (read_file_at(markers, marker, PATH_MAX, &cgroup) < 0)
        return;
    limit_depth(buf_text(&cgroup), "max");
    (void)unlinkat(markers, marker, 0);
}

void unit_release(const char *cgroup)
{
    const struct unit unit = unit_of(cgroup);
    auto_close int markers = unit.name[0] ? open_markers() : -ENOENT;
    auto_buf struct buf marker = {};

    if (markers >= 0)
        release(markers, marker_of(&unit, &marker));
}

void units_release_all(void)
{
    auto_close int markers = open_markers();
    auto_closedir DIR *listing = list_directory(markers);

    for (const struct dirent *entry; (entry = next_entry(listing));)
        release(markers, entry->d_name);
}
