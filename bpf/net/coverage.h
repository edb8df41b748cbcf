// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* No hook lets an agent use a socket that the packet programs do not see. */
#pragma once

#include "core/maps.h"

#include <agbpf/coverage.h>

extern struct coverage coverage SEC(PINNED_SECTION "coverage");

/* For a hook that cannot wait: if they do not see the socket, the daemon is to move them. */
int request_coverage(u64 sock, u32 agent);
/* Returns 0 or the negative errno for the hook. CGROUP is the id of the socket's. */
int await_coverage(u64 sock, u64 cgroup, u32 agent);

static __always_inline int require_coverage(const struct sock *sock, u32 agent)
{
    return coverage.cgroup
               ? await_coverage(address_of(sock), sock->sk_cgrp_data.cgroup->kn->id, agent)
               : 0;
}
