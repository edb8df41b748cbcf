// SPDX-License-Identifier: Apache-2.0
#include "base/settings.h"

#include "base/secrets.h"
#include "base/text.h"

#include <ctype.h>

#define NAME_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"
#define LEAST_RANDOM_BYTES 24

static bool has_word(const char *name, const char *const *words)
{
    for (size_t size; *name; name += size + (name[size] != '\0')) {
        char word[16];

        size = strcspn(name, "_-");
        (void)snprintf(word, sizeof(word), "%.*s", (int)size, name);
        if (find_word(word, words) >= 0)
            return true;
    }
    return false;
}

static bool is_named_as_secret(const char *name)
{
    static const char *const words[] = {
        "key",   "keys", "token",      "tokens", "secret", "secrets", "password",   "passwd",
        "pass",  "pw",   "passphrase", "pat",    "pin",    "auth",    "credential", "credentials",
        "creds", "dsn",  "webhook",    "jwt",    "bearer", NULL};

    return has_word(name, words) || names_a_secret(name, strlen(name));
}

/* A path, a switch, a count, or a reference to something else. */
static bool is_plainly_harmless(const char *name, const char *value)
{
    static const char *const switches[] = {"true", "false", "yes", "no", "on", "off", NULL};
    static const char *const counts[] = {"max", "limit", "ttl", "timeout", "count", NULL};
    const size_t digits = strspn(value, "0123456789");

    /* A random key can start with a slash, but names no file. */
    if (value[0] == '/')
        return strlen(value) < LEAST_RANDOM_BYTES || strpbrk(value, "._-") ||
               access(value, F_OK) == 0;
    return strchr("~$`", value[0]) || after_prefix(value, "./") ||
           find_word(value, switches) >= 0 ||
           (!value[digits] && (digits < 4 || has_word(name, counts)));
}

/* One long run of letters and digits, as no person would type it. */
static bool looks_random(const char *name, const char *value)
{
    static const char *const public[] = {
        "id",         "uuid",        "guid",     "sha",    "sha1",     "sha256",
        "hash",       "digest",      "checksum", "commit", "rev",      "revision",
        "ref",        "version",     "tag",      "branch", "hostname", "fingerprint",
        "signingkey", "traceparent", "github",   "ci",     NULL};
    size_t digits = 0, longest = 0, run = 0;

    if (value[strspn(value, NAME_BYTES "+/=.")] || has_word(name, public))
        return false;
    for (const char *at = value; *at; at++) {
        digits += isdigit((u8)*at) != 0;
        run = isalnum((u8)*at) ? run + 1 : 0;
        longest = run > longest ? run : longest;
    }
    return longest >= LEAST_RANDOM_BYTES && digits >= 2 && digits < longest;
}

bool variable_is_secret(const char *name, const char *value)
{
    struct span span;

    if (next_secret(&(struct secret_search){.bytes = value, .size = strlen(value)}, &span))
        return true;
    return !is_plainly_harmless(name, value) &&
           (is_named_as_secret(name) || looks_random(name, value));
}

/* The value after the = at SIGN, without its quotes. */
static struct span value_at(const char *text, size_t sign)
{
    const size_t start = sign + 1 + (text[sign - 1] == ' ' ? strspn(text + sign + 1, " \t") : 0);
    const char *close =
        text[start] && strchr("\"'", text[start]) ? strchr(text + start + 1, text[start]) : NULL;

    if (close)
        return (struct span){start + 1, close - text};
    return (struct span){start, start + strcspn(text + start, " \t\r\n;&|()\"'")};
}

/* The first NAME=VALUE at or after FROM that is a secret as a whole. A URL loses only its password.
 */
static bool find_assignment(const char *text, size_t from, struct span *ret)
{
    for (const char *sign = text + from; (sign = strchr(sign, '=')); sign++) {
        const char *end = sign, *start;

        while (end > text + from && end[-1] == ' ')
            end--;
        for (start = end; start > text + from && strchr(NAME_BYTES, start[-1]);)
            start--;
        if (start == end)
            continue;
        *ret = value_at(text, sign - text);

        auto_free char *name = strndup(start, end - start),
                       *value = strndup(text + ret->start, ret->end - ret->start);
        if (!name || !value ||
            (!is_plainly_harmless(name, value) &&
             (is_named_as_secret(name) || looks_random(name, value))))
            return true;
    }
    return false;
}

bool put_without_secrets(struct buf *out, const char *text)
{
    auto_buf struct buf half = {};
    const size_t before = out->size;
    size_t done = 0;

    for (struct span secret; find_assignment(text, done, &secret); done = secret.end)
        buf_put(&half, text + done, secret.start - done);
    buf_puts(&half, text + done);
    done = 0;

    struct secret_search search = {.bytes = buf_text(&half), .size = half.size};
    for (struct span secret; next_secret(&search, &secret); done = secret.end)
        buf_put(out, half.data + done, secret.start - done);
    buf_puts(out, buf_text(&half) + done);
    out->failed |= half.failed;
    return out->size - before != strlen(text);
}
