// SPDX-License-Identifier: Apache-2.0
/* What every stage of the policy compiler shares: its memory, and all that it has found wrong. */
#pragma once

#include "base/arena.h"

struct position {
    const char *file;
    u32 line; /* from 1; 0 for the file as a whole */
    u32 column;
};

struct diagnostic {
    struct position at;
    const char *message;
    bool warning;
};

struct context {
    struct arena arena;
    VEC(struct diagnostic) diagnostics;
    size_t errors;
    size_t text_bytes;    /* of all documents, with aliases expanded */
    size_t patterns;      /* with braces expanded */
    const char *surveyed; /* see workspace_files() */
    const void *survey;
    bool uses_workspace;
    bool is_for_elsewhere; /* see report_of_host() */
    bool exhausted;        /* a limit has been reported, so there is no point in going on */
};

void context_done(struct context *context);
#define auto_context CLEANUP(context_done)

void report(struct context *context, struct position at, const char *format, ...) PRINTF(3);
void report_limit(struct context *context, struct position at, const char *format, ...) PRINTF(3);
void report_warning(struct context *context, struct position at, const char *format, ...) PRINTF(3);
/* Of a file, user or program that is amiss on this host. It is only a warning if the text is meant
 * for another. */
#define report_of_host(context, ...) \
    ((context)->is_for_elsewhere ? report_warning : report)(context, __VA_ARGS__)

/* Or NULL. */
const struct diagnostic *first_error(const struct context *context);
/* '; did you mean "x"?' or the list of choices, to end a message with. */
const char *suggest(struct context *context, const char *word, const char *const *words);

/* "FILE:LINE:COLUMN: error: MESSAGE", safe for a terminal. */
void put_diagnostic(struct buf *out, const struct diagnostic *diagnostic);
