// SPDX-License-Identifier: Apache-2.0
/* Making one policy of two. All of these take resolved documents, as policy_to_json() gives them.
 */
#pragma once

#include "base/json.h"

/* Adds to the lists in INTO what those in FROM have besides. BY_PLACE pairs their items instead. */
void unite(json_t *into, json_t *from, bool by_place);

/*
 * A policy that allows nothing which either refuses, and asks where either does or else refuses.
 * NULL if there is none that would also set and heed their marks.
 *
 * It gives the stricter of their two verdicts, except perhaps for the rules whose names it appends
 * to NARROWED: what two different patterns have in common is no pattern.
 */
json_t *merge_policies(json_t *first, json_t *second, json_t *narrowed);
