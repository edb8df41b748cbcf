// SPDX-License-Identifier: Apache-2.0
#include "policy/caseless.h"

#include "base/text.h"
#include "policy/words.h"

#include <ctype.h>

bool ignores_case(const struct environment *environment, const char *file)
{
    auto_free char *other = strdup(file);
    struct stat one, two;

    if (!other)
        out_of_memory();
    for (char *at = strrchr(other, '/'); *at; at++)
        *at = (char)(isalpha((u8)*at) ? *at ^ 0x20 : *at);
    /* The real spelling comes first, since the kernel keeps the one that it is first given. */
    return !streq(file, other) && look_at(environment, file, &one) &&
           look_at(environment, other, &two) && one.st_ino == two.st_ino &&
           one.st_dev == two.st_dev && (S_ISDIR(one.st_mode) || one.st_nlink == 1);
}

static void put_folded(struct buf *out, const char *text)
{
    while (*text) {
        const char *start = text;
        const u8 byte = take_byte(&text);

        if (*start == '[') {
            text += span_without(text + (*text == ']'), "]") + (*text == ']');
            buf_put(out, start, text - start);
            /* Both ends of a range change case together. */
            for (const char *c = start + 1; c < text && !strchr("!^", start[1]); c++)
                if (isalpha((u8)*c) || (*c == '-' && isalpha((u8)c[-1]) && isalpha((u8)c[1])))
                    buf_putc(out, *c == '-' ? '-' : *c ^ 0x20);
        } else if (isalpha(byte)) {
            buf_printf(out, "[%c%c]", tolower(byte), toupper(byte));
        } else {
            buf_put(out, start, text - start);
        }
    }
}

strings in_any_case(struct context *context, const strings *folders, const struct pattern *pattern)
{
    struct arena *arena = &context->arena;
    const strings choices =
        folders->count ? expand_braces(context, pattern->text, pattern->at) : (strings){};
    strings spellings = {};

    vec_foreach(folder, folders) {
        vec_foreach(choice, &choices) {
            const bool anywhere = after_prefix(*choice, "**/");
            auto_buf struct buf text = {};

            if (!anywhere && !is_within(*choice, *folder))
                continue;
            buf_printf(&text, anywhere ? "%s/" : "%s", *folder);
            put_folded(&text, *choice + (anywhere ? 0 : strlen(*folder)));
            vec_push(arena, &spellings, arena_text(arena, &text));
        }
    }
    return spellings;
}
