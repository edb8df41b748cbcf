// SPDX-License-Identifier: Apache-2.0
#include "base/text.h"

#include "base/block.h"

#include <ctype.h>
#include <fnmatch.h>
#include <strings.h>

size_t utf8_decode(const char *text, size_t size, u32 *ret_code_point)
{
    static const u32 smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const u8 lead = text[0];
    const size_t length = lead < 0x80 ? 1 : (size_t)__builtin_clz(~((u32)lead << 24));
    u32 point = lead < 0x80 ? lead : lead & (0x7fU >> length);

    if ((lead >= 0x80 && length == 1) || length > 4 || length > size)
        return 0;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (text[i] & 0x3f);
    }
    if (point < smallest[length] || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff))
        return 0;
    *ret_code_point = point;
    return length;
}

u32 utf8_point_at(const char *text, size_t size, size_t at, size_t *ret_size)
{
    u32 point = 0xfffd;
    const size_t length = at < size ? utf8_decode(text + at, size - at, &point) : 0;

    if (ret_size)
        *ret_size = length ?: 1;
    return point;
}

size_t utf8_encode(u32 point, char *ret)
{
    const int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);

    ret[0] = (char)((more ? 0xff80U >> more : 0) | point >> 6 * more);
    for (int i = 1; i <= more; i++)
        ret[i] = (char)(0x80 | (point >> 6 * (more - i) & 0x3f));
    return more + 1;
}

void put_utf8(struct buf *out, u32 point)
{
    char bytes[4];

    buf_put(out, bytes, utf8_encode(point, bytes));
}

size_t count_characters(const char *text, size_t size)
{
    size_t count = 0;

    while (size--)
        count += (text[size] & 0xc0) != 0x80;
    return count;
}

bool is_deceptive(u32 point)
{
    return point < 0x20 || (point >= 0x7f && point <= 0x9f) || point == 0xad || point == 0x61c ||
           (point >= 0x200b && point <= 0x200f) || (point >= 0x2028 && point <= 0x202e) ||
           (point >= 0x2060 && point <= 0x206f) || point == 0xfeff ||
           (point >= 0xe0000 && point <= 0xe007f);
}

enum medium {
    FOR_JSON,
    FOR_PARSED_JSON,
    FOR_TERMINAL
};

static void put_escaped_bytes(struct buf *out, const char *bytes, size_t size, enum medium medium)
{
    for (size_t i = 0; i < size; i++) {
        buf_puts(out, medium == FOR_JSON ? "\\\\x" : "\\x");
        buf_put_hex(out, (const u8 *)&bytes[i], 1);
    }
}

static void put_json_escape(struct buf *out, u32 point)
{
    if (point == '"' || point == '\\')
        buf_put(out, (char[]){'\\', (char)point}, 2);
    else if (point == '\n')
        buf_puts(out, "\\n");
    else if (point < 0x10000)
        buf_printf(out, "\\u%04x", point);
    else
        buf_printf(out, "\\u%04x\\u%04x", 0xd7c0 + (point >> 10), 0xdc00 + (point & 0x3ff));
}

static inline size_t plain_in_block(const char *text)
{
    block some;

    memcpy(&some, text, sizeof(some));
    return first_of((some < ' ') | (some == 0x7f) | (some == '"') | (some == '\\'));
}

/* Most of a record is such text. Its last block overlaps the one before. */
static inline size_t plain_prefix(const char *text, size_t size)
{
    size_t i = 0;

    if (size >= sizeof(block)) {
        for (size_t plain; size - i > sizeof(block); i += sizeof(block))
            if ((plain = plain_in_block(text + i)) < sizeof(block))
                return i + plain;
        return size - sizeof(block) + plain_in_block(text + size - sizeof(block));
    }
    while (i < size && (u8)(text[i] - ' ') < 0x5f && text[i] != '"' && text[i] != '\\')
        i++;
    return i;
}

/* Returns how many bytes it took. */
static size_t put_special(struct buf *out, const char *text, size_t size, enum medium medium)
{
    u32 point = 0;
    const size_t length = utf8_decode(text, size, &point);
    const bool ambiguous = point == '\\' && size > 1 && text[1] == 'x' && medium != FOR_TERMINAL;

    if (!length || !point || ambiguous) {
        put_escaped_bytes(out, text, 1, medium);
        return 1;
    }
    if (medium == FOR_JSON && (is_deceptive(point) || point == '"' || point == '\\'))
        put_json_escape(out, point);
    else if (medium == FOR_TERMINAL && is_deceptive(point))
        put_escaped_bytes(out, text, length, medium);
    else
        buf_put(out, text, length);
    return length;
}

static void put_for(struct buf *out, const char *text, size_t size, enum medium medium)
{
    for (size_t at = 0; at < size;) {
        const size_t plain = plain_prefix(text + at, size - at);

        buf_put(out, text + at, plain);
        at += plain;
        if (at < size)
            at += put_special(out, text + at, size - at, medium);
    }
}

void put_json_bytes(struct buf *out, const char *bytes, size_t size)
{
    char *end = size && plain_prefix(bytes, size) == size ? buf_reserve(out, size + 2) : NULL;

    if (end) {
        end[0] = end[size + 1] = '"';
        out->size += size + 2;
        memcpy(end + 1, bytes, size);
        return;
    }
    buf_putc(out, '"');
    put_for(out, bytes, size, FOR_JSON);
    buf_putc(out, '"');
}

void put_lossless(struct buf *out, const char *text)
{
    put_for(out, text, strlen(text), FOR_PARSED_JSON);
}

void put_display(struct buf *out, const char *text)
{
    put_for(out, text, strlen(text), FOR_TERMINAL);
}

void put_display_line(struct buf *out, const char *lead, const char *text)
{
    buf_puts(out, lead);
    put_display(out, text);
    buf_putc(out, '\n');
}

void put_shell_word(struct buf *out, const char *word, size_t size)
{
    bool plain = size > 0;

    for (size_t i = 0; i < size && plain; i++)
        plain = isalnum((u8)word[i]) || (word[i] && strchr("%+,-./:=@_", word[i]));
    if (plain) {
        buf_put(out, word, size);
        return;
    }
    buf_putc(out, '\'');
    for (size_t i = 0; i < size; i++) {
        if (word[i] == '\'')
            buf_puts(out, "'\\'");
        buf_putc(out, word[i]);
    }
    buf_putc(out, '\'');
}

bool lists_text(const strings *list, const char *text)
{
    vec_foreach(each, list)
        if (streq(*each, text))
            return true;
    return false;
}

bool fits_any(const char *text, const char *const *globs, int flags)
{
    while (*globs && fnmatch(*globs, text, flags) != 0)
        globs++;
    return *globs;
}

bool starts_with_any(const char *text, const char *const *prefixes)
{
    while (*prefixes && !after_prefix(text, *prefixes))
        prefixes++;
    return *prefixes;
}

void push_texts(struct arena *arena, strings *list, const char *const *texts)
{
    while (*texts)
        vec_push(arena, list, *texts++);
}

strings split_text(struct arena *arena, const char *text, const char *separators)
{
    strings parts = {};

    for (char *rest = text ? arena_copy(arena, text, strlen(text)) : NULL; rest;)
        vec_push(arena, &parts, strsep(&rest, separators));
    return parts;
}

const char *join_texts(struct arena *arena, const strings *list, const char *between)
{
    auto_buf struct buf all = {};

    vec_foreach(text, list)
        buf_printf(&all, "%s%s", text == list->items ? "" : between, *text);
    return arena_text(arena, &all);
}

bool is_hex(const char *text, size_t digits)
{
    return strlen(text) == digits && is_made_of(text, "0123456789abcdef");
}

bool ends_with(const char *text, const char *suffix)
{
    const size_t size = strlen(text), suffix_size = strlen(suffix);

    return size >= suffix_size && streq(text + size - suffix_size, suffix);
}

int parse_number(const char *text, u64 max, u64 *ret)
{
    char *end;

    errno = 0;
    const u64 number = strtoull(text, &end, 10);
    if (!isdigit((u8)text[0]) || *end)
        return -EINVAL;
    if (errno || number > max)
        return -ERANGE;
    *ret = number;
    return 0;
}

static u8 hex_digit(char digit)
{
    return isdigit((u8)digit) ? digit - '0' : tolower((u8)digit) - 'a' + 10;
}

int parse_hex(const char *text, u8 *ret, size_t size)
{
    for (size_t i = 0; i < 2 * size; i++)
        if (!isxdigit((u8)text[i]))
            return -EINVAL;
    for (size_t i = 0; i < size; i++)
        ret[i] = hex_digit(text[2 * i]) << 4 | hex_digit(text[2 * i + 1]);
    return 0;
}

int find_word(const char *word, const char *const *words)
{
    for (int i = 0; words[i]; i++)
        if (strcasecmp(word, words[i]) == 0)
            return i;
    return -1;
}

/* Is B at most BUDGET insertions, removals, replacements or swaps away from A? */
static bool within_edits(const char *a, const char *b, int budget)
{
    while (*a && tolower((u8)*a) == tolower((u8)*b)) {
        a++;
        b++;
    }
    if (!*a || !*b)
        return (int)(strlen(a) + strlen(b)) <= budget;
    if (budget-- == 0)
        return false;
    return within_edits(a + 1, b, budget) || within_edits(a, b + 1, budget) ||
           within_edits(a + 1, b + 1, budget) ||
           (a[0] == b[1] && a[1] == b[0] && within_edits(a + 2, b + 2, budget));
}

const char *closest_word(const char *word, const char *const *words)
{
    for (int budget = 0; budget <= (strlen(word) > 3 ? 2 : 1); budget++)
        for (const char *const *candidate = words; *candidate; candidate++)
            if (within_edits(word, *candidate, budget))
                return *candidate;
    return NULL;
}

const char *from_lossless(struct arena *arena, const char *text)
{
    char *bytes = arena_alloc(arena, strlen(text) + 1);

    for (char *end = bytes; *text; end++) {
        const bool is_escaped = after_prefix(text, "\\x") && text[2] && text[3] &&
                                parse_hex((char[]){text[2], text[3], '\0'}, (u8 *)end, 1) == 0;

        if (!is_escaped)
            *end = *text;
        text += is_escaped ? strlen("\\xNN") : 1;
    }
    return bytes;
}
