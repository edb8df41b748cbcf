// SPDX-License-Identifier: Apache-2.0
#include "policy/resolve/agents.h"

#include "base/file.h"
#include "base/syntax.h"
#include "base/text.h"
#include "policy/lang/credentials.h"
#include "policy/resolve/file_tree.h"
#include "policy/resolve/model_hosts.h"

#include <ctype.h>
#include <fcntl.h>

static const struct {
    const char *package;
    const char *keys[4]; /* the first is its provider's usual one */
} known[] = {
    {"@anthropic-ai/claude-code", {CLAUDES_VARIABLES}},
    {"@openai/codex", {"OPENAI_API_KEY", "CODEX_API_KEY"}},
    {"@google/gemini-cli", {"GEMINI_API_KEY", "GOOGLE_API_KEY"}},
};

/* These start the command that follows their own options and settings. */
static bool is_launcher(const char *name)
{
    static const char *const names[] = {"env",  "nice", "nohup", "timeout", "node", "npx",
                                        "npm",  "pnpm", "yarn",  "bun",     "bunx", "mise",
                                        "exec", "dlx",  "x",     NULL};

    return find_word(name, names) >= 0;
}

static const char *agent_named_by(const char *word)
{
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (streq(basename(word), agent_names[i]) || strstr(word, known[i].package))
            return agent_names[i];
    return NULL;
}

size_t agents_word(const strings *argv)
{
    vec_foreach(word, argv) {
        if (agent_named_by(*word))
            return word - argv->items;
        if (!is_launcher(basename(*word)) && **word != '-' && !isdigit((u8) * *word) &&
            !strchr(*word, '='))
            break;
    }
    return argv->count;
}

const char *agent_of_command(const strings *argv)
{
    const size_t index = agents_word(argv);

    return index < argv->count ? agent_named_by(argv->items[index]) : OTHER_AGENT;
}

static json_t *codex_config(struct arena *arena, const struct environment *environment)
{
    const char *path = arena_printf(arena, "%s/.codex/config.toml", environment->home),
               *text = read_settings_file(arena, environment, path) ?: "";
    json_auto_t *utf8 = json_string(text);

    return utf8 ? read_toml(text + byte_order_mark_size(text), &(struct error){}) : NULL;
}

strings codex_urls_for_key(struct arena *arena, const struct environment *environment,
                           const char *key)
{
    json_auto_t *root = codex_config(arena, environment);
    strings urls = {};

    json_foreach_member(name, provider, json_object_get(root, "model_providers"))
        if (streq(json_text(provider, "env_key"), key) ||
            (streq(key, "CODEX_API_KEY") && json_flag(provider, "requires_openai_auth")))
            vec_push(arena, &urls,
                     arena_printf(arena, "%s", json_optional(provider, "base_url") ?: OPENAI_URL));
    return urls;
}

strings codex_settings(struct arena *arena, const struct environment *environment, const char *key)
{
    json_auto_t *root = codex_config(arena, environment);
    strings values = {};

    if (json_optional(root, key))
        vec_push(arena, &values, arena_printf(arena, "%s", json_text(root, key)));
    json_foreach_member(name, provider, json_object_get(root, "model_providers"))
        if (json_optional(provider, key))
            vec_push(arena, &values, arena_printf(arena, "%s", json_text(provider, key)));
    return values;
}

strings model_keys(struct arena *arena, const struct environment *environment)
{
    const size_t agent = find_word(environment->agent ?: OTHER_AGENT, agent_names);
    strings keys = {};

    /* Any other program may be an agent that calls any of the providers. */
    for (size_t i = 0; i < COUNT_OF(known); i++)
        for (size_t key = 0; key < COUNT_OF(known[i].keys) && known[i].keys[key]; key++)
            if (i == agent || (agent == COUNT_OF(known) && key == 0))
                vec_push(arena, &keys, known[i].keys[key]);
    if (environment->agent && streq(environment->agent, "codex")) {
        const strings named = codex_settings(arena, environment, "env_key");

        vec_append(arena, &keys, &named);
    }
    return keys;
}

/* Claude Code puts a dash for each UTF-16 unit that is no ASCII letter or digit. */
static const char *project_name(struct arena *arena, const char *path)
{
    auto_buf struct buf name = {};

    for (size_t size; *path; path += size ?: 1) {
        u32 point = 0;

        size = utf8_decode(path, strlen(path), &point);
        if (size == 1 && isalnum((u8)*path))
            buf_putc(&name, *path);
        else
            buf_puts(&name, point > 0xffff ? "--" : "-");
    }
    return arena_text(arena, &name);
}

strings claude_projects(struct arena *arena, const struct environment *environment)
{
    strings names = {};

    vec_push(arena, &names, project_name(arena, environment->workspace));
    if (environment->directory && !streq(environment->directory, environment->workspace))
        vec_push(arena, &names, project_name(arena, environment->directory));
    return names;
}

void seed_agent_state(struct arena *arena, const struct environment *environment)
{
    if (!streq(environment->agent ?: "", "claude"))
        return;

    auto_close int file = open(arena_printf(arena, "%s/.claude.json", environment->home),
                               O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    (void)write_all(file, "{}\n", strlen("{}\n"));
}
