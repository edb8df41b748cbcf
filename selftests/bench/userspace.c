// SPDX-License-Identifier: Apache-2.0
/* The log and the compiler, in wall time on one core. */
#include "bench.h"

#include "audit/verify.h"
#include "base/file.h"
#include "base/proc.h"
#include "base/time.h"
#include "daemon/agents/attachments.h"
#include "daemon/core/core.h"
#include "daemon/core/records.h"
#include "daemon/events/events.h"
#include "policy/check/check.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define TRIES 5
#define LOG_BYTES (1ULL << 30)
#define BATCH 512
#define HASHED_LINES 1000000
#define RECORDED_PATH "/w/src/a.c"

static char folder[] = "/var/tmp/agbpf-bench-XXXXXX";

static double seconds_since(u64 start_ns)
{
    return (double)(boot_ns() - start_ns) / NSEC_PER_SEC;
}

/* Through the daemon's own handler, from an event as the ring delivers it to a synced file. */
static void measure_recording(void)
{
    static struct ledger ledger;
    struct loaded_policy *policy = policy_adopt_unknown(2);
    struct attachment agent = {.spec.name = "coder", .policy = policy, .index = 2};
    struct agent slots[3] = {};
    struct {
        struct event event;
        char text[32];
    } sample = {{.pid = 4242,
                 .tid = 4242,
                 .ppid = 4241,
                 .started_ns = 123456789012,
                 .agent = 2,
                 .generation = 2,
                 .count = 1,
                 .text_size = sizeof(RECORDED_PATH),
                 .op = OP_WRITE,
                 .form = TARGET_PATH},
                RECORDED_PATH};
    struct error error = {};
    u64 bytes = 0;

    memset(policy->digest, 'a', SHA256_HEX);
    buf_put(&policy->rules[KIND_FILE], &(struct rule_facts){"workspace"},
            sizeof(struct rule_facts));
    core.config.retention = (struct retention){.max_bytes = 64 * LOG_BYTES, .min_age_ns = DAY_NS};
    core.kernel.agents = slots;
    core.kernel.ledger = &ledger;
    core.ring.consumer = &(u64){0};
    (void)attachment_place(2, &agent);
    (void)must(log_open(&core.log, folder, folder, -1, &error), error.text);

    const u64 start = boot_ns();
    while (bytes < LOG_BYTES) {
        for (int i = 0; i < BATCH; i++, sample.event.time_ns += 1500) {
            sample.event.tid++; /* or they would be folded */
            core.ring.position += sizeof(sample);
            events_handle(&sample.event);
        }
        bytes += core.log.unwritten.size;
        records_flush(false);
        if (core.log.segment_bytes >= DEFAULT_SEGMENT_BYTES)
            (void)MUST(log_rotate(&core.log));
    }
    (void)MUST(log_checkpoint(&core.log, "shutdown", ""));
    note("record", "per_second", (double)core.log.next.seq / seconds_since(start));
    note("record", "bytes", (double)bytes / (double)core.log.next.seq);

    char line[1024] = "", digest[SHA256_HEX + 1];
    const u64 hashing = boot_ns();
    for (int i = 0; i < HASHED_LINES; i++)
        (void)MUST(sha256_hex(line, bytes / core.log.next.seq - 1, digest));
    note("record", "sha256_per_second", HASHED_LINES / seconds_since(hashing));
}

static void measure_command(const char *column, const char *command)
{
    double best = 0;
    struct rusage usage = {};

    for (int i = 0; i < TRIES; i++) {
        const u64 start = boot_ns();
        const pid_t pid = (pid_t)MUST(fork());
        int status = 0;

        if (pid == 0)
            _exit((int)MUST(chdir(folder) ?: execl("/bin/sh", "sh", "-c", command, NULL)));
        (void)must(wait4(pid, &status, 0, &usage) < 0 || status ? -1 : 0, command);
        if (!best || seconds_since(start) < best)
            best = seconds_since(start);
    }
    note("verify", column, best);
    note("verify-memory", column, 1024.0 * (double)usage.ru_maxrss);
}

static void compile_large(const char *row, int patterns, u64 (*meter)(void))
{
    const struct environment environment = {
        .root = "", .workspace = "/w", .home = "/h", .tmpdir = "/tmp", .path = "", .uid = 1000};
    auto_buf struct buf text = {};
    u64 least = UINT64_MAX;

    put_large_policy(&text, patterns, "");
    (void)MUST(replace_file_at(AT_FDCWD, "policy.yaml", text.data, text.size, false));
    for (int i = 0; i < TRIES; i++) {
        auto_context struct context context = {};
        struct checked_policy checked;
        const u64 start = meter();

        (void)must(policy_prepare(&context, "policy.yaml", &environment, &checked) ? 0 : -1,
                   "compiling");

        const u64 took = meter() - start;
        least = took < least ? took : least;
        note(row, "bytes",
             (double)(checked.compiled->tables.page_count * sizeof(struct table_page)));
    }
    note(row, "took", (double)least);
}

void measure_compiling(u64 (*meter)(void))
{
    compile_large("compile-1000", 1000, meter);
    compile_large("compile-10000", 10000, meter);
}

void measure_userspace(void)
{
    (void)MUST(mkdtemp(folder) ? chdir(folder) : -1);
    measure_recording();
    measure_command("agbpf", "exec agbpf log verify --dir . >/dev/null");
    measure_command("openssl", "exec openssl dgst -sha256 *.jsonl >/dev/null");
    measure_compiling(boot_ns);
    shell("rm -r %s", folder);
}
