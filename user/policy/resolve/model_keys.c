// SPDX-License-Identifier: Apache-2.0
#include "policy/resolve/steps.h"

#include "base/text.h"
#include "policy/lang/credentials.h"
#include "policy/lang/http_rules.h"
#include "policy/resolve/agents.h"
#include "policy/resolve/file_tree.h"
#include "policy/resolve/model_hosts.h"

#include <fnmatch.h>

struct finder {
    struct context *context;
    struct policy *policy;
    const struct environment *environment;
    struct position at;
    http_patterns unread;
    const json_t *claudes_settings, *claudes_state;
    bool has_real_key; /* which must not then be refused as someone else's */
};

/* Its provider takes a key in any of these, and so would take someone else's. */
static const char *const *headers_for(const char *name)
{
    static const char *const anthropic[] = {"X-Api-Key", "Authorization", NULL},
                             *const google[] = {"X-Goog-Api-Key", "Authorization", NULL},
                             *const others[] = {"Authorization", "Api-Key", NULL};

    if (after_prefix(name, "ANTHROPIC") || strcasestr(name, "claude"))
        return anthropic;
    return after_prefix(name, "GEMINI") || after_prefix(name, "GOOGLE") ? google : others;
}

static void add(struct finder *finder, struct credential credential, const char *from, strings urls)
{
    struct arena *arena = &finder->context->arena;

    vec_foreach(url, &urls) {
        const char *host = after_prefix(*url, "https://");
        struct site site;

        if (!host || parse_one_site(host, strcspn(host, "/?"), HTTPS_PORT, &site) ||
            lists_site(&finder->unread, &site))
            return;
        vec_push(arena, &credential.hosts,
                 (struct pattern){arena_printf(arena, "%s:%u", site.host, site.port), finder->at});
    }
    push_texts(arena, &credential.headers, headers_for(from));
    vec_push(arena, &credential.from, from);
    credential.at = finder->at;
    credential.is_implied = true;
    credential.admits_others = finder->has_real_key;
    if (urls.count && !credential_named(finder->policy, credential.name) &&
        finder->policy->credentials.count < MAX_CREDENTIALS)
        vec_push(arena, &finder->policy->credentials, credential);
}

static bool is_passed_by_author(const struct policy *policy, const char *name)
{
    vec_foreach(passed, &policy->passed)
        if (!is_built_in(passed->at) && fnmatch(passed->text, name, 0) == 0)
            return true;
    return false;
}

static json_t *read_json(const struct finder *finder, enum login login)
{
    return read_json_at_home(&finder->context->arena, finder->environment, login_file(login));
}

/* The agent finds its copy of the login in a private folder of builtin:coding-agent's. */
static bool can_copy_claudes(const struct finder *finder)
{
    return has_built_in_rule(finder->policy, "claude-scratch") && !getenv("CLAUDE_CONFIG_DIR");
}

static bool is_too_short(const char *key)
{
    return key && *key && strlen(key) < LEAST_KEY_BYTES;
}

static bool has_real_key(const struct finder *finder)
{
    const strings names = model_keys(&finder->context->arena, finder->environment);

    vec_foreach(name, &names) {
        const char *stored = json_optional(json_object_get(finder->claudes_settings, "env"), *name);

        if ((getenv(*name) && is_passed_by_author(finder->policy, *name)) ||
            is_too_short(getenv(*name)) || is_too_short(stored) ||
            (stored && !can_copy_claudes(finder)))
            return true;
    }
    return json_optional(finder->claudes_settings, "apiKeyHelper") ||
           (json_optional(finder->claudes_state, "primaryApiKey") && !can_copy_claudes(finder));
}

/* Has the policy's own author said what is to become of it? */
static bool is_provided_for(const struct policy *policy, const char *name)
{
    return is_passed_by_author(policy, name) || lends_variable(policy, name);
}

static void add_keys(struct finder *finder)
{
    struct arena *arena = &finder->context->arena;
    const strings names = model_keys(arena, finder->environment);

    vec_foreach(name, &names)
        if (strlen(getenv(*name) ?: "") >= LEAST_KEY_BYTES &&
            is_made_of(*name, VARIABLE_CHARACTERS) && !is_provided_for(finder->policy, *name))
            add(finder, (struct credential){*name, .source = FROM_VARIABLE, .variable = *name},
                *name, urls_for_key(arena, finder->environment, *name));
}

static void add_login(struct finder *finder, enum login login, strings urls)
{
    add(finder,
        (struct credential){arena_printf(&finder->context->arena, "%s-login", login_names[login]),
                            .source = FROM_LOGIN},
        login_names[login], urls);
}

static void add_claudes_logins(struct finder *finder)
{
    struct arena *arena = &finder->context->arena;
    const struct environment *environment = finder->environment;
    json_auto_t *login = read_json(finder, LOGIN_CLAUDE);

    if (*json_text_at(login, "claudeAiOauth.accessToken") &&
        !getenv("CLAUDE_SECURESTORAGE_CONFIG_DIR"))
        add_login(finder, LOGIN_CLAUDE,
                  urls_for_key(arena, environment, "CLAUDE_CODE_OAUTH_TOKEN"));
    if (strlen(json_text(finder->claudes_state, "primaryApiKey")) >= LEAST_KEY_BYTES)
        add_login(finder, LOGIN_CLAUDE_KEY, urls_for_key(arena, environment, "ANTHROPIC_API_KEY"));
    for (enum login each = LOGIN_CLAUDE_SETTING; login_names[each]; each++)
        if (strlen(json_text(json_object_get(finder->claudes_settings, "env"),
                             login_names[each])) >= LEAST_KEY_BYTES)
            add_login(finder, each, urls_for_key(arena, environment, login_names[each]));
}

static void add_codexes_login(struct finder *finder)
{
    struct arena *arena = &finder->context->arena;
    json_auto_t *login = read_json(finder, LOGIN_CODEX);
    strings urls = codex_settings(arena, finder->environment, "chatgpt_base_url");
    const strings for_key = urls_for_key(arena, finder->environment, "CODEX_API_KEY");
    const size_t count = finder->policy->credentials.count;
    const bool has_tokens = *json_text_at(login, "tokens.access_token"),
               has_key = *json_text(login, "OPENAI_API_KEY");

    if (getenv("CODEX_HOME") || !has_built_in_rule(finder->policy, "codex-programs"))
        return;
    if (!urls.count)
        vec_push(arena, &urls, "https://chatgpt.com");
    vec_foreach(url, &for_key)
        if (!streq(*url, OPENAI_URL))
            vec_push(arena, &urls, *url);
    if (has_tokens)
        add_login(finder, LOGIN_CODEX, urls);
    if (strlen(json_text(login, "OPENAI_API_KEY")) >= LEAST_KEY_BYTES)
        add_login(finder, LOGIN_CODEX_KEY, for_key);
    /* They share a file, which the agent gets either whole or with neither. */
    if (finder->policy->credentials.count != count + has_tokens + has_key)
        finder->policy->credentials.count = count;
}

void add_model_credentials(struct context *context, struct policy *policy,
                           const struct environment *environment)
{
    struct finder finder = {context, policy, environment, .at.file = NULL};
    const char *agent = environment->agent ?: OTHER_AGENT;

    vec_foreach(passed, &policy->passed)
        if (is_built_in(passed->at))
            finder.at = passed->at;
    if (!finder.at.file)
        return;

    struct context quiet = {.arena = context->arena};
    vec_foreach(host, &policy->gateway.unread)
        add_host_patterns(&quiet, host, &finder.unread);
    context->arena = quiet.arena;

    const bool is_claude = streq(agent, "claude");
    json_auto_t *settings = is_claude ? read_json(&finder, LOGIN_CLAUDE_SETTING) : NULL,
                *state = is_claude ? read_json(&finder, LOGIN_CLAUDE_KEY) : NULL;
    finder.claudes_settings = settings;
    finder.claudes_state = state;
    finder.has_real_key = has_real_key(&finder);
    add_keys(&finder);
    if (is_claude && can_copy_claudes(&finder))
        add_claudes_logins(&finder);
    if (streq(agent, "codex"))
        add_codexes_login(&finder);
}
