// SPDX-License-Identifier: Apache-2.0
#include "policy/lang/words.h"

#include "base/text.h"
#include "policy/lang/slips.h"

#define MAX_PATTERN_BYTES 16384

bool looks_like_path(const char *text)
{
    return text[0] == '/' || after_prefix(text, "~/") || streq(text, "~") ||
           after_prefix(text, "./") || after_prefix(text, "../") || after_prefix(text, "**/") ||
           after_prefix(text, "${");
}

void put_literal(struct buf *out, const char *text, size_t size)
{
    for (size_t i = 0; i < size;) {
        u32 point;
        const size_t length = utf8_decode(text + i, size - i, &point);

        if (!length || find_lookalike(point)) {
            buf_printf(out, "\\x%02x", (u8)text[i++]);
            continue;
        }
        if (text[i] && strchr("\\*?[]{},$'\" \t\n\r", text[i]))
            buf_putc(out, '\\');
        buf_put(out, text + i, length);
        i += length;
    }
}

const char *as_literal(struct arena *arena, const char *text)
{
    auto_buf struct buf out = {};

    put_literal(&out, text, strlen(text));
    return arena_text(arena, &out);
}

u8 take_byte(const char **text)
{
    const char *at = *text;
    u8 byte = 0;

    if (at[0] != '\\' || !at[1]) {
        *text += 1;
        return at[0];
    }
    /* The only way to write a byte that is not valid UTF-8. */
    if (at[1] == 'x' && parse_hex(at + 2, &byte, 1) == 0 && byte >= 0x80) {
        *text += 4;
        return byte;
    }
    *text += 2;
    return at[1];
}

const char *unescape(struct arena *arena, const char *text, size_t size)
{
    char *out = arena_alloc(arena, size + 1), *next = out;

    for (const char *end = text + size; text < end;)
        *next++ = (char)take_byte(&text);
    return out;
}

size_t span_without(const char *text, const char *stops)
{
    const size_t plain = strcspn(text, stops);
    const char *at = memchr(text, '\\', plain) ?: text + plain;

    while (*at && !strchr(stops, *at))
        take_byte(&at);
    return at - text;
}

/* Copies up to the closing quote, and returns what follows it, or NULL if there is none. */
static const char *take_quoted(const char *at, struct buf *word)
{
    const char quote = *at++;

    for (; *at != quote; at++) {
        const char *end = quote == '"' && after_prefix(at, "${") ? strchr(at, '}') : NULL;

        if (!*at)
            return NULL;
        if (end) {
            buf_put(word, at, end + 1 - at);
            at = end;
            continue;
        }
        if (quote == '"' && at[0] == '\\' && at[1] && strchr("\"\\$", at[1]))
            at++;
        if ((u8)*at >= 0x80)
            buf_putc(word, *at);
        else
            put_literal(word, at, 1);
    }
    return at + 1;
}

#define BLANKS " \t\r\n"

static const char *take_word(const char *at, struct buf *out)
{
    const size_t start = out->size;

    if (at[0] == '~' && (at[1] == '/' || !at[1] || strchr(BLANKS, at[1]))) {
        buf_puts(out, "${HOME}");
        at++;
    }
    while (at && *at && !strchr(BLANKS, *at)) {
        const size_t plain = span_without(at, BLANKS "'\"");

        buf_put(out, at, plain);
        at = plain ? at + plain : take_quoted(at, out);
    }
    if (out->size == start)
        buf_puts(out, "''");
    return at;
}

const char *normalise_command(struct context *context, const struct pattern *pattern)
{
    auto_buf struct buf out = {};

    for (const char *at = pattern->text; *(at += strspn(at, BLANKS));) {
        if (out.size)
            buf_putc(&out, ' ');
        at = take_word(at, &out);
        if (!at) {
            report(context, pattern->at, "\"%s\" has a quote that is never closed", pattern->text);
            return NULL;
        }
    }
    if (!out.size || after_prefix(buf_text(&out), "''")) {
        report(context, pattern->at, "\"%s\" names no program", pattern->text);
        return NULL;
    }
    return arena_text(&context->arena, &out);
}

strings split_command(struct arena *arena, const char *text)
{
    strings words = {};

    while (*text) {
        const size_t size = span_without(text, " ");

        vec_push(arena, &words, after_prefix(text, "''") ? "" : arena_copy(arena, text, size));
        text += size + (text[size] == ' ');
    }
    return words;
}

bool count_patterns(struct context *context, size_t count, struct position at)
{
    context->patterns += count;
    if (context->patterns > MAX_PATTERNS)
        report_limit(context, at, "over the limit of %d patterns, with braces expanded",
                     MAX_PATTERNS);
    return !context->exhausted;
}

/* The comma or closing brace that ends the alternative at TEXT, or the end of the text. */
static const char *alternative_end(const char *text)
{
    for (int depth = 0; *text && (depth || (*text != ',' && *text != '}')); take_byte(&text))
        depth += (*text == '{') - (*text == '}');
    return text;
}

struct expansion {
    struct context *context;
    struct position at;
    strings results;
    size_t bytes;
};

/* As in a shell, braces with no comma stand for themselves. */
static void expand(struct expansion *expansion, const char *text, size_t from)
{
    struct context *context = expansion->context;
    const char *open = text + from, *close;

    while (*(open += span_without(open, "{")) && *alternative_end(open + 1) == '}')
        open++;
    if (!*open) {
        if (count_patterns(context, 1, expansion->at))
            vec_push(&context->arena, &expansion->results, text);
        return;
    }
    for (close = open; *close && *close != '}';)
        close = alternative_end(close + 1);
    if (!*close) {
        report(context, expansion->at, "\"%s\" has a { that is never closed", text);
        return;
    }
    for (const char *start = open; start < close && !context->exhausted;) {
        const char *end = alternative_end(start + 1);

        if ((expansion->bytes += strlen(text)) > 4 * (size_t)MAX_POLICY_BYTES)
            report_limit(context, expansion->at, "the braces expand to over the limit of %u MiB",
                         4 * MAX_POLICY_BYTES >> 20);
        expand(expansion,
               arena_printf(&context->arena, "%.*s%.*s%s", (int)(open - text), text,
                            (int)(end - start - 1), start + 1, close + 1),
               open - text);
        start = end;
    }
}

strings expand_braces(struct context *context, const char *text, struct position at)
{
    struct expansion expansion = {.context = context, .at = at};

    if (strlen(text) > MAX_PATTERN_BYTES)
        report(context, at, "\"%.40s...\" is over the limit of %d bytes for a pattern", text,
               MAX_PATTERN_BYTES);
    else
        expand(&expansion, text, 0);
    return expansion.results;
}

strings literal_words(struct arena *arena, enum op op, const char *text)
{
    strings words = {};

    if (op == OP_EXEC)
        words = split_command(arena, text);
    else
        vec_push(arena, &words, text);
    vec_foreach(word, &words)
        *word = unescape(arena, *word, strlen(*word));
    return words;
}
