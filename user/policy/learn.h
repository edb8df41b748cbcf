// SPDX-License-Identifier: Apache-2.0
/* From an agent's decisions to a policy under which the same work passes. */
#pragma once

#include "policy/check.h"
#include "policy/draft.h"

/* What is learned on top of. Work is watched under these in audit mode, so that all else is
 * recorded. */
#define LEARNING_BASE "builtin:base", "builtin:safeguards"

struct observation {
    enum op op;
    const char *target;  /* for an exec, its file */
    const char *program; /* that made the call, or NULL */
};

struct learner {
    struct draft draft;
    const struct checked_policy *base; /* LEARNING_BASE, resolved */
    struct interner seen;
    VEC(struct observation) observations;
};

void learner_done(struct learner *learner);
/* Takes any record of the agent. */
void learner_observe(struct learner *learner, const json_t *record);
/* Fills in the draft's rules. */
void learner_conclude(struct learner *learner);
/* Notes what was observed and the draft, now compiled as LEARNED, would still refuse. */
void learner_verify(struct learner *learner, const struct checked_policy *learned);
