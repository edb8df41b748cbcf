// SPDX-License-Identifier: Apache-2.0
/* A refresh token works once, so only one process at a time may use a login's. Keepers take turns
 * by flock(). Claude Code makes folders as its locks, and so they make those too. Codex has none.
 */
#pragma once

#include "base/error.h"
#include "policy/lang/credentials.h"

struct locks {
    int folder;
    struct buf made; /* paths, each ended by NUL */
};

#define NO_LOCKS {.folder = -EBADF}

void locks_done(struct locks *locks);
int lock_for_renewal(struct locks *locks, enum login login, const char *home, struct error *error);
/* New tokens must be saved whether or not this succeeds. */
void lock_for_saving(struct locks *locks, enum login login, const char *home);
