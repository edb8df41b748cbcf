// SPDX-License-Identifier: Apache-2.0
/* The policy language as docs/policy.md words it, by recursion and fnmatch(), with no automaton. */
#pragma once

#include "random_policy.h"

struct naive_call {
    enum op op;
    const char *path;
    bool directory;
    strings argv;
    struct random_endpoint endpoint;
};

/* RET_RULE is the first of the strictest rules that cover it, or -1 for the default. */
enum verdict naive_verdict(const struct random_policy *policy, const struct naive_call *call,
                           int *ret_rule);
