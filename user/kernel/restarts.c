// SPDX-License-Identifier: Apache-2.0
#include "kernel/restarts.h"

#include "base/file.h"
#include "base/places.h"
#include "base/proc.h"
#include "base/text.h"
#include "kernel/pins.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <mntent.h>

/* From 6.4 the mode is shown as bits, of which these keep names. */
#define NINEP_CACHES_NAMES 0xa

static bool is_uncached_9p(const struct mntent *mount)
{
    const char *mode = after_prefix(hasmntopt(mount, "cache") ?: "", "cache=");

    return streq(mount->mnt_type, "9p") && !strstr(mount->mnt_opts, "loose") &&
           !strstr(mount->mnt_opts, "fscache") &&
           !(strtoul(mode ?: "", NULL, 16) & NINEP_CACHES_NAMES);
}

/* A node may have thousands of mounts, and most hosts have no 9p at all. */
static bool has_uncached_9p(void)
{
    auto_buf struct buf types = {};

    if (read_file_at(AT_FDCWD, "/proc/filesystems", 1 << 16, &types) >= 0 &&
        !strstr(buf_text(&types), "\t9p\n"))
        return false;

    auto_fclose FILE *mounts = fopen(MOUNTS_FILE, "re");
    for (const struct mntent *mount; mounts && (mount = getmntent(mounts));)
        if (is_uncached_9p(mount))
            return true;
    return false;
}

int guard_restarts(u32 set)
{
    char link_path[PATH_MAX], program_path[PATH_MAX];

    if (!(is_in_vm() || has_uncached_9p()) ||
        access(pin_path(link_path, set, LINK_PREFIX, RESTART_PROGRAM), F_OK) == 0)
        return 0;

    auto_close int program =
        bpf_obj_get(pin_path(program_path, set, PROGRAM_PREFIX, RESTART_PROGRAM));
    auto_close int link = program < 0 ? program : bpf_raw_tracepoint_open(NULL, program);
    return link < 0 ? link : bpf_obj_pin(link, link_path) ?: 1;
}
