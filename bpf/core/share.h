// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* Shares of a map that all agents fill. An agent may have as many entries as are still free, so
 * however many it asks for, some are left for the others. */
#pragma once

#include "core/maps.h"

/* An array of these has one for each agent, and at index 0 the total. */
struct share {
    u32 serial; /* of the agent; what an earlier one left counts only in the total */
    s32 held;
};

struct holder {
    u32 agent;
    u32 serial;
};

static __always_inline struct holder holder_of(u32 index)
{
    const struct agent *agent = agent_at(index);

    return (struct holder){index, agent ? agent->serial : 0};
}

static __always_inline void return_share(void *shares, struct holder holder)
{
    struct share *own = map_entry(shares, holder.agent), *all = map_entry(shares, 0);

    if (own && own->serial == holder.serial)
        __sync_fetch_and_add(&own->held, -1);
    if (all)
        __sync_fetch_and_add(&all->held, -1);
}

static __always_inline bool share_has_room(void *shares, struct holder holder, s32 capacity)
{
    const struct share *own = map_entry(shares, holder.agent), *all = map_entry(shares, 0);

    return own && all && (own->serial == holder.serial ? own->held : 0) < capacity - all->held;
}

static __always_inline bool take_share(void *shares, struct holder holder, s32 capacity)
{
    struct share *own = map_entry(shares, holder.agent), *all = map_entry(shares, 0);

    if (!own || !all)
        return false;
    if (own->serial != holder.serial)
        *own = (struct share){holder.serial, 0};
    if (__sync_fetch_and_add(&own->held, 1) < capacity - __sync_fetch_and_add(&all->held, 1))
        return true;
    return_share(shares, holder);
    return false;
}

/* Makes an entry of MAP that counts towards HOLDER's share. Returns false if there is no room. */
static __always_inline bool add_to_share(void *map, const void *key, const void *value,
                                         void *shares, struct holder holder, s32 capacity)
{
    if (!take_share(shares, holder, capacity))
        return false;
    /* On 6.1 only the low half of these results is set. */
    if ((int)bpf_map_update_elem(map, key, value, BPF_NOEXIST) == 0)
        return true;
    return_share(shares, holder);
    return false;
}

/* Removes such an entry, if there is one. It has its holder at OFFSET. */
static __always_inline void remove_from_share(void *map, const void *key, void *shares, u32 offset)
{
    const char *entry = bpf_map_lookup_elem(map, key);

    if (!entry)
        return;

    const struct holder holder = *(const struct holder *)(entry + offset);
    if ((int)bpf_map_delete_elem(map, key) == 0)
        return_share(shares, holder);
}
