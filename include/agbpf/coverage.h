// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/*
 * Which sockets the packet programs see. The kernel runs them for each socket that was made beneath
 * their cgroup, and merely entering them is most of what an outsider's packet pays. So while every
 * agent is one of `run`, they are on its slice and not on the root.
 */
#pragma once

#include "types.h"

/* The one entry of the `coverage` map. */
struct coverage {
    u64 cgroup;   /* the id of the slice, or 0 while all of them are on the root */
    u64 asked_ns; /* since when an agent has had a socket from elsewhere; or 0 */
    u64 level;    /* of the slice, below the host's root */
};
