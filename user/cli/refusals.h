// SPDX-License-Identifier: Apache-2.0
/* Refusals and held calls, for people. */
#pragma once

#include "cli/options.h"
#include "policy/author/proposal.h"

/* Refusals that one explanation serves, and one rule if any does. */
struct refusal_group {
    json_t *latest;
    VEC(json_t *) members; /* by their ids */
    const char *target;    /* of them all, or the folder that holds them */
    u64 id;                /* the greatest */
};

typedef VEC(struct refusal_group) refusal_groups;

/* One line: what, by which program, which rule and how often. */
void put_refusal(struct buf *out, const json_t *refusal);
/* Its message and its `fix`, indented. */
void put_advice(struct buf *out, const json_t *refusal);

/* For a refusal or a held call, with TARGET in the place of its own. False if no rule may be
 * offered.
 */
bool proposal_for(struct arena *arena, const json_t *call, const char *target,
                  struct proposal *ret);
/* The folder around a refused file, or NULL where that is no small step. */
const char *folder_to_allow(struct arena *arena, const json_t *call, const char *target);
/* Adds the members `fix` and `folder_fix`, where they apply. */
void add_fixes(struct arena *arena, json_t *refusal);

/* Of those with ids up to LAST_ID, newest first. Later refusals never widen the group of an id. */
refusal_groups group_refusals(struct arena *arena, const json_t *refusals, u64 last_id);
/* Up to MOST of them, then what explains them and the way to allow them. */
void put_group(struct arena *arena, struct buf *out, const struct refusal_group *group,
               size_t most);
/* What a person said, or that nobody did; or nothing. */
void put_answer(struct buf *out, const json_t *refusal);

/* why.c. The refusals that the daemon remembers. Those that the caller may see: of the agent that
 * --agent names; or of the project here, if it has any and --all is not given. RET_ELSEWHERE counts
 * those that are left out as another project's. */
int fetch_refusals(const struct options *options, json_t **ret, size_t *ret_elsewhere,
                   struct error *error);
