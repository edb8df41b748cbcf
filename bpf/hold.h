// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* Making a call wait for a person. */
#pragma once

#include "work.h"

/* For a call whose verdict is `ask`: 0 if it has been approved, -ERESTARTNOINTR if it now waits,
 * or -EACCES. The event's flags and reason say which and why. */
int hold(struct work *work);
