// SPDX-License-Identifier: Apache-2.0
/* Codex's rules, as codex-rs/execpolicy reads them. The strictest rule that matches decides, as
 * here. */
#include "base/syntax.h"
#include "import/command.h"
#include "policy/lang/words.h"

/* Each function's parameters, in order. */
static const char *const prefix_keys[] = {"pattern",   "decision",      "match",
                                          "not_match", "justification", NULL};
static const char *const network_keys[] = {"host", "protocol", "decision", "justification", NULL};

/* Returns NULL, or what is wrong. */
static const char *name_arguments(struct arena *arena, const json_t *call, const char *const *keys)
{
    json_t *named = json_object_get(call, "named");

    json_foreach_index(i, value, json_object_get(call, "positional")) {
        if (!keys[i] || json_object_get(named, keys[i]))
            return "it has too many arguments";
        set_member(named, keys[i], json_incref(value));
    }
    json_foreach_member(key, value, named)
        if (index_of(key, keys) < 0)
            return arena_printf(arena, "it has no parameter \"%s\"", key);
    return NULL;
}

/* A word's alternatives, as patterns. None if it is not a text or a list of them. */
static strings choices_of(struct arena *arena, const json_t *word)
{
    const strings choices = texts_in(arena, word);

    /* Codex sees the word before the shell does. */
    vec_foreach(text, &choices)
        *text = streq(*text, "~") || after_prefix(*text, "~/")
                    ? arena_printf(arena, "${HOME}%s", as_literal(arena, *text + 1))
                : **text ? as_literal(arena, *text)
                         : "''";
    return choices;
}

/* The words after the first, each after a space; or NULL. An empty word can be no alternative. */
static const char *arguments_of(struct arena *arena, const json_t *pattern)
{
    auto_buf struct buf text = {};

    for (size_t i = 1; i < json_array_size(pattern); i++) {
        const strings choices = choices_of(arena, json_array_get(pattern, i));

        if (!choices.count)
            return NULL;
        buf_puts(&text, choices.count > 1 ? " {" : " ");
        vec_foreach(choice, &choices)
            buf_printf(&text, "%s%s", choice == choices.items ? "" : ",",
                       choices.count > 1 && streq(*choice, "''") ? "" : *choice);
        buf_puts(&text, choices.count > 1 ? "}" : "");
    }
    return arena_text(arena, &text);
}

static const char *import_prefix_rule(struct entry *entry, const json_t *arguments)
{
    struct arena *arena = entry->import->arena;
    const json_t *pattern = json_object_get(arguments, "pattern");
    const strings programs = choices_of(arena, json_array_get(pattern, 0));
    const char *rest = arguments_of(arena, pattern);
    strings texts = {};

    if (!programs.count || !rest)
        return "its pattern is not a list of texts and lists of texts";

    auto_free char *text = json_dumps(pattern, 0);
    entry->text = arena_printf(arena, "prefix_rule(%s)", text);
    if (entry->action == VERDICT_ALLOW) {
        const bool is_plain = programs.count == 1 && !rest[span_without(rest, "{")];

        note_allowed_command(entry, is_plain ? arena_printf(arena, "%s%s **", *programs.items, rest)
                                             : NULL);
        return NULL;
    }
    if (programs.count * strlen(rest) > MAX_POLICY_BYTES)
        return "its pattern expands to over the limit of 8 MiB";
    vec_foreach(program, &programs)
        add_refusing_pattern(entry, arena_printf(arena, "%s%s", *program, rest), &texts);
    carry_all(entry, OP_EXEC, texts);
    return NULL;
}

static const char *import_network_rule(struct entry *entry, const json_t *arguments)
{
    static const char *const protocols[] = {
        "http", "https", "https_connect", "http-connect", "socks5_tcp", "socks5_udp", NULL};
    const char *host = json_text(arguments, "host");
    const int protocol = index_of(json_text(arguments, "protocol"), protocols);

    if (protocol < 0 || !*host || strchr(host, '*') || !json_optional(arguments, "decision"))
        return "it needs one host, a decision, and the protocol http, https, socks5_tcp or "
               "socks5_udp";
    entry->text =
        arena_printf(entry->import->arena, "network_rule(%s, %s)", host, protocols[protocol]);

    /* Codex drops a port from the host. */
    const char *colon = strchr(host, ':');
    if (colon && !strchr(colon + 1, ':'))
        host = arena_copy(entry->import->arena, host, colon - host);
    if (entry->action == VERDICT_ALLOW && streq(protocols[protocol], "socks5_udp"))
        leave_out(entry, "to allow UDP, name the port in a rule of your own");
    else
        carry_host(entry, host, protocol == 0 ? ":80" : protocol <= 3 ? ":443" : "");
    return NULL;
}

static const char *import_call(struct import *import, const json_t *call)
{
    static const char *const decisions[] = {"allow", "prompt", "forbidden", NULL}; /* by verdict */
    const char *function = json_text(call, "function");
    const json_t *arguments = json_object_get(call, "named");
    const bool is_network = streq(function, "network_rule");

    if (streq(function, "host_executable")) {
        draft_note(&import->result.draft, "Stricter: host_executable() is left out, so a rule "
                                          "covers a program of its name in any folder");
        return NULL;
    }
    if (!is_network && !streq(function, "prefix_rule"))
        return "only prefix_rule(), network_rule() and host_executable() are read here";

    const char *problem =
        name_arguments(import->arena, call, is_network ? network_keys : prefix_keys);
    const json_t *given = json_object_get(arguments, "decision");
    const char *decision =
        given && !json_is_null(given) ? json_text(arguments, "decision") : "allow";
    const int action =
        is_network && streq(decision, "deny") ? VERDICT_DENY : index_of(decision, decisions);
    if (problem || action < 0)
        return problem ?: "its decision is not \"allow\", \"prompt\" or \"forbidden\"";

    struct entry entry = {
        import, action,
        .message = action == VERDICT_ALLOW
                       ? NULL
                       : arena_printf(import->arena, "%s", json_text(arguments, "justification"))};
    return is_network ? import_network_rule(&entry, arguments)
                      : import_prefix_rule(&entry, arguments);
}

int import_codex(struct import *import, const char *text, struct error *error)
{
    json_auto_t *calls = read_starlark(text, error);

    if (!calls)
        return -EINVAL;
    if (!json_array_size(calls))
        return fail(error, -EINVAL, "it has no prefix_rule() or network_rule() of Codex");
    begin_for_agent(import, "codex", "codex");
    json_foreach_item(call, calls) {
        const char *problem = import_call(import, call);

        if (problem)
            return fail(error, -EINVAL, "line %llu: %s(): %s", json_count(call, "line"),
                        json_text(call, "function"), problem);
    }
    return 0;
}
