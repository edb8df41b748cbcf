// SPDX-License-Identifier: Apache-2.0
#include "base/text.h"
#include "policy/check/comparison.h"
#include "policy/lang/artifacts.h"
#include "policy/lang/render.h"
#include "policy/lang/resources.h"

#define MAX_ATOMS 10

/* A condition or budget. Those that read alike, in either policy, hold or fail together. */
struct atom {
    const struct condition *condition; /* or NULL for a budget */
    u32 allowance;
    u64 window_ns;
};

struct covering {
    const struct rule *rule;
    u32 must_hold, must_fail; /* a bit for each atom */
};

struct posed {
    u32 question;
    struct covering rules[SIDES][MAX_RULES];
    size_t rule_count[SIDES];
    struct atom atoms[MAX_ATOMS];
    size_t atom_count;
    bool too_many_atoms;
};

static bool is_as_narrow(const patterns *a, const patterns *b)
{
    return !b->count || (a->count && contains_all(b, a));
}

/* Does B hold whenever A does? */
static bool implies(const struct atom *a, const struct atom *b)
{
    if (!a->condition || !b->condition)
        return !a->condition && !b->condition && b->allowance <= a->allowance &&
               b->window_ns >= a->window_ns;
    return is_as_narrow(&a->condition->programs, &b->condition->programs) &&
           is_as_narrow(&a->condition->users, &b->condition->users) &&
           is_as_narrow(&a->condition->marks, &b->condition->marks) &&
           (!file_key(b->condition) || a->condition->file == b->condition->file);
}

static bool same_condition(const struct condition *a, const struct condition *b)
{
    const struct atom one = {a, 0, 0}, two = {b, 0, 0};

    return implies(&one, &two) && implies(&two, &one);
}

bool same_terms(const struct rule *a, const struct rule *b)
{
    return a->action == b->action && a->review == b->review && a->allowance == b->allowance &&
           a->window_ns == b->window_ns && streq(a->mark ?: "", b->mark ?: "") &&
           same_condition(&a->when, &b->when) && same_condition(&a->unless, &b->unless);
}

static u32 atom_bit(struct posed *asked, struct atom atom)
{
    size_t i = 0;

    if (atom.condition ? !has_condition(atom.condition) : !atom.allowance)
        return 0;
    while (i < asked->atom_count &&
           !(implies(&asked->atoms[i], &atom) && implies(&atom, &asked->atoms[i])))
        i++;
    asked->too_many_atoms |= i == MAX_ATOMS;
    if (i == asked->atom_count && i < MAX_ATOMS)
        asked->atoms[asked->atom_count++] = atom;
    return 1U << i;
}

/* Returns false if the floor refuses the target, so that no rule matters. */
static bool gather(const struct comparison *comparison, int side, const struct matches *matches,
                   struct posed *asked)
{
    const struct table_header *table = tables_header(tables_of(comparison, side));

    asked->rule_count[side] = 0;
    for (u32 i = 0; i < table->rule_words; i++) {
        for (u64 bits = covering_rules(table, matches, asked->question, i); bits;
             bits &= bits - 1) {
            const struct rule *rule =
                comparison->sides[side]
                    ->compiled->rules[question_kind(asked->question)][i * 64 + lowest_bit(bits)];

            if (!rule)
                return false;
            asked->rules[side][asked->rule_count[side]++] = (struct covering){
                rule,
                atom_bit(asked, (struct atom){&rule->when, 0, 0}) |
                    atom_bit(asked, (struct atom){NULL, rule->allowance, rule->window_ns}),
                atom_bit(asked, (struct atom){&rule->unless, 0, 0})};
        }
    }
    return true;
}

static bool is_possible(const struct posed *asked, u32 truths)
{
    for (size_t a = 0; a < asked->atom_count; a++)
        for (size_t b = 0; b < asked->atom_count; b++)
            if (truths >> a & 1 && !(truths >> b & 1) &&
                implies(&asked->atoms[a], &asked->atoms[b]))
                return false;
    return true;
}

static bool holds(const struct covering *covering, u32 truths)
{
    return (truths & covering->must_hold) == covering->must_hold && !(truths & covering->must_fail);
}

struct outcome {
    enum verdict verdict;
    const struct rule *rule;
};

static struct outcome outcome_of(const struct comparison *comparison, const struct posed *asked,
                                 int side, u32 truths)
{
    struct outcome outcome = {
        default_verdict(tables_header(tables_of(comparison, side)), asked->question), NULL};

    for (const struct covering *at = asked->rules[side];
         at < asked->rules[side] + asked->rule_count[side]; at++)
        if (holds(at, truths) && (!outcome.rule || at->rule->action > outcome.verdict))
            outcome = (struct outcome){at->rule->action, at->rule};
    return outcome;
}

/* A rule whose mark SIDE sets and the other does not, or NULL. */
static const struct rule *marker_only_of(const struct posed *asked, int side, u32 truths)
{
    for (const struct covering *at = asked->rules[side];
         at < asked->rules[side] + asked->rule_count[side]; at++) {
        bool matched = !at->rule->mark || !holds(at, truths);

        for (size_t i = 0; i < asked->rule_count[!side] && !matched; i++)
            matched = holds(&asked->rules[!side][i], truths) &&
                      streq(asked->rules[!side][i].rule->mark ?: "", at->rule->mark);
        if (!matched)
            return at->rule;
    }
    return NULL;
}

static void note_change(struct comparison *comparison, struct change change, struct witness witness)
{
    struct change *found = NULL;

    vec_foreach(known, &comparison->changes)
        if (known->direction == change.direction && streq(known->subject, change.subject) &&
            streq(known->before, change.before) && streq(known->after, change.after) &&
            known->cause.rule == change.cause.rule)
            found = known;
    found = found ?: vec_push(comparison->arena, &comparison->changes, change);
    found->conditional &= change.conditional;
    if (!witness.describe || found->has_more ||
        (comparison->examples_suffice && found->examples.count))
        return;

    const char *example = witness.describe(comparison->arena, witness.data);
    vec_foreach(known, &found->examples) {
        const char *rest = after_prefix(example, *known);

        if ((rest && (!*rest || *rest == '/' || ends_with(*known, "/"))) ||
            after_prefix(example, NOWHERE))
            return;
    }
    found->has_more = found->examples.count == MAX_EXAMPLES;
    if (!found->has_more)
        vec_push(comparison->arena, &found->examples, example);
}

void note_too_large(struct comparison *comparison, enum op op)
{
    note_change(comparison,
                (struct change){WIDER, op_names[op], "unknown", .after = "too large to compare"},
                (struct witness){});
}

static enum op op_of(u32 question)
{
    if (question == ASK_RUN)
        return OP_EXEC;
    if (question == ASK_CONNECT_LOCAL)
        return OP_CONNECT;
    return question < OP_COUNT ? question : OP_LISTEN;
}

static const char *outcome_text(struct arena *arena, struct outcome outcome,
                                const struct rule *marker)
{
    return arena_printf(arena, "%s by %s%s%s", verdict_names[outcome.verdict],
                        outcome.rule ? whole_rules_name(arena, outcome.rule) : "default",
                        marker ? ", marking " : "", marker ? marker->mark : "");
}

/* The strictest rule decides, so the stricter side's cannot have applied on the other. */
static void find_cause(const struct posed *asked, u32 truths, int stricter,
                       struct origin_of_change *cause)
{
    const int side = cause->side = cause->deciders[stricter] ? stricter : !stricter;

    cause->rule = cause->deciders[side];
    /* Built-in rules follow wherever the author allows more. */
    for (size_t i = 0; side != stricter && i < asked->rule_count[side]; i++)
        if (cause->rule && rule_is_built_in(cause->rule) && holds(&asked->rules[side][i], truths) &&
            !rule_is_built_in(asked->rules[side][i].rule))
            cause->rule = asked->rules[side][i].rule;
}

static bool compare_under(struct comparison *comparison, const struct posed *asked, u32 truths,
                          struct witness witness)
{
    const struct outcome before = outcome_of(comparison, asked, 0, truths),
                         after = outcome_of(comparison, asked, 1, truths);
    const bool passes = before.verdict != VERDICT_DENY && after.verdict != VERDICT_DENY;
    const struct rule *lost = passes ? marker_only_of(asked, 0, truths) : NULL,
                      *gained = passes ? marker_only_of(asked, 1, truths) : NULL;

    if (before.verdict == after.verdict && !lost && !gained)
        return false;

    struct change change = {after.verdict < before.verdict || lost ? WIDER : NARROWER,
                            op_names[op_of(asked->question)],
                            outcome_text(comparison->arena, before, lost),
                            outcome_text(comparison->arena, after, gained),
                            .conditional = (before.rule && rule_is_conditional(before.rule)) ||
                                           (after.rule && rule_is_conditional(after.rule)),
                            .cause = {true, question_kind(asked->question), lost ?: gained, !lost,
                                      .deciders = {before.rule, after.rule}}};
    change.cause.is_mark = lost || before.verdict == after.verdict;
    if (!change.cause.is_mark)
        find_cause(asked, truths, after.verdict > before.verdict, &change.cause);
    note_change(comparison, change, witness);
    return true;
}

bool compare_verdicts(struct comparison *comparison, u32 question,
                      const struct matches matches[static SIDES], struct witness witness)
{
    struct posed asked; /* too large to clear for each probe */
    bool differs = false;

    asked.question = question;
    asked.atom_count = asked.too_many_atoms = 0;
    if (!gather(comparison, 0, &matches[0], &asked) || !gather(comparison, 1, &matches[1], &asked))
        return false;
    if (asked.too_many_atoms)
        note_too_large(comparison, op_of(question));
    for (u32 truths = 0; truths < 1U << asked.atom_count && !asked.too_many_atoms; truths++)
        differs |=
            is_possible(&asked, truths) && compare_under(comparison, &asked, truths, witness);
    return differs;
}

static const char *limit_text(struct arena *arena, enum resource resource, u64 value)
{
    auto_buf struct buf text = {};

    put_limit(&text, resource, value);
    return value ? arena_text(arena, &text) : "none";
}

void note_setting(struct comparison *comparison, bool wider, const char *subject,
                  const char *before, const char *after)
{
    vec_push(comparison->arena, &comparison->changes,
             (struct change){wider ? WIDER : NARROWER, subject, before, .after = after});
}

/* WORDS are for the stricter setting, and the laxer. */
static void compare_switch(struct comparison *comparison, const char *subject,
                           const char *const words[static 2], bool was_lax, bool is_lax)
{
    if (was_lax != is_lax)
        note_setting(comparison, is_lax, subject, words[was_lax], words[is_lax]);
}

/* What a rule's key gives up, where the rule of that name did not before. */
static void compare_rule_keys(struct comparison *comparison, const struct rule *before,
                              const struct rule *after)
{
    static const char *const flags[] = {"false", "true"}, *const sharing[] = {"private", "shared"};
    struct arena *arena = comparison->arena;

    compare_switch(comparison, arena_printf(arena, "%s.review", after->name), flags, before->review,
                   after->review);
    compare_switch(comparison, arena_printf(arena, "%s.together", after->name), flags,
                   before->together, after->together);
    compare_switch(comparison, arena_printf(arena, "%s.offer", after->name), flags, before->offers,
                   after->offers);
    compare_switch(comparison, after->name, sharing, !before->privacy, !after->privacy);
}

static void compare_run_settings(struct comparison *comparison, const struct policy *before,
                                 const struct policy *after)
{
    static const char *const variables[] = {"fewer variables", "more variables"};

    compare_switch(comparison, "environment.withhold", (const char *[]){variables[1], variables[0]},
                   false, !contains_all(&after->withheld, &before->withheld));
    compare_switch(comparison, "environment.pass", variables, false,
                   before->withheld.count && !contains_all(&before->passed, &after->passed));
    vec_foreach(old, &before->rules)
        vec_foreach(rule, &after->rules)
            if (streq(old->name, rule->name) &&
                (old->action == VERDICT_ALLOW) == (rule->action == VERDICT_ALLOW))
                compare_rule_keys(comparison, old, rule);
}

static void compare_settings(struct comparison *comparison, const struct policy *before,
                             const struct policy *after)
{
    static const char *const modes[] = {"enforce", "audit"}, *const flags[] = {"true", "false"};
    struct arena *arena = comparison->arena;

    compare_switch(comparison, "mode", modes, before->audit, after->audit);
    compare_switch(comparison, "nesting", (const char *[]){"false", "true"}, before->nesting,
                   after->nesting);
    compare_switch(comparison, "logging.reads", flags, !before->logs_reads, !after->logs_reads);
    compare_switch(comparison, "logging.prompts", flags, !before->logs_prompts,
                   !after->logs_prompts);
    compare_switch(comparison, "logging.lossless", flags, !before->lossless, !after->lossless);
    compare_switch(comparison, "artifacts", (const char *[]){"as they were", "fewer, or others"},
                   false, !keeps_artifacts(before, after));
    for (int i = 0; i < RESOURCE_COUNT; i++)
        if (before->limits[i] != after->limits[i])
            note_setting(comparison, after->limits[i] - 1 > before->limits[i] - 1,
                         arena_printf(arena, "limits.%s", resource_names[i]),
                         limit_text(arena, i, before->limits[i]),
                         limit_text(arena, i, after->limits[i]));
}

static void compare_kind(struct comparison *comparison, enum kind kind)
{
    if (kind == KIND_FILE && !compare_paths(comparison, SUBJECT_FILE))
        compare_files_as_written(comparison);
    if (kind == KIND_EXEC)
        compare_commands(comparison);
    if (kind == KIND_NET)
        compare_destinations(comparison);
    if (kind == KIND_NET && !compare_paths(comparison, SUBJECT_NET))
        note_too_large(comparison, OP_CONNECT);
}

changes policy_diff_of_kind(struct arena *arena, const struct checked_policy *before,
                            const struct checked_policy *after, enum kind kind)
{
    struct comparison comparison = {.arena = arena, .sides = {before, after}};

    compare_kind(&comparison, kind);
    return comparison.changes;
}

changes policy_diff(struct arena *arena, const struct checked_policy *before,
                    const struct checked_policy *after)
{
    struct comparison comparison = {.arena = arena, .sides = {before, after}};

    if (streq(policy_to_text(arena, before->policy), policy_to_text(arena, after->policy)))
        return comparison.changes;
    compare_settings(&comparison, before->policy, after->policy);
    compare_run_settings(&comparison, before->policy, after->policy);
    compare_tools(&comparison);
    for (int kind = 0; kind < KIND_COUNT; kind++)
        compare_kind(&comparison, kind);
    return comparison.changes;
}
