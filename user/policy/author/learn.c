// SPDX-License-Identifier: Apache-2.0
#include "policy/author/learn.h"

#include "base/text.h"
#include "base/time.h"
#include "policy/author/generalise.h"
#include "policy/lang/words.h"
#include "policy/resolve/file_tree.h"

#define FLAGGED "NOT LEARNED: "
/* Linux's default range, from which a listener that names no port gets one. */
#define FIRST_CHOSEN_PORT 32768
#define LAST_CHOSEN_PORT 60999
#define DISCARD_PORT 9

void learner_done(struct learner *learner)
{
    draft_done(&learner->draft);
    interner_done(&learner->seen);
}

/* Undoes put_shell_word(), for each word. */
static strings words_of(struct arena *arena, const char *command)
{
    char *end = arena_alloc(arena, strlen(command) + 1);
    strings words = {};

    vec_push(arena, &words, end);
    for (bool quoted = false; *command; command++) {
        if (*command == '\'')
            quoted = !quoted;
        else if (*command == ' ' && !quoted)
            vec_push(arena, &words, ++end);
        else
            *end++ = *(command += !quoted && *command == '\\' && command[1]);
    }
    return words;
}

/* As the program that was seen to make the call. One that cannot be explained counts as allowed. */
static u32 ruling_on(const struct checked_policy *policy, const struct observation *call)
{
    auto_context struct context scratch = {};
    struct inquiry inquiry = policy->inquiry;
    struct finding finding;

    inquiry.context = &scratch;
    inquiry.caller.program = call->program;
    return explain(&inquiry, call->op, &call->target, &finding)
               ? RULING(VERDICT_ALLOW, RULE_DEFAULT)
               : finding.ruling;
}

static bool lacks_a_rule(u32 ruling)
{
    return RULING_VERDICT(ruling) != VERDICT_ALLOW && RULING_RULE(ruling) == RULE_DEFAULT;
}

/* Returns whether a rule or the floor refuses the call, which no rule that allows would change. */
static bool note_refusal(struct learner *learner, const struct checked_policy *policy,
                         const struct observation *call, u32 ruling)
{
    const struct rule *rule = ruling_rule(policy->compiled, ruling);
    const char *op = op_names[call->op], *target = call->target.items[0];

    if (RULING_VERDICT(ruling) == VERDICT_ALLOW || lacks_a_rule(ruling))
        return false;
    if (!rule)
        draft_note(&learner->draft, FLAGGED "%s %s: %s", op, target,
                   ruling_name(policy->compiled, ruling));
    else if (!rule->quiet)
        draft_note(&learner->draft, FLAGGED "%s %s (rule %s). %s", op, target, rule->name,
                   rule->message ?: "");
    return true;
}

/* It is judged afresh, since the log's own policy may have allowed a secret. */
static bool is_learnable(struct learner *learner, const struct observation *call)
{
    const u32 ruling = ruling_on(learner->existing, call);

    return !note_refusal(learner, learner->existing, call, ruling) && lacks_a_rule(ruling) &&
           (learner->base == learner->existing ||
            !note_refusal(learner, learner->base, call, ruling_on(learner->base, call)));
}

static void observe(struct learner *learner, const json_t *record, enum op op, const char *target)
{
    const char *program = json_optional(json_object_get(record, "process"), "exe");
    struct arena *arena = learner->draft.arena;
    const u32 count = learner->seen.count;
    auto_buf struct buf key = {};

    buf_printf(&key, "%d %s", op, target);
    if (!*target || intern(&learner->seen, key.data, key.size) != count)
        return;

    struct observation call = {op, {}, program ? from_lossless(arena, program) : NULL};
    if (op == OP_EXEC)
        call.target = words_of(arena, from_lossless(arena, target));
    else
        vec_push(arena, &call.target, from_lossless(arena, target));
    if (is_learnable(learner, &call))
        vec_push(arena, &learner->observations, call);
}

static struct shaper shaper_of(const struct learner *learner)
{
    return (struct shaper){learner->draft.arena, learner->base->inquiry.environment,
                           learner->started_ns};
}

/* Outside the workspace, each path that may be written is a project of its own, and a folder can be
 * renamed only within one. */
static void observe_move(struct learner *learner, const json_t *record, const char *from,
                         const char *to)
{
    const struct shaper shaper = shaper_of(learner);
    struct stat status;

    observe(learner, record, OP_DELETE, from);
    observe(learner, record, OP_WRITE, to);
    if (*from == '/' && *to == '/' && !is_within(to, shaper.environment->workspace) &&
        lstat(to, &status) == 0 && S_ISDIR(status.st_mode))
        observe(learner, record, OP_WRITE, common_folder(&shaper, from, to) ?: "");
}

/* Rules that were learned before keep their names. */
static const char *free_name(const struct learner *learner, const char *rule)
{
    const struct policy *existing = learner->existing->policy;
    const char *name = rule;

    for (size_t i = 0, number = 2; i < existing->rules.count; i++) {
        if (streq(existing->rules.items[i].name, name)) {
            name = arena_printf(learner->draft.arena, "%s-%zu", rule, number++);
            i = -1;
        }
    }
    return name;
}

static void add(struct learner *learner, const char *rule, const char *key, const char *pattern)
{
    draft_add(&learner->draft, free_name(learner, rule), VERDICT_ALLOW, key, pattern);
}

/* Where a host's requests all pass, allowing one of them would deny the rest. */
static void observe_request(struct learner *learner, const json_t *record, const char *target)
{
    const char *pattern = pattern_of_request(learner->draft.arena, target);
    const struct observation call = {
        OP_HTTP, {&target, 1, 0}, json_optional(json_object_get(record, "process"), "exe")};

    if (is_learnable(learner, &call))
        add(learner, "requests", "http", pattern);
}

void learner_observe(struct learner *learner, const json_t *record)
{
    const char *type = json_text(record, "type"), *rule = json_text(record, "rule"),
               *target = json_text(record, "target");
    const int op = find_word(json_text(record, "op"), op_names);
    const bool enforced = !json_is_false(json_object_get(record, "enforced"));

    if (!learner->started_ns && json_optional(record, "agent"))
        (void)parse_time(json_text(record, "time"), &learner->started_ns);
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
        add(learner, "tools", "tool", as_literal(learner->draft.arena, target));
    } else if (op == OP_MODEL) {
        /* Where every model passes, allowing one would deny the rest. */
        if (!streq(json_text(record, "verdict"), "allow"))
            add(learner, "models", "model", as_literal(learner->draft.arena, target));
    } else if (op == OP_HTTP) {
        observe_request(learner, record, target);
    } else if (op != OP_SYSTEM) {
        observe(learner, record, op, target);
        if (json_optional(record, "renamed_from"))
            observe_move(learner, record, json_text(record, "renamed_from"), target);
        if (json_optional(record, "renamed_to"))
            observe_move(learner, record, target, json_text(record, "renamed_to"));
        /* A link may gain no right, so its source needs as many. */
        observe(learner, record, OP_WRITE, json_text(record, "link_to"));
    }
}

static strings targets_of(const struct learner *learner, u32 ops)
{
    strings targets = {};

    vec_foreach(observation, &learner->observations)
        if (ops >> observation->op & 1)
            vec_push(learner->draft.arena, &targets, observation->target.items[0]);
    return targets;
}

static void add_all(struct learner *learner, const char *rule, enum op op, strings texts)
{
    vec_foreach(pattern, &texts)
        add(learner, rule, op_names[op], *pattern);
}

static bool is_covered(const char *pattern, const strings *others)
{
    vec_foreach(other, others) {
        const char *rest = after_prefix(pattern, *other);

        if (rest && (!*rest || *rest == '/' || ends_with(*other, "/")))
            return true;
    }
    return false;
}

/* Names there cannot be foreseen, so the work gets the whole folder: but one of its own, in which
 * there is nobody else's file. Returns their patterns. */
static strings learn_temporary(struct learner *learner, const strings *changed)
{
    const struct shaper shaper = shaper_of(learner);
    const strings folders = generalise_temporary(&shaper, changed);
    const char *name = free_name(learner, "temporary-files");

    if (folders.count)
        draft_append(&learner->draft,
                     json_pack("{ss ss ss}", "name", name, "action", "allow", "private", "all"));
    add_all(learner, name, OP_WRITE, folders);
    return folders;
}

static void learn_files(struct learner *learner)
{
    const struct shaper shaper = shaper_of(learner);
    const strings read = targets_of(learner, 1 << OP_READ),
                  changed = targets_of(learner, 1 << OP_WRITE | 1 << OP_DELETE),
                  run = targets_of(learner, 1 << OP_EXEC);
    const strings written = generalise_written(&shaper, &changed),
                  readable = generalise_read(&shaper, &read, &changed),
                  run_in = generalise_temporary(&shaper, &run);

    vec_foreach(pattern, &readable)
        if (!is_covered(*pattern, &written))
            add(learner, "inputs", "read", *pattern);
    add_all(learner, "outputs", OP_WRITE, written);
    add_all(learner, "programs", OP_EXEC, generalise_programs(&shaper, &run));

    const strings own = learn_temporary(learner, &changed);
    vec_foreach(folder, &run_in)
        if (lists_text(&own, *folder))
            add(learner, "programs", "exec", *folder);
}

static const char *destination_pattern(struct arena *arena, enum op op, const char *target)
{
    const char *socket = after_prefix(target, "unix:"), *colon = strrchr(target, ':');
    u64 port = 0;

    if (socket)
        return arena_printf(arena, "unix:%s", as_literal(arena, socket));
    if (op == OP_LISTEN && colon && parse_number(colon + 1, LAST_CHOSEN_PORT, &port) == 0 &&
        port >= FIRST_CHOSEN_PORT)
        return arena_printf(arena, "%.*s:%d-%d", (int)(colon - target), target, FIRST_CHOSEN_PORT,
                            LAST_CHOSEN_PORT);
    return target;
}

static void learn_network(struct learner *learner)
{
    vec_foreach(call, &learner->observations)
        if (call->op == OP_CONNECT || call->op == OP_LISTEN)
            add(learner, "network", op_names[call->op],
                destination_pattern(learner->draft.arena, call->op, call->target.items[0]));
}

/* An exception for what is within one folder would take a deeper folder from the same rule. */
static void allow_folder_alone(struct learner *learner, enum op op, const char *path)
{
    struct arena *arena = learner->draft.arena;
    const char *pattern =
        abbreviate(arena, learner->base->inquiry.environment, as_literal(arena, path));
    const char *slash = ends_with(pattern, "/") ? "" : "/";
    int depth = 0;

    for (const char *at = path; *at; at++)
        depth += at[0] == '/' && at[1];

    const char *rule = arena_printf(arena, "folders-at-depth-%d", depth);
    add(learner, rule, op_names[op], arena_printf(arena, "%s%s", pattern, slash));
    add(learner, rule, "except", arena_printf(arena, "%s%s*", pattern, slash));
}

/* The narrowest rule for a call that the patterns for many have left out. */
static void allow_alone(struct learner *learner, const struct observation *call)
{
    struct arena *arena = learner->draft.arena;
    const char *target = call->target.items[0];
    struct stat status;

    if (call->op == OP_RESOLVE) {
        add(learner, "lookups", "connect", arena_printf(arena, "%s:%d", target, DISCARD_PORT));
        draft_note(
            &learner->draft,
            "A name may be looked up only if some port is allowed, so \"lookups\" has port %d.",
            DISCARD_PORT);
    } else if (*target == '/' && lstat(target, &status) == 0 && S_ISDIR(status.st_mode)) {
        allow_folder_alone(learner, call->op, target);
    } else if (*target == '/') {
        add(learner, "others", op_names[call->op], as_literal(arena, target));
    }
}

bool learner_conclude(struct learner *learner, struct context *context)
{
    const struct environment *environment = learner->base->inquiry.environment;
    auto_context struct context first = {};
    struct checked_policy learned;

    learn_files(learner);
    learn_network(learner);
    if (compile_draft(&first, &learner->draft, environment, &learned))
        vec_foreach(call, &learner->observations)
            if (lacks_a_rule(ruling_on(&learned, call)))
                allow_alone(learner, call);
    if (!compile_draft(context, &learner->draft, environment, &learned))
        return false;
    vec_foreach(call, &learner->observations) {
        const u32 ruling = ruling_on(&learned, call);

        if (!note_refusal(learner, &learned, call, ruling) && lacks_a_rule(ruling))
            draft_note(&learner->draft, FLAGGED "%s %s, for which no rule was found",
                       op_names[call->op], call->target.items[0]);
    }
    return true;
}
