// SPDX-License-Identifier: Apache-2.0
/* What the parts of the report share. */
#pragma once

#include "audit/tally.h"

extern const char *const outcome_words[OUTCOMES];

/* BEFORE and AFTER are markup of ours, and TEXT is escaped. */
void put_between(struct buf *out, const char *before, const char *text, const char *after);
/* Those that OBJECT has counts of, from FIRST on. */
void put_outcomes(struct buf *out, const json_t *object, enum outcome first);
void put_left_out(struct buf *out, const struct listing *listing, const char *what);
