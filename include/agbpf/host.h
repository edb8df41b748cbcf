// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* Host names, and how far an address lies from this host. */
#pragma once

#include "limits.h"
#include "types.h"

/* In lower case and backwards, so that a wildcard comes last and patterns form a trie. It grows
 * from the end of `text`, which lets a parser add bytes in the order in which they are sent. */
struct host_name {
    u32 size;
    u8 text[256];
};

SHARED u8 lower_case(u8 byte)
{
    return byte >= 'A' && byte <= 'Z' ? byte | 0x20 : byte;
}

/* A bit that the byte has in lower case, and that puts it there; or 0 if no label may hold it.
 * Leaving out the dot means that no label can pass for two. A table spares the verifier branches.
 */
SHARED u8 label_bit(u8 byte)
{
    static const u8 bits[256] = {
        ['a' ... 'z'] = 0x20, ['A' ... 'Z'] = 0x20, ['0' ... '9'] = 0x20, ['-'] = 0x20, ['_'] = 1};

    return bits[byte];
}

SHARED bool is_label_byte(u8 byte)
{
    return label_bit(byte);
}

/* The Nth byte as the name is read. */
SHARED u8 host_byte(const struct host_name *name, u32 n)
{
    return name->text[~n & 255];
}

SHARED bool host_put(struct host_name *name, u8 byte)
{
    if (name->size >= MAX_HOST_BYTES)
        return false;
    name->text[~name->size++ & 255] = lower_case(byte);
    return true;
}

/* The first SIZE bytes as the name is read; so, backwards, its last. */
SHARED const u8 *host_stem(const struct host_name *name, u32 size)
{
    return &name->text[-size & 255];
}

/* It follows a name in the input of SUBJECT_NET. */
enum reach {
    REACH_PUBLIC = 1,
    REACH_PRIVATE, /* no wildcard name grants it */
    REACH_LOCAL,   /* no name grants it: loopback, link-local, zero, multicast and broadcast */
};

SHARED u32 ipv4_reach(u8 a, u8 b)
{
    if (a == 0 || a == 127 || a >= 224 || (a == 169 && b == 254))
        return REACH_LOCAL;
    if (a == 10 || (a == 172 && b >> 4 == 1) || (a == 192 && b == 168) || (a == 100 && b >> 6 == 1))
        return REACH_PRIVATE;
    return REACH_PUBLIC;
}

/* Of an IPv6 address, or an IPv4-mapped one. A NAT64 gateway's well-known prefix leads to the IPv4
 * address that follows it. */
SHARED u32 address_reach(const u32 address[static 4])
{
    const u8 *bytes = (const u8 *)address;
    const bool nat64 = bytes[0] == 0 && bytes[1] == 0x64 && bytes[2] == 0xff && bytes[3] == 0x9b;

    if ((!address[0] && !address[1]) || nat64)
        return ipv4_reach(bytes[12], bytes[13]);
    if (bytes[0] == 0xff || (bytes[0] == 0xfe && bytes[1] >> 6 == 2))
        return REACH_LOCAL;
    return bytes[0] >> 1 == 0x7e || (bytes[0] == 0xfe && bytes[1] >> 6 == 3) ? REACH_PRIVATE
                                                                             : REACH_PUBLIC;
}
