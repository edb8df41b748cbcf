// SPDX-License-Identifier: Apache-2.0
#include "policy/lang/guardrails.h"

#include "base/text.h"
#include "base/time.h"
#include "detect/kinds.h"
#include "policy/lang/rule.h"

const char *const judged_kind_names[] = {"injection", "toxicity", "person", "ungrounded", NULL};
const char *const text_place_names[] = {"prompts", "tool-results", "tool-descriptions", "answers",
                                        NULL};
const char *const remedy_names[] = {"flag", "replace", "mask", "ask", "deny", NULL};

enum {
    KEY_GUARDRAIL,
    KEY_DETECT,
    KEY_IN,
    KEY_ACTION,
    KEY_MARK,
    KEY_THRESHOLD,
    KEY_TIMEOUT,
    KEY_MESSAGE,
    KEY_REQUIRED,
    KEY_OVERRIDE,
    KEYS
};

static void read_kinds(struct context *context, const struct node *node,
                       struct guardrail *guardrail)
{
    strings known = {};

    push_texts(&context->arena, &known, kind_names);
    push_texts(&context->arena, &known, judged_kind_names);
    vec_push(&context->arena, &known, NULL);
    foreach_node(item, node) {
        const int index = read_choice(context, *item, "detect", known.items, -1);
        const int judged = index < 0 ? -1 : find_word(known.items[index], judged_kind_names);

        if (index < 0)
            continue;
        vec_push(&context->arena, &guardrail->detects, known.items[index]);
        guardrail->kinds |= kinds_named(known.items[index]);
        guardrail->judged_kinds |= judged < 0 ? 0 : 1U << judged;
    }
}

static void read_numbers(struct context *context, const struct node *const *values,
                         struct guardrail *guardrail)
{
    const char *threshold = read_text(context, values[KEY_THRESHOLD], "threshold"),
               *timeout = read_text(context, values[KEY_TIMEOUT], "timeout");
    char *end = NULL;

    if (threshold && (!((guardrail->threshold = strtod(threshold, &end)) > 0) || *end ||
                      guardrail->threshold > 1))
        report(context, values[KEY_THRESHOLD]->at, "\"%s\" is not a score above 0 and up to 1",
               threshold);
    if (timeout && (parse_duration(timeout, &guardrail->timeout_ns) < 0 ||
                    guardrail->timeout_ns > MOST_INSPECTION_NS))
        report(context, values[KEY_TIMEOUT]->at, "\"%s\" is not a duration of up to 10m", timeout);
}

/* NULL if it makes sense. */
static const char *find_problem(const struct guardrail *guardrail)
{
    if ((guardrail->judged_kinds & 1U << JUDGED_UNGROUNDED) && guardrail->places != IN_ANSWERS)
        return "\"ungrounded\" can be found only in \"answers\"";
    if (guardrail->remedy == REMEDY_REPLACE && (guardrail->places & IN_ANSWERS))
        return "\"replace\" is for what goes to the model; in \"answers\", use \"mask\"";
    if (guardrail->remedy == REMEDY_REPLACE && (guardrail->judged_kinds & ~(1U << JUDGED_PERSON)))
        return "\"replace\" is for personal data and secrets; for a passage, use \"mask\"";
    if (guardrail->is_optional && (guardrail->kinds || guardrail->remedy != REMEDY_FLAG))
        return "\"required: false\" is for a guardrail that needs a model, and only flags";
    return streq(guardrail->name, "default") ? "the name \"default\" stands for no rule" : NULL;
}

static void place_guardrail(struct context *context, struct policy *policy,
                            const struct guardrail *guardrail, bool overrides)
{
    struct guardrail *other = vec_named(&policy->guardrails, guardrail->name);

    if (other && other->at.file == guardrail->at.file)
        report(context, guardrail->at, "the guardrail name \"%s\" is already used on line %u",
               guardrail->name, other->at.line);
    else if (other && !overrides && !other->is_optional)
        report(context, guardrail->at,
               "the guardrail \"%s\" is inherited from %s; add \"override: true\" to replace it",
               guardrail->name, other->at.file);
    else if (other)
        *other = *guardrail;
    else if (policy->guardrails.count == MAX_GUARDRAILS)
        report_limit(context, guardrail->at, "over the limit of %d guardrails", MAX_GUARDRAILS);
    else
        vec_push(&context->arena, &policy->guardrails, *guardrail);
}

static void read_guardrail(struct context *context, const struct node *const *values,
                           struct guardrail *guardrail)
{
    guardrail->name = read_name(context, values[KEY_GUARDRAIL], "the guardrail name");
    read_kinds(context, values[KEY_DETECT], guardrail);
    foreach_node(place, values[KEY_IN])
        guardrail->places |= 1U << read_choice(context, *place, "in", text_place_names, 0);
    guardrail->remedy =
        read_choice(context, values[KEY_ACTION], "action", remedy_names, REMEDY_FLAG);
    guardrail->mark = read_name(context, values[KEY_MARK], "the mark");
    guardrail->message = read_text(context, values[KEY_MESSAGE], "message");
    guardrail->is_optional =
        values[KEY_REQUIRED] && !read_flag(context, values[KEY_REQUIRED], "required");
    read_numbers(context, values, guardrail);
}

void parse_guardrails(struct context *context, struct policy *policy, const struct node *node)
{
    static const char *const keys[KEYS + 1] = {"name",     "detect",    "in",      "action",
                                               "mark",     "threshold", "timeout", "message",
                                               "required", "override",  NULL};

    foreach_node(item, node) {
        struct guardrail guardrail = {.at = (*item)->at};
        const struct node *values[KEYS];

        if (context->exhausted || !read_fields(context, *item, "a guardrail", keys, values))
            continue;
        read_guardrail(context, values, &guardrail);
        if (!guardrail.name || !read_items(&values[KEY_DETECT]).count || !guardrail.places ||
            !values[KEY_ACTION])
            report(context, guardrail.at,
                   "a guardrail needs \"name\", \"detect\", \"in\" and \"action\"");
        else if (find_problem(&guardrail))
            report(context, guardrail.at, "%s", find_problem(&guardrail));
        else
            place_guardrail(context, policy, &guardrail,
                            read_flag(context, values[KEY_OVERRIDE], "override"));
    }
}

json_t *guardrail_to_json(const struct guardrail *guardrail)
{
    json_t *places = json_array();

    for (int bit = 0; text_place_names[bit]; bit++)
        if (guardrail->places >> bit & 1)
            append_item(places, json_string(text_place_names[bit]));
    return json_pack(
        "{ss so so ss ss* so* so* ss* so*}", "name", guardrail->name, "detect",
        texts_to_json(&guardrail->detects), "in", places, "action", remedy_names[guardrail->remedy],
        "mark", guardrail->mark, "threshold",
        guardrail->threshold > 0 ? json_sprintf("%.9g", guardrail->threshold) : NULL, "timeout",
        guardrail->timeout_ns ? json_sprintf("%llums", guardrail->timeout_ns / 1000000) : NULL,
        "message", guardrail->message, "required", guardrail->is_optional ? json_false() : NULL);
}
