// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/*
 * DNS queries (RFC 1035 4.1), in the one shape that has no room for other data: a single question
 * of class IN, then at most an OPT record (RFC 6891) whose only option is a cookie (RFC 7873).
 */
#pragma once

#include "stream.h"

#define DNS_PORT 53
#define DNS_HEADER_BYTES 12
#define DNS_MAX_LABEL 63
#define DNS_CLASS_IN 1
#define DNS_TYPE_A 1
#define DNS_TYPE_CNAME 5
#define DNS_TYPE_AAAA 28
#define DNS_TYPE_OPT 41
#define DNS_OPTION_COOKIE 10
#define DNS_QUERY_FLAGS 0x0130U /* RD, AD and CD */
#define DNS_OPT_FLAGS 0x8000U   /* DO */

enum query_field {
    QUERY_LENGTH, /* over TCP; for a datagram, query_begin() stands in */
    QUERY_ID_FLAGS,
    QUERY_QUESTIONS_ANSWERS,
    QUERY_AUTHORITY_ADDITIONAL,
    QUERY_LABEL_SIZE,
    QUERY_LABEL,
    QUERY_TYPE_CLASS,
    QUERY_OPT_NAME,
    QUERY_OPT_TYPE_PAYLOAD,
    QUERY_OPT_FLAGS,
    QUERY_OPT_SIZE,
    QUERY_OPTION,
    QUERY_COOKIE,
};

SHARED u32 query_begin(struct stream *stream, u32 size)
{
    stream->left = size;
    stream->field_bytes = 0;
    stream->name.size = 0;
    stream->query.cookie_size = 0;
    return next_field(stream, size > DNS_HEADER_BYTES, QUERY_ID_FLAGS);
}

SHARED u32 query_end(struct stream *stream)
{
    stream->field = QUERY_LENGTH;
    return stream->left == 0 ? PARSED_NAME : PARSED_MALFORMED;
}

SHARED u32 query_label_size(struct stream *stream, u8 size)
{
    stream->part = size;
    if (size == 0)
        return next_field(stream, stream->name.size, QUERY_TYPE_CLASS);
    return next_field(stream,
                      size <= DNS_MAX_LABEL && (!stream->name.size || host_put(&stream->name, '.')),
                      QUERY_LABEL);
}

/* A client's cookie, perhaps followed by a server's of at least 8 bytes. */
SHARED bool is_cookie_size(u32 size)
{
    return size == COOKIE_CLIENT_BYTES || (size >= 16 && size <= COOKIE_MAX_BYTES);
}

/* A field of four bytes, most of which hold two numbers. */
SHARED u32 query_word(struct stream *stream, u16 high, u16 low)
{
    switch (stream->field) {
    case QUERY_ID_FLAGS:
        stream->query.id = high;
        return next_field(stream, !(low & ~DNS_QUERY_FLAGS), QUERY_QUESTIONS_ANSWERS);
    case QUERY_QUESTIONS_ANSWERS:
        return next_field(stream, high == 1 && low == 0, QUERY_AUTHORITY_ADDITIONAL);
    case QUERY_AUTHORITY_ADDITIONAL:
        stream->query.has_options = low;
        return next_field(stream, high == 0 && low <= 1, QUERY_LABEL_SIZE);
    case QUERY_TYPE_CLASS:
        stream->query.type = high;
        if (low == DNS_CLASS_IN && !stream->query.has_options)
            return query_end(stream);
        return next_field(stream, low == DNS_CLASS_IN, QUERY_OPT_NAME);
    case QUERY_OPT_TYPE_PAYLOAD:
        return next_field(stream, high == DNS_TYPE_OPT, QUERY_OPT_FLAGS);
    case QUERY_OPT_FLAGS:
        return next_field(stream, high == 0 && !(low & ~DNS_OPT_FLAGS), QUERY_OPT_SIZE);
    default:
        return next_field(stream,
                          high == DNS_OPTION_COOKIE && is_cookie_size(low) && low == stream->left,
                          QUERY_COOKIE);
    }
}

SHARED u32 query_cookie(struct stream *stream, u8 byte)
{
    const u64 at = stream->query.cookie_size++;

    if (at >= COOKIE_MAX_BYTES)
        return PARSED_MALFORMED;
    stream->query.cookie[at] = byte;
    return stream->left ? PARSED_MORE : query_end(stream);
}

SHARED u32 query_body(struct stream *stream, u8 byte)
{
    switch (stream->field) {
    case QUERY_LABEL_SIZE:
        return query_label_size(stream, byte);
    case QUERY_LABEL:
        return next_field(stream, is_label_byte(byte) && host_put(&stream->name, byte),
                          --stream->part ? QUERY_LABEL : QUERY_LABEL_SIZE);
    case QUERY_OPT_NAME:
        return next_field(stream, byte == 0, QUERY_OPT_TYPE_PAYLOAD);
    case QUERY_OPT_SIZE:
        if (!field_ends(stream, byte, 2))
            return PARSED_MORE;
        if (stream->value == 0)
            return query_end(stream);
        return next_field(stream, stream->value == stream->left, QUERY_OPTION);
    case QUERY_COOKIE:
        return query_cookie(stream, byte);
    default:
        return field_ends(stream, byte, 4) ? query_word(stream, stream->value >> 16, stream->value)
                                           : PARSED_MORE;
    }
}

SHARED u32 query_step(struct stream *stream, u8 byte)
{
    if (stream->field == QUERY_LENGTH)
        return field_ends(stream, byte, 2) ? query_begin(stream, stream->value) : PARSED_MORE;
    stream->left--;

    const u32 parsed = query_body(stream, byte);
    return parsed == PARSED_MORE && stream->left == 0 ? PARSED_MALFORMED : parsed;
}

#define SKIM_BYTES 24

/* Adds to a name that has begun what it can of SIZE bytes, up to any that is unusual or would end
 * it. Returns how many. */
SHARED u32 skim_name(struct host_name *name, u32 *label_left, const u8 *bytes, u32 size)
{
    const u32 before = name->size, room = MAX_HOST_BYTES - before;
    u32 left = *label_left, taken = 0;

    if (!before && !left)
        return 0;
    for (size = size < room ? size : room; taken < SKIM_BYTES && taken < size; taken++) {
        const u8 byte = bytes[taken], bit = label_bit(byte);

        if (left ? !bit : !byte || byte > DNS_MAX_LABEL)
            break;
        name->text[~(before + taken) & 255] = left ? byte | bit : '.';
        left = left ? left - 1 : byte;
    }
    name->size += taken;
    *label_left = left;
    return taken;
}

/* Of at least three BYTES. */
SHARED u32 skim_word(struct stream *stream, const u8 *bytes)
{
    stream->value = bytes[0] << 16 | bytes[1] << 8 | bytes[2];
    return stream->field_bytes = 3;
}

/* Likewise, of all but the last of its bytes. */
SHARED u32 skim_header(struct stream *stream, const u8 *bytes)
{
    if (((bytes[2] << 8 | bytes[3]) & ~DNS_QUERY_FLAGS) | bytes[4] | (bytes[5] ^ 1) | bytes[6] |
        bytes[7])
        return 0;
    stream->query.id = bytes[0] << 8 | bytes[1];
    stream->field = QUERY_AUTHORITY_ADDITIONAL;
    return 8 + skim_word(stream, &bytes[8]);
}

/* Takes some of the next SIZE bytes at once, but only such as give PARSED_MORE one by one, so that
 * no result depends on it. Returns how many. */
SHARED u32 query_skim(struct stream *stream, const u8 *bytes, u32 size)
{
    u32 taken = 0;

    if (size >= stream->left)
        size = stream->left ? stream->left - 1 : 0;
    if (stream->field == QUERY_LABEL || stream->field == QUERY_LABEL_SIZE) {
        if (stream->field == QUERY_LABEL_SIZE)
            stream->part = 0;
        taken = skim_name(&stream->name, &stream->part, bytes, size);
        stream->field = stream->part ? QUERY_LABEL : QUERY_LABEL_SIZE;
    } else if (stream->field == QUERY_ID_FLAGS && !stream->field_bytes && size >= 11) {
        taken = skim_header(stream, bytes);
    } else if (stream->field == QUERY_TYPE_CLASS && !stream->field_bytes && size >= 3) {
        taken = skim_word(stream, bytes);
    }
    stream->left -= taken;
    return taken;
}
