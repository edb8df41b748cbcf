// SPDX-License-Identifier: Apache-2.0
/* Patterns with their braces expanded, added to automata. Each bit given is set on a match. */
#pragma once

#include "policy/compile/nfa.h"
#include "policy/lang/context.h"

#include <agbpf/table.h>

struct bits {
    u32 items[4];
    u32 count;
    struct terms terms;
};

/* Bits for the names that a pattern passes through on its way; see SET_PASSES. */
struct passage {
    u32 bit;
    bool directories; /* any directory before its first "**" */
    bool links;       /* any non-directory where it has a literal name */
    bool any_name;    /* `links` is also for a name that is just "*" */
};

/* Reports what keeps a path pattern from matching anything. */
bool check_path(struct context *context, const char *text, struct position at);
/* ANCHORED or FLOATING. */
int automaton_for(const char *text);
void add_path(struct nfa *nfa, const char *text, struct bits bits, const struct passage *passage);

/* Of the character, escape or class that TEXT starts with. */
size_t glob_atom_size(const char *text);
/* Some text that it matches. */
const char *glob_instance(struct arena *arena, const char *text);
/* Does any text match both? Here a slash is a byte like any other. */
bool globs_meet(const char *one, const char *two);

/* Adds a word, in which only "*" is special, after NODE; NUL ends it. */
void add_word(struct nfa *nfa, u32 node, const char *text, u32 bit);

/* exempt_word.c. A word of a command that a rule which asks or denies leaves out. As add_word(),
 * but there "*" stands for a plain name, and only "**" for any bytes. What it leaves out changes
 * what a word means to the program: a first "-" or "+" makes it an option or a forced push, a colon
 * names another destination, and ".." another folder. */
void add_exempt_word(struct nfa *nfa, const char *text, u32 bit);
