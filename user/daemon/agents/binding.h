// SPDX-License-Identifier: Apache-2.0
/* Binding policies to cgroups in the kernel. lifecycle/attach.h adds all that goes with that. */
#pragma once

#include "daemon/agents/attachments.h"

/* What can be checked before a policy is compiled. */
int check_spec(const struct agent_spec *spec, struct error *error);
/* Binds the cgroup, or replaces its policy in one step. On failure nothing has changed. */
int bind_agent(const struct agent_spec *spec, struct loaded_policy *policy, struct attachment **ret,
               struct error *error);
/* No tier may be stacked outside it. */
void unbind_agent(struct attachment *attachment);
/* POLICY's `limits`, or with NULL none. */
int apply_limits(const char *cgroup, const struct loaded_policy *policy, struct error *error);
/* Sets them again where a cgroup was made anew or its manager changed them. */
void bindings_keep_limits(void);
/* Puts the packet programs where they are needed now. EVENT may be NULL. */
void bindings_keep_covered(const struct event *event);
/* Frees the slots of agents that were detached a while ago. */
void bindings_retire(u64 now_ns);
/* Removes the names and budgets of those from the kernel; with ALL, also of an earlier daemon's. */
void bindings_sweep(bool all);
