// SPDX-License-Identifier: Apache-2.0
#include "kernel/systemd.h"

#include "base/text.h"

#include <systemd/sd-bus.h>

#define SYSTEMD "org.freedesktop.systemd1"
#define SYSTEMD_SOCKET "unix:path=/run/systemd/private"

/* a-b.slice lies in a.slice, and -.slice is the root. */
static void put_slice_path(struct buf *out, const char *slice)
{
    if (streq(slice, "-.slice"))
        return;
    for (const char *dash = slice; (dash = strchr(dash + 1, '-'));)
        buf_printf(out, "/%.*s.slice", (int)(dash - slice), slice);
    buf_printf(out, "/%s", slice);
}

static int connect_to_systemd(sd_bus **ret)
{
    int r;

    if ((r = sd_bus_new(ret)) < 0 || (r = sd_bus_set_address(*ret, SYSTEMD_SOCKET)) < 0)
        return r;
    return sd_bus_start(*ret);
}

int systemd_cgroup_of(const char *unit, struct buf *ret_path)
{
    CLEANUP(sd_bus_flush_close_unrefp) sd_bus *bus = NULL;
    auto_free char *object = NULL, *state = NULL, *id = NULL, *slice = NULL;
    int r;

    if ((r = connect_to_systemd(&bus)) < 0 ||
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

int systemd_reload(void)
{
    CLEANUP(sd_bus_flush_close_unrefp) sd_bus *bus = NULL;
    const int r = connect_to_systemd(&bus);

    return r < 0 ? r
                 : sd_bus_call_method(bus, SYSTEMD, "/org/freedesktop/systemd1", SYSTEMD ".Manager",
                                      "Reload", NULL, NULL, "");
}
