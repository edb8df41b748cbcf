// SPDX-License-Identifier: Apache-2.0
/* Following symlinks and PATH in the agent's view of the files, which starts at ROOT. */
#pragma once

#include "base/arena.h"

/* Says whether the symlink at LINK may be followed. */
struct link_filter {
    bool (*trusts)(const struct link_filter *filter, const char *link);
    const void *data;
    const char *refused; /* the link that stopped the last resolution */
};

/* Resolves an absolute path as far as it exists, and keeps the rest as it is. With a FILTER that
 * refuses a link, returns NULL. */
const char *resolve_path(struct arena *arena, const char *root, const char *path,
                         struct link_filter *filter);

/* As realpath(). */
const char *real_path(struct arena *arena, const char *path);
/* Where a shell would find NAME, not yet resolved; or NULL. */
const char *search_path(struct arena *arena, const char *root, const char *path, const char *name);

/* Is this one file that acts as several programs, by the name that it is run by? */
bool is_multi_call(const char *path);

/* Is PATH that folder, or beneath it? */
bool is_within(const char *path, const char *folder);
/* All before the last slash of a whole path, so "" for a name in the root. */
const char *folder_of(struct arena *arena, const char *path);
/* A folder comes just before all that is in it. */
int compare_in_tree(const char *one, const char *two);
/* Likewise for qsort(), of items that start with their path. */
int compare_by_path(const void *one, const void *two);
