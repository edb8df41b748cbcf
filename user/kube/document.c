// SPDX-License-Identifier: Apache-2.0
#include "kube/document.h"

#include "base/text.h"
#include "policy/check/check.h"
#include "policy/lang/parse.h"
#include "policy/lang/selector.h"

#include <sys/resource.h>

#define MEMORY_BYTES (2ULL << 30)
#define PATIENCE_S 60

/* A pod's sandbox runs /pause, and `agbpf wait` runs from our image. Under a default of deny
 * neither could. The floor keeps agbpf's own path from being written. */
static const char starting_rules[] =
    "{apiVersion: " API_VERSION ", kind: ToolPolicy, spec: {rules: ["
    "{name: agbpf-pod-start, action: allow, read: [/pause, /usr/bin/agbpf],"
    " exec: [/pause, /usr/bin/agbpf wait]},"
    "{name: agbpf-pod-sandbox, action: deny, write: /pause}]}}";

static int refuse_source(const char *source, struct buf *text, struct error *error)
{
    return fail(error, -EPERM, "in a cluster a policy can extend only builtin: ones");
}

struct policy *load_document(struct context *context, const char *text)
{
    const struct position whole = {.file = "ToolPolicy"};

    fetch_policy = refuse_source;

    struct policy *policy = policy_load_text(context, whole.file, text, strlen(text));
    const struct policy *start = policy_parse(context, starting_rules, strlen(starting_rules));
    if (EXCHANGE(policy->servers.count, 0) + EXCHANGE(policy->artifacts.count, 0))
        report(context, whole,
               "\"servers\" and \"artifacts\" name a host's files, so are not for a cluster");
    for (int i = 0; i < RESOURCE_COUNT; i++)
        if (policy->limits[i])
            report(context, whole, "\"limits\" are not for a cluster; give the pod \"resources\"");
    vec_foreach(rule, &start->rules) {
        if (vec_named(&policy->rules, rule->name))
            report(context, whole, "the rule name \"%s\" is agbpf's own", rule->name);
        vec_push(&context->arena, &policy->rules, *rule);
    }
    return policy;
}

/* Without positions, which would be in a text that nobody wrote. */
json_t *errors_to_json(const struct context *context)
{
    auto_buf struct buf text = {};

    vec_foreach(diagnostic, &context->diagnostics)
        if (!diagnostic->warning)
            buf_printf(&text, "%s%s", text.size ? "; " : "", diagnostic->message);
    return context->errors ? json_lossless(buf_text(&text)) : NULL;
}

void limit_policy_work(void)
{
    (void)setrlimit(RLIMIT_AS, &(struct rlimit){MEMORY_BYTES, MEMORY_BYTES});
    (void)alarm(PATIENCE_S);
}

/* NULL if it is wrong. */
static json_t *read_selector(json_t *selector)
{
    auto_context struct context context = {};
    auto_buf struct buf text = {};

    put_new_json_line(&text, json_pack("{ss ss s{sO*}}", "apiVersion", API_VERSION, "kind",
                                       "ToolPolicy", "spec", "selector", selector));

    const struct policy *policy = policy_parse(&context, buf_text(&text), text.size);
    return context.errors ? NULL : selector_to_json(&policy->selector);
}

/* Leaving a part out can only select more. But a slip must not stop the cluster's own pods. */
static json_t *widest_reading(json_t *selector)
{
    json_auto_t *sound = json_object();

    json_foreach_member(key, part, selector) {
        json_auto_t *alone = json_pack("{sO}", key, part), *read = read_selector(alone);

        if (!sound || (read && json_object_set(sound, key, part) < 0))
            out_of_memory();
    }

    json_t *widest = read_selector(sound);
    if (!json_array_size(json_object_get(widest, "namespaces")))
        (void)json_object_set_new(widest, "spared", json_pack("[s]", SYSTEM_NAMESPACE));
    return widest;
}

json_t *selector_alone(json_t *spec)
{
    static const char *const keys[] = {"selector",    "namespaces",       "labels",
                                       "matchLabels", "matchExpressions", NULL};
    json_t *selector = json_object_get(spec, "selector");

    if (selector && !json_is_null(selector))
        return read_selector(selector) ?: widest_reading(selector);
    /* It may be misspelt, or its parts not indented. */
    json_foreach_member(key, value, spec) {
        const char *meant = closest_word(key, keys);

        if (meant && !json_is_null(value))
            return widest_reading(meant == keys[0] ? value : spec);
    }
    return json_null();
}

json_t *check_document(const json_t *document)
{
    static const struct environment no_image = {.root = NOWHERE,
                                                .workspace = "/workspace",
                                                .home = "/home/agent",
                                                .tmpdir = "/tmp",
                                                .path = ""};
    auto_context struct context context = {};
    auto_buf struct buf text = {};
    struct checked_policy checked;

    limit_policy_work();
    put_json_line(&text, document);

    struct policy *policy = load_document(&context, buf_text(&text));
    /* What a command resolves to depends on an image, and there is none yet. */
    vec_keep(test, &policy->tests, test->op != OP_EXEC);
    if (policy->credentials.count)
        report(&context, policy->credentials.items->at,
               "a pod's policy cannot have \"credentials\", which would be read from the node");
    if (policy->gateway.trusted.count)
        report(&context, policy->gateway.trusted.items->at,
               "a pod's policy cannot have \"gateway.trust\"; give the authority in the chart's "
               "\"authorities\"");
    vec_foreach(guardrail, &policy->guardrails)
        if (guardrail->judged_kinds && !guardrail->is_optional)
            report(&context, guardrail->at,
                   "a pod's guardrail cannot need a model, since the daemon's image can run none");
    if (policy_finish(&context, policy, &no_image, &checked))
        (void)policy_run_tests(&checked);
    return context.errors ? json_pack("{so}", "error", errors_to_json(&context))
                          : json_pack("{so ss}", "selector", selector_to_json(&policy->selector),
                                      "text", buf_text(&text));
}
