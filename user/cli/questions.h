// SPDX-License-Identifier: Apache-2.0
/* The calls of a `run` that wait, and what an answer to one does. */
#pragma once

#include "cli/run.h"

/* Settles it at once where nobody need be asked. Takes CALL. */
void question_arrives(struct run *run, json_t *call, bool may_answer);
void question_is_settled(struct run *run, u64 id, bool is_allowed);
/* How many waiting calls one answer to CALL is for. */
size_t count_alike(const struct run *run, const json_t *call);

/* The rule that would stand for an approval beyond this call. False if there may be none. */
bool rule_for_question(const struct run *run, struct arena *arena, const json_t *call,
                       struct proposal *ret);
int approve_question(struct run *run, const json_t *call, enum reach_of_answer reach,
                     struct error *error);
/* REASON may be empty. */
int deny_question(struct run *run, const json_t *call, const char *reason, struct error *error);
