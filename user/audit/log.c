// SPDX-License-Identifier: Apache-2.0
#include "audit/log.h"

#include "audit/checkpoint.h"
#include "base/file.h"
#include "base/time.h"

#include <fcntl.h>

struct buf *log_begin(struct log *log, const char *type, u64 time_ns)
{
    struct buf *out = &log->unwritten;

    log->record_start = out->size;
    put_link(out, &log->next);
    buf_puts(out, "\"time\":\"");
    put_time(out, time_ns);
    buf_putc(out, '"');
    put_word_member(out, "type", type);
    return out;
}

struct line log_end(struct log *log, u64 events)
{
    struct buf *out = &log->unwritten;

    buf_puts(out, "}\n");
    if (!out->failed && log->record_start < MAX_UNWRITTEN_BYTES) {
        const struct line line = {.text = out->data + log->record_start,
                                  .size = out->size - log->record_start - 1};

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

static void end_own_record(struct log *log, u64 events)
{
    const struct line line = log_end(log, events);

    if (line.text && log->observe)
        log->observe(log->observer, &line);
}

void log_mend(struct log *log, u64 lost)
{
    auto_buf struct buf torn = EXCHANGE(log->past.torn, (struct buf){});

    if (!torn.size)
        return;

    struct buf *out = log_begin(log, "gap", wall_ns());
    put_text_member(out, "reason", "torn-record");
    put_number_member(out, "count", lost);
    put_raw_member(out, "fragment", "");
    put_json_bytes(out, torn.data, torn.size);
    end_own_record(log, lost);
}

/* What lies beyond `segment_bytes` is a torn record. */
static int open_segment(struct log *log)
{
    auto_close int fd = create_shared_file(log->dir, log->segment, O_RDWR, log->group);

    if (fd < 0)
        return fd;
    if (ftruncate(fd, (off_t)log->segment_bytes) < 0 || fsync(log->dir) < 0)
        return negative_errno();
    log->fd = TAKE_FD(fd);
    return 0;
}

/* After a short write the rest stays first in line, so no record is ever left torn. */
static int write_unwritten(struct log *log)
{
    while (log->unwritten.size) {
        const ssize_t size =
            pwrite(log->fd, log->unwritten.data, log->unwritten.size, (off_t)log->segment_bytes);

        if (size < 0)
            return negative_errno();
        buf_drop(&log->unwritten, size);
        log->segment_bytes += size;
    }
    if (log->unwritten.capacity > MAX_UNWRITTEN_BYTES / 4)
        buf_done(&log->unwritten);
    return 0;
}

/* The kernel takes pages that it failed to write for clean, so a second sync would succeed without
 * them. They are taken back from its cache, to be written again after a truncation: ext4 would
 * go on reading their old blocks as zeros. */
static int sync_segment(struct log *log)
{
    const size_t size = log->segment_bytes - log->synced_bytes;
    const int r = size ? or_errno(fdatasync(log->fd)) : 0;
    auto_buf struct buf again = {};
    char *room = r < 0 ? buf_reserve(&again, size) : NULL;

    if (room && pread(log->fd, room, size, (off_t)log->synced_bytes) == (ssize_t)size) {
        again.size = size;
        log->unwritten = EXCHANGE(again, log->unwritten);
        log->segment_bytes = log->synced_bytes;
        close_fd(&log->fd);
    }
    if (r == 0)
        log->synced_bytes = log->segment_bytes;
    return r;
}

int log_flush(struct log *log, bool durable)
{
    int r = (log->fd < 0 ? open_segment(log) : 0) ?: write_unwritten(log);

    /* Only a sync can show that a failure is over. */
    if (r < 0 || !(durable || log->failure))
        return log->failure = r;
    r = sync_segment(log);
    /* A key is erased only once the checkpoint that names the next is safe. */
    if (r == 0 && log->signer.unsaved)
        log->key_failure = signer_save(&log->signer);
    return log->failure = r;
}

/* A key that replaces a lost one gets a file of its own, for the auditor to accept or not. */
static int publish_key(struct log *log)
{
    auto_buf struct buf name = {}, text = {};

    buf_printf(&name, log->past.key_lost ? "log.%llu.pub" : PUBLIC_KEY_FILE, log->new_key_seq);
    put_key_pem(&text, &log->signer.key);

    auto_close int fd =
        create_shared_file(log->dir, buf_text(&name), O_WRONLY | O_TRUNC, log->group);
    const int r = fd < 0 ? fd : buf_result(&text) ?: write_all(fd, text.data, text.size) ?: or_errno(fsync(fd));
    if (r == 0)
        log->new_key_seq = 0;
    return r;
}

int log_checkpoint(struct log *log, const char *reason, const char *members)
{
    int r = log->failure || log->signer.unsaved ? log_flush(log, true) : log_flush(log, false);

    if (r < 0 || (r = log->key_failure) < 0 || (r = log->new_key_seq ? publish_key(log) : 0) < 0)
        return r;

    const u64 seq = log->next.seq;
    struct buf *out = log_begin(log, "checkpoint", wall_ns());
    put_number_member(out, "version", CHECKPOINT_VERSION);
    put_text_member(out, "reason", reason);
    buf_puts(out, members);
    sign_checkpoint(out, log->record_start, &log->signer);
    end_own_record(log, 0);
    if (log->next.seq == seq)
        return -ENOMEM;
    log->signed_seq = seq;
    signer_advance(&log->signer);
    return log_flush(log, true);
}

int log_rotate(struct log *log)
{
    const int r = log_checkpoint(log, "rotation", "");

    if (r < 0)
        return r;
    close_fd(&log->fd);
    log_name_segment(log);
    log->segment_bytes = log->synced_bytes = 0;
    return log_flush(log, false);
}

bool log_is_unlinked(const struct log *log)
{
    struct stat status;

    return fstat(log->fd, &status) == 0 && status.st_nlink == 0;
}

void log_done(struct log *log)
{
    close_fd(&log->fd);
    close_fd(&log->dir);
    signer_done(&log->signer);
    buf_done(&log->unwritten);
    buf_done(&log->past.torn);
}
