// SPDX-License-Identifier: Apache-2.0
/* Model to tables. */
#pragma once

#include "policy/compile/pack.h"
#include "policy/lang/http_rules.h"

#include <agbpf/floor.h>

/* Rules for tools and requests are numbered as one more kind, which is in no table. */
#define KIND_TOOL KIND_COUNT

struct compiled {
    bool has_latches;
    struct tables tables;
    const struct policy *policy;
    const struct http_policy *http;
    const struct rule *rules[KIND_COUNT + 1][FLOOR_RULES + MAX_RULES];
};

/* The floor's path rules, as literal patterns. */
struct floor_paths {
    strings hidden;   /* agbpf's own folders */
    strings fixed;    /* its program */
    strings resolver; /* the hosts file and resolv.conf */
};

/* For a policy made of another's patterns, whose own compilation reports what is wrong with them.
 */
const struct compiled *compile_quietly(struct context *context, const struct policy *policy);
/* POLICY must be resolved. Returns NULL, with errors reported, if it cannot be compiled. */
const struct compiled *policy_compile(struct context *context, const struct policy *policy,
                                      const struct floor_paths *floor);
/* As that does for a large policy, so that small ones can be compared both ways. */
const struct compiled *compile_with_latches(struct context *context, const struct policy *policy);
/* As compile_quietly(), for tables that only judge a few paths here: latches take less to build. */
const struct compiled *compile_for_paths(struct context *context, const struct policy *policy);
