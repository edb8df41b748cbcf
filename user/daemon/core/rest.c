// SPDX-License-Identifier: Apache-2.0
#include "daemon/core/rest.h"

#include "base/proc.h"
#include "base/text.h"
#include "daemon/core/core.h"

#include <malloc.h>
#include <sys/mman.h>

#define QUIET_TICKS 2

/* Most of these pages were needed once, or only lie near one that was. They stay in the page cache,
 * and those in use come back by a minor fault. A mapping that the loader or a debugger has written
 * to has anonymous pages, and is left alone. */
void unmap_code_and_constants(void)
{
    auto_buf struct buf text = {};
    uintptr_t start = 0, end = 0;

    (void)read_proc_file(getpid(), "smaps", &text);
    for (char *rest = (char *)buf_text(&text), *line, *after; (line = strsep(&rest, "\n"));) {
        const uintptr_t number = strtoul(line, &after, 16);
        const char *anonymous = after_prefix(line, "Anonymous:");

        if (*after == '-') {
            start = number;
            end = strtoul(after + 1, &after, 16);
            if ((!after_prefix(after, " r--p") && !after_prefix(after, " r-xp")) ||
                !strchr(after, '/'))
                end = start;
        } else if (anonymous && start < end && streq(anonymous + strspn(anonymous, " "), "0 kB")) {
            (void)madvise((void *)start, end - start, MADV_DONTNEED);
        }
    }
}

/* Once after each spell of records, so never on their path. */
void rest_tick(void)
{
    static u64 seen_seq, quiet_ticks;

    quiet_ticks = EXCHANGE(seen_seq, core.log.next.seq) == core.log.next.seq ? quiet_ticks + 1 : 0;
    if (quiet_ticks != QUIET_TICKS)
        return;
    (void)malloc_trim(0);
    ring_rest(&core.ring);
    unmap_code_and_constants();
}
