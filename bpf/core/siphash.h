// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* SipHash-2-4 over whole 64-bit words, keyed by a secret that no agent can read. */
#pragma once

#include "core/work.h"

int hash_start(struct work *work);
int hash_word(struct work *work, u64 word);
int hash_finish(struct work *work); /* leaves the digest in hash.v[0] */

static __always_inline u64 rotate(u64 value, u32 bits)
{
    return value << bits | value >> (64 - bits);
}

static __always_inline void sip_rounds(struct siphash *hash, u32 count)
{
    u64 v0 = hash->v[0], v1 = hash->v[1], v2 = hash->v[2], v3 = hash->v[3];

    for (u32 i = 0; i < count; i++) {
        v0 += v1;
        v2 += v3;
        v1 = rotate(v1, 13) ^ v0;
        v3 = rotate(v3, 16) ^ v2;
        v0 = rotate(v0, 32) + v3;
        v2 += v1;
        v1 = rotate(v1, 17) ^ v2;
        v3 = rotate(v3, 21) ^ v0;
        v2 = rotate(v2, 32);
    }
    hash->v[0] = v0;
    hash->v[1] = v1;
    hash->v[2] = v2;
    hash->v[3] = v3;
}

/* For where a call would take a frame too many. */
static __always_inline int hash_word_inline(struct work *work, u64 word)
{
    work->hash.v[3] ^= word;
    sip_rounds(&work->hash, 2);
    work->hash.v[0] ^= word;
    return 0;
}

/* Of up to 256 bytes of kernel memory. */
u64 digest_memory(struct work *work, u64 address, u32 size);

static __always_inline u64 digest_stem(struct work *work, const struct host_name *name, u32 size)
{
    return digest_memory(work, address_of(host_stem(name, size)), size);
}
