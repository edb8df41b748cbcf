// SPDX-License-Identifier: Apache-2.0
#pragma once

#include "policy/resolve/environment.h"

/* Makes a credential of each key and login for the agent's model, where a built-in policy would
 * otherwise pass it to the agent and its host can be reached over TLS. */
void add_model_credentials(struct context *context, struct policy *policy,
                           const struct environment *environment);
