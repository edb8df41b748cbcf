// SPDX-License-Identifier: Apache-2.0
/* A call's arguments for a record, or for whoever is asked. */
#include "mcp/pending.h"

#include "policy/lang/redact.h"

static size_t whole_characters(const char *text, size_t size)
{
    while (size && (text[size] & 0xc0) == 0x80)
        size--;
    return size;
}

/* So that a long one cannot push the others out of sight. */
static void shorten_strings(json_t *value, size_t limit)
{
    const size_t size = json_string_length(value),
                 kept = size > limit ? whole_characters(json_string_value(value), limit) : size;
    auto_buf struct buf text = {};

    if (kept < size) {
        buf_put(&text, json_string_value(value), kept);
        buf_printf(&text, "[and %zu more bytes]", size - kept);
        (void)json_string_setn(value, text.data, text.size);
    }
    json_foreach_item(part, value)
        shorten_strings(part, limit);
    json_foreach_member(key, part, value)
        shorten_strings(part, limit);
}

size_t put_arguments(struct buf *out, json_t *arguments, size_t limit, bool masks_secrets)
{
    json_auto_t *copy = json_deep_copy(arguments);

    if (!copy || (masks_secrets && redact_secrets(copy) < 0))
        out_of_memory();
    put_json_line(out, copy);

    const size_t whole = out->size - 1;
    for (size_t each = limit / 2; out->size > limit && each >= 64; each /= 8) {
        json_auto_t *shorter = json_deep_copy(copy);

        shorten_strings(shorter, each);
        out->size = 0;
        put_json_line(out, shorter);
    }
    if (out->failed)
        out_of_memory();
    if (--out->size > limit) {
        out->size = limit;
        buf_printf(out, "[cut here, of %zu bytes]", whole);
    }
    return whole;
}
