// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/*
 * During an upgrade two sets of programs are on each hook, and a call must be judged by exactly
 * one: twice would record it twice, and use up its approval.
 *
 * A flag would not do, since it could change between the two. The newer set runs first, so it
 * marks each task that it takes on, and the older leaves marked tasks alone. Whatever goes wrong,
 * both judge rather than neither. Hooks that only refuse need none of this, since the first
 * refusal ends the call.
 */
#pragma once

#include "core/member.h"

/* Each set has its own. */
extern struct role role SEC(PINNED_SECTION "role");

int takes_on_task(u32 agent);

/* Ask once in each run of a hook. */
static __always_inline bool in_charge(u32 agent)
{
    return role.state == ROLE_SOLE || takes_on_task(agent);
}

/* The current agent, or 0 if the other set judges this call. */
static __always_inline u32 agent_to_judge(void)
{
    const u32 agent = current_agent();

    return agent && in_charge(agent) ? agent : 0;
}
