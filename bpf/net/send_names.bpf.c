// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* The hook's half of flow.h. */
#include "net/flow.h"

/* A and AAAA are asked for together, and make one record. */
#define REPEAT_NS NSEC_PER_SEC

struct user_vector {
    u64 address, size;
};

/* Returns non-zero at the end of the message. */
VERIFIED_ONCE int fetch_written(struct work *work)
{
    if (!work)
        return 1;
    struct reading *reading = &work->reading;
    struct user_vector next = {};

    if (!reading->left) {
        if (!reading->segments_left)
            return 1;
        bpf_probe_read_kernel(&next, sizeof(next), (const void *)reading->vector);
        reading->vector += sizeof(next);
        reading->segments_left--;
        read_segment(reading, next.address, next.size);
    }
    if (bpf_copy_from_user(reading->chunk, begin_chunk(reading), (const void *)reading->at) == 0)
        return 0;
    reading->parsed = PARSED_UNREADABLE;
    return 1;
}

static __always_inline int read_turn(struct work *work)
{
    if (work->reading.at >= work->reading.chunk_end && fetch_written(work))
        return 1;
    return work->reading.left && parse_byte(work);
}

DEFINE_LOOP(read_written, read_turn)

/* Returns false unless the kernel is about to copy the whole message from user memory. */
VERIFIED_ONCE int open_message(struct work *work, u64 address)
{
    const struct msghdr *message = (const struct msghdr *)address;

    if (!work)
        return false;
    const u64 buffer = (u64)PROBE(message, msg_iter.ubuf);
    const u8 type = PROBE(message, msg_iter.iter_type);
    const bool single = type == bpf_core_enum_value(enum iter_type, ITER_UBUF);

    read_segment(&work->reading, buffer, single ? PROBE(message, msg_iter.count) : 0);
    work->reading.vector = buffer;
    work->reading.segments_left = single ? 0 : PROBE(message, msg_iter.nr_segs);
    return (single || type == bpf_core_enum_value(enum iter_type, ITER_IOVEC)) &&
           !PROBE(message, msg_iter.iov_offset) &&
           !(PROBE(message, msg_flags) & (MSG_OOB | MSG_ZEROCOPY));
}

/* Finds the parser's state at the byte that this write will start with. Returns that byte's
 * offset, or -1 if no state is known for it. */
VERIFIED_ONCE s64 resume_flow(struct work *work, const struct flow *flow, u32 kind)
{
    if (!work || !flow)
        return -1;
    const u64 sock = work->to.sock;
    const u32 offset =
        flow->started && PROBE((struct sock *)sock, __sk_common.skc_state) != TCP_CLOSE
            ? PROBE((struct tcp_sock *)sock, write_seq) - flow->first_sequence
            : 0;
    const struct position *from = offset == flow->sent.offset ? &flow->sent : &flow->written;

    start_stream(&work->reading.stream, offset ? address_of(&from->stream) : 0, kind);
    work->reading.parsed = offset && from->finished ? PARSED_END : PARSED_MORE;
    return !offset || offset == from->offset || (from->finished && offset > from->offset)
               ? (s64)offset
               : -1;
}

/* Returns whether the name needs judging again. */
VERIFIED_ONCE int needs_judging(struct work *work, const struct socket_state *state,
                                const struct flow *flow)
{
    if (!work || !state)
        return true;
    const struct ticket_key key = ticket_for(work, state, work->to.at.port);
    const struct ticket *ticket = fresh_ticket(&key, REPEAT_NS);

    work->reading.digest = key.digest;
    if (key.kind == TICKET_HELLO)
        return !flow || state->stamp != work->reading.stamp ||
               digest_stem(work, &flow->name, flow->name.size) != key.digest;
    return !ticket || ticket->stamp != work->reading.stamp;
}

VERIFIED_ONCE int issue_ticket(struct work *work, const struct socket_state *state)
{
    if (!work || !state)
        return 1;
    const bool tls = work->reading.stream.kind == STREAM_TLS;
    const struct ticket_key key = {state->serial, work->reading.digest,
                                   tls ? TICKET_HELLO : TICKET_QUERY, tls ? work->to.at.port : 0};
    const struct ticket ticket = {.stamp = work->reading.stamp,
                                  .issued_ns = bpf_ktime_get_boot_ns(),
                                  .taught_size = work->to.taught_size};

    return (int)bpf_map_update_elem(&tickets, &key, &ticket, BPF_ANY);
}

static __always_inline int judge_hello(struct work *work, struct socket_state *state, u32 source)
{
    work->to.source = source;
    work->to.route = route_of(state);
    work->event.flags = EVENT_HELLO;
    /* Where the address itself was allowed or approved, only a refusal of the name matters. */
    work->call.flags =
        CALL_UNREMARKABLE | CALL_UNCOUNTED | (state->flags & SOCKET_GUARDED ? 0 : CALL_ASK_PASSES);

    const int result = judge_destination(work);
    __sync_fetch_and_or(&state->fragile, work->to.fragile);
    return result;
}

static __always_inline int judge_name(struct work *work, struct socket_state *state,
                                      struct flow *flow)
{
    const bool tls = work->reading.stream.kind == STREAM_TLS;
    int result = 0;

    if (!needs_judging(work, state, flow)) {
        if (!tls)
            return 0;
    } else if (!tls) {
        result = judge_lookup(work);
    } else if ((result = judge_hello(work, state, NAMES_SERVER)) >= 0) {
        keep_server_name(work, flow, true);
    }
    if (result < 0)
        return result;
    return issue_ticket(work, state) ? refuse_unjudged(work->call.agent) : 0;
}

static __always_inline int judge_odd_query_layer(struct work *work)
{
    return FLOOR_RULING(FLOOR_QUERY) | RULING_OP(OP_SYSTEM);
}

/* For bytes in which no name can be found. A connection then needs its address to be allowed. */
static __always_inline int judge_unnamed(struct work *work, struct socket_state *state,
                                         struct flow *flow)
{
    int result = 0;

    if (work->reading.stream.kind == STREAM_QUERIES) {
        work->event.call = CALL_QUERY;
        result = decide(work, KIND_NET, judge_odd_query_layer);
    } else if (state->flags & SOCKET_GUARDED) {
        result = judge_hello(work, state, NAMES_NONE);
    }
    if (result < 0)
        return result;
    if (!flow) {
        __sync_fetch_and_and(&state->flags, ~SOCKET_GUARDED);
        return 0;
    }
    flow->sent.finished = true;
    flow->name.size = 0;
    socket_set(state, SOCKET_OUTBOUND);
    state->stamp = work->reading.stamp;
    return 0;
}

/* Returns the enum parsed of what comes next in the message. */
VERIFIED_ONCE int read_on(struct work *work, u32 agent_serial)
{
    if (!work)
        return PARSED_UNREADABLE;
    struct reading *reading = &work->reading;

    if (reading->parsed == PARSED_NAME)
        reading->parsed = PARSED_MORE;
    if (reading->parsed == PARSED_MORE)
        read_written(work, MAX_READING_TURNS);
    if (reading->parsed == PARSED_NAME && has_strange_cookie(work, agent_serial))
        reading->parsed = PARSED_MALFORMED;
    if (reading->parsed == PARSED_MORE && (reading->left || reading->segments_left))
        reading->parsed = PARSED_UNREADABLE;
    return reading->parsed;
}

/* Returns whether there is anything to read. */
VERIFIED_ONCE int begin_reading(struct work *work, u64 message, const struct socket_state *state,
                                const struct flow *flow)
{
    if (!work || !state)
        return true;
    struct reading *reading = &work->reading;
    const u64 size = PROBE((struct msghdr *)message, msg_iter.count);
    const bool readable = open_message(work, message);
    s64 offset = 0;

    reading->stamp = agent_stamp(state->agent);
    if (flow) {
        offset = resume_flow(work, flow, stream_kind_of(state));
    } else {
        start_stream(&reading->stream, 0, STREAM_QUERIES);
        reading->parsed = query_begin(&reading->stream, at_most(size, 0xffff));
    }
    reading->end_offset = offset + size;
    if (reading->parsed == PARSED_END || (flow && !size))
        return false;
    if (offset >= 0 && readable)
        return true;
    /* The packet program may yet find that these bytes are not TLS. */
    reading->parsed = PARSED_UNREADABLE;
    return offset < 0 || needs_fixed_bytes(&reading->stream, work->to.at.port) ||
           (PROBE((struct msghdr *)message, msg_flags) & MSG_OOB);
}

VERIFIED_ONCE int judge_written(u64 sock, u64 message, struct socket_state *state,
                                struct flow *flow, const struct endpoint *to)
{
    if (!state || !to)
        return -EPERM;
    if (flow && flow->cut)
        return -EPERM;

    auto_work struct work *work = work_claim(state->agent);
    if (!work)
        return refuse_unjudged(state->agent);
    aim_at(work, sock, to, NAMES_NONE);
    if (!begin_reading(work, message, state, flow))
        return 0;

    int parsed = read_on(work, state->agent_serial);
    for (u32 i = 0; i < MAX_QUERIES_AT_ONCE && parsed == PARSED_NAME; i++) {
        const int result = judge_name(work, state, flow);

        if (result < 0)
            return result;
        begin_decision(work, state->agent);
        parsed = read_on(work, state->agent_serial);
    }
    if (parsed != PARSED_MORE && parsed != PARSED_END)
        return judge_unnamed(work, state, flow);
    if (flow) {
        start_stream(&flow->written.stream, address_of(&work->reading.stream), 0);
        flow->written.offset = work->reading.end_offset;
        flow->written.finished = parsed == PARSED_END;
    }
    return 0;
}
