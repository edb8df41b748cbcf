// SPDX-License-Identifier: Apache-2.0
/* Claude Code's settings, as its pages on permissions, sandboxing and settings describe them. */
#include "base/links.h"
#include "import/command.h"
#include "import/paths.h"
#include "import/sandbox.h"

#include <fnmatch.h>

#define IGNORED "Claude Code ignores it"

struct permissions {
    struct section section;
    /* Has an entry refused the whole tool? No allow of it then counts. */
    bool refuses_reads, refuses_edits, refuses_fetches;
};

/* Tool(NAME:VALUE) is about one of the tool's parameters. */
static bool is_parameter(struct arena *arena, const char *argument)
{
    static const char *const names[] = {"command",
                                        "run_in_background",
                                        "timeout",
                                        "description",
                                        "dangerouslyDisableSandbox",
                                        "file_path",
                                        "path",
                                        "notebook_path",
                                        "offset",
                                        "limit",
                                        "replace_all",
                                        NULL};
    const size_t size = strcspn(argument, ": ");
    const char *rest = argument + size + strspn(argument + size, " ");

    return *rest == ':' && !streq(rest, ":*") &&
           find_word(arena_copy(arena, argument, size), names) >= 0;
}

static void import_command(const struct entry *entry, const char *given)
{
    struct arena *arena = entry->import->arena;
    const char *glob = ends_with(given, ":*")
                           ? arena_printf(arena, "%.*s *", (int)strlen(given) - 2, given)
                           : given;

    if (entry->action == VERDICT_ALLOW)
        note_allowed_command(entry, exempting_pattern(arena, glob));
    else if (carry_all(entry, OP_EXEC, refusing_patterns(entry, glob))->patterns.count &&
             !ends_with(glob, "*"))
        remark(entry, "Stricter", "it covers further arguments too");
}

static void import_path(const struct permissions *permissions, const struct entry *entry,
                        const char *tool, enum op op, const char *path)
{
    struct arena *arena = entry->import->arena;
    const bool allows = entry->action == VERDICT_ALLOW,
               is_heeded = streq(tool, op == OP_READ ? "Read" : "Edit") && !strstr(path, "../");

    if (path[0] == '!') {
        pass_over(entry, "a pattern cannot be negated");
    } else if (allows && !is_heeded) {
        leave_out(entry, IGNORED ", and heeds only Read() and Edit() of a path with no ..");
    } else if (allows &&
               (op == OP_READ ? permissions->refuses_reads : permissions->refuses_edits)) {
        leave_out(entry, "an entry for the whole tool overrules it");
    } else {
        carry(entry, op, permission_path(arena, path, permissions->section.anchor, allows));
        if (!is_heeded)
            remark(entry, "Stricter", IGNORED ", but here it holds");
    }
}

/* SERVER or SERVER__TOOL, in which only * is special. */
static void import_server(const struct entry *entry, const char *name, const char *argument)
{
    struct arena *arena = entry->import->arena;
    const char *split = strstr(name, "__") ?: name + strlen(name), *star = strchr(name, '*');

    if (*argument)
        leave_out(entry, "it is about a parameter; write that as a rule's \"where\"");
    else if (split == name || name[strspn(name, AGENT_NAME_CHARACTERS "*")])
        leave_out(entry, "it is not the name of a server or of its tool");
    else if (star && star < split && entry->action == VERDICT_ALLOW)
        leave_out(entry, IGNORED ", since it names no one server");
    else if (star && !*split && star[1])
        leave_out(entry, "its * may stand for parts of both a server's name and a tool's");
    else if (*split && !split[2] && entry->action == VERDICT_ALLOW)
        leave_out(entry, "it names no tool");
    else
        carry(entry, OP_TOOL,
              arena_printf(arena, "%.*s/%s", (int)(split - name), name,
                           *split && split[2] ? split + 2 : "*"));
}

static void import_domain(const struct permissions *permissions, const struct entry *entry,
                          const char *argument)
{
    const char *domain = after_prefix(argument, "domain:");

    if (!domain)
        leave_out(entry, "it does not start with \"domain:\"");
    else if (entry->action == VERDICT_ALLOW && permissions->refuses_fetches)
        leave_out(entry, "an entry for the whole tool overrules it");
    else
        carry_host(entry, domain, ":443");
}

/* TOOL may be a glob. */
static void refuse_whole_tool(struct permissions *permissions, struct entry entry, const char *tool)
{
    entry.is_sweeping = entry.action == VERDICT_DENY;
    permissions->refuses_reads |= fnmatch(tool, "Read", 0) == 0;
    permissions->refuses_fetches |= fnmatch(tool, "WebFetch", 0) == 0;
    if (fnmatch(tool, "Bash", 0) == 0)
        carry(&entry, OP_EXEC, "/");
    if (fnmatch(tool, "Edit", 0) == 0) {
        permissions->refuses_edits = true;
        carry(&entry, OP_WRITE, "./");
        remark(&entry, "Changed",
               "it covers what any program writes in the workspace, and not the agent's state or "
               "temporary files");
    }
    if (fnmatch(tool, "mcp__any__any", 0) == 0)
        carry(&entry, OP_TOOL, "*/*");
    if (streq(tool, "WebFetch"))
        leave_out(
            &entry,
            "it would take away the agent's model and every download; new hosts are asked about");
    else if (strchr(tool, '*'))
        weaken(&entry, "it holds only for Bash, Edit and MCP servers, since " WHOLE_TOOL);
    else if (!streq(tool, "Bash") && !streq(tool, "Edit"))
        leave_out(&entry, WHOLE_TOOL);
}

static void import_whole_tool(struct permissions *permissions, const struct entry *entry,
                              const char *tool)
{
    if (entry->action != VERDICT_ALLOW)
        refuse_whole_tool(permissions, *entry, tool);
    else if (streq(tool, "Bash"))
        note_allowed_command(entry, NULL);
    else if (streq(tool, "WebFetch"))
        leave_out(entry, "it would open every host to every program");
    else
        leave_out(entry, strchr(tool, '*') ? IGNORED : WHOLE_TOOL);
}

static void import_permission(struct permissions *permissions, const struct entry *entry)
{
    static const char *const readers[] = {"Read", "Grep", "Glob", NULL}, *const editors[] = {
                                                                             "Edit", "Write",
                                                                             "MultiEdit",
                                                                             "NotebookEdit", NULL};
    struct arena *arena = entry->import->arena;
    const size_t size = strcspn(entry->text, "("), length = strlen(entry->text);
    const char *tool = arena_copy(arena, entry->text, size),
               *argument = size + 2 > length
                               ? ""
                               : arena_copy(arena, entry->text + size + 1, length - size - 2);

    if (size < length && !ends_with(entry->text, ")"))
        leave_out(entry, "it has a ( that is not closed at its end");
    else if (after_prefix(tool, "mcp__"))
        import_server(entry, tool + strlen("mcp__"), streq(argument, "*") ? "" : argument);
    else if (!*argument || streq(argument, "*") || streq(entry->text, "WebFetch(domain:*)"))
        import_whole_tool(permissions, entry, tool);
    else if (is_parameter(arena, argument))
        leave_out(entry, "the kernel sees no parameter of a tool");
    else if (streq(tool, "Bash"))
        import_command(entry, argument);
    else if (find_word(tool, readers) >= 0 || find_word(tool, editors) >= 0)
        import_path(permissions, entry, tool, find_word(tool, readers) >= 0 ? OP_READ : OP_WRITE,
                    argument);
    else if (streq(tool, "WebFetch"))
        import_domain(permissions, entry, argument);
    else
        leave_out(entry, "the kernel sees nothing of this tool");
}

static void import_permissions(const struct section *settings)
{
    struct import *import = settings->import;
    struct permissions permissions = {.section = take_section(settings, "permissions")};
    const strings folders = take_list(&permissions.section, "additionalDirectories", VERDICT_ALLOW),
                  ignored = take_list(settings, "ignorePatterns", VERDICT_DENY);

    for (int action = VERDICT_COUNT - 1; action >= 0; action--) {
        const strings entries = take_list(&permissions.section, verdict_names[action], action);

        vec_foreach(text, &entries)
            import_permission(&permissions, &(struct entry){import, action, .text = *text});
    }
    vec_foreach(path, &ignored)
        import_path(&permissions, &(struct entry){import, VERDICT_DENY, .text = *path}, "Read",
                    OP_READ, *path);
    vec_foreach(path, &folders) {
        const struct entry entry = {import, VERDICT_ALLOW, .text = *path};

        if (strpbrk(*path, "*?[\\"))
            leave_out(&entry, "it is not the plain name of a folder");
        else
            carry(&entry, permissions.refuses_edits ? OP_READ : OP_WRITE,
                  sandbox_path(import->arena, *path, "."));
    }
    if (streq(json_text(permissions.section.members, "defaultMode"), "dontAsk")) {
        leave_out(&(struct entry){import, VERDICT_DENY, .text = "permissions.defaultMode dontAsk"},
                  "what no entry allows is not refused; \"run --no-ask\" refuses what would ask");
        (void)json_object_del(permissions.section.members, "defaultMode");
    }
    note_leftovers(&permissions.section);
}

/* A user's own settings are anchored at their folder, and a project's at the project. */
static const char *anchor_of(const struct import *import, const char *path)
{
    struct arena *arena = import->arena;
    const char *real = real_path(arena, path),
               *users = real_path(arena, arena_printf(arena, "%s/.claude/settings.json",
                                                      import->environment->home));

    return real && users && streq(real, users) ? "~/.claude" : ".";
}

static void note_other_model(struct import *import, const json_t *variables)
{
    json_foreach_member(name, value, (json_t *)variables)
        if (ends_with(name, "_BASE_URL") || strstr(name, "_USE_BEDROCK") ||
            strstr(name, "_USE_VERTEX") || strstr(name, "_USE_FOUNDRY"))
            draft_note(&import->result.draft,
                       "Not carried over: env.%s: if the model is elsewhere, add a rule that "
                       "allows its host",
                       name);
}

static int import_runtime(const struct section *settings, struct error *error)
{
    struct draft *draft = &settings->import->result.draft;

    if (!json_object_get(settings->members, "network") &&
        !json_object_get(settings->members, "filesystem"))
        return fail(
            error, -EINVAL,
            "it has neither Claude Code's \"permissions\" or \"sandbox\", nor sandbox-runtime's "
            "\"network\" or \"filesystem\"");
    *draft = draft_new(settings->import->arena, "sandbox-runtime",
                       TEXTS("builtin:base", "builtin:safeguards"));
    draft_note(draft,
               "Changed: builtin:safeguards stands for the files that sandbox-runtime always "
               "protects, though it asks about some, and it refuses credentials too");
    draft_default(draft, OP_READ, VERDICT_ALLOW);
    draft_default(draft, OP_EXEC, VERDICT_ALLOW);
    import_sandbox(settings);
    return 0;
}

int import_claude(struct import *import, json_t *members, const char *path, struct error *error)
{
    const struct section settings = {import, members, "", anchor_of(import, path)};

    if (!json_object_get(members, "permissions") && !json_object_get(members, "sandbox"))
        return import_runtime(&settings, error);
    begin_for_agent(import, "claude-code", "claude");
    draft_default(&import->result.draft, OP_TOOL, VERDICT_ASK);
    import_permissions(&settings);

    const struct section sandbox = take_section(&settings, "sandbox");
    import_sandbox(&sandbox);
    note_other_model(import, json_object_get(members, "env"));
    remove_members(members, TEXTS("permissions", "sandbox"));
    note_leftovers(&settings);
    return 0;
}
