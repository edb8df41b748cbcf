// SPDX-License-Identifier: Apache-2.0
/* Text to model. Errors go to the context; the policy that comes back is then only partial. */
#pragma once

#include "base/error.h"
#include "policy/lang/model.h"

/* Gives the text of a file or an oci://REF, and returns 1; or 0 to have a file read as it is. */
typedef int policy_fetcher(const char *source, struct buf *text, struct error *error);
extern policy_fetcher *fetch_policy; /* or NULL */

/* SOURCE is a file, builtin:NAME or oci://REF. What it extends is loaded too. */
struct policy *policy_load(struct context *context, const char *source);

/* For text that has been resolved already. It may extend nothing, so no file is opened. */
struct policy *policy_parse(struct context *context, const char *text, size_t size);
/* As policy_load(), for text that is in no file. */
struct policy *policy_load_text(struct context *context, const char *name, const char *text,
                                size_t size);
/* One spelling of SOURCE: for a file, its real path. */
const char *source_identity(struct arena *arena, const char *source);

/* Is it a host's agbpf.yaml, and so no policy? */
bool is_configuration_text(const char *text);
