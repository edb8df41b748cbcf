// SPDX-License-Identifier: Apache-2.0
/* The `resolvers` and `names` maps. Agents go by their serials. */
#pragma once

#include "base/buf.h"
#include "kernel/kernel.h"

/* Returns whether the agent has any. */
bool resolvers_get(const struct kernel *kernel, u32 agent, struct resolvers *ret);
void resolvers_forget(const struct kernel *kernel, u32 agent);
int resolvers_set(const struct kernel *kernel, u32 agent, const struct resolvers *resolvers);

/* Makes LISTED, an array of struct known_name, the agent's hosts file. No name that stays is ever
 * missing meanwhile, unless it changes places with another. */
int names_set_listed(const struct kernel *kernel, u32 agent, const struct buf *listed,
                     bool had_any);
/* Removes the names of agents that have no resolvers any more. */
void names_sweep(const struct kernel *kernel);
/* Appends each struct known_name that the agent has for the address. Those from its hosts file come
 * first, and their count is returned. */
size_t names_of(const struct kernel *kernel, u32 agent, const u32 address[static 4],
                struct buf *ret);
