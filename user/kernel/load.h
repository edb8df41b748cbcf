// SPDX-License-Identifier: Apache-2.0
/* Putting the BPF programs into the kernel, where pins keep them without any process. */
#pragma once

#include "base/error.h"

/* Loads, attaches and pins everything. The maps are left empty, so nobody is confined yet. */
int load_and_pin(struct error *error);
/* Does this kernel accept the programs? Nothing is attached or left behind. */
int try_loading(struct error *error);

bool pins_exist(void);
/* A descriptor for the pinned map. */
int open_pinned_map(const char *name);
int remove_pins(struct error *error);
