// SPDX-License-Identifier: Apache-2.0
/* Reading what a keeper keeps. No error quotes any of it. */
#pragma once

#include "base/error.h"
#include "policy/lang/model.h"

/* From a file, a variable or a command. */
int read_source(const struct credential *credential, struct buf *ret, struct error *error);
/* Could it stand in a header, and be found in an answer? */
int check_secret(const char *value, struct error *error);
/* The certificates that the policy, or the user's own variables, name beside the system's. */
int read_authorities(const struct policy *policy, const char *home, struct buf *ret,
                     struct error *error);
