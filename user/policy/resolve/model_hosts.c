// SPDX-License-Identifier: Apache-2.0
#include "policy/resolve/model_hosts.h"

#include "base/json.h"
#include "base/text.h"
#include "base/url.h"
#include "policy/lang/destination.h"
#include "policy/resolve/agents.h"
#include "policy/resolve/file_tree.h"

#include <limits.h>

struct finder {
    struct arena *arena;
    const json_t *claudes; /* the variables in Claude Code's settings */
    strings hosts;
};

static const char *setting(const struct finder *finder, const char *name)
{
    const char *value = json_optional(finder->claudes, name) ?: getenv(name);

    return value && *value ? value : NULL;
}

static bool is_on(const struct finder *finder, const char *name)
{
    return find_word(setting(finder, name) ?: "", TEXTS("1", "true", "yes", "on")) >= 0;
}

static void add_host(struct finder *finder, const char *host, u64 port)
{
    const char *text = arena_printf(finder->arena, "%s:%llu", host, port);

    if (is_plain_host(host) && !parse_destination(text, &(struct destination){}))
        vec_push(finder->arena, &finder->hosts, text);
}

static void add_url(struct finder *finder, const char *url)
{
    struct url_place place;

    if (url && parse_url_place(url, &place))
        add_host(finder, place.host, place.port);
}

static void add_vertex(struct finder *finder, const char *region)
{
    struct arena *arena = finder->arena;

    if (streq(region, "global"))
        add_host(finder, "aiplatform.googleapis.com", HTTPS_PORT);
    else if (strchr(region, '-'))
        add_host(finder, arena_printf(arena, "%s-aiplatform.googleapis.com", region), HTTPS_PORT);
    else
        add_host(finder, arena_printf(arena, "aiplatform.%s.rep.googleapis.com", region),
                 HTTPS_PORT);
}

static void add_claudes(struct finder *finder)
{
    const char *region = setting(finder, "AWS_REGION") ?: "us-east-1",
               *resource = setting(finder, "ANTHROPIC_FOUNDRY_RESOURCE");
    struct arena *arena = finder->arena;

    add_url(finder, setting(finder, "ANTHROPIC_BASE_URL"));
    add_url(finder, setting(finder, "ANTHROPIC_BEDROCK_BASE_URL"));
    add_url(finder, setting(finder, "ANTHROPIC_VERTEX_BASE_URL"));
    add_url(finder, setting(finder, "ANTHROPIC_FOUNDRY_BASE_URL"));
    if (is_on(finder, "CLAUDE_CODE_USE_BEDROCK")) {
        add_host(finder, arena_printf(arena, "bedrock-runtime.%s.amazonaws.com", region),
                 HTTPS_PORT);
        add_host(finder, arena_printf(arena, "bedrock.%s.amazonaws.com", region), HTTPS_PORT);
    }
    if (is_on(finder, "CLAUDE_CODE_USE_VERTEX"))
        add_vertex(finder, setting(finder, "CLOUD_ML_REGION") ?: "us-east5");
    if (resource)
        add_host(finder, arena_printf(arena, "%s.services.ai.azure.com", resource), HTTPS_PORT);
}

static void add_codexes(struct finder *finder, const struct environment *environment)
{
    static const char *const keys[] = {"base_url", "openai_base_url"};

    add_url(finder, setting(finder, "OPENAI_BASE_URL"));
    add_url(finder, setting(finder, "AZURE_OPENAI_ENDPOINT"));
    for (size_t i = 0; i < COUNT_OF(keys) && streq(environment->agent, "codex"); i++) {
        const strings urls = codex_settings(finder->arena, environment, keys[i]);

        vec_foreach(url, &urls)
            add_url(finder, *url);
    }
}

static void add_geminis(struct finder *finder)
{
    add_url(finder, setting(finder, "GOOGLE_GEMINI_BASE_URL"));
    add_url(finder, setting(finder, "GOOGLE_VERTEX_BASE_URL"));
    if (is_on(finder, "GOOGLE_GENAI_USE_VERTEXAI"))
        add_vertex(finder, setting(finder, "GOOGLE_CLOUD_LOCATION") ?: "global");
}

static json_t *claude_settings(struct arena *arena, const struct environment *environment)
{
    return streq(environment->agent, "claude")
               ? read_json_at_home(arena, environment, ".claude/settings.json")
               : NULL;
}

static bool may_be(const struct environment *environment, const char *agent)
{
    return streq(environment->agent, agent) || streq(environment->agent, OTHER_AGENT);
}

strings model_hosts(struct arena *arena, const struct environment *environment)
{
    struct finder finder = {.arena = arena};

    /* Otherwise the variables are not the agent's, or are its own choice. */
    if (environment->directory && !environment->is_viewless) {
        json_auto_t *settings = claude_settings(arena, environment);

        finder.claudes = json_object_get(settings, "env");
        if (may_be(environment, "claude"))
            add_claudes(&finder);
        if (may_be(environment, "codex"))
            add_codexes(&finder, environment);
        if (may_be(environment, "gemini"))
            add_geminis(&finder);
    }
    if (!finder.hosts.count)
        add_host(&finder, NO_HOST, HTTPS_PORT);
    return finder.hosts;
}

static strings claudes_urls(const struct finder *finder, const char *key)
{
    struct arena *arena = finder->arena;
    const char *region = setting(finder, "AWS_REGION") ?: "us-east-1";
    const bool is_bedrocks = after_prefix(key, "AWS_");
    const char *chosen =
        setting(finder, is_bedrocks ? "ANTHROPIC_BEDROCK_BASE_URL" : "ANTHROPIC_BASE_URL");
    strings urls = {};

    if (chosen) {
        vec_push(arena, &urls, arena_printf(arena, "%s", chosen));
    } else if (is_bedrocks) {
        vec_push(arena, &urls,
                 arena_printf(arena, "https://bedrock-runtime.%s.amazonaws.com", region));
        vec_push(arena, &urls, arena_printf(arena, "https://bedrock.%s.amazonaws.com", region));
    } else {
        vec_push(arena, &urls, "https://api.anthropic.com");
    }
    if (!chosen && streq(key, "CLAUDE_CODE_OAUTH_TOKEN"))
        vec_push(arena, &urls, "https://mcp-proxy.anthropic.com");
    return urls;
}

static strings openais_urls(const struct finder *finder, const struct environment *environment,
                            const char *key)
{
    struct arena *arena = finder->arena;
    const bool is_codex = streq(environment->agent, "codex");
    strings urls = is_codex ? codex_urls_for_key(arena, environment, key) : (strings){};

    if (urls.count || (!streq(key, "OPENAI_API_KEY") && !streq(key, "CODEX_API_KEY")))
        return urls;
    if (is_codex)
        urls = codex_settings(arena, environment, "openai_base_url");
    if (!urls.count)
        vec_push(arena, &urls, setting(finder, "OPENAI_BASE_URL") ?: OPENAI_URL);
    return urls;
}

strings urls_for_key(struct arena *arena, const struct environment *environment, const char *key)
{
    json_auto_t *settings = claude_settings(arena, environment);
    struct finder finder = {arena, json_object_get(settings, "env"), {}};
    strings urls = {};

    if (!streq(environment->agent, "codex") &&
        (after_prefix(key, "ANTHROPIC_") || after_prefix(key, "CLAUDE_") ||
         after_prefix(key, "AWS_")))
        return claudes_urls(&finder, key);
    if (streq(environment->agent, "codex") || after_prefix(key, "OPENAI_"))
        return openais_urls(&finder, environment, key);
    if (is_on(&finder, "GOOGLE_GENAI_USE_VERTEXAI"))
        vec_push(arena, &urls,
                 setting(&finder, "GOOGLE_VERTEX_BASE_URL") ?: "https://aiplatform.googleapis.com");
    else
        vec_push(arena, &urls,
                 setting(&finder, "GOOGLE_GEMINI_BASE_URL")
                     ?: "https://generativelanguage.googleapis.com");
    return urls;
}

const char *own_host_name(struct arena *arena, const struct environment *environment)
{
    char *name = arena_alloc(arena, HOST_NAME_MAX + 1);
    struct destination parsed = {};

    return !environment->is_viewless && gethostname(name, HOST_NAME_MAX + 1) == 0 &&
                   is_plain_host(name) && !parse_destination(name, &parsed) &&
                   parsed.form == HOST_NAME
               ? name
               : NO_HOST;
}
