// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* TCP and UDP: connecting, sending and listening. */
#include "net.h"

#define MAX_CONTROL_MESSAGES 64

VERIFIED_ONCE int judge_net_layer(struct work *work)
{
    if (!work)
        return FLOOR_RULING(FLOOR_FAULT);
    const u32 question = work->call.questions;
    const bool listens = question == OP_LISTEN || question == ASK_LISTEN_LOOPBACK;

    match_path(work, SUBJECT_NET, MATCH_TARGET, &work->call.target);

    const u32 ruling = rule_on(work, question);
    if (question == ASK_LISTEN_LOOPBACK && RULING_RULE(ruling) != RULE_DEFAULT)
        work->call.flags &= ~CALL_UNREMARKABLE;
    return ruling | RULING_OP(listens ? OP_LISTEN : OP_CONNECT);
}

static __always_inline void write_key(struct work *work, const struct endpoint *at)
{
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

/* The zero address leads to loopback, or to the address that the socket is bound to. */
static __always_inline bool resolve_zero_address(u64 sock, struct endpoint *at)
{
    struct endpoint bound = {};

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

VERIFIED_ONCE int judge_endpoint(u64 sock, struct endpoint *at, u32 agent, u32 op, u32 flags)
{
    if (!at)
        return -EPERM;
    if (op == OP_CONNECT && is_unspecified(at) && !resolve_zero_address(sock, at))
        return flags & CALL_ONLY_ALLOW ? -EACCES : refuse(agent, FLOOR_ROUTING, CALL_ADDRESS, 0);

    auto_work struct work *work = work_claim(agent);
    if (!work)
        return refuse_unjudged(agent);

    work->call.flags = flags;
    work->call.questions = op;
    if (op == OP_LISTEN) {
        /* [::] takes IPv4 too, so the two wildcards are one. */
        if (is_unspecified(at))
            set_ipv4(at, 0);
        if (is_loopback(at)) {
            work->call.questions = ASK_LISTEN_LOOPBACK;
            work->call.flags |= CALL_UNREMARKABLE;
        }
    } else if (is_loopback(at) || is_link_local(at)) {
        work->call.questions = ASK_CONNECT_LOCAL;
        work->call.peer = is_loopback(at) ? listener_agent(sock, at) : 0;
    }
    write_key(work, at);

    const int result = decide(work, KIND_NET, judge_net_layer);
    return result ?: !work->call.binding.generation || (work->call.flags & CALL_UNREMARKABLE);
}

/* Reads a socket address by its own family, as the protocols do. AF_UNSPEC counts as AF_INET,
 * which is how IPv4 takes it in sendto() and bind(). */
VERIFIED_ONCE int read_address(u64 address, u32 size, struct endpoint *ret)
{
    struct {
        u16 family, port;
        u32 ipv4;
        u32 ipv6[4];
    } given = {};

    if (!ret || size < 16 ||
        bpf_probe_read_kernel(&given, at_most(size, sizeof(given)), (const void *)address))
        return -EINVAL;
    ret->port = given.port;
    if (given.family == AF_INET || given.family == AF_UNSPEC)
        set_ipv4(ret, given.ipv4);
    else if (given.family != AF_INET6)
        return -EAFNOSUPPORT;
    else if (size < sizeof(given))
        return -EINVAL;
    else
        __builtin_memcpy(ret->address, given.ipv6, sizeof(given.ipv6));
    return 0;
}

static __always_inline u16 address_family(const void *address)
{
    u16 family = AF_UNSPEC;

    bpf_probe_read_kernel(&family, sizeof(family), address);
    return family;
}

/* Judges a TCP socket's peer, and remembers under which policies. */
VERIFIED_ONCE int judge_stream(u64 sock, struct socket_state *state, struct endpoint *to, u32 agent)
{
    u64 stamp = 0;

    agent_stamp(agent, &stamp);
    const int result = judge_endpoint(sock, to, agent, OP_CONNECT, 0);
    if (result < 0 || !state)
        return result;
    state->stamp = stamp;
    if (result != NEEDED_NO_RULE)
        socket_set(state, SOCKET_OUTBOUND);
    return 0;
}

/* Judges a datagram's destination once for each socket and policy. */
VERIFIED_ONCE int judge_datagram(u64 sock, struct socket_state *state, struct endpoint *to,
                                 u32 agent, u32 flags)
{
    u64 stamp = 0;

    if (!state || !to)
        return -EPERM;
    struct peer_key key = {.socket = state->serial, .peer = *to};
    const u64 *known = bpf_map_lookup_elem(&peers, &key);

    agent_stamp(agent, &stamp);
    if (known && (*known == stamp || (*known == PEER_ACCEPTED && (state->flags & SOCKET_ANSWERS))))
        return 0;

    const int result = judge_endpoint(sock, to, agent, OP_CONNECT, flags);
    if (result < 0) {
        bpf_map_delete_elem(&peers, &key);
        return result;
    }
    /* The agent's own listener may be gone by the next datagram. */
    if (result == NEEDED_NO_RULE)
        stamp = 0;
    key.peer = *to;
    bpf_map_update_elem(&peers, &key, &stamp, BPF_ANY);
    return 0;
}

static __always_inline bool is_internet(const struct sock *sock)
{
    return is_tcp_or_udp(sock->__sk_common.skc_family, sock->sk_type, sock->sk_protocol);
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

static __always_inline int judge_connect(struct sock *sock, const void *address, u32 size,
                                         u32 agent)
{
    struct endpoint to = {.protocol = sock->sk_protocol};

    if (!is_internet(sock))
        return judge_other_kind(sock, agent, true);
    if (address_family(address) == AF_UNSPEC)
        return 0; /* it disconnects */

    struct socket_state *state = socket_state_of(sock);
    const int malformed = read_address(address_of(address), size, &to);
    if (malformed || !state)
        return malformed ?: refuse_unjudged(agent);
    if (to.protocol == IPPROTO_TCP)
        return judge_stream(address_of(sock), state, &to, agent);

    /* Nothing is sent yet, and the resolver connects just to sort addresses. */
    if (judge_datagram(address_of(sock), state, &to, agent, CALL_ONLY_ALLOW))
        socket_set(state, SOCKET_SUSPECT);
    return 0;
}

SEC("lsm/socket_connect")
int BPF_PROG(on_connect, struct socket *socket, void *address, int size)
{
    struct sock *sock = socket->sk;
    const u32 agent = current_agent();

    return agent && sock ? hook_result(judge_connect(sock, address, size, agent)) : 0;
}

/* An IPv6 routing header would send the packet somewhere else first. */
VERIFIED_ONCE int control_messages_route(u64 address, u64 size)
{
    struct {
        u64 size;
        int level, type;
    } message;
    u64 offset = 0;

    for (u32 i = 0; i < MAX_CONTROL_MESSAGES; i++) {
        if (offset + sizeof(message) > size)
            return false;
        if (bpf_probe_read_kernel(&message, sizeof(message), (const void *)(address + offset)))
            return true;
        if (message.level == IPPROTO_IPV6 &&
            (message.type == IPV6_RTHDR || message.type == IPV6_2292RTHDR))
            return true;
        offset += (message.size + 7) & ~7ULL;
    }
    return true;
}

static __always_inline int judge_stream_send(struct sock *sock, const struct msghdr *message,
                                             u32 agent)
{
    struct endpoint to = {};
    u64 stamp = 0;

    if ((message->msg_flags & MSG_FASTOPEN) && message->msg_name)
        return judge_connect(sock, message->msg_name, message->msg_namelen, agent);

    struct socket_state *state = bpf_sk_storage_get(&sockets, sock, NULL, 0);
    if (!state || !(state->flags & SOCKET_OUTBOUND))
        return 0;
    agent_stamp(agent, &stamp);
    if (state->stamp == stamp)
        return 0;
    socket_endpoint(address_of(sock), true, &to);
    return to.port ? judge_stream(address_of(sock), state, &to, agent) : 0;
}

static __always_inline int judge_datagram_send(struct sock *sock, const struct msghdr *message,
                                               u32 agent)
{
    struct endpoint to = {.protocol = IPPROTO_UDP};
    const void *name = message->msg_name;

    if (BPF_CORE_READ_BITFIELD(sock, sk_kern_sock))
        return 0;
    if (message->msg_controllen &&
        control_messages_route(address_of(message->msg_control), message->msg_controllen))
        return refuse(agent, FLOOR_ROUTING, CALL_SOCKET_OPTION, IPV6_RTHDR);

    struct socket_state *state = socket_state_of(sock);
    if (!state)
        return refuse_unjudged(agent);
    if (name) {
        /* IPv6 would ignore such an address, and send to the connected peer. */
        if (address_family(name) == AF_UNSPEC && sock->__sk_common.skc_family == AF_INET6)
            return -EAFNOSUPPORT;
        const int malformed = read_address(address_of(name), message->msg_namelen, &to);
        if (malformed)
            return malformed;
    } else {
        socket_endpoint(address_of(sock), true, &to);
        /* Not connected; or connected by the outsider who gave it. */
        if ((!to.port && is_unspecified(&to)) ||
            (!(state->flags & SOCKET_SUSPECT) && !socket_agent(address_of(sock))))
            return 0;
    }
    return judge_datagram(address_of(sock), state, &to, agent, 0);
}

SEC("lsm/socket_sendmsg")
int BPF_PROG(on_send, struct socket *socket, struct msghdr *message)
{
    struct sock *sock = socket->sk;

    if (!sock || sock->__sk_common.skc_family == AF_UNIX)
        return 0;

    const u32 agent = current_agent();
    if (!agent)
        return 0;
    if (!is_internet(sock))
        return BPF_CORE_READ_BITFIELD(sock, sk_kern_sock)
                   ? 0
                   : hook_result(judge_other_kind(sock, agent, message->msg_name));
    if (sock->sk_protocol == IPPROTO_TCP)
        return hook_result(judge_stream_send(sock, message, agent));
    return hook_result(judge_datagram_send(sock, message, agent));
}

/* A UDP socket accepts traffic as soon as it is bound. */
SEC("lsm/socket_bind")
int BPF_PROG(on_bind, struct socket *socket, void *address, int size)
{
    struct endpoint at = {.protocol = IPPROTO_UDP};
    struct sock *sock = socket->sk;
    const u32 agent = current_agent();

    if (!agent || !sock || !is_internet(sock) || sock->sk_protocol != IPPROTO_UDP)
        return 0;
    const int malformed = read_address(address_of(address), size, &at);
    if (malformed || !at.port)
        return hook_result(malformed);

    struct socket_state *state = socket_state_of(sock);
    if (!state)
        return hook_result(refuse_unjudged(agent));
    /* A bind that fails after this hook leaves the flag, so the port is kept to compare. */
    const int result = judge_endpoint(address_of(sock), &at, agent, OP_LISTEN, 0);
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
    u64 stamp = 0;

    socket_endpoint(address_of(sock), false, &at);
    agent_stamp(agent, &stamp);
    stamp = mix(mix(stamp, *(u64 *)&at.address[0]), *(u64 *)&at.address[2]);
    if (state->stamp == stamp && (state->port == at.port || !state->port))
        return 0;

    const int result = judge_endpoint(address_of(sock), &at, agent, OP_LISTEN, 0);
    if (result < 0)
        return result;
    state->stamp = stamp;
    state->port = at.port;
    socket_set(state, SOCKET_LISTENER);
    return 0;
}

SEC("lsm/socket_listen")
int BPF_PROG(on_listen, struct socket *socket)
{
    struct sock *sock = socket->sk;
    const u32 agent = current_agent();

    if (!agent || !sock || !is_internet(sock) || sock->sk_protocol != IPPROTO_TCP)
        return 0;
    struct socket_state *state = socket_state_of(sock);
    if (state && !state->port)
        state->stamp = 0;
    return hook_result(state ? judge_listener(sock, state, agent) : refuse_unjudged(agent));
}

SEC("lsm/socket_accept")
int BPF_PROG(on_accept, struct socket *socket)
{
    struct sock *sock = socket->sk;
    const u32 agent = current_agent();
    struct socket_state *state = agent && sock ? bpf_sk_storage_get(&sockets, sock, NULL, 0) : NULL;

    if (!sock || !state || !(state->flags & SOCKET_LISTENER))
        return 0;
    return hook_result(judge_listener(sock, state, agent));
}

/* Changes over route netlink need CAP_NET_ADMIN, which the floor withholds. */
SEC("lsm/socket_create")
int BPF_PROG(on_socket, int family, int type, int protocol, int kernel)
{
    if (kernel || socket_kind_is_allowed(family, type, protocol))
        return 0;

    const u32 agent = current_agent();
    if (!agent)
        return 0;
    if (family != AF_NETLINK)
        return hook_result(refuse(agent, FLOOR_SOCKET, CALL_SOCKET, family));
    if (protocol == NETLINK_AUDIT)
        return hook_result(
            refuse_probe(agent, FLOOR_SOCKET, CALL_NETLINK, protocol, PROBE_AUDIT_SOCKET));
    return hook_result(refuse(agent, FLOOR_SOCKET, CALL_NETLINK, protocol));
}

static __always_inline bool option_routes(int level, int option)
{
    if (level == IPPROTO_IP)
        return option == IP_OPTIONS || option == IP_FREEBIND;
    return level == IPPROTO_IPV6 &&
           (option == IPV6_RTHDR || option == IPV6_2292RTHDR || option == IPV6_2292PKTOPTIONS ||
            option == IPV6_FLOWLABEL_MGR || option == IPV6_FREEBIND);
}

SEC("lsm/socket_setsockopt")
int BPF_PROG(on_setsockopt, struct socket *socket, int level, int option)
{
    const u32 agent = option_routes(level, option) ? current_agent() : 0;

    return agent ? hook_result(refuse(agent, FLOOR_ROUTING, CALL_SOCKET_OPTION, option)) : 0;
}
