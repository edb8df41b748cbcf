// SPDX-License-Identifier: Apache-2.0
#include "import/entry.h"

#include "import/needs.h"
#include "policy/lang/render.h"
#include "policy/lang/words.h"

#include <stdint.h>

/* Each message takes a rule, and the other entries must still have room. */
#define MAX_RULES_WITH_MESSAGES 128
#define MAX_MESSAGE_BYTES 1024
#define MAX_COST 3

struct writer {
    struct draft *draft;
    json_t *rules;  /* by what their items must share */
    json_t *listed; /* each rule's name with each of its patterns */
    size_t counts[VERDICT_COUNT][KIND_TOOL + 1];
    size_t messages;
};

static enum kind kind_of_item(const struct item *item)
{
    return item->op == OP_TOOL ? KIND_TOOL : kind_of(item->op);
}

static json_t *as_list(const char *const *texts, size_t count)
{
    json_t *list = count ? json_array() : NULL;

    for (size_t i = 0; i < count && texts[i]; i++)
        append_item(list, json_lossless(texts[i]));
    return list;
}

/* In its source, a rule on commands does not bind the agent's own helpers and MCP servers. */
static json_t *unless_of(const struct item *item)
{
    const char *agent = item->entry.import->agent;

    return agent && item->op == OP_EXEC
               ? json_pack("{so}", "program", as_list(programs_of(agent), SIZE_MAX))
               : NULL;
}

static json_t *rule_for(struct writer *writer, const struct item *item, const char *message)
{
    static const char *const kinds[] = {"files", "commands", "network", "tools"};
    const enum verdict action = item->entry.action;
    const enum kind kind = kind_of_item(item);
    json_auto_t *shared =
        json_pack("{ss* ss si so* ss* ss*}", "name", item->name, "action", verdict_names[action],
                  "kind", kind, "except", as_list(item->except.items, item->except.count), "where",
                  item->where, "message", message);
    auto_free char *key = json_dumps(shared, JSON_COMPACT);
    json_t *rule = json_object_get(writer->rules, key);

    if (rule || (message && !item->name && writer->messages++ >= MAX_RULES_WITH_MESSAGES))
        return rule ?: rule_for(writer, item, NULL);

    const size_t number = ++writer->counts[action][kind];
    rule = json_pack(
        "{so ss s[]}", "name",
        item->name
            ? json_string(item->name)
            : json_sprintf("imported-%s-%s%s", verdict_names[action], kinds[kind],
                           number > 1 ? arena_printf(writer->draft->arena, "-%zu", number) : ""),
        "action", verdict_names[action], op_names[item->op]);
    (void)json_object_del(shared, "kind");
    (void)json_object_update_missing(rule, shared);
    set_member(writer->rules, key, json_incref(rule));
    draft_append(writer->draft, rule);
    return rule;
}

static void write_item(struct writer *writer, const struct item *item, bool is_trial)
{
    const char *message = item->entry.message ?: "", *op = op_names[item->op];
    json_t *rule = rule_for(writer, item,
                            *message && strlen(message) <= MAX_MESSAGE_BYTES ? message : NULL),
           *unless = is_trial ? NULL : unless_of(item);

    if (unless)
        set_member(rule, "unless", unless);
    if (*message && !is_trial && !json_object_get(rule, "message"))
        remark(&item->entry, "Changed",
               "its message is left out, being over the limit of 1,024 bytes or of 128 messages");
    if (!json_object_get(rule, op))
        set_member(rule, op, json_array());
    vec_foreach(pattern, &item->patterns) {
        json_auto_t *key = json_sprintf("%s %s %s", json_text(rule, "name"), op, *pattern);

        if (json_object_get(writer->listed, json_string_value(key)))
            continue;
        set_member(writer->listed, json_string_value(key), json_true());
        append_item(json_object_get(rule, op), json_string(*pattern));
    }
}

/* In place of the rules that the draft has. A trial binds the agent's own program too. */
static void write_rules(struct draft *draft, const struct item *items, size_t count, bool is_trial)
{
    json_auto_t *rules = json_object(), *listed = json_object();
    struct writer writer = {draft, rules, .listed = listed};

    (void)json_array_clear(json_at(draft->document, "spec.rules"));
    for (size_t i = 0; i < count; i++)
        if (!items[i].is_dropped)
            write_item(&writer, &items[i], is_trial);
}

static bool compiles(struct context *context, const struct draft *draft,
                     const struct environment *environment, struct checked_policy *ret)
{
    return compile_draft(context, &(struct draft){.document = draft->document}, environment, ret);
}

static const char *why_not(struct arena *arena, const struct context *context)
{
    return arena_printf(arena, "%.300s",
                        context->errors ? first_error(context)->message : "it does not compile");
}

/* Returns whether it is done with them, as it always is with one. */
static bool try_items(struct item *items, size_t count, const struct environment *environment,
                      const needs *needed)
{
    struct arena *arena = items->entry.import->arena;
    auto_draft struct draft draft = draft_new(arena, "trial", (const char *[]){NULL});
    auto_context struct context context = {};
    struct checked_policy policy;

    write_rules(&draft, items, count, true);

    const bool is_sound = compiles(&context, &draft, environment, &policy);
    if (count > 1)
        return is_sound && !refuses_any(&policy, needed);
    if (is_sound)
        spare_needs(items, &policy, needed);
    else
        leave_out(&items->entry, why_not(arena, &context));
    items->is_dropped |= !is_sound;
    return true;
}

/* Few items are at fault, so they are tried together, and then by halves. */
static void sift(struct item *items, size_t count, const struct environment *environment,
                 const needs *needed)
{
    if (!count || try_items(items, count, environment, needed))
        return;
    sift(items, count / 2, environment, needed);
    sift(items + count / 2, count - count / 2, environment, needed);
}

static void sift_items(struct import *import)
{
    struct environment environment = *import->environment;

    /* There, no trial has to look through the workspace's files. */
    environment.workspace = arena_printf(import->arena, "%s/.agbpf-trial", environment.workspace);
    environment.command = import->agent;

    const needs needed = needs_of(import, &environment);
    vec_foreach(item, &import->items)
        spare_needs(item, NULL, &needed);
    sift(import->items.items, import->items.count, &environment, &needed);
}

/* Tables grow fastest with patterns that have several wildcards. */
static int cost_of(const struct item *item)
{
    int most = 1;

    vec_foreach(pattern, &item->patterns) {
        int stars = 0;

        for (const char *at = *pattern; *(at += span_without(at, "*")); at += strspn(at, "*"))
            stars++;
        most = stars > most ? stars : most;
    }
    return most > MAX_COST ? MAX_COST : most;
}

/* The strictest get the room first, and of those the cheapest. */
static void put_in_order(struct import *import)
{
    const __typeof__(import->items) given = EXCHANGE(import->items, (__typeof__(import->items)){});

    for (int action = VERDICT_COUNT - 1; action >= 0; action--)
        for (int cost = 1; cost <= MAX_COST; cost++)
            vec_foreach(item, &given)
                if ((int)item->entry.action == action && item->patterns.count &&
                    cost_of(item) == cost)
                    vec_push(import->arena, &import->items, *item);
}

/* NULL if the first COUNT fit. */
static const char *overflow(struct import *import, size_t count)
{
    auto_context struct context context = {};
    struct checked_policy policy;

    write_rules(&import->result.draft, import->items.items, count, false);
    return compiles(&context, &import->result.draft, import->environment, &policy)
               ? NULL
               : why_not(import->arena, &context);
}

/* Drops the first item that does not fit beside those before it, and the later ones that are like
 * it. */
static int drop_overflow(struct import *import, const char *why, struct error *error)
{
    size_t low = 0, high = import->items.count;

    while (low < high) {
        const size_t middle = (low + high) / 2;
        const char *problem = overflow(import, middle);

        why = problem ?: why;
        *(problem ? &high : &low) = middle + !problem;
    }
    if (!high)
        return fail(error, -EINVAL, "%s", why);
    why = arena_printf(import->arena, "with it the policy is too large: %s", why);
    for (struct item *first = &import->items.items[high - 1], *item = first;
         item < import->items.items + import->items.count; item++) {
        if (item->is_dropped || kind_of_item(item) != kind_of_item(first) ||
            cost_of(item) < cost_of(first))
            continue;
        item->is_dropped = true;
        leave_out(&item->entry, why);
    }
    return 0;
}

/* The rule that keeps the command from running unasked, or NULL. */
static const struct rule *rule_against(const struct checked_policy *policy, const char *pattern)
{
    struct context *context = policy->inquiry.context;
    const char *text =
        substitute(context, policy->inquiry.environment, &(struct pattern){pattern, {}});
    strings words = literal_words(&context->arena, OP_EXEC, text ?: "");
    struct finding finding;

    words.count -= words.count && ends_with(pattern, " **");
    return explain(&policy->inquiry, OP_EXEC, &words, &finding) ||
                   RULING_VERDICT(finding.ruling) == VERDICT_ALLOW
               ? NULL
               : ruling_rule(policy->compiled, finding.ruling);
}

static void note_overruled(const struct item *item, const struct rule *rule)
{
    auto_buf struct buf text = {};

    buf_printf(&text, "the rule %s covers it", rule->name);
    if (rule_is_built_in(rule)) {
        buf_printf(&text, "; to lift that, add {extend: %s, except: ", rule->name);
        put_yaml_string(&text, *item->patterns.items);
        buf_putc(&text, '}');
    }
    remark(&item->entry, "No effect", buf_text(&text));
}

/* An allow lifts no stricter rule, and other commands run unasked, so a rule for it would only use
 * up room. */
static void account_for_allowed_commands(struct import *import, const struct checked_policy *policy)
{
    vec_foreach(item, &import->allowed_commands) {
        const struct rule *rule =
            item->patterns.count ? rule_against(policy, *item->patterns.items) : NULL;

        if (rule)
            note_overruled(item, rule);
        else
            vec_push(import->arena, &import->result.unneeded, item->entry.text);
    }
}

/* Returns NULL, or why the rules do not compile. */
static const char *finish(struct import *import)
{
    struct draft *draft = &import->result.draft;
    auto_context struct context context = {};
    struct checked_policy policy;

    write_rules(draft, import->items.items, import->items.count, false);
    if (!compiles(&context, draft, import->environment, &policy))
        return why_not(import->arena, &context);
    account_for_allowed_commands(import, &policy);
    policy_warn_shadowed(&policy);
    vec_foreach(warning, &context.diagnostics)
        if (warning->at.file && !after_prefix(warning->at.file, "builtin:"))
            draft_note(draft, "No effect: %s", warning->message);
    return NULL;
}

static void note_reach(struct import *import)
{
    vec_foreach(item, &import->items) {
        if (item->is_dropped || !import->agent)
            continue;
        if (item->op == OP_EXEC)
            draft_note(&import->result.draft,
                       "Changed: a rule on commands does not bind what the agent's own program "
                       "starts, such as its shell, Git and MCP servers");
        if (item->op == OP_TOOL)
            draft_note(&import->result.draft,
                       "Changed: a rule on tools binds only a server that is behind \"agbpf mcp\"");
    }
}

int make_rules(struct import *import, struct error *error)
{
    int r = 0;

    put_in_order(import);
    sift_items(import);
    for (const char *why; r == 0 && (why = finish(import));)
        r = drop_overflow(import, why, error);
    note_reach(import);
    return r;
}
