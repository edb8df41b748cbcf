// SPDX-License-Identifier: Apache-2.0
/* Secrets in environment variables, and in the files that set them. Here it is better to take too
 * much for a secret than too little, since the person is told, and can pass it on by name. */
#pragma once

#include "base/buf.h"

bool variable_is_secret(const char *name, const char *value);
/* Appends the text of a start-up or settings file, with the value of each secret left out. Returns
 * whether there was any. */
bool put_without_secrets(struct buf *out, const char *text);
