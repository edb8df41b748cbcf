// SPDX-License-Identifier: Apache-2.0
/* From a policy's name to its checked tables: what every command that takes a policy does first. */
#pragma once

#include "policy/check/explain.h"

struct checked_policy {
    struct policy *policy;
    const struct compiled *compiled;
    struct inquiry inquiry;
};

/* Loads, resolves and compiles. Returns false if there are errors, which are in the context. */
bool policy_prepare(struct context *context, const char *source,
                    const struct environment *environment, struct checked_policy *ret);

/* Likewise, for one that is loaded already. */
bool policy_finish(struct context *context, struct policy *policy,
                   const struct environment *environment, struct checked_policy *ret);

/* Returns how many of the policy's tests fail. Each failure is reported as an error. */
size_t policy_run_tests(const struct checked_policy *checked);

/* Warns of patterns, exceptions and marks that can never apply. See shadows.c. */
void policy_warn_shadowed(const struct checked_policy *checked);

/* servers.c. Resolving and checking the policies of MCP servers. POLICY's rules must be resolved.
 * Refuses what would let the agent choose what a server runs. */
void resolve_servers(struct context *context, struct policy *policy,
                     const struct environment *environment);
