// SPDX-License-Identifier: Apache-2.0
/* Command patterns to progress bits; include/agbpf/command.h says how those advance. */
#include "base/links.h"
#include "base/text.h"
#include "policy/compile/compiler.h"
#include "policy/compile/glob.h"
#include "policy/lang/words.h"

#include <ctype.h>

#define MAX_SHORT_GROUP 5

/* One choice from every word's braces. */
struct command {
    const struct pattern *pattern;
    u32 rule_bit;
    bool narrow;
    bool exempts; /* it is an exception to a rule that asks or denies */
    bool closed;  /* no argument may follow its words */
    u64 gaps;     /* by the count of plain words before it, where any arguments may come */
    strings programs;
    strings plain;
    strings options; /* a short one by itself, as "-r" */
};

/* "-rf" is two options, while "-delete" and "-auto-approve" are one each. */
static bool is_short_group(const char *word)
{
    for (const char *letter = word + 1; *letter; letter++)
        if (!isalnum((u8)*letter) || strchr(letter + 1, *letter))
            return false;
    return strlen(word + 1) <= MAX_SHORT_GROUP;
}

static void sort_word(struct arena *arena, struct command *command, const char *word)
{
    if (command->narrow || word[0] != '-' || !word[1])
        vec_push(arena, &command->plain, word);
    else if (!is_short_group(word))
        vec_push(arena, &command->options, word);
    else
        for (const char *letter = word + 1; *letter; letter++)
            vec_push(arena, &command->options, arena_printf(arena, "-%c", *letter));
}

static void add_option(struct compiler *compiler, const char *word, u32 bit)
{
    struct nfa *nfa = &compiler->nfas[SUBJECT_WORD][ANCHORED];
    struct byte_set letters = {};

    if (!is_short_group(word)) {
        add_word(nfa, 0, word, bit);
        add_word(nfa, 0, arena_printf(&compiler->context->arena, "%s=*", word), bit);
        return;
    }
    for (int byte = 0; byte < 128; byte++)
        if (isalnum(byte))
            byte_set_add(&letters, byte);

    const u32 group = nfa_follow_set(nfa, nfa_follow(nfa, 0, '-'), &letters, ATOM_REPEAT);
    nfa_accept(nfa, nfa_follow(nfa, group, (u8)word[1]), bit);
}

static u64 bit_run(u32 first, u32 count)
{
    return count ? (~0ULL >> (64 - count)) << first % 64 : 0;
}

static void lay_out_chain(struct compiler *compiler, const struct command *command, u32 start)
{
    struct nfa *nfa = &compiler->nfas[SUBJECT_WORD][ANCHORED];
    struct lane *lane = &compiler->header.lanes[start / 64];
    const u32 words = command->plain.count, options = command->options.count;
    const u64 positions = bit_run(start, words + 1), needed = bit_run(start + words, options + 1);

    lane->wide |= command->narrow ? 0 : positions;
    lane->words |= bit_run(start + 1, words);
    lane->options |= bit_run(start + words + 1, options);
    lane->open |= words + options || command->closed ? positions : 0;
    /* A last position that does not stick is lost at the next argument. */
    lane->sticky |= (command->closed ? 0 : needed) | command->gaps << start % 64;
    vec_push(&compiler->context->arena, &compiler->chains[start / 64], needed);
    vec_push(&compiler->context->arena, &compiler->chains[start / 64], (u64)command->rule_bit);
    for (u32 i = 0; i < words; i++) {
        if (command->exempts)
            add_exempt_word(nfa, command->plain.items[i], start + 1 + i);
        else
            add_word(nfa, 0, command->plain.items[i], start + 1 + i);
    }
    for (u32 i = 0; i < options; i++)
        add_option(compiler, command->options.items[i], start + words + 1 + i);
}

/* The first of the command's progress bits, or -1 over a limit. */
static int find_chain(struct compiler *compiler, const struct command *command)
{
    const u32 size = 1 + command->plain.count + command->options.count;
    auto_buf struct buf key = {};

    buf_printf(&key, "%u %d %llu %zu", command->rule_bit, command->closed, command->gaps,
               command->plain.count);
    vec_foreach(word, &command->plain)
        buf_printf(&key, "%c%s", 0, *word);
    vec_foreach(word, &command->options)
        buf_printf(&key, "%c%s", 0, *word);
    if (key.failed)
        out_of_memory();

    const u32 index = intern(&compiler->chain_keys, key.data, key.size);
    if (index < compiler->chain_starts.count)
        return (int)compiler->chain_starts.items[index];

    u32 start = compiler->next_bit;
    if (start % 64 + size > 64)
        start = (start + 63) / 64 * 64;
    if (size > 64 || start + size > MAX_LANES * 64) {
        report_limit(compiler->context, command->pattern->at,
                     "over the limit of 64 words in a "
                     "command pattern, or %d in all those that have arguments",
                     MAX_LANES * 64);
        return -1;
    }
    lay_out_chain(compiler, command, start);
    compiler->next_bit = start + size;
    vec_push(&compiler->context->arena, &compiler->chain_starts, start);
    return (int)start;
}

static u32 follow_literal(struct compiler *compiler, u32 node, const char *pattern)
{
    const char *text = unescape(&compiler->context->arena, pattern, strlen(pattern));

    return nfa_follow_bytes(&compiler->nfas[SUBJECT_PROGRAM][ANCHORED], node, text,
                            strlen(text) + 1);
}

/* In a pod, a name stands for a file in each container. */
static void add_files_of_name(struct compiler *compiler, const char *name, bool narrow, u32 start)
{
    struct nfa *nfa = &compiler->nfas[SUBJECT_PROGRAM][ANCHORED];

    vec_foreach(program, &compiler->policy->programs) {
        if (strcmp(program->name, name) != 0 || (!narrow && is_multi_call(program->path)))
            continue;

        const u32 file = follow_literal(compiler, 0, program->path);
        nfa_accept(nfa, narrow ? follow_literal(compiler, file, name) : file, start);
    }
}

static void add_name(struct compiler *compiler, const struct command *command, const char *name,
                     u32 start)
{
    struct nfa *nfa = &compiler->nfas[SUBJECT_PROGRAM][ANCHORED];

    if (command->narrow && name[span_without(name, "*")]) {
        report(
            compiler->context, command->pattern->at,
            "\"%s\" would allow any file of such a name; give its path, or \"/\" for every program",
            name);
        return;
    }
    if (!command->narrow) {
        const u32 names = nfa_follow(nfa, 0, KEY_NAME);

        add_word(nfa, names, name, start);
        if (command->plain.count)
            add_word(
                nfa, names,
                arena_printf(&compiler->context->arena, "%s-%s", name, command->plain.items[0]),
                start + 1);
    }
    add_files_of_name(compiler, name, command->narrow, start);
}

static void add_command(struct compiler *compiler, const struct command *command)
{
    const struct position at = command->pattern->at;
    const int start = find_chain(compiler, command);

    vec_foreach(program, &command->programs) {
        if (start < 0 || compile_digest(compiler, SUBJECT_PROGRAM, *program, at, start))
            continue;
        if (strchr(*program, '/'))
            compile_path(compiler, SUBJECT_PROGRAM, &(struct pattern){*program, at}, one_bit(start),
                         NULL);
        else if (count_patterns(compiler->context, 1, at))
            add_name(compiler, command, *program, start);
    }
}

static void choose_words(struct compiler *compiler, struct command command, const strings *choices,
                         size_t count)
{
    if (!count) {
        add_command(compiler, &command);
        return;
    }
    /* Each choice overwrites what the one before it appended. */
    vec_foreach(word, choices) {
        struct command longer = command;

        if (*word && count == 1 && command.exempts && streq(*word, "**"))
            longer.closed = false;
        else if (*word && count > 1 && !command.narrow && streq(*word, "**"))
            longer.gaps |= 1ULL << command.plain.count;
        else if (*word)
            sort_word(&compiler->context->arena, &longer, *word);
        if (!compiler->context->exhausted)
            choose_words(compiler, longer, choices + 1, count - 1);
    }
}

/* Only whole commands count towards the limit on patterns, and not their words. */
static strings word_choices(struct context *context, const char *word, struct position at)
{
    const size_t counted = context->patterns;
    const strings choices = expand_braces(context, word, at);

    context->patterns = counted;
    return choices;
}

void compile_command(struct compiler *compiler, const struct rule *rule, u32 number,
                     const struct pattern *pattern, bool except)
{
    struct context *context = compiler->context;
    const strings words = split_command(&context->arena, pattern->text);
    strings *choices = arena_new(&context->arena, strings, words.count);

    note_origin(compiler, pattern);
    if (words.count > 64) {
        report(context, pattern->at, "over the limit of 64 words in a command pattern");
        return;
    }
    for (size_t i = 0; i < words.count; i++) {
        choices[i] = word_choices(context, words.items[i], pattern->at);
        /* As in a shell, an alternative with nothing in it is no word at all. */
        vec_foreach(choice, &choices[i])
            *choice = i && *words.items[i] && !**choice ? NULL : *choice;
    }

    const bool exempts = except && pattern_grants(rule, except);
    const struct command command = {
        .pattern = pattern,
        .rule_bit = set_bit(except ? SET_EXCEPT : SET_EXEC, number),
        .narrow = pattern_grants(rule, except),
        .exempts = exempts,
        .closed = exempts && words.count > 1,
        .programs = choices[0],
    };
    choose_words(compiler, command, choices + 1, words.count - 1);
}
