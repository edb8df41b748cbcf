// SPDX-License-Identifier: Apache-2.0
/* Asking systemd by its own socket, which needs no message bus. */
#pragma once

#include "base/buf.h"

/* The cgroup that a service or slice has when it runs. */
int systemd_cgroup_of(const char *unit, struct buf *ret_path);
/* Returns once it has read its units again. */
int systemd_reload(void);
