// SPDX-License-Identifier: Apache-2.0
/* Reading the log's files. Each is named after its first record, so their names sort in order. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/sha256.h"

#define SEGMENT_SUFFIX ".jsonl"
/* The longest record holds a whole policy, with every byte escaped. */
#define MAX_RECORD_BYTES (128U << 20)

struct line {
    const char *text; /* without its newline; valid until the next read */
    size_t size;
    const char *segment;
    u64 number;      /* within the segment, from 1 */
    bool unfinished; /* its segment ends before a newline */
};

/* All the segments as one. It holds a single line and a block in memory. */
struct reader {
    const char *folder;
    struct dirent **segments;
    size_t segment_count;
    size_t next_segment;
    int fd;
    struct buf block;
    size_t taken;
    u64 line_number;
};

int reader_open(struct reader *reader, const char *folder, struct error *error);
void reader_done(struct reader *reader);
/* Skips the segments that end at or before record SEQ. */
void reader_skip_to(struct reader *reader, u64 seq);
/* Returns 1, or 0 at the end. */
int reader_next(struct reader *reader, struct line *ret, struct error *error);

/* What every record begins with. */
struct link {
    u64 seq;
    char prev[SHA256_HEX + 1];
};

#define FIRST_LINK \
    ((struct link){1, "0000000000000000000000000000000000000000000000000000000000000000"})

void put_link(struct buf *out, const struct link *link);
bool parse_link(const struct line *line, struct link *ret);
