// SPDX-License-Identifier: Apache-2.0
#include "import/entry.h"

static int check_encoding(const char *text, size_t size, struct error *error)
{
    u32 point;

    if (after_prefix(text, "\xff\xfe") || after_prefix(text, "\xfe\xff"))
        return fail(error, -EINVAL, "it is saved as UTF-16; save it as UTF-8");
    for (size_t at = 0, length; at < size; at += length)
        if (!(length = utf8_decode(text + at, size - at, &point)) || !point)
            return fail(error, -EINVAL, "it is not text in UTF-8, at byte %zu", at);
    return 0;
}

static bool has_line_starting(const char *text, const char *start)
{
    for (const char *at = text; *(at += strspn(at, " \t\r\n")); at = strchrnul(at, '\n'))
        if (after_prefix(at, start))
            return true;
    return false;
}

static int import_json(struct import *import, const char *path, const char *text,
                       struct error *error)
{
    json_error_t problem;
    json_auto_t *settings = json_loads(text, JSON_REJECT_DUPLICATES, &problem);

    if (settings)
        return import_claude(import, settings, path, error);
    return fail(error, -EINVAL, "it is not JSON%s: line %d, column %d: %s",
                strstr(problem.text, "near '/'") ? ", which has no comments" : "", problem.line,
                problem.column, problem.text);
}

static int read_source(struct import *import, const char *path, const char *text,
                       struct error *error)
{
    const char first = text[strspn(text, " \t\r\n")];

    if (ends_with(path, ".toml") || (first != '{' && has_line_starting(text, "[[rule]]")))
        return import_gemini(import, text, error);
    if (ends_with(path, ".rules") || has_line_starting(text, "prefix_rule") ||
        has_line_starting(text, "network_rule"))
        return import_codex(import, text, error);

    const int r = import_jozu(import, text, error);
    if (r == 0 && (first == '{' || first == '/'))
        return import_json(import, path, text, error);
    return r
               ?: fail(error, -EINVAL, "%s",
                       !first ? "it is empty"
                              : "it is not settings of Claude Code or sandbox-runtime, rules of "
                                "Codex, or a "
                                "policy of Gemini CLI or Jozu Agent Guard");
}

int policy_import(struct arena *arena, const char *path, const char *text, size_t size,
                  const struct environment *environment, struct imported *ret, struct error *error)
{
    struct import import = {arena, .environment = environment};
    int r = check_encoding(text, size, error);

    r = r ?: read_source(&import, path, text + byte_order_mark_size(text), error);
    r = r < 0 ? r : make_rules(&import, error);
    if (r < 0)
        draft_done(&import.result.draft);
    else
        *ret = import.result;
    return r;
}
