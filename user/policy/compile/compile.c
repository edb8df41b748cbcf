// SPDX-License-Identifier: Apache-2.0
#include "policy/compile/compile.h"

#include "base/sha256.h"
#include "base/text.h"
#include "policy/compile/compiler.h"
#include "policy/compile/seals.h"
#include "policy/compile/spellings.h"
#include "policy/lang/http_rules.h"
#include "policy/lang/words.h"

#include <strings.h>

/* Steps of the subset construction: a few seconds' worth, and ample for tables within the limit. */
#define MAX_EFFORT 400000000
/* Beyond this many cells, and as many for each node, file patterns have multiplied the states. */
#define MODEST_CELLS 400000
#define MODEST_CELLS_PER_NODE 8

/* Whole patterns match fastest, so latches are for policies that need them. */
enum attempt {
    WHOLE_IF_MODEST,
    WITH_LATCHES,
    WHOLE,
    NO_ATTEMPT
};

static void compiler_done(struct compiler *compiler)
{
    for (int subject = 0; subject < SUBJECT_COUNT; subject++)
        for (int i = 0; i < AUTOMATA; i++)
            nfa_done(&compiler->nfas[subject][i]);
    interner_done(&compiler->lists);
    interner_done(&compiler->latches);
    interner_done(&compiler->starts);
    interner_done(&compiler->chain_keys);
}

void compile_path(struct compiler *compiler, enum subject subject, const struct pattern *pattern,
                  struct bits bits, const struct passage *passage)
{
    struct context *context = compiler->context;
    const char *text = pattern->text;

    if (streq(text, "*") || streq(text, "**")) {
        report(context, pattern->at, "\"%s\" is not a path; write \"/\" for everything", text);
        return;
    }
    if (text[0] != '/' && !after_prefix(text, "**/")) {
        report(context, pattern->at,
               "\"%s\" must start with /, ~/, ./, **/ or a variable; write "
               "\"./%s\" for the workspace's, or \"**/%s\" for any",
               text, text, text);
        return;
    }

    const strings paths = expand_braces(context, text, pattern->at);
    vec_foreach(path, &paths) {
        if (!check_path(context, *path, pattern->at))
            continue;
        if (subject == SUBJECT_FILE)
            add_file_path(compiler, *path, bits, passage);
        else
            add_path(&compiler->nfas[subject][automaton_for(*path)], *path, bits, passage);
    }
}

bool compile_digest(struct compiler *compiler, enum subject subject, const char *text,
                    struct position at, u32 bit)
{
    struct nfa *nfa = &compiler->nfas[subject][ANCHORED];
    u8 key[1 + SHA256_BYTES] = {KEY_DIGEST};

    if (strncasecmp(text, "sha256:", 7) != 0)
        return false;
    if (strlen(text + 7) != SHA256_HEX || parse_hex(text + 7, key + 1, SHA256_BYTES) < 0)
        report(compiler->context, at, "\"%s\" needs 64 hexadecimal digits", text);
    nfa_accept(nfa, nfa_follow_bytes(nfa, 0, key, sizeof(key)), bit);
    compiler->header.flags |= TABLE_DIGESTS;
    return true;
}

/* The operations that a pattern covers: allowing one allows the lesser, and refusing one refuses
 * the greater. */
static struct bits file_bits(enum op op, enum verdict action, u32 number, enum op greatest)
{
    struct bits bits = {};

    for (u32 other = OP_READ; other <= greatest; other++)
        if (other == op || (action == VERDICT_ALLOW ? op == OP_WRITE : other > op))
            bits.items[bits.count++] = set_bit(SET_READ + other, number);
    return bits;
}

static void compile_caseless(struct compiler *compiler, const struct pattern *pattern,
                             struct bits bits, const struct passage *passage)
{
    const strings spellings = in_any_case(compiler->context, &compiler->policy->caseless, pattern);

    vec_foreach(path, &spellings)
        add_file_path(compiler, *path, bits, passage);
}

static void compile_file_rule(struct compiler *compiler, const struct rule *rule, u32 number)
{
    const bool allows = rule->action == VERDICT_ALLOW;
    const struct passage passage = {set_bit(SET_PASSES, number), allows, !allows, rule->review};
    /* A review is of what a file will say, and one that is deleted says nothing. */
    const enum op greatest = rule->review ? OP_WRITE : OP_DELETE;

    set_rule(compiler->header.reviewed, number, rule->review);
    set_rule(compiler->header.together, number, rule->together);
    compiler->header.flags |= rule->review || rule->together ? TABLE_ASKING : 0;
    for (int op = OP_READ; op <= OP_DELETE; op++) {
        const struct bits bits = file_bits(op, rule->action, number, greatest);

        vec_foreach(pattern, &rule->covers[op]) {
            note_origin(compiler, pattern);
            compile_path(compiler, SUBJECT_FILE, pattern, bits, &passage);
            if (!allows && !compiler->context->errors)
                compile_caseless(compiler, pattern, bits, &passage);
        }
    }
    vec_foreach(pattern, &rule->except[KIND_FILE]) {
        note_origin(compiler, pattern);
        compile_path(compiler, SUBJECT_FILE, pattern, one_bit(set_bit(SET_EXCEPT, number)), NULL);
    }
}

static void compile_exec_rule(struct compiler *compiler, const struct rule *rule, u32 number)
{
    vec_foreach(pattern, &rule->covers[OP_EXEC])
        compile_command(compiler, rule, number, pattern, false);
    vec_foreach(pattern, &rule->except[KIND_EXEC])
        compile_command(compiler, rule, number, pattern, true);
}

static void compile_net_rule(struct compiler *compiler, const struct rule *rule, u32 number)
{
    vec_foreach(pattern, &rule->covers[OP_CONNECT])
        compile_destination(compiler, rule, number, pattern, SET_CONNECT);
    vec_foreach(pattern, &rule->covers[OP_LISTEN])
        compile_destination(compiler, rule, number, pattern, SET_LISTEN);
    vec_foreach(pattern, &rule->except[KIND_NET])
        compile_destination(compiler, rule, number, pattern, SET_EXCEPT);
}

static void compile_user(struct compiler *compiler, const struct pattern *user, u32 bit)
{
    struct nfa *nfa = &compiler->nfas[SUBJECT_CALLER][ANCHORED];
    u64 number = 0;

    if (parse_number(user->text, 0xfffffffe, &number) < 0)
        report(compiler->context, user->at, "there is no user \"%s\"", user->text);

    const u32 uid = number;
    nfa_accept(nfa, nfa_follow_bytes(nfa, nfa_follow(nfa, 0, KEY_USER), &uid, sizeof(uid)), bit);
}

static void compile_committed(struct compiler *compiler, u32 bit)
{
    struct nfa *nfa = &compiler->nfas[SUBJECT_CALLER][ANCHORED];

    vec_foreach(version, &compiler->policy->committed)
        nfa_accept(
            nfa, nfa_follow_bytes(nfa, nfa_follow(nfa, 0, KEY_VERSION), version, sizeof(*version)),
            bit);
}

/* FIRST is WHEN_PROGRAM or UNLESS_PROGRAM; the set for users follows it. */
static void compile_condition(struct compiler *compiler, const struct condition *condition,
                              enum kind kind, u32 number, enum caller_set first)
{
    static const u32 flags[] = {[FILE_NOT_PUBLIC] = TABLE_NOT_PUBLIC,
                                [FILE_FOREIGN] = TABLE_FOREIGN,
                                [FILE_OWN] = TABLE_OWN};
    struct rule_masks *masks = &compiler->header.rules[kind];
    const u32 bit = set_bit(kind * CALLER_SETS + first, number);
    const u32 users_bit = set_bit(kind * CALLER_SETS + first + 1, number);
    /* It takes the place of a condition on the user. */
    const u8 key = file_key(condition);
    struct nfa *nfa = &compiler->nfas[SUBJECT_CALLER][ANCHORED];

    set_rule(masks->has[first], number, condition->programs.count);
    set_rule(masks->has[first + 1], number, condition->users.count || key);
    compiler->header.caller_kinds |= (condition->programs.count || condition->users.count || key)
                                     << kind;
    if (key) {
        compiler->header.flags |= flags[condition->file];
        nfa_accept(nfa, nfa_follow(nfa, 0, key), users_bit);
    }
    if (key == KEY_OWN)
        compile_committed(compiler, users_bit);
    vec_foreach(program, &condition->programs) {
        note_origin(compiler, program);
        if (compile_digest(compiler, SUBJECT_CALLER, program->text, program->at, bit))
            set_rule(masks->by_digest, number, true);
        else
            compile_path(compiler, SUBJECT_CALLER, program, one_bit(bit), NULL);
    }
    vec_foreach(user, &condition->users)
        compile_user(compiler, user, users_bit);
}

static void compile_rule(struct compiler *compiler, const struct rule *rule, enum kind kind,
                         u32 number)
{
    static void (*const compile_patterns[KIND_COUNT])(struct compiler *, const struct rule *,
                                                      u32) = {compile_file_rule, compile_exec_rule,
                                                              compile_net_rule};
    struct rule_masks *masks = &compiler->header.rules[kind];

    if (rule_is_for_agent(compiler->policy, rule))
        compile_patterns[kind](compiler, rule, number);
    compile_condition(compiler, &rule->when, kind, number, WHEN_PROGRAM);
    compile_condition(compiler, &rule->unless, kind, number, UNLESS_PROGRAM);
    set_rule(masks->action[rule->action], number, true);
    compile_history(compiler, rule, kind, number);
    set_rule(masks->conditional, number, rule_is_conditional(rule));
    compiler->header.conditional_kinds |= rule_is_conditional(rule) << kind;
    set_rule(masks->plain, number,
             rule->action == VERDICT_ALLOW && !rule->except[kind].count &&
                 !rule_is_conditional(rule) && !rule->mark);
    if (number / 64 >= compiler->header.rule_words)
        compiler->header.rule_words++;
}

static void compile_kind(struct compiler *compiler, enum kind kind, struct compiled *compiled)
{
    static const char *const kind_names[KIND_COUNT] = {"file", "exec", "network"};
    struct arena *arena = &compiler->context->arena;
    VEC(const struct rule *) rules = {};
    u32 number = FLOOR_RULES;

    vec_foreach(rule, &compiler->policy->rules)
        if (rule_has_kind(rule, kind))
            vec_push(arena, &rules, rule);
    vec_foreach(rule, &compiled->http->rules)
        if (kind == KIND_NET && rule->source->action == VERDICT_ALLOW)
            vec_push(arena, &rules, connections_for(arena, rule));
    vec_foreach(rule, &rules) {
        if (number == FLOOR_RULES + MAX_RULES)
            report_limit(compiler->context, (*rule)->at, "over the limit of %d %s rules", MAX_RULES,
                         kind_names[kind]);
        if (compiler->context->exhausted)
            return;
        compiled->rules[kind][number] = *rule;
        compile_rule(compiler, *rule, kind, number++);
    }
}

static void compile_floor_paths(struct compiler *compiler, const strings *paths, enum floor number,
                                enum op op)
{
    const struct passage passage = {set_bit(SET_PASSES, number), true, true, false};
    const struct bits bits = file_bits(op, VERDICT_DENY, number, OP_DELETE);

    vec_foreach(path, paths) {
        set_rule(compiler->header.rules[KIND_FILE].action[VERDICT_DENY], number, true);
        add_file_path(compiler, *path, bits, &passage);
        compile_caseless(compiler, &(struct pattern){*path, {compiler->policy->source, 0, 0}}, bits,
                         &passage);
    }
}

static void finish_header(struct compiler *compiler)
{
    struct table_header *header = &compiler->header;

    for (int op = 0; op < RULE_OPS; op++)
        header->defaults[op] = policy_default(compiler->policy, op);
    header->flags |= compiler->policy->audit ? TABLE_AUDIT : 0;
    header->flags |= compiler->policy->nesting ? TABLE_NESTING : 0;
    header->flags |= compiler->policy->logs_reads ? TABLE_LOGS_READS : 0;
    header->flags |= compiler->policy->lossless && !compiler->policy->audit ? TABLE_LOSSLESS : 0;
    header->flags |= header->defaults[OP_CONNECT] == VERDICT_ALLOW ? TABLE_ALLOWS_UDP : 0;
    header->approval_ns = compiler->policy->approval_ns;
    header->lane_count = (compiler->next_bit + 63) / 64;
    for (u32 lane = 0; lane < header->lane_count; lane++) {
        const chain_list *chains = &compiler->chains[lane];

        chains->items[chains->count - 1] |= LIST_END;
        header->lanes[lane].chains =
            intern(&compiler->lists, chains->items, chains->count * sizeof(u64)) + 1;
    }
}

/* Returns the attempt to make next, should this one have given no tables. */
static enum attempt build_tables(struct compiler *compiler, enum attempt attempt,
                                 struct tables *ret)
{
    const struct nfa *files = compiler->nfas[SUBJECT_FILE];
    const s64 all = MAX_TABLE_BYTES / sizeof(u64),
              modest = MODEST_CELLS + MODEST_CELLS_PER_NODE * (s64)(files[ANCHORED].nodes.count +
                                                                    files[FLOATING].nodes.count);
    const s64 withheld = attempt == WHOLE_IF_MODEST && modest < all ? all - modest : 0;
    struct dfa dfas[SUBJECT_COUNT][AUTOMATA] = {};
    struct dfa_budget budget = {all - withheld, MAX_EFFORT, false};
    bool fits = true, files_fit = false;

    if (compiler->latches.count > MAX_LATCHES)
        return WHOLE;
    for (int subject = 0; subject < SUBJECT_COUNT && fits; subject++) {
        for (int i = 0; i < AUTOMATA && fits; i++)
            fits = dfa_build(&dfas[subject][i], &compiler->nfas[subject][i], &compiler->lists,
                             &budget);
        budget.cells += subject == SUBJECT_FILE ? withheld : 0;
        files_fit |= fits;
    }
    if (fits)
        (void)pack_tables(&compiler->context->arena, &compiler->header, dfas, &compiler->lists,
                          ret);
    for (int subject = 0; subject < SUBJECT_COUNT; subject++)
        for (int i = 0; i < AUTOMATA; i++)
            arena_done(&dfas[subject][i].arena);
    if (attempt == WHOLE_IF_MODEST && !files_fit)
        return WITH_LATCHES;
    return budget.has_long_list ? WHOLE : NO_ATTEMPT;
}

static void number_tool_rules(struct context *context, const struct policy *policy,
                              struct compiled *compiled)
{
    size_t count = 0;

    compiled->policy = policy;
    vec_foreach(rule, &policy->rules) {
        if (rule_is_for_gates(rule) && count == MAX_RULES)
            report_limit(context, rule->at, "over the limit of %d rules for tools and http",
                         MAX_RULES);
        else if (rule_is_for_gates(rule))
            compiled->rules[KIND_TOOL][FLOOR_RULES + count++] = rule;
    }
}

static void check_summary(struct context *context, const struct policy *policy)
{
    CLEANUP(compiler_done) struct compiler unused = {.context = context, .policy = policy};

    vec_foreach(pattern, &policy->summarised)
        compile_path(&unused, SUBJECT_FILE, pattern, one_bit(0), NULL);
}

static void compile_floor(struct compiler *compiler, const struct floor_paths *floor)
{
    const struct policy *policy = compiler->policy;

    note_origin(compiler, NULL);
    if (floor) {
        compile_floor_paths(compiler, &floor->hidden, FLOOR_AGBPF, OP_READ);
        compile_floor_paths(compiler, &floor->fixed, FLOOR_AGBPF, OP_WRITE);
        compile_floor_paths(compiler, &floor->resolver, FLOOR_RESOLVER, OP_WRITE);
    }
    compile_floor_paths(compiler, &policy->hidden, FLOOR_AGBPF, OP_READ);
    compile_floor_paths(compiler, &policy->fixed, FLOOR_AGBPF, OP_WRITE);
    vec_foreach(artifact, &policy->artifacts)
        if (artifact->path[0] == '/')
            compile_floor_paths(
                compiler,
                &(strings){(const char *[]){as_literal(&compiler->context->arena, artifact->path)},
                           1, 0},
                FLOOR_ARTIFACT, OP_WRITE);
}

static const struct compiled *compile_by(enum attempt attempt, struct context *context,
                                         const struct policy *policy,
                                         const struct floor_paths *floor)
{
    CLEANUP(compiler_done)
    struct compiler compiler = {.context = context,
                                .policy = policy,
                                .header.rule_words = 1,
                                .cuts = attempt == WITH_LATCHES};
    struct compiled *compiled = arena_new(&context->arena, struct compiled, 1);

    context->patterns = 0;
    compiled->http = http_policy_of(context, policy);
    for (int kind = 0; kind < KIND_COUNT; kind++)
        compile_kind(&compiler, kind, compiled);
    number_tool_rules(context, policy, compiled);
    check_summary(context, policy);
    if (context->errors)
        return NULL;
    compile_floor(&compiler, floor);
    vec_foreach(site, &compiled->http->covered)
        compile_coverage(&compiler, site);
    finish_header(&compiler);
    compiled->has_latches = compiler.latches.count;

    const enum attempt next = build_tables(&compiler, attempt, &compiled->tables);
    if (compiled->tables.pages && append_seals(&context->arena, policy, &compiled->tables))
        return compiled;
    if (next != NO_ATTEMPT)
        return compile_by(next, context, policy, floor);
    report_cost(&compiler);
    return NULL;
}

/* Resolving writes these paths, but a client may have written anything. */
static bool status_is_sound(struct context *context, const struct policy *policy)
{
    const strings *lists[] = {&policy->fixed, &policy->hidden, &policy->caseless};

    for (size_t i = 0; i < COUNT_OF(lists); i++)
        vec_foreach(path, lists[i])
            (void)check_path(context, *path, (struct position){.file = policy->source});
    return !context->errors;
}

const struct compiled *policy_compile(struct context *context, const struct policy *policy,
                                      const struct floor_paths *floor)
{
    if (!context->errors && !status_is_sound(context, policy))
        return NULL;
    return compile_by(WHOLE_IF_MODEST, context, policy, floor);
}

const struct compiled *compile_with_latches(struct context *context, const struct policy *policy)
{
    return compile_by(WITH_LATCHES, context, policy, NULL);
}

const struct compiled *compile_quietly(struct context *context, const struct policy *policy)
{
    struct context quiet = {.arena = context->arena};
    const struct compiled *compiled = policy_compile(&quiet, policy, NULL);

    context->arena = quiet.arena;
    return compiled;
}

const struct compiled *compile_for_paths(struct context *context, const struct policy *policy)
{
    struct context quiet = {.arena = context->arena};
    const struct compiled *compiled = compile_with_latches(&quiet, policy);

    context->arena = quiet.arena;
    return compiled ?: compile_quietly(context, policy);
}
