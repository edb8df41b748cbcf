// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* A name may be resolved if some connection to it could be allowed. */
#include "net/endpoint.h"

static __always_inline u32 rule_on_port(struct work *work, u32 protocol, u32 port)
{
    match_clear(work, MATCH_TARGET);
    feed_service(work, REACH_LOOKUP, protocol, port);
    return rule_on(work, OP_CONNECT);
}

static __always_inline const struct table_page *page_of(u32 generation, u32 state)
{
    void *pages = state == STATE_DEAD ? NULL : table_map(generation);

    return pages ? map_entry(pages, state_page(state)) : NULL;
}

VERIFIED_ONCE int state_after(u32 generation, u32 state, u32 byte)
{
    const struct table_page *page = page_of(generation, state);

    return page ? cell_state(automaton_step(page, state, byte)) : STATE_DEAD;
}

VERIFIED_ONCE int distinct_byte_after(u32 generation, u32 state, u32 byte)
{
    const struct table_page *page = page_of(generation, state);

    return page ? next_distinct_byte(page, state, byte) : 256;
}

/* Services are numbered by port, TCP's and then UDP's. Returns the next that the patterns for the
 * name may treat differently. */
VERIFIED_ONCE int next_service(struct work *work, u32 service)
{
    if (!work)
        return SERVICES;
    const u32 generation = work->call.generation, base = service & ~0xffffU;
    const u32 state =
        state_after(generation, state_after(generation, work->to.name_state, REACH_LOOKUP),
                    service_protocol(service));
    const u8 high = service >> 8;
    const u32 low =
        distinct_byte_after(generation, state_after(generation, state, high), service & 255);

    if (low < 256)
        return base + (high << 8) + low;
    return base + (distinct_byte_after(generation, state, high) << 8);
}

static __always_inline bool lookup_is_settled(const struct work *work)
{
    return RULING_VERDICT(work->to.laxest) == VERDICT_ALLOW || work->to.service >= SERVICES;
}

static __always_inline int try_service(struct work *work)
{
    struct destination *to = &work->to;

    if (lookup_is_settled(work))
        return 1;
    to->laxest = laxer_ruling(to->laxest,
                              rule_on_port(work, service_protocol(to->service), (u16)to->service));
    to->service = next_service(work, to->service);
    return 0;
}

DEFINE_LOOP(try_services, try_service)

VERIFIED_ONCE int judge_lookup_layer(struct work *work)
{
    if (!work)
        return FLOOR_RULING(FLOOR_FAULT);
    match_clear(work, MATCH_TARGET);
    feed_name(work);
    work->to.laxest = rule_on_port(work, KEY_TCP, HTTPS_PORT);
    work->to.service = FIRST_SERVICE;
    try_services(work, MAX_PORT_CLASSES - 1);
    return (lookup_is_settled(work) ? work->to.laxest : FLOOR_RULING(FLOOR_FAULT)) |
           RULING_OP(OP_RESOLVE);
}

VERIFIED_ONCE int judge_lookup(struct work *work)
{
    if (!work)
        return -EPERM;
    work->to.source = NAMES_QUERY;
    work->call.flags = CALL_UNCOUNTED | CALL_UNMARKING;
    weigh_by_name(work, judge_lookup_layer);
    describe_choice(work);
    return conclude(work);
}
