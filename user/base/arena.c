// SPDX-License-Identifier: Apache-2.0
#include "base/arena.h"

#include "base/error.h"

#include <stdalign.h>
#include <stdarg.h>

#define BLOCK_BYTES 65536
#define SHARED_BYTES (BLOCK_BYTES / 4) /* what is larger gets a block to itself */
#define FIRST_BLOCK_BYTES 4096         /* most arenas need no more, and each block is cleared */

struct arena_block {
    struct arena_block *next;
    max_align_t data[];
};

void out_of_memory(void)
{
    (void)fputs("agbpf: out of memory\n", stderr);
    _exit(EXIT_UNABLE);
}

void arena_done(struct arena *arena)
{
    while (arena->blocks)
        free(EXCHANGE(arena->blocks, arena->blocks->next));
    *arena = (struct arena){};
}

static char *new_block(struct arena *arena, size_t size)
{
    struct arena_block *block = calloc(1, sizeof(*block) + size);

    if (!block)
        out_of_memory();
    block->next = arena->blocks;
    arena->blocks = block;
    return (char *)block->data;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    size = (size + alignof(max_align_t)) & ~(alignof(max_align_t) - 1);
    if (size > SHARED_BYTES)
        return new_block(arena, size);
    if (size > arena->left) {
        arena->left = arena->blocks || size > FIRST_BLOCK_BYTES ? BLOCK_BYTES : FIRST_BLOCK_BYTES;
        arena->next = new_block(arena, arena->left);
    }
    arena->left -= size;
    return EXCHANGE(arena->next, arena->next + size);
}

char *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    char *copy = arena_alloc(arena, size + 1);

    return size ? memcpy(copy, bytes, size) : copy;
}

char *arena_text(struct arena *arena, struct buf *buf)
{
    if (buf->failed)
        out_of_memory();
    return arena_copy(arena, buf->data, buf->size);
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    auto_free char *text = NULL;
    va_list arguments;

    va_start(arguments, format);
    const int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (size < 0)
        out_of_memory();
    return arena_copy(arena, text, size);
}

/* ITEMS must have one of the arena's blocks to itself. */
static void *resize_block(struct arena *arena, const void *items, size_t size)
{
    struct arena_block **link = &arena->blocks;

    while ((*link)->data != items)
        link = &(*link)->next;
    *link = realloc(*link, sizeof(**link) + size);
    if (!*link)
        out_of_memory();
    return (*link)->data;
}

void *arena_grow(struct arena *arena, void *items, size_t count, size_t *capacity, size_t size)
{
    *capacity = count * 2 + 4;
    if (arena->reallocates && count * size > SHARED_BYTES)
        return resize_block(arena, items, *capacity * size);

    void *grown = arena_alloc(arena, *capacity * size);
    return count ? memcpy(grown, items, count * size) : grown;
}
