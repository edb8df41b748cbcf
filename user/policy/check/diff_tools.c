// SPDX-License-Identifier: Apache-2.0
/* A `where` can say too much for verdicts to be compared, so these are compared as they are
 * written. Whatever is not plainly narrower counts as wider. */
#include "policy/check/comparison.h"

#include "base/text.h"
#include "policy/lang/render.h"

/* A new ask can lift a default of deny. */
/* For a RULE that only SIDE has. */
static bool widens_tools(const struct comparison *comparison, const json_t *rule, int side)
{
    const bool denies = policy_default(comparison->sides[side]->policy, OP_TOOL) == VERDICT_DENY;
    const char *action = json_text(rule, "action");

    if (side)
        return streq(action, "allow") || (denies && streq(action, "ask"));
    return !streq(action, "allow") || json_optional(rule, "mark") || json_optional(rule, "where");
}

/* The first allow on a host denies the rest of it, so losing one can allow more too. */
static bool widens_requests(const struct comparison *comparison, const json_t *rule, int side)
{
    return !side || !streq(json_text(rule, "action"), "deny");
}

static void compare_rules(struct comparison *comparison, json_t *const specs[static SIDES],
                          int side, const char *op,
                          bool (*widens)(const struct comparison *, const json_t *, int))
{
    json_foreach_item(rule, json_object_get(specs[side], "rules")) {
        const char *text = arena_printf(comparison->arena, "%s by %s as written",
                                        json_text(rule, "action"), json_text(rule, "name"));

        if (json_object_get(rule, op) &&
            !json_has_item(json_object_get(specs[!side], "rules"), rule))
            note_setting(comparison, widens(comparison, rule, side), op,
                         side ? "no such rule" : text, side ? text : "no such rule");
    }
}

static const char *shown(struct comparison *comparison, const json_t *value)
{
    auto_free char *text = json_dumps(value, JSON_ENCODE_ANY);

    return arena_printf(comparison->arena, "%s", text ?: "not given");
}

static void compare_settings(struct comparison *comparison, const char *subject,
                             const json_t *before, const json_t *after, bool wider)
{
    if (before != after && !json_equal(before, after))
        note_setting(comparison, wider, subject, shown(comparison, before),
                     shown(comparison, after));
}

/* A credential reads a file or runs a command outside the agent, and also guards its hosts. */
static void compare_gateways(struct comparison *comparison, json_t *const specs[static SIDES])
{
    for (enum op op = OP_HTTP; op <= OP_MODEL; op++) {
        const int was = comparison->sides[0]->policy->defaults[op],
                  is = comparison->sides[1]->policy->defaults[op];

        compare_settings(comparison, arena_printf(comparison->arena, "defaults.%s", op_names[op]),
                         json_object_get(json_object_get(specs[0], "defaults"), op_names[op]),
                         json_object_get(json_object_get(specs[1], "defaults"), op_names[op]),
                         is != VERDICT_DENY && (is < was || was < 0));
    }
    for (const char *const *key = TEXTS("providers", "credentials", "gateway"); *key; key++)
        compare_settings(comparison, *key, json_object_get(specs[0], *key),
                         json_object_get(specs[1], *key), true);
}

static void compare_lists(struct comparison *comparison, json_t *const specs[static SIDES],
                          int side)
{
    for (const char *const *list = TEXTS("redact", "guardrails"); *list; list++) {
        json_foreach_item(item, json_object_get(specs[side], *list)) {
            const char *name = arena_printf(comparison->arena, "%s",
                                            json_string_value(item) ?: json_text(item, "name"));

            if (!json_has_item(json_object_get(specs[!side], *list), item))
                note_setting(comparison, !side, *list, side ? "none" : name, side ? name : "none");
        }
    }
    json_foreach_member(name, item, json_object_get(specs[side], "servers")) {
        const json_t *other = json_object_get(json_object_get(specs[!side], "servers"), name);

        if (side ? !json_equal(item, other) : !other)
            note_setting(comparison, side, arena_printf(comparison->arena, "servers.%s", name),
                         side && !other ? "absent" : "registered",
                         !side   ? "absent"
                         : other ? "changed"
                                 : "registered");
    }
}

void compare_tools(struct comparison *comparison)
{
    static const char *const ways[] = {"the default", "approvals", "elicitation"};
    const struct policy *before = comparison->sides[0]->policy,
                        *after = comparison->sides[1]->policy;
    const enum verdict was = policy_default(before, OP_TOOL), is = policy_default(after, OP_TOOL);
    json_auto_t *first = policy_to_json(before), *second = policy_to_json(after);
    json_t *const specs[] = {json_object_get(first, "spec"), json_object_get(second, "spec")};

    if (was != is)
        note_setting(comparison, is < was, "defaults.tool", verdict_names[was], verdict_names[is]);
    if (before->via != after->via)
        note_setting(comparison, after->via == VIA_ELICITATION || before->via == VIA_APPROVALS,
                     "approval.via", ways[before->via], ways[after->via]);
    compare_gateways(comparison, specs);
    for (int side = 0; side < SIDES; side++) {
        compare_rules(comparison, specs, side, "http", widens_requests);
        compare_rules(comparison, specs, side, "model", widens_requests);
        compare_rules(comparison, specs, side, "tool", widens_tools);
        compare_lists(comparison, specs, side);
    }
}
