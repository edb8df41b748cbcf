// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/*
 * What an agent sends that names a host: DNS queries, and the start of a TLS connection.
 *
 * The hook reads it from the caller's memory, judges each name, and leaves a ticket for those that
 * pass. That memory can change afterwards, so the packet program reads the real bytes again and
 * sends no name that lacks a ticket.
 */
#pragma once

#include "core/siphash.h"
#include "net/net.h"

#define PARSED_UNREADABLE (PARSED_END + 1)
#define MAX_READING_TURNS (1U << 20)

struct position {
    struct stream stream;
    u32 offset; /* in the connection's bytes */
    u32 finished;
};

/* Of a TCP socket with SOCKET_WATCHED. */
struct flow {
    struct position sent;    /* the packet program's */
    struct position written; /* the hook's, if all of the last write was taken */
    u32 first_sequence;
    u32 started;
    u32 cut;
    struct host_name name; /* under which it was allowed */
};

#define INBOX_PIECE_BYTES 1024
#define INBOX_HALF_BYTES (MAX_ANSWER_BYTES / 2)

/* Gathers an answer that comes over TCP. Its second half is in the `bytes` of another. */
struct inbox {
    u32 next_sequence;
    u32 have; /* with the two bytes of its size */
    u32 size;
    u32 lost; /* its place in the stream */
    u8 bytes[INBOX_HALF_BYTES + INBOX_PIECE_BYTES];
};

STORAGE(flows, SK_STORAGE, struct flow);
STORAGE(inbox_heads, SK_STORAGE, struct inbox);
STORAGE(inbox_tails, SK_STORAGE, struct inbox);

enum ticket_kind {
    TICKET_QUERY,
    TICKET_HELLO,  /* the detail is the port */
    TICKET_ANSWER, /* a query has left; the detail is its id and type */
    TICKET_COOKIE, /* a resolver gave it; the owner is an agent */
};

struct ticket_key {
    u64 owner;  /* a socket's serial */
    u64 digest; /* of the name or the cookie */
    u32 kind;
    u32 detail;
};

struct ticket {
    u64 stamp;
    u64 issued_ns;
    u32 server[4];
    u32 taught_size;
    u32 answers; /* that are still due */
};

#define TICKET_LIFETIME_NS (60 * NSEC_PER_SEC)

/* Losing an entry fails the lookup or the connection. */
MAP(tickets, LRU_HASH, 8192, struct ticket_key, struct ticket, 0);

static __always_inline struct ticket *fresh_ticket(const struct ticket_key *key, u64 lifetime_ns)
{
    struct ticket *ticket = bpf_map_lookup_elem(&tickets, key);

    return ticket && bpf_ktime_get_boot_ns() < ticket->issued_ns + lifetime_ns ? ticket : NULL;
}

/* For the name that the stream has just given. */
static __always_inline struct ticket_key ticket_for(struct work *work,
                                                    const struct socket_state *state, u16 port)
{
    const struct stream *stream = &work->reading.stream;
    const bool tls = stream->kind == STREAM_TLS;

    return (struct ticket_key){state->serial, digest_stem(work, &stream->name, stream->name.size),
                               tls ? TICKET_HELLO : TICKET_QUERY, tls ? port : 0};
}

/* Takes at least one byte of the chunk. Returns non-zero when there is a result in `parsed`. */
int parse_byte(struct work *work);
/* Does the query hold a server's cookie that no resolver gave to this agent? */
int has_strange_cookie(struct work *work, u32 agent_serial);
/* Copies a stream, from the kernel address FROM or else a new one of KIND. */
int start_stream(struct stream *stream, u64 from, u32 kind);

/* Returns 0 or the negative errno for the hook. FLOW is NULL for a datagram. */
int judge_written(u64 sock, u64 message, struct socket_state *state, struct flow *flow,
                  const struct endpoint *to);
/* For a packet program: would the policy allow SOCK's peer, whoever was sending? It records and
 * changes nothing. FLOW may be NULL. */
int peer_is_allowed(u64 sock, u32 agent, const struct flow *flow);
/* Between a flow's name and the one that is judged. FLOW may be NULL. */
int recall_server_name(struct work *work, const struct flow *flow);
int keep_server_name(struct work *work, struct flow *flow, u32 believed);

static __always_inline struct flow *flow_of(struct sock *sock)
{
    return bpf_sk_storage_get(&flows, sock, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

static __always_inline bool make_inbox(struct sock *sock)
{
    return bpf_sk_storage_get(&inbox_tails, sock, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE) &&
           bpf_sk_storage_get(&inbox_heads, sock, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

static __always_inline u32 stream_kind_of(const struct socket_state *state)
{
    return state->flags & SOCKET_DNS ? STREAM_QUERIES : STREAM_TLS;
}

/* Bytes that may change after they are read will do only to show that a connection to some other
 * port than HTTPS's is not TLS at all. */
static __always_inline bool needs_fixed_bytes(const struct stream *stream, u16 port)
{
    return stream->kind == STREAM_QUERIES || stream->tls.hellos || port == bpf_htons(HTTPS_PORT);
}

static __always_inline void read_segment(struct reading *reading, u64 at, u64 size)
{
    reading->at = reading->chunk_start = reading->chunk_end = at;
    reading->left = size;
}

/* Returns how many bytes from `at` the caller is to put in the chunk. */
static __always_inline u64 begin_chunk(struct reading *reading)
{
    const u64 size = at_most(reading->left, sizeof(reading->chunk));

    reading->chunk_start = reading->at;
    reading->chunk_end = reading->at + size;
    return size;
}
