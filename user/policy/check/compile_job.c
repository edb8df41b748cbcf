// SPDX-License-Identifier: Apache-2.0
#include "policy/check/compile_job.h"

#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "policy/lang/parse.h"
#include "policy/lang/render.h"
#include "policy/resolve/resolve.h"

#include <sys/resource.h>

static struct context context;
static struct floor_paths floor_paths;

static int prepare(void)
{
    static const struct {
        int resource;
        rlim_t limit;
    } limits[] = {{RLIMIT_AS, 2ULL << 30},
                  {RLIMIT_CPU, 300},
                  {RLIMIT_FSIZE, 2ULL * MAX_TABLE_BYTES},
                  {RLIMIT_CORE, 0}};

    floor_paths = floor_paths_here(&context.arena);
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        if (setrlimit(limits[i].resource, &(struct rlimit){limits[i].limit, limits[i].limit}) < 0 &&
            errno != EPERM)
            return EXIT_UNABLE;
    return 0;
}

/* Of all that a keeper goes by, or NULL if it would have nothing to do. */
static json_t *digest_kept(const json_t *spec)
{
    json_auto_t *kept = json_pack(
        "{sO* sO* sO*}", "credentials", json_object_get(spec, "credentials"), "trust",
        json_at(spec, "gateway.trust"), "guardrails", json_object_get(spec, "guardrails"));
    char digest[SHA256_HEX + 1];

    return json_object_size(kept) && json_digest(kept, digest) == 0 ? json_string(digest) : NULL;
}

static json_t *describe(const struct policy *policy, const struct compiled *compiled)
{
    json_t *kinds = json_array();

    for (int kind = 0; kind <= KIND_TOOL; kind++) {
        json_t *rules = json_array();

        for (size_t i = 0;
             i < FLOOR_RULES + MAX_RULES && (i < FLOOR_RULES || compiled->rules[kind][i]); i++) {
            const struct rule *rule = compiled->rules[kind][i];

            (void)json_array_append_new(
                rules, rule ? json_pack("{ss sb sb sb ss* ss*}", "name", rule->name, "quiet",
                                        rule->quiet, "liftable", rule_is_liftable(rule), "offer",
                                        rule->offers, "message", rule->message, "mark", rule->mark)
                            : json_null());
        }
        (void)json_array_append_new(kinds, rules);
    }

    const u64 *most = policy->limits;
    json_t *limits =
        most[0] || most[1] || most[2]
            ? json_pack("[III]", (json_int_t)most[0], (json_int_t)most[1], (json_int_t)most[2])
            : NULL;
    json_auto_t *document =
        policy->servers.count || compiled->http->covered.count ? policy_to_json(policy) : NULL;
    const json_t *spec = json_object_get(document, "spec");
    return json_pack("{ss so* so sO* sb so*}", "name", policy->name, "limits", limits, "rules",
                     kinds, "servers", json_object_get(spec, "servers"), "covers",
                     compiled->http->covered.count > 0, "kept", digest_kept(spec));
}

static json_t *describe_errors(void)
{
    auto_buf struct buf text = {};

    if (context.errors)
        put_diagnostic(&text, first_error(&context));
    return json_pack("{ss}", "error", buf_text(&text));
}

static int run_compile(void)
{
    auto_buf struct buf text = {}, line = {};

    if (read_fd(STDIN_FILENO, MAX_POLICY_BYTES, &text) < 0)
        return EXIT_UNABLE;

    const struct policy *policy = policy_parse(&context, buf_text(&text), text.size);
    const struct compiled *compiled = policy_compile(&context, policy, &floor_paths);

    put_new_json_line(&line, compiled ? describe(policy, compiled) : describe_errors());
    if (line.failed || write_all(STDOUT_FILENO, line.data, line.size) < 0 ||
        (compiled && write_all(STDOUT_FILENO, compiled->tables.pages,
                               compiled->tables.page_count * sizeof(struct table_page)) < 0))
        return EXIT_UNABLE;
    return 0;
}

const struct job compile_job = {"compile-helper", prepare, .run = run_compile};
