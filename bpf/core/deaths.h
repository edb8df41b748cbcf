// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* The address of a directory's inode is used again, but only after its counter here has moved, so
 * the two together name the directory. Sharing a counter costs a miss now and then. */
#pragma once

#include "core/compat.h"

#define DEATH_COUNTERS 16384

struct deaths {
    u32 counted; /* the hook that counts is attached */
    u32 counters[DEATH_COUNTERS];
};

extern struct deaths deaths;

static __always_inline u32 *death_counter(u64 inode)
{
    return &deaths.counters[mix(0, inode) % DEATH_COUNTERS];
}

/* 0 if it has none. */
static __always_inline u64 directory_identity(u64 inode)
{
    return deaths.counted && inode ? mix(mix(0, inode), *death_counter(inode)) : 0;
}
