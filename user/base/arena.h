// SPDX-License-Identifier: Apache-2.0
/* Memory that is released all at once. Running out of it ends the process, so this is for commands
 * and the compiler's child, and never for the daemon. */
#pragma once

#include "base/buf.h"

struct arena {
    struct arena_block *blocks;
    char *next;
    size_t left;
    /* Set by an owner that keeps no pointer into a VEC across a push. A large one then grows
     * without leaving its old copies behind, whose pages cost more than the work on them. */
    bool reallocates;
};

void arena_done(struct arena *arena);
#define auto_arena CLEANUP(arena_done)

/* Zeroed. */
void *arena_alloc(struct arena *arena, size_t size) __attribute__((returns_nonnull));
char *arena_copy(struct arena *arena, const void *bytes, size_t size);
char *arena_text(struct arena *arena, struct buf *buf);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF(2);
void *arena_grow(struct arena *arena, void *items, size_t count, size_t *capacity, size_t size);
_Noreturn void out_of_memory(void);

#define arena_new(arena, type, count) ((type *)arena_alloc(arena, sizeof(type) * (count)))

/* A growing array in an arena. */
#define VEC(type)               \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

#define vec_push(arena, vec, ...)                                                          \
    ({                                                                                     \
        __typeof__(*(vec)->items) item_ = (__VA_ARGS__);                                   \
        if ((vec)->count == (vec)->capacity)                                               \
            (vec)->items = arena_grow(arena, (vec)->items, (vec)->count, &(vec)->capacity, \
                                      sizeof(__typeof__(item_)));                          \
        (vec)->items[(vec)->count] = item_;                                                \
        &(vec)->items[(vec)->count++];                                                     \
    })

#define vec_foreach(item, vec)                           \
    for (__typeof__(*(vec)->items) *item = (vec)->items; \
         (item) && (item) < (vec)->items + (vec)->count; (item)++)

#define vec_append(arena, vec, more)       \
    do {                                   \
        vec_foreach(added_, more)          \
            vec_push(arena, vec, *added_); \
    } while (0)

/* Leaves only the items for which CONDITION holds. */
#define vec_keep(item, vec, condition)           \
    do {                                         \
        size_t kept_ = 0;                        \
        vec_foreach(item, vec)                   \
            if (condition)                       \
                (vec)->items[kept_++] = *(item); \
        (vec)->count = kept_;                    \
    } while (0)

/* The first item with that `name`, or NULL. */
#define vec_named(vec, wanted)                                     \
    ({                                                             \
        __typeof__(*(vec)->items) *found_ = NULL;                  \
        for (size_t at_ = 0; !found_ && at_ < (vec)->count; at_++) \
            if (strcmp((vec)->items[at_].name, wanted) == 0)       \
                found_ = &(vec)->items[at_];                       \
        found_;                                                    \
    })

typedef VEC(const char *) strings;
