// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* Putting the work slot's destination, and the name in hand, to the automata. */
#pragma once

#include "net/name_choice.h"
#include "net/net.h"

static __always_inline void write_key(struct work *work)
{
    const struct endpoint *at = &work->to.at;
    u8 *key = &work->input[INPUT_TARGET];
    u32 size;

    key[0] = at->protocol == IPPROTO_UDP ? KEY_UDP : KEY_TCP;
    if (is_ipv4(at)) {
        key[1] = 4;
        __builtin_memcpy(&key[2], &at->address[3], 4);
        __builtin_memcpy(&key[6], &at->port, 2);
        size = 8;
    } else {
        key[1] = 6;
        __builtin_memcpy(&key[2], at->address, 16);
        __builtin_memcpy(&key[18], &at->port, 2);
        size = 20;
    }
    work->call.target = (struct name){.offset = INPUT_TARGET, .size = size};
    work->event.form = TARGET_ADDRESS;
    append_path(work, &work->call.target);
}

static __always_inline void feed_name(struct work *work)
{
    match_restart(work, SUBJECT_NET, MATCH_TARGET);
    match_feed(work, work->call.other.offset - 1, work->call.other.size + 2);
    work->to.naming |= set_word(&work->matches[MATCH_TARGET], SET_NAMED, 0) & ~NAMED_FOR_GATEWAY;
    work->to.name_state = work->scan.states[ANCHORED];
}

static __always_inline void feed_service(struct work *work, u8 reach, u8 protocol, u16 port)
{
    u8 *key = &work->input[INPUT_KEY];

    key[0] = reach;
    key[1] = protocol;
    key[2] = port >> 8;
    key[3] = port;
    work->scan.states[ANCHORED] = work->to.name_state;
    work->scan.states[FLOATING] = STATE_DEAD;
    work->scan.into = MATCH_TARGET;
    match_feed(work, INPUT_KEY, 4);
}

/* judge_layers(), under the best of the destination's names. */
static __always_inline void weigh_by_name(struct work *work, int (*judge)(struct work *))
{
    write_key(work);
    begin_candidates(work);
    for (u32 i = 0; i <= MAX_CANDIDATES && next_candidate(work, i == MAX_CANDIDATES); i++) {
        judge_or_recall(work, KIND_NET, judge);
        rank_candidate(work);
    }
}
