// SPDX-License-Identifier: Apache-2.0
#include "kernel/names.h"

#include "base/time.h"
#include "kernel/keys.h"

#include <bpf/bpf.h>

bool resolvers_get(const struct kernel *kernel, u32 agent, struct resolvers *ret)
{
    return bpf_map_lookup_elem(kernel->resolvers, &agent, ret) == 0;
}

void resolvers_forget(const struct kernel *kernel, u32 agent)
{
    (void)bpf_map_delete_elem(kernel->resolvers, &agent);
}

int resolvers_set(const struct kernel *kernel, u32 agent, const struct resolvers *resolvers)
{
    return bpf_map_update_elem(kernel->resolvers, &agent, resolvers, BPF_ANY);
}

/* Among the names before END. */
static u16 count_names_at(const struct buf *listed, const void *end, const u32 address[static 4])
{
    u16 count = 0;

    buf_foreach(struct known_name, name, listed)
        count +=
            (const void *)name < end && memcmp(name->address, address, sizeof(name->address)) == 0;
    return count;
}

int names_set_listed(const struct kernel *kernel, u32 agent, const struct buf *listed, bool had_any)
{
    auto_buf struct buf keys = {};
    int r = 0;

    buf_foreach(struct known_name, name, listed) {
        struct name_key key = {.agent = agent, .way = count_names_at(listed, name, name->address)};

        memcpy(key.place, name->address, sizeof(key.place));
        r = bpf_map_update_elem(kernel->names, &key, name, BPF_ANY) ?: r;
    }
    if (had_any)
        list_keys(kernel->names, sizeof(struct name_key), MAX_KNOWN_NAMES, &keys);
    buf_foreach(struct name_key, key, &keys)
        if (key->agent == agent && !key->learned &&
            key->way >= count_names_at(listed, listed->data + listed->size, key->place))
            (void)bpf_map_delete_elem(kernel->names, key);
    return r;
}

void names_sweep(const struct kernel *kernel)
{
    auto_buf struct buf keys = {};
    struct resolvers ignored;

    list_keys(kernel->names, sizeof(struct name_key), MAX_KNOWN_NAMES, &keys);
    buf_foreach(struct name_key, key, &keys)
        if (!resolvers_get(kernel, key->agent, &ignored))
            (void)bpf_map_delete_elem(kernel->names, key);
}

size_t names_of(const struct kernel *kernel, u32 agent, const u32 address[static 4],
                struct buf *ret)
{
    struct name_key keys[2] = {{.agent = agent},
                               {.agent = agent,
                                .learned = true,
                                .place = {name_bucket(kernel->control->secret[0], address)}}};
    struct known_name name;

    memcpy(keys[0].place, address, sizeof(keys[0].place));
    for (struct name_key *key = keys; key < keys + COUNT_OF(keys); key++)
        for (; key->way < NAME_WAYS && bpf_map_lookup_elem(kernel->names, key, &name) == 0;
             key->way++)
            if (memcmp(name.address, address, sizeof(name.address)) == 0 &&
                (!key->learned || boot_ns() < name.used_ns + NAME_LIFETIME_NS))
                buf_put(ret, &name, sizeof(name));
    return keys[0].way;
}
