// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
#include "core/nest.h"

VERIFIED_ONCE int any_nests(void)
{
    const struct share *made = map_entry(&nest_shares, 0), *copied = map_entry(&copy_shares, 0);

    return !made || !copied || (made->held | copied->held);
}

VERIFIED_ONCE u64 home_of_nest(u64 user_namespace)
{
    const struct nest *nest = nest_at(user_namespace);

    return nest ? nest->home_id : 0;
}

/* An agent within another shares that one's sandbox, and must not be able to change it. */
VERIFIED_ONCE int nest_is_own(u64 user_namespace, u32 index)
{
    const struct nest *nest = nest_at(user_namespace);
    const struct agent *agent = agent_at(index);

    return nest && agent && nest->serial == agent->serial;
}

/* A sandbox may go on using a mount that it has detached. No mount in an outsider's namespace is a
 * copy, whatever was once at its address. */
VERIFIED_ONCE u64 original_of(u64 mount)
{
    const struct copied_mount *copy = bpf_map_lookup_elem(&copied_mounts, &mount);

    if (!copy)
        return mount;

    const struct mnt_namespace *namespace = PROBE((const struct mount *)mount, mnt_ns);
    return !namespace || nest_at((u64)PROBE(namespace, user_ns)) ? copy->original : mount;
}

/* An original may have gone, and its address be another mount's, so it too must lead home. */
VERIFIED_ONCE int root_is_believed(u64 root, u32 was_copied, u32 may_be_foreign)
{
    const struct mnt_namespace *namespace = PROBE((const struct mount *)root, mnt_ns);

    if (home_of_nest((u64)PROBE(namespace, user_ns)))
        return false;
    if ((u64)PROBE(namespace, root) != root)
        return may_be_foreign && !was_copied;
    return may_be_foreign || mount_namespace_id((u64) namespace) ==
                                 (home_of_nest(owner_of_callers_mounts())
                                      ?: mount_namespace_id((u64)PROBE_CURRENT(nsproxy, mnt_ns)));
}
