// SPDX-License-Identifier: Apache-2.0
/* The files that exist when a policy is resolved, by the paths that the agent will know them by. */
#pragma once

#include "base/file.h"
#include "base/json.h"
#include "base/links.h"
#include "policy/resolve/environment.h"

#include <sys/stat.h>

#define MAX_SURVEYED 2000000
#define ANY_DEPTH (~0U)

struct found_file {
    const char *path;
    u64 inode;
    u8 type; /* DT_REG and so on */
};

typedef VEC(struct found_file) found_files;

static inline struct file_version version_of(const struct stat *status)
{
    return (struct file_version){status->st_ino, changed_ns(status)};
}

/* As lstat(). */
bool look_at(const struct environment *environment, const char *path, struct stat *ret);
/* Is it, or a folder above it, closed to other users? The kernel finds `file: not-public` so. */
bool is_closed_to_others(const struct environment *environment, const char *path);
/* As the kernel finds `file: foreign`, for an agent that has made nothing yet. */
bool would_be_foreign(const struct environment *environment, const char *path, bool changes);
/* The text of a regular file of up to 64 MiB, by way of any links; or else NULL. */
char *read_settings_file(struct arena *arena, const struct environment *environment,
                         const char *path);

/* Of such a file beneath the home folder, as JSON; or NULL. */
json_t *read_json_at_home(struct arena *arena, const struct environment *environment,
                          const char *name);

/* Adds PATH and what lies up to DEPTH levels beneath it, without following links, leaving its file
 * system, or entering the folders of dependencies, build products and Git's objects. */
void list_tree(struct context *context, const struct environment *environment, const char *path,
               u32 depth, found_files *found);
/* That, for the workspace. One that holds the home folder is no project, and gives only its top. */
found_files survey_workspace(struct context *context, const struct environment *environment);
/* The same, from the first time that it was asked for. */
const found_files *workspace_files(struct context *context, const struct environment *environment);

/* The paths of a resolved pattern: each literal one, and those that exist for one with wildcards.
 * A pattern with ** stands for the folder before that. */
strings paths_of(struct context *context, const struct environment *environment,
                 const struct pattern *pattern);

/* Those of each in the list. */
strings paths_of_all(struct context *context, const struct environment *environment,
                     const patterns *list);
