// SPDX-License-Identifier: Apache-2.0
/* The steps of policy_resolve() that have files of their own. */
#pragma once

#include "policy/resolve/environment.h"

/* credentials.c. Resolves `credentials` and `gateway`, adds those that `run` finds, and adds the
 * rules that keep their files from the agent and let it read what it must trust. */
void resolve_credentials(struct context *context, struct policy *policy,
                         const struct environment *environment);

/* model_keys.c. Makes a credential of each key and login for the agent's model, where a built-in
 * policy would otherwise pass it to the agent and its host can be reached over TLS. */
void add_model_credentials(struct context *context, struct policy *policy,
                           const struct environment *environment);

/* viewless.c. What stands in for the private view, where someone else starts the agent's processes.
 * For a resolved policy. Adds a rule NAME.shared that does the work of each `private` one. */
void add_viewless_rules(struct context *context, struct policy *policy,
                        const struct environment *environment);

/* aliases.c. Rules go by paths, so a file that one refuses must be refused by each of its other
 * names too. For a resolved policy. Adds to each refusing rule the files that its symlinks lead to,
 * and the hard links and bind mounts of what it covers; and notes where letter case is ignored. */
void add_aliases(struct context *context, struct policy *policy,
                 const struct environment *environment);

/* caseless.c. On a file system that ignores letter case, a file is reached by any spelling of its
 * name. Does the file system take two spellings of FILE's name for one? */
bool ignores_case(const struct environment *environment, const char *file);
/* Adds a rule against the names in its `caseless` folders that no pattern could foresee. */
void refuse_disguised_names(struct arena *arena, struct policy *policy);

/* artifacts.c. Finding the files that a policy's `artifacts` name. */
void resolve_artifacts(struct context *context, struct policy *policy,
                       const struct environment *environment);
