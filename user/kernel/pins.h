// SPDX-License-Identifier: Apache-2.0
/*
 * The files in bpffs that keep agbpf in force without any process:
 *
 *   map_NAME                 shared by every set of programs; a set holds its scratch maps itself
 *   link_NAME                a packet program's link, which an upgrade points at the new program
 *   link_slice_NAME          in its place, on RUN_SLICE; no release takes it for one on the root
 *   programs-N/link_NAME     the other links of set N
 *   programs-N/program_NAME  one that may have to be attached later
 *   programs-N/role
 */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#include <limits.h>

#define MAP_PREFIX "map_"
#define LINK_PREFIX "link_"
#define SLICE_LINK_PREFIX LINK_PREFIX "slice_"
#define PROGRAM_PREFIX "program_"
#define ROLE_PIN "role"

/* SET is 0 for the shared ones. With no PREFIX and NAME it is their folder. */
const char *pin_path(char path[static PATH_MAX], u32 set, const char *prefix, const char *name);
bool pins_exist(void);
/* A descriptor for the pinned map. */
int open_pinned_map(const char *name);
/* The start of a pinned array, or NULL. */
void *map_into_memory(u32 set, const char *prefix, const char *name, size_t size);
u32 count_pins(u32 set);

/* IS_KEPT may be NULL. */
int remove_pins_but(u32 set, bool (*is_kept)(const char *pin, const void *data), const void *data);
int remove_other_sets(u32 kept);
int remove_pins(struct error *error);

struct held_pin {
    u32 set;
    int fd;
    char name[64];
};

/* Opens every pin, which keeps it in force while this process lives. Called again, it also brings
 * HELD back into the order in which pins_restore() is quick. On an error it holds those that it
 * can. */
int pins_hold(struct buf *held, u32 set);
/* Or NULL. It lasts until HELD changes. */
struct held_pin *pins_find(const struct buf *held, u32 set, const char *name);
/* These two are for shared pins. The first takes FD. */
int pins_add(struct buf *held, const char *name, int fd);
int pins_drop(struct buf *held, const char *name);
/* Pins again whatever is missing. Returns how many that was. */
int pins_restore(struct buf *held, u32 set, struct error *error);
