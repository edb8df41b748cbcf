// SPDX-License-Identifier: Apache-2.0
#include "base/error.h"

#include "base/text.h"

#include <stdarg.h>
#include <string.h>

void error_format(struct error *error, int code, const char *format, ...)
{
    struct error next; /* the arguments may include the present text */
    va_list arguments;

    va_start(arguments, format);
    errno = -code;
    if (vsnprintf(next.text, sizeof(next.text), format, arguments) >= (int)sizeof(next.text))
        memcpy(next.text + sizeof(next.text) - sizeof("..."), "...", sizeof("..."));
    va_end(arguments);
    *error = next;
}

void say(const char *format, ...)
{
    auto_free char *message = NULL;
    auto_buf struct buf line = {};
    va_list arguments;

    va_start(arguments, format);
    if (vasprintf(&message, format, arguments) < 0)
        message = NULL;
    va_end(arguments);
    buf_puts(&line, "agbpf: ");
    put_display(&line, message ?: format);
    (void)fprintf(stderr, "%s\n", buf_text(&line));
}
