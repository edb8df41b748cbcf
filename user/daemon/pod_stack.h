// SPDX-License-Identifier: Apache-2.0
/* The agents of one pod: a tier for each policy that selects it. */
#pragma once

#include "daemon/attachments.h"
#include "daemon/pods.h"

/* Or NULL. */
struct attachment *stack_tier(const struct daemon *daemon, const char *cgroup, u32 tier);
/* Puts what is `resolved`, all of which is compiled, in force. A policy that stays is never out of
 * force. If there are too many, it applies those that fit, and fails. */
int stack_apply(const struct pod *pod, struct error *error);
/* From this tier outwards. */
void stack_release(struct daemon *daemon, const char *cgroup, u32 tier);
