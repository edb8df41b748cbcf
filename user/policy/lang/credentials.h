// SPDX-License-Identifier: Apache-2.0
/* A policy's `credentials` and `gateway`. */
#pragma once

#include "policy/lang/fields.h"
#include "policy/lang/model.h"

#define MAX_CREDENTIALS 64
#define LEAST_SECRET_BYTES 8 /* a shorter one would be found in answers by chance */

/* NULL-ended. The first is indexed by enum credential_source, and the second by enum login. */
extern const char *const credential_sources[];
extern const char *const login_names[];

enum login {
    LOGIN_CLAUDE,
    LOGIN_CODEX,
    LOGIN_CODEX_KEY
};

void parse_credentials(struct context *context, struct policy *policy, const struct node *node);
void parse_gateway_settings(struct context *context, struct policy *policy,
                            const struct node *node);
/* Or NULL. */
struct credential *credential_named(const struct policy *policy, const char *name);
/* Beneath the home folder. */
const char *login_file(enum login login);
