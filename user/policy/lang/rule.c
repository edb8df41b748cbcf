// SPDX-License-Identifier: Apache-2.0
#include "policy/lang/rule.h"

#include "base/text.h"
#include "base/time.h"
#include "policy/lang/destination.h"
#include "policy/lang/http_rules.h"
#include "policy/lang/slips.h"
#include "policy/lang/tools.h"
#include "policy/lang/words.h"

#include <ctype.h>
#include <strings.h>

#define TOOL_FORM "SERVER/NAME, such as \"files/read_*\" or \"*/search\""
#define MODEL_FORM "PROVIDER/MODEL, such as \"anthropic/*haiku*\" or \"local/*\""
#define MAX_MESSAGE 1024

enum {
    KEY_RULE_NAME = RULE_OPS,
    KEY_ACTION,
    KEY_MESSAGE,
    KEY_EXCEPT,
    KEY_WHEN,
    KEY_UNLESS,
    KEY_QUIET,
    KEY_OVERRIDE,
    KEY_EXTEND,
    KEY_AFTER,
    KEY_MARK,
    KEY_TOOL,
    KEY_WHERE,
    KEY_REVIEW,
    KEY_TOGETHER,
    KEY_PRIVATE,
    KEY_SECRET,
    KEY_OFFER,
    KEY_HTTP,
    KEY_MODEL,
    RULE_KEYS,
};

static const char *const rule_keys[RULE_KEYS + 1] = {
    "read",   "write",  "delete",   "exec",    "connect",  "listen", "name",  "action", "message",
    "except", "when",   "unless",   "quiet",   "override", "extend", "after", "mark",   "tool",
    "where",  "review", "together", "private", "secret",   "offer",  "http",  "model",  NULL};

const char *read_name(struct context *context, const struct node *node, const char *what)
{
    const char *name = read_text(context, node, what);

    if (name && (!is_made_of(name, VARIABLE_CHARACTERS ".-") || strlen(name) > MAX_RULE_NAME))
        report(context, node->at,
               "%s \"%s\" must be 1 to %d letters, digits, dots, dashes or "
               "underscores",
               what, name, MAX_RULE_NAME);
    return name;
}

/* Commands lose their quotes here, so that later stages see one way of escaping. */
static void add_pattern(struct context *context, patterns *list, struct pattern pattern,
                        bool command)
{
    const char *line_end = pattern.text + span_without(pattern.text, "\n'\"");

    if (command && *line_end == '\n' && line_end[strspn(line_end, "\n ")])
        report_warning(context, pattern.at, "these lines are one command; " AS_A_LIST);
    if (command)
        pattern.text = normalise_command(context, &pattern);
    if (pattern.text)
        vec_push(&context->arena, list, pattern);
}

void read_patterns(struct context *context, const struct node *node, const char *what,
                   patterns *list, bool commands)
{
    const struct items items = read_items(&node);

    if (node && !items.count)
        report(context, node->at, "\"%s\" lists nothing, so it can match nothing%s", what,
               streq(node->text, "~") ? "; write \"~/\" for the home folder" : "");
    vec_foreach(item, &items) {
        /* As an alias for a list gives. In brackets, it is more likely a class that lacks quotes.
         */
        if ((*item)->type == NODE_LIST && (*item)->children.count > 1) {
            read_patterns(context, *item, what, list, commands);
            continue;
        }

        const char *text = read_text(context, *item, "a pattern");
        if (text)
            add_pattern(context, list, (struct pattern){text, (*item)->at}, commands);
    }
}

/* In a rule with several kinds of operation, an exception's form says which it is for. */
static u32 exception_kinds(const struct rule *rule, const char *text)
{
    struct destination destination = {};
    u32 kinds = 0, fitting = 0;

    for (int kind = 0; kind < KIND_COUNT; kind++)
        kinds |= rule_has_kind(rule, kind) << kind;
    if (looks_like_path(text))
        fitting = kinds & (1 << KIND_FILE | 1 << KIND_EXEC);
    else if (!parse_destination(text, &destination))
        fitting = kinds & 1 << KIND_NET;
    /* "npm" is taken for a program, and "python3.11" and "example.com" for either. */
    if (fitting == 1 << KIND_NET && destination.form == HOST_NAME && !strchr(text, ':') &&
        (kinds & 1 << KIND_EXEC))
        fitting = strchr(text, '.') ? fitting | 1 << KIND_EXEC : 0;
    if (!fitting)
        fitting = kinds & 1 << KIND_EXEC;
    return fitting ?: kinds & -kinds;
}

/* Of a tool or a model: with its braces expanded, or else with an error that gives its FORM. */
static void add_pair_pattern(struct context *context, patterns *list, struct pattern pattern,
                             const char *form)
{
    const strings choices =
        expand_braces(context, streq(pattern.text, "*") ? "*/*" : pattern.text, pattern.at);

    vec_foreach(choice, &choices) {
        const char *slash = strchr(*choice, '/');

        if (!slash || slash == *choice || !slash[1] || strstr(*choice, "${")) {
            report(context, pattern.at, "\"%s\" is not %s", pattern.text, form);
            return;
        }
        vec_push(&context->arena, list, (struct pattern){*choice, pattern.at});
    }
}

static void read_exceptions(struct context *context, const struct node *node, struct rule *rule)
{
    patterns listed = {};

    if (read_items(&node).count)
        read_patterns(context, node, "except", &listed, false);
    vec_foreach(pattern, &listed) {
        const u32 kinds = exception_kinds(rule, pattern->text);

        if (rule->models.count) {
            add_pair_pattern(context, &rule->except_models, *pattern, MODEL_FORM);
            continue;
        }
        if (rule->requests.count &&
            ((!kinds && !rule->tools.count) || looks_like_request(pattern->text))) {
            vec_push(&context->arena, &rule->except_requests, *pattern);
            if (!(kinds & 1 << KIND_NET) ||
                parse_destination(pattern->text, &(struct destination){}))
                continue;
        }
        if (rule->tools.count && (!kinds || looks_like_tool(pattern->text))) {
            add_pair_pattern(context, &rule->except_tools, *pattern, TOOL_FORM);
            continue;
        }
        for (int kind = 0; kind < KIND_COUNT; kind++)
            if (kinds >> kind & 1)
                add_pattern(context, &rule->except[kind], *pattern, kind == KIND_EXEC);
    }
}

static void read_circumstances(struct context *context, const struct node *agents,
                               const struct node *file, bool is_when, struct condition *condition)
{
    if (agents && !is_when)
        report(context, agents->at, "\"agent\" can be used only in \"when\"");
    read_patterns(context, agents, "agent", &condition->agents, false);
    vec_foreach(agent, &condition->agents)
        if (find_word(agent->text, agent_names) < 0)
            report(context, agent->at, "there is no known agent \"%s\"%s", agent->text,
                   suggest(context, agent->text, agent_names));
    condition->file = 1 + read_choice(context, file, "file", file_test_names, -1);
    if (condition->file && is_when == (condition->file == FILE_OWN))
        report(context, file->at, "\"file: %s\" can be used only in \"%s\"",
               file_test_names[condition->file - 1], is_when ? "unless" : "when");
    if (file_key(condition) && condition->users.count)
        report(context, file->at, "\"file: %s\" cannot be used with \"user\"",
               file_test_names[condition->file - 1]);
}

static void read_condition(struct context *context, const struct node *node, const char *what,
                           struct condition *condition)
{
    static const char *const keys[] = {"program", "user", "marked", "agent", "file", NULL};
    const struct node *values[5];

    if (!node || !read_fields(context, node, what, keys, values))
        return;
    if (!node->children.count)
        report(context, node->at, "\"%s\" has no condition", what);
    read_patterns(context, values[0], "program", &condition->programs, false);
    read_patterns(context, values[1], "user", &condition->users, false);
    read_patterns(context, values[2], "marked", &condition->marks, false);
    read_circumstances(context, values[3], values[4], streq(what, "when"), condition);

    foreach_node(mark, values[2])
        if ((*mark)->type == NODE_SCALAR)
            (void)read_name(context, *mark, "the mark");
}

/* "500/1m", or "500/m" for short; or "500 tokens/1m". */
static void read_after(struct context *context, const struct node *node, struct rule *rule)
{
    const char *text = read_text(context, node, "after"), *slash = text ? strchr(text, '/') : NULL;
    struct arena *arena = &context->arena;
    u64 allowance = 0;

    if (!text)
        return;

    const size_t digits = strcspn(text, " /");
    rule->counts_tokens = strncasecmp(text + digits, " tokens/", strlen(" tokens/")) == 0;
    if (rule->counts_tokens && !rule->models.count)
        report(context, node->at, "only a rule with \"model\" can count tokens");
    if (!slash ||
        parse_number(arena_copy(arena, text, rule->counts_tokens ? digits : (size_t)(slash - text)),
                     MAX_ALLOWANCE, &allowance) < 0 ||
        !allowance ||
        parse_duration(arena_printf(arena, "%s%s", isalpha((u8)slash[1]) ? "1" : "", slash + 1),
                       &rule->window_ns) < 0)
        report(context, node->at,
               "\"%s\" is not a count from 1 to %d and a duration, such as 500/1m or, for a model, "
               "2000000 tokens/1h",
               text, MAX_ALLOWANCE);
    rule->allowance = allowance;
}

/* See whole_rules_name(). */
static bool is_part_of(const struct rule *rule, const char *name)
{
    const char *rest = after_prefix(rule->name, name);

    return rule_is_built_in(rule) && rest && *rest == '.';
}

static void replace_rule(struct policy *policy, struct rule *old, const struct rule *rule)
{
    *old = *rule;
    vec_keep(each, &policy->rules, !is_part_of(each, rule->name));
}

static void extend_rule(struct context *context, struct policy *policy,
                        const struct node *const *values)
{
    const char *name = read_text(context, values[KEY_EXTEND], "extend");
    struct rule *rule = name ? vec_named(&policy->rules, name) : NULL;
    strings names = {};

    for (int key = 0; key < RULE_KEYS; key++)
        if (values[key] && key != KEY_EXTEND && key != KEY_EXCEPT)
            report(context, values[key]->at,
                   "\"extend\" only adds exceptions, so it cannot have "
                   "\"%s\"; to replace a rule, use \"override: true\"",
                   rule_keys[key]);
    if (!read_items(&values[KEY_EXCEPT]).count)
        report(context, values[KEY_EXTEND]->at, "\"extend\" needs \"except\"");
    vec_foreach(each, &policy->rules)
        if (rule && (each == rule || is_part_of(each, name)))
            read_exceptions(context, values[KEY_EXCEPT], each);
    if (rule || !name)
        return;
    vec_foreach(known, &policy->rules)
        vec_push(&context->arena, &names, known->name);
    vec_push(&context->arena, &names, NULL);
    report(context, values[KEY_EXTEND]->at, "there is no rule \"%s\" to extend%s", name,
           suggest(context, name, names.items));
}

static void read_pairs(struct context *context, const struct node *node, const char *what,
                       const char *form, patterns *list)
{
    patterns listed = {};

    read_patterns(context, node, what, &listed, false);
    vec_foreach(pattern, &listed)
        add_pair_pattern(context, list, *pattern, form);
}

static void read_models(struct context *context, const struct node *const *values,
                        struct rule *rule)
{
    read_pairs(context, values[KEY_MODEL], "model", MODEL_FORM, &rule->models);
    for (int key = 0; values[KEY_MODEL] && key < RULE_KEYS; key++)
        if (values[key] &&
            (key < RULE_OPS || key == KEY_TOOL || key == KEY_HTTP || key == KEY_WHERE))
            report(context, values[key]->at, "a rule with \"model\" cannot have \"%s\"",
                   rule_keys[key]);
}

static void read_where(struct context *context, const struct node *const *values, struct rule *rule)
{
    const struct node *where = values[KEY_WHERE];
    struct error error;

    if (!(rule->where = read_text(context, where, "where")))
        return;
    if (values[KEY_TOOL] && values[KEY_HTTP])
        report(context, where->at,
               "\"where\" is for either \"tool\" or \"http\", so each needs a rule of its own");
    for (int op = 0; op < RULE_OPS; op++)
        if (values[op])
            report(context, where->at,
                   "\"where\" is only for tools and http, so \"%s\" needs a rule of its own",
                   op_names[op]);
    if (!(rule->where_parsed =
              cel_parse(&context->arena, rule->where,
                        values[KEY_HTTP] ? http_variables : tool_variables, &error)))
        report(context, where->at, "in \"%s\": %s", rule->where, error.text);
}

static void read_file_keys(struct context *context, const struct node *const *values,
                           struct rule *rule)
{
    const bool only_files = !rule_has_kind(rule, KIND_EXEC) && !rule_has_kind(rule, KIND_NET) &&
                            !rule_is_for_gates(rule);
    const bool only_writes = only_files && !values[OP_READ] && !values[OP_DELETE];
    const bool only_reads = only_files && !values[OP_WRITE] && !values[OP_DELETE];
    const bool allows = rule->action == VERDICT_ALLOW;

    rule->review = read_flag(context, values[KEY_REVIEW], "review");
    rule->together = read_flag(context, values[KEY_TOGETHER], "together");
    rule->secret = read_flag(context, values[KEY_SECRET], "secret");
    rule->offers = read_flag(context, values[KEY_OFFER], "offer");
    rule->privacy = 1 + read_choice(context, values[KEY_PRIVATE], "private", privacy_names, -1);
    if (rule->review && (allows || !only_writes))
        report(context, rule->at,
               "\"review\" is for a rule that asks about or denies only \"write\"");
    if (rule->together && (allows || !only_files || rule->allowance))
        report(context, rule->at,
               "\"together\" is for a rule that asks about files, with no \"after\"");
    if (rule->offers && (allows || !(only_reads || only_writes)))
        report(context, rule->at,
               "\"offer\" is for a rule that asks about only \"read\" or only \"write\"");
    if (rule->privacy && (!allows || !(rule->privacy == PRIVATE_COPY ? only_reads : only_writes)))
        report(context, rule->at, "\"private: %s\" is for a rule that allows only \"%s\"",
               privacy_names[rule->privacy - 1], rule->privacy == PRIVATE_COPY ? "read" : "write");
    if ((rule->when.file || rule->unless.file) && (allows || !only_reads))
        report(context, rule->at,
               "a \"file\" condition is for a rule that asks about or denies only \"read\"");
    if (rule->when.agents.count && rule->tools.count)
        report(context, rule->at, "an \"agent\" condition cannot be used with \"tool\"");
}

static void read_rule(struct context *context, const struct node *const *values, struct rule *rule)
{
    bool covers = values[KEY_TOOL] || values[KEY_HTTP] || values[KEY_MODEL];

    rule->name = read_name(context, values[KEY_RULE_NAME], "the rule name");
    rule->action = read_choice(context, values[KEY_ACTION], "action", verdict_names, VERDICT_DENY);
    rule->message = read_text(context, values[KEY_MESSAGE], "message");
    rule->quiet = read_flag(context, values[KEY_QUIET], "quiet");
    for (int op = 0; op < RULE_OPS; op++) {
        read_patterns(context, values[op], op_names[op], &rule->covers[op], op == OP_EXEC);
        covers |= values[op] != NULL;
    }
    read_pairs(context, values[KEY_TOOL], "tool", TOOL_FORM, &rule->tools);
    read_patterns(context, values[KEY_HTTP], "http", &rule->requests, false);
    read_models(context, values, rule);
    read_where(context, values, rule);
    read_exceptions(context, values[KEY_EXCEPT], rule);
    read_condition(context, values[KEY_WHEN], "when", &rule->when);
    read_condition(context, values[KEY_UNLESS], "unless", &rule->unless);
    read_after(context, values[KEY_AFTER], rule);
    rule->mark = read_name(context, values[KEY_MARK], "the mark");
    read_file_keys(context, values, rule);

    if (!values[KEY_RULE_NAME] || !values[KEY_ACTION])
        report(context, rule->at, "the rule needs %s",
               values[KEY_RULE_NAME] ? "an \"action\": allow, ask or deny" : "a \"name\"");
    if (!covers)
        report(context, rule->at,
               "the rule needs one of read, write, delete, exec, connect, listen, tool, http or "
               "model");
    if ((rule->tools.count || rule->models.count) &&
        (rule->when.programs.count || rule->unless.programs.count))
        report(context, rule->at, "a \"program\" condition cannot be used with \"%s\"",
               rule->tools.count ? "tool" : "model");
    if (rule->name && streq(rule->name, "default"))
        report(context, values[KEY_RULE_NAME]->at, "the name \"default\" stands for no rule");
    if (rule->message && strlen(rule->message) > MAX_MESSAGE)
        report(context, values[KEY_MESSAGE]->at, "the message is over the limit of %d bytes",
               MAX_MESSAGE);
}

static void place_rule(struct context *context, struct policy *policy, const struct rule *rule,
                       bool override)
{
    struct rule *other = vec_named(&policy->rules, rule->name);

    if (other && other->at.file == rule->at.file)
        report(context, rule->at, "the rule name \"%s\" is already used on line %u", rule->name,
               other->at.line);
    else if (other && !override)
        report(context, rule->at,
               "the rule \"%s\" is inherited from %s; add \"override: true\" to "
               "replace it",
               rule->name, other->at.file);
    else if (other)
        replace_rule(policy, other, rule);
    else if (override)
        report(context, rule->at, "there is no inherited rule \"%s\" to override", rule->name);
    /* Finding a name is linear, so this must not wait for the compiler's exact count. */
    else if (policy->rules.count == (size_t)(KIND_COUNT + 1) * MAX_RULES)
        report_limit(context, rule->at, "over the limit of %d rules of each kind", MAX_RULES);
    else
        vec_push(&context->arena, &policy->rules, *rule);
}

void parse_rules(struct context *context, struct policy *policy, const struct node *list)
{
    foreach_node(item, list) {
        const struct node *values[RULE_KEYS];
        struct rule rule = {.at = (*item)->at};

        if (context->exhausted || !read_fields(context, *item, "a rule", rule_keys, values))
            continue;
        if (values[KEY_EXTEND]) {
            extend_rule(context, policy, values);
            continue;
        }
        read_rule(context, values, &rule);
        if (rule.name)
            place_rule(context, policy, &rule,
                       read_flag(context, values[KEY_OVERRIDE], "override"));
    }
}
