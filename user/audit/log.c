// SPDX-License-Identifier: Apache-2.0
#include "audit/log.h"

#include "base/file.h"
#include "base/text.h"
#include "base/time.h"

#include <fcntl.h>

void put_raw_member(struct buf *out, const char *key, const char *json)
{
    buf_puts(out, ",\"");
    buf_puts(out, key);
    buf_puts(out, "\":");
    buf_puts(out, json);
}

void put_text_member(struct buf *out, const char *key, const char *text)
{
    put_raw_member(out, key, "");
    put_json(out, text);
}

void put_number_member(struct buf *out, const char *key, u64 number)
{
    put_raw_member(out, key, "");
    buf_put_number(out, number);
}

struct buf *log_begin(struct log *log, const char *type, u64 wall_ns)
{
    struct buf *out = &log->unwritten;

    log->record_start = out->size;
    put_link(out, &log->next);
    buf_puts(out, "\"time\":\"");
    put_time(out, wall_ns);
    buf_putc(out, '"');
    put_text_member(out, "type", type);
    return out;
}

struct line log_end(struct log *log, u64 events)
{
    struct buf *out = &log->unwritten;

    buf_puts(out, "}\n");
    if (!out->failed && log->record_start < MAX_UNWRITTEN_BYTES) {
        const struct line line = {out->data + log->record_start, out->size - log->record_start - 1,
                                  NULL, 0, false};

        if (sha256_hex(line.text, line.size, log->next.prev) == 0) {
            log->next.seq++;
            return line;
        }
    }
    out->size = log->record_start;
    out->failed = false;
    log->dropped += events;
    return (struct line){};
}

static int open_segment(struct log *log, const char *name)
{
    auto_close int fd =
        openat(log->dir, name, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0640);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0 || (log->fd >= 0 && fdatasync(log->fd) < 0) ||
        fsync(log->dir) < 0)
        return negative_errno();
    if (log->group != (gid_t)-1 && (fchown(fd, -1, log->group) < 0 || fchmod(fd, 0640) < 0))
        return negative_errno();
    close_fd(&log->fd);
    log->fd = TAKE_FD(fd);
    log->segment_bytes = status.st_size;
    return 0;
}

static int start_segment(struct log *log)
{
    char name[32];

    (void)snprintf(name, sizeof(name), "%016llu" SEGMENT_SUFFIX, log->next.seq);
    return open_segment(log, name);
}

/* After a short write the rest stays first in line, so no record is ever left torn. */
static int write_unwritten(struct log *log)
{
    while (log->unwritten.size) {
        const ssize_t size = write(log->fd, log->unwritten.data, log->unwritten.size);

        if (size < 0)
            return negative_errno();
        buf_drop(&log->unwritten, size);
        log->segment_bytes += size;
        log->unsynced = true;
    }
    if (log->unwritten.capacity > MAX_UNWRITTEN_BYTES / 4)
        buf_done(&log->unwritten);
    return 0;
}

int log_flush(struct log *log, bool durable)
{
    int r = write_unwritten(log);

    if (r == 0 && durable && log->unsynced && (r = or_errno(fdatasync(log->fd))) == 0)
        log->unsynced = false;
    /* If this fails, the present segment only grows longer. */
    if (r == 0 && log->segment_bytes >= SEGMENT_BYTES)
        (void)start_segment(log);
    return log->failure = r;
}

/* A damaged line still takes a place in the chain, where `log verify` will find it. */
static int find_end(struct log *log, struct reader *reader, struct buf *torn, struct error *error)
{
    auto_buf struct buf last = {};
    struct line line;
    struct link link;
    int r;

    while ((r = reader_next(reader, &line, error)) > 0) {
        struct buf *kept =
            line.unfinished && reader->next_segment == reader->segment_count ? torn : &last;

        kept->size = 0;
        buf_put(kept, line.text, line.size);
        if (kept == &last)
            log->next.seq = parse_link(&line, &link) ? link.seq + 1 : log->next.seq + 1;
    }
    if (r == 0 && log->next.seq > 1 &&
        (last.failed || torn->failed || sha256_hex(last.data, last.size, log->next.prev) < 0))
        return fail(error, -ENOMEM, "cannot digest the last record: %m");
    return r;
}

/* The bytes of a record that a crash cut short move into a gap record. */
static int mend_torn_record(struct log *log, const struct buf *torn)
{
    if (ftruncate(log->fd, (off_t)(log->segment_bytes -= torn->size)) < 0)
        return negative_errno();

    struct buf *out = log_begin(log, "gap", boot_ns() + wall_offset_ns());
    put_text_member(out, "reason", "torn-record");
    put_number_member(out, "count", 1);
    put_raw_member(out, "fragment", "");
    put_json_bytes(out, torn->data, torn->size);
    (void)log_end(log, 1);
    return log_flush(log, true);
}

static bool segment_is_short(const struct log *log, const struct dirent *segment)
{
    struct stat status;

    return fstatat(log->dir, segment->d_name, &status, 0) < 0 ||
           status.st_size < (off_t)SEGMENT_BYTES / 4;
}

int log_open(struct log *log, const char *folder, gid_t group, struct error *error)
{
    CLEANUP(reader_done) struct reader reader = {};
    auto_buf struct buf torn = {};

    *log = (struct log){open_made_directory(folder, 0750), -EBADF, group, FIRST_LINK, .failure = 0};
    if (log->dir < 0 || (group != (gid_t)-1 && fchown(log->dir, -1, group) < 0))
        return fail(error, log->dir < 0 ? log->dir : negative_errno(),
                    "cannot make the log folder %s: %m", folder);

    int r = reader_open(&reader, folder, error);
    const size_t count = reader.segment_count;
    /* The last segment may not hold a whole record yet. */
    if (count > 1)
        reader.next_segment = count - 1 - segment_is_short(log, reader.segments[count - 1]);
    if (r < 0 || (r = find_end(log, &reader, &torn, error)) < 0)
        return r;
    r = count ? open_segment(log, reader.segments[count - 1]->d_name) : start_segment(log);
    if (r == 0 && torn.size)
        r = mend_torn_record(log, &torn);
    return r < 0 ? fail(error, r, "cannot write the log in %s: %m", folder) : 0;
}

void log_done(struct log *log)
{
    close_fd(&log->fd);
    close_fd(&log->dir);
    buf_done(&log->unwritten);
}
