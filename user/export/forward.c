// SPDX-License-Identifier: Apache-2.0
#include "export/forward.h"

#include "audit/segments.h"
#include "base/file.h"
#include "base/places.h"
#include "base/proc.h"
#include "base/socket.h"
#include "base/text.h"
#include "export/position.h"
#include "export/senders.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/inotify.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#define BATCH_BYTES (1U << 20)
#define BATCH_NS NSEC_PER_SEC
#define GATHER_US 100000
#define LONGEST_PAUSE_S 30
#define LONGEST_ASKED_PAUSE_S 600
/* By then a batch has shrunk to one record. */
#define SEVERAL_FAILURES 3
#define DOUBT_NS (600 * NSEC_PER_SEC)

struct forwarder {
    struct export export;
    struct export_position position;
    struct bookmark sent; /* ahead of the position while batches are in doubt */
    u64 doubt_until_ns;   /* ~0 while the server closes its connections */
    size_t batch_bytes;
    u64 failures; /* in a row */
    int changes, signals;
    bool stopping;
};

struct batch {
    const struct forwarder *forwarder;
    pid_t sender;
    int channel; /* records one way, and a receipt the other */
    struct bookmark sent;
    size_t bytes;
    u64 deadline_ns;
    bool broken;
};

static _Noreturn void become_sender(const struct forwarder *forwarder, int channel, pid_t parent)
{
    const struct parcel parcel = {&forwarder->export, stdin,
                                  forwarder->failures >= SEVERAL_FAILURES};
    struct receipt receipt = {.error = {"the sender cannot be confined, or memory ran out"}};

    if (dup2(channel, STDIN_FILENO) < 0)
        _exit(EXIT_UNABLE);
    closefrom(STDERR_FILENO + 1);

    const int r = confine(MAY_READ_SYSTEM | MAY_CONNECT) ?: die_with_parent(parent)
                      ?: (parcel.export->url ? send_to_collector : send_to_syslog)(&parcel, &receipt);
    _exit(write_all(STDIN_FILENO, &receipt, sizeof(receipt)) < 0 || r < 0 ? EXIT_UNABLE : 0);
}

static int start_sender(struct batch *batch)
{
    const pid_t parent = getpid();
    auto_close int theirs = -EBADF;

    if (open_pair(&batch->channel, &theirs) < 0)
        return negative_errno();
    batch->deadline_ns = boot_ns() + BATCH_NS;
    if ((batch->sender = fork()) == 0)
        become_sender(batch->forwarder, theirs, parent);
    return batch->sender < 0 ? negative_errno() : 0;
}

/* A line that is no record gives no position, so it would be sent again at each look. It waits in
 * STRAYS for the next record. */
static void add_line(struct batch *batch, const struct line *line, struct buf *strays)
{
    struct link link;

    if (!parse_link(line, &link)) {
        buf_put(strays, line->text, line->size + 1);
        return;
    }
    batch->broken = (!batch->sender && start_sender(batch) < 0) || strays->failed ||
                    write_all(batch->channel, strays->data, strays->size) < 0 ||
                    write_all(batch->channel, line->text, line->size + 1) < 0 ||
                    sha256_hex(line->text, line->size, batch->sent.digest) < 0;
    batch->bytes += EXCHANGE(strays->size, 0) + line->size;
    batch->sent.seq = link.seq;
    batch->sent.offset = line->offset;
}

static bool reads_past(struct reader *reader, size_t segment, const struct bookmark *bookmark)
{
    char digest[SHA256_HEX + 1];
    struct line line;

    reader_select(reader, segment, reader->segment_count);
    reader->skip_bytes = bookmark->offset;
    return reader_next(reader, &line, &(struct error){}) > 0 &&
           sha256_hex(line.text, line.size, digest) == 0 && streq(digest, bookmark->digest);
}

/* A damaged seq points to the wrong segment. If the record is in none, retention has removed it or
 * the log is another one. Either way, all that is there now is new. */
static void seek_past(struct reader *reader, const struct bookmark *bookmark)
{
    reader_skip_to(reader, bookmark->seq - 1);
    if (bookmark->digest[0] && reads_past(reader, reader->next_segment, bookmark))
        return;
    for (size_t i = 0; bookmark->digest[0] && i < reader->segment_count; i++)
        if (reads_past(reader, i, bookmark))
            return;
    reader->skip_bytes = 0;
    reader_select(reader, 0, reader->segment_count);
}

static bool is_full(const struct batch *batch)
{
    return batch->broken || batch->bytes > batch->forwarder->batch_bytes;
}

static void skip_damaged_segment(struct reader *reader, struct buf *strays)
{
    buf_puts(strays, "{\"type\":\"gap\",\"reason\":\"damaged-segment\",\"name\":");
    put_json(strays, reader->segments[reader->next_segment - 1]->d_name);
    buf_puts(strays, "}\n");
    reader_select(reader, reader->next_segment, reader->segment_count);
}

static int add_new_records(struct batch *batch, struct error *error)
{
    CLEANUP(reader_done) struct reader reader = {};
    auto_buf struct buf strays = {};
    int r = reader_open(&reader, place(PLACE_LOG), error);
    struct line line;

    if (r < 0)
        return r;
    seek_past(&reader, &batch->sent);
    while (!is_full(batch) && (r = reader_next(&reader, &line, error)) != 0) {
        if (r == -EBADMSG || r == -EFBIG)
            skip_damaged_segment(&reader, &strays);
        else if (r < 0)
            return r;
        else if (!line.unfinished)
            add_line(batch, &line, &strays);
    }
    return 0;
}

/* Until the log changes, if CHANGES is given; or that boot time; or SIGTERM. */
static void wait_for(struct forwarder *forwarder, int changes, u64 deadline_ns)
{
    struct pollfd sources[] = {{forwarder->signals, POLLIN, 0}, {changes, POLLIN, 0}};
    const u64 now = boot_ns();
    char events[4096];

    (void)poll(sources, COUNT_OF(sources),
               deadline_ns > now ? (int)((deadline_ns - now) / 1000000) + 1 : 0);
    forwarder->stopping |= sources[0].revents != 0;
    if (sources[1].revents)
        (void)usleep(GATHER_US);
    while (read(changes, events, sizeof(events)) > 0) {
    }
}

static int end_batch(struct batch *batch, struct receipt *ret)
{
    auto_close int channel = batch->channel;

    (void)shutdown(channel, SHUT_WR);

    const bool ended_well = batch->sender > 0 && wait_for_child(batch->sender) == 0;
    if (recv(channel, ret, sizeof(*ret), MSG_DONTWAIT) != sizeof(*ret))
        return fail(&ret->error, -EIO, "the sender could not start, or died");
    ret->refusal[sizeof(ret->refusal) - 1] = ret->error.text[sizeof(ret->error.text) - 1] = '\0';
    return ended_well && !batch->broken ? 0 : -EIO;
}

/* A position must not be ahead of what a power loss leaves of the log. */
static void sync_log(void)
{
    CLEANUP(reader_done) struct reader reader = {};
    auto_close int dir = open_directory(place(PLACE_LOG));

    if (reader_open(&reader, place(PLACE_LOG), &(struct error){}) < 0 || !reader.segment_count)
        return;

    auto_close int fd =
        openat(dir, reader.segments[reader.segment_count - 1]->d_name, O_RDONLY | O_CLOEXEC);
    (void)fdatasync(fd);
}

/*
 * Some syslog servers never close a connection, and what their host acknowledges has to count. But
 * one that used to close may be stuck, with our batches unread. So for a while the export goes on
 * and its position does not, and those batches are sent again if the server fails or recovers.
 */
static void move_on(struct forwarder *forwarder, const struct batch *batch, bool unclosed)
{
    struct bookmark *confirmed = &forwarder->position.confirmed;

    if (!unclosed && forwarder->sent.seq != confirmed->seq) {
        forwarder->sent = *confirmed;
        forwarder->doubt_until_ns = 0;
        return;
    }
    if (!unclosed || forwarder->doubt_until_ns == ~0ULL)
        forwarder->doubt_until_ns = unclosed ? boot_ns() + DOUBT_NS : ~0ULL;
    forwarder->sent = batch->sent;
    if (!unclosed || boot_ns() > forwarder->doubt_until_ns) {
        sync_log();
        *confirmed = batch->sent;
    }
}

/* Returns 1 if a batch was delivered. */
static int forward_batch(struct forwarder *forwarder, struct receipt *receipt)
{
    struct batch batch = {forwarder, .channel = -EBADF, .sent = forwarder->sent};
    struct error unreadable;
    int r;

    while ((r = add_new_records(&batch, &unreadable)) == 0 && !is_full(&batch) &&
           !forwarder->stopping && (!batch.sender || boot_ns() < batch.deadline_ns))
        wait_for(forwarder, forwarder->changes,
                 batch.sender ? batch.deadline_ns : boot_ns() + 60 * NSEC_PER_SEC);
    if ((batch.sender || batch.broken) && end_batch(&batch, receipt) < 0)
        return -EIO;
    if (batch.sender)
        move_on(forwarder, &batch, receipt->unclosed);
    return r < 0 ? fail(&receipt->error, r, "%s", unreadable.text) : batch.sender > 0;
}

/* A collector may fail because a batch is too much for it, so that shrinks; but less
 * readily for one that wants fewer requests. Returns the seconds to wait. */
static u64 note_failure(struct forwarder *forwarder, const struct receipt *receipt)
{
    const u64 own_s = ++forwarder->failures < 5 ? (1U << forwarder->failures) - 1 : LONGEST_PAUSE_S;

    forwarder->sent = forwarder->position.confirmed;
    if (!receipt->busy || own_s == LONGEST_PAUSE_S)
        forwarder->batch_bytes /= 16;
    (void)snprintf(forwarder->position.problem, sizeof(forwarder->position.problem), "%.255s",
                   receipt->error.text);
    return MAX(own_s, MIN(receipt->retry_after_s, LONGEST_ASKED_PAUSE_S));
}

static void note_delivery(struct forwarder *forwarder, const struct receipt *receipt)
{
    struct export_position *position = &forwarder->position;

    forwarder->failures = 0;
    forwarder->batch_bytes = MIN(4 * forwarder->batch_bytes + 1024, BATCH_BYTES);
    position->problem[0] = '\0';
    if (!receipt->left_out)
        return;
    position->left_out += receipt->left_out;
    position->refused_ns = wall_ns();
    memcpy(position->refusal, receipt->refusal, sizeof(position->refusal));
}

static int prepare(struct forwarder *forwarder, struct error *error)
{
    const sigset_t signals = SIGNAL_SET(SIGTERM);

    (void)signal(SIGPIPE, SIG_IGN);
    if (sigprocmask(SIG_BLOCK, &signals, NULL) < 0 ||
        (forwarder->signals = signalfd(-1, &signals, SFD_CLOEXEC)) < 0 ||
        (forwarder->changes = inotify_init1(IN_CLOEXEC | IN_NONBLOCK)) < 0 ||
        inotify_add_watch(forwarder->changes, place(PLACE_LOG), IN_MODIFY) < 0)
        return fail(error, negative_errno(), "cannot watch %s: %m", place(PLACE_LOG));
    return position_load(forwarder->export.name, &forwarder->position, error);
}

static struct export order; /* from the daemon's own configuration */

static int take_order(void)
{
    order = export_from_json(json_loadfd(STDIN_FILENO, 0, NULL));
    position_make_folder(order.name);
    return 0;
}

static int run_forward(void)
{
    struct forwarder forwarder = {.export = order, .batch_bytes = BATCH_BYTES};
    struct error error;
    int r = prepare(&forwarder, &error);

    if (r < 0) {
        (void)fputs(error.text, stderr);
        return EXIT_UNABLE;
    }
    forwarder.sent = forwarder.position.confirmed;
    while (!forwarder.stopping || r > 0) {
        struct receipt receipt = {};

        if ((r = forward_batch(&forwarder, &receipt)) > 0)
            note_delivery(&forwarder, &receipt);

        const u64 pause_s = r < 0 ? note_failure(&forwarder, &receipt) : 0;
        if (r)
            (void)position_save(forwarder.export.name, &forwarder.position);
        wait_for(&forwarder, -EBADF, boot_ns() + pause_s * NSEC_PER_SEC);
    }
    return 0;
}

/* Its senders can have no right that it lacks. */
const struct job forward_job = {"forward-helper", take_order, run_forward,
                                .rights = MAY_READ_LOG | MAY_EXPORT | MAY_FORK | MAY_READ_SYSTEM |
                                          MAY_CONNECT};
