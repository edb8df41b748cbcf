// SPDX-License-Identifier: Apache-2.0
#pragma once

#include "policy/resolve/environment.h"

/* Resolves `credentials` and `gateway`, adds those that `run` finds, and adds the rules that keep
 * their files from the agent and let it read what it must trust. */
void resolve_credentials(struct context *context, struct policy *policy,
                         const struct environment *environment);
