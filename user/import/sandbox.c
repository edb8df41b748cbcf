// SPDX-License-Identifier: Apache-2.0
#include "import/sandbox.h"

#include "import/paths.h"
#include "policy/resolve/agents.h"

/* Beyond it, each pair of a denyRead and an allowRead is not looked at. */
#define MAX_REOPENED 256

static struct entry entry_in(const struct section *section, const char *key, enum verdict action,
                             const char *text)
{
    return (struct entry){section->import, action,
                          arena_printf(section->import->arena, "%s%s%s%s", section->prefix, key,
                                       *text ? " " : "", text),
                          .is_sweeping = true};
}

struct section take_section(const struct section *outer, const char *key)
{
    json_t *members = json_object_get(outer->members, key);
    const struct entry entry = entry_in(outer, key, VERDICT_DENY, "");

    if (members && !json_is_object(members) && !json_is_null(members))
        leave_out(&entry, "it is not an object");
    return (struct section){outer->import, members,
                            arena_printf(outer->import->arena, "%s.", entry.text), outer->anchor};
}

/* Each is a text, or has one as its member FIELD. */
static strings take_fields(const struct section *section, const char *key, enum verdict action,
                           const char *field)
{
    struct arena *arena = section->import->arena;
    json_t *list = json_object_get(section->members, key);
    const struct entry whole = entry_in(section, key, action, "");
    strings texts = {};

    if (list && !json_is_array(list) && !json_is_null(list))
        leave_out(&whole, "it is not a list");
    json_foreach_index(i, item, list) {
        const char *text = json_string_value(field ? json_object_get(item, field) : item) ?: "";

        if (*text)
            vec_push(arena, &texts, arena_printf(arena, "%s", text));
        else
            leave_out(&whole,
                      arena_printf(arena, "its entry %zu has no %s", i + 1, field ?: "text"));
        if (streq(json_text(item, "mode"), "mask"))
            remark(&whole, "Stricter",
                   "what it masks is withheld, since no proxy fills it in again");
    }
    (void)json_object_del(section->members, key);
    return texts;
}

strings take_list(const struct section *section, const char *key, enum verdict action)
{
    return take_fields(section, key, action, NULL);
}

static bool take_flag(const struct section *section, const char *key)
{
    const bool is_set = json_flag(section->members, key);

    if (json_is_boolean(json_object_get(section->members, key)))
        (void)json_object_del(section->members, key);
    return is_set;
}

static bool is_empty(const json_t *value)
{
    return json_is_null(value) || (json_is_array(value) && !json_array_size(value)) ||
           (json_is_object(value) && !json_object_size(value));
}

void note_leftovers(const struct section *section)
{
    auto_buf struct buf names = {};

    json_foreach_member(key, value, section->members) {
        const struct entry entry = entry_in(section, key, VERDICT_DENY, "");

        if (is_empty(value) || streq(key, "$schema"))
            continue;
        if (json_is_array(value) &&
            (strcasestr(key, "deny") || strcasestr(key, "denied") || strcasestr(key, "disallow") ||
             find_word(key, verdict_names) == VERDICT_ASK))
            leave_out(&entry, "no such list is known; is it misspelt, or in the wrong place?");
        else
            buf_printf(&names, "%s%s", names.size ? ", " : "", entry.text);
    }
    if (names.size)
        draft_note(&section->import->result.draft,
                   "Not carried over: %s: agbpf has no such setting", buf_text(&names));
}

static void import_domains(const struct section *network, const char *key, enum verdict action)
{
    const strings domains = take_list(network, key, action);

    vec_foreach(domain, &domains) {
        const struct entry entry = entry_in(network, key, action, *domain);

        carry_host(&entry, *domain, "");
    }
}

static void import_network(const struct section *network)
{
    const strings sockets = take_list(network, "allowUnixSockets", VERDICT_ALLOW);
    const struct entry binding = entry_in(network, "allowLocalBinding", VERDICT_ALLOW, "");
    const bool is_strict = take_flag(network, "strictAllowlist");

    import_domains(network, "allowedDomains", VERDICT_ALLOW);
    import_domains(network, "deniedDomains", VERDICT_DENY);
    vec_foreach(path, &sockets) {
        const struct entry entry = entry_in(network, "allowUnixSockets", VERDICT_ALLOW, *path);

        leave_out(&entry, "it has no effect on Linux; to grant it, allow \"connect: unix:PATH\"");
    }
    if (take_flag(network, "allowLocalBinding"))
        carry(&binding, OP_LISTEN, "localhost");
    if (take_flag(network, "allowManagedDomainsOnly") || is_strict)
        draft_default(&network->import->result.draft, OP_CONNECT, VERDICT_DENY);
    note_leftovers(network);
}

static const char *absolute(struct import *import, const char *pattern)
{
    auto_context struct context context = {};

    return arena_printf(import->arena, "%s",
                        substitute(&context, import->environment, &(struct pattern){pattern, {}})
                            ?: NOWHERE);
}

static bool is_beneath(const char *path, const char *folder)
{
    const char *rest = after_prefix(path, folder);

    return rest && *rest && (ends_with(folder, "/") || (*rest == '/' && rest[1]));
}

/* The more specific path wins. A policy outlasts the workspace that it was imported in, so a
 * project is taken to be beneath any denial of the whole home folder. */
static void reopen(struct item *denial, const strings *texts, const strings *paths)
{
    struct import *import = denial->entry.import;
    const char *denied = absolute(import, *denial->patterns.items);
    const bool has_home = is_beneath(absolute(import, "~/x"), denied);

    for (size_t i = 0; i < texts->count; i++)
        if (is_beneath(paths->items[i], denied) || (has_home && texts->items[i][0] == '.'))
            vec_push(import->arena, &denial->except, texts->items[i]);
}

static void import_reads(const struct section *filesystem)
{
    struct arena *arena = filesystem->import->arena;
    const strings denied = take_list(filesystem, "denyRead", VERDICT_DENY),
                  allowed = take_list(filesystem, "allowRead", VERDICT_ALLOW);
    strings texts = {}, paths = {};

    vec_foreach(path, &allowed) {
        const struct entry entry = entry_in(filesystem, "allowRead", VERDICT_ALLOW, *path);
        const char *pattern = sandbox_path(arena, *path, filesystem->anchor);

        if (texts.count == MAX_REOPENED) {
            leave_out(&entry, "it is over the limit of 256 of those");
            continue;
        }
        carry(&entry, OP_READ, pattern);
        /* As an exception, one that does not compile would take the denial with it. */
        if (strpbrk(pattern, "[\\") || strlen(pattern) > MAX_NAME_BYTES)
            continue;
        vec_push(arena, &texts, pattern);
        vec_push(arena, &paths, absolute(filesystem->import, pattern));
    }
    vec_foreach(path, &denied) {
        const struct entry entry = entry_in(filesystem, "denyRead", VERDICT_DENY, *path);

        reopen(carry(&entry, OP_READ, sandbox_path(arena, *path, filesystem->anchor)), &texts,
               &paths);
    }
}

static void import_paths(const struct section *section, const char *key, const char *field,
                         enum verdict action, enum op op)
{
    const strings paths = take_fields(section, key, action, field);

    vec_foreach(path, &paths) {
        const struct entry entry = entry_in(section, key, action, *path);
        const char *pattern = sandbox_path(section->import->arena, *path, section->anchor);

        if (action == VERDICT_ALLOW && strpbrk(pattern, "*?["))
            leave_out(&entry, "with a wildcard it has no effect on Linux");
        else
            carry(&entry, op, pattern);
    }
}

static void withhold_variables(const struct section *credentials)
{
    struct import *import = credentials->import;
    const strings names = take_fields(credentials, "envVars", VERDICT_DENY, "name"),
                  kept = model_keys(import->arena, &(struct environment){.agent = import->agent});
    json_auto_t *withheld = json_array();

    vec_foreach(name, &names) {
        const struct entry entry = entry_in(credentials, "envVars", VERDICT_DENY, *name);

        if (lists_text(&kept, *name))
            leave_out(&entry, "it would take away the agent's model");
        else if (!is_made_of(*name, AGENT_NAME_CHARACTERS))
            leave_out(&entry, "it is not the name of a variable");
        else
            append_item(withheld, json_string(*name));
    }
    if (json_array_size(withheld))
        set_member(json_object_get(import->result.draft.document, "spec"), "environment",
                   json_pack("{sO}", "withhold", withheld));
}

void import_sandbox(const struct section *sandbox)
{
    const struct section network = take_section(sandbox, "network"),
                         filesystem = take_section(sandbox, "filesystem"),
                         credentials = take_section(sandbox, "credentials");
    const size_t before = sandbox->import->items.count;
    const bool is_enabled = take_flag(sandbox, "enabled") || !sandbox->import->agent;

    import_network(&network);
    import_reads(&filesystem);
    import_paths(&filesystem, "allowWrite", NULL, VERDICT_ALLOW, OP_WRITE);
    import_paths(&filesystem, "denyWrite", NULL, VERDICT_DENY, OP_WRITE);
    note_leftovers(&filesystem);
    import_paths(&credentials, "files", "path", VERDICT_DENY, OP_READ);
    withhold_variables(&credentials);
    note_leftovers(&credentials);
    if (!is_enabled && sandbox->import->items.count > before)
        draft_note(&sandbox->import->result.draft,
                   "Wider: this file does not enable the sandbox, yet its lists are carried over");
    (void)json_object_del(sandbox->members, "network");
    (void)json_object_del(sandbox->members, "filesystem");
    (void)json_object_del(sandbox->members, "credentials");
    note_leftovers(sandbox);
}
