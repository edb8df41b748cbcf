// SPDX-License-Identifier: Apache-2.0
/* Only the holder of this lock may change the pins or the saved state. */
#pragma once

#include "base/error.h"

/* The lock lasts as long as the descriptor that is returned. */
int take_daemon_lock(struct error *error);
