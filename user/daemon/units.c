// SPDX-License-Identifier: Apache-2.0
#include "daemon/units.h"

#include "base/file.h"
#include "base/places.h"
#include "base/text.h"
#include "daemon/store.h"
#include "kernel/systemd.h"

#include <fcntl.h>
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
    auto_buf struct buf path = {};

    buf_printf(&path, "%s/unguarded", place(PLACE_RUN));
    return open_made_directory(buf_text(&path), 0755);
}

static int write_drop_in(const struct unit *unit)
{
    auto_buf struct buf folder = {}, name = {}, text = {};

    buf_printf(&folder, "/run/systemd/%s/%s.d", unit->manager ? "user" : "system", unit->name);
    buf_printf(&name, "agbpf-%.16s.conf", unit->cgroup);
    /* Every user's manager reads the one file, and %U tells them apart. */
    buf_printf(&text,
               "# This unit has an agbpf policy, and must not start before that is in force.\n"
               "[Unit]\nAssertPathExists=!%s/unguarded/%%U-%s\n",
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

static void hold_back(void *any, const char *file, const json_t *saved, const struct error *problem)
{
    const struct terms terms = saved_terms(saved);
    const struct unit unit = unit_of(terms.cgroup);
    auto_buf struct buf marker = {};

    /* A pod has a gate of its own. */
    if (!unit.name[0] || terms.transient || terms.pod)
        return;

    auto_close int markers = open_markers();
    const int r = markers < 0 ? markers
                              : replace_file_at(markers, marker_of(&unit, &marker), "", 0, false)
                                    ?: write_drop_in(&unit);
    if (r < 0)
        say("cannot keep %s from starting unguarded: %s", unit.name, strerror(-r));
    *(bool *)any = true;
}

void units_hold_back(void)
{
    struct error error;
    auto_close int store = sd_booted() > 0 ? store_open(&error) : -ENOENT;
    bool any = false;
    int r;

    if (store >= 0)
        store_visit(store, hold_back, &any);
    if (any && (r = systemd_reload()) < 0)
        say("cannot have systemd keep attached units from starting unguarded: %s", strerror(-r));
}

void unit_release(const char *cgroup)
{
    const struct unit unit = unit_of(cgroup);
    auto_close int markers = unit.name[0] ? open_markers() : -ENOENT;
    auto_buf struct buf marker = {};

    if (markers >= 0)
        (void)unlinkat(markers, marker_of(&unit, &marker), 0);
}

void units_release_all(void)
{
    auto_close int markers = open_markers();
    auto_closedir DIR *listing = list_directory(markers);

    for (const struct dirent *entry; (entry = next_entry(listing));)
        (void)unlinkat(markers, entry->d_name, 0);
}
