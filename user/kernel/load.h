// SPDX-License-Identifier: Apache-2.0
/* Putting the BPF programs into the kernel, where pins keep them without any process. */
#pragma once

#include "base/error.h"

#include <agbpf/abi.h>

#define FIRST_SET 1

/* Loads, attaches and pins everything. The maps are left empty, so nobody is confined yet. */
int load_and_pin(struct error *error);
/* Has this build's programs take over from those in force, on the same maps, as set NUMBER. */
int load_successor(struct control *control, u32 number, struct error *error);
/* Finishes or undoes a succession that was cut short. Returns the role of the set in force, or
 * NULL. */
struct role *settle_succession(const struct control *control);
/* Does this kernel accept the programs? Nothing is left behind. */
int try_loading(struct error *error);

/* Are this build's programs in force, all of them and no others? */
bool programs_are_current(const struct control *control);
