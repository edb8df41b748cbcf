// SPDX-License-Identifier: Apache-2.0
#include "kernel/ring.h"

#include <bpf/libbpf.h>

static int take_sample(void *data, void *sample, size_t size)
{
    struct ring *ring = data;
    const struct event *event = sample;

    if (size >= sizeof(*event) && size - sizeof(*event) >= event->text_size)
        ring->handle(ring->data, event);
    /* libbpf stops at an error, and counts this sample as read. */
    return --ring->budget ? 0 : -EAGAIN;
}

int ring_open(struct ring *ring, const struct kernel *kernel, event_handler *handle, void *data)
{
    *ring =
        (struct ring){ring_buffer__new(kernel->events, take_sample, ring, NULL), handle, data, 0};
    return ring->buffer ? 0 : negative_errno();
}

size_t ring_drain(struct ring *ring, size_t limit)
{
    ring->budget = limit;
    (void)ring_buffer__consume(ring->buffer);
    return limit - ring->budget;
}
