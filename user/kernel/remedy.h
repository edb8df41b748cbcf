// SPDX-License-Identifier: Apache-2.0
/* How each distribution changes its kernel's command line. */
#pragma once

#include "base/buf.h"

/* Says how to boot with lsm=LIST on the system that this text of os-release describes. */
void put_lsm_remedy(struct buf *out, const char *os_release, const char *list);
