// SPDX-License-Identifier: Apache-2.0
#include "kernel/ring.h"

#include "base/arena.h"

#include <linux/bpf.h>
#include <sys/mman.h>

#define LONGEST_SAMPLE (BPF_RINGBUF_HDR_SZ + sizeof(struct event) + EVENT_TEXT_MAX)

/* Past its end the data repeats, so a sample that wraps round can be read in one piece. */
#define DATA_BYTES (RING_BYTES + LONGEST_SAMPLE)

static void *map_pages(int fd, long first_page, size_t size, int protection)
{
    void *pages = mmap(NULL, size, protection, MAP_SHARED, fd, first_page * sysconf(_SC_PAGESIZE));

    return pages == MAP_FAILED ? NULL : pages;
}

int ring_open(struct ring *ring, const struct kernel *kernel)
{
    *ring =
        (struct ring){.fd = kernel->events,
                      .consumer = map_pages(kernel->events, 0, sizeof(u64), PROT_READ | PROT_WRITE),
                      .producer = map_pages(kernel->events, 1, sizeof(u64), PROT_READ),
                      .data = map_pages(kernel->events, 2, DATA_BYTES, PROT_READ)};
    if (!ring->consumer || !ring->producer || !ring->data)
        return negative_errno();
    ring->position = *ring->consumer;
    return 0;
}

void ring_rest(struct ring *ring)
{
    if (ring->data)
        (void)munmap(TAKE_PTR(ring->data), DATA_BYTES);
}

const struct event *ring_next(struct ring *ring)
{
    while (ring->position != __atomic_load_n(ring->producer, __ATOMIC_ACQUIRE)) {
        if (!ring->data && !(ring->data = map_pages(ring->fd, 2, DATA_BYTES, PROT_READ)))
            out_of_memory();

        const char *sample = ring->data + ring->position % RING_BYTES;
        const u32 header = __atomic_load_n((const u32 *)(const void *)sample, __ATOMIC_ACQUIRE);

        if (header & BPF_RINGBUF_BUSY_BIT)
            break;
        ring->position += (BPF_RINGBUF_HDR_SZ + (header & ~BPF_RINGBUF_DISCARD_BIT) + 7) & ~7U;
        if (!(header & BPF_RINGBUF_DISCARD_BIT))
            return (const void *)(sample + BPF_RINGBUF_HDR_SZ);
    }
    return NULL;
}

void ring_release(const struct ring *ring, u64 position)
{
    __atomic_store_n(ring->consumer, position, __ATOMIC_RELEASE);
}
