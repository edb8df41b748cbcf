// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/*
 * A verified file or symlink is known by its path, inode number and change time, which only the
 * kernel sets. A table ends with a seal for each, in the order of their keys.
 */
#pragma once

#include "table.h"

enum {
    SEAL_KEY,
    SEAL_INODE,
    SEAL_CHANGED,
    SEAL_CELLS
};

/* The key of the last seal, which is for no file. Its `inode` is the boot time at which the
 * verification began, and `changed_ns` the wall clock's. 0.1.0 made none, and sealed no symlinks.
 */
#define SEAL_OF_TIMES (~0ULL)

/* O_DSYNC, which means nothing to a read, tells the kernel that the file is being verified. */
#define O_VERIFYING 010000

struct seal {
    u64 key; /* of its path */
    u64 inode;
    u64 changed_ns;
};

/* From 0, over each byte of the path. */
SHARED u64 seal_key_step(u64 key, u8 byte)
{
    return (key ^ byte ^ key >> 29) * 0x9e3779b97f4a7c15ULL;
}
