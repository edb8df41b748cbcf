// SPDX-License-Identifier: Apache-2.0
/* Registries and Git LFS trade a credential for a short-lived token, which the client then sends.
 * Only where a server says so in its own voice does that count, and not within data that it stores.
 */
#include "gateway/vault.h"

#include "base/text.h"

#define MAX_SAMPLE_BYTES (1U << 20)
#define MAX_ISSUED 4096

static json_t *issued; /* the oldest first */

static const char *key_of(struct buf *out, const struct site *site, const char *token)
{
    char digest[SHA256_HEX + 1];

    buf_printf(out, "%s %s", site->host, sha256_printf(digest, "%s", token));
    return buf_text(out);
}

bool was_issued(const struct site *site, const char *token)
{
    auto_buf struct buf key = {};

    return json_object_get(issued, key_of(&key, site, token));
}

static void note(const struct site *site, const char *token)
{
    auto_buf struct buf key = {};

    issued = issued ?: json_object();
    if (json_object_size(issued) == MAX_ISSUED)
        (void)json_object_del(issued, json_object_iter_key(json_object_iter(issued)));
    set_member(issued, key_of(&key, site, strrchr(token, ' ') ? strrchr(token, ' ') + 1 : token),
               json_true());
}

bool may_issue(struct exchange *exchange)
{
    const char *target = buf_text(&exchange->request.target);

    return exchange->used && exchange->response.status / 100 == 2 &&
           strcasestr(field_value(&exchange->response.fields, "content-type") ?: "", "json") &&
           (streq(buf_text(&exchange->request.method), "POST") || strstr(target, "token") ||
            strstr(target, "auth"));
}

static void note_all(const struct site *site, json_t *body, bool is_lfs)
{
    json_foreach_member(name, value, body)
        if (json_is_string(value) &&
            (ends_with(name, "token") || ends_with(name, "Token") || ends_with(name, "jwt")))
            note(site, json_string_value(value));
    json_foreach_item(value, is_lfs ? json_object_get(body, "objects") : NULL)
        json_foreach_member(step, action, json_object_get(value, "actions"))
            if (json_optional(json_object_get(action, "header"), "Authorization"))
                note(site, json_text(json_object_get(action, "header"), "Authorization"));
}

void sample_response(struct exchange *exchange, const char *bytes, size_t size, bool is_last)
{
    struct buf *sample = &exchange->sample;

    exchange->is_sampled &= sample->size + size <= MAX_SAMPLE_BYTES;
    if (!exchange->is_sampled)
        return;
    buf_put(sample, bytes, size);

    const bool is_lfs = is_last && ends_with(buf_text(&exchange->request.target), "/objects/batch");
    if (!is_last ||
        (!is_lfs && !strstr(buf_text(sample), "oken\"") && !strstr(buf_text(sample), "jwt\"")))
        return;

    json_auto_t *body = json_loadb(sample->data, sample->size, 0, NULL);
    note_all(&exchange->site, body, is_lfs);
}
