// SPDX-License-Identifier: Apache-2.0
/* The kernel's memory for BPF, as it accounts for it. */
#include "bench.h"

#include "base/file.h"
#include "base/proc.h"

#include <bpf/bpf.h>
#include <fcntl.h>

static double locked_bytes(int fd)
{
    auto_close int owned = fd;
    auto_buf struct buf text = {};
    char name[32];

    (void)snprintf(name, sizeof(name), "fdinfo/%d", owned);
    (void)read_proc_file(getpid(), name, &text);

    const char *info = buf_text(&text);
    const double stated = strtod(status_field(info, "memlock:"), NULL),
                 entries = strtod(status_field(info, "max_entries:"), NULL);
    /* 6.1 estimates from the sizes of key and value, which are 0 for a ring. */
    return strtol(status_field(info, "map_type:"), NULL, 10) == BPF_MAP_TYPE_RINGBUF &&
                   stated < entries
               ? entries
               : stated;
}

double kernel_memory(void)
{
    double bytes = 0;

    for (u32 id = 0; bpf_map_get_next_id(id, &id) == 0;)
        bytes += locked_bytes(bpf_map_get_fd_by_id(id));
    for (u32 id = 0; bpf_prog_get_next_id(id, &id) == 0;)
        bytes += locked_bytes(bpf_prog_get_fd_by_id(id));
    return bytes;
}
