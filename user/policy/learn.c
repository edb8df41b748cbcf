// SPDX-License-Identifier: Apache-2.0
#include "policy/learn.h"

#include "base/text.h"
#include "policy/generalise.h"
#include "policy/words.h"

#define FLAGGED "NOT LEARNED: "

void learner_done(struct learner *learner)
{
    draft_done(&learner->draft);
    interner_done(&learner->seen);
}

/* Undoes put_lossless(). */
static const char *raw_bytes(struct arena *arena, const char *text)
{
    char *bytes = arena_alloc(arena, strlen(text) + 1), *end = bytes;

    while (*text)
        *end++ = (char)(after_prefix(text, "\\x") ? take_byte(&text) : *text++);
    return bytes;
}

/* The first word of what put_shell_word() wrote. */
static const char *program_of(struct arena *arena, const char *command)
{
    char *word = arena_alloc(arena, strlen(command) + 1), *end = word;

    for (bool quoted = false; *command && (quoted || *command != ' '); command++) {
        if (*command == '\'')
            quoted = !quoted;
        else
            *end++ = *(command += !quoted && *command == '\\' && command[1]);
    }
    return word;
}

/* As the program that was seen to make the call. */
static bool can_explain(const struct checked_policy *policy, const struct observation *call,
                        struct finding *ret)
{
    struct inquiry inquiry = policy->inquiry;
    const char *target = call->target;

    inquiry.caller.program = call->program;
    return !explain(&inquiry, call->op, &(strings){&target, 1, 0}, ret);
}

/* It is judged afresh, since the log's own policy may have allowed a secret. */
static bool is_learnable(struct learner *learner, const struct observation *call)
{
    const char *op = op_names[call->op], *target = call->target;
    const struct checked_policy *base = learner->base;
    struct finding finding;

    if (!can_explain(base, call, &finding))
        return false;
    if (RULING_VERDICT(finding.ruling) == VERDICT_ALLOW)
        return false;

    const struct rule *rule = ruling_rule(base->compiled, finding.ruling);
    if (ruling_is_floor(finding.ruling))
        draft_note(&learner->draft, FLAGGED "%s %s: %s", op, target,
                   ruling_name(base->compiled, finding.ruling));
    else if (rule && !rule->quiet)
        draft_note(&learner->draft, FLAGGED "%s %s (rule %s). %s", op, target, rule->name,
                   rule->message ?: "");
    return RULING_RULE(finding.ruling) == RULE_DEFAULT;
}

static void observe(struct learner *learner, const json_t *record, enum op op, const char *member)
{
    const char *recorded = json_text(record, member),
               *program = json_optional(json_object_get(record, "process"), "exe");
    struct arena *arena = learner->draft.arena;
    const u32 count = learner->seen.count;
    auto_buf struct buf key = {};

    if (!*recorded)
        return;

    const char *raw = raw_bytes(arena, recorded),
               *target = op == OP_EXEC ? program_of(arena, raw) : raw;
    buf_printf(&key, "%d %s", op, target);
    if (intern(&learner->seen, key.data, key.size) == count) {
        const struct observation call = {op, target, program ? raw_bytes(arena, program) : NULL};

        if (is_learnable(learner, &call))
            vec_push(arena, &learner->observations, call);
    }
}

void learner_observe(struct learner *learner, const json_t *record)
{
    const char *type = json_text(record, "type"), *rule = json_text(record, "rule"),
               *target = json_text(record, "target");
    const int op = find_word(json_text(record, "op"), op_names);
    const bool enforced = !json_is_false(json_object_get(record, "enforced"));

    if (streq(type, "gap"))
        draft_note(&learner->draft, FLAGGED "%llu events that were lost (%s)",
                   json_count(record, "count"), json_text(record, "reason"));
    if (!streq(type, "decision") || op < 0 || json_flag(record, "quiet") ||
        (enforced && streq(json_text(record, "verdict"), "ask")))
        return;
    if (after_prefix(rule, "floor:")) {
        draft_note(&learner->draft, FLAGGED "%s %.200s: %s, which no policy lifts", op_names[op],
                   target, rule);
    } else if (streq(json_text(record, "reason"), "not-approved")) {
        draft_note(&learner->draft, FLAGGED "%s %.200s, which a person refused", op_names[op],
                   target);
    } else if (enforced && streq(json_text(record, "verdict"), "deny") && !streq(rule, "default")) {
        draft_note(&learner->draft, FLAGGED "%s %.200s, which the rule %s refused", op_names[op],
                   target, rule);
    } else if (op == OP_TOOL) {
        draft_add(&learner->draft, "tools", VERDICT_ALLOW, "tool",
                  as_literal(learner->draft.arena, target));
    } else if (op != OP_SYSTEM) {
        observe(learner, record, op, "target");
        observe(learner, record, OP_DELETE, "renamed_from");
        observe(learner, record, OP_WRITE, "renamed_to");
        /* A link may gain no right, so its source needs as many. */
        observe(learner, record, OP_WRITE, "link_to");
    }
}

static strings targets_of(const struct learner *learner, u32 ops)
{
    strings targets = {};

    vec_foreach(observation, &learner->observations)
        if (ops >> observation->op & 1)
            vec_push(learner->draft.arena, &targets, observation->target);
    return targets;
}

static void add_all(struct learner *learner, const char *rule, enum op op, strings texts)
{
    vec_foreach(pattern, &texts)
        draft_add(&learner->draft, rule, VERDICT_ALLOW, op_names[op], *pattern);
}

static bool is_covered(const char *pattern, const strings *others)
{
    vec_foreach(other, others) {
        const size_t size = strlen(*other) - ends_with(*other, "*");

        if (strncmp(pattern, *other, size) == 0 &&
            ((*other)[size] || (*other)[size - 1] == '/' || !pattern[size] || pattern[size] == '/'))
            return true;
    }
    return false;
}

static void learn_files(struct learner *learner)
{
    struct arena *arena = learner->draft.arena;
    const struct environment *environment = learner->base->inquiry.environment;
    const strings read = targets_of(learner, 1 << OP_READ),
                  changed = targets_of(learner, 1 << OP_WRITE | 1 << OP_DELETE),
                  run = targets_of(learner, 1 << OP_EXEC);
    const strings written = generalise_written(arena, environment, &changed),
                  readable = generalise_read(arena, environment, &read, &changed);

    vec_foreach(pattern, &readable)
        if (!is_covered(*pattern, &written))
            draft_add(&learner->draft, "inputs", VERDICT_ALLOW, "read", *pattern);
    add_all(learner, "outputs", OP_WRITE, written);
    add_all(learner, "programs", OP_EXEC, generalise_programs(arena, environment, &run));
}

static void learn_network(struct learner *learner)
{
    struct arena *arena = learner->draft.arena;

    vec_foreach(observation, &learner->observations) {
        const char *socket = after_prefix(observation->target, "unix:");

        if (observation->op == OP_CONNECT || observation->op == OP_LISTEN)
            draft_add(&learner->draft, "network", VERDICT_ALLOW, op_names[observation->op],
                      socket ? arena_printf(arena, "unix:%s", as_literal(arena, socket))
                             : observation->target);
    }
}

void learner_conclude(struct learner *learner)
{
    learn_files(learner);
    learn_network(learner);
}

void learner_verify(struct learner *learner, const struct checked_policy *learned)
{
    vec_foreach(observation, &learner->observations) {
        struct finding finding;

        if (can_explain(learned, observation, &finding) &&
            RULING_VERDICT(finding.ruling) != VERDICT_ALLOW)
            draft_note(&learner->draft, FLAGGED "%s %s: %s", op_names[observation->op],
                       observation->target,
                       observation->op == OP_RESOLVE ? "nothing connected to it"
                                                     : "a rule for it would allow much more");
    }
}
