// SPDX-License-Identifier: Apache-2.0
/* Giving memory back while the daemon has nothing to do. */
#pragma once

/* Each second. */
void rest_tick(void);
