// SPDX-License-Identifier: Apache-2.0
/* The cgroup v2 tree. Paths start with "/" at the root of its mount, as in /proc/PID/cgroup. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#define RUN_SLICE "/agbpf.slice"
/* These lie outside RUN_SLICE, so that a baseline can be attached to it. */
#define DAEMON_CGROUP "/agbpf-daemon"
#define CANARY_CGROUP "/agbpf-canary"

/* Finds the mount. The functions below need this to have succeeded. */
int cgroups_open(struct error *error);
const char *cgroups_mount_point(void);
u64 cgroups_root_id(void);
/* 0 if there is no such cgroup. */
u64 cgroup_id(const char *path);

/* These return a descriptor for the folder. */
int cgroup_open(const char *path);
int cgroup_make(const char *path);
/* With all that lies beneath it. */
int cgroup_remove(const char *path);

int cgroup_enter(int cgroup, pid_t pid);
bool cgroup_is_populated(int cgroup);
char *cgroup_of(pid_t pid);

/* Children come before their parent, so VISIT may remove what it is given. */
void cgroup_walk(const char *path, void (*visit)(const char *path, void *data), void *data);
/* Of this cgroup alone, or with SUBTREE of all beneath it too. Appends pid_t values. Leaves out
 * a pod's MONITOR_CGROUP. */
void cgroup_list_processes(const char *path, bool subtree, struct buf *pids);
