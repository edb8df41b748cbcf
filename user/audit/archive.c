// SPDX-License-Identifier: Apache-2.0
#include "audit/archive.h"

#include "audit/checkpoint.h"
#include "base/file.h"

#include <fcntl.h>
#include <isa-l/igzip_lib.h>
#include <sys/stat.h>

#define UNFINISHED ".packing"
#define BOUNDED_FILE "bounded-from"
#define PACKED_AT_ONCE (256U << 10)

/* On records, ISA-L's first level takes a seventh of the work of zlib's, and packs them smaller. */
struct packer {
    struct isal_zstream stream;
    u8 tables[ISAL_DEF_LVL1_DEFAULT], output[PACKED_AT_ONCE];
};

/* Of the packed form of a segment, in FOLDER. */
static const char *packed_name(struct buf *out, const char *folder, const char *segment)
{
    buf_printf(out, "%s/%s%s", folder, segment, ends_with(segment, PACKED_SUFFIX) ? "" : ".gz");
    return buf_text(out);
}

/* Empties LINES. */
static int write_packed(struct packer *packer, struct buf *lines, bool is_last, int fd)
{
    struct isal_zstream *stream = &packer->stream;
    int r = buf_result(lines);

    stream->next_in = (u8 *)lines->data;
    stream->avail_in = EXCHANGE(lines->size, 0);
    stream->end_of_stream = is_last;
    while (r == 0 && (is_last ? stream->internal_state.state != ZSTATE_END : stream->avail_in)) {
        stream->next_out = packer->output;
        stream->avail_out = sizeof(packer->output);
        r = isal_deflate(stream) == COMP_OK
                ? write_all(fd, packer->output, stream->next_out - packer->output)
                : -EIO;
    }
    return r;
}

static int copy_lines(struct reader *reader, int fd, bool only_checkpoints, struct error *error)
{
    auto_free struct packer *packer = calloc(1, sizeof(*packer));
    auto_buf struct buf lines = {};
    struct line line;
    int r = 0;

    if (!packer || !buf_reserve(&lines, PACKED_AT_ONCE))
        return fail(error, -ENOMEM, "cannot pack a segment: %m");
    isal_deflate_init(&packer->stream);
    packer->stream.gzip_flag = IGZIP_GZIP;
    packer->stream.level = 1;
    packer->stream.level_buf = packer->tables;
    packer->stream.level_buf_size = sizeof(packer->tables);
    for (int more = 1; more && r == 0;) {
        if ((more = reader_next(reader, &line, error)) < 0)
            return more;
        if (more && (!only_checkpoints || looks_like_checkpoint(&line)))
            buf_put(&lines, line.text, line.size + !line.unfinished);
        if (!more || lines.size >= PACKED_AT_ONCE)
            r = write_packed(packer, &lines, !more, fd);
    }
    return r < 0 ? fail(error, r, "cannot pack a segment: %m") : 0;
}

/* Into FOLDER, which is relative to DIR. It keeps the segment's time, which retention goes by. */
static int pack_segment(struct reader *reader, size_t index, int dir, const char *folder,
                        gid_t group, struct error *error)
{
    const char *segment = reader->segments[index]->d_name;
    auto_close int target = openat(dir, folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    auto_buf struct buf name = {};
    struct stat status;

    (void)unlinkat(target, UNFINISHED, 0);

    auto_close int fd = create_shared_file(target, UNFINISHED, O_WRONLY | O_EXCL, group);
    if (fd < 0 || fstatat(dir, segment, &status, 0) < 0)
        return fail(error, negative_errno(), "cannot pack %s: %m", segment);
    reader_select(reader, index, index + 1);

    int r = copy_lines(reader, fd, streq(folder, CHECKPOINTS_FOLDER), error);
    if (r == 0 &&
        (futimens(fd, (struct timespec[]){status.st_atim, status.st_mtim}) < 0 || fsync(fd) < 0 ||
         renameat(target, UNFINISHED, target, packed_name(&name, ".", segment)) < 0 ||
         fsync(target) < 0))
        r = fail(error, negative_errno(), "cannot pack %s: %m", segment);
    (void)unlinkat(target, UNFINISHED, 0);
    return r;
}

static bool is_archived(int dir, const char *segment)
{
    auto_buf struct buf name = {};

    return faccessat(dir, packed_name(&name, CHECKPOINTS_FOLDER, segment), F_OK, 0) == 0;
}

int archive_segments(const char *folder, gid_t group, bool pack, struct error *error)
{
    CLEANUP(reader_done) struct reader reader = {};
    auto_close int dir = open_directory(folder);
    int r = reader_open(&reader, folder, error);

    if (reader.segment_count > 1 && mkdirat(dir, CHECKPOINTS_FOLDER, 0750) == 0)
        (void)!fchownat(dir, CHECKPOINTS_FOLDER, -1, group, 0);
    for (size_t i = 0; i + 1 < reader.segment_count && r == 0; i++) {
        const char *segment = reader.segments[i]->d_name;

        if (!is_archived(dir, segment))
            r = pack_segment(&reader, i, dir, CHECKPOINTS_FOLDER, group, error);
        if (r == 0 && pack && ends_with(segment, SEGMENT_SUFFIX) &&
            (r = pack_segment(&reader, i, dir, ".", group, error)) == 0)
            (void)unlinkat(dir, segment, 0);
    }
    return r;
}

/* With the checkpoints at hand, that folder is a log that can be shown and verified. */
static int open_earlier(const struct log *log)
{
    if (mkdirat(log->dir, EARLIER_FOLDER, 0750) == 0)
        (void)!fchownat(log->dir, EARLIER_FOLDER, -1, log->group, 0);
    (void)!symlinkat("../" CHECKPOINTS_FOLDER, log->dir, EARLIER_FOLDER "/" CHECKPOINTS_FOLDER);
    return or_errno(openat(log->dir, EARLIER_FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

static int remove_segment(struct log *log, const struct reader *reader, size_t index,
                          const char *limit, u64 size, bool moves)
{
    const char *segment = reader->segments[index]->d_name;
    auto_close int earlier = moves ? open_earlier(log) : -EBADF;
    auto_buf struct buf members = {}, twin = {};

    buf_printf(&members,
               ",\"removed\":{\"from\":%llu,\"to\":%llu,\"bytes\":%llu,\"limit\":\"%s\"%s}",
               segment_first_seq(reader, index), segment_first_seq(reader, index + 1) - 1, size,
               limit, moves ? ",\"moved_to\":\"" EARLIER_FOLDER "\"" : "");

    int r = moves && earlier < 0 ? earlier : buf_result(&members);
    r = r ?: log_checkpoint(log, "retention", buf_text(&members));
    if (r == 0 && moves)
        r = or_errno(renameat2(log->dir, segment, earlier, segment, RENAME_NOREPLACE)
                         ?: fsync(earlier));
    if (r < 0)
        return r;
    (void)unlinkat(log->dir, segment, 0);
    return unlinkat(log->dir, packed_name(&twin, ".", segment), 0) < 0 && errno != ENOENT
               ? negative_errno()
               : 0;
}

static u64 measure(int dir, const struct reader *reader, size_t end, u64 first_seq, u64 since_ns)
{
    struct stat status;
    u64 total = 0;

    for (size_t i = 0; i < end; i++)
        if (segment_first_seq(reader, i) >= first_seq &&
            fstatat(dir, reader->segments[i]->d_name, &status, 0) == 0 &&
            status.st_mtime * NSEC_PER_SEC >= since_ns)
            total += status.st_size;
    return total;
}

int remove_expired_segments(struct log *log, const char *folder, const struct retention *limits,
                            struct error *error)
{
    CLEANUP(reader_done) struct reader reader = {};
    int r = reader_open(&reader, folder, error);
    u64 total = measure(log->dir, &reader, reader.segment_count, limits->spared_before, 0);
    struct stat status;

    for (size_t i = 0; i + 1 < reader.segment_count && r == 0; i++) {
        const char *segment = reader.segments[i]->d_name;

        if (fstatat(log->dir, segment, &status, 0) < 0 || !is_archived(log->dir, segment))
            break;

        const bool spared = segment_first_seq(&reader, i) < limits->spared_before,
                   too_much = limits->max_bytes && total > limits->max_bytes,
                   too_old = limits->max_age_ns &&
                             status.st_mtime * NSEC_PER_SEC + limits->max_age_ns < wall_ns();
        if (!too_much && !too_old)
            break;
        total -= spared ? 0 : status.st_size;
        r = remove_segment(log, &reader, i, too_old ? "maxAge" : "maxSize", status.st_size,
                           spared && !too_old);
        if (r < 0)
            return fail(error, r, "retention cannot remove %s: %m", segment);
    }
    return r;
}

int measure_closed_segments(const char *folder, u64 first_seq, u64 since_ns, u64 *ret)
{
    CLEANUP(reader_done) struct reader reader = {};
    auto_close int dir = open_directory(folder);
    const int r = dir < 0 ? dir : reader_open(&reader, folder, &(struct error){});

    if (r == 0)
        *ret = measure(dir, &reader, (reader.segment_count ?: 1) - 1, first_seq, since_ns);
    return r;
}

/* A note that is lost or damaged is made anew, which only spares more. */
u64 first_bounded_seq(const struct log *log)
{
    auto_close int fd = create_shared_file(log->dir, BOUNDED_FILE, O_RDWR, log->group);
    auto_buf struct buf text = {};
    const u64 noted = read_fd(fd, 32, &text) == 0 && ends_with(buf_text(&text), "\n")
                          ? strtoull(text.data, NULL, 10)
                          : 0;

    if (noted && noted <= log->next.seq)
        return noted;
    if (ftruncate(fd, 0) == 0 && lseek(fd, 0, SEEK_SET) == 0 &&
        dprintf(fd, "%llu\n", log->next.seq) > 0)
        (void)fsync(fd);
    return log->next.seq;
}
