// SPDX-License-Identifier: Apache-2.0
#include "policy/lang/providers.h"

#include "base/text.h"
#include "policy/lang/rule.h"
#include "policy/lang/tools.h"

#include <fnmatch.h>

const char *const api_names[] = {"openai", "anthropic", "gemini", NULL};

const struct known_provider known_providers[] = {
    {{"anthropic", API_ANTHROPIC, "https://api.anthropic.com", {}}, "ANTHROPIC_API_KEY"},
    {{"openai", API_OPENAI, "https://api.openai.com/v1", {}}, "OPENAI_API_KEY"},
    {{"openai", API_OPENAI, "https://chatgpt.com/backend-api/codex", {}}, NULL},
    {{"gemini", API_GEMINI, "https://generativelanguage.googleapis.com", {}}, "GEMINI_API_KEY"},
    {{"gemini", API_GEMINI, "https://cloudcode-pa.googleapis.com", {}}, NULL},
    {{"deepseek", API_OPENAI, "https://api.deepseek.com", {}}, "DEEPSEEK_API_KEY"},
    {{"groq", API_OPENAI, "https://api.groq.com/openai/v1", {}}, "GROQ_API_KEY"},
    {{"mistral", API_OPENAI, "https://api.mistral.ai/v1", {}}, "MISTRAL_API_KEY"},
    {{"openrouter", API_OPENAI, "https://openrouter.ai/api/v1", {}}, "OPENROUTER_API_KEY"},
    {{"xai", API_OPENAI, "https://api.x.ai/v1", {}}, "XAI_API_KEY"},
    {}};

const struct provider *provider_named(const struct policy *policy, const char *name)
{
    const struct known_provider *known = known_providers;

    while (known->provider.name && !streq(known->provider.name, name))
        known++;
    return vec_named(&policy->providers, name) ?: known->provider.name ? &known->provider : NULL;
}

static void place_provider(struct context *context, struct policy *policy,
                           const struct provider *provider)
{
    struct provider *other = vec_named(&policy->providers, provider->name);

    if (other && other->at.file == provider->at.file)
        report(context, provider->at, "the provider name \"%s\" is already used on line %u",
               provider->name, other->at.line);
    else if (other)
        *other = *provider;
    else if (policy->providers.count == MAX_PROVIDERS)
        report_limit(context, provider->at, "over the limit of %d providers", MAX_PROVIDERS);
    else
        vec_push(&context->arena, &policy->providers, *provider);
}

void parse_providers(struct context *context, struct policy *policy, const struct node *node)
{
    static const char *const keys[] = {"name", "api", "url", NULL};

    foreach_node(item, node) {
        const struct node *values[COUNT_OF(keys) - 1];

        if (context->exhausted || !read_fields(context, *item, "a provider", keys, values))
            continue;

        const struct provider provider = {
            read_name(context, values[0], "the provider name"),
            read_choice(context, values[1], "api", api_names, API_OPENAI),
            read_text(context, values[2], "url"), (*item)->at};
        if (provider.name && provider.url)
            place_provider(context, policy, &provider);
        else
            report(context, provider.at,
                   "a provider needs a \"name\", and the \"url\" that its SDK would be given");
    }
}

bool limits_models(const struct policy *policy)
{
    vec_foreach(rule, &policy->rules)
        if (rule->models.count)
            return true;
    return policy->defaults[OP_MODEL] > VERDICT_ALLOW;
}

bool guards_models(const struct policy *policy)
{
    vec_foreach(guardrail, &policy->guardrails)
        if (!guardrail->is_optional)
            return true;
    return limits_models(policy);
}

bool watches_models(const struct policy *policy)
{
    return policy->guardrails.count || policy->logs_prompts || limits_models(policy) ||
           policy->defaults[OP_MODEL] >= 0;
}

/* Some servers ignore letter case, so a pattern that refuses does too. A model's name may have
 * slashes, and a provider's has none. */
static bool lists_model(const patterns *list, const char *target, bool grants)
{
    const int flags = grants ? 0 : FNM_CASEFOLD;
    const size_t size = strcspn(target, "/");
    char provider[MAX_RULE_NAME + 1], wanted[MAX_RULE_NAME + 1];

    (void)snprintf(provider, sizeof(provider), "%.*s", (int)size, target);
    vec_foreach(pattern, list) {
        const char *slash = strchr(pattern->text, '/');

        (void)snprintf(wanted, sizeof(wanted), "%.*s", (int)(slash - pattern->text), pattern->text);
        if (fnmatch(wanted, provider, FNM_CASEFOLD) == 0 &&
            fnmatch(slash, target + size, flags) == 0)
            return true;
    }
    return false;
}

json_t *model_layer(const struct policy *policy, const char *target, u32 uid)
{
    json_t *rules = json_array();
    int fallback = VERDICT_ALLOW;

    vec_foreach(rule, &policy->rules) {
        const bool allows = rule->action == VERDICT_ALLOW;

        if (!rule->models.count || !rule_is_for_agent(policy, rule))
            continue;
        fallback = allows ? VERDICT_DENY : fallback;
        if (!lists_model(&rule->models, target, allows) ||
            lists_model(&rule->except_models, target, !allows) || !rule_may_be_for_user(rule, uid))
            continue;

        /* A budget that asks is no way to a model that the default denies. */
        json_t *described = describe_covering(rule, uid, NULL);
        set_member(described, "readings", json_integer(allows || !rule->allowance));
        append_item(rules, described);
    }
    return json_pack("{si sb si so}", "default",
                     policy->defaults[OP_MODEL] >= 0 ? policy->defaults[OP_MODEL] : fallback,
                     "audit", policy->audit, "readings", 1, "rules", rules);
}
