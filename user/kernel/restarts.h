// SPDX-License-Identifier: Apache-2.0
/* The program that lets a call wait on 9p with no cache; see bpf/system/restart.bpf.c. It is loaded
 * with its set, and attached once there is such a mount. */
#pragma once

#include <agbpf/types.h>

#define RESTART_PROGRAM "on_call_end"
#define MOUNTS_FILE "/proc/self/mounts"

/* Returns 1 if that has just made one more pin in the set, 0, or a negative errno. */
int guard_restarts(u32 set);
