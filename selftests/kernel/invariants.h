// SPDX-License-Identifier: Apache-2.0
/*
 * Load that runs beside a fault, and the four things that must hold through it:
 *
 *   no forbidden call succeeds          calls made = recorded + stated as lost
 *   no allowed call fails               an outsider is never refused or stopped
 */
#pragma once

#include "harness.h"

/* The agent must be allowed open/file and refused secret/file. PAUSE_US is between its rounds. */
void load_begin(unsigned pause_us);
/* Returns once the agent and the outsider have each made some more calls. */
void load_await(void);
/* Needs a daemon. Returns all records since load_begin(). */
const json_t *load_end(void);
/* Likewise, for a test that adds up the records itself. The load was refused RET times. */
const json_t *load_stop(u64 *ret);
/* For a test that has made so many refused reads of secret/file itself. */
void load_add(u64 refusals);
