// SPDX-License-Identifier: Apache-2.0
#include "policy/compile/spellings.h"

#include "base/links.h"
#include "base/text.h"
#include "policy/lang/words.h"

#include <ctype.h>
#include <strings.h>

#define ANY_SPELLING "*[!\x01-\x7f]"

/* TEXT is at the "[". Returns where the class ends. */
static const char *put_class(struct buf *out, const char *text)
{
    const char *inside = text + 1, *end = inside + (*inside == ']');

    end += span_without(end, "]");
    buf_put(out, text, end - text);
    /* Both ends of a range change case together. */
    for (const char *c = inside; c < end && !strchr("!^\\", *inside); c++)
        if (isalpha((u8)*c) || (*c == '-' && isalpha((u8)c[-1]) && isalpha((u8)c[1])))
            buf_putc(out, *c == '-' ? '-' : *c ^ 0x20);
    return end;
}

/* An ideograph has one spelling. Other characters beyond ASCII may have a case, or be composed of
 * the one before and a mark, so any run of them stands for any other. */
static size_t many_spelt_size(const char *text)
{
    size_t size = 0;

    for (u32 point = 0;;) {
        const bool marked = isalpha((u8)text[size]) && strchr("\xcc\xcd", text[size + 1] ?: ' ');
        const size_t length = utf8_decode(text + size, strlen(text + size), &point);

        if (!length || (point < 0x80 && !marked) || (point >= 0x3400 && point <= 0x9fff))
            return size;
        size += length;
    }
}

/* Returns how much of TEXT it took. Turkish and German names are common, so their letters that fold
 * to ASCII are matched here, and are no disguises. */
static size_t put_spellings(struct buf *out, const char *text)
{
    const char *next = text;
    const u8 byte = take_byte(&next);
    const size_t many = many_spelt_size(text);

    if (*text == '[')
        return put_class(out, text) - text;
    if (many) {
        buf_puts(out, ends_with(buf_text(out), "*") ? &ANY_SPELLING[1] : ANY_SPELLING);
        return many;
    }
    if (strncasecmp(text, "ss", 2) == 0) {
        buf_puts(out, "{[sS][sS],ß,ẞ}");
        return 2;
    }
    if (tolower(byte) == 'i')
        buf_puts(out, "{[iI],ı}");
    else if (isalpha(byte))
        buf_printf(out, "[%c%c]", tolower(byte), toupper(byte));
    else
        buf_put(out, text, next - text);
    return next - text;
}

strings in_any_case(struct context *context, const strings *folders, const struct pattern *pattern)
{
    struct arena *arena = &context->arena;
    const strings choices =
        folders->count ? expand_braces(context, pattern->text, pattern->at) : (strings){};
    strings all = {};

    vec_foreach(folder, folders) {
        vec_foreach(choice, &choices) {
            const bool anywhere = after_prefix(*choice, "**/");
            auto_buf struct buf text = {};

            if (!anywhere && !is_within(*choice, *folder))
                continue;
            buf_printf(&text, anywhere ? "%s/" : "%s", *folder);
            for (const char *at = *choice + (anywhere ? 0 : strlen(*folder)); *at;)
                at += put_spellings(&text, at);

            const strings spellings = expand_braces(context, arena_text(arena, &text), pattern->at);
            vec_append(arena, &all, &spellings);
        }
    }
    return all;
}
