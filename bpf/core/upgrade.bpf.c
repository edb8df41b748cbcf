// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
#include "core/upgrade.h"

struct role role SEC(PINNED_SECTION "role");

/* The number of the newest set that has taken the task on. */
STORAGE(successors, TASK_STORAGE, u32);

VERIFIED_ONCE int takes_on_task(u32 index)
{
    const struct agent *agent = agent_at(index);

    if (!agent)
        return true;

    const u32 state = *(const volatile u32 *)&role.state;
    if (state == ROLE_TRIAL && !(agent->flags & AGENT_CANARY))
        return false;

    u32 *taken_by =
        bpf_task_storage_get(&successors, current_task(), NULL,
                             state == ROLE_YIELDING ? 0 : BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!taken_by)
        return true;
    if (state == ROLE_YIELDING)
        return *taken_by <= role.number;
    *taken_by = role.number;
    return true;
}
