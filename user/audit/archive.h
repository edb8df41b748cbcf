// SPDX-License-Identifier: Apache-2.0
/* What becomes of closed segments: packing them, and removing the oldest. */
#pragma once

#include "audit/log.h"

#define EARLIER_FOLDER "earlier"

struct retention {
    u64 max_bytes;  /* of all segments; 0 for no limit */
    u64 max_age_ns; /* since a segment's last record; likewise */
    u64 min_age_ns; /* for which a record is recent; see shares.h */
    /* Segments that start before this record do not count towards `max_bytes`. When their turn
     * comes they are moved to EARLIER_FOLDER, and not deleted. */
    u64 spared_before;
};

/* Copies each closed segment's checkpoints aside, and with PACK replaces it by a gzip file. This
 * takes seconds, and may run beside the writer. */
int archive_segments(const char *folder, gid_t group, bool pack, struct error *error);
/* Removes the archived segments that are over a limit, each after a checkpoint that says so. */
int remove_expired_segments(struct log *log, const char *folder, const struct retention *limits,
                            struct error *error);
/* The size of those that start at or after FIRST_SEQ, and end at or after this wall time. */
int measure_closed_segments(const char *folder, u64 first_seq, u64 since_ns, u64 *ret);
/* The first record that a release with a default bound wrote, as noted in the folder. */
u64 first_bounded_seq(const struct log *log);
