// SPDX-License-Identifier: Apache-2.0
/* Proof by trying: a child is started in a cgroup whose policy denies everything. Needs root, but
 * no daemon and no map. */
#pragma once

#include "base/error.h"

/* Succeeds if the child was denied. */
int canary_check(struct error *error);
/* Can the kernel take the SHA-256 of a program? */
bool canary_can_digest(void);
