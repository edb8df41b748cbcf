// SPDX-License-Identifier: Apache-2.0
/* Looking after the log: taking it over, signing, rotating, packing and retention. */
#pragma once

#include "base/error.h"
#include "base/job.h"

/* The first records of a daemon: what the last one left undone, and the time in between. So
 * many of its events were SAVED, and stay in the ledger's debt for the caller to record. */
void maintenance_begin(u64 saved);
/* Writes what has gathered, and starts a new segment if that fills this one. */
void maintenance_flush(void);
/* Each second. */
void maintenance_tick(void);
int maintenance_checkpoint(const char *reason);
/* Fails while the log cannot be written or signed. */
int maintenance_check(struct error *error);

void maintenance_note_reload(void);
void maintenance_stop(void);

extern const struct job pack_job;
