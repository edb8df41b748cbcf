// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* The `names` map. TTLs play no part: programs keep addresses for as long as they like. */
#include "net/names.h"

static __always_inline bool place_key(struct name_key *key, u32 index, const u32 address[static 4])
{
    const struct agent *agent = agent_at(index);

    if (!agent)
        return false;
    key->agent = agent->serial;
    if (key->learned)
        key->place[0] = name_bucket(control.secret[0], address);
    else
        __builtin_memcpy(key->place, address, sizeof(key->place));
    return true;
}

VERIFIED_ONCE int recall_name(struct work *work, u32 learned, u32 way, u32 renew)
{
    struct name_key key = {.way = way, .learned = learned};

    if (!work || !place_key(&key, work->call.agent, work->to.at.address))
        return RECALL_NO_MORE;

    struct known_name *entry = bpf_map_lookup_elem(&names, &key);
    if (!entry)
        return RECALL_NO_MORE;
    if (!same_address(entry->address, work->to.at.address))
        return RECALL_OTHER;

    const u64 now = bpf_ktime_get_boot_ns();
    if (learned && now > entry->used_ns + NAME_LIFETIME_NS)
        return RECALL_OTHER;
    if (learned && renew)
        entry->used_ns = now;
    __builtin_memcpy(&work->known, entry, sizeof(*entry));
    /* The map reuses a replaced entry's memory at once. */
    memory_barrier();
    return same_address(entry->address, work->to.at.address) && entry->digest == work->known.digest
               ? RECALL_FOUND
               : RECALL_OTHER;
}

struct placing {
    struct name_key key;
    u64 oldest_ns;
    u32 oldest;
};

/* On 6.1 a map helper takes its arguments only from the stack or straight from a map. */
static __always_inline bool store_known(const struct work *work, struct name_key key, u64 flags)
{
    const struct work *slot = map_entry(&work_slots, work->index);

    return slot && (int)bpf_map_update_elem(&names, &key, &slot->known, flags) == 0;
}

/* Returns whether the name is now stored in this way. */
VERIFIED_ONCE int try_way(struct work *work, struct placing *placing, u32 way)
{
    if (!work || !placing)
        return false;
    placing->key.way = way;

    const struct name_key key = placing->key;
    struct known_name *entry = bpf_map_lookup_elem(&names, &key);
    if (!entry)
        return store_known(work, key, BPF_NOEXIST);
    if (entry->digest == work->known.digest && same_address(entry->address, work->known.address)) {
        entry->used_ns = work->known.used_ns;
        return true;
    }
    if (entry->used_ns < placing->oldest_ns) {
        placing->oldest_ns = entry->used_ns;
        placing->oldest = way;
    }
    return false;
}

VERIFIED_ONCE int learn_name(struct work *work)
{
    struct placing placing = {.key.learned = true, .oldest_ns = ~0ULL};

    if (!work || !place_key(&placing.key, work->call.agent, work->known.address))
        return 1;
    for (u32 way = 0; way < NAME_WAYS; way++)
        if (try_way(work, &placing, way))
            return 0;
    placing.key.way = placing.oldest;
    return !store_known(work, placing.key, BPF_ANY);
}
