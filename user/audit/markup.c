// SPDX-License-Identifier: Apache-2.0
#include "audit/markup.h"

#include "base/text.h"

const char *const outcome_words[OUTCOMES] = {"allowed",          "asked",
                                             "stopped",          "stopped quietly",
                                             "would have asked", "would have been stopped"};

void put_between(struct buf *out, const char *before, const char *text, const char *after)
{
    auto_buf struct buf visible = {};

    buf_puts(out, before);
    put_display(&visible, text);
    for (const char *at = buf_text(&visible); *at; at++) {
        if (strchr("<>&\"'", *at))
            buf_printf(out, "&#%d;", *at);
        else
            buf_putc(out, *at);
    }
    buf_puts(out, after);
}

void put_outcomes(struct buf *out, const json_t *object, enum outcome first)
{
    for (int outcome = first; outcome < OUTCOMES; outcome++)
        if (json_count(object, outcome_names[outcome]))
            buf_printf(out, " <span class=\"count %s\">%llu %s</span>", outcome_names[outcome],
                       json_count(object, outcome_names[outcome]), outcome_words[outcome]);
}

void put_left_out(struct buf *out, const struct listing *listing, const char *what)
{
    if (!json_array_size(listing->items) && !json_object_size(listing->items))
        buf_puts(out, "<p class=\"faint\">None.</p>\n");
    if (listing->left_out)
        buf_printf(out,
                   "<p class=\"asked\">Left out for room: %llu %s. Narrow the report, or use "
                   "<code>agbpf log show</code>.</p>\n",
                   listing->left_out, what);
}
