// SPDX-License-Identifier: Apache-2.0
/* Gemini CLI's policies, as packages/core/src/policy reads them. There the first rule of the
 * highest priority decides, and here the strictest, so a laxer rule that outranks one becomes its
 * exception. */
#include "base/syntax.h"
#include "import/command.h"
#include "import/globs.h"

#include <fnmatch.h>

#define SHELL "run_shell_command"
#define MAX_PRIORITY 999
#define MAX_MATCHES 5000 /* each pair of them is looked at */

/* A rule is judged as in the first of these that it has. */
static const char *const mode_names[] = {"default", "autoEdit", "yolo", "plan", NULL};
#define ALL_MODES 15U
#define PLAN_MODE 8U

/* What a rule says of one command, one tool of a server, or the workspace. */
struct match {
    struct entry entry;
    u64 rank;
    u32 modes;
    enum op op;
    strings patterns;      /* to refuse it by */
    const char *exception; /* that covers no more than it; or NULL */
    const char *program;   /* the exception's */
};

struct reader {
    struct import *import;
    const json_t *rule;
    struct match common; /* to all of the rule's */
    VEC(struct match) matches;
};

/* None if the member is not a text or a list of them. */
static strings texts_of(struct reader *reader, const char *key)
{
    return texts_in(reader->import->arena, json_object_get(reader->rule, key));
}

static struct entry entry_for(const struct reader *reader, const char *what)
{
    struct entry entry = reader->common.entry;

    entry.text = arena_printf(reader->import->arena, "%s (%s)", what, entry.text);
    return entry;
}

static struct match *add_match(struct reader *reader, const struct entry *entry, enum op op,
                               const char *pattern)
{
    struct match *match = vec_push(reader->import->arena, &reader->matches, reader->common);

    match->entry = *entry;
    match->op = op;
    match->exception = pattern;
    if (pattern)
        vec_push(reader->import->arena, &match->patterns, pattern);
    return match;
}

/* GLOB is what it refuses, and EXCEPTION what it lets through; either may be NULL. */
static void add_command(struct reader *reader, const struct entry *entry, const char *glob,
                        const char *exception)
{
    struct match *match = add_match(reader, entry, OP_EXEC, NULL);

    match->exception = exception;
    match->program = exception ? first_word(reader->import->arena, exception) : NULL;
    if (glob && entry->action != VERDICT_ALLOW)
        match->patterns = refusing_patterns(entry, glob);
}

static void read_prefix(struct reader *reader, const char *prefix)
{
    struct arena *arena = reader->import->arena;
    const struct entry entry = entry_for(reader, prefix);
    const char *glob = arena_printf(arena, "%s *", prefix);
    /* A space or the end must follow it, so one that ends in a space matches next to nothing. */
    const char *exception = ends_with(prefix, " ") ? NULL : exempting_pattern(arena, glob);

    add_command(reader, &entry, glob, exception);
    if (entry.action == VERDICT_ALLOW)
        note_allowed_command(&entry, exception);
}

static void read_regex(struct reader *reader, const char *regex)
{
    struct arena *arena = reader->import->arena;
    const struct entry entry = entry_for(reader, regex);
    strings wide = {}, narrow = {};

    if (!globs_of_regex(arena, regex, true, &wide)) {
        leave_out(
            &entry,
            "only a regular expression of text, groups, |, ?, \\b, \\s, \\S and dots is read");
        return;
    }
    (void)globs_of_regex(arena, regex, false, &narrow);
    vec_foreach(glob, &wide)
        if (entry.action != VERDICT_ALLOW || !narrow.count)
            add_command(reader, &entry, *glob, NULL);
    vec_foreach(glob, &narrow) {
        const char *exception = exempting_pattern(arena, *glob);

        /* After a space, an argument must follow. */
        add_command(reader, &entry, NULL,
                    exception && (ends_with(*glob, " *") || ends_with(*glob, " **"))
                        ? arena_printf(arena, "%s **", exception)
                        : exception);
    }
    if (entry.action == VERDICT_ALLOW)
        note_allowed_command(&entry, NULL);
    else if (regex[0] == '^')
        remark(&entry, "Stricter", "with its ^ it never matches in Gemini CLI, but here it holds");
    if (entry.action != VERDICT_ALLOW && strstr(regex, "\\b"))
        remark(&entry, "Changed", "\\b is taken for a word's start or end, a dash or a dot");
}

static void read_shell(struct reader *reader, struct entry entry)
{
    const strings prefixes = texts_of(reader, "commandPrefix");

    vec_foreach(prefix, &prefixes)
        read_prefix(reader, *prefix);
    if (prefixes.count)
        return;
    if (json_optional(reader->rule, "commandRegex")) {
        read_regex(reader, json_text(reader->rule, "commandRegex"));
        return;
    }
    entry.is_sweeping = true;
    add_match(reader, &entry, OP_EXEC, "/");
    if (entry.action == VERDICT_ALLOW)
        note_allowed_command(&entry, NULL);
}

static void add_tool(struct reader *reader, const struct entry *entry, const char *server,
                     const char *tool)
{
    const char *pattern = arena_printf(reader->import->arena, "%s/%s", server, tool);

    /* Only mcp_*, and mcp_SERVER_*, are wildcards there. */
    const bool is_heeded =
        streq(tool, "*") ? streq(server, "*") || !strchr(server, '*') : !strchr(pattern, '*');
    if (!*server || !*tool || server[strspn(server, AGENT_NAME_CHARACTERS "*")] ||
        tool[strspn(tool, AGENT_NAME_CHARACTERS "*")])
        leave_out(entry, "it is not the name of a server or of its tool");
    else if (!is_heeded && entry->action == VERDICT_ALLOW)
        leave_out(entry, "Gemini CLI matches nothing with such a wildcard");
    else
        add_match(reader, entry, OP_TOOL, pattern)->exception = is_heeded ? pattern : NULL;
}

/* NAME follows "mcp_". A server's name may have underscores too, so any of them may end it. */
static void read_full_name(struct reader *reader, const struct entry *entry, const char *name)
{
    const char *split = ends_with(name, "_*") ? strrchr(name, '_') : strchr(name, '_');

    if (!split)
        add_tool(reader, entry, name, streq(name, "*") ? "*" : "");
    for (; split && reader->matches.count <= MAX_MATCHES; split = strchr(split + 1, '_'))
        add_tool(reader, entry, arena_copy(reader->import->arena, name, split - name), split + 1);
}

static void read_own_tool(struct reader *reader, struct entry entry, const char *name,
                          const strings *names)
{
    const bool is_any = streq(name, "*"), allows = entry.action == VERDICT_ALLOW;
    const bool writes = is_any || lists_text(names, "write_file"),
               replaces = is_any || lists_text(names, "replace");

    const bool edits = is_any || streq(name, "write_file") || streq(name, "replace");
    entry.is_sweeping = entry.action == VERDICT_DENY;
    if (edits && (allows || (writes && replaces)))
        add_match(reader, &entry, OP_WRITE, "./");
    if (edits && !allows && writes && replaces)
        remark(&entry, "Changed",
               "it covers what any program writes in the workspace, and not the agent's state or "
               "temporary files");
    if (is_any && !allows)
        weaken(&entry,
               "it holds only for commands, changes to files and MCP servers, since " WHOLE_TOOL);
    else if (!is_any && (allows || !edits || !writes || !replaces))
        leave_out(&entry, WHOLE_TOOL);
}

static void read_tool(struct reader *reader, const char *name, const strings *names)
{
    const char *server = json_optional(reader->rule, "mcpName");
    const struct entry entry = entry_for(
        reader, server ? arena_printf(reader->import->arena, "%s/%s", server, name) : name);
    const bool is_command = json_object_get(reader->rule, "commandPrefix") ||
                            json_object_get(reader->rule, "commandRegex"),
               is_shell = !server && (streq(name, SHELL) || streq(name, "*"));

    if (is_shell)
        read_shell(reader, entry);
    if (is_shell && (is_command || streq(name, SHELL)))
        return;
    if (is_command)
        leave_out(&entry, "commandPrefix and commandRegex are for " SHELL);
    else if (server || streq(name, "*"))
        add_tool(reader, &entry, server ?: "*", name);
    else if (after_prefix(name, "mcp_"))
        read_full_name(reader, &entry, name + strlen("mcp_"));
    if (!is_command && !server && !after_prefix(name, "mcp_"))
        read_own_tool(reader, entry, name, names);
}

/* Why the kernel cannot tell when the rule applies, or NULL. */
static const char *obstacle(const struct reader *reader)
{
    if (json_object_get(reader->rule, "argsPattern"))
        return "its argsPattern is about the JSON of a call, which agbpf does not match as text";
    if (json_object_get(reader->rule, "subagent") ||
        json_object_get(reader->rule, "toolAnnotations"))
        return "agbpf has no condition on a subagent or on annotations";
    if (json_is_false(json_object_get(reader->rule, "interactive")))
        return "it is only for a run with no terminal";
    if (reader->common.entry.action == VERDICT_ALLOW && !(reader->common.modes & 1))
        return "it is not for the default mode";
    return reader->common.modes == PLAN_MODE ? "it is only for plan mode" : NULL;
}

/* Returns NULL, or what is wrong. */
static const char *read_common(struct reader *reader, size_t number)
{
    static const char *const decisions[] = {"allow", "ask_user", "deny", NULL}; /* by verdict */
    const json_t *priority = json_object_get(reader->rule, "priority");
    const int action = index_of(json_text(reader->rule, "decision"), decisions);
    const strings modes = texts_of(reader, "modes");
    struct arena *arena = reader->import->arena;

    if (action < 0)
        return "has no decision of \"allow\", \"ask_user\" or \"deny\"";
    if (!json_is_integer(priority) || (u64)json_integer_value(priority) > MAX_PRIORITY)
        return "has no priority from 0 to 999";
    reader->common = (struct match){
        {reader->import, action, arena_printf(arena, "rule %zu", number),
         .message = action != VERDICT_DENY
                        ? NULL
                        : arena_printf(arena, "%s",
                                       json_optional(reader->rule, "denyMessage")
                                           ?: json_text(reader->rule, "deny_message"))},
        (u64)json_integer_value(priority) << 32 | (u32)~number,
        .modes = modes.count ? 0 : ALL_MODES};
    vec_foreach(mode, &modes) {
        if (find_word(*mode, mode_names) < 0)
            return "has a mode that is not default, autoEdit, yolo or plan";
        reader->common.modes |= 1U << find_word(*mode, mode_names);
    }
    if (json_object_get(reader->rule, "commandPrefix") && !texts_of(reader, "commandPrefix").count)
        return "has a commandPrefix that is not a text or a list of them";
    for (const char *const *key = TEXTS("commandRegex", "mcpName"); *key; key++)
        if (json_object_get(reader->rule, *key) && !json_optional(reader->rule, *key))
            return arena_printf(arena, "has a %s that is not a text", *key);
    return texts_of(reader, "toolName").count ? NULL : "has no toolName (\"*\" stands for any)";
}

static void read_rule(struct reader *reader)
{
    const strings names = texts_of(reader, "toolName");

    vec_foreach(name, &names) {
        const struct entry entry = entry_for(reader, *name);

        if (obstacle(reader))
            leave_out(&entry, obstacle(reader));
        else if (reader->matches.count <= MAX_MATCHES)
            read_tool(reader, *name, &names);
    }
    if (!obstacle(reader) && !(reader->common.modes & 1))
        remark(&reader->common.entry, "Stricter", "it holds in every mode");
}

static bool outranks(const struct match *laxer, const struct match *match)
{
    return laxer->op == match->op && laxer->entry.action < match->entry.action &&
           laxer->rank > match->rank && (laxer->modes & match->modes & -match->modes);
}

static bool may_overlap(struct arena *arena, const struct match *laxer, const struct match *match)
{
    vec_foreach(pattern, &match->patterns) {
        const char *own = laxer->program ? first_word(arena, *pattern) : *pattern;

        if (strpbrk(own, laxer->program ? "*/" : "*") ||
            streq(own, basename(laxer->program ?: "")) ||
            (!laxer->program && fnmatch(laxer->exception, own, 0) == 0))
            return true;
    }
    return false;
}

static void carry_match(const struct reader *reader, const struct match *match)
{
    auto_arena struct arena scratch = {};
    strings except = {};

    vec_foreach(laxer, &reader->matches) {
        if (!outranks(laxer, match))
            continue;
        if (!laxer->exception && laxer->entry.action == VERDICT_ALLOW)
            remark(&laxer->entry, "Stricter",
                   "only plain words that start a program lift a rule that they outrank");
        if (!laxer->exception)
            continue;
        if (match->op == OP_WRITE || streq(laxer->exception, "/") ||
            streq(laxer->exception, "*/*")) {
            (match->op == OP_WRITE ? leave_out : pass_over)(
                &match->entry, arena_printf(&scratch, "%s outranks it", laxer->entry.text));
            return;
        }
        if (may_overlap(&scratch, laxer, match))
            vec_push(reader->import->arena, &except, laxer->exception);
    }
    carry_all(&match->entry, match->op, match->patterns)->except = except;
}

static int read_rules(struct reader *reader, const json_t *rules, struct error *error)
{
    for (size_t i = 0; (reader->rule = json_array_get(rules, i)); i++) {
        const char *problem = read_common(reader, i + 1);

        if (problem)
            return fail(error, -EINVAL, "rule %zu %s, so Gemini CLI ignores the whole file", i + 1,
                        problem);
        read_rule(reader);
        if (reader->matches.count > MAX_MATCHES)
            return fail(error, -EINVAL, "it is over the limit of %d commands and tools",
                        MAX_MATCHES);
    }
    return 0;
}

int import_gemini(struct import *import, const char *text, struct error *error)
{
    json_auto_t *root = read_toml(text, error);
    struct reader reader = {.import = import};

    if (!root)
        return -EINVAL;
    if (!json_array_size(json_object_get(root, "rule")))
        return fail(error, -EINVAL, "it has no [[rule]] of Gemini CLI");
    begin_for_agent(import, "gemini-cli", "gemini");
    draft_default(&import->result.draft, OP_TOOL, VERDICT_ASK);
    if (json_object_get(root, "safety_checker"))
        leave_out(&(struct entry){import, VERDICT_DENY, .text = "[[safety_checker]]"},
                  "agbpf runs no checkers");

    const int r = read_rules(&reader, json_object_get(root, "rule"), error);
    vec_foreach(match, &reader.matches)
        if (r == 0 && match->patterns.count &&
            (match->entry.action != VERDICT_ALLOW || match->op == OP_TOOL))
            carry_match(&reader, match);
    return r;
}
