// SPDX-License-Identifier: Apache-2.0
/* The state of one policy_diff(), for the files that each explore a kind of target. */
#pragma once

#include "policy/check/diff.h"

#define SIDES 2
/* Inputs of each kind that are tried before giving up: some seconds' worth. */
#define MAX_PROBES 6000000

struct comparison {
    struct arena *arena;
    const struct checked_policy *sides[SIDES]; /* before, and after */
    changes changes;
    bool examples_suffice; /* only a change that has none yet takes one */
};

/* Makes an example's text. It is called only where the policies differ. */
struct witness {
    const char *(*describe)(struct arena *arena, const void *data);
    const void *data;
};

static inline const struct tables *tables_of(const struct comparison *comparison, int side)
{
    return &comparison->sides[side]->compiled->tables;
}

/* Compares the verdicts on one target, whichever conditions hold. Returns whether any differ. */
bool compare_verdicts(struct comparison *comparison, u32 question,
                      const struct matches matches[static SIDES], struct witness witness);
/* A change that has no examples. */
void note_setting(struct comparison *comparison, bool wider, const char *subject,
                  const char *before, const char *after);
void note_too_large(struct comparison *comparison, enum op op);
/* Do they have the same action, conditions, budget and mark? */
bool same_terms(const struct rule *a, const struct rule *b);

/* The rule of the same name that applies in OTHER, or NULL. */
const struct rule *namesake(const struct policy *other, const struct rule *rule);
/* The patterns and exceptions by which RULE covers more than its namesake in OTHER. */
patterns patterns_beyond(struct arena *arena, const struct rule *rule, enum kind kind,
                         const struct policy *other);

/* Returns false if there are too many ways through the automata. */
bool compare_paths(struct comparison *comparison, enum subject subject);
void compare_files_as_written(struct comparison *comparison);
void compare_destinations(struct comparison *comparison);
void compare_commands(struct comparison *comparison);
/* With their servers and redaction. */
void compare_tools(struct comparison *comparison);
