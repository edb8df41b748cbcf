// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* TCP and UDP: connecting and sending. */
#include "core/nest.h"
#include "net/coverage.h"
#include "net/flow.h"
#include "net/listener.h"
#include "net/names.h"
#include "net/steer.h"

#define MAX_CONTROL_MESSAGES 64

static __always_inline u16 address_family(const void *address)
{
    u16 family = AF_UNSPEC;

    bpf_probe_read_kernel(&family, sizeof(family), address);
    return family;
}

/* From now on the socket connects only to peers that have been judged, as this one has. */
VERIFIED_ONCE int confine_to_peer(struct work *work, struct socket_state *state)
{
    if (!work || !state)
        return 1;
    const struct peer_key key = {.socket = state->serial, .peer = work->to.at};
    const u64 accepted = PEER_ACCEPTED;

    socket_set(state, SOCKET_SUSPECT);
    return (int)bpf_map_update_elem(&peers, &key, &accepted, BPF_ANY);
}

/* A connect() on a socket that has had one may fail and leave the earlier peer, so only the first
 * vouches for the peer. After any other, the next send judges the real one. */
static __always_inline int judge_stream(struct sock *sock, struct socket_state *state,
                                        const struct endpoint *to, u32 agent, bool connecting)
{
    auto_work struct work *work = work_claim(agent);
    struct flow *flow = bpf_sk_storage_get(&flows, sock, NULL, 0);

    if (!work)
        return refuse_unjudged(agent);
    aim_at(work, address_of(sock), to, NAMES_KNOWN);
    work->to.route = connecting && !is_cut_off(sock) ? ROUTE_UNDECIDED : route_of(state);
    if (!connecting) {
        work->call.flags = CALL_UNCOUNTED;
        recall_server_name(work, flow);
    }

    const u64 stamp = agent_stamp(agent);
    const int result = judge_destination(work);
    if (result < 0)
        return result;
    __sync_fetch_and_or(&state->fragile, work->to.fragile);
    if (!connecting) {
        state->stamp = stamp;
        return 0;
    }
    if (work->to.watched && !flow && !(flow = flow_of(sock)))
        return refuse_unjudged(agent);

    const int steered =
        steer(work, state,
              bpf_sk_storage_get(&steerings, sock, NULL,
                                 work->to.gateway.cookie ? BPF_LOCAL_STORAGE_GET_F_CREATE : 0));
    if (steered)
        return steered;
    if (is_unspecified(to) || (state->flags & SOCKET_SUSPECT))
        confine_to_peer(work, state);

    const bool first = __sync_val_compare_and_swap(&state->stamp, 0, stamp) == 0;
    if (!first)
        state->stamp = STAMP_STALE;
    keep_server_name(work, flow, first);
    if (work->call.spared)
        state->peer_agent = work->call.peer;
    socket_claim(state, agent,
                 (result == NEEDED_NO_RULE ? 0 : SOCKET_OUTBOUND) |
                     (work->call.spared ? SOCKET_OWN_PEER : 0) |
                     (work->to.watched ? SOCKET_WATCHED : 0) |
                     (work->to.needs_name ? SOCKET_GUARDED : 0));
    return 0;
}

/* Judges a datagram's destination once for each socket and policy. */
VERIFIED_ONCE int judge_datagram(u64 sock, struct socket_state *state, struct endpoint *to,
                                 u32 agent, u32 flags)
{
    if (!state || !to)
        return -EPERM;
    struct peer_key key = {.socket = state->serial, .peer = *to};
    const u64 *known = bpf_map_lookup_elem(&peers, &key);
    u64 stamp = agent_stamp(agent);

    if (known && (*known == stamp || (*known == PEER_ACCEPTED && (state->flags & SOCKET_ANSWERS))))
        return 0;

    auto_work struct work *work = work_claim(agent);
    if (!work)
        return refuse_unjudged(agent);
    aim_at(work, sock, to, NAMES_KNOWN);
    work->call.flags = flags;

    const int result = judge_destination(work);
    if (result < 0) {
        bpf_map_delete_elem(&peers, &key);
        return result;
    }
    /* The agent's own listener may be gone by the next datagram, and may reply to this one. */
    if (work->call.spared) {
        stamp = PEER_OWN + work->call.peer;
        socket_set(state, SOCKET_SUSPECT);
        note_sender(sock);
    }
    if (is_unspecified(to))
        socket_set(state, SOCKET_SUSPECT);
    __sync_fetch_and_or(&state->fragile, work->to.fragile);
    key.peer = work->to.at;
    bpf_map_update_elem(&peers, &key, &stamp, BPF_ANY);
    return 0;
}

/* Unix sockets are judged once their peer is found. A socket of a kind that an agent cannot make
 * works only as it was when an outsider gave it. */
static __always_inline int judge_other_kind(struct sock *sock, u32 agent, bool addressed)
{
    const u32 family = sock->__sk_common.skc_family;

    if (socket_kind_is_allowed(family, sock->sk_type, sock->sk_protocol) ||
        (!addressed && !socket_agent(address_of(sock))))
        return 0;
    return refuse(agent, FLOOR_SOCKET, CALL_SOCKET, family);
}

/* Returns whether TO is a resolver, which needs no rule; or a negative errno. */
static __always_inline int note_destination(struct sock *sock, struct socket_state *state,
                                            const struct endpoint *to, u32 agent)
{
    /* Nobody is asked about what could not be reached, and no answer from there is believed. */
    if (is_cut_off(sock) &&
        (to->port == bpf_htons(DNS_PORT) || (!is_loopback(to) && !is_unspecified(to))))
        return -ENETUNREACH;

    const int resolver = classify_destination(address_of(sock), to, agent);
    if (resolver >= 0)
        socket_claim(state, agent,
                     resolver ? SOCKET_DNS | SOCKET_WATCHED | SOCKET_GUARDED : SOCKET_MIXED);
    return resolver;
}

static __always_inline bool udp_may_be_allowed(const struct endpoint *to, u32 index)
{
    const struct agent *agent = agent_at(index);
    const struct table_header *table = agent ? table_header(agent->generation) : NULL;

    return !table || (table->flags & TABLE_ALLOWS_UDP) || is_loopback(to) || is_unspecified(to);
}

static __always_inline int judge_connect(struct sock *sock, const void *address, u32 size,
                                         struct endpoint *to, u32 agent)
{
    if (!is_internet(sock))
        return judge_other_kind(sock, agent, true);
    if (address_family(address) == AF_UNSPEC)
        return 0; /* it disconnects */

    struct socket_state *state = socket_state_of(sock);
    const int unfit = read_address(address_of(address), size, to) ?: require_coverage(sock, agent);
    if (unfit || !state)
        return unfit ?: refuse_unjudged(agent);

    const bool tcp = (to->protocol = sock->sk_protocol) == IPPROTO_TCP;
    const int resolver = note_destination(sock, state, to, agent);
    if (resolver < 0)
        return resolver;
    if (resolver)
        return !tcp || (flow_of(sock) && make_inbox(sock)) ? 0 : refuse_unjudged(agent);
    if (tcp)
        return judge_stream(sock, state, to, agent, true);

    /* Nothing is sent yet, and the resolver connects just to sort addresses. */
    if (!udp_may_be_allowed(to, agent) ||
        judge_datagram(address_of(sock), state, to, agent, CALL_ONLY_ALLOW))
        socket_set(state, SOCKET_SUSPECT);
    return 0;
}

SEC("lsm/socket_connect")
int HOOK(on_connect, struct socket *sock, void *address, int addrlen)
{
    struct sock *sk = sock->sk;
    const u32 agent = agent_to_judge();

    if (!agent || !sk)
        return 0;

    struct endpoint to = {};
    return hook_result(judge_connect(sk, address, addrlen, &to, agent));
}

/* A source route would send the packet somewhere else first. Returns the option that may give one,
 * 0 if none does, or -1 if that cannot be told. */
VERIFIED_ONCE int find_routing_option(u64 address, u64 size)
{
    struct {
        u64 size;
        int level, type;
    } message;
    u64 offset = 0;

    for (u32 i = 0; i < MAX_CONTROL_MESSAGES; i++) {
        if (offset + sizeof(message) > size)
            return 0;
        if (bpf_probe_read_kernel(&message, sizeof(message), (const void *)(address + offset)))
            break;
        if ((message.level == IPPROTO_IP && message.type == IP_RETOPTS) ||
            (message.level == IPPROTO_IPV6 &&
             (message.type == IPV6_RTHDR || message.type == IPV6_2292RTHDR)))
            return message.type;
        offset += (message.size + 7) & ~7ULL;
    }
    return -1;
}

/* Has a new policy or a mark revoked the connection? */
static __always_inline int judge_again(struct sock *sock, struct socket_state *state,
                                       struct endpoint *to, u32 agent)
{
    if (!(state->flags & SOCKET_OUTBOUND) || state->stamp == agent_stamp(agent))
        return 0;
    intended_peer(sock, state, to);
    return to->port ? judge_stream(sock, state, to, agent, false) : 0;
}

static __always_inline int judge_stream_send(struct sock *sock, const struct msghdr *message,
                                             struct endpoint *to, u32 agent)
{
    const bool opens = (message->msg_flags & MSG_FASTOPEN) && message->msg_name;
    int result =
        opens ? judge_connect(sock, message->msg_name, message->msg_namelen, to, agent) : 0;
    struct socket_state *state = bpf_sk_storage_get(&sockets, sock, NULL, 0);

    if (result || !state)
        return result;
    /* MSG_FASTOPEN's address is ignored where connect() has been deferred. */
    if (!opens || sock->__sk_common.skc_state != TCP_CLOSE)
        result = judge_again(sock, state, to, agent);
    if (result || !(state->flags & SOCKET_WATCHED) || (result = require_coverage(sock, agent)))
        return result;
    socket_claim(state, agent, 0);

    struct flow *flow = bpf_sk_storage_get(&flows, sock, NULL, 0);
    const u32 tcp_state = sock->__sk_common.skc_state;
    if (!flow || (flow->sent.finished && tcp_state != TCP_CLOSE && tcp_state != TCP_SYN_SENT))
        return 0;
    if (!opens || tcp_state != TCP_CLOSE)
        intended_peer(sock, state, to);
    return judge_written(address_of(sock), address_of(message), state, flow, to);
}

/* Fills in TO. Returns 1 if there is nothing to judge, or else 0 or a negative errno. */
static __always_inline int find_recipient(struct sock *sock, const struct msghdr *message,
                                          const struct socket_state *state, struct endpoint *to)
{
    const void *name = message->msg_name;

    to->protocol = IPPROTO_UDP;
    /* IPv6 would ignore such an address, and send to the connected peer. */
    if (name && address_family(name) == AF_UNSPEC && sock->__sk_common.skc_family == AF_INET6)
        return -EAFNOSUPPORT;
    if (name)
        return read_address(address_of(name), message->msg_namelen, to);
    socket_endpoint(address_of(sock), true, to);
    return (!to->port && is_unspecified(to)) || peer_was_given(address_of(sock), state);
}

static __always_inline int judge_datagram_send(struct sock *sock, const struct msghdr *message,
                                               struct endpoint *to, u32 agent)
{
    if (BPF_CORE_READ_BITFIELD(sock, sk_kern_sock))
        return 0;

    const int option =
        message->msg_controllen
            ? find_routing_option(address_of(message->msg_control), message->msg_controllen)
            : 0;
    if (option)
        return option < 0 ? refuse_unjudged(agent)
                          : refuse(agent, FLOOR_ROUTING, CALL_SOCKET_OPTION, option);

    struct socket_state *state = socket_state_of(sock);
    if (!state)
        return refuse_unjudged(agent);

    int result = find_recipient(sock, message, state, to) ?: require_coverage(sock, agent);
    if (result)
        return result < 0 ? result : 0;
    /* A load balancer on the cgroup may have connected it to another address than the resolver's.
     */
    if (!message->msg_name && (state->flags & (SOCKET_DNS | SOCKET_MIXED)) == SOCKET_DNS)
        socket_claim(state, agent, SOCKET_GUARDED);
    else if ((result = note_destination(sock, state, to, agent)) <= 0)
        return result ?: judge_datagram(address_of(sock), state, to, agent, 0);
    return judge_written(address_of(sock), address_of(message), state, NULL, to);
}

/* Sleepable, since what is written may not be resident. */
SEC("lsm.s/socket_sendmsg")
int HOOK(on_send, struct socket *sock, struct msghdr *msg)
{
    const u32 agent = agent_to_judge();
    struct sock *sk = agent ? sock->sk : NULL;

    if (!sk)
        return 0;
    if (sk->__sk_common.skc_family == AF_UNIX)
        return hook_result(
            judge_unix_again(address_of(sk), bpf_sk_storage_get(&sockets, sk, NULL, 0), agent));
    if (!is_internet(sk))
        return BPF_CORE_READ_BITFIELD(sk, sk_kern_sock)
                   ? 0
                   : hook_result(judge_other_kind(sk, agent, msg->msg_name));

    struct endpoint to = {};
    if (sk->sk_protocol == IPPROTO_TCP)
        return hook_result(judge_stream_send(sk, msg, &to, agent));
    return hook_result(judge_datagram_send(sk, msg, &to, agent));
}
