// SPDX-License-Identifier: Apache-2.0
#include "kernel/pins.h"

#include "base/file.h"
#include "base/places.h"
#include "base/text.h"
#include "kernel/probe.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <sys/mman.h>

#define SET_PREFIX "programs-"

const char *pin_path(char path[static PATH_MAX], u32 set, const char *prefix, const char *name)
{
    if (set)
        (void)snprintf(path, PATH_MAX, "%s/" SET_PREFIX "%u/%s%s", place(PLACE_PINS), set, prefix,
                       name);
    else
        (void)snprintf(path, PATH_MAX, "%s/%s%s", place(PLACE_PINS), prefix, name);
    return path;
}

bool pins_exist(void)
{
    char path[PATH_MAX];

    return access(pin_path(path, 0, MAP_PREFIX, "control"), F_OK) == 0;
}

int open_pinned_map(const char *name)
{
    char path[PATH_MAX];

    return bpf_obj_get(pin_path(path, 0, MAP_PREFIX, name));
}

void *map_into_memory(u32 set, const char *prefix, const char *name, size_t size)
{
    char path[PATH_MAX];
    auto_close int fd = bpf_obj_get(pin_path(path, set, prefix, name));
    void *memory =
        fd < 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    return memory == MAP_FAILED ? NULL : memory;
}

static DIR *list_pins(u32 set)
{
    char path[PATH_MAX];

    return opendir(pin_path(path, set, "", ""));
}

static const char *next_pin(DIR *listing)
{
    for (const struct dirent *entry; (entry = next_entry(listing));)
        if (after_prefix(entry->d_name, MAP_PREFIX) || after_prefix(entry->d_name, LINK_PREFIX) ||
            after_prefix(entry->d_name, PROGRAM_PREFIX) || streq(entry->d_name, ROLE_PIN))
            return entry->d_name;
    return NULL;
}

u32 count_pins(u32 set)
{
    auto_closedir DIR *shared = list_pins(0), *own = list_pins(set);
    u32 count = 0;

    while (next_pin(shared) || next_pin(own))
        count++;
    return count;
}

int remove_pins_but(u32 set, bool (*is_kept)(const char *pin, const void *data), const void *data)
{
    auto_closedir DIR *listing = list_pins(set);
    char path[PATH_MAX];

    for (const char *name; (name = next_pin(listing));)
        if (!(is_kept && is_kept(name, data)) && unlinkat(dirfd(listing), name, 0) < 0)
            return negative_errno();
    (void)rmdir(pin_path(path, set, "", ""));
    return 0;
}

int remove_other_sets(u32 kept)
{
    auto_closedir DIR *listing = list_pins(0);
    int r = 0;

    for (const struct dirent *entry; r == 0 && (entry = next_entry(listing));) {
        const u32 set = strtoul(after_prefix(entry->d_name, SET_PREFIX) ?: "", NULL, 10);

        r = set && set != kept ? remove_pins_but(set, NULL, NULL) : 0;
    }
    return r;
}

int remove_pins(struct error *error)
{
    char path[PATH_MAX];
    /* `control` goes first, so that what an interrupted removal leaves is never adopted. */
    const int r = unlink(pin_path(path, 0, MAP_PREFIX, "control")) < 0 && errno != ENOENT
                      ? negative_errno() : remove_other_sets(0) ?: remove_pins_but(0, NULL, NULL);

    return r < 0 ? fail(error, r, "cannot remove the pins in %s: %m", place(PLACE_PINS)) : 0;
}

struct held_pin *pins_find(const struct buf *held, u32 set, const char *name)
{
    buf_foreach(struct held_pin, pin, held)
        if (pin->set == set && streq(pin->name, name))
            return pin;
    return NULL;
}

static struct held_pin new_pin(u32 set, const char *name, int fd)
{
    struct held_pin pin = {set, fd, ""};

    (void)snprintf(pin.name, sizeof(pin.name), "%s", name);
    return pin;
}

static int hold_pin(struct buf *held, u32 set, const char *name)
{
    char path[PATH_MAX];
    const struct held_pin pin = new_pin(set, name, bpf_obj_get(pin_path(path, set, "", name)));

    if (pin.fd >= 0)
        buf_put(held, &pin, sizeof(pin));
    return pin.fd < 0 ? pin.fd : buf_result(held);
}

/* Moves them to the front of what is left of HELD after its first SORTED. */
static int hold_pins_of(struct buf *held, u32 set, size_t *sorted)
{
    auto_closedir DIR *listing = list_pins(set);
    int r = listing ? 0 : negative_errno();

    for (const char *name; (name = next_pin(listing));) {
        if (!pins_find(held, set, name))
            r = hold_pin(held, set, name) ?: r;

        struct held_pin *pin = pins_find(held, set, name), *all = (void *)held->data;
        if (pin && pin >= &all[*sorted]) {
            *pin = EXCHANGE(all[*sorted], *pin);
            ++*sorted;
        }
    }
    return r;
}

int pins_hold(struct buf *held, u32 set)
{
    size_t sorted = 0;
    const int r = hold_pins_of(held, set, &sorted);

    return hold_pins_of(held, 0, &sorted) ?: r;
}

int pins_add(struct buf *held, const char *name, int fd)
{
    const struct held_pin pin = new_pin(0, name, fd);
    char path[PATH_MAX];
    const int r = bpf_obj_pin(fd, pin_path(path, 0, "", name));

    if (r < 0)
        (void)close(fd);
    else
        buf_put(held, &pin, sizeof(pin));
    return r < 0 ? r : held->failed ? -ENOMEM : 0;
}

int pins_drop(struct buf *held, const char *name)
{
    struct held_pin *pin = pins_find(held, 0, name);
    char path[PATH_MAX];

    if (unlink(pin_path(path, 0, "", name)) < 0 && errno != ENOENT)
        return negative_errno();
    if (pin) {
        close_fd(&pin->fd);
        held->size -= sizeof(*pin);
        memmove(pin, held->data + held->size, sizeof(*pin));
    }
    return 0;
}

static int prepare_folders(u32 set, struct error *error)
{
    char path[PATH_MAX];
    const int r = check_bpffs(error);
    auto_close int shared = r < 0 ? r : open_made_directory(place(PLACE_PINS), 0700);
    auto_close int own =
        shared < 0 ? shared : open_made_directory(pin_path(path, set, "", ""), 0700);

    return r ?: own < 0 ? fail(error, own, "cannot make %s: %m", place(PLACE_PINS)) : 0;
}

/* It is asked each second, and two listings cost far less than a look-up of each pin. A folder that
 * has not changed lists its names in the same order. */
static bool are_listed_as_held(const struct buf *held, u32 set)
{
    auto_closedir DIR *own = list_pins(set), *shared = list_pins(0);

    buf_foreach(struct held_pin, pin, held)
        if (!streq(next_pin(pin->set ? own : shared) ?: "", pin->name))
            return false;
    return true;
}

int pins_restore(struct buf *held, u32 set, struct error *error)
{
    char path[PATH_MAX];
    int restored = 0, r;

    if (are_listed_as_held(held, set))
        return 0;
    buf_foreach(struct held_pin, pin, held) {
        if (access(pin_path(path, pin->set, "", pin->name), F_OK) == 0)
            continue;
        if (!restored++ && (r = prepare_folders(set, error)) < 0)
            return r;
        if ((r = bpf_obj_pin(pin->fd, path)) < 0)
            return fail(error, r, "cannot pin %s again: %m", path);
    }
    (void)pins_hold(held, set);
    return restored;
}
