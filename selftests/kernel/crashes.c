// SPDX-License-Identifier: Apache-2.0
/* The daemon is killed, replaced or robbed of its pins. A fresh load takes most of a minute, so all
 * but a few steps of that are left to STRESS=1. */
#include "invariants.h"

#include "base/file.h"
#include "base/places.h"
#include "base/proc.h"
#include "kernel/cgroup.h"
#include "kernel/pins.h"

#include <agbpf/abi.h>
#include <bpf/bpf.h>
#include <sys/mman.h>

#define SECRET open("secret/file", O_RDONLY)
#define ASKED open("asked/file", O_RDONLY)
#define OTHER_BUILD SUITE "/other-build"

static u32 count_links(void)
{
    u32 count = 0;

    for (u32 id = 0; bpf_link_get_next_id(id, &id) == 0;)
        count++;
    return count;
}

static bool dies_at(const char *step, const char *program)
{
    return !daemon_try(format("AGBPF_FAILPOINT=%s %s daemon", step, program));
}

TEST(R1_random_kills_lose_and_repeat_nothing, 0)
{
    const int kills = getenv("STRESS") ? 200 : 5;
    const u32 links = count_links();
    unsigned seed = 1;

    load_begin(2000);
    for (int i = 0; i < kills; i++) {
        (void)usleep(rand_r(&seed) % 300000);
        daemon_end(SIGKILL);
        /* And one that dies somewhere in its start. */
        (void)shell("exec timeout -s KILL 0.%02d agbpf daemon 2>/dev/null",
                    10 + rand_r(&seed) % 90);
        daemon_start();
    }

    const json_t *records = load_end();
    assert_string_equal(json_text(find_record(records, "event", "outage"), "reason"), "crashed");
    assert_true(json_flag(find_record(records, "event", "outage"), "enforced"));
    assert_int_equal(count_links(), links);
    assert_int_equal(shell("agbpf log verify --key %s/log.pub >/dev/null", place(PLACE_LOG)), 0);
}

TEST(R1_a_kill_between_writing_and_freeing_repeats_nothing, 0)
{
    load_begin(2000);
    daemon_end(SIGTERM);
    for (int i = 0; i < 3; i++) {
        load_await();
        assert_true(dies_at("written", "agbpf"));
    }
    daemon_start();
    assert_int_equal(count_lost(load_end(), "ring-full"), 0);
}

TEST(R1_a_kill_between_saving_and_swapping_leaves_one_whole_policy, 0)
{
    policy_was_changed();
    load_begin(20000);
    daemon_end(SIGTERM);
    /* A daemon saves what it restores too, but as new. */
    assert_true(dies_at("saved-new", "agbpf"));
    assert_false(dies_at("saved", "agbpf"));
    assert_int_equal(shell("agbpf attach --workspace " ROOT " --cgroup " AGENT " --policy %s 2>&-",
                           write_policy("rules: [{name: next, action: allow, read: ./open}]")),
                     EXIT_UNABLE);
    daemon_end(SIGKILL);
    EXPECT(0, INSIDE(open("readonly/file", O_RDONLY)));
    daemon_start();
    EXPECT(EACCES, INSIDE(open("readonly/file", O_RDONLY)));
    (void)load_end();
}

TEST(R1_a_load_that_is_cut_short_is_never_adopted, ONLY_IN_STRESS)
{
    static const char *const steps[] = {"filled", "loaded", "attaching", "committed", "switching"};
    const u32 links = count_links();

    daemon_end(SIGKILL);
    assert_int_equal(shell("rm -r %s", place(PLACE_PINS)), 0);
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        assert_true(dies_at(steps[i], "agbpf"));
        assert_int_not_equal(shell("agbpf status --json | jq -e .enforcing >/dev/null"), 0);
        EXPECT(0, OUTSIDE(SECRET));
    }
    daemon_start();
    assert_string_equal(json_text(find_record(take_records(), "event", "started"), "reason"),
                        "loaded");
    REFUSED(SECRET, "read", ROOT "/secret/file", "secrets");
    AWAIT(count_links() == links);
}

TEST(case_16_a_restart_while_a_read_loops_and_a_call_is_held, 0)
{
    load_begin(20000);

    const struct child held = START(ASKED);
    const u64 id = await_id();
    daemon_end(SIGKILL);
    EXPECT(EACCES, INSIDE(EXEC(BIN "/banned")));
    EXPECT(EACCES, INSIDE(creat("asked/new", 0644)));
    EXPECT(0, INSIDE(EXEC(BIN "/plain")));
    assert_int_equal(shell("agbpf status --json | jq -e '.enforcing and .daemon == null and "
                           ".agents[0].name == \"agent\"' >/dev/null"),
                     0);
    daemon_start();
    EXPECT(EACCES, finish(held));

    /* What happened meanwhile is recorded, under the right names. */
    const json_t *records = load_end();
    assert_int_equal(json_count(find_record(records, "reason", "daemon-restarted"), "id"), id);
    assert_int_equal(count_decisions(records, "deny", "exec", BIN "/banned", "banned"), 1);
    assert_string_equal(json_text(find_record(records, "target", ROOT "/asked/new"), "reason"),
                        "no-daemon");
    HELD(ASKED, "read", ROOT "/asked/file");
}

/* A copy of agbpf in whose BPF object one text is changed. */
static void make_build(const char *text, const char *changed, size_t size)
{
    auto_buf struct buf bytes = {};

    assert_int_equal(read_file_at(AT_FDCWD, SUITE "/agbpf", 64U << 20, &bytes), 0);

    const char *end = bytes.data + bytes.size;
    char *at = memmem(bytes.data + 1, bytes.size - 1, "\177ELF\2\1\1", 7);
    assert_non_null(at = at ? memmem(at, end - at, text, size) : NULL);
    memcpy(at, changed, size);
    (void)unlink(OTHER_BUILD);

    auto_close int fd = open(OTHER_BUILD, O_WRONLY | O_CREAT | O_CLOEXEC, 0755);
    assert_int_equal(write_all(fd, bytes.data, bytes.size), 0);
}

/* The text is that of a source line, for the verifier's log. */
#define make_next_build() make_build("return agent ?", "return agenT ?", 14)

static long ask_twice(void)
{
    return ASKED < 0 ? -1 : fail_with(ASKED < 0 ? 0 : EEXIST);
}

static void expect_one_prompt_for_each_call(void)
{
    const struct child child = START(ask_twice());

    answer(await_id(), true, "once");
    answer(await_id(), false, "once");
    EXPECT(0, finish(child));
}

TEST(R14_an_upgrade_and_a_rollback_under_load, 0)
{
    static const char *const steps[] = {"attaching", "committed", "switching"};
    const u32 links = count_links();

    make_next_build();
    load_begin(20000);
    daemon_end(SIGTERM);
    for (size_t i = 0; i < COUNT_OF(steps) && getenv("STRESS"); i++)
        assert_true(dies_at(steps[i], OTHER_BUILD));
    /* This leaves both sets of programs on every hook. */
    assert_true(dies_at("attached", OTHER_BUILD));
    assert_true(count_links() > links);
    load_await();
    assert_true(daemon_try(OTHER_BUILD " daemon"));
    expect_one_prompt_for_each_call();
    if (getenv("STRESS")) {
        daemon_end(SIGTERM);
        daemon_start();
    }

    const json_t *records = load_end();
    assert_non_null(find_record(records, "reason", "upgraded"));
    assert_int_equal(count_decisions(records, "ask", "read", NULL, "asked"), 2);
    assert_int_equal(count_lost(records, "ring-full"), 0);
    AWAIT(count_links() == links);
    /* The tests that follow start this build, which then has nothing to load. */
    assert_return_code(rename(OTHER_BUILD, SUITE "/agbpf"), errno);
    daemon_end(SIGTERM);
}

TEST(R14_programs_that_the_kernel_refuses_leave_the_old_in_force, 0)
{
    make_build("GPL", "BSD", sizeof("GPL"));
    load_begin(20000);
    daemon_end(SIGTERM);
    assert_true(daemon_try(OTHER_BUILD " daemon"));
    assert_int_equal(shell("agbpf status | grep -q 'earlier build.s programs are still'"), 0);
    expect_one_prompt_for_each_call();
    assert_non_null(strstr(json_text(find_record(load_end(), "event", "error"), "reason"),
                           "refused the BPF program"));
    daemon_end(SIGTERM);
}

static void expect_refused_untouched(const char *complaint)
{
    const char *list = format("find %s %s %s -printf '%%p %%s %%i\\n' | sort", place(PLACE_PINS),
                              place(PLACE_STATE), place(PLACE_LOG));

    assert_int_equal(shell("before=$(%s); agbpf daemon 2>&1 | grep -q '%s' && "
                           "[ \"$before\" = \"$(%s)\" ]",
                           list, complaint, list),
                     0);
}

TEST(R14_what_a_later_release_left_is_refused_untouched, 0)
{
    struct control *control = map_into_memory(0, MAP_PREFIX, "control", sizeof(*control));

    load_begin(20000);
    daemon_end(SIGTERM);
    control->abi_version++;
    expect_refused_untouched("from a later release");
    control->abi_version--;
    (void)munmap(control, sizeof(*control));
    make_file(format("%s/agents/later.json", place(PLACE_STATE)), "{\"version\":99}");
    expect_refused_untouched("format version is 99");
    assert_return_code(unlink(format("%s/agents/later.json", place(PLACE_STATE))), errno);
    daemon_start();
    assert_int_equal(shell("agbpf daemon 2>&1 | grep -q 'another agbpf daemon'"), 0);
    (void)load_end();
}

TEST(R15_a_live_daemon_puts_its_pins_back, 0)
{
    load_begin(5000);
    assert_int_equal(shell("rm -r %s", place(PLACE_PINS)), 0);
    AWAIT(pins_exist());
    (void)daemon_ask(json_pack("{ss}", "do", "status"));
    assert_int_equal(shell("umount -l /sys/fs/bpf"), 0);
    AWAIT(pins_exist());
    (void)daemon_ask(json_pack("{ss}", "do", "status"));
    daemon_end(SIGKILL);
    (void)sleep(2); /* by when a link with no pin would have gone */
    load_await();
    daemon_start();

    const json_t *records = load_end();
    assert_non_null(find_record(records, "event", "repinned"));
    assert_string_equal(json_text(find_record(records, "event", "started"), "reason"), "adopted");
}
