// SPDX-License-Identifier: Apache-2.0
/*
 * The child in which the daemon has a policy compiled, so that root never parses what a user wrote.
 *
 * It reads resolved text from stdin. It writes one line of JSON to stdout and then the table's
 * pages. The line has `error`; or `name`, any `limits` by enum resource, and in `rules` a list for
 * each kind, by rule number, of {name, quiet, secret, message, mark}; and any `servers` as in the
 * policy. `covers` says whether it names hosts for the gateway, and `kept` changes with what its
 * keeper reads.
 */
#pragma once

#include "base/job.h"

extern const struct job compile_job;
