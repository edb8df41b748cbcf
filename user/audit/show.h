// SPDX-License-Identifier: Apache-2.0
/* Choosing records and printing them, for `tail` and `log show`. */
#pragma once

#include "audit/segments.h"

#include <jansson.h>

struct view {
    const char *agent, *op, *verdict; /* NULL for any */
    u64 since;                        /* only records after this one */
    bool hide_quiet;
    bool json;
    bool colour;
};

/* Prints the line if the view includes it. A gap is always included. */
void show_line(const struct view *view, const char *text, size_t size);
/* Up to and including record LAST. */
int show_log(const struct view *view, const char *folder, u64 last, struct error *error);

/* "OP TARGET (rule RULE)" of a record, a held call or a refusal, safe for a terminal. */
void put_call_summary(struct buf *out, const json_t *call);
