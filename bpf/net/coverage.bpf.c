// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
#include "net/coverage.h"

#include "core/event.h"
#include "core/hold.h"
#include "core/member.h"

#define COVERAGE_PATIENCE_NS (15 * NSEC_PER_SEC)
#define COVERED_CGROUPS 64

struct coverage coverage SEC(PINNED_SECTION "coverage");

/* Of cgroups that are known to lie in the slice, a fingerprint of the two ids. */
static u64 covered[COVERED_CGROUPS];

/* By the slice's id and not its path, since one that is made again has no programs. */
VERIFIED_ONCE int is_beneath(u64 sock, u64 slice)
{
    const struct cgroup *cgroup = PROBE((const struct sock *)sock, sk_cgrp_data.cgroup);
    const struct kernfs_node *ancestor = cgroup_ancestor(cgroup, coverage.level);

    return coverage.level <= (u32)PROBE(cgroup, level) && PROBE(ancestor, id) == slice;
}

/* The daemon also looks each second, so the notice may be lost. */
static __always_inline void ask_daemon(u32 agent)
{
    if (!__sync_val_compare_and_swap(&coverage.asked_ns, 0, bpf_ktime_get_boot_ns()))
        send_notice(agent, EVENT_COVERAGE, 0);
}

VERIFIED_ONCE int request_coverage(u64 sock, u32 agent)
{
    const u64 slice = *(volatile const u64 *)&coverage.cgroup;

    if (slice && !is_beneath(sock, slice))
        ask_daemon(agent);
    return 0;
}

VERIFIED_ONCE int await_coverage(u64 sock, u64 cgroup, u32 agent)
{
    const u64 slice = *(volatile const u64 *)&coverage.cgroup, print = mix(mix(0, slice), cgroup);
    u64 *known = &covered[cgroup % COVERED_CGROUPS];

    if (!slice || *known == print)
        return 0;
    if (is_beneath(sock, slice)) {
        *known = print;
        return 0;
    }
    ask_daemon(agent);
    /* A dead daemon's child moves them, or else its successor. */
    if (bpf_ktime_get_boot_ns() < coverage.asked_ns + COVERAGE_PATIENCE_NS && prepare_restart())
        return -ERESTARTNOINTR;
    return refuse(agent, FLOOR_GIVEN_SOCKET, CALL_GIVEN_SOCKET, 0);
}
