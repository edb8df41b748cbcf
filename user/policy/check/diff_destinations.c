// SPDX-License-Identifier: Apache-2.0
/* Addresses, names and ports. A verdict can change only at the edge of some pattern, so one of each
 * from between every two edges stands for all. */
#include "policy/check/comparison.h"
#include "policy/lang/destination.h"

#include <arpa/inet.h>

struct samples {
    struct comparison *comparison;
    struct interner addresses, names, services; /* of struct address, struct host_name and u32 */
};

struct address {
    u8 family;
    u8 bytes[16];
};

struct probe {
    struct destination to;
    const struct host_name *name; /* or NULL */
    u32 service;
};

static void samples_done(struct samples *samples)
{
    interner_done(&samples->addresses);
    interner_done(&samples->names);
    interner_done(&samples->services);
}

/* Its first address, and the first after it. */
static void add_block(struct samples *samples, const struct destination *block)
{
    struct address address = {block->family, {}};
    int carry = block->prefix ? 0x80 >> (block->prefix - 1) % 8 : 0;

    memcpy(address.bytes, block->address, sizeof(address.bytes));
    (void)intern(&samples->addresses, &address, sizeof(address));
    for (int i = (block->prefix - 1) / 8; carry && i >= 0; i--, carry >>= 8)
        address.bytes[i] = carry += address.bytes[i];
    (void)intern(&samples->addresses, &address, sizeof(address));
}

static void add_name(struct samples *samples, const struct destination *to)
{
    struct host_name name = {};

    for (const char *label = to->form == HOST_WILDCARD ? "any-name." : ""; *label; label++)
        (void)host_put(&name, *label);
    for (u32 i = 0; i < to->host.size; i++)
        (void)host_put(&name, host_byte(&to->host, i));
    (void)intern(&samples->names, &name, sizeof(name));
}

static void add_pattern(struct samples *samples, const char *text)
{
    struct destination to;

    if (parse_destination(text, &to) || to.name)
        return;
    if (to.form == HOST_BLOCK)
        add_block(samples, &to);
    if (is_named(&to))
        add_name(samples, &to);

    const u32 ports[] = {to.first_port ?: 1, to.last_port < 65535 ? to.last_port + 1U : 1};
    for (u32 i = 0; i < 2 * COUNT_OF(ports); i++)
        (void)intern(&samples->services, &(u32){ports[i % 2] | i / 2 << 16}, sizeof(u32));
}

static void gather_samples(struct samples *samples)
{
    /* One of each reach, and the edges that the kernel itself draws. */
    static const char *const always[] = {
        "192.0.2.1:443",  "[2001:db8::1]", "127.0.0.1",   "[::1]",          "0.0.0.0/8",
        "10.0.0.0/8",     "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12",
        "192.168.0.0/16", "224.0.0.0/3",   "fc00::/7",    "fe80::/10",      "any-name.example"};

    for (size_t i = 0; i < COUNT_OF(always); i++)
        add_pattern(samples, always[i]);
    for (int side = 0; side < SIDES; side++) {
        /* Those that were compiled, since an `http` rule makes one. */
        const struct rule *const *rules =
            samples->comparison->sides[side]->compiled->rules[KIND_NET];

        for (u32 number = FLOOR_RULES; number < FLOOR_RULES + MAX_RULES && rules[number];
             number++) {
            const struct rule *rule = rules[number];
            const patterns *lists[] = {&rule->covers[OP_CONNECT], &rule->covers[OP_LISTEN],
                                       &rule->except[KIND_NET]};

            for (size_t i = 0; i < COUNT_OF(lists); i++)
                vec_foreach(pattern, lists[i])
                    add_pattern(samples, pattern->text);
        }
    }
}

static const char *describe_probe(struct arena *arena, const void *data)
{
    const struct probe *probe = data;
    const bool ipv6 = probe->to.family == 6 && !probe->name;
    char host[MAX_HOST_BYTES + 1] = "";

    if (!probe->name)
        (void)inet_ntop(ipv6 ? AF_INET6 : AF_INET, probe->to.address, host, sizeof(host));
    for (u32 i = 0; probe->name && i < probe->name->size; i++)
        host[i] = (char)host_byte(probe->name, i);
    return arena_printf(arena, "%s%s%s%s:%u", probe->service >> 16 ? "udp://" : "", ipv6 ? "[" : "",
                        host, ipv6 ? "]" : "", probe->service & 0xffff);
}

static u32 reach_of(const struct destination *to)
{
    u32 words[4];

    memcpy(words, to->address, sizeof(words));
    return to->family == 4 ? ipv4_reach(to->address[0], to->address[1]) : address_reach(words);
}

/* Returns whether the name matched anything. */
static bool match_name(const struct comparison *comparison, const struct probe *probe,
                       struct matches matches[static SIDES])
{
    const struct host_name *name = probe->name;
    const u8 tail[] = {'\0', reach_of(&probe->to), service_protocol(probe->service),
                       probe->service >> 8, probe->service};
    u8 key[1 + MAX_HOST_BYTES + sizeof(tail)] = {KEY_HOST};
    bool matched = false;

    memcpy(key + 1, host_stem(name, name->size), name->size);
    memcpy(key + 1 + name->size, tail, sizeof(tail));
    for (int side = 0; side < SIDES; side++) {
        match_input(tables_of(comparison, side), SUBJECT_NET, key, 1 + name->size + sizeof(tail),
                    &matches[side]);
        for (u32 i = 0; i < SET_LISTEN * RULE_WORDS; i++)
            matched |= matches[side].words[i] != 0;
    }
    return matched;
}

static void try_probe(struct comparison *comparison, enum op op, struct probe probe)
{
    const u32 question = net_question(op, &probe.to);
    struct matches matches[SIDES] = {};
    u8 key[ADDRESS_KEY_BYTES];
    const size_t size = address_key(&probe.to, probe.service, key);

    /* Where the name says nothing, the address alone has been tried. */
    if (probe.name &&
        (reach_of(&probe.to) == REACH_LOCAL || !match_name(comparison, &probe, matches)))
        return;
    for (int side = 0; side < SIDES; side++)
        match_input(tables_of(comparison, side), SUBJECT_NET, key, size, &matches[side]);
    (void)compare_verdicts(comparison, question, matches, (struct witness){describe_probe, &probe});
}

static void try_address(struct samples *samples, const struct address *address, u32 service)
{
    struct probe probe = {.to.family = address->family, .service = service};
    size_t size;

    memcpy(probe.to.address, address->bytes, sizeof(address->bytes));
    try_probe(samples->comparison, OP_CONNECT, probe);
    try_probe(samples->comparison, OP_LISTEN, probe);
    for (u32 i = 0; i < samples->names.count; i++) {
        probe.name = interned(&samples->names, i, &size);
        try_probe(samples->comparison, OP_CONNECT, probe);
    }
}

void compare_destinations(struct comparison *comparison)
{
    CLEANUP(samples_done) struct samples samples = {.comparison = comparison};
    size_t size;

    gather_samples(&samples);
    if ((u64)samples.addresses.count * samples.services.count * (samples.names.count + 2) >
        4ULL * MAX_PROBES) {
        note_too_large(comparison, OP_CONNECT);
        return;
    }
    for (u32 service = 0; service < samples.services.count; service++)
        for (u32 i = 0; i < samples.addresses.count; i++)
            try_address(&samples, interned(&samples.addresses, i, &size),
                        *(const u32 *)interned(&samples.services, service, &size));
}
