// SPDX-License-Identifier: Apache-2.0
/* Writing records, and passing them to readers. */
#pragma once

#include "base/error.h"
#include "base/json.h"

struct buf *record_begin(const char *type, u64 boot_time_ns);
/* OWNER may read it, besides the auditors. Returns the bytes recorded. */
size_t record_finish(uid_t owner, u64 events);
/* Writes them, and frees their events. A failure is left in the log's `failure`. */
void records_flush(bool durable);

void record_daemon(const char *event, const char *reason);
/* Also on stderr. */
void record_error(const struct error *error);
/* Likewise, of what error_format() makes of these. */
#define record_failure(code, ...)                   \
    do {                                            \
        struct error failure_;                      \
        error_format(&failure_, code, __VA_ARGS__); \
        record_error(&failure_);                    \
    } while (0)
