// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
#include "net/flow.h"

#include <agbpf/hello.h>

static __always_inline const u8 *next_bytes(const struct reading *reading)
{
    return &reading->chunk[(reading->at - reading->chunk_start) % sizeof(reading->chunk)];
}

VERIFIED_ONCE int parse_byte(struct work *work)
{
    if (!work)
        return 1;
    struct reading *reading = &work->reading;

    if (reading->stream.kind == STREAM_QUERIES) {
        const u32 taken =
            query_skim(&reading->stream, next_bytes(reading), reading->chunk_end - reading->at - 1);

        reading->at += taken;
        reading->left -= taken;
        barrier();
    }

    const u8 byte = *next_bytes(reading);
    reading->at++;
    reading->left--;
    if (reading->stream.kind == STREAM_QUERIES)
        return reading->parsed = query_step(&reading->stream, byte);
    reading->parsed = hello_step(&reading->stream, byte);
    if (reading->parsed != PARSED_MORE)
        return 1;

    const u32 skipped = hello_skip(&reading->stream, at_most(reading->left, 1U << 16));
    reading->at += skipped;
    reading->left -= skipped;
    return 0;
}

VERIFIED_ONCE int has_strange_cookie(struct work *work, u32 agent_serial)
{
    if (!work)
        return true;
    const struct stream *stream = &work->reading.stream;

    if (stream->kind != STREAM_QUERIES || stream->query.cookie_size <= COOKIE_CLIENT_BYTES)
        return false;

    const struct ticket_key key = {
        agent_serial,
        digest_memory(work, address_of(stream->query.cookie), stream->query.cookie_size),
        TICKET_COOKIE, 0};
    return !bpf_map_lookup_elem(&tickets, &key);
}

VERIFIED_ONCE int start_stream(struct stream *stream, u64 from, u32 kind)
{
    if (!stream)
        return 1;
    if (from)
        return bpf_probe_read_kernel(stream, sizeof(*stream), (const void *)from);
    __builtin_memset(stream, 0, offsetof(struct stream, name.text));
    stream->kind = kind;
    return 0;
}

VERIFIED_ONCE int recall_server_name(struct work *work, const struct flow *flow)
{
    if (!work || !flow || !flow->name.size)
        return 0;
    work->to.source = NAMES_SERVER;
    return bpf_probe_read_kernel(&work->reading.stream.name, sizeof(flow->name), &flow->name);
}

VERIFIED_ONCE int keep_server_name(struct work *work, struct flow *flow, u32 believed)
{
    if (!work || !flow)
        return 0;
    const u32 size = believed ? work->call.other.size : 0;

    /* The name lies at the end of its buffer, after whatever came before it in the input. */
    bpf_probe_read_kernel(flow->name.text, sizeof(flow->name.text),
                          input_at(work, INPUT_OTHER + 1 + size - sizeof(flow->name.text)));
    flow->name.size = size;
    return 0;
}
