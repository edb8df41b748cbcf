// SPDX-License-Identifier: Apache-2.0
/* For the daemon's children. */
#pragma once

#include <agbpf/types.h>
#include <sys/types.h>

#define NOBODY 65534

/* Root becomes this user, with no other group and no way back. Anyone else stays who they are. */
int give_up_root(uid_t uid, gid_t gid);
/* To NOBODY, who may then still read any file. */
int give_up_root_but_for_reading(void);
/* KEPT is a mask of the first 32. */
int keep_only_capabilities(u32 kept);
