// SPDX-License-Identifier: Apache-2.0
#include "policy/lang/context.h"

#include "base/text.h"

#include <stdarg.h>

void context_done(struct context *context)
{
    arena_done(&context->arena);
}

static void __attribute__((format(printf, 4, 0))) add(struct context *context, struct position at,
                                                      bool warning, const char *format,
                                                      va_list arguments)
{
    auto_free char *message = NULL;

    if (vasprintf(&message, format, arguments) < 0)
        out_of_memory();
    context->errors += !warning;

    /* One pattern may serve several operations, and so be met several times running. */
    const size_t count = context->diagnostics.count;
    const struct diagnostic *last = count ? &context->diagnostics.items[count - 1] : NULL;
    if (last && last->at.line == at.line && last->at.column == at.column &&
        streq(last->message, message))
        return;
    vec_push(
        &context->arena, &context->diagnostics,
        (struct diagnostic){at, arena_copy(&context->arena, message, strlen(message)), warning});
}

void report(struct context *context, struct position at, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    add(context, at, false, format, arguments);
    va_end(arguments);
}

void report_limit(struct context *context, struct position at, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (!context->exhausted)
        add(context, at, false, format, arguments);
    va_end(arguments);
    context->exhausted = true;
}

void report_warning(struct context *context, struct position at, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    add(context, at, true, format, arguments);
    va_end(arguments);
}

const struct diagnostic *first_error(const struct context *context)
{
    vec_foreach(diagnostic, &context->diagnostics)
        if (!diagnostic->warning)
            return diagnostic;
    return NULL;
}

const char *suggest(struct context *context, const char *word, const char *const *words)
{
    const char *close = closest_word(word, words);
    auto_buf struct buf choices = {};

    if (close)
        return arena_printf(&context->arena, "; did you mean \"%s\"?", close);
    for (size_t i = 0; words[i] && i < 32; i++)
        buf_printf(&choices, "%s%s",
                   i == 0         ? "; expected "
                   : words[i + 1] ? ", "
                                  : " or ",
                   words[i]);
    return arena_text(&context->arena, &choices);
}

void put_diagnostic(struct buf *out, const struct diagnostic *diagnostic)
{
    put_display(out, diagnostic->at.file);
    if (diagnostic->at.line)
        buf_printf(out, ":%u:%u", diagnostic->at.line, diagnostic->at.column);
    buf_puts(out, diagnostic->warning ? ": warning: " : ": error: ");
    put_display(out, diagnostic->message);
}
