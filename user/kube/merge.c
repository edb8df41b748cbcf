// SPDX-License-Identifier: Apache-2.0
#include "kube/merge.h"

#include "base/text.h"
#include "policy/lang/destination.h"
#include "policy/lang/model.h"

#include <strings.h>

void unite(json_t *into, json_t *from, bool by_place)
{
    json_foreach_member(key, part, from) {
        if (json_object_get(into, key))
            unite(json_object_get(into, key), part, streq(key, "rules"));
        else
            set_member(into, key, json_deep_copy(part));
    }

    json_auto_t *present = json_object();
    char digest[SHA256_HEX + 1];
    json_foreach_item(part, by_place ? NULL : into)
        if (json_digest(part, digest) < 0 || json_object_set(present, digest, part) < 0)
            out_of_memory();
    json_foreach_index(i, part, from) {
        if (by_place)
            unite(json_array_get(into, i), part, false);
        else if (json_digest(part, digest) < 0 ||
                 (!json_object_get(present, digest) && json_array_append(into, part) < 0))
            out_of_memory();
    }
}

static json_t *rules_of(const json_t *spec)
{
    return json_object_get(spec, "rules");
}

static enum verdict action_of(const json_t *rule)
{
    return find_word(json_text(rule, "action"), verdict_names);
}

static enum verdict default_of(const json_t *spec, enum op op)
{
    const int verdict =
        find_word(json_text(json_object_get(spec, "defaults"), op_names[op]), verdict_names);

    return verdict < 0 ? VERDICT_DENY : verdict;
}

/* No default reaches an outsider on this host, or runs a file that has no name. */
static bool needs_a_rule(enum op op, const char *pattern)
{
    struct destination to;

    if (op == OP_CONNECT)
        return parse_destination(pattern, &to) || !(is_named(&to) || to.form == HOST_ANY);
    return op == OP_EXEC && strncasecmp(pattern, "sha256:", strlen("sha256:")) == 0;
}

/* Are SPEC's defaults no stricter than ACTION, for all that such a pattern covers? */
static bool defaults_permit(const json_t *spec, enum verdict action, enum op op,
                            const char *pattern)
{
    if (action == VERDICT_ASK && op == OP_CONNECT)
        return default_of(spec, op) == VERDICT_ASK;
    for (enum op other = OP_READ; op <= OP_DELETE && other <= OP_DELETE; other++)
        if ((action == VERDICT_ALLOW ? op == OP_WRITE : other > op) &&
            default_of(spec, other) > action)
            return false;
    return default_of(spec, op) <= action && !needs_a_rule(op, pattern);
}

/* Does OTHER apply wherever RULE does, as far as their patterns are the same? */
static bool applies_as_widely(const json_t *other, const json_t *rule)
{
    static const char *const limits[] = {"except", "when", "unless", "after", "where"};

    for (size_t i = 0; i < COUNT_OF(limits); i++)
        if (json_object_get(other, limits[i]) &&
            !json_equal(json_object_get(other, limits[i]), json_object_get(rule, limits[i])))
            return false;
    /* Which operations a rule has decides what its exceptions are for. */
    for (int op = 0; json_object_get(other, "except") && op < OP_COUNT; op++)
        if (!json_object_get(other, op_names[op]) != !json_object_get(rule, op_names[op]))
            return false;
    return action_of(other) == action_of(rule);
}

/* SPEC's own refusals need no looking at, since they all stay. */
static bool permits(const json_t *spec, const json_t *rule, enum op op, const char *pattern)
{
    if (defaults_permit(spec, action_of(rule), op, pattern))
        return true;
    json_foreach_item(other, rules_of(spec))
        if (applies_as_widely(other, rule) &&
            json_lists(json_object_get(other, op_names[op]), pattern))
            return true;
    return false;
}

struct cut {
    json_t *rule;      /* with only the patterns that the other policy permits */
    size_t kept, gone; /* patterns */
    bool matters;      /* some are gone that its own defaults would not have allowed anyway */
};

static struct cut cut_rule(json_t *rule, const json_t *own, const json_t *other)
{
    struct cut cut = {json_copy(rule), 0, 0, false};

    for (enum op op = 0; op < OP_COUNT; op++) {
        json_auto_t *kept = json_array();

        json_foreach_item(each, json_object_get(rule, op_names[op])) {
            if (permits(other, rule, op, json_string_value(each))) {
                append_item(kept, json_incref(each));
                continue;
            }
            cut.gone++;
            cut.matters |= !defaults_permit(own, VERDICT_ALLOW, op, json_string_value(each));
        }
        cut.kept += json_array_size(kept);
        if (json_array_size(kept))
            set_member(cut.rule, op_names[op], json_incref(kept));
        else
            (void)json_object_del(cut.rule, op_names[op]);
    }
    return cut;
}

/* RULES has them by name. Another rule of the same name gets a number. */
static void add_rule(json_t *rules, json_t *rule)
{
    json_auto_t *named = json_copy(rule);
    const json_t *present;

    for (int number = 2; (present = json_object_get(rules, json_text(named, "name"))); number++) {
        if (json_equal(present, named))
            return;
        set_member(named, "name", json_sprintf("%.120s.%d", json_text(rule, "name"), number));
    }
    set_member(rules, json_text(named, "name"), json_incref(named));
}

/* Any rule beats a default, so one that allows or asks must not lift the other policy's. */
static bool carry_rule(json_t *rules, json_t *rule, const json_t *own, const json_t *other,
                       json_t *narrowed)
{
    if (action_of(rule) == VERDICT_DENY || json_has_item(rules_of(other), rule)) {
        add_rule(rules, rule);
        return true;
    }

    const struct cut cut = cut_rule(rule, own, other);
    json_auto_t *rest = cut.rule, *refusal = json_copy(rule);
    const bool asks = action_of(rule) == VERDICT_ASK;

    if (cut.gone && json_object_get(rule, "mark"))
        return false;
    if (cut.matters || (cut.gone && asks))
        append_item(narrowed, json_incref(json_object_get(rule, "name")));
    set_member(refusal, "action", json_string(verdict_names[VERDICT_DENY]));
    if (cut.gone && asks)
        add_rule(rules, refusal);
    else if (!cut.gone || (cut.kept && !json_object_get(rule, "except")))
        add_rule(rules, rest);
    return true;
}

static bool heeds_mark(const json_t *spec, const char *mark)
{
    json_foreach_item(rule, rules_of(spec))
        if (json_lists(json_at(rule, "when.marked"), mark) ||
            json_lists(json_at(rule, "unless.marked"), mark))
            return true;
    return false;
}

static bool carry_rules(json_t *rules, const json_t *own, const json_t *other, json_t *narrowed)
{
    json_foreach_item(rule, rules_of(own)) {
        const char *mark = json_optional(rule, "mark");

        /* A layer has one set of marks, and one policy's must not switch another's rules. */
        if ((mark && heeds_mark(other, mark) && !json_has_item(rules_of(other), rule)) ||
            !carry_rule(rules, rule, own, other, narrowed))
            return false;
    }
    return true;
}

static json_t *stricter_defaults(const json_t *first, const json_t *second, json_t *narrowed)
{
    json_t *defaults = json_object();

    for (enum op op = 0; op < OP_COUNT; op++) {
        const enum verdict one = default_of(first, op), two = default_of(second, op);
        enum verdict verdict = one > two ? one : two;

        /* Outsiders on this host are refused under a default of allow, but not under one of ask. */
        if (op == OP_CONNECT && one != two && verdict == VERDICT_ASK) {
            verdict = VERDICT_DENY;
            append_item(narrowed, json_string("default"));
        }
        if (op < RULE_OPS || verdict != VERDICT_DENY)
            set_member(defaults, op_names[op], json_string(verdict_names[verdict]));
    }
    return defaults;
}

/* Whether a host is covered, and what its default is, depend on all of a policy's rules. */
static bool speaks_of_requests(const json_t *spec)
{
    json_foreach_item(rule, rules_of(spec))
        if (json_object_get(rule, "http") || json_object_get(rule, "model"))
            return true;
    return json_object_get(spec, "gateway") || json_object_get(spec, "providers") ||
           json_object_get(spec, "guardrails") || json_at(spec, "logging.prompts") ||
           json_at(spec, "defaults.model") || json_at(spec, "defaults.http");
}

json_t *merge_policies(json_t *first, json_t *second, json_t *narrowed)
{
    const json_t *one = json_object_get(first, "spec"), *two = json_object_get(second, "spec");
    json_auto_t *rules = json_object(), *settings = json_deep_copy(second);

    if (!streq(json_text(one, "mode"), json_text(two, "mode")) || speaks_of_requests(one) ||
        speaks_of_requests(two) || !carry_rules(rules, one, two, narrowed) ||
        !carry_rules(rules, two, one, narrowed))
        return NULL;

    json_t *merged = json_deep_copy(first), *spec = json_object_get(merged, "spec");
    (void)json_object_del(json_object_get(settings, "spec"), "rules");
    unite(merged, settings, false);
    if (!json_flag(one, "nesting") || !json_flag(two, "nesting"))
        (void)json_object_del(spec, "nesting");
    set_member(spec, "defaults", stricter_defaults(one, two, narrowed));
    set_member(spec, "rules", json_array());
    json_foreach_member(name, rule, rules)
        append_item(rules_of(spec), json_incref(rule));
    return merged;
}
