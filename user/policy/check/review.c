// SPDX-License-Identifier: Apache-2.0
#include "policy/check/review.h"

#include "base/arena.h"
#include "base/json.h"
#include "base/text.h"

#include <fnmatch.h>
#include <string.h>

/* Claude Code adds counters and notices with each release, so this lists the keys that do matter,
 * at the top or in a project. */
static bool has_power(const char *key)
{
    static const char *const names[] = {"*mcpServers",       "*mcpjsonServers",
                                        "mcpContextUris",    "*hooks",
                                        "*command",          "*helper",
                                        "*authRefresh",      "*credentialExport",
                                        "allowedTools",      "permissions",
                                        "statusLine",        "*proxy",
                                        "*baseUrl",          "enabledPlugins",
                                        "*marketplaces",     "additionalDirectories",
                                        "*IncludesApproved", "sandbox",
                                        "*executable*",      "env",
                                        "*ApiKey",           NULL};

    return fits_any(key, names, FNM_CASEFOLD);
}

/* A project's first entry has each of them, empty. */
static bool says_nothing(const json_t *value)
{
    return json_is_false(value) || json_is_null(value) ||
           ((json_is_array(value) || json_is_object(value)) && !json_array_size(value) &&
            !json_object_size(value));
}

static void add_powers(json_t *powers, json_t *settings, const char *project)
{
    json_foreach_member(key, value, settings) {
        auto_buf struct buf name = {};

        buf_printf(&name, "%zu %s%s", strlen(project), project, key);
        if (has_power(key) && !says_nothing(value) &&
            json_object_set(powers, buf_text(&name), value) < 0)
            out_of_memory();
    }
}

static json_t *powers_of(const char *text)
{
    json_auto_t *settings =
        json_loads(*text ? text : "{}",
                   JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    json_t *powers = json_is_object(settings) ? json_object() : NULL;

    add_powers(powers, settings, "");
    json_foreach_member(path, project, json_object_get(settings, "projects"))
        add_powers(powers, project, path);
    return powers;
}

static bool is_claudes(const char *path)
{
    return streq(basename(path), ".claude.json");
}

static bool is_gits(const char *path)
{
    return streq(basename(path), "config") || streq(basename(path), "config.worktree") ||
           streq(basename(path), ".gitmodules");
}

bool change_is_harmless(const char *path, const char *before, const char *after)
{
    if (!is_claudes(path))
        return is_gits(path) && git_change_is_harmless(path, before, after);

    json_auto_t *had = powers_of(before), *has = powers_of(after);
    return json_equal(had, has);
}
