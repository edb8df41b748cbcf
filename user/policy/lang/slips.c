// SPDX-License-Identifier: Apache-2.0
#include "policy/lang/slips.h"

#include "base/text.h"
#include "policy/lang/words.h"

#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define CAPITALS_AND_DIGITS CAPITALS "0123456789"
#define FIRST_ACCENT 0x300
#define NO_COMMENT "starts no comment here; remove it, or write #"

const struct lookalike *find_lookalike(u32 code_point)
{
    static const char space[] = "type a plain space", removal[] = "remove it";
    static const struct lookalike all[] = {
        {0xa0, 0xa0, "a no-break space", space, true},
        {FIRST_ACCENT, 0x36f, "an accent apart from its letter", "type them as one", true},
        {0x2000, 0x200a, "a typographic space", space, true},
        {0x200b, 0x200f, "an invisible character", removal, true},
        {0x2011, 0x2014, "a typographic dash", "type - or --", false},
        {0x2018, 0x2019, "a curly quote", "type '", false},
        {0x201c, 0x201d, "a curly quote", "type \"", false},
        {0x202f, 0x202f, "a no-break space", space, true},
        {0x2060, 0x2060, "an invisible character", removal, true},
        {0x3000, 0x3000, "a wide space", space, true},
        {0xfeff, 0xfeff, "an invisible character", removal, true}};

    for (size_t i = 0; i < COUNT_OF(all) && code_point >= all[i].first; i++)
        if (code_point <= all[i].last)
            return &all[i];
    return NULL;
}

static u32 point_at(const char *text)
{
    u32 point = 0;

    return (u8)*text >= 0x80 && utf8_decode(text, strnlen(text, 4), &point) ? point : 0;
}

/* The first that stands where YAML needs its own character: at the start, or after a colon or a
 * list's dash. */
static const char *misplaced_lookalike(const char *text, const char *end)
{
    const char *start = text + strspn(text, " -");

    for (const char *at = start; at < end; at++)
        if (find_lookalike(point_at(at)) &&
            (at == start || (at[-1] == ':' && find_lookalike(point_at(at))->is_unseen)))
            return at;
    return NULL;
}

static bool report_lookalike(struct context *context, const char *found, struct position at)
{
    const struct lookalike *lookalike = found ? find_lookalike(point_at(found)) : NULL;

    if (lookalike)
        report(context, at, "here is %s (U+%04X); %s", lookalike->name, point_at(found),
               lookalike->remedy);
    return lookalike;
}

static bool starts_comment(const char *text)
{
    return after_prefix(text, "//") || after_prefix(text, "/* ") || after_prefix(text, "/*\n");
}

/* At the start of a line, or after what ends a line of JSON. */
static const char *foreign_comment(const char *line, const char *end)
{
    for (const char *at = line; at < end; at++) {
        const char *next = at + strspn(at, " \t");

        if ((at == line || (strchr("{[]},\"", at[-1]) && next > at)) && starts_comment(next))
            return next;
    }
    return NULL;
}

bool report_slip_in_text(struct context *context, const char *text, struct position at,
                         u32 first_line)
{
    const u32 last_line = at.line;

    text += byte_order_mark_size(text);
    for (at.line = 1; *text; at.line++) {
        const char *end = strchrnul(text, '\n'), *start = text + strspn(text, " ");
        const char *odd = misplaced_lookalike(text, end), *comment = foreign_comment(text, end);
        const bool is_suspect = at.line >= first_line && at.line <= last_line;

        at.column = 1 + count_characters(text, (odd ?: comment ?: start) - text);
        if (after_prefix(start, "```") || after_prefix(start, "~~~")) {
            report(context, at, "this is a Markdown fence; keep only the lines between the fences");
            return true;
        }
        if (is_suspect && comment && !odd) {
            report(context, at, "%.2s " NO_COMMENT, comment);
            return true;
        }
        if (is_suspect && report_lookalike(context, odd, at))
            return true;
        text = end + (*end == '\n');
    }
    return false;
}

bool report_slip_in_scalar(struct context *context, const char *text, struct position at)
{
    /* "//srv" and "/" "*" alone are paths. */
    if (starts_comment(text) && (strchr(text, ' ') || !text[2])) {
        report(context, at, "%.2s " NO_COMMENT, text);
        return true;
    }
    if (after_prefix(text, "~~~"))
        return report_slip_in_text(context, "~~~", at, 1);
    return report_lookalike(context, misplaced_lookalike(text, text + strcspn(text, " ")), at);
}

/* A file may really have one within its name. A command that has one would never match. */
static bool check_lookalikes(struct context *context, const struct pattern *pattern,
                             bool is_command)
{
    for (const char *at = pattern->text; *at; take_byte(&at)) {
        const struct lookalike *found = find_lookalike(point_at(at));
        const size_t size = (u8)*at < 0xe0 ? 2 : 3;
        const bool is_error = found && found->first != FIRST_ACCENT &&
                              (is_command || at == pattern->text || !at[size]);

        if (!found || !(is_error || found->is_unseen))
            continue;
        (is_error ? report : report_warning)(
            context, pattern->at, "\"%s\" has %s (U+%04X); %s, or write %s if it is meant",
            pattern->text, found->name, point_at(at), found->remedy,
            as_literal(&context->arena, arena_copy(&context->arena, at, size)));
        return !is_error;
    }
    return true;
}

static const char *remedy_for_variable(struct arena *arena, const char *name)
{
    if (streq(name, "PWD") || streq(name, "CD"))
        return "write ./ for the workspace";
    if (streq(name, "HOME") || streq(name, "USERPROFILE"))
        return "write ${HOME} or ~/";
    if (streq(name, "WORKSPACE") || streq(name, "TMPDIR"))
        return arena_printf(arena, "write ${%s}", name);
    return arena_printf(arena, "write ${%s}, and give it with --set", name);
}

/* Names such as Outer$Inner.class have no variable in them. */
static bool check_variables(struct context *context, const struct pattern *pattern)
{
    const char *text = pattern->text;

    if (after_prefix(text, "$(") || *text == '`') {
        report(context, pattern->at, "no shell reads \"%s\"; write ./ for the workspace", text);
        return false;
    }
    if (text[0] == '~' && text[1] && text[1] != '/') {
        report(context, pattern->at,
               "in \"%s\", ~ is the agent's own home only before a /; write the whole path", text);
        return false;
    }
    for (const char *at = text; *at; take_byte(&at)) {
        if (*at != '$' && *at != '%')
            continue;

        const int size = (int)strspn(at + 1, CAPITALS_AND_DIGITS);
        const char next = at[1 + size];
        if (!strspn(at + 1, CAPITALS) || (at > text && !strchr("/ :=", at[-1])) ||
            !(*at == '$' ? next < 'a' || next > 'z' : next == '%' && at == text))
            continue;
        (at == text ? report : report_warning)(
            context, pattern->at, "in \"%s\", %.*s is plain text and no variable; %s", text,
            size + 1 + (*at == '%'), at,
            remedy_for_variable(&context->arena, arena_copy(&context->arena, at + 1, size)));
        return at > text;
    }
    return true;
}

static const char *why_no_exec_matches(struct arena *arena, const char *text)
{
    static const char *const operators[] = {"|", "||", "&&", ">", ">>", "<", "2>&1", NULL};
    static const char *const built_ins[] = {".",      "alias",  "cd",    "eval", "exec",
                                            "export", "source", "unset", NULL};
    const strings words = split_command(arena, text);
    const char *program = words.items[0],
               *after_name = program + strspn(program, CAPITALS_AND_DIGITS);

    vec_foreach(word, &words)
        if (find_word(*word, operators) >= 0)
            return arena_printf(arena,
                                "a shell keeps %s to itself, and each program is judged alone; "
                                "write a pattern for each",
                                *word);
    if (find_word(program, built_ins) >= 0)
        return arena_printf(arena, "a shell does \"%s\" itself, and starts no program", program);
    if (after_prefix(program, "Bash("))
        return "write the command alone, or convert the settings with \"agbpf policy import\"";
    if (after_name > program && *after_name == '=')
        return "variables are no part of a command; start with the program";
    return NULL;
}

/* Several in the place of one would match nothing, and so would one with a blank at its end. */
static bool check_separators(struct context *context, const struct pattern *pattern,
                             bool is_command)
{
    const char *text = pattern->text, *comma = strstr(text, ", ");

    for (const char *at = text; *(at += span_without(at, " \n")) && !is_command; at++) {
        if (*at == '\n' || !at[1]) {
            report(context, pattern->at, "\"%s\" has %s", text,
                   *at == ' ' ? "a space at its end" : "a line break; " AS_A_LIST);
            return false;
        }
    }
    if (comma && (is_command || looks_like_path(comma + 2)))
        report_warning(context, pattern->at, "\"%s\" is one pattern; " AS_A_LIST, text);
    return true;
}

bool check_for_slips(struct context *context, const struct pattern *pattern, bool is_command)
{
    if (is_built_in(pattern->at))
        return true;
    if (!check_lookalikes(context, pattern, is_command) || !check_variables(context, pattern) ||
        !check_separators(context, pattern, is_command))
        return false;
    if (strstr(pattern->text, " // ") || (!is_command && strstr(pattern->text, " //"))) {
        report(context, pattern->at, "in \"%s\", // " NO_COMMENT, pattern->text);
        return false;
    }

    const char *reason = is_command ? why_no_exec_matches(&context->arena, pattern->text) : NULL;
    if (reason)
        report_warning(context, pattern->at, "\"%s\" can never apply: %s", pattern->text, reason);
    return true;
}
