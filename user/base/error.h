// SPDX-License-Identifier: Apache-2.0
/* Functions return a negative errno. Those that can name the object and the remedy also fill in a
 * `struct error`, which is reported once, by the command or the daemon. */
#pragma once

#include "base/cleanup.h"

enum {
    EXIT_FINDING = 1,
    EXIT_USAGE = 2,
    EXIT_UNABLE = 125
};

struct error {
    char text[1024];
};

/* "%m" in the format is the text of CODE. */
void error_format(struct error *error, int code, const char *format, ...) PRINTF(3);

/* Fills in ERROR and evaluates to CODE, which is negative. */
#define fail(error, code, ...)                   \
    ({                                           \
        const int code_ = (code);                \
        error_format(error, code_, __VA_ARGS__); \
        code_ < 0 ? code_ : -EIO;                \
    })

/* One line on stderr, after "agbpf: ". What a terminal could act on is escaped. */
void say(const char *format, ...) PRINTF(1);
