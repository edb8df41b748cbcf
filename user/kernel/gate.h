// SPDX-License-Identifier: Apache-2.0
/* The daemon's side of the pod gate. include/agbpf/pods.h explains the maps. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#include <agbpf/pods.h>

struct pod_gate {
    struct gate *state;
    int pods, arrivals, doorbell;
    struct ring_buffer *bell;
    struct lookout *lookout;
    int roll, origins;
};

/* For a daemon that runs in a pod, before it looks at the host. */
int gate_leave_container(struct error *error);
/* The programs in force must be this build's. */
int gate_open(struct pod_gate *gate, struct error *error);
void gate_clear_doorbell(const struct pod_gate *gate);

/* These take the id of a cgroup. */
int gate_set_pod(const struct pod_gate *gate, u64 pod, enum pod_state state);
enum pod_state gate_pod(const struct pod_gate *gate, u64 pod);
bool gate_arrival(const struct pod_gate *gate, u64 container, struct arrival *ret);
void gate_answer(const struct pod_gate *gate, u64 container, enum arrival_state state);
void gate_forget_arrival(const struct pod_gate *gate, u64 container);
void gate_forget(const struct pod_gate *gate, u64 cgroup);
/* Appends the ids that MAP has, which is `pods` or `arrivals`. */
void gate_list(int map, struct buf *ids);

/* Is NAME that of a pod's cgroup? */
bool pod_uid_in(const char *name, char ret[static POD_UID_BYTES + 1]);
/* How much of the path leads to a pod's cgroup, as the kernel finds it; or 0. */
size_t pod_path_size(const char *path);
