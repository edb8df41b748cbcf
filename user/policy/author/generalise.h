// SPDX-License-Identifier: Apache-2.0
/* Few patterns that cover many paths, and not much else. */
#pragma once

#include "policy/resolve/environment.h"

struct shaper {
    struct arena *arena;
    const struct environment *environment;
    u64 started_ns; /* the work; a name that is younger may be another the next time */
};

/* The nearest that holds both paths, or NULL if that is too much to allow. */
const char *common_folder(const struct shaper *shaper, const char *one, const char *two);

/* The narrowest pattern that will still cover PATH in another run: with a wildcard for a pid or a
 * made-up name, and for a file that is WRITTEN, with the names by which it is saved. */
const char *portable_pattern(const struct shaper *shaper, const char *path, bool written);

/* These return patterns, in order, in terms of the workspace and the home folder. */
/* The folders such as /tmp in which a path has a new name. The others leave those paths out. */
strings generalise_temporary(const struct shaper *shaper, const strings *paths);
strings generalise_written(const struct shaper *shaper, const strings *paths);
strings generalise_read(const struct shaper *shaper, const strings *paths, const strings *written);
strings generalise_programs(const struct shaper *shaper, const strings *paths);
