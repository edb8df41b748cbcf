// SPDX-License-Identifier: Apache-2.0
/* What happens between the moment at which an exec is judged and that at which it runs. */
#include "harness.h"

#include "kernel/cgroup.h"

#define LATE "/tests/late"
#define OWN_LOADER ROOT "/open/ld.so"

/* An exec opens its loader in between, and waits there for as long as this lease is kept. */
static int lease_loader(void)
{
    if (!exists(OWN_LOADER))
        copy_program(LOADER, OWN_LOADER);

    const int fd = keep(open(OWN_LOADER, O_RDONLY | O_CLOEXEC));
    assert_return_code(fcntl(fd, F_SETLEASE, F_WRLCK) ?: fcntl(fd, F_SETOWN, 0), errno);
    return fd;
}

#define START_AND_STALL(cgroup, lease, call)                 \
    ({                                                       \
        const struct child stalled = START_IN(cgroup, call); \
        AWAIT(fcntl(lease, F_GETLEASE) != F_WRLCK);          \
        stalled;                                             \
    })

static int resume(struct child child, int lease)
{
    assert_return_code(fcntl(lease, F_SETLEASE, F_UNLCK), errno);
    close_kept();
    return finish(child);
}

static int run_across_attach(const char *cgroup, const char *argument)
{
    const int lease = lease_loader();
    const struct child child = START_AND_STALL(cgroup, lease, EXEC("open/tool", argument));

    attach_policy(
        cgroup,
        "defaults: {read: allow, exec: allow}, rules: [{name: banned, action: deny, exec: "
        "'tool wipe'}, {name: asked, action: ask, exec: 'tool push'}]",
        "");
    skip_records();
    return resume(child, lease);
}

TEST(X14_an_exec_that_is_under_way_at_the_attach_is_judged, 0)
{
    copy_with_loader("open/tool", OWN_LOADER);
    EXPECT(0, run_across_attach(LATE "1", "status"));
    assert_int_equal(
        count_decisions(take_records(), "allow", "exec", ROOT "/open/tool status", NULL), 1);
    EXPECT(KILLED_BY(SIGKILL), run_across_attach(LATE "2", "wipe"));

    const json_t *record = find_record(take_records(), "rule", "banned");
    assert_string_equal(json_text(record, "target"), ROOT "/open/tool wipe");
    assert_string_equal(json_text(record, "reason"), "killed");
    EXPECT(KILLED_BY(SIGKILL), run_across_attach(LATE "3", "push"));
    attach_policy(AGENT, "defaults: {read: allow, exec: allow}", "");
    EXPECT(KILLED_BY(SIGKILL), run_across_attach(AGENT "/inner", "wipe"));
}

static int run_across_rename(const char *from)
{
    const int lease = lease_loader();

    copy_with_loader(from, OWN_LOADER);

    const struct child child = START_AND_STALL(AGENT, lease, EXEC(from, "word"));
    assert_return_code(rename(from, "open/renamed"), errno);
    return resume(child, lease);
}

TEST(X15_the_record_names_the_path_that_was_judged, 0)
{
    EXPECT(0, run_across_rename("open/judged"));
    assert_int_equal(
        count_decisions(take_records(), "allow", "exec", ROOT "/open/judged word", NULL), 1);
}

TEST(X15_a_path_too_long_to_keep_must_stay_as_it_was_judged, 0)
{
    auto_free char *path = strdup(format("open/%0255d/%0255d", 0, 0));

    make_dir(format("open/%0255d", 0));
    copy_program(BIN "/plain", path);
    EXPECT(0, INSIDE(EXEC(path)));
    assert_int_equal(
        count_decisions(take_records(), "allow", "exec", format(ROOT "/%s", path), NULL), 1);
    EXPECT(KILLED_BY(SIGKILL), run_across_rename(path));

    const json_t *records = take_records();
    assert_int_equal(count_decisions(records, "allow", "exec", NULL, NULL), 0);
    assert_string_equal(json_text(find_record(records, "rule", "floor:fault"), "reason"), "killed");
}

TEST(X16_an_exec_that_failed_does_not_hinder_the_next, 0)
{
    copy_with_loader("open/broken", "/missing");
    ALLOWED(EXEC("open/broken") < 0 && errno == ENOENT ? EXEC(BIN "/tool") : fail_with(ENODATA));
}
