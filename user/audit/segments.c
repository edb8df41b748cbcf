// SPDX-License-Identifier: Apache-2.0
#include "audit/segments.h"

#include "base/text.h"

#include <ctype.h>
#include <fcntl.h>

#define BLOCK_BYTES (256U << 10)
#define BEFORE_SEQ "{\"seq\":"
#define BEFORE_PREV ",\"prev\":\""
#define AFTER_PREV "\","

static int is_segment(const struct dirent *entry)
{
    return ends_with(entry->d_name, SEGMENT_SUFFIX);
}

static int by_bytes(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

int reader_open(struct reader *reader, const char *folder, struct error *error)
{
    *reader = (struct reader){.folder = folder, .fd = -EBADF};

    const int count = or_errno(scandir(folder, &reader->segments, is_segment, by_bytes));
    if (count < 0)
        return fail(error, count, "cannot read the log in %s: %m%s", folder,
                    count == -EACCES ? "; that needs root or the group agbpf-audit" : "");
    reader->segment_count = count;
    return 0;
}

void reader_done(struct reader *reader)
{
    if (!reader->folder)
        return;
    for (size_t i = 0; i < reader->segment_count; i++)
        free(reader->segments[i]);
    free((void *)reader->segments);
    close_fd(&reader->fd);
    buf_done(&reader->block);
}

void reader_skip_to(struct reader *reader, u64 seq)
{
    for (size_t i = 1; i < reader->segment_count; i++) {
        const u64 first = strtoull(reader->segments[i]->d_name, NULL, 10);

        if (first && first - 1 <= seq)
            reader->next_segment = i;
    }
}

static const char *segment_name(const struct reader *reader)
{
    return reader->segments[reader->next_segment - 1]->d_name;
}

static int open_next_segment(struct reader *reader)
{
    auto_buf struct buf path = {};

    reader->next_segment++;
    reader->line_number = 0;
    buf_printf(&path, "%s/%s", reader->folder, segment_name(reader));
    reader->fd = open(buf_text(&path), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return or_errno(reader->fd);
}

/* Returns how many bytes were added. */
static int read_block(struct reader *reader)
{
    buf_drop(&reader->block, TAKE(reader->taken, 0));
    if (reader->block.size > MAX_RECORD_BYTES)
        return -EFBIG;

    char *room = buf_reserve(&reader->block, BLOCK_BYTES);
    const int size = room ? or_errno(read(reader->fd, room, BLOCK_BYTES)) : -ENOMEM;
    if (size > 0)
        reader->block.size += size;
    else
        close_fd(&reader->fd);
    return size;
}

static int take_line(struct reader *reader, size_t size, bool unfinished, struct line *ret)
{
    *ret = (struct line){reader->block.data + reader->taken, size, segment_name(reader),
                         ++reader->line_number, unfinished};
    reader->taken += size + !unfinished;
    return 1;
}

int reader_next(struct reader *reader, struct line *ret, struct error *error)
{
    for (size_t searched = 0;;) {
        const size_t left = reader->block.size - reader->taken;
        const char *start = left ? reader->block.data + reader->taken : "";
        const char *end = memchr(start + searched, '\n', left - searched);

        if (end || (left && reader->fd < 0))
            return take_line(reader, end ? (size_t)(end - start) : left, !end, ret);
        if (reader->fd < 0 && reader->next_segment == reader->segment_count)
            return 0;
        searched = left;

        const int r = reader->fd < 0 ? open_next_segment(reader) : read_block(reader);
        if (r == -EFBIG)
            return fail(error, r, "%s/%s has a line over the limit of %u MiB", reader->folder,
                        segment_name(reader), MAX_RECORD_BYTES >> 20);
        if (r < 0)
            return fail(error, r, "cannot read %s/%s: %m", reader->folder, segment_name(reader));
    }
}

void put_link(struct buf *out, const struct link *link)
{
    buf_puts(out, BEFORE_SEQ);
    buf_put_number(out, link->seq);
    buf_puts(out, BEFORE_PREV);
    buf_put(out, link->prev, SHA256_HEX);
    buf_puts(out, AFTER_PREV);
}

static bool skip_text(const char **at, const char *end, const char *text)
{
    const size_t size = strlen(text);

    if ((size_t)(end - *at) < size || memcmp(*at, text, size) != 0)
        return false;
    *at += size;
    return true;
}

bool parse_link(const struct line *line, struct link *ret)
{
    const char *at = line->text, *end = at + line->size;
    struct link link = {};

    if (!skip_text(&at, end, BEFORE_SEQ) || at == end || *at == '0')
        return false;
    for (int digits = 0; digits < 19 && at < end && isdigit((u8)*at); digits++)
        link.seq = link.seq * 10 + (*at++ - '0');
    if (!link.seq || !skip_text(&at, end, BEFORE_PREV) || end - at < SHA256_HEX)
        return false;
    memcpy(link.prev, at, SHA256_HEX);
    at += SHA256_HEX;
    if (!skip_text(&at, end, AFTER_PREV) || end[-1] != '}')
        return false;
    *ret = link;
    return true;
}
