// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* The kinds of file system on which `file: own` can be relied on. */
#pragma once

#include "types.h"

/* Does every writer open its file through this kernel? On NFS, 9p, virtiofs or FUSE some do not,
 * and a kind that is not listed counts as one of those. */
SHARED bool all_writers_are_seen(u32 magic)
{
    switch (magic) {
    case 0xef53:     /* ext2, ext3 and ext4 */
    case 0x58465342: /* XFS */
    case 0x9123683e: /* Btrfs */
    case 0xf2f52010: /* F2FS */
    case 0x2fc12fc1: /* ZFS */
    case 0xca451a4e: /* bcachefs */
    case 0xf15f:     /* eCryptfs */
    case 0x01021994: /* tmpfs */
    case 0x858458f6: /* ramfs */
    case 0x794c7630: /* an overlay, whose layers Linux does not allow to change while it is mounted
                      */
    case 0x73717368: /* SquashFS */
    case 0xe0f5e1e2: /* EROFS */
        return true;
    default:
        return false;
    }
}
