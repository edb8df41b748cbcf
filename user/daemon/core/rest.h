// SPDX-License-Identifier: Apache-2.0
/* Giving memory back while the daemon has nothing to do. */
#pragma once

/* Each second. */
void rest_tick(void);
/* For a child that is about to wait long. */
void unmap_code_and_constants(void);
