// SPDX-License-Identifier: Apache-2.0
#include "import/entry.h"

#include "policy/lang/destination.h"

#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_*:[]"
#define MAX_QUOTED 200

void begin_for_agent(struct import *import, const char *name, const char *agent)
{
    import->agent = agent;
    import->result.draft = draft_new(import->arena, name, TEXTS("builtin:coding-agent"));
    draft_note(&import->result.draft,
               "Wider: what no entry covers is left to builtin:coding-agent, under which most "
               "commands, and changes to the workspace, go unasked");
    draft_note(&import->result.draft,
               "Changed: each rule on a file, a command or a host applies to every program, in "
               "scripts and builds too, and not only to what the model types");
}

struct item *carry_all(const struct entry *entry, enum op op, strings texts)
{
    return vec_push(entry->import->arena, &entry->import->items,
                    (struct item){*entry, op, .patterns = texts});
}

struct item *carry(const struct entry *entry, enum op op, const char *pattern)
{
    strings texts = {};

    vec_push(entry->import->arena, &texts, pattern);
    return carry_all(entry, op, texts);
}

void carry_host(const struct entry *entry, const char *host, const char *port)
{
    struct arena *arena = entry->import->arena;
    const bool allows = entry->action == VERDICT_ALLOW;
    const char *text = arena_printf(arena, "%s%s", host, allows ? port : "");
    struct destination destination;
    const char *problem = parse_destination(text, &destination);

    /* A block of addresses, a URL or a socket means something here, and matches nothing there. */
    if (!problem && (destination.name || (allows && host[strspn(host, HOST_CHARACTERS)])))
        problem = "is not a host name";
    if (problem)
        leave_out(entry, arena_printf(arena, "it %s", problem));
    else
        carry(entry, OP_CONNECT, text);
}

void remark(const struct entry *entry, const char *label, const char *what)
{
    draft_note(&entry->import->result.draft, "%s: %s %.*s%s: %s", label,
               verdict_names[entry->action], MAX_QUOTED, entry->text,
               strlen(entry->text) > MAX_QUOTED ? "..." : "", what);
}

static void note_loss(const struct entry *entry, const char *label, const char *what)
{
    struct imported *result = &entry->import->result;
    const size_t before = result->draft.notes.count;

    remark(entry, label, what);
    result->losses += entry->action != VERDICT_ALLOW && result->draft.notes.count > before;
}

void leave_out(const struct entry *entry, const char *why)
{
    note_loss(entry, "Not carried over", why);
}

void weaken(const struct entry *entry, const char *how)
{
    note_loss(entry, "Weakened", how);
}

void pass_over(const struct entry *entry, const char *why)
{
    remark(entry, "Not carried over", why);
}

int index_of(const char *word, const char *const *words)
{
    const int index = find_word(word, words);

    return index >= 0 && streq(word, words[index]) ? index : -1;
}

strings texts_in(struct arena *arena, const json_t *value)
{
    strings texts = {};

    for (size_t i = 0; i < (json_is_array(value) ? json_array_size(value) : 1); i++) {
        const char *text =
            json_string_value(json_is_array(value) ? json_array_get(value, i) : value);

        if (!text)
            return (strings){};
        vec_push(arena, &texts, arena_printf(arena, "%s", text));
    }
    return texts;
}
