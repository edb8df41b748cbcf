// SPDX-License-Identifier: Apache-2.0
/* Where the person's own settings send an agent's requests for its model. */
#pragma once

#include "policy/resolve/environment.h"

/* The value of a variable for a host when there is none. No name server has it (RFC 6761). */
#define NO_HOST "none.invalid"

/* HOST:PORT of each. A cloud's hosts are shared by all its tenants, or named for one, so only those
 * that the settings lead to are given, and never a wildcard. */
strings model_hosts(struct arena *arena, const struct environment *environment);
/* This machine's name, or NO_HOST. */
const char *own_host_name(struct arena *arena, const struct environment *environment);

#define OPENAI_URL "https://api.openai.com"

/* Where the agent will send the key that is in this variable; none if that is not known. */
strings urls_for_key(struct arena *arena, const struct environment *environment, const char *key);
