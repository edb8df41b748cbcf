// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* The pod gate's maps; see bpf/pods.bpf.c. What abi.h says of changes holds here too. */
#pragma once

#include "types.h"

/* A daemon's death is noticed at once. This is for one that hangs. */
#define GATE_STALE_NS (30 * NSEC_PER_SEC)
/* An exec that has waited this long is refused, and the kubelet tries again. */
#define GATE_PATIENCE_NS (120 * NSEC_PER_SEC)

#define MAX_GATE_ENTRIES 16384 /* of pods, and of containers */
#define POD_CGROUP_BYTES 128
#define POD_UID_BYTES 36
#define STATIC_UID_BYTES 32 /* a static pod's is a hash, with no dashes */

/* The one entry of `gate`. */
struct gate {
    u64 heartbeat_ns; /* boot time; 0 on a host that is no node, where there is no gate */
    u64 lost;         /* execs that ran unguarded, and found `arrivals` full */
};

/* `pods` has one of these for a pod's cgroup id, once a daemon knows which pod that is. */
enum pod_state {
    POD_UNKNOWN,
    POD_FREE,     /* no policy selects it */
    POD_SELECTED, /* a new container must wait, even with no daemon */
    POD_BOUND,    /* likewise, but its policies are in force */
    POD_COMPLETE, /* and were resolved for all its containers, so only a live daemon is awaited */
};

enum arrival_state {
    ARRIVAL_WAITING,
    ARRIVAL_ADMITTED,
    ARRIVAL_REFUSED,
    ARRIVAL_UNGUARDED, /* it ran with no daemon, which the next one records */
};

/* `arrivals` has the first exec of each container, by the id of the container's cgroup. */
struct arrival {
    u64 since_ns;
    u64 environment; /* the exec's envp, in the caller's memory */
    u32 pid;
    u32 state;
    char pod[POD_CGROUP_BYTES]; /* the name of the pod's cgroup, or its end */
};

/* This prctl() option, which the kernel does not have, asks about the caller's pod. It fails with
 * one of these, or else as it would without agbpf. */
#define PR_AGBPF_POD 0x41474250
#define POD_IS_GUARDED 114 /* EALREADY */
#define POD_IS_FREE 126    /* ENOKEY */

_Static_assert(sizeof(struct arrival) == 24 + POD_CGROUP_BYTES, "no holes");
