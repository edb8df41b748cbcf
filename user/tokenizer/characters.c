// SPDX-License-Identifier: Apache-2.0
#include "base/text.h"
#include "tokenizer/parts.h"

characters decode_characters(struct arena *arena, const char *text, size_t start, size_t end)
{
    characters all = {arena_new(arena, struct character, end - start), 0, end - start};

    for (size_t at = start, size; at < end; at += size) {
        const u32 point = utf8_point_at(text, end, at, &size);

        all.items[all.count++] = (struct character){point, at, at + size};
    }
    return all;
}

characters characters_of(struct arena *arena, const char *text)
{
    return decode_characters(arena, text, 0, strlen(text));
}

void put_characters(struct buf *out, characters text)
{
    vec_foreach(each, &text)
        put_utf8(out, each->point);
    if (!buf_reserve(out, 0) || out->failed)
        out_of_memory();
}

bool is_white_space(u32 point)
{
    return point == ' ' || (point >= '\t' && point <= '\r') || point == 0x85 || point == 0xa0 ||
           point == 0x1680 || (point >= 0x2000 && point <= 0x200a) || point == 0x2028 ||
           point == 0x2029 || point == 0x202f || point == 0x205f || point == 0x3000;
}

int find_matches(struct cutting *cutting, const struct regex *regex, characters text,
                 void (*found)(void *data, size_t start, size_t end), void *data)
{
    auto_buf struct buf bytes = {};
    struct span match;

    put_characters(&bytes, text);
    for (size_t from = 0, index = 0;; from = match.end) {
        const int r = regex_find(regex, bytes.data, bytes.size, from, &match);

        if (r == 0)
            return 0;
        if (r < 0 || match.end <= match.start || match.start < from)
            return fail(cutting->error, -E2BIG, "a pattern of its tokenizer %s",
                        r < 0 ? "takes too long on this text" : "matches an empty text");

        const size_t start = index + count_characters(bytes.data + from, match.start - from);
        index = start + count_characters(bytes.data + match.start, match.end - match.start);
        found(data, start, index);
    }
}
