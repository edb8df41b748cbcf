// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* What an agent has done so far: its marks, and what it has spent of its budgets. */
#pragma once

#include "core/hold.h"

/* On entering a layer: finds which conditional rules of these KINDS hold. */
int settle_conditions(struct work *work, const struct table_header *table, u32 agent, u32 kinds);
/* After a question: notes the budgets and marks of one word of the rules that cover it. */
int note_effects(struct work *work, const struct table_header *table, u32 question, u32 word,
                 u64 covering);
/* Notes the marks that, once set, could take a connection's permission away. */
int note_fragility(struct work *work, const struct table_header *table);
/* For one layer. RESULT is what the hook would return. They return that, or another negative errno:
 * -EBUSY if a racing call took the last of a budget. */
int apply_budgets(struct work *work, const struct table_header *table, u32 layer, int result);
int apply_marks(struct work *work, const struct table_header *table, u32 layer, int result);

static __always_inline int fault(struct work *work)
{
    work->event.rule = RULE_FLOOR(FLOOR_FAULT);
    return -EPERM;
}

static __always_inline int apply_effects(struct work *work, u32 layer, int result)
{
    if (!work->effects[layer].any)
        return result;
    const struct table_header *table = table_header(work->effects[layer].generation);

    if (!table)
        return result < 0 ? result : fault(work);
    result = apply_budgets(work, table, layer, result);
    if (result == -EBUSY)
        return prepare_restart() ? -ERESTARTNOINTR : fault(work);
    return result < 0 ? result : apply_marks(work, table, layer, result);
}

static __always_inline bool has_history(const struct table_header *table)
{
    return table->budget_count || table->mark_count;
}
