// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/*
 * Matching a command line, 64 progress bits at a time.
 *
 * A pattern owns a run of bits in one lane: its start, one position for each plain word, and one
 * bit for each option word. The program sets the start. Each argument then moves a position on to
 * the next if it matches that word. The pattern matches once its last position and all of its
 * option bits are set.
 */
#pragma once

#include "table.h"

struct progress {
    u64 bits;
    u64 after_option; /* positions that have just skipped an option, which may have a value */
};

SHARED bool is_option(u8 first, u8 second)
{
    return first == '-' && second != '\0';
}

/* MATCHED has the bits of every pattern word that the argument matches. */
SHARED void progress_step(struct progress *progress, const struct lane *lane, u64 matched,
                          bool option)
{
    const u64 bits = progress->bits;
    const u64 skipping = option ? bits & lane->wide : 0;

    progress->bits = ((bits << 1) & lane->words & matched) | (bits & lane->sticky) |
                     (matched & lane->options) | skipping | progress->after_option;
    progress->after_option = skipping;
}
