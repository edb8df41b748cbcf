// SPDX-License-Identifier: Apache-2.0
/* What a host needs in order to enforce. Each failure names its remedy. */
#pragma once

#include "base/error.h"

struct requirement {
    const char *name;
    int (*check)(struct error *error);
};

/* Ended by an entry with no name. Checking mounts securityfs and bpffs where they are missing. */
extern const struct requirement host_requirements[];

/* Stops at the first that is not met. */
int probe_host(struct error *error);
/* Mounts it, if it is to be in the usual place. */
int check_bpffs(struct error *error);
/* Is PATH on a file system with this magic number? */
bool is_mounted(const char *path, unsigned long magic);
