// SPDX-License-Identifier: Apache-2.0
/* An assertion says what is permitted, so each becomes a rule against its opposite. */
#include "import/entry.h"
#include "policy/lang/fields.h"
#include "policy/lang/tools.h"
#include "policy/lang/words.h"

#include <fnmatch.h>

#define JOZU_VERSION "gerty.jozu.dev/v1"

struct source {
    struct context *context;
    struct import *import;
    struct draft *draft;
    json_t *rule_names; /* with how often each was taken */
    const char *name;
    strings tools;
    const char *own_tool; /* one of an agent's own that it matches too; or NULL */
    enum verdict action;  /* on a call that breaks an assertion */
};

static const char *text_of(const struct node *map, const char *key)
{
    const struct node *member = node_member(map, key);

    return member && member->type == NODE_SCALAR ? member->text : "";
}

static bool is_jozu_policy(const struct node *root)
{
    return streq(text_of(root, "apiVersion"), JOZU_VERSION);
}

static void note_others(const struct source *source, const struct node *map,
                        const char *const *known, const char *effect)
{
    for (size_t i = 0; map && map->type == NODE_MAP && i < map->children.count; i += 2)
        if (find_word(map->children.items[i]->text, known) < 0)
            draft_note(source->draft, "Not carried over: \"%s\" in %s%s",
                       map->children.items[i]->text, source->name, effect);
}

static strings names_in(const struct source *source, const struct node *list)
{
    const char *any = "*";
    strings names = {};

    foreach_node(item, list)
        vec_push(source->draft->arena, &names, read_text(source->context, *item, "a name") ?: any);
    if (!names.count)
        vec_push(source->draft->arena, &names, any);
    return names;
}

/* These pass through no MCP server. Only the first two are unlike any server's tool. */
static const char *const own_tools[] = {"Bash",         "run_shell_command",
                                        "Read",         "Write",
                                        "Edit",         "MultiEdit",
                                        "NotebookEdit", "Glob",
                                        "Grep",         "WebFetch",
                                        "WebSearch",    "Task",
                                        "Agent",        "shell",
                                        "exec_command", "apply_patch",
                                        "read_file",    "write_file",
                                        "replace",      "web_fetch"};

static void match_tools(struct source *source, const struct node *match)
{
    static const char wider[] = ", so its rules cover more calls";
    struct arena *arena = source->draft->arena;
    const struct node *tool = node_member(match, "tool");
    const strings servers = names_in(source, node_member(tool, "servers")),
                  names = names_in(source, node_member(tool, "names"));

    note_others(source, match, TEXTS("tool"), wider);
    note_others(source, tool, TEXTS("names", "servers"), wider);
    if (!count_patterns(source->context, servers.count * names.count, (struct position){}))
        return;
    vec_foreach(server, &servers) {
        vec_foreach(name, &names) {
            const bool is_shell = streq(*name, own_tools[0]) || streq(*name, own_tools[1]);

            for (size_t i = 0; i < COUNT_OF(own_tools) && !source->own_tool; i++)
                if ((is_shell || streq(*server, "*")) && fnmatch(*name, own_tools[i], 0) == 0)
                    source->own_tool = own_tools[i];
            if (!is_shell || !streq(*server, "*"))
                vec_push(arena, &source->tools, arena_printf(arena, "%s/%s", *server, *name));
        }
    }
}

static const char *rule_name(const struct source *source, const char *own)
{
    char *name = arena_printf(source->draft->arena, "%.56s.%.56s", source->name, own);

    for (char *at = name; *at; at++)
        *at = (char)(strchr(AGENT_NAME_CHARACTERS, *at) && *at != '@' ? *at : '-');

    const u64 taken = json_count(source->rule_names, name);
    set_count(source->rule_names, name, taken + 1);
    return taken ? arena_printf(source->draft->arena, "%s_%llu", name, taken + 1) : name;
}

static void carry_rule(const struct source *source, const struct entry *entry,
                       const char *assertion)
{
    struct arena *arena = source->draft->arena;
    struct item *item = carry_all(entry, OP_TOOL, source->tools);
    struct error error;

    item->name = entry->text;
    /* The newline ends any comment. */
    if (cel_parse(arena, assertion, tool_variables, &error))
        item->where =
            arena_printf(arena, "!(%s%s)", assertion, strstr(assertion, "//") ? "\n" : "");
    else
        draft_note(source->draft,
                   "Not carried over: the assertion of %s (%s), so every call that it matches "
                   "counts as breaking it",
                   item->name, error.text);
}

static void import_rule(const struct source *source, const struct node *node)
{
    struct arena *arena = source->draft->arena;
    const struct entry entry = {source->import, source->action,
                                rule_name(source, text_of(node, "name")),
                                .message = arena_printf(arena, "%s", text_of(node, "message"))};

    note_others(source, node, TEXTS("name", "assert", "message"), "");
    if (source->tools.count)
        carry_rule(source, &entry, text_of(node, "assert"));
    if (source->own_tool)
        (source->tools.count ? weaken : leave_out)(
            &entry, arena_printf(arena,
                                 "an agent's own tools, such as %s, pass through no MCP server; "
                                 "write rules on exec, read or write for those",
                                 source->own_tool));
}

static void import_document(struct source *source, const struct node *root)
{
    static const char *const actions[] = {"Audit", "Elicit", "Enforce", NULL}; /* by verdict */
    const struct node *spec = node_member(root, "spec"), *list = node_member(spec, "rules");

    source->name = text_of(node_member(root, "metadata"), "name");
    if (!is_jozu_policy(root) || !streq(text_of(root, "kind"), "ToolPolicy")) {
        draft_note(source->draft, "Not carried over: the %s %s, which is not about tools",
                   text_of(root, "kind"), source->name);
        return;
    }
    source->action =
        read_choice(source->context, node_member(spec, "action"), "action", actions, VERDICT_DENY);
    if (source->action == VERDICT_ALLOW) {
        draft_note(
            source->draft,
            "Not carried over: the ToolPolicy %s, which only audits; every call is recorded, "
            "but none as breaking it",
            source->name);
        return;
    }
    match_tools(source, node_member(spec, "match"));
    note_others(source, spec, TEXTS("match", "action", "rules"), "");
    foreach_node(rule, list)
        if (count_patterns(source->context, source->tools.count, (*rule)->at))
            import_rule(source, *rule);
}

int import_jozu(struct import *import, const char *text, struct error *error)
{
    auto_context struct context context = {};
    const nodes documents =
        strstr(text, JOZU_VERSION) ? parse_documents(&context, "", text, strlen(text)) : (nodes){};
    struct draft *draft = &import->result.draft;
    json_auto_t *rule_names = json_object();
    bool is_one = false;

    vec_foreach(root, &documents)
        is_one |= is_jozu_policy(*root);
    if (is_one) {
        *draft = draft_new(import->arena, "agent-guard", (const char *[]){NULL});
        draft_default(draft, OP_TOOL, VERDICT_ALLOW);
        draft_note(draft,
                   "As there, a tool that no rule matches is allowed. To use this with run or "
                   "attach, extend a policy for files, programs and the network.");
        vec_foreach(root, &documents)
            import_document(&(struct source){&context, import, draft, .rule_names = rule_names},
                            *root);
    }
    const struct diagnostic *problem = first_error(&context);

    return problem ? fail(error, -EINVAL, "line %u: %s", problem->at.line, problem->message)
                   : is_one;
}
