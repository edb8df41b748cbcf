// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* Cgroup programs, for what LSM hooks cannot see of UDP. They are attached once, at the root, so
 * they need no attaching when an agent's cgroup is made again. */
#include "net.h"

#define PASS 1
#define DROP 0

static __always_inline bool read_destination(struct __sk_buff *skb, struct endpoint *to)
{
    u8 first = 0;
    u32 ipv4 = 0;

    if (skb->protocol != bpf_htons(ETH_P_IP))
        return bpf_skb_load_bytes(skb, 24, to->address, sizeof(to->address)) == 0 &&
               bpf_skb_load_bytes(skb, 40 + 2, &to->port, sizeof(to->port)) == 0;
    if (bpf_skb_load_bytes(skb, 0, &first, 1) || bpf_skb_load_bytes(skb, 16, &ipv4, sizeof(ipv4)))
        return false;
    set_ipv4(to, ipv4);
    return bpf_skb_load_bytes(skb, (first & 15) * 4 + 2, &to->port, sizeof(to->port)) == 0;
}

/* A UDP connect is never refused, and splice() on 6.1 then sends with no LSM hook. So a socket
 * that was ever connected to a peer that is not allowed sends only where a hook has let it. */
SEC("cgroup_skb/egress")
int on_egress(struct __sk_buff *skb)
{
    struct bpf_sock *sock = skb->sk;

    sock = sock ? bpf_sk_fullsock(sock) : NULL;
    if (!sock || sock->protocol != IPPROTO_UDP)
        return PASS;

    const struct socket_state *state = bpf_sk_storage_get(&sockets, sock, NULL, 0);
    if (!state || !(state->flags & SOCKET_SUSPECT))
        return PASS;

    struct peer_key key = {.socket = state->serial, .peer.protocol = IPPROTO_UDP};
    return read_destination(skb, &key.peer) && bpf_map_lookup_elem(&peers, &key) ? PASS : DROP;
}

static __always_inline int accept_peer(struct bpf_sock_addr *context, struct peer_key *key)
{
    struct bpf_sock *sock = context->sk;
    const struct socket_state *state = bpf_sk_storage_get(&sockets, sock, NULL, 0);
    const u64 accepted = PEER_ACCEPTED;

    if (state && (state->flags & SOCKET_ANSWERS) && state->port == bpf_htons(sock->src_port)) {
        key->socket = state->serial;
        key->peer.port = context->user_port;
        key->peer.protocol = IPPROTO_UDP;
        bpf_map_update_elem(&peers, key, &accepted, BPF_ANY);
    }
    return PASS;
}

SEC("cgroup/recvmsg4")
int on_receive4(struct bpf_sock_addr *context)
{
    struct peer_key key = {};

    set_ipv4(&key.peer, context->user_ip4);
    return accept_peer(context, &key);
}

SEC("cgroup/recvmsg6")
int on_receive6(struct bpf_sock_addr *context)
{
    struct peer_key key = {.peer.address = {context->user_ip6[0], context->user_ip6[1],
                                            context->user_ip6[2], context->user_ip6[3]}};

    return accept_peer(context, &key);
}
