// SPDX-License-Identifier: Apache-2.0
/* `policy check`, `show`, `list` and `schema`. */
#include "base/text.h"
#include "cli/project.h"
#include "cli/verbs.h"
#include "policy/lang/builtin.h"
#include "policy/lang/render.h"

static int read_environment(const struct options *options, struct environment *ret)
{
    if (!options->operands.count || !options->values[OPT_POLICY])
        return environment_to_inspect(options, ret);
    return usage_error("name the policy once: as an operand or with --policy");
}

static int check_one(const char *source, const struct environment *environment, bool json)
{
    auto_context struct context context = {};
    auto_buf struct buf name = {};
    struct checked_policy checked;
    const bool compiles = policy_prepare(&context, source, environment, &checked);
    const size_t failures = compiles ? policy_run_tests(&checked) : 0,
                 tests = compiles ? checked.policy->tests.count : 0;

    if (compiles)
        policy_warn_shadowed(&checked);
    put_display(&name, source);
    if (json)
        print_new_json_line(json_pack("{so sb sI sI so}", "policy", json_lossless(source), "ok",
                                      !context.errors, "tests", (json_int_t)tests, "failed_tests",
                                      (json_int_t)failures, "diagnostics",
                                      diagnostics_to_json(&context)));
    else if (!print_diagnostics(&context))
        printf("%s: ok (rules: %zu, tests passed: %zu)\n", buf_text(&name),
               checked.policy->rules.count, tests);
    return context.errors > failures ? EXIT_USAGE : failures ? EXIT_FINDING : 0;
}

int do_policy_check(const struct options *options)
{
    auto_project struct project project = NO_PROJECT;
    struct environment environment;
    strings sources = options->operands;
    struct error error;
    int worst = read_environment(options, &environment);

    if (worst ||
        (!sources.count &&
         (worst = exit_status(project_open(options, &environment, &project, &error), &error))))
        return worst;
    if (!sources.count)
        vec_push(options->arena, &sources, chosen_policy(&project.options));
    vec_foreach(source, &sources) {
        const int status = check_one(*source, &environment, options->values[OPT_JSON]);

        worst = status > worst ? status : worst;
    }
    return worst;
}

int do_policy_show(const struct options *options)
{
    auto_context struct context context = {};
    auto_buf struct buf out = {};
    struct environment environment;
    struct checked_policy checked;
    struct options own = *options;

    if (options->operands.count)
        own.values[OPT_POLICY] = options->operands.items[0];

    const int status = read_environment(options, &environment)
                           ?: project_inspect(&own, &environment, &context, &checked);
    if (status)
        return status;
    if (options->values[OPT_JSON])
        buf_printf(&out, "%s\n", policy_to_text(&context.arena, checked.policy));
    else
        put_policy_yaml(&out, checked.policy);
    print_buf(stdout, &out);
    return 0;
}

/* Each file begins with a comment that says what it is for. */
int do_policy_list(const struct options *options)
{
    for (size_t i = 0; builtin_names[i]; i++) {
        auto_buf struct buf about = {};

        for (const char *at = builtin_texts[i]; *at == '#'; at += strcspn(at, "\n") + 1)
            buf_put(&about, at + 1 + !about.size, strcspn(at, "\n") - 1 - !about.size);

        json_auto_t *entry =
            json_pack("{so ss}", "policy", json_sprintf("builtin:%s", builtin_names[i]), "about",
                      buf_text(&about));
        if (options->values[OPT_JSON])
            print_json_line(entry);
        else
            printf("%s\n    %s\n", json_text(entry, "policy"), buf_text(&about));
    }
    return 0;
}

int do_policy_schema(const struct options *options)
{
    return fputs(policy_schema, stdout) < 0;
}
