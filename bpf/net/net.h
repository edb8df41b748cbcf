// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* What the socket hooks, the packet programs and descriptor passing share. */
#pragma once

#include "core/address.h"
#include "core/decide.h"

/* The peers that a UDP socket, or a suspect TCP one, may send to. Losing an entry means judging
 * again. */
struct peer_key {
    u64 socket; /* its serial */
    struct endpoint peer;
};

#define PEER_ACCEPTED 1ULL /* in place of a stamp: the peer wrote to an allowed listener */
#define PEER_OWN 2ULL      /* likewise, plus an agent: it passed because that one listens there */

MAP(peers, LRU_HASH, 8192, struct peer_key, u64, 0);

#define STAMP_STALE 1 /* in place of a connection's: its next send is judged */

#define NEEDED_NO_RULE 1 /* the agent's own listener is at the other end, or this is one */
#define STAYS_LOCAL 2    /* only for CALL_MAY_STAY_LOCAL; see SOCKET_LOCAL */

/* These return 0, NEEDED_NO_RULE or the negative errno for the hook. */
int judge_destination(struct work *work);
int judge_lookup(struct work *work);
int judge_listening(const struct endpoint *at, u32 agent, u32 flags);
int judge_datagram(u64 sock, struct socket_state *state, struct endpoint *to, u32 agent, u32 flags);
int judge_unix_peer(u64 peer, u32 owner, u32 agent, u32 flags);
/* For a send on a unix socket, whose STATE may be NULL. */
int judge_unix_again(u64 sock, struct socket_state *state, u32 agent);
int judge_net_layer(struct work *work);
/* For a packet program: does the policy allow SOCK to listen? It records and changes nothing. */
int listening_is_allowed(u64 sock, u32 agent);

/* Sets up what judge_destination() or judge_lookup() is to judge. */
static __always_inline void aim_at(struct work *work, u64 sock, const struct endpoint *at,
                                   u32 source)
{
    work->to.sock = sock;
    work->to.at = *at;
    work->to.source = source;
    work->to.route = ROUTE_DIRECT;
}

static __always_inline u32 route_of(const struct socket_state *state)
{
    return state->flags & SOCKET_STEERED ? ROUTE_STEERED : ROUTE_DIRECT;
}

static __always_inline struct socket_state *socket_state_of(struct sock *sock)
{
    struct socket_state *state =
        bpf_sk_storage_get(&sockets, sock, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

    if (state && !state->serial)
        state->serial = next_serial();
    return state;
}

static __always_inline void socket_set(struct socket_state *state, u32 flag)
{
    __sync_fetch_and_or(&state->flags, flag);
}

/* For the packet programs, which cannot ask who is running. */
static __always_inline void socket_claim(struct socket_state *state, u32 index, u32 flags)
{
    const struct agent *agent = agent_at(index);

    state->agent = index;
    state->agent_serial = agent ? agent->serial : 0;
    socket_set(state, flags);
}

static __always_inline bool socket_is_governed(const struct socket_state *state)
{
    const struct agent *agent = agent_at(state->agent);

    return agent && agent->serial == state->agent_serial && !(agent->flags & AGENT_DETACHED);
}

static __always_inline bool socket_kind_is_allowed(u32 family, u32 type, u32 protocol)
{
    return family == AF_UNIX || (family == AF_NETLINK && protocol == NETLINK_ROUTE) ||
           is_tcp_or_udp(family, type, protocol);
}

/* For UDP: was it connected by an outsider, who then started the agent with it? */
static __always_inline bool peer_was_given(u64 sock, const struct socket_state *state)
{
    return !(state->flags & (SOCKET_SUSPECT | SOCKET_DNS | SOCKET_OUTBOUND)) && !socket_agent(sock);
}
