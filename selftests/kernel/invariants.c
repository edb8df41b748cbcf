// SPDX-License-Identifier: Apache-2.0
#include "invariants.h"

#include <sys/mman.h>
#include <sys/prctl.h>

static volatile struct {
    u64 rounds[2]; /* of the outsider, and the agent */
    u64 added;
    bool over;
} *shared;

static struct child workers[2];

static bool can_read(const char *path)
{
    auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);

    return fd >= 0;
}

static void note_signal(int signal)
{
    _exit(EINTR);
}

static long work(bool confined, unsigned pause_us)
{
    (void)signal(SIGCONT, note_signal);
    for (; !shared->over; shared->rounds[confined]++) {
        if (can_read("secret/file") == confined || !can_read("open/file"))
            return fail_with(EBADE);
        (void)usleep(pause_us);
    }
    return 0;
}

void load_begin(unsigned pause_us)
{
    shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    skip_records();
    workers[false] = START_IN(NO_AGENT, work(false, 50000));
    workers[true] = START(work(true, pause_us));
    load_await();
}

void load_await(void)
{
    for (int i = 0; i < 2; i++) {
        const u64 before = shared->rounds[i];

        AWAIT(shared->rounds[i] > before + 1 || has_finished(workers[i]));
        if (has_finished(workers[i]))
            fail_msg("the %s got a wrong verdict, or was stopped", i ? "agent" : "outsider");
    }
}

void load_add(u64 refusals)
{
    shared->added += refusals;
}

const json_t *load_stop(u64 *ret)
{
    load_await();
    shared->over = true;
    EXPECT(0, finish(workers[false]));
    EXPECT(0, finish(workers[true]));

    const json_t *records = take_records();
    json_t *record;
    size_t i;

    json_array_foreach(records, i, record)
        assert_int_not_equal(json_count(json_object_get(record, "process"), "pid"),
                             workers[false].pid);
    *ret = shared->rounds[true] + shared->added;
    return records;
}

const json_t *load_end(void)
{
    u64 made;
    const json_t *records = load_stop(&made);
    const u64 lost = count_lost(records, NULL),
              recorded = count_decisions(records, "deny", "read", ROOT "/secret/file", NULL);

    if (made != recorded + lost)
        fail_msg("%llu refusals, but %llu recorded and %llu stated as lost", made, recorded, lost);
    return records;
}
