// SPDX-License-Identifier: Apache-2.0
#include "policy/check.h"

#include "base/text.h"
#include "policy/parse.h"
#include "policy/resolve.h"
#include "policy/words.h"

static bool explain_test(const struct inquiry *inquiry, const struct policy_test *test,
                         struct finding *ret)
{
    struct context *context = inquiry->context;
    struct pattern target = test->target;

    if (test->op == OP_EXEC && !(target.text = normalise_command(context, &target)))
        return false;
    if (!(target.text = substitute(context, inquiry->environment, &target)))
        return false;

    const strings words = literal_words(&context->arena, test->op, target.text);
    const char *problem = explain(inquiry, test->op, &words, ret);
    if (problem)
        report(context, target.at, "\"%s\" %s", test->target.text, problem);
    return !problem;
}

bool policy_prepare(struct context *context, const char *source,
                    const struct environment *environment, struct checked_policy *ret)
{
    const struct floor_paths floor = floor_paths_here(&context->arena);
    struct policy *policy = policy_load(context, source);

    /* The later stages run on a partial policy too, so that all errors are reported at once. */
    policy_resolve(context, policy, environment);

    const struct compiled *compiled = policy_compile(context, policy, &floor);
    *ret = (struct checked_policy){
        policy,
        compiled,
        {context, compiled, environment, {.uid = environment->uid}, environment->workspace}};
    return compiled != NULL;
}

size_t policy_run_tests(const struct checked_policy *checked)
{
    size_t failures = 0;

    vec_foreach(test, &checked->policy->tests) {
        struct finding finding;

        if (!explain_test(&checked->inquiry, test, &finding))
            continue;

        const char *rule = ruling_name(checked->compiled, finding.ruling);
        if (RULING_VERDICT(finding.ruling) == test->expect &&
            (!test->rule || streq(test->rule, rule)))
            continue;
        failures++;
        report(checked->inquiry.context, test->target.at,
               "test failed: %s %s: expected %s%s%s, got %s by %s", op_names[test->op],
               finding.target, verdict_names[test->expect], test->rule ? " by " : "",
               test->rule ?: "", verdict_names[RULING_VERDICT(finding.ruling)], rule);
    }
    return failures;
}

static bool is_conditional(const struct rule *rule)
{
    return rule->when.programs.count || rule->when.users.count || rule->unless.programs.count ||
           rule->unless.users.count;
}

/* Might one of the rule's exceptions lie beneath the pattern? */
static bool leaves_room(const struct rule *rule, enum op op, const char *text)
{
    vec_foreach(except, &rule->except[kind_of(op)])
        if (kind_of(op) != KIND_FILE || after_prefix(except->text, text))
            return true;
    return false;
}

static void warn_if_shadowed(const struct checked_policy *checked, const struct rule *rule,
                             enum op op, const struct pattern *pattern)
{
    struct context *context = checked->inquiry.context;
    struct finding finding;

    if (pattern->text[span_without(pattern->text, kind_of(op) == KIND_NET ? "*{" : "*?[{")] ||
        after_prefix(pattern->text, "sha256:"))
        return;

    const strings words = literal_words(&context->arena, op, pattern->text);
    if (explain(&checked->inquiry, op, &words, &finding) ||
        RULING_VERDICT(finding.ruling) <= rule->action)
        return;

    const struct rule *winner = ruling_rule(checked->compiled, finding.ruling);
    if (ruling_is_floor(finding.ruling) ||
        (winner && !is_conditional(winner) && !leaves_room(winner, op, pattern->text)))
        report_warning(context, pattern->at,
                       "%s \"%s\" of rule \"%s\" is shadowed: the stricter "
                       "\"%s\" covers it%s",
                       op_names[op], pattern->text, rule->name,
                       ruling_name(checked->compiled, finding.ruling),
                       winner ? "; add an exception to that rule" : "");
}

void policy_warn_shadowed(const struct checked_policy *checked)
{
    vec_foreach(rule, &checked->policy->rules)
        for (int op = 0; op < RULE_OPS && rule->action != VERDICT_DENY; op++)
            vec_foreach(pattern, &rule->covers[op])
                warn_if_shadowed(checked, rule, op, pattern);
}
