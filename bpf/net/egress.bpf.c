// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* Outgoing packets: the packet program's half of flow.h, and what else no hook can see. */
#include "net/flow.h"
#include "net/names.h"
#include "net/steer.h"

VERIFIED_ONCE int fetch_sent(struct __sk_buff *skb, struct work *work)
{
    if (!work)
        return 1;
    struct reading *reading = &work->reading;

    if (!reading->left)
        return 1;

    const u64 size = from_one_to(begin_chunk(reading), sizeof(reading->chunk));
    if (bpf_skb_load_bytes(skb, reading->at, reading->chunk, size) == 0)
        return 0;
    reading->parsed = PARSED_UNREADABLE;
    return 1;
}

struct packet_loop {
    struct __sk_buff *skb;
    struct work *work;
};

static long read_turn(u32 turn, struct packet_loop *loop)
{
    const struct reading *reading = &loop->work->reading;

    return (reading->at >= reading->chunk_end && fetch_sent(loop->skb, loop->work)) ||
           parse_byte(loop->work);
}

/* Returns whether the name that was just read has a ticket. If a query's has, its answer is due. */
VERIFIED_ONCE int redeem_ticket(struct work *work, const struct socket_state *state)
{
    if (!work || !state)
        return false;
    const struct stream *stream = &work->reading.stream;
    struct ticket_key key = ticket_for(work, state, work->to.at.port);
    const struct ticket *ticket = fresh_ticket(&key, TICKET_LIFETIME_NS);

    if (!ticket || has_strange_cookie(work, state->agent_serial))
        return false;
    if (key.kind == TICKET_HELLO)
        return true;

    struct ticket due = {
        .issued_ns = bpf_ktime_get_boot_ns(), .taught_size = ticket->taught_size, .answers = 1};
    key.kind = TICKET_ANSWER;
    key.detail = stream->query.id << 16 | stream->query.type;
    if ((ticket = fresh_ticket(&key, TICKET_LIFETIME_NS)))
        due.answers += ticket->answers;
    __builtin_memcpy(due.server, work->to.at.address, sizeof(due.server));
    bpf_map_update_elem(&tickets, &key, &due, BPF_ANY);
    return true;
}

/* Returns PARSED_MORE or PARSED_END if all that is left of the packet may be sent. */
VERIFIED_ONCE int read_sent(struct __sk_buff *skb, struct work *work,
                            const struct socket_state *state)
{
    struct packet_loop loop = {skb, work};

    if (!work || !state)
        return PARSED_UNREADABLE;
    for (u32 i = 0; i <= MAX_QUERIES_AT_ONCE; i++) {
        work->reading.parsed = PARSED_MORE;
        bpf_loop(MAX_READING_TURNS, read_turn, &loop, 0);
        if (work->reading.parsed != PARSED_NAME)
            return work->reading.parsed;
        if (!redeem_ticket(work, state) && (state->flags & SOCKET_GUARDED))
            break;
    }
    return PARSED_NAME;
}

/* Pages that were spliced, or sent with no copy, are still the sender's to change. */
static __always_inline bool bytes_can_change(struct __sk_buff *skb)
{
    const struct sk_buff *real = (const struct sk_buff *)address_of(skb);
    const struct skb_shared_info *shared = (const void *)(PROBE(real, head) + PROBE(real, end));

    return PROBE(shared, flags) & SKBFL_ZEROCOPY_FRAG;
}

VERIFIED_ONCE int pass_query(struct __sk_buff *skb, const struct socket_state *state,
                             const struct packet *packet)
{
    if (!state || !packet)
        return DROP;
    const u32 size = skb->len - packet->payload;
    auto_work struct work *work = work_claim(state->agent);

    /* Only the head of a packet is certain to be the kernel's own copy. */
    if (work && !PROBE((struct sk_buff *)address_of(skb), data_len)) {
        work->to.at = packet->peer;
        start_stream(&work->reading.stream, 0, STREAM_QUERIES);
        read_segment(&work->reading, packet->payload, size);
        if (query_begin(&work->reading.stream, size) == PARSED_MORE &&
            read_sent(skb, work, state) == PARSED_MORE)
            return PASS;
    }
    report_packet(state->agent, work ? FLOOR_QUERY : FLOOR_FAULT, CALL_QUERY, 0);
    return DROP;
}

/* What an agent sends from port 53 to its own host could pass for its resolver's answer. */
VERIFIED_ONCE int note_dns_served(u32 index)
{
    for (u32 layer = 0; layer < MAX_LAYERS && index; layer++) {
        struct agent *agent = agent_at(index);

        if (!agent)
            break;
        agent->served_dns_ns = bpf_ktime_get_boot_ns();
        index = agent->parent;
    }
    return 0;
}

/* A send that was under way, or a splice() on 6.1, passes no hook after a mark is set. Returns
 * whether the socket may send only what has been judged since. */
VERIFIED_ONCE int is_endangered(const struct socket_state *state)
{
    u32 index = state && state->fragile && socket_is_governed(state) ? state->agent : 0;

    for (u32 layer = 0; state && layer < MAX_LAYERS && index; layer++) {
        const struct agent *agent = agent_at(index), *holder = marks_of(index);

        if (!agent || !holder || (holder->mark_bits & state->fragile))
            return true;
        index = agent->parent;
    }
    return false;
}

static __always_inline int keep_back(struct socket_state *state, const struct packet *packet,
                                     u32 floor)
{
    if (!(__sync_fetch_and_or(&state->flags, SOCKET_KEPT_BACK) & SOCKET_KEPT_BACK))
        report_packet(state->agent, floor, CALL_DATA, bpf_ntohs(packet->peer.port));
    return DROP;
}

VERIFIED_ONCE int pass_if_empty(struct __sk_buff *skb, struct socket_state *state, u32 floor)
{
    struct packet packet = {.peer.protocol = IPPROTO_TCP};

    return !state || (read_packet(skb, &packet, true) && packet.payload == skb->len)
               ? PASS
               : keep_back(state, &packet, floor);
}

static __always_inline int drop_stray(const struct socket_state *state, const struct endpoint *peer)
{
    report_packet(state->agent, FLOOR_ROUTING, CALL_DATA, bpf_ntohs(peer->port));
    return DROP;
}

/* By the socket and not the packet, which NAT may have redirected. */
VERIFIED_ONCE int pass_to_judged_peer(u64 sock, const struct socket_state *state)
{
    if (!state)
        return DROP;
    struct peer_key key = {.socket = state->serial};

    socket_endpoint(sock, true, &key.peer);
    return bpf_map_lookup_elem(&peers, &key) ? PASS : drop_stray(state, &key.peer);
}

/* For a packet that has no rule because OWNER listens for it; see listener.bpf.c. The kernel's own
 * lookup says who really gets it. */
VERIFIED_ONCE int pass_to_owner(struct __sk_buff *skb, const struct socket_state *state,
                                u32 protocol, u32 owner)
{
    struct packet packet = {.peer.protocol = protocol};

    if (skb->ifindex != LOOPBACK_IFINDEX)
        return PASS;
    if (!state || !read_packet(skb, &packet, true))
        return DROP;

    const u64 receiver = find_receiver(skb, &packet);
    if (!receiver || socket_agent(receiver) == owner)
        return PASS;
    report_packet(state->agent, FLOOR_ROUTING, CALL_RECEIVER, bpf_ntohs(packet.peer.port));
    return DROP;
}

/* A UDP connect is never refused, and splice() on 6.1 then sends with no hook. So a socket that
 * was ever connected to a peer that is not allowed sends only where a hook has let it. So does one
 * that has used the zero address. */
VERIFIED_ONCE int pass_datagram(struct __sk_buff *skb, struct socket_state *state)
{
    struct packet packet = {.peer.protocol = IPPROTO_UDP};

    if (!state || !socket_is_governed(state))
        return PASS;
    const bool suspect = state->flags & SOCKET_SUSPECT, guarded = state->flags & SOCKET_GUARDED;

    if (!read_packet(skb, &packet, true))
        return suspect || guarded ? DROP : PASS;
    /* By the packet and not the socket, since NAT may give it that port. */
    if (skb->ifindex == LOOPBACK_IFINDEX && packet.own_port == bpf_htons(DNS_PORT))
        note_dns_served(state->agent);
    if (!suspect && !guarded && !state->fragile)
        return PASS;

    const struct peer_key key = {.socket = state->serial, .peer = packet.peer};
    const u64 *stamp = bpf_map_lookup_elem(&peers, &key);
    if (stamp && *stamp - PEER_OWN < MAX_AGENTS)
        return pass_to_owner(skb, state, IPPROTO_UDP, *stamp - PEER_OWN);
    if (stamp && *stamp > PEER_ACCEPTED && is_endangered(state) &&
        *stamp != agent_stamp(state->agent))
        return keep_back(state, &packet, FLOOR_MARKED);

    const bool resolver = (state->flags & SOCKET_DNS) && (!(state->flags & SOCKET_MIXED) ||
                                                          is_resolver(&packet.peer, state->agent));
    if (!resolver && stamp)
        return PASS;
    if (!resolver && suspect)
        return drop_stray(state, &packet.peer);
    return guarded ? pass_query(skb, state, &packet) : PASS;
}

/* Returns the enum parsed that the packet's new bytes end with. */
static __always_inline u32 follow_flow(struct __sk_buff *skb, struct work *work,
                                       const struct socket_state *state, struct flow *flow,
                                       const struct packet *packet, u32 seen)
{
    struct reading *reading = &work->reading;
    const u32 size = skb->len - packet->payload - seen;

    start_stream(&reading->stream, address_of(&flow->sent.stream), 0);
    read_segment(reading, packet->payload + seen, size);

    const u32 parsed = read_sent(skb, work, state);
    /* The receiver takes an urgent byte out of the stream. */
    if ((packet->tcp_flags & TCPHDR_URG) ||
        (needs_fixed_bytes(&reading->stream, work->to.at.port) && bytes_can_change(skb)))
        return PARSED_UNREADABLE;
    start_stream(&flow->sent.stream, address_of(&reading->stream), 0);
    flow->sent.offset += size;
    return parsed;
}

VERIFIED_ONCE int pass_segment(struct __sk_buff *skb, const struct socket_state *state,
                               struct flow *flow, u32 port)
{
    struct packet packet = {.peer.protocol = IPPROTO_TCP};

    if (!state || !flow)
        return DROP;
    const bool guarded = (state->flags & SOCKET_GUARDED) && socket_is_governed(state);

    if (!read_packet(skb, &packet, true))
        return guarded ? DROP : PASS;
    if (packet.tcp_flags & TCPHDR_SYN) {
        start_stream(&flow->sent.stream, 0, stream_kind_of(state));
        flow->first_sequence = ++packet.sequence;
        flow->sent.offset = flow->sent.finished = flow->cut = 0;
        flow->started = true;
    }

    const u32 size = skb->len - packet.payload;
    const s32 seen = flow->first_sequence + flow->sent.offset - packet.sequence;
    if (!size || (seen >= 0 && (u32)seen >= size && !flow->cut))
        return PASS;
    /* TCP sends a dropped packet again. */
    auto_work struct work *work = seen < 0 || flow->cut ? NULL : work_claim(state->agent);
    if (!work)
        return guarded ? DROP : PASS;
    work->to.at = packet.peer;
    work->to.at.port = port;

    const u32 parsed = follow_flow(skb, work, state, flow, &packet, seen);
    flow->cut = guarded && parsed != PARSED_MORE && parsed != PARSED_END;
    flow->sent.finished |= !flow->cut && parsed != PARSED_MORE;
    if (flow->cut && stream_kind_of(state) == STREAM_TLS)
        report_packet(state->agent, FLOOR_HELLO, CALL_HELLO, bpf_ntohs(port));
    else if (flow->cut)
        report_packet(state->agent, FLOOR_QUERY, CALL_QUERY, 0);
    return flow->cut ? DROP : PASS;
}

/* Where splice() passes no hook, nothing else would notice that a new policy has revoked the peer.
 * What was written in the ordinary way has been judged, and is left alone. */
static __always_inline int pass_spliced_segment(struct __sk_buff *skb, struct bpf_sock *sock,
                                                struct socket_state *state)
{
    if (!(state->flags & SOCKET_OUTBOUND) || state->stamp == agent_stamp(state->agent) ||
        !socket_is_governed(state) || !bytes_can_change(skb) ||
        peer_is_allowed(address_of(sock), state->agent, bpf_sk_storage_get(&flows, sock, NULL, 0)))
        return PASS;
    return pass_if_empty(skb, state, FLOOR_REVOKED);
}

VERIFIED_ONCE int peer_was_judged(const struct socket_state *state, const struct endpoint *peer)
{
    if (!state || !peer)
        return false;
    const struct peer_key key = {.socket = state->serial, .peer = *peer};
    const u64 *stamp = bpf_map_lookup_elem(&peers, &key);

    return (stamp && (*stamp < PEER_OWN + MAX_AGENTS || *stamp == agent_stamp(state->agent))) ||
           ((state->flags & SOCKET_DNS) &&
            (!(state->flags & SOCKET_MIXED) || is_resolver(peer, state->agent)));
}

/* Likewise. Nothing shows that a datagram was spliced, but then it is for the connected peer. */
VERIFIED_ONCE int pass_connected_datagram(struct __sk_buff *skb, u64 sock,
                                          struct socket_state *state)
{
    struct packet packet = {.peer.protocol = IPPROTO_UDP};

    if (!state || !socket_is_governed(state) ||
        (read_packet(skb, &packet, true) && peer_was_judged(state, &packet.peer)) ||
        peer_was_given(sock, state))
        return PASS;
    socket_endpoint(sock, true, &packet.peer);
    return peer_was_judged(state, &packet.peer) || peer_is_allowed(sock, state->agent, NULL)
               ? PASS
               : keep_back(state, &packet, FLOOR_REVOKED);
}

static __always_inline int pass_udp(struct __sk_buff *skb, struct bpf_sock *sock,
                                    struct socket_state *state)
{
    if (!pass_datagram(skb, state))
        return DROP;
    return splice_passes_no_hook() && sock->dst_port
               ? pass_connected_datagram(skb, address_of(sock), state)
               : PASS;
}

/* The first packet of a connection. */
static __always_inline int pass_opening(struct __sk_buff *skb, struct bpf_sock *sock,
                                        const struct socket_state *state)
{
    if (!socket_is_governed(state))
        return PASS;
    if ((state->flags & SOCKET_SUSPECT) && !pass_to_judged_peer(address_of(sock), state))
        return DROP;
    return !(state->flags & SOCKET_OWN_PEER) ||
           pass_to_owner(skb, state, IPPROTO_TCP, state->peer_agent);
}

static __always_inline int pass_tcp(struct __sk_buff *skb, struct bpf_sock *sock,
                                    struct socket_state *state)
{
    if (sock->src_port == DNS_PORT && skb->ifindex == LOOPBACK_IFINDEX)
        note_dns_served(socket_agent(address_of(sock)));
    if (!state)
        return PASS;
    if (state->fragile && is_endangered(state) && state->stamp != agent_stamp(state->agent) &&
        !pass_if_empty(skb, state, FLOOR_MARKED))
        return DROP;
    if (splice_passes_no_hook() && !pass_spliced_segment(skb, sock, state))
        return DROP;

    struct steering *steering = steering_of(sock, state);
    if (state->flags & SOCKET_STEERED
            ? !pass_steered(skb, steering, sock->state == TCP_SYN_SENT)
            : sock->state == TCP_SYN_SENT && !pass_opening(skb, sock, state))
        return DROP;
    if (!(state->flags & SOCKET_WATCHED))
        return PASS;

    struct flow *flow = bpf_sk_storage_get(&flows, sock, NULL, 0);
    if (flow && flow->sent.finished && sock->state != TCP_SYN_SENT)
        return PASS;

    /* Or the compiler picks between two pointers, and a socket allows no arithmetic. */
    u32 port = sock->dst_port;
    barrier_var(port);
    return pass_segment(skb, state, flow, steering ? steering->intent.port : port);
}

SEC("cgroup_skb/egress")
int on_egress(struct __sk_buff *skb)
{
    struct bpf_sock *sock = skb->sk;

    if (!sock || !(sock = bpf_sk_fullsock(sock)))
        return PASS;

    struct socket_state *state = bpf_sk_storage_get(&sockets, sock, NULL, 0);
    if (sock->protocol == IPPROTO_TCP)
        return at_most((u32)pass_tcp(skb, sock, state), PASS);
    return state && sock->protocol == IPPROTO_UDP ? at_most((u32)pass_udp(skb, sock, state), PASS)
                                                  : PASS;
}
