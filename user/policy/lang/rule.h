// SPDX-License-Identifier: Apache-2.0
/* The `rules` of a document. */
#pragma once

#include "policy/lang/fields.h"
#include "policy/lang/model.h"

/* Appends one pattern or a list of them. NODE may be NULL. */
void read_patterns(struct context *context, const struct node *node, const char *what,
                   patterns *list, bool commands);
/* Adds to, replaces or extends the rules that POLICY has inherited. */
void parse_rules(struct context *context, struct policy *policy, const struct node *list);

/* Letters, digits, dots, dashes and underscores. */
const char *read_name(struct context *context, const struct node *node, const char *what);
