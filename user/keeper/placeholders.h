// SPDX-License-Identifier: Apache-2.0
/* What an agent has in a secret's place. It is worth nothing outside the agent, and tells only the
 * secret's length and its issuer's prefix. */
#pragma once

#include "base/buf.h"

/* The same for one user, name and shape, since some agents ask about each new key. */
void put_placeholder(struct buf *out, const char *name, const char *secret);
/* A JSON Web Token with these claims, in base64url, which nobody has signed. */
void put_unsigned_token(struct buf *out, const char *name, const char *claims, size_t size);

/* {"exp":4102444800}, which is in the year 2100. */
#define LASTING_CLAIMS "eyJleHAiOjQxMDI0NDQ4MDB9"
