// SPDX-License-Identifier: Apache-2.0
/*
 * Reading the kernel's events; kernel/bpf/ringbuf.c defines the layout.
 *
 * libbpf's reader frees each event as it is read, so a daemon that died before writing it would
 * lose it. It also maps the ring twice, which doubles what counts as the daemon's memory.
 */
#pragma once

#include "kernel/kernel.h"

struct ring {
    int fd;
    u64 *consumer;
    const u64 *producer;
    char *data; /* NULL while it rests */
    u64 position;
};

int ring_open(struct ring *ring, const struct kernel *kernel);
/* The next event, with its text after it; or NULL. It is valid until ring_release(). */
const struct event *ring_next(struct ring *ring);
/* Unmaps the data until the next event. No event may be in use. */
void ring_rest(struct ring *ring);
/* Gives the room up to there back to the kernel. */
void ring_release(const struct ring *ring, u64 position);
