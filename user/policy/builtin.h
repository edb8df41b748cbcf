// SPDX-License-Identifier: Apache-2.0
/* The policies under policies/, embedded. */
#pragma once

extern const char *const builtin_names[]; /* NULL-ended */
extern const char *const builtin_texts[];
