// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* TCP and UDP: binding, listening and accepting. */
#include "core/nest.h"
#include "net/coverage.h"
#include "net/net.h"

/* A UDP socket accepts traffic as soon as it is bound. */
SEC("lsm/socket_bind")
int HOOK(on_bind, struct socket *sock, void *address, int addrlen)
{
    struct endpoint at = {.protocol = IPPROTO_UDP};
    struct sock *sk = sock->sk;
    const u32 agent = agent_to_judge();

    if (!agent || !sk || !is_internet(sk) || sk->sk_protocol != IPPROTO_UDP)
        return 0;
    const int malformed = read_address(address_of(address), addrlen, &at);
    if (malformed || !at.port)
        return hook_result(malformed);

    struct socket_state *state = socket_state_of(sk);
    if (!state)
        return hook_result(refuse_unjudged(agent));
    /* A bind that fails after this hook leaves the flag, so the port is kept to compare. */
    const int result = require_coverage(sk, agent) ?: judge_listening(&at, agent, 0);
    if (result == 0) {
        state->port = at.port;
        socket_set(state, SOCKET_ANSWERS);
    }
    return hook_result(result < 0 ? result : 0);
}

/* The stamp covers the address, since another thread could rebind while listen() is judged. */
static __always_inline int judge_listener(struct sock *sock, struct socket_state *state, u32 agent)
{
    struct endpoint at = {};

    socket_endpoint(address_of(sock), false, &at);

    const u64 stamp = mix(mix(agent_stamp(agent), *(u64 *)&at.address[0]), *(u64 *)&at.address[2]);
    if (state->stamp == stamp && (state->port == at.port || !state->port))
        return 0;

    const bool is_local = is_unspecified(&at) && is_cut_off(sock);
    if (is_local)
        set_ipv4(&at, bpf_htonl(INADDR_LOOPBACK));

    const int result =
        require_coverage(sock, agent)
            ?: judge_listening(&at, agent, is_unspecified(&at) ? CALL_MAY_STAY_LOCAL : 0);
    if (result < 0)
        return result;
    state->stamp = stamp;
    state->port = at.port;
    if (is_local || result == STAYS_LOCAL)
        socket_claim(state, agent, SOCKET_LOCAL);
    socket_set(state, SOCKET_LISTENER);
    return 0;
}

SEC("lsm/socket_listen")
int HOOK(on_listen, struct socket *sock)
{
    struct sock *sk = sock->sk;
    const u32 agent = agent_to_judge();

    if (!agent || !sk || !is_internet(sk) || sk->sk_protocol != IPPROTO_TCP)
        return 0;
    struct socket_state *state = socket_state_of(sk);
    if (state && !state->port)
        state->stamp = 0;
    return hook_result(state ? judge_listener(sk, state, agent) : refuse_unjudged(agent));
}

SEC("lsm/socket_accept")
int HOOK(on_accept, struct socket *sock)
{
    struct sock *sk = sock->sk;
    const u32 agent = agent_to_judge();
    struct socket_state *state = agent && sk ? bpf_sk_storage_get(&sockets, sk, NULL, 0) : NULL;

    if (!sk || !state || !(state->flags & SOCKET_LISTENER))
        return 0;
    return hook_result(judge_listener(sk, state, agent));
}
