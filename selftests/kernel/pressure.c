// SPDX-License-Identifier: Apache-2.0
/* The ring, the disk, the maps and the daemon's memory run out. */
#include "invariants.h"

#include "base/file.h"
#include "base/places.h"
#include "base/proc.h"
#include "base/time.h"
#include "kernel/cgroup.h"
#include "kernel/kernel.h"
#include "kernel/pins.h"

#include <agbpf/abi.h>
#include <bpf/bpf.h>
#include <sys/resource.h>

#define SECRET open("secret/file", O_RDONLY)
#define ASKED open("asked/file", O_RDONLY)
#define OTHER "/tests/other"
#define ASKING "rules: [{name: asked, action: ask, read: ./asked}]"
#define RINGFUL 40000

static long flood(int count)
{
    while (count--)
        if (SECRET >= 0)
            return fail_with(EEXIST);
    return 0;
}

static void add_flood(int count)
{
    EXPECT(0, INSIDE(flood(count)));
    load_add(count);
}

TEST(case_15_records_and_stated_losses_add_up_to_200000, 0)
{
    daemon_signal(SIGSTOP);
    EXPECT(0, INSIDE(flood(200000)));
    daemon_signal(SIGCONT);

    const json_t *records = take_records();
    const u64 lost = count_lost(records, "ring-full");
    assert_in_range(lost, 1, 200000 - 1);
    assert_int_equal(lost + count_decisions(records, "deny", "read", NULL, "secrets"), 200000);
    assert_in_range(json_array_size(records), 2, 200); /* repeats are folded */
}

static void attach_other(const char *spec)
{
    auto_close int cgroup = cgroup_make(OTHER);

    attach_policy(OTHER, spec, "");
}

/* Stops the daemon without letting asks find out. */
static void beat_for_it(void)
{
    static struct control *control;

    control = control ?: map_into_memory(0, MAP_PREFIX, "control", sizeof(*control));
    control->heartbeat_ns = boot_ns();
}

TEST(R4_one_agents_flood_leaves_room_for_anothers_records_and_prompts, 0)
{
    attach_other(ASKING);
    load_begin(20000);
    daemon_signal(SIGSTOP);
    add_flood(RINGFUL);
    beat_for_it();
    for (int i = 0; i < 20; i++)
        EXPECT(EACCES, finish(START_IN(OTHER, open("readonly/file", O_RDONLY))));

    const struct child asking = START_IN(OTHER, ASKED);
    (void)usleep(200000);
    daemon_signal(SIGCONT);
    answer(await_id(), true, "once");
    EXPECT(0, finish(asking));

    const json_t *records = load_end();
    assert_string_equal(json_text(find_record(records, "type", "gap"), "agent"), "agent");
    assert_int_equal(count_decisions(records, "deny", "read", ROOT "/readonly/file", NULL), 20);
}

TEST(R4_an_ask_that_cannot_be_queued_is_denied_and_never_left_stopped, 0)
{
    struct agent *agents = map_into_memory(0, MAP_PREFIX, "agents", MAX_AGENTS * sizeof(*agents));
    u64 beside;

    load_begin(20000);
    daemon_signal(SIGSTOP);
    EXPECT(0, INSIDE(flood(RINGFUL)));
    /* As if its prompts had used up their larger share as well. */
    for (int i = 0; i < MAX_AGENTS; i++)
        agents[i].lap_bytes += agents[i].lap_bytes ? RING_BYTES : 0;
    beat_for_it();
    EXPECT(EACCES, INSIDE(ASKED));
    load_await();
    daemon_signal(SIGCONT);

    const json_t *records = load_stop(&beside);
    assert_int_equal(count_lost(records, NULL) +
                         count_decisions(records, "deny", "read", NULL, NULL),
                     RINGFUL + 1 + beside);
    assert_int_equal(count_holds(), 0);
}

TEST(logging_reads_records_allowed_reads_too, 0)
{
    for (int on = 0; on < 2; on++) {
        attach_policy(
            AGENT, format("defaults: {read: allow}, logging: {reads: %s}", on ? "true" : "false"),
            "");
        skip_records();
        /* The second is one that the cache would answer. */
        EXPECT(0, INSIDE(open("open/file", O_RDONLY) | open("open/file", O_RDONLY)));
        assert_int_equal(count_decisions(take_records(), "allow", "read", ROOT "/open/file", NULL),
                         2 * on);
    }
}

/* Returns how many succeeded before the first refusal, by way of a file. */
static long write_until_refused(int report)
{
    for (int done = 0; done < 2 * RINGFUL; done++) {
        auto_close int fd = open("open/file", O_WRONLY | O_CLOEXEC);

        if (fd < 0)
            return errno == EPERM ? write(report, &done, sizeof(done)) : -1;
    }
    return fail_with(EEXIST);
}

TEST(logging_lossless_denies_what_cannot_be_recorded, 0)
{
    int report[2], done = 0;

    assert_return_code(pipe(report), errno);
    attach_policy(AGENT, "defaults: {read: allow, write: allow}, logging: {lossless: true}", "");
    daemon_signal(SIGSTOP);
    EXPECT(0, INSIDE(write_until_refused(report[1])));
    daemon_signal(SIGCONT);
    assert_int_equal(read(keep(report[0]), &done, sizeof(done)), sizeof(done));
    (void)keep(report[1]);

    const json_t *records = take_records();
    assert_int_equal(count_decisions(records, "allow", "write", NULL, NULL), done);
    assert_int_equal(count_lost(records, NULL), 1);
    ALLOWED(open("open/file", O_WRONLY));
}

static void limit_daemon(int resource, rlim_t limit)
{
    assert_return_code(
        prlimit(daemon_process(), resource, &(struct rlimit){limit, RLIM_INFINITY}, NULL), errno);
}

static const char *problem(void)
{
    return json_text(daemon_ask(json_pack("{ss}", "do", "status")), "problem");
}

static long daemon_kilobytes(void)
{
    auto_buf struct buf status = {};

    assert_int_equal(read_proc_file(daemon_process(), "status", &status), 0);
    return strtol(status_field(buf_text(&status), "RssAnon:"), NULL, 10);
}

/* Nothing folds, and each record is long. */
static long flood_with_variety(int count)
{
    for (int i = 0; i < count; i++)
        if (mkdir(format("secret/%0250d", i), 0755) == 0)
            return fail_with(EEXIST);
    return 0;
}

TEST(R5_while_writes_fail_memory_is_bounded_and_nothing_is_approved, 0)
{
    const long before = daemon_kilobytes();
    const struct child held = START(ASKED);
    const u64 id = await_id();
    u64 beside;

    load_begin(20000);
    limit_daemon(RLIMIT_FSIZE, 1);
    EXPECT(EACCES, INSIDE(SECRET));
    AWAIT(strstr(problem(), "the log cannot be written"));
    assert_false(try_answer(id, true));
    assert_false(has_finished(held));
    EXPECT(0, INSIDE(flood_with_variety(30000)));
    EXPECT(0, OUTSIDE(SECRET));
    EXPECT(0, INSIDE(open("open/file", O_RDONLY)));
    assert_in_range(daemon_kilobytes(), 0, before + 20 * 1024);
    load_await();
    limit_daemon(RLIMIT_FSIZE, RLIM_INFINITY);
    AWAIT(!*problem());

    const json_t *records = load_stop(&beside);
    assert_true(count_lost(records, NULL) > 0);
    assert_int_equal(count_lost(records, NULL) +
                         count_decisions(records, "deny", NULL, NULL, "secrets"),
                     30001 + beside);
    answer(id, true, "once");
    EXPECT(0, finish(held));
}

/* With keys that are nobody's, or with FILL false takes them out again. */
static void stuff_map(const char *name, bool fill)
{
    auto_close int map = open_pinned_map(name);
    u32 key[16] = {~0U, ~0U}, value[16] = {~0U, ~0U, ANSWER_DENY};

    key[4] = 1;
    while ((fill ? bpf_map_update_elem(map, key, value, BPF_NOEXIST)
                 : bpf_map_delete_elem(map, key)) == 0)
        key[2]++;
    assert_int_equal(errno, fill ? E2BIG : ENOENT);
}

TEST(R8_with_no_room_for_a_binding_nothing_starts, 0)
{
    load_begin(20000);
    stuff_map("bindings", true);

    const int status = shell("agbpf run --workspace " ROOT " -- touch open/marker 2>&-");
    stuff_map("bindings", false);
    assert_int_equal(status, EXIT_UNABLE);
    assert_false(exists("open/marker"));
    (void)load_end();
}

TEST(R8_with_no_room_for_a_request_an_ask_is_denied, 0)
{
    load_begin(20000);
    stuff_map("requests", true);

    const int outcome = INSIDE(ASKED);
    stuff_map("requests", false);
    EXPECT(EACCES, outcome);
    assert_non_null(find_record(load_end(), "reason", "too-many-waiting"));
}

static bool is_idle(const struct kernel *kernel, u32 table)
{
    if (table == CANARY_INDEX || !kernel_has_table(kernel, table))
        return false;
    for (u32 i = 0; i < MAX_AGENTS; i++)
        if (kernel->agents[i].generation && kernel->agents[i].generation % MAX_TABLES == table)
            return false;
    return true;
}

/* A daemon keeps an idle table for a minute, but not one that it finds when it starts. */
static void retire_idle_tables(struct control *control)
{
    const struct kernel kernel = {
        .control = control,
        .agents = map_into_memory(0, MAP_PREFIX, "agents", MAX_AGENTS * sizeof(struct agent))};

    daemon_end(SIGTERM);
    daemon_start();
    for (u32 table = 0; table < MAX_TABLES; table++)
        AWAIT(!is_idle(&kernel, table));
}

TEST(R8_with_no_room_for_a_table_or_no_memory_the_old_policy_stays, 0)
{
    struct control *control = map_into_memory(0, MAP_PREFIX, "control", sizeof(*control));
    auto_free char *attach =
        strdup(format("agbpf attach --cgroup " AGENT " --policy %s 2>&1 | grep -q",
                      write_policy("defaults: {read: allow}, approval: {timeout: 7s}")));

    retire_idle_tables(control); /* or one may go meanwhile, and make room */

    const struct control before = *control;
    load_begin(20000);
    memset(control->tables_in_use, 0xff, sizeof(control->tables_in_use));

    const int full = shell("%s 'policies in the kernel'", attach);
    memcpy(control->tables_in_use, before.tables_in_use, sizeof(control->tables_in_use));
    limit_daemon(RLIMIT_AS, 1 << 20);

    const int starved = shell("%s 'memory'", attach);
    limit_daemon(RLIMIT_AS, RLIM_INFINITY);
    assert_int_equal(full, 0);
    assert_int_equal(starved, 0);
    (void)load_end();
}

TEST(R11_a_cgroup_that_is_made_again_keeps_its_policy_and_no_grant, 0)
{
    const int times = getenv("STRESS") ? 10000 : 100;

    attach_other(ASKING);
    load_begin(20000);

    const struct child first = START_IN(OTHER, ASKED);
    answer(await_id(), true, "agent");
    EXPECT(0, finish(first));
    EXPECT(0, finish(START_IN(OTHER, ASKED)));
    for (int i = 0; i < times; i++) {
        if (i == times / 2)
            daemon_end(SIGKILL);
        assert_int_equal(cgroup_remove(OTHER), 0);
        EXPECT(EACCES, finish(START_IN(OTHER, SECRET)));
    }
    load_add(times);
    daemon_start();

    const struct child again = START_IN(OTHER, ASKED);
    answer(await_id(), false, "once");
    EXPECT(EACCES, finish(again));

    auto_close int requests = open_pinned_map("requests");
    AWAIT(bpf_map_get_next_key(requests, NULL, &(struct request_key){}) < 0);
    (void)load_end();
}

static void attach_text(const char *text)
{
    (void)daemon_ask(json_pack("{ss ss sI ss}", "do", "attach", "cgroup", AGENT, "anchor",
                               (json_int_t)cgroups_root_id(), "policy", text));
}

/* Each refuses the secret by a rule whose number allows it in the other. */
TEST(R13_each_decision_names_one_policy_through_a_storm_of_reloads, 0)
{
    static const char *const rules[] = {"{name: a, action: deny, read: ./secret}, {name: x, "
                                        "action: allow, read: [./open, ./secret]}, ",
                                        "{name: y, action: allow, read: [./open, ./secret]}, "
                                        "{name: b, action: deny, read: ./secret}, "};
    json_auto_t *policies = json_array();
    json_t *record;
    size_t i;

    for (i = 0; i < 2; i++) {
        use_rules(format("%s{name: asked, action: ask, read: ./asked}", rules[i]));
        (void)json_array_append(policies, find_record(take_records(), "type", "policy"));
    }

    const struct child asking = START(ASKED);
    answer(await_id(), true, "agent");
    EXPECT(0, finish(asking));
    load_begin(1000);

    const long before = daemon_kilobytes();
    for (i = 0; i < (getenv("STRESS") ? 2000 : 100); i++)
        attach_text(json_text(json_array_get(policies, i % 2), "text"));
    assert_in_range(daemon_kilobytes(), 0, before + 1024);

    const json_t *records = load_end();
    json_array_foreach(records, i, record)
        if (streq(json_text(record, "type"), "decision"))
            assert_string_equal(
                json_text(record, "policy"),
                json_text(json_array_get(policies, streq(json_text(record, "rule"), "b")),
                          "policy"));
    assert_true(count_decisions(records, "deny", NULL, NULL, "a") &&
                count_decisions(records, "deny", NULL, NULL, "b"));
    HELD(ASKED, "read", ROOT "/asked/file");
}
