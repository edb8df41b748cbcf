// SPDX-License-Identifier: Apache-2.0
#include "gateway/scrub.h"

#include "gateway/gateway.h"

#include <openssl/evp.h>

#define CHANCE_BYTES 8    /* beyond an issuer's prefix */
#define KEPT_NEEDLES 1024 /* a secret that has been replaced may still be good */

static struct needle {
    char *text;
    char *stand_in; /* of the same size */
    size_t size, certain;
} needles[KEPT_NEEDLES];
static size_t added;

#define foreach_needle(item)                  \
    for (const struct needle *item = needles; \
         (item) < needles + (added < KEPT_NEEDLES ? added : KEPT_NEEDLES); (item)++)

static void add_needle(const char *text, size_t size, size_t prefix, const char *placeholder)
{
    foreach_needle(needle)
        if (needle->size == size && memcmp(needle->text, text, size) == 0)
            return;

    struct needle *needle = &needles[added++ % KEPT_NEEDLES];
    const size_t half = (size - prefix + 1) / 2;
    free(needle->text);
    free(needle->stand_in);
    *needle = (struct needle){must_have(strndup(text, size)), must_have(malloc(size)), size,
                              prefix + (half < CHANCE_BYTES ? half : CHANCE_BYTES)};
    if (strlen(placeholder) == size)
        memcpy(needle->stand_in, placeholder, size);
    else
        memset(needle->stand_in, 'x', size);
}

void scrub_add(const char *secret, const char *placeholder)
{
    const size_t size = strlen(secret);
    auto_free u8 *shifted = must_have(calloc(1, size + 3)),
                 *encoded = must_have(malloc(2 * size + 8));
    size_t prefix = 0;

    while (prefix + 1 < size && secret[prefix] == placeholder[prefix])
        prefix++;
    add_needle(secret, size, prefix, placeholder);
    /* At each of base64's three alignments, the characters that the secret alone decides. */
    for (size_t shift = 0; shift < 3; shift++) {
        const size_t first = (shift * 8 + 5) / 6, end = (shift + size) * 8 / 6;

        memcpy(shifted + shift, secret, size + 1);
        (void)EVP_EncodeBlock(encoded, shifted, (int)(shift + size));
        add_needle((char *)encoded + first, end - first,
                   prefix * 8 / 6 < end - first ? prefix * 8 / 6 : 0, "");
    }
}

void scrub_whole(char *bytes, size_t size)
{
    if (!size)
        return;
    foreach_needle(needle)
        for (char *at = bytes; (at = memmem(at, bytes + size - at, needle->text, needle->size));
             at += needle->size)
            memcpy(at, needle->stand_in, needle->size);
}

/* The size of the longest end of BYTES that NEEDLE begins with. */
static size_t begun_at_end(const struct needle *needle, const char *bytes, size_t size)
{
    const char *end = bytes + size;

    for (const char *at = size < needle->size ? bytes : end - needle->size + 1;
         (at = memchr(at, needle->text[0], end - at)); at++)
        if (memcmp(at, needle->text, end - at) == 0)
            return end - at;
    return 0;
}

void scrub_piece(struct scrub *scrub, struct queue *piece, bool is_last)
{
    size_t begun = 0, kept_back = 0;

    if (!queue_size(piece) && !is_last)
        return;
    if (scrub->carried.size) {
        struct queue joined = {EXCHANGE(scrub->carried, (struct buf){}), 0};

        queue_move(&joined, piece);
        *piece = joined;
    }

    char *bytes = queue_front(piece);
    const size_t size = queue_size(piece), sent = EXCHANGE(scrub->sent, 0);
    scrub_whole(bytes, size);
    foreach_needle(needle) {
        const size_t length = is_last ? 0 : begun_at_end(needle, bytes, size);

        begun = length > begun ? length : begun;
        kept_back = length >= needle->certain && length > kept_back ? length : kept_back;
    }
    if (kept_back > size - sent)
        kept_back = size - sent;
    if (begun)
        buf_put(&scrub->carried, bytes + size - begun, begun);
    if (scrub->carried.failed)
        out_of_memory();
    scrub->sent = begun - kept_back;
    piece->bytes.size -= kept_back;
    queue_take(piece, sent);
}

void scrub_done(struct scrub *scrub)
{
    buf_done(&scrub->carried);
}
