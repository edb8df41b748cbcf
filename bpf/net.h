// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* What the socket hooks, the packet programs and descriptor passing share. */
#pragma once

#include "address.h"
#include "decide.h"

/* The peers that a UDP socket may send to. Losing an entry means judging again. */
struct peer_key {
    u64 socket; /* its serial */
    struct endpoint peer;
};

#define PEER_ACCEPTED 1ULL /* in place of a stamp: the peer wrote to an allowed listener */

MAP(peers, LRU_HASH, 8192, struct peer_key, u64, 0);

#define NEEDED_NO_RULE 1 /* the agent's own listener is at the other end, or this is one */

/* These return 0, NEEDED_NO_RULE or the negative errno for the hook. */
int judge_endpoint(u64 sock, struct endpoint *at, u32 agent, u32 op, u32 flags);
int judge_unix_peer(u64 peer, u32 agent, u32 flags);
int judge_net_layer(struct work *work);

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

/* Raw sockets name a protocol too. */
static __always_inline bool is_tcp_or_udp(u32 family, u32 type, u32 protocol)
{
    return (family == AF_INET || family == AF_INET6) &&
           ((type == SOCK_STREAM && (protocol == 0 || protocol == IPPROTO_TCP)) ||
            (type == SOCK_DGRAM && (protocol == 0 || protocol == IPPROTO_UDP)));
}

static __always_inline bool socket_kind_is_allowed(u32 family, u32 type, u32 protocol)
{
    return family == AF_UNIX || (family == AF_NETLINK && protocol == NETLINK_ROUTE) ||
           is_tcp_or_udp(family, type, protocol);
}
