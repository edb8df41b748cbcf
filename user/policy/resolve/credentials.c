// SPDX-License-Identifier: Apache-2.0
#include "policy/resolve/steps.h"

#include "base/places.h"
#include "base/text.h"
#include "policy/lang/credentials.h"
#include "policy/lang/providers.h"
#include "policy/lang/words.h"
#include "policy/resolve/providers.h"

static bool is_for_run(const struct environment *environment)
{
    return environment->directory && !environment->is_viewless && !environment->is_compared &&
           !environment->is_anyones && !environment->is_server;
}

static void substitute_each(struct context *context, const struct environment *environment,
                            patterns *list)
{
    patterns done = {};

    vec_foreach(pattern, list)
        (void)substitute_all(context, environment, pattern, &done);
    *list = done;
}

/* What `policy show` prints has the rule already. */
static void add_to_rule(struct context *context, struct policy *policy, struct rule like,
                        const char *pattern)
{
    struct rule *rule = vec_named(&policy->rules, like.name);

    if (rule &&
        (rule->action != like.action || rule_is_conditional(rule) || rule->except[KIND_FILE].count))
        report(context, rule->at, "the rule name \"%s\" is one that the gateway needs", like.name);
    rule = rule ?: vec_push(&context->arena, &policy->rules, like);
    vec_push(&context->arena, &rule->covers[OP_READ], (struct pattern){pattern, like.at});
}

static void keep_from_agent(struct context *context, struct policy *policy, const char *pattern,
                            struct position at)
{
    add_to_rule(context, policy,
                (struct rule){"gateway-credentials",
                              "The gateway adds this credential to requests, so the agent needs "
                              "only its placeholder.",
                              at, VERDICT_DENY, .secret = true},
                pattern);
}

static void resolve_source(struct context *context, struct policy *policy,
                           struct credential *credential, const struct environment *environment)
{
    struct arena *arena = &context->arena;
    const char **first = credential->from.items;

    if (credential->source == FROM_FILE) {
        *first = expand_word(context, environment, *first, credential->at);
        keep_from_agent(context, policy, as_literal(arena, *first), credential->at);
    } else if (credential->source == FROM_LOGIN) {
        keep_from_agent(context, policy,
                        arena_printf(arena, "%s/%s*", as_literal(arena, environment->home),
                                     login_file(find_word(*first, login_names))),
                        credential->at);
    } else if (credential->source == FROM_VARIABLE && environment->is_viewless) {
        report(
            context, credential->at,
            "the credential %s is from a variable, which only run has; give it a file or a command",
            credential->name);
    }
}

/* Returns false if there is one whose traffic the gateway cannot read. */
static bool find_proxies(struct arena *arena, patterns *found, struct position at)
{
    static const char *const names[] = {"https_proxy", "HTTPS_PROXY", "http_proxy",
                                        "HTTP_PROXY",  "all_proxy",   "ALL_PROXY"};
    bool are_readable = true;

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = getenv(names[i]) ?: "",
                   *rest = strstr(value, "://") ? after_prefix(value, "http://") : value;
        const char *host = rest && strrchr(rest, '@') ? strrchr(rest, '@') + 1 : rest;
        struct site site;

        if (host && !parse_one_site(host, strcspn(host, "/"), HTTP_PORT, &site))
            vec_push(
                arena, found,
                (struct pattern){arena_printf(arena, "http://%s:%u", site.host, site.port), at});
        /* Clients turn to ALL_PROXY only where they have no other. */
        else if (*value && (!strcasestr(names[i], "all") || !found->count))
            are_readable = false;
    }
    return are_readable;
}

static bool covers_any(const struct policy *policy)
{
    vec_foreach(rule, &policy->rules)
        if (rule->requests.count)
            return true;
    vec_foreach(server, &policy->servers)
        if (server->url)
            return true;
    return policy->credentials.count || policy->providers.count || watches_models(policy);
}

void resolve_credentials(struct context *context, struct policy *policy,
                         const struct environment *environment)
{
    const struct position at = {.file = policy->source};
    struct gateway_settings *settings = &policy->gateway;
    patterns proxies = {};
    const bool can_see = !is_for_run(environment) || find_proxies(&context->arena, &proxies, at);

    substitute_each(context, environment, &settings->unread);
    substitute_each(context, environment, &settings->proxies);
    vec_foreach(file, &settings->trusted)
        file->text = expand_word(context, environment, file->text, file->at);
    vec_foreach(credential, &policy->credentials)
        substitute_each(context, environment, &credential->hosts);
    vec_foreach(server, &policy->servers)
        if (server->url)
            server->url = expand_word(context, environment, server->url, server->at);
    resolve_providers(context, policy, environment, can_see);
    if (!can_see && covers_any(policy))
        report(context, at,
               "a proxy variable names a SOCKS or https:// proxy, through which the gateway could "
               "not see requests; name an http:// one, or unset it");
    if (can_see && is_for_run(environment) && !policy->audit)
        add_model_credentials(context, policy, environment);
    if (!covers_any(policy))
        return;
    vec_append(&context->arena, &settings->proxies, &proxies);
    vec_foreach(credential, &policy->credentials)
        resolve_source(context, policy, credential, environment);
    add_to_rule(context, policy, (struct rule){"gateway-trust", .at = at, .action = VERDICT_ALLOW},
                as_literal(&context->arena,
                           arena_printf(&context->arena, "%s" TRUST_SUFFIX, place(PLACE_RUN))));
}
