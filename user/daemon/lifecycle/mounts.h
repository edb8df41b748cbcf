// SPDX-License-Identifier: Apache-2.0
/* Watching for a mount on which calls can wait only with the help of one more program. */
#pragma once

#include "base/error.h"

int mounts_watch(struct error *error);
