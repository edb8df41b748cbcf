// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* The verdict on one place to connect to or listen at. */
#include "net/endpoint.h"

#include "core/marks_budgets.h"
#include "net/flow.h"
#include "net/listener.h"
#include "net/steer.h"

/* The zero address leads to loopback, or to the address or the device that the socket is bound to.
 * A control message or a race can still move it, so the packet program checks where it went. */
static __always_inline bool resolve_zero_address(u64 sock, struct endpoint *at)
{
    struct endpoint bound = {};

    if (PROBE((struct sock *)sock, __sk_common.skc_bound_dev_if) > LOOPBACK_IFINDEX)
        return false;
    socket_endpoint(sock, false, &bound);
    if (!is_unspecified(&bound)) {
        __builtin_memcpy(at->address, bound.address, sizeof(at->address));
        return is_loopback(&bound);
    }
    if (is_ipv4(at) || (is_ipv4(&bound) && at->address[2] == 0))
        set_ipv4(at, bpf_htonl(0x7f000001));
    else
        at->address[3] = bpf_htonl(1);
    return true;
}

/* A covered destination is refused on any route but the gateway's. */
VERIFIED_ONCE int heed_coverage(struct work *work, u32 table_flags, u32 ruling)
{
    if (!work)
        return FLOOR_RULING(FLOOR_FAULT);
    if (set_word(&work->matches[MATCH_TARGET], SET_NAMED, 0) & NAMED_FOR_GATEWAY)
        work->to.coverage |= table_flags & TABLE_AUDIT ? COVERED_BY_ANY : COVERED_BY_ENFORCING;
    return (work->to.coverage & COVERED_BY_ENFORCING) && work->to.route == ROUTE_DIRECT &&
                   (RULING_VERDICT(ruling) != VERDICT_DENY || (table_flags & TABLE_AUDIT))
               ? FLOOR_RULING(FLOOR_GATEWAY)
               : ruling;
}

VERIFIED_ONCE int judge_net_layer(struct work *work)
{
    const struct table_header *table = work ? table_header(work->call.generation) : NULL;

    if (!work || !table)
        return FLOOR_RULING(FLOOR_FAULT);
    const u32 question = work->call.questions;
    const bool listens = question == OP_LISTEN || question == ASK_LISTEN_LOOPBACK;

    match_path(work, SUBJECT_NET, MATCH_TARGET, &work->call.target);

    u32 ruling = rule_on(work, question);
    work->to.watched |= question == OP_CONNECT && (table->flags & TABLE_REFUSES_NAMES);
    if (work->call.other.size) {
        work->to.watched = true;
        work->to.needs_name |=
            RULING_VERDICT(ruling) != VERDICT_ALLOW && !(table->flags & TABLE_AUDIT);
        feed_name(work);
        feed_service(work, address_reach(work->to.at.address), work->input[INPUT_TARGET],
                     bpf_ntohs(work->to.at.port));
        ruling = rule_on(work, question);
    }
    if (!listens)
        ruling = heed_coverage(work, table->flags, ruling);
    if (table->mark_count)
        note_fragility(work, table);
    if (question == ASK_LISTEN_LOOPBACK && RULING_RULE(ruling) != RULE_DEFAULT)
        work->call.flags &= ~CALL_UNREMARKABLE;
    return ruling | RULING_OP(listens ? OP_LISTEN : OP_CONNECT);
}

static __always_inline void ask_to_connect(struct work *work)
{
    const struct endpoint *at = &work->to.at;

    work->call.questions = OP_CONNECT;
    if (is_loopback(at) || is_link_local(at)) {
        const u32 owner = is_loopback(at) ? listener_agent(work->to.sock, at) : NOBODY;

        work->call.questions = ASK_CONNECT_LOCAL;
        work->call.peer = sole_owner(owner);
        /* A flag means that it is connected already. */
        if (!owner && !work->call.flags && at->protocol == IPPROTO_TCP)
            work->call.flags = CALL_NO_LISTENER;
        work->to.source = NAMES_NONE;
    }
}

VERIFIED_ONCE int judge_destination(struct work *work)
{
    if (!work)
        return -EPERM;
    if (is_unspecified(&work->to.at) && !resolve_zero_address(work->to.sock, &work->to.at))
        return work->call.flags & CALL_ONLY_ALLOW
                   ? -EACCES
                   : refuse(work->call.agent, FLOOR_ROUTING, CALL_ADDRESS, 0);
    ask_to_connect(work);
    weigh_by_name(work, judge_net_layer);
    if (work->to.route == ROUTE_UNDECIDED && find_gateway(work))
        return -ERESTARTNOINTR;
    describe_choice(work);
    return conclude(work) ?: !work->call.binding.generation;
}

VERIFIED_ONCE int peer_is_allowed(u64 sock, u32 agent, const struct flow *flow)
{
    auto_work struct work *work = work_claim(agent);

    if (!work)
        return false;
    work->to.sock = sock;
    work->to.source = NAMES_KNOWN;
    work->to.route = ROUTE_DIRECT;
    socket_endpoint(sock, true, &work->to.at);
    recall_server_name(work, flow);
    work->call.flags = CALL_ONLY_ALLOW | CALL_UNCOUNTED;
    work->call.callerless = true;
    ask_to_connect(work);
    weigh_by_name(work, judge_net_layer);
    return RULING_VERDICT(work->call.binding.ruling) == VERDICT_ALLOW;
}

static __always_inline void weigh_listening(struct work *work, u32 flags)
{
    struct endpoint *at = &work->to.at;

    /* [::] takes IPv4 too, so the two wildcards are one. */
    if (is_unspecified(at))
        set_ipv4(at, 0);
    work->call.questions = is_loopback(at) ? ASK_LISTEN_LOOPBACK : OP_LISTEN;
    work->call.flags = flags | (is_loopback(at) ? CALL_UNREMARKABLE : 0);
    write_key(work);
    judge_layers(work, KIND_NET, judge_net_layer);
}

VERIFIED_ONCE int judge_listening(const struct endpoint *given, u32 agent, u32 flags)
{
    auto_work struct work *work = given ? work_claim(agent) : NULL;

    if (!work || !given)
        return refuse_unjudged(agent);
    work->to.at = *given;
    weigh_listening(work, flags);
    if ((flags & CALL_MAY_STAY_LOCAL) && only_default_asks(work))
        return STAYS_LOCAL;
    return conclude(work) ?: !!(work->call.flags & CALL_UNREMARKABLE);
}

VERIFIED_ONCE int listening_is_allowed(u64 sock, u32 agent)
{
    auto_work struct work *work = work_claim(agent);

    if (!work)
        return false;
    socket_endpoint(sock, false, &work->to.at);
    work->call.callerless = true;
    weigh_listening(work, CALL_ONLY_ALLOW | CALL_UNCOUNTED);
    return RULING_VERDICT(work->call.binding.ruling) == VERDICT_ALLOW;
}
