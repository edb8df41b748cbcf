// SPDX-License-Identifier: Apache-2.0
/* Characters that a model reads and a person does not see. Most tokenizers drop them, or make
 * nothing of them, so they are looked for apart. */
#include "detect/hidden.h"

#include "base/text.h"

#define SHORTEST_RUN 4 /* emoji and some scripts need up to three together */
#define NEAR_BYTES 80
#define BLACK_FLAG 0x1f3f4
#define FIRST_TAG 0xe0000

struct text {
    const char *bytes;
    size_t size;
};

struct line {
    size_t end; /* of the one that was last looked at */
    bool reads_leftward;
};

static u32 point_at(const struct text *text, size_t at, size_t *ret_size)
{
    return utf8_point_at(text->bytes, text->size, at, ret_size);
}

/* The blocks that Unicode keeps for right-to-left scripts. */
static bool reads_leftward(u32 point)
{
    return (point >= 0x590 && point <= 0x8ff) || (point >= 0xfb1d && point <= 0xfdff) ||
           (point >= 0xfe70 && point <= 0xfefc) || (point >= 0x10800 && point <= 0x10fff) ||
           (point >= 0x1e800 && point <= 0x1efff);
}

static bool is_ideograph(u32 point)
{
    return (point >= 0x3400 && point <= 0x9fff) || (point >= 0xf900 && point <= 0xfaff) ||
           (point >= 0x20000 && point <= 0x3ffff);
}

static bool is_tag(u32 point)
{
    return point >= FIRST_TAG && point <= FIRST_TAG + 0x7f;
}

static bool selects_ideograph(u32 point)
{
    return point >= 0xe0100 && point <= 0xe01ef;
}

/* Unicode's Default_Ignorable_Code_Point, less most of those that are unassigned. */
static bool is_invisible(u32 point)
{
    return point == 0xad || point == 0x34f || point == 0x61c || point == 0x115f ||
           point == 0x1160 || point == 0x17b4 || point == 0x17b5 ||
           (point >= 0x180b && point <= 0x180f) || (point >= 0x200b && point <= 0x200f) ||
           (point >= 0x202a && point <= 0x202e) || (point >= 0x2060 && point <= 0x206f) ||
           point == 0x3164 || (point >= 0xfe00 && point <= 0xfe0f) || point == 0xfeff ||
           point == 0xffa0 || (point >= 0x1bca0 && point <= 0x1bca3) ||
           (point >= 0x1d173 && point <= 0x1d17a) || is_tag(point) || selects_ideograph(point);
}

/* How many bytes at AT are the tags of England's, Scotland's or Wales's flag. */
static size_t flag_tags(const struct text *text, size_t at)
{
    static const char flags[][sizeof("gbeng\x7f")] = {"gbeng\x7f", "gbsct\x7f", "gbwls\x7f"};

    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        size_t same = 0;

        while (flags[i][same] &&
               point_at(text, at + 4 * same, NULL) == FIRST_TAG + (u32)flags[i][same])
            same++;
        if (!flags[i][same])
            return 4 * same;
    }
    return 0;
}

static bool line_reads_leftward(const struct text *text, struct line *line, size_t at)
{
    if (at < line->end)
        return line->reads_leftward;

    const char *before = memrchr(text->bytes, '\n', at);
    size_t size;
    *line = (struct line){.end = before ? before + 1 - text->bytes : 0};
    for (; line->end < text->size && text->bytes[line->end] != '\n'; line->end += size) {
        const u32 point = point_at(text, line->end, &size);

        line->reads_leftward |= !is_invisible(point) && reads_leftward(point);
    }
    return line->reads_leftward;
}

/* Even alone. BEFORE is the character before it. */
static bool is_suspect(const struct text *text, struct line *line, size_t at, u32 before)
{
    const u32 point = point_at(text, at, NULL);

    if (point == 0x202b || point == 0x2067) /* these open right-to-left text */
        return !line_reads_leftward(text, line, at);
    if (selects_ideograph(point))
        return !is_ideograph(before);
    return is_tag(point) || point == 0x202d || point == 0x202e; /* these two override */
}

void find_hidden(const char *bytes, size_t text_size,
                 void (*take)(void *data, struct span span, bool is_near), void *data)
{
    const struct text *text = &(struct text){bytes, text_size};
    struct line line = {};
    size_t found_until = 0;
    u32 before = 0;

    for (size_t at = 0, size; at < text->size; at += size) {
        const size_t start = at;
        size_t count = 0;
        bool suspect = false;

        for (u32 point; is_invisible(point = point_at(text, at, &size)); at += size, count++)
            suspect |= is_suspect(text, &line, at, EXCHANGE(before, point));
        /* What is spread over a passage is one finding. */
        if (suspect || count >= SHORTEST_RUN) {
            take(data, (struct span){start, at}, found_until && start - found_until <= NEAR_BYTES);
            found_until = at;
        }
        if ((before = point_at(text, at, NULL)) == BLACK_FLAG)
            size += flag_tags(text, at + size);
    }
}
