// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* What arrives: a resolver's answers, which are learned before the socket has them, and other
 * machines' connections to a listener that is local. */
#include "net/flow.h"
#include "net/names.h"
#include "net/steer.h"

/* Far longer than a packet can take to cross the loopback device. */
#define FORGERY_WINDOW_NS (10 * NSEC_PER_SEC)
#define MAX_PIECES 256

VERIFIED_ONCE int parse_answer_step(struct work *work)
{
    if (!work)
        return 1;
    answer_skim(&work->answer);
    barrier();
    return work->reading.parsed = answer_step(&work->answer);
}

DEFINE_LOOP(parse_answer, parse_answer_step)

static __always_inline int learn_next(struct work *work)
{
    if (!work->answer.found_count)
        return 1;
    const u16 found = work->answer.found[--work->answer.found_count % MAX_ANSWER_ADDRESSES];
    const u8 *data = &work->answer.bytes[found % MAX_ANSWER_BYTES];
    u32 *address = work->known.address;

    address[0] = address[1] = 0;
    address[2] = MAPPED;
    if (found & FOUND_IPV6)
        __builtin_memcpy(address, data, 16);
    else
        __builtin_memcpy(&address[3], data, 4);
    if (address_reach(address) != REACH_LOCAL && learn_name(work))
        work->reading.parsed = PARSED_UNREADABLE;
    return 0;
}

DEFINE_LOOP(learn_all, learn_next)

static __always_inline void remember_cookie(struct work *work, u32 agent_serial)
{
    const struct dns_answer *answer = &work->answer;
    const struct ticket ticket = {};

    if (answer->cookie_size <= COOKIE_CLIENT_BYTES)
        return;

    const u64 cookie = address_of(&answer->bytes[answer->cookie_at % MAX_ANSWER_BYTES]);
    const struct ticket_key key = {agent_serial, digest_memory(work, cookie, answer->cookie_size),
                                   TICKET_COOKIE, 0};
    bpf_map_update_elem(&tickets, &key, &ticket, BPF_ANY);
}

/* Uses up the ticket of the query that this answers, and leaves in `known` the name to learn.
 * Returns false if there was no such query. */
VERIFIED_ONCE int claim_query(struct work *work, const struct socket_state *state)
{
    if (!work || !state)
        return false;
    const struct dns_answer *answer = &work->answer;
    const struct ticket_key key = {state->serial,
                                   digest_stem(work, &answer->question, answer->question.size),
                                   TICKET_ANSWER, answer->id << 16 | answer->type};
    struct ticket *ticket = fresh_ticket(&key, TICKET_LIFETIME_NS);

    /* A load balancer on the cgroup sends to another address than the one that was judged. */
    if (!ticket ||
        !(is_resolver(&work->to.at, state->agent) ||
          (!(state->flags & SOCKET_MIXED) && same_address(ticket->server, work->to.at.address))))
        return false;

    struct host_name *name = &work->known.name;
    __builtin_memcpy(name, &answer->question, sizeof(*name));
    name->size = ticket->taught_size;
    work->known.digest =
        name->size == answer->question.size ? key.digest : digest_stem(work, name, name->size);
    work->known.used_ns = bpf_ktime_get_boot_ns();
    if (--ticket->answers == 0)
        bpf_map_delete_elem(&tickets, &key);
    return true;
}

static __always_inline bool may_be_forged(u32 index)
{
    const struct agent *agent = agent_at(index);

    return !agent || (agent->served_dns_ns &&
                      bpf_ktime_get_boot_ns() < agent->served_dns_ns + FORGERY_WINDOW_NS);
}

/* The answer's bytes are in the work slot. */
VERIFIED_ONCE int learn_from_answer(struct work *work, const struct socket_state *state)
{
    if (!work || !state)
        return 1;
    work->reading.parsed =
        may_be_forged(state->agent) ? PARSED_UNREADABLE : answer_begin(&work->answer);
    if (work->reading.parsed == PARSED_MORE)
        parse_answer(work, MAX_ANSWER_STEPS);
    if (work->reading.parsed == PARSED_END && claim_query(work, state)) {
        remember_cookie(work, state->agent_serial);
        learn_all(work, MAX_ANSWER_ADDRESSES);
    }
    /* A header alone is how some servers say that they did not understand. */
    if (work->reading.parsed != PARSED_END && work->answer.size != DNS_HEADER_BYTES)
        report_packet(state->agent, FLOOR_ANSWER, CALL_ANSWER, 0);
    return 0;
}

static __always_inline void take_datagram(struct __sk_buff *skb, struct work *work,
                                          const struct socket_state *state)
{
    const u64 size = from_one_to(work->reading.left, MAX_ANSWER_BYTES);

    work->answer.size = work->reading.left;
    if (bpf_skb_load_bytes(skb, work->reading.at, work->answer.bytes, size) == 0)
        learn_from_answer(work, state);
}

static __always_inline u64 lesser(u64 a, u64 b)
{
    return a < b ? a : b;
}

/* Moves some of the packet to the inbox. Returns non-zero when none is left. */
VERIFIED_ONCE int take_piece(struct __sk_buff *skb, struct work *work,
                             const struct socket_state *state, struct inbox *inbox,
                             struct inbox *tail)
{
    if (!work || !inbox || !tail || !work->reading.left)
        return 1;
    const u32 have = inbox->have, at = have < 2 ? 0 : have - 2;
    const u32 wanted =
        have < 2 ? 1 : lesser(inbox->size - at, INBOX_PIECE_BYTES - at % INBOX_PIECE_BYTES);
    const u64 size = from_one_to(lesser(wanted, work->reading.left), INBOX_PIECE_BYTES);
    u8 *place = at < INBOX_HALF_BYTES
                    ? &inbox->bytes[at_most(at, INBOX_HALF_BYTES)]
                    : &tail->bytes[at_most(at - INBOX_HALF_BYTES, INBOX_HALF_BYTES)];

    if (bpf_skb_load_bytes(skb, work->reading.at, place, size))
        return 1;
    work->reading.at += size;
    work->reading.left -= size;
    inbox->have += size;
    if (have < 2)
        inbox->size = have ? inbox->size << 8 | *place : *place;
    if (inbox->have == inbox->size + 2) {
        work->answer.size = inbox->size;
        bpf_probe_read_kernel(work->answer.bytes, at_most(inbox->size, INBOX_HALF_BYTES),
                              inbox->bytes);
        if (inbox->size > INBOX_HALF_BYTES)
            bpf_probe_read_kernel(&work->answer.bytes[INBOX_HALF_BYTES], INBOX_HALF_BYTES,
                                  tail->bytes);
        learn_from_answer(work, state);
        inbox->have = 0;
    }
    return 0;
}

/* Segments are let in only in order, so that none reaches the program unread. */
static __always_inline int take_segment(struct __sk_buff *skb, struct work *work,
                                        const struct socket_state *state, struct inbox *inbox,
                                        struct inbox *tail, u32 sequence)
{
    struct reading *reading = &work->reading;
    const s32 seen = inbox->next_sequence - sequence;

    if (!reading->left || inbox->lost || (seen >= 0 && (u32)seen >= reading->left))
        return PASS;
    if (seen < 0)
        return DROP;
    read_segment(reading, reading->at + seen, reading->left - seen);
    inbox->next_sequence += reading->left;
    for (u32 i = 0; i < MAX_PIECES; i++)
        if (take_piece(skb, work, state, inbox, tail))
            break;
    if ((inbox->lost = reading->left != 0))
        report_packet(state->agent, FLOOR_ANSWER, CALL_ANSWER, 0);
    return PASS;
}

/* The inbox is NULL for UDP. */
VERIFIED_ONCE int take_packet(struct __sk_buff *skb, const struct socket_state *state,
                              struct inbox *inbox, struct inbox *tail, u32 connecting)
{
    struct packet packet = {.peer.protocol = inbox ? IPPROTO_TCP : IPPROTO_UDP};

    if (!state || !socket_is_governed(state) || !read_packet(skb, &packet, false) ||
        packet.peer.port != bpf_htons(DNS_PORT))
        return PASS;
    if (inbox && (packet.tcp_flags & TCPHDR_SYN))
        packet.sequence++;
    if (inbox && connecting) {
        if (!(packet.tcp_flags & TCPHDR_SYN))
            return PASS;
        inbox->next_sequence = packet.sequence;
        inbox->have = inbox->lost = 0;
    }

    /* The client asks again, whereas an answer that was let in unread would fail its connect. */
    auto_work struct work *work = work_claim(state->agent);
    if (!work)
        return DROP;
    work->to.at = packet.peer;
    read_segment(&work->reading, packet.payload, skb->len - packet.payload);
    if (inbox)
        return take_segment(skb, work, state, inbox, tail, packet.sequence);
    take_datagram(skb, work, state);
    return PASS;
}

/* Each listener tells of one stranger, since anyone on the network could flood the log. */
VERIFIED_ONCE int admit_stranger(u64 sock, struct socket_state *state, u32 port)
{
    if (!state || !socket_is_governed(state) || listening_is_allowed(sock, state->agent))
        return PASS;
    if (!(__sync_fetch_and_or(&state->flags, SOCKET_KEPT_BACK) & SOCKET_KEPT_BACK))
        report_packet(state->agent, FLOOR_STRANGER, CALL_STRANGER, port);
    return DROP;
}

SEC("cgroup_skb/ingress")
int on_ingress(struct __sk_buff *skb)
{
    struct bpf_sock *sock = skb->sk;

    if (!sock || (sock->dst_port && sock->dst_port != bpf_htons(DNS_PORT)))
        return PASS;
    sock = bpf_sk_fullsock(sock);

    struct socket_state *state = sock ? bpf_sk_storage_get(&sockets, sock, NULL, 0) : NULL;

    if (state && (state->flags & SOCKET_GATEWAY))
        return at_most((u32)admit_steered(skb), PASS);
    if (sock && state && (state->flags & SOCKET_LOCAL) && sock->state == TCP_LISTEN &&
        skb->ifindex != LOOPBACK_IFINDEX)
        return at_most((u32)admit_stranger(address_of(sock), state, sock->src_port), PASS);
    if (!sock || !state || !(state->flags & SOCKET_DNS))
        return PASS;
    return at_most((u32)take_packet(skb, state, bpf_sk_storage_get(&inbox_heads, sock, NULL, 0),
                                    bpf_sk_storage_get(&inbox_tails, sock, NULL, 0),
                                    sock->state == TCP_SYN_SENT),
                   PASS);
}
