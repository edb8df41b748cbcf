// SPDX-License-Identifier: Apache-2.0
/* What an agent's environment needs in order to use its gateway. Each is a list of NAME=VALUE. */
#pragma once

#include "base/json.h"
#include "policy/lang/model.h"

#define OWN_AUTHORITIES "ca.pem"     /* the agent's, and those that its user named */
#define ALL_AUTHORITIES "bundle.pem" /* and the system's */

/* NULL-ended: those by which clients are told of a file of authorities. */
extern const char *const trust_variables[];

void add_trust_variables(json_t *list, const char *folder);
/* CREDENTIALS has a `placeholder` for each name. */
json_t *credential_variables(const struct policy *policy, const json_t *credentials);
