// SPDX-License-Identifier: Apache-2.0
#include "policy/helper.h"

#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "policy/parse.h"
#include "policy/resolve.h"

#include <grp.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#define NOBODY 65534

static int give_up_privileges(void)
{
    static const struct {
        int resource;
        rlim_t limit;
    } limits[] = {
        {RLIMIT_AS, 2ULL << 30}, {RLIMIT_CPU, 300}, {RLIMIT_FSIZE, 2ULL * MAX_TABLE_BYTES},
        {RLIMIT_CORE, 0},        {RLIMIT_NPROC, 0}, {RLIMIT_NOFILE, 0}};

    if (geteuid() == 0 && (setgroups(0, NULL) < 0 || setgid(NOBODY) < 0 || setuid(NOBODY) < 0))
        return negative_errno();
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        if (setrlimit(limits[i].resource, &(struct rlimit){limits[i].limit, limits[i].limit}) < 0 &&
            errno != EPERM)
            return negative_errno();
    return or_errno(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
               ?: or_errno(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0));
}

static json_t *describe(const struct policy *policy, const struct compiled *compiled)
{
    json_t *kinds = json_array();

    for (int kind = 0; kind < KIND_COUNT; kind++) {
        json_t *rules = json_array();

        for (size_t i = 0;
             i < FLOOR_RULES + MAX_RULES && (i < FLOOR_RULES || compiled->rules[kind][i]); i++) {
            const struct rule *rule = compiled->rules[kind][i];

            (void)json_array_append_new(rules,
                                        rule ? json_pack("{ss sb ss*}", "name", rule->name, "quiet",
                                                         rule->quiet, "message", rule->message)
                                             : json_null());
        }
        (void)json_array_append_new(kinds, rules);
    }
    return json_pack("{ss sI so}", "name", policy->name, "timeout_ms",
                     (json_int_t)(policy->approval_ns / 1000000), "rules", kinds);
}

static json_t *describe_errors(const struct context *context)
{
    auto_buf struct buf text = {};

    vec_foreach(diagnostic, &context->diagnostics)
        if (!diagnostic->warning && !text.size)
            put_diagnostic(&text, diagnostic);
    return json_pack("{ss}", "error", buf_text(&text));
}

int run_compile_helper(void)
{
    auto_context struct context context = {};
    auto_buf struct buf text = {}, line = {};
    const struct floor_paths floor = floor_paths_here(&context.arena);

    json_object_seed(0); /* while /dev/urandom can still be opened */
    if (give_up_privileges() < 0 || read_fd(STDIN_FILENO, MAX_POLICY_BYTES, &text) < 0)
        return EXIT_UNABLE;

    const struct policy *policy = policy_parse(&context, buf_text(&text), text.size);
    const struct compiled *compiled = policy_compile(&context, policy, &floor);
    json_auto_t *facts = compiled ? describe(policy, compiled) : describe_errors(&context);

    put_json_line(&line, facts);
    if (line.failed || write_all(STDOUT_FILENO, line.data, line.size) < 0 ||
        (compiled && write_all(STDOUT_FILENO, compiled->tables.pages,
                               compiled->tables.page_count * sizeof(struct table_page)) < 0))
        return EXIT_UNABLE;
    return 0;
}
