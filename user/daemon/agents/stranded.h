// SPDX-License-Identifier: Apache-2.0
/* Calls that wait when no daemon is left to answer them. A frozen process cannot find that out. */
#pragma once

#include "base/job.h"
#include "kernel/kernel.h"

extern const struct job release_job;

/* Makes sure of a child that, if the daemon dies, releases the frozen and moves the packet programs
 * to the root. */
void stranded_insure(void);
void stranded_end_insurance(void);

/* These need no daemon, and count each thread's call. */
size_t count_stranded(const struct kernel *kernel);
/* Denies every waiting call and thaws its process. */
size_t release_stranded(const struct kernel *kernel);
