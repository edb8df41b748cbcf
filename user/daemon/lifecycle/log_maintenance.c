// SPDX-License-Identifier: Apache-2.0
#include "daemon/lifecycle/log_maintenance.h"

#include "base/places.h"
#include "base/time.h"
#include "daemon/agents/agent_records.h"
#include "daemon/agents/log_limit.h"
#include "daemon/core/client.h"
#include "daemon/core/ledger.h"
#include "daemon/core/records.h"

#include <fcntl.h>
#include <sys/stat.h>

#define ARCHIVE_EVERY_NS (600 * NSEC_PER_SEC) /* unless a rotation calls for it sooner */
#define RETENTION_EVERY_NS (10 * NSEC_PER_SEC)

static struct {
    u64 signed_ns, archive_due_ns, retention_due_ns;
    struct child *archiver;
    bool retention_failed;
    struct error problem; /* that the log has, and that has been recorded; or empty */
} state;

/* The input of the child that packs closed segments. */
struct packing {
    gid_t group;
    u32 packs;
};

static void pass_on(void *data, const struct line *line)
{
    clients_broadcast(0, line);
}

static void record_outage(void)
{
    const struct log_past *past = &core.log.past;

    if (past->time[0])
        record_json("daemon", NULL,
                    json_pack("{ss ss so sb}", "event", "outage", "reason",
                              past->closed ? "stopped" : "crashed", "since",
                              json_lossless(past->time), "enforced", core.kernel.adopted));
}

void maintenance_begin(u64 saved)
{
    const u64 debt = ledger_recover();

    log_limit_begin();
    core.log.observe = pass_on;
    /* While the kernel has kept its state, a torn record's event is still in the ring. */
    log_mend(&core.log, !core.kernel.adopted);
    record_daemon("started", core.kernel.upgraded  ? "upgraded"
                             : core.kernel.adopted ? "adopted"
                                                   : "loaded");
    record_outage();
    if (saved > debt) /* the ledger went with the pins */
        ledger_borrow(saved - debt);
    else
        record_gap(NULL, "daemon-killed", debt - saved);
    if (core.log.past.key_lost)
        record_failure(
            0,
            "the key in %s is not the one that the log's last checkpoint names, so the log "
            "was cut or the key was lost; it goes on under a new key, log.%llu.pub",
            place(PLACE_STATE), core.log.new_key_seq);
}

int maintenance_checkpoint(const char *reason)
{
    const int r = log_checkpoint(&core.log, reason, "");

    if (r == 0)
        state.signed_ns = boot_ns();
    return r;
}

static void rotate(void)
{
    const u64 first_seq = core.log.segment_seq, bytes = core.log.segment_bytes;

    if (!core.log.failure && !core.log.key_failure && log_rotate(&core.log) == 0) {
        log_limit_note_rotation(first_seq, bytes);
        state.signed_ns = boot_ns();
        state.archive_due_ns = 0;
    }
}

int maintenance_check(struct error *error)
{
    if (core.log.failure)
        return fail(error, core.log.failure, "the log cannot be written: %m");
    if (core.log.key_failure)
        return fail(error, core.log.key_failure,
                    "the log cannot be signed, since its key cannot be saved: %m");
    return 0;
}

/* The record of a failure waits in memory with the others, and so has the time when it began. */
static void record_change_of_health(void)
{
    struct error *known = &state.problem, error;
    const bool fails = maintenance_check(&error) < 0;

    if (fails == (known->text[0] != '\0'))
        return;
    if (fails) {
        *known = error;
        record_error(known);
    } else {
        record_daemon("recovered", known->text);
        known->text[0] = '\0';
    }
    records_flush(false);
}

void maintenance_flush(void)
{
    records_flush(false);
    record_change_of_health();
    if (core.log.segment_bytes >= log_limit_segment_bytes())
        rotate();
}

static int run_archive(void)
{
    struct packing packing;
    struct error error;

    if (read(STDIN_FILENO, &packing, sizeof(packing)) != sizeof(packing))
        return EXIT_UNABLE;
    (void)!nice(10);
    if (archive_segments(place(PLACE_LOG), packing.group, packing.packs, &error) == 0)
        return 0;
    (void)fputs(error.text, stderr);
    return EXIT_UNABLE;
}

const struct job pack_job = {"pack-helper", .run = run_archive,
                             .rights = MAY_PACK_LOG | MAY_READ_SYSTEM};

/* Only closed segments can be removed, so under a limit of age a quiet host must close them too. */
static bool segment_is_old(void)
{
    const u64 limit_ns = core.config.retention.max_age_ns;
    struct statx status;

    return limit_ns && statx(core.log.fd, "", AT_EMPTY_PATH, STATX_BTIME, &status) == 0 &&
           (status.stx_mask & STATX_BTIME) &&
           status.stx_btime.tv_sec * NSEC_PER_SEC + (limit_ns < DAY_NS ? limit_ns : DAY_NS) <
               wall_ns();
}

static void apply_retention(void)
{
    const struct retention limits = log_limit_in_force();
    struct error error;

    if (!limits.max_bytes && !limits.max_age_ns)
        return;
    if (segment_is_old())
        rotate();

    const bool failed = remove_expired_segments(&core.log, place(PLACE_LOG), &limits, &error) < 0;
    if (!EXCHANGE(state.retention_failed, failed) && failed)
        record_error(&error);
}

static void look_after_segments(u64 now)
{
    if (state.archiver)
        return;
    if (now >= state.retention_due_ns) {
        state.retention_due_ns = now + RETENTION_EVERY_NS;
        log_limit_measure(state.archive_due_ns != 0);
        apply_retention();
    }
    if (now >= state.archive_due_ns) {
        state.archive_due_ns = now + ARCHIVE_EVERY_NS;
        state.retention_due_ns = 0;
        (void)child_start(&(struct child_plan){
            &pack_job, "packing the log", &(struct packing){core.log.group, core.config.log.packs},
            sizeof(struct packing), .owner = &state.archiver});
    }
}

void maintenance_tick(void)
{
    const struct log_settings *settings = &core.config.log;
    const u64 now = boot_ns(), waited = now - state.signed_ns;

    records_flush(true);
    if (core.log.failure)
        return;
    if (log_is_unlinked(&core.log)) {
        rotate();
        record_error(&(struct error){"someone removed the log's open segment"});
    }
    if (log_has_unsigned(&core.log) ? waited >= settings->checkpoint_ns
                                    : waited >= settings->heartbeat_ns)
        (void)maintenance_checkpoint(log_has_unsigned(&core.log) ? "activity" : "idle");
    look_after_segments(now);
}

void maintenance_note_reload(void)
{
    state.archive_due_ns = 0;
}

void maintenance_stop(void)
{
    child_end(&state.archiver, 0);
}
