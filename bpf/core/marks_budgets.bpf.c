// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
#include "core/marks_budgets.h"

#include "core/budget.h"
#include "core/event.h"
#include "core/share.h"

static __always_inline struct effects *present_effects(struct work *work)
{
    return &work->effects[(work->call.layers - 1U) % MAX_LAYERS];
}

static __always_inline const struct mark *mark_at(const struct table_header *table, u32 number)
{
    return &table->marks[known_below(number, MAX_MARKS)];
}

static __always_inline const struct budget *budget_at(const struct table_header *table, u32 number)
{
    return &table->budgets[known_below(number, MAX_BUDGETS)];
}

/* Returns -1 if the agent whose marks it shares is gone. */
VERIFIED_ONCE int has_mark(const struct agent *agent, u64 id)
{
    if (!agent)
        return -1;
    for (u32 i = 0; i < MAX_AGENT_MARKS && agent->marks[i]; i++)
        if (agent->marks[i] == id)
            return true;
    return false;
}

/* Returns 1 if it is new, 0 if it was set already, and -1 if there is no room. */
VERIFIED_ONCE int set_mark(struct agent *agent, u64 id)
{
    for (u32 i = 0; agent && i < MAX_AGENT_MARKS; i++) {
        const u64 found = __sync_val_compare_and_swap(&agent->marks[i], 0, id);

        if (found && found != id)
            continue;
        /* Another thread may have stored it and not got this far yet. */
        if (!(agent->announced_marks >> i & 1)) {
            __sync_fetch_and_or(&agent->mark_bits, 1ULL << id % 64);
            memory_barrier();
            __sync_fetch_and_or(&agent->announced_marks, 1U << i);
        }
        return !found;
    }
    return -1;
}

/* The loops here leave every test to the function that they call, and keep nothing in registers.
 * Otherwise the verifier follows each combination of bits. */

VERIFIED_ONCE int look_at_mark(struct work *work, const struct table_header *table, u32 number)
{
    if (!work || !table)
        return 1;
    const struct mark *mark = mark_at(table, number);
    const int found = has_mark(marks_of(present_effects(work)->agent), mark->id);

    if (found < 0)
        work->scan.failed = true;
    if (found <= 0)
        return 0;
    present_effects(work)->had_marks |= 1U << number % MAX_MARKS;
    for (u32 kind = 0; kind < KIND_COUNT; kind++)
        for (u32 i = 0; i < RULE_WORDS; i++)
            add_mark(&work->history[kind][i], mark, kind, i);
    return 0;
}

VERIFIED_ONCE int settle_word(struct work *work, const struct table_header *table, u32 kinds,
                              u32 which, u32 word)
{
    const u64 kind = at_most(which, KIND_COUNT - 1), i = at_most(word, RULE_WORDS - 1);

    if (!work || !table || !((kinds & table->conditional_kinds) >> kind & 1))
        return 0;
    struct history *history = &work->history[kind][i];

    if (!present_effects(work)->had_marks)
        history->when_marked = history->unless_marked = 0;
    history->spent = ~0ULL;
    work->eligible[kind][i] = applying_rules(&table->rules[kind], &work->matches[MATCH_CALLER],
                                             history, kind, work->call.caller_digest_known, i);
    work->applying[kind][i] = work->eligible[kind][i] & ~table->rules[kind].budgeted[i];
    /* An answer from before a mark changed which rules hold is void. */
    if (history->when_marked | history->unless_marked)
        work->call.stamp = mix(mix(work->call.stamp, history->when_marked), history->unless_marked);
    return 0;
}

static __always_inline u64 word_of(u32 rule)
{
    return at_most(rule / 64, RULE_WORDS - 1);
}

/* No budget's rule has the number 0, which is the floor's. */
static __always_inline u64 bit_of(u32 rule)
{
    return 1ULL << rule % 64 & (rule ? ~0ULL : 0);
}

static __always_inline bool is_counted(const struct work *work, u32 layer, u32 number)
{
    return work->call.counted[layer % MAX_LAYERS].budgets >> number % 32 & 1;
}

VERIFIED_ONCE int look_at_budget(struct work *work, const struct table_header *table, u32 number,
                                 u32 kinds)
{
    if (!work || !table || (work->call.flags & CALL_UNCOUNTED) ||
        is_counted(work, work->call.layers - 1U, number))
        return 0;
    const struct budget *budget = budget_at(table, number);
    const u32 its_kinds = !!budget->rules[0] | !!budget->rules[1] << 1 | !!budget->rules[2] << 2;

    if (!(its_kinds & kinds) || !budget_is_spent(present_effects(work)->serial, budget))
        return 0;
    present_effects(work)->spent |= 1U << number % 32;
    for (u32 kind = 0; kind < KIND_COUNT; kind++) {
        const u64 i = word_of(budget->rules[kind]);

        work->applying[kind][i] |= work->eligible[kind][i] & bit_of(budget->rules[kind]);
    }
    return 0;
}

VERIFIED_ONCE int settle_conditions(struct work *work, const struct table_header *table, u32 agent,
                                    u32 kinds)
{
    if (!work || !table)
        return 1;
    work->call.layers++;

    struct effects *effects = present_effects(work);
    effects->agent = agent;
    effects->serial = holder_of(agent).serial;
    effects->generation = work->call.generation;
    effects->spent = effects->had_marks = effects->any = 0;

    /* Another policy numbers its budgets otherwise. */
    struct tally *counted = &work->call.counted[(work->call.layers - 1U) % MAX_LAYERS];
    counted->budgets &= -is_zero(counted->generation ^ effects->generation);
    counted->generation = effects->generation;
    if (table->mark_count)
        __builtin_memset(work->history, 0, sizeof(work->history));
    for (u32 number = 0; number < MAX_MARKS && number < table->mark_count; number++)
        look_at_mark(work, table, number);
    for (u32 i = 0; i < RULE_WORDS && i < table->rule_words; i++)
        for (u32 kind = 0; kind < KIND_COUNT; kind++)
            settle_word(work, table, kinds, kind, i);
    for (u32 number = 0; number < MAX_BUDGETS && number < table->budget_count; number++)
        look_at_budget(work, table, number, kinds);
    return 0;
}

VERIFIED_ONCE int note_effects(struct work *work, const struct table_header *table, u32 question,
                               u32 word, u64 covering)
{
    const u64 i = at_most(word, RULE_WORDS - 1), kind = question_kind(question);

    if (!work || !table || (work->call.flags & CALL_UNMARKING))
        return 0;
    const struct rule_masks *masks = &table->rules[kind];
    struct effects *effects = present_effects(work);

    if (!(covering & (masks->marking[i] | masks->budgeted[i])))
        return 0;
    work->call.varies = true;
    if (!effects->any) {
        __builtin_memset(effects->counting, 0, sizeof(effects->counting));
        __builtin_memset(effects->marking, 0, sizeof(effects->marking));
        effects->any = true;
    }
    effects->marking[kind][i] |=
        covering & masks->marking[i] & (~masks->conditional[i] | work->applying[kind][i]);
    if (!(work->call.flags & CALL_UNCOUNTED) && !(question == OP_DELETE && work->call.moves))
        effects->counting[kind][i] |= covering & masks->budgeted[i] & work->eligible[kind][i];
    return 0;
}

VERIFIED_ONCE int note_if_endangering(struct work *work, const struct table_header *table,
                                      u32 number)
{
    u64 rules = 0;

    if (!work || !table)
        return 0;
    const struct mark *mark = mark_at(table, number);

    for (u32 i = 0; i < RULE_WORDS; i++) {
        const u64 allows = table->rules[KIND_NET].action[VERDICT_ALLOW][i];

        rules |= covering_rules(table, &work->matches[MATCH_TARGET], OP_CONNECT, i) &
                 ((mark->when[KIND_NET][i] & ~allows) | (mark->unless[KIND_NET][i] & allows));
    }
    if (!rules)
        return 0;
    work->call.varies = true;
    if (!(present_effects(work)->had_marks >> number % MAX_MARKS & 1))
        work->to.fragile |= 1ULL << mark->id % 64;
    return 0;
}

VERIFIED_ONCE int note_fragility(struct work *work, const struct table_header *table)
{
    for (u32 number = 0;
         table && number < MAX_MARKS && number < table->mark_count && !(table->flags & TABLE_AUDIT);
         number++)
        note_if_endangering(work, table, number);
    return 0;
}

VERIFIED_ONCE int apply_budget(struct work *work, const struct table_header *table, u32 layer,
                               u32 number, int result)
{
    u64 counts = 0;

    if (!work || !table || is_counted(work, layer, number))
        return result;
    const struct effects *effects = &work->effects[layer % MAX_LAYERS];
    const struct budget *budget = budget_at(table, number);
    const bool beyond = effects->spent >> number % 32 & 1;

    for (u32 kind = 0; kind < KIND_COUNT; kind++)
        counts |=
            effects->counting[kind][word_of(budget->rules[kind])] & bit_of(budget->rules[kind]);
    if (counts && result < 0 && beyond && budget->asks && (work->event.flags & EVENT_BUDGET) &&
        !work->event.reason)
        budget_stop(effects->serial, budget, result == -ERESTARTNOINTR ? table->approval_ns : 0);
    if (!counts || result < 0)
        return result;

    const int spend = budget_spend(effects->serial, budget, beyond || (table->flags & TABLE_AUDIT));
    if (spend == SPEND_TOO_LATE && !(work->call.flags & CALL_NO_RESTART))
        return -EBUSY;
    if (spend != SPEND_DONE)
        return fault(work);
    work->call.counted[layer % MAX_LAYERS].budgets |= 1U << number % 32;
    return result;
}

/* Returns 1 if the call sets a mark that is new, and -1 if there is no room for it. */
VERIFIED_ONCE int apply_mark(struct work *work, const struct table_header *table, u32 layer,
                             u32 number)
{
    u64 sets = 0;

    if (!work || !table)
        return -1;
    const struct effects *effects = &work->effects[layer % MAX_LAYERS];
    const struct mark *mark = mark_at(table, number);

    for (u32 kind = 0; kind < KIND_COUNT; kind++)
        for (u32 i = 0; i < RULE_WORDS; i++)
            sets |= effects->marking[kind][i] & mark->set_by[kind][i];
    return sets ? set_mark(marks_of(effects->agent), mark->id) : 0;
}

VERIFIED_ONCE int apply_marks(struct work *work, const struct table_header *table, u32 layer,
                              int result)
{
    if (!work || !table)
        return -EPERM;
    for (u32 number = 0; number < MAX_MARKS && number < table->mark_count; number++) {
        const int is_new = apply_mark(work, table, layer, number);

        if (is_new < 0)
            return fault(work);
        if (is_new) {
            send_notice(work->effects[layer % MAX_LAYERS].agent, EVENT_MARK,
                        mark_at(table, number)->id);
            work->call.marked = true;
        }
    }
    return result;
}

VERIFIED_ONCE int apply_budgets(struct work *work, const struct table_header *table, u32 layer,
                                int result)
{
    if (!work || !table)
        return -EPERM;
    for (u32 number = 0; number < MAX_BUDGETS && number < table->budget_count; number++)
        result = apply_budget(work, table, layer, number, result);
    return result;
}
