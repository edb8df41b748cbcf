// SPDX-License-Identifier: Apache-2.0
/* Writing the chain. Records gather in memory until log_flush(). */
#pragma once

#include "audit/segments.h"

#define SEGMENT_BYTES (64U << 20)
/* While the disk refuses them, this much is kept. More is counted, and stated in a gap record. */
#define MAX_UNWRITTEN_BYTES (16U << 20)

struct log {
    int dir, fd;
    gid_t group;
    struct link next;
    u64 segment_bytes;
    struct buf unwritten;
    size_t record_start;
    u64 dropped;
    bool unsynced;
    int failure; /* of the last flush */
};

/* Continues the chain that is in FOLDER. GROUP may read the log; -1 is none. */
int log_open(struct log *log, const char *folder, gid_t group, struct error *error);
void log_done(struct log *log);

/* Starts a record. Append its other members to the result, each after a comma. */
struct buf *log_begin(struct log *log, const char *type, u64 wall_ns);
/* Ends it. EVENTS is how many it stands for, should it be dropped. Its line is valid until the next
 * call, and has no text if it was dropped. */
struct line log_end(struct log *log, u64 events);

/* With DURABLE, the records then survive a power loss. */
int log_flush(struct log *log, bool durable);

/* ,"KEY":VALUE */
void put_text_member(struct buf *out, const char *key, const char *text);
void put_number_member(struct buf *out, const char *key, u64 number);
void put_raw_member(struct buf *out, const char *key, const char *json);
