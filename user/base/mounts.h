// SPDX-License-Identifier: Apache-2.0
/* Mount tables, and the further names that bind mounts give to a file. */
#pragma once

#include "base/arena.h"

struct mount_entry {
    const char *device; /* MAJOR:MINOR */
    const char *root;   /* the folder of its file system that it shows */
    const char *point;
    const char *type;
};

typedef VEC(struct mount_entry) mount_table;

/* ROOT is "" for our own, or /proc/PID/root. It is empty if it cannot be read. */
mount_table read_mounts(struct arena *arena, const char *root);

/* The one that PATH lies on, or NULL. */
const struct mount_entry *mount_of(const mount_table *table, const char *path);

struct mount_alias {
    const char *original; /* the path that was asked about, or one beneath it */
    const char *path;
};

typedef VEC(struct mount_alias) mount_aliases;

/* Where the mounts of TO show what PATH is among those of FROM, or a part of it, by another path.
 */
mount_aliases aliases_across(struct arena *arena, const mount_table *from, const mount_table *to,
                             const char *path);
