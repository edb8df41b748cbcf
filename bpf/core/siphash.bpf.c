// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
#include "core/siphash.h"

static __always_inline int start(struct work *work)
{
    work->hash.v[0] = control.secret[0] ^ 0x736f6d6570736575ULL;
    work->hash.v[1] = control.secret[1] ^ 0x646f72616e646f6dULL;
    work->hash.v[2] = control.secret[0] ^ 0x6c7967656e657261ULL;
    work->hash.v[3] = control.secret[1] ^ 0x7465646279746573ULL;
    return 0;
}

/* Callers hash a size before any bytes, which stands in for SipHash's final length block. */
static __always_inline int finish(struct work *work)
{
    work->hash.v[2] ^= 0xff;
    sip_rounds(&work->hash, 4);
    work->hash.v[0] ^= work->hash.v[1] ^ work->hash.v[2] ^ work->hash.v[3];
    return 0;
}

VERIFIED_ONCE int hash_start(struct work *work)
{
    return !work || start(work);
}

VERIFIED_ONCE int hash_word(struct work *work, u64 word)
{
    return !work || hash_word_inline(work, word);
}

VERIFIED_ONCE int hash_finish(struct work *work)
{
    return !work || finish(work);
}

/* It ends the deepest chains of calls, so it makes none. */
VERIFIED_ONCE u64 digest_memory(struct work *work, u64 address, u32 wanted)
{
    const u64 size = at_most(wanted, 256);

    if (!work)
        return 0;
    bpf_probe_read_kernel(work->hash.bytes, size, (const void *)address);
    *(u64 *)&work->hash.bytes[size] = 0;
    start(work);
    hash_word_inline(work, size);
    work->hash.size = size;
    for (u32 i = 0; i < 256 && i < *(volatile u64 *)&work->hash.size; i += sizeof(u64))
        hash_word_inline(work, *(u64 *)&work->hash.bytes[i]);
    barrier();
    finish(work);
    return work->hash.v[0];
}
