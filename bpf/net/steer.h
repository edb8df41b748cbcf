// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/*
 * Steering a connection into the agent's gateway.
 *
 * The connect hook judges the real destination as ever, and notes it on the socket. A cgroup
 * program then puts the gateway's address in its place. The packet programs trust neither: such a
 * socket sends nothing except to the gateway's own listener, which takes nothing else. That lasts
 * for the life of the socket, so no race with another connect() can undo it.
 */
#pragma once

#include "net/packet.h"

#include <agbpf/gateway.h>

#define GATEWAY_ADDRESS bpf_htonl(0x7f000001)

/* Of a socket with SOCKET_STEERED. */
struct steering {
    struct intent intent;
    struct gateway_listener gateway;
    u32 is_claimed;
    u32 has_arrived; /* its latest SYN went to that listener */
};

STORAGE(steerings, SK_STORAGE, struct steering);
MAP(gateways, HASH, MAX_GATEWAYS, struct gateway_key, struct gateway_listener, BPF_F_NO_PREALLOC);
/* Losing an entry fails the connection. */
MAP(intents, LRU_HASH, MAX_INTENTS, struct intent_key, struct intent, 0);

/* For a destination that has been weighed. If it needs the gateway, this fills in `to.gateway`, or
 * turns the verdict into a refusal, or returns -ERESTARTNOINTR while the daemon makes one. */
int find_gateway(struct work *work);
/* For a connect() that has been allowed. Returns 0 or the negative errno for the hook. */
int steer(struct work *work, struct socket_state *state, struct steering *steering);
/* These return PASS or DROP: for a steered socket's packet, and for one to a gateway's listener. */
int pass_steered(struct __sk_buff *skb, struct steering *steering, u32 is_opening);
int admit_steered(struct __sk_buff *skb);

static __always_inline struct steering *steering_of(void *sock, const struct socket_state *state)
{
    return state->flags & SOCKET_STEERED ? bpf_sk_storage_get(&steerings, sock, NULL, 0) : NULL;
}

/* The peer that the agent asked for. */
static __always_inline void intended_peer(struct sock *sock, const struct socket_state *state,
                                          struct endpoint *ret)
{
    const struct steering *steering = steering_of(sock, state);

    socket_endpoint(address_of(sock), true, ret);
    if (steering && ret->port) {
        __builtin_memcpy(ret->address, steering->intent.address, sizeof(ret->address));
        ret->port = steering->intent.port;
    }
}
