// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* The maps that several subjects, or the daemon, use. include/agbpf/abi.h explains the values. */
#pragma once

#include "core/compat.h"

/*
 * A MAP is pinned, and a later build's programs take it over with what it holds, so its layout is
 * part of the ABI: to change that, give the map a new name. An OWN_MAP belongs to one set of
 * programs, starts empty with each, and may change freely.
 *
 * They are weak, so that the linker merges the copies of all the files that include a definition.
 *
 * A variable is reached with no look-up, which is quicker both to run and to load. A plain one is
 * like an OWN_MAP, and one in a PINNED_SECTION like a MAP with one entry.
 */
#define MAP(...) DEFINE_MAP(LIBBPF_PIN_BY_NAME, __VA_ARGS__)
#define OWN_MAP(...) DEFINE_MAP(LIBBPF_PIN_NONE, __VA_ARGS__)
#define DEFINE_MAP(pin, name, map_type, entries, key_type, value_type, flags) \
    struct {                                                                  \
        __uint(type, BPF_MAP_TYPE_##map_type);                                \
        __uint(pinning, pin);                                                 \
        __uint(max_entries, entries);                                         \
        __uint(map_flags, flags);                                             \
        __uint(key_size, sizeof(key_type));                                   \
        __uint(value_size, sizeof(value_type));                               \
    } name __weak SEC(".maps")

#define STORAGE(name, map_type, value_type)                                                  \
    _Static_assert(sizeof(value_type) <= MAX_STORAGE_BYTES, "every kernel can allocate it"); \
    struct {                                                                                 \
        __uint(type, BPF_MAP_TYPE_##map_type);                                               \
        __uint(pinning, LIBBPF_PIN_BY_NAME);                                                 \
        __uint(map_flags, BPF_F_NO_PREALLOC);                                                \
        __type(key, int);                                                                    \
        __type(value, value_type);                                                           \
    } name __weak SEC(".maps")

#define RING(name, bytes)                    \
    struct {                                 \
        __uint(type, BPF_MAP_TYPE_RINGBUF);  \
        __uint(pinning, LIBBPF_PIN_BY_NAME); \
        __uint(max_entries, bytes);          \
    } name __weak SEC(".maps")

extern struct control control SEC(PINNED_SECTION "control");
extern struct members members SEC(PINNED_SECTION "members");
MAP(agents, ARRAY, MAX_AGENTS, u32, struct agent, BPF_F_MMAPABLE);
MAP(bindings, HASH, MAX_AGENTS * 8, struct binding_key, struct binding, BPF_F_NO_PREALLOC);
MAP(requests, HASH, MAX_PENDING, struct request_key, struct request, 0);
MAP(resolvers, HASH, MAX_AGENTS, u32, struct resolvers, BPF_F_NO_PREALLOC);
MAP(names, HASH, MAX_KNOWN_NAMES, struct name_key, struct known_name, BPF_F_NO_PREALLOC);
MAP(spending, HASH, MAX_SPENDING, struct spending_key, struct spending, BPF_F_NO_PREALLOC);
MAP(ledger, ARRAY, 1, u32, struct ledger, BPF_F_MMAPABLE);
STORAGE(sockets, SK_STORAGE, struct socket_state);
RING(events, RING_BYTES);

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(pinning, LIBBPF_PIN_BY_NAME);
    __uint(max_entries, MAX_TABLES);
    __uint(key_size, sizeof(u32));
    __array(
        values, struct {
            __uint(type, BPF_MAP_TYPE_ARRAY);
            __uint(max_entries, 1);
            __uint(map_flags, BPF_F_INNER_MAP | BPF_F_MMAPABLE);
            __uint(key_size, sizeof(u32));
            __uint(value_size, sizeof(struct table_page));
        });
} tables __weak SEC(".maps");

static __always_inline void *map_entry(void *map, u32 index)
{
    return bpf_map_lookup_elem(map, &index);
}

struct agent *agent_at(u32 index) __hidden;

static __always_inline void *table_map(u32 generation)
{
    return map_entry(&tables, generation % MAX_TABLES);
}

static __always_inline const struct table_header *header_in(void *pages, u32 generation)
{
    const struct table_header *header = pages ? map_entry(pages, 0) : NULL;

    return header && header->generation == generation ? header : NULL;
}

/* NULL if the table has been retired, and perhaps its index reused, since GENERATION was read. */
const struct table_header *table_header(u32 generation) __hidden;

static __always_inline u64 next_serial(void)
{
    return __sync_fetch_and_add(&control.serial, 1) + 1;
}
