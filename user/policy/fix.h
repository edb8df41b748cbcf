// SPDX-License-Identifier: Apache-2.0
/* The narrowest change to a policy that would allow a refused call. */
#pragma once

#include "base/buf.h"

#include <agbpf/table.h>

struct refused_call {
    enum op op;
    const char *target; /* as a record has it */
    const char *rule;   /* NULL for the default */
    bool needs_allow;   /* lifting the rule may leave it to a default that refuses */
};

/* Entries for a policy's `rules`, a line each. */
void put_fix(struct buf *out, const struct refused_call *call);

/* Could a default still refuse this once no rule does? */
bool default_may_refuse(const struct table_header *table, enum op op);
