// SPDX-License-Identifier: Apache-2.0
/* On a file system that ignores letter case, a file is reached by any spelling of its name. */
#pragma once

#include "policy/survey.h"

/* Does the file system take two spellings of FILE's name for one? */
bool ignores_case(const struct environment *environment, const char *file);
/* Patterns for the other spellings of what a refusing PATTERN covers within these FOLDERS. */
strings in_any_case(struct context *context, const strings *folders, const struct pattern *pattern);
