// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/*
 * DNS answers (RFC 1035 4.1). A step takes one byte of a name, or the fixed part of one record, so
 * that the kernel can run it in bpf_loop(). The addresses count only once all of it has parsed.
 */
#pragma once

#include "query.h"

#define DNS_RECORD_BYTES 10 /* type, class, TTL and size */
#define DNS_POINTER 0xc0
#define DNS_FLAG_RESPONSE 0x8000U
#define DNS_FLAGS_OPCODE 0x7800U
#define DNS_FLAGS_RCODE 0x000fU

/* An address takes at least 16 bytes, so a message has room for no more than these. */
#define MAX_ANSWER_ADDRESSES (MAX_ANSWER_BYTES / 16)
/* Enough for the longest name in each record that fits. */
#define MAX_ANSWER_STEPS (MAX_ANSWER_BYTES * 32)
#define FOUND_IPV6 0x8000U

enum answer_part {
    PART_QUESTION,
    PART_OWNER,
    PART_ALIAS, /* the data of a CNAME record of the wanted name */
    PART_RECORD,
};

struct dns_answer {
    u32 size; /* set this and `bytes`, then call answer_begin() */
    u32 at;
    u32 part;
    u32 records_left;
    u32 answers_left;
    /* The name that is being read. */
    u32 name_at;
    u32 name_end; /* where its first pointer ends, or 0 */
    u32 name_size;
    u32 label_left;
    u32 is_wanted;
    u32 data_end;
    u32 wanted_at;
    struct host_name alias;
    /* The results. */
    struct host_name question;
    u16 id;
    u16 type;
    u16 cookie_at;
    u16 cookie_size;
    u32 succeeded;
    u32 found_count;
    u16 found[MAX_ANSWER_ADDRESSES]; /* offsets, with FOUND_IPV6 */
    u8 bytes[MAX_ANSWER_BYTES];
};

_Static_assert(!(MAX_ANSWER_BYTES & (MAX_ANSWER_BYTES - 1)) && MAX_ANSWER_BYTES <= FOUND_IPV6,
               "a mask bounds an offset");

SHARED u8 answer_byte(const struct dns_answer *answer, u32 at)
{
    return answer->bytes[at % MAX_ANSWER_BYTES];
}

SHARED u16 answer_number(const struct dns_answer *answer, u32 at)
{
    return answer_byte(answer, at) << 8 | answer_byte(answer, at + 1);
}

/* The question's name, or the latest alias on its chain. */
SHARED struct host_name *wanted_name(struct dns_answer *answer)
{
    return answer->wanted_at == DNS_HEADER_BYTES ? &answer->question : &answer->alias;
}

SHARED u32 begin_name(struct dns_answer *answer, u32 part)
{
    answer->part = part;
    answer->name_at = answer->at;
    answer->name_end = answer->name_size = answer->label_left = 0;
    answer->is_wanted = true;
    if (part != PART_OWNER) {
        answer->wanted_at = answer->at;
        wanted_name(answer)->size = 0;
    }
    return PARSED_MORE;
}

SHARED u32 answer_begin(struct dns_answer *answer)
{
    const u16 flags = answer_number(answer, 2);

    answer->id = answer_number(answer, 0);
    answer->succeeded = !(flags & DNS_FLAGS_RCODE);
    answer->answers_left = answer_number(answer, 6);
    answer->records_left =
        answer->answers_left + answer_number(answer, 8) + answer_number(answer, 10);
    answer->found_count = answer->cookie_size = 0;
    answer->at = DNS_HEADER_BYTES;
    if (answer->size <= DNS_HEADER_BYTES || answer->size > MAX_ANSWER_BYTES ||
        (flags & (DNS_FLAG_RESPONSE | DNS_FLAGS_OPCODE)) != DNS_FLAG_RESPONSE ||
        answer_number(answer, 4) != 1)
        return PARSED_MALFORMED;
    return begin_name(answer, PART_QUESTION);
}

SHARED u32 next_record(struct dns_answer *answer)
{
    if (answer->records_left)
        return begin_name(answer, PART_OWNER);
    return answer->at == answer->size ? PARSED_END : PARSED_MALFORMED;
}

SHARED u32 end_name(struct dns_answer *answer)
{
    answer->at = answer->name_end ?: answer->at;
    if (answer->part == PART_OWNER) {
        answer->is_wanted &= answer->name_size == wanted_name(answer)->size;
        answer->part = PART_RECORD;
        return PARSED_MORE;
    }
    if (answer->part == PART_ALIAS)
        return answer->at == answer->data_end ? next_record(answer) : PARSED_MALFORMED;
    answer->type = answer_number(answer, answer->at);
    answer->at += 4;
    return answer_number(answer, answer->at - 2) == DNS_CLASS_IN ? next_record(answer)
                                                                 : PARSED_MALFORMED;
}

SHARED u32 answer_name_byte(struct dns_answer *answer, u8 byte)
{
    if (answer->part == PART_OWNER)
        answer->is_wanted &= host_byte(wanted_name(answer), answer->name_size) == lower_case(byte);
    else
        host_put(wanted_name(answer), byte);
    return answer->name_size++ < MAX_HOST_BYTES ? PARSED_MORE : PARSED_MALFORMED;
}

/* Each pointer must lead further back than the last, so none can loop. */
SHARED u32 follow_pointer(struct dns_answer *answer)
{
    const u32 target = answer_number(answer, answer->at) & 0x3fff;

    if (target < DNS_HEADER_BYTES || target >= answer->name_at || answer->at + 2 > answer->size)
        return PARSED_MALFORMED;
    answer->name_end = answer->name_end ?: answer->at + 2;
    answer->name_at = answer->at = target;
    if (answer->part != PART_OWNER || answer->name_size || target != answer->wanted_at)
        return PARSED_MORE;
    answer->name_size = wanted_name(answer)->size;
    return end_name(answer);
}

SHARED u32 name_step(struct dns_answer *answer)
{
    const u8 byte = answer_byte(answer, answer->at);

    if (!answer->label_left && byte >= DNS_POINTER)
        return follow_pointer(answer);
    answer->at++;
    if (answer->label_left) {
        answer->label_left--;
        return answer_name_byte(answer, byte);
    }
    if (byte == 0)
        return end_name(answer);
    if (byte > DNS_MAX_LABEL)
        return PARSED_MALFORMED;
    answer->label_left = byte;
    return answer->name_size ? answer_name_byte(answer, '.') : PARSED_MORE;
}

SHARED void note_cookie(struct dns_answer *answer, u32 data, u32 size)
{
    const u16 cookie_size = answer_number(answer, data + 2);

    if (answer_number(answer, data) == DNS_OPTION_COOKIE && is_cookie_size(cookie_size) &&
        cookie_size + 4U <= size) {
        answer->cookie_at = data + 4;
        answer->cookie_size = cookie_size;
    }
}

SHARED u32 record_step(struct dns_answer *answer)
{
    const u16 type = answer_number(answer, answer->at),
              size = answer_number(answer, answer->at + 8);
    const u32 data = answer->at + DNS_RECORD_BYTES;
    const bool counts = answer->answers_left && answer->is_wanted && answer->succeeded &&
                        answer_number(answer, answer->at + 2) == DNS_CLASS_IN;

    answer->records_left--;
    answer->answers_left -= answer->answers_left > 0;
    answer->at = answer->data_end = data + size;
    if (answer->data_end > answer->size)
        return PARSED_MALFORMED;
    if (type == DNS_TYPE_OPT)
        note_cookie(answer, data, size);
    if (counts && type == DNS_TYPE_CNAME) {
        answer->at = data;
        return begin_name(answer, PART_ALIAS);
    }
    if (counts && (type == DNS_TYPE_A || type == DNS_TYPE_AAAA)) {
        if (size != (type == DNS_TYPE_A ? 4 : 16) || answer->found_count >= MAX_ANSWER_ADDRESSES)
            return PARSED_MALFORMED;
        answer->found[answer->found_count++ % MAX_ANSWER_ADDRESSES] =
            data | (type == DNS_TYPE_AAAA ? FOUND_IPV6 : 0);
    }
    return next_record(answer);
}

/* It may come before any step, and only saves others. */
SHARED void answer_skim(struct dns_answer *answer)
{
    if (answer->part == PART_OWNER || answer->part == PART_RECORD || answer->at >= answer->size)
        return;

    const u32 taken =
        skim_name(wanted_name(answer), &answer->label_left,
                  &answer->bytes[answer->at % MAX_ANSWER_BYTES], answer->size - answer->at);
    answer->at += taken;
    answer->name_size += taken;
}

/* PARSED_MORE, PARSED_END or PARSED_MALFORMED. */
SHARED u32 answer_step(struct dns_answer *answer)
{
    if (answer->at >= answer->size)
        return PARSED_MALFORMED;
    return answer->part == PART_RECORD ? record_step(answer) : name_step(answer);
}
