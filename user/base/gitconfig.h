// SPDX-License-Identifier: Apache-2.0
/* Git's configuration files, read as git-config(1) describes them. */
#pragma once

#include "base/arena.h"

struct git_setting {
    const char *section, *key; /* in lower case */
    const char *subsection;    /* or NULL */
    const char *value;         /* NULL if there is no = */
};

typedef VEC(struct git_setting) git_settings;

/* Appends the settings in order. Returns false at the first thing that is not understood. */
bool parse_git_settings(struct arena *arena, const char *text, git_settings *settings);
