// SPDX-License-Identifier: Apache-2.0
#include "policy/check/check.h"

#include "base/text.h"
#include "policy/lang/parse.h"
#include "policy/lang/slips.h"
#include "policy/lang/words.h"
#include "policy/resolve/resolve.h"

static bool explain_test(const struct inquiry *inquiry, const struct policy_test *test,
                         struct finding *ret)
{
    struct context *context = inquiry->context;
    struct pattern target = test->target;
    struct inquiry supposed = *inquiry;
    strings words = {&target.text, 1, 0};

    if (test->op == OP_EXEC && !(target.text = normalise_command(context, &target)))
        return false;
    if (test->op == OP_HTTP)
        target.text = expand_word(context, inquiry->environment, target.text, target.at);
    if (test->op < OP_TOOL) {
        if (!check_for_slips(context, &target, test->op == OP_EXEC) ||
            !(target.text = substitute(context, inquiry->environment, &target)))
            return false;
        words = literal_words(&context->arena, test->op, target.text);
    }
    supposed.caller.marks = test->marks;
    supposed.caller.spent = test->spent;

    const char *problem = explain(&supposed, test->op, &words, ret);
    if (problem)
        report(context, target.at, "\"%s\" %s", test->target.text, problem);
    return !problem;
}

bool policy_prepare(struct context *context, const char *source,
                    const struct environment *environment, struct checked_policy *ret)
{
    return policy_finish(context, policy_load(context, source), environment, ret);
}

bool policy_finish(struct context *context, struct policy *policy,
                   const struct environment *environment, struct checked_policy *ret)
{
    const struct floor_paths floor = floor_paths_here(&context->arena);

    /* The later stages run on a partial policy too, so that all errors are reported at once. */
    policy_resolve(context, policy, environment);

    const struct compiled *compiled = policy_compile(context, policy, &floor);
    *ret = (struct checked_policy){policy,
                                   compiled,
                                   {context,
                                    compiled,
                                    environment,
                                    {.uid = environment->uid},
                                    .directory = environment->workspace}};
    if (compiled)
        resolve_servers(context, policy, environment);
    return !context->errors;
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
