// SPDX-License-Identifier: Apache-2.0
/* Reading the kernel's events. */
#pragma once

#include "kernel/kernel.h"

/* The event's text follows it in memory. Both are valid only during the call. */
typedef void event_handler(void *data, const struct event *event);

struct ring {
    struct ring_buffer *buffer;
    event_handler *handle;
    void *data;
    size_t budget;
};

int ring_open(struct ring *ring, const struct kernel *kernel, event_handler *handle, void *data);
/* Handles at most LIMIT events, and returns how many. */
size_t ring_drain(struct ring *ring, size_t limit);
