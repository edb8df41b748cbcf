// SPDX-License-Identifier: Apache-2.0
/* Moving the packet programs between the root cgroup and RUN_SLICE; see agbpf/coverage.h. */
#pragma once

#include "kernel/kernel.h"

bool coverage_is_narrow(const struct kernel *kernel);
/* Moves them to the root, where they stay until no agent is left. */
int coverage_widen(struct kernel *kernel, struct error *error);
/* The same in a dead daemon's place, after kernel_look_in(). It needs the daemon's lock. */
int coverage_take_over(struct kernel *kernel, struct error *error);
/* Widens if a hook has asked for that or the slice is gone, and narrows if there is no agent. */
int coverage_review(struct kernel *kernel, struct error *error);
/* Has what arrives checked for the sockets that this process makes from now on, while it lives. */
int coverage_add_own(struct kernel *kernel, struct error *error);
