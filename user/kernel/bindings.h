// SPDX-License-Identifier: Apache-2.0
/* Which cgroup paths belong to which agents. Each change is in force when its function returns. */
#pragma once

#include "kernel/kernel.h"

int bind_cgroup(struct kernel *kernel, const char *path, u32 agent);
void unbind_cgroup(struct kernel *kernel, const char *path);
/* But for the canary. True if that cannot be told. */
bool binds_any_agent(const struct kernel *kernel);
/* The agent that is bound to exactly this path, or 0. */
u32 bound_agent(const struct kernel *kernel, const char *path);
/* With a TIER above 0, the one that is stacked so far outside that; or 0. */
u32 stacked_agent(const struct kernel *kernel, const char *path, u32 tier);
/* The nearest agent that is bound above this path, or 0. */
u32 enclosing_agent(const struct kernel *kernel, const char *path);
/* The path that is bound to the agent, or to its stack; or NULL. This searches the whole map. */
char *bound_path(const struct kernel *kernel, u32 agent);
