// SPDX-License-Identifier: Apache-2.0
#include "import/globs.h"

#include "base/text.h"

#include <ctype.h>

#define MAX_GLOBS 256
#define MAX_REGEX_BYTES 2048 /* as in Gemini CLI */

/* Marks in a glob that is being made. */
#define END "\1"   /* the command ends here */
#define LOOSE "\2" /* it may cover more than the regex does */

struct reader {
    struct arena *arena;
    const char *at;
    bool failed;
};

/* What has a meaning of its own, with the choices that stand for it. The longest come first. */
static const struct {
    const char *text, *choices[5];
} atoms[] = {
    {".*\\b", {"", LOOSE "* ", LOOSE "*/"}},
    {".*", {"*"}},
    {".+", {LOOSE "*"}},
    {".", {LOOSE "*"}},
    {"\\S+", {LOOSE "*"}},
    {"\\S*", {LOOSE "*"}},
    {"\\S", {LOOSE "*"}},
    {"\\s+", {" "}},
    {"\\s*", {"", " "}},
    {"\\s", {" "}},
    {" +", {" "}},
    {" *", {"", " "}},
    {"\\*", {LOOSE "*"}},
    {"\\b", {END, " ", LOOSE "-", LOOSE "."}},
    {"\"", {END}},
    {"$", {LOOSE END}},
    {"^", {LOOSE}},
};

static strings read_choices(struct reader *reader);

static strings read_atom(struct reader *reader)
{
    const char *at = reader->at;
    strings choices = {};

    /* Before a word, it adds nothing to what a glob can say. */
    if (after_prefix(at, "\\b") && (isalnum((u8)at[2]) || (at[2] == '(' && isalnum((u8)at[3])))) {
        reader->at += 2;
        vec_push(reader->arena, &choices, LOOSE);
        return choices;
    }
    for (size_t i = 0; i < COUNT_OF(atoms); i++) {
        if (!(reader->at = after_prefix(at, atoms[i].text)))
            continue;
        push_texts(reader->arena, &choices, atoms[i].choices);
        return choices;
    }
    if (*at == '(') {
        reader->at = after_prefix(at, "(?:") ?: at + 1;
        choices = read_choices(reader);
        reader->failed |= *reader->at != ')';
        reader->at += !reader->failed;
        return choices;
    }

    u32 point;
    const bool is_escaped = *at == '\\' && at[1];
    const size_t size = utf8_decode(at + is_escaped, strnlen(at + is_escaped, 4), &point) ?: 1;
    reader->failed |= is_escaped ? !ispunct((u8)at[1]) || strchr("\\\"", at[1])
                                 : strchr("[{*+?\\" END LOOSE, *at) != NULL;
    reader->at = at + is_escaped + size;
    vec_push(reader->arena, &choices, arena_copy(reader->arena, at + is_escaped, size));
    return choices;
}

static strings read_sequence(struct reader *reader)
{
    strings globs = {};

    vec_push(reader->arena, &globs, "");
    while (!reader->failed && !strchr("|)", *reader->at)) {
        strings choices = read_atom(reader), longer = {};

        if (!reader->failed && *reader->at == '?') {
            reader->at++;
            vec_push(reader->arena, &choices, "");
        }
        if ((reader->failed |= globs.count * choices.count > MAX_GLOBS))
            break;
        vec_foreach(glob, &globs)
            vec_foreach(choice, &choices)
                vec_push(reader->arena, &longer,
                         arena_printf(reader->arena, "%s%s", *glob, *choice));
        globs = longer;
    }
    return globs;
}

static strings read_choices(struct reader *reader)
{
    strings all = {};

    do {
        const strings globs = read_sequence(reader);

        vec_append(reader->arena, &all, &globs);
    } while (!reader->failed && *reader->at == '|' && reader->at++);
    return all;
}

/* NULL if it can match no command, or is of no use. */
static const char *finish_glob(struct arena *arena, const char *marked, bool to_refuse)
{
    const char *end = strchrnul(marked, *END);
    auto_buf struct buf glob = {};

    if (end[strspn(end, END LOOSE "*")] || (!to_refuse && strchr(marked, *LOOSE)))
        return NULL;
    for (const char *at = marked; at < end; at++)
        buf_put(&glob, at, *at != *LOOSE);
    buf_puts(&glob, *end ? "" : "*");
    return arena_text(arena, &glob);
}

bool globs_of_regex(struct arena *arena, const char *regex, bool to_refuse, strings *ret)
{
    auto_arena struct arena scratch = {};
    struct reader reader = {&scratch, regex, strlen(regex) > MAX_REGEX_BYTES};
    const strings marked = read_choices(&reader);

    if (reader.failed || *reader.at || marked.count > MAX_GLOBS)
        return false;
    vec_foreach(text, &marked) {
        const char *glob = finish_glob(arena, *text, to_refuse);

        if (glob)
            vec_push(arena, ret, glob);
    }
    return ret->count || !to_refuse;
}
