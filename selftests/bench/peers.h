// SPDX-License-Identifier: Apache-2.0
/* The kernel's own path LSMs, with as much of builtin:coding-agent as each can express. */
#pragma once

#include <stdbool.h>

bool landlock_is_available(void);
void enter_landlock(void);

/* Returns false where there is no AppArmor. */
bool load_apparmor_profile(void);
void unload_apparmor_profile(void);
void enter_apparmor(void);
