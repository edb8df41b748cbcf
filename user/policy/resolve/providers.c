// SPDX-License-Identifier: Apache-2.0
#include "policy/resolve/providers.h"

#include "base/text.h"
#include "base/url.h"
#include "policy/lang/guardrails.h"
#include "policy/lang/providers.h"
#include "policy/resolve/model_hosts.h"

#include <fnmatch.h>

bool (*has_detector_model)(const char *kind, const struct environment *environment);

static bool can_run(const struct guardrail *guardrail, const struct environment *environment)
{
    for (int kind = 0; kind < JUDGED_KINDS; kind++)
        if ((guardrail->judged_kinds >> kind & 1) &&
            !(has_detector_model && has_detector_model(judged_kind_names[kind], environment)))
            return false;
    return true;
}

/* The built-in rules that wait for their marks go with them, since a policy with marks costs the
 * kernel more. */
static void drop_idle_guardrails(struct policy *policy, const struct environment *environment,
                                 bool can_see)
{
    vec_keep(guardrail, &policy->guardrails,
             !guardrail->is_optional || (can_see && can_run(guardrail, environment)));
    vec_keep(rule, &policy->rules,
             !rule_is_built_in(rule) || rule->when.marks.count != 1 ||
                 sets_mark(policy, rule->when.marks.items->text));
}

static bool is_at(const struct provider *provider, const struct site *site)
{
    struct url_place place;

    return parse_url_place(provider->url, &place) && place.port == site->port &&
           host_fits(place.host, site->host);
}

static bool is_a_providers(const struct policy *policy, const struct site *site)
{
    vec_foreach(provider, &policy->providers)
        if (is_at(provider, site))
            return true;
    for (const struct known_provider *known = known_providers; known->provider.name; known++)
        if (is_at(&known->provider, site))
            return true;
    return false;
}

/* Otherwise a base URL in the environment would take the agent's calls past every guardrail. */
static void add_agents_own(struct context *context, struct policy *policy,
                           const struct environment *environment)
{
    struct arena *arena = &context->arena;
    const strings hosts = model_hosts(arena, environment);

    vec_foreach(host, &hosts) {
        struct site site;

        if (parse_one_site(*host, strlen(*host), HTTPS_PORT, &site) || streq(site.host, NO_HOST) ||
            is_a_providers(policy, &site))
            continue;

        const char *name = arena_printf(arena, "%.100s", site.host);
        vec_push(
            arena, &policy->providers,
            (struct provider){
                provider_named(policy, name) ? arena_printf(arena, "%s-%u", name, site.port) : name,
                API_OPENAI,
                arena_printf(arena, "%s://%s", site.port == HTTP_PORT ? "http" : "https", *host),
                {.file = policy->source}});
    }
}

/* A rule that denies a misspelt provider would deny nothing. */
static void warn_of_unknown(struct context *context, const struct policy *policy,
                            const struct pattern *pattern)
{
    const char *name = arena_copy(&context->arena, pattern->text, strcspn(pattern->text, "/"));

    vec_foreach(provider, &policy->providers)
        if (fnmatch(name, provider->name, FNM_CASEFOLD) == 0)
            return;
    for (const struct known_provider *known = known_providers; known->provider.name; known++)
        if (fnmatch(name, known->provider.name, FNM_CASEFOLD) == 0)
            return;
    report_warning(
        context, pattern->at,
        "there is no provider \"%s\", so \"%s\" matches nothing; add it to \"providers\"", name,
        pattern->text);
}

void resolve_providers(struct context *context, struct policy *policy,
                       const struct environment *environment, bool can_see)
{
    vec_foreach(provider, &policy->providers)
        provider->url = expand_word(context, environment, provider->url, provider->at);
    drop_idle_guardrails(policy, environment, can_see);
    if (watches_models(policy) && environment->agent && !environment->is_server)
        add_agents_own(context, policy, environment);
    vec_foreach(rule, &policy->rules)
        vec_foreach(pattern, &rule->models)
            warn_of_unknown(context, policy, pattern);
}
