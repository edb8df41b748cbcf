// SPDX-License-Identifier: Apache-2.0
#include "keeper/placeholders.h"

#include "base/secrets.h"
#include "base/sha256.h"
#include "base/text.h"

#define LEAST_BYTES 16 /* after the prefix */
#define HEX_DIGITS "0123456789abcdef"
#define TOKEN_HEADER "eyJhbGciOiJSUzI1NiIsInR5cCI6IkpXVCJ9" /* {"alg":"RS256","typ":"JWT"} */

static void put_filling(struct buf *out, const char *name, size_t end)
{
    for (u32 round = 0; out->size < end && !out->failed; round++) {
        auto_buf struct buf seed = {};
        char digits[SHA256_HEX + 1] = "0";

        buf_printf(&seed, "%u %s %u", geteuid(), name, round);
        (void)sha256_hex(seed.data, seed.size, digits);
        buf_printf(out, "%.*s", (int)(end - out->size), digits);
    }
}

void put_unsigned_token(struct buf *out, const char *name, const char *claims, size_t size)
{
    buf_printf(out, TOKEN_HEADER ".%.*s.agbpf", (int)size, claims);
    put_filling(out, name, out->size + SHA256_HEX - 1);
}

/* Clients tell kinds of key apart by these. */
static size_t prefix_size(const char *secret)
{
    static const char *const kinds[] = {"sk-ant-api03-", "sk-ant-oat01-", "sk-ant-ort01-",
                                        "sk-ant-",       "sk-proj-",      "sk-svcacct-",
                                        "sk-or-v1-"};

    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (after_prefix(secret, kinds[i]))
            return strlen(kinds[i]);
    return token_prefix_size(secret, strlen(secret));
}

void put_placeholder(struct buf *out, const char *name, const char *secret)
{
    const size_t prefix = prefix_size(secret), size = strlen(secret), start = out->size;

    if (after_prefix(secret, "eyJ") && strchr(secret, '.')) {
        put_unsigned_token(out, name, LASTING_CLAIMS, strlen(LASTING_CLAIMS));
        return;
    }
    buf_put(out, secret, prefix);
    buf_puts(out, is_made_of(secret, HEX_DIGITS) ? "" : "agbpf");
    put_filling(out, name, start + (size < prefix + LEAST_BYTES ? prefix + LEAST_BYTES : size));
}
