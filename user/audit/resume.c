// SPDX-License-Identifier: Apache-2.0
/* Taking a log up where the last writer left it, however that ended. */
#include "audit/log.h"

#include "audit/checkpoint.h"
#include "base/file.h"

static void take_last(struct log *log, const struct line *line, struct buf *last)
{
    struct link link;

    last->size = 0;
    buf_put(last, line->text, line->size);
    /* A damaged line still takes a place in the chain, where `log verify` will find it. */
    log->next.seq = parse_link(line, &link) ? link.seq + 1 : log->next.seq + 1;
}

static int read_to_end(struct log *log, struct reader *reader, struct buf *last,
                       struct error *error)
{
    struct line line;
    int r;

    while ((r = reader_next(reader, &line, error)) > 0) {
        const bool in_open_segment = streq(line.segment, log->segment);

        if (in_open_segment && line.unfinished && !is_json(&line)) {
            buf_put(&log->past.torn, line.text, line.size);
            continue;
        }
        take_last(log, &line, last);
        if (in_open_segment)
            log->segment_bytes = line.offset + line.size + !line.unfinished;
        if (in_open_segment && line.unfinished)
            buf_putc(&log->unwritten, '\n');
    }
    return r;
}

static int find_end(struct log *log, const char *folder, struct error *error)
{
    CLEANUP(reader_done) struct reader reader = {};
    auto_buf struct buf last = {};
    int r = reader_open(&reader, folder, error);
    const size_t count = reader.segment_count;

    if (count && ends_with(reader.segments[count - 1]->d_name, SEGMENT_SUFFIX))
        (void)snprintf(log->segment, sizeof(log->segment), "%s",
                       reader.segments[count - 1]->d_name);
    /* The last segment may not hold a whole record yet. */
    for (size_t back = 1; back <= 2 && back <= count && log->next.seq == 1 && r >= 0; back++) {
        reader_select(&reader, count - back, count - back + 1);
        r = read_to_end(log, &reader, &last, error);
    }
    if (r < 0)
        return r;
    if (!log->segment[0])
        log_name_segment(log);
    log->segment_seq = strtoull(log->segment, NULL, 10);
    if (log->next.seq == 1)
        return 0;

    const struct line line = {.text = buf_text(&last), .size = last.size};
    (void)snprintf(log->past.time, sizeof(log->past.time), "%s", record_time(&line) ?: "");
    log->past.closed = looks_like_checkpoint(&line) && strstr(line.text, "\"reason\":\"shutdown\"");
    if (last.failed || log->past.torn.failed ||
        sha256_hex(last.data, last.size, log->next.prev) < 0)
        return fail(error, -ENOMEM, "cannot digest the last record: %m");
    return 0;
}

static int find_key(struct log *log, const char *folder, const char *key_folder,
                    struct error *error)
{
    auto_buf struct buf text = {};
    struct checkpoint last = {};
    int r = find_last_checkpoint(folder, &text, error);

    if (r < 0 || (r = signer_open(&log->signer, key_folder, error)) < 0)
        return r;

    const int known =
        read_checkpoint(&(struct line){.text = buf_text(&text), .size = text.size}, &last);
    if (known == -EPROTO)
        return fail(error, known,
                    "the log in %s was written by a later agbpf; upgrade, or move the log away",
                    folder);
    log->signed_seq = last.link.seq;
    /* The writer died between the checkpoint and the erasing of its key. */
    if (same_key(&last.key, &log->signer.key))
        signer_advance(&log->signer);
    log->past.key_lost = known == 0 && !same_key(&last.next, &log->signer.key);
    if (!text.size || log->past.key_lost) {
        log->new_key_seq = log->next.seq;
        signer_renew(&log->signer);
    }
    return 0;
}

int log_open(struct log *log, const char *folder, const char *key_folder, gid_t group,
             struct error *error)
{
    *log = (struct log){.dir = open_made_directory(folder, 0750),
                        .fd = -EBADF,
                        .group = group,
                        .next = FIRST_LINK,
                        .signer.dir = -EBADF};
    if (log->dir < 0)
        return fail(error, log->dir, "cannot make the log folder %s: %m", folder);
    (void)!fchown(log->dir, -1, group);
    return find_end(log, folder, error) ?: find_key(log, folder, key_folder, error);
}
