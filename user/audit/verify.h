// SPDX-License-Identifier: Apache-2.0
/* Checking the chain, and naming the first record at which it breaks. */
#pragma once

#include "audit/segments.h"

#include <limits.h>

enum damage {
    DAMAGE_NONE,
    DAMAGE_CHANGED,
    DAMAGE_REMOVED,
    DAMAGE_ADDED,
    DAMAGE_REORDERED
};

extern const char *const damage_names[];

struct verification {
    enum damage damage;
    u64 seq; /* the damaged record; or the last, if there is none */
    char segment[NAME_MAX + 1];
    u64 line;
    char head[SHA256_HEX + 1]; /* the last record's digest */
    bool torn;                 /* the log ends within a record, as a crash can leave it */
};

/* Damage is a result, and not a failure. */
int verify_log(const char *folder, struct verification *ret, struct error *error);
