// SPDX-License-Identifier: Apache-2.0
/* A remembered path, match or verdict must serve only where all that it rests on is the same. Each
 * test first has a call allowed, and then changes one thing. */
#include "resolver.h"

#include <sched.h>
#include <sys/mount.h>

#define OPEN_RULE "{name: open, action: allow, write: ./open}"
#define RULES(rules) "extends: builtin:base, rules: [" OPEN_RULE ", " rules "]"

/* Each CPU has memos of its own. */
static long keep_to_first_cpu(void)
{
    cpu_set_t first = {};

    CPU_SET(0, &first);
    return sched_setaffinity(0, sizeof(first), &first);
}

#define PINNED(call) INSIDE(keep_to_first_cpu() ?: (call))
#define WRITES(path) PINNED(open(path, O_WRONLY))
#define READS(path) PINNED(open(path, O_RDONLY))

static int make_tree(const char *path)
{
    make_dir(path);
    make_dir(format("%s/deep", path));
    make_file(format("%s/deep/file", path), "text");
    return keep(open(format("%s/deep", path), O_PATH));
}

TEST(memo_of_a_path_after_an_ancestor_moves, EACH_FILESYSTEM)
{
    const int dir = make_tree("open/tree");

    EXPECT(0, PINNED(openat(dir, "file", O_WRONLY)));
    assert_return_code(rename("open/tree", "secret/tree"), errno);
    EXPECT(EACCES, PINNED(openat(dir, "file", O_WRONLY)));
}

TEST(memo_of_a_path_is_for_one_mount, EACH_FILESYSTEM)
{
    (void)make_tree("open/tree");
    assert_return_code(mount("open/tree", "secret/dir", NULL, MS_BIND, NULL), errno);
    EXPECT(0, WRITES("open/tree/deep/file"));
    EXPECT(EACCES, WRITES("secret/dir/deep/file"));
}

/* No rename and no mount comes between, so only the folder's identity can tell. */
TEST(memo_of_a_path_after_its_memory_is_reused, EACH_FILESYSTEM)
{
    cpu_set_t all;

    /* Memory is used again soonest on the CPU that freed it. */
    assert_return_code(sched_getaffinity(0, sizeof(all), &all) ?: keep_to_first_cpu(), errno);
    for (int round = 0; round < 40; round++) {
        const char *folder = round % 2 ? "secret/again" : "open/again";

        make_dir(folder);
        make_file(format("%s/file", folder), "text");
        EXPECT(round % 2 ? EACCES : 0, WRITES(format("%s/file", folder)));
        assert_return_code(unlink(format("%s/file", folder)) ?: rmdir(folder), errno);
        (void)usleep(30000); /* it is freed after a grace period */
    }
    assert_return_code(sched_setaffinity(0, sizeof(all), &all), errno);
}

TEST(memo_of_a_path_keeps_the_records_whole, EACH_FILESYSTEM)
{
    char folder[300] = "open/";

    for (size_t size = 170; size < 200; size++) {
        memset(folder + strlen("open/"), 'a', size);
        make_dir(folder);
        EXPECT(0, PINNED(mkdir(format("%s/1", folder), 0755)));
        EXPECT(0, PINNED(mkdir(format("open/%040zu", size), 0755))); /* over that path's text */
        skip_records();
        EXPECT(0, PINNED(mkdir(format("%s/2", folder), 0755)));
        assert_int_equal(
            count_decisions(take_records(), "allow", "write", format(ROOT "/%s/2", folder), NULL),
            1);
    }
}

#define PLAIN_FOLDER "open/aaaaaaaaaaaaaaaaaaaaaaaaaaa"

TEST(memo_takes_no_folder_for_another_of_its_size, 0)
{
    use_rules(OPEN_RULE ", {name: odd, action: deny, write: './open/*b*'}");
    make_dir(PLAIN_FOLDER);
    make_file(PLAIN_FOLDER "/file", "");
    for (size_t at = strlen("open/"); at < strlen(PLAIN_FOLDER); at++) {
        char folder[] = PLAIN_FOLDER;

        folder[at] = 'b';
        make_dir(folder);
        make_file(format("%s/file", folder), "");
        EXPECT(0, WRITES(PLAIN_FOLDER "/file"));
        EXPECT(EACCES, WRITES(format("%s/file", folder)));
    }
}

TEST(memo_takes_no_result_into_another_policy, 0)
{
    make_dir(PLAIN_FOLDER);
    make_file(PLAIN_FOLDER "/file", "");
    use_rules(OPEN_RULE);
    EXPECT(0, WRITES(PLAIN_FOLDER "/file"));
    /* Generations take their turns among a CPU's places. */
    for (int i = 0; i < 8; i++) {
        use_rules(format("{name: other, action: allow, write: ./open/%d}", i));
        EXPECT(EACCES, WRITES(PLAIN_FOLDER "/file"));
    }
}

TEST(memo_of_a_verdict_is_for_one_operation, 0)
{
    use_rules("{name: look, action: allow, read: ./open, when: {user: root}}");
    EXPECT(0, READS("open/file"));
    EXPECT(EACCES, PINNED(open("open/file", O_RDWR)));
}

TEST(memo_of_a_verdict_is_for_one_user, NOT_NESTED)
{
    use_rules(OPEN_RULE ", {name: only-root, action: deny, write: ./open, unless: {user: root}}");
    EXPECT(0, WRITES("open/file"));
    EXPECT(EACCES, PINNED(setuid(USER) ?: open("open/file", O_WRONLY)));
}

TEST(memo_of_a_verdict_after_the_file_is_closed_to_others, 0)
{
    use_rules(OPEN_RULE ", {name: closed, action: deny, read: ./open, when: {file: not-public}}");
    assert_return_code(chmod("open/file", 0644), errno);
    EXPECT(0, READS("open/file"));
    assert_return_code(chmod("open", 0750), errno);
    EXPECT(EACCES, READS("open/file"));
}

TEST(memo_keeps_no_verdict_that_goes_by_the_program, 0)
{
    use_rules(OPEN_RULE ", {name: suspect, action: deny, write: ./open, when: {program: " SUITE
                        "/suspect}}");
    EXPECT(0, WRITES("open/file"));
    assert_return_code(rename(SUITE "/kernel", SUITE "/suspect"), errno);

    const int outcome = WRITES("open/file");
    assert_return_code(rename(SUITE "/suspect", SUITE "/kernel"), errno);
    EXPECT(EACCES, outcome);
}

/* Each agent with this policy has the same table. */
TEST(memo_keeps_no_verdict_that_goes_by_a_mark_or_sets_one, 0)
{
    for (int agent = 0; agent < 2; agent++) {
        start_agent(RULES("{name: data, action: allow, read: ./readonly, mark: seen}, {name: "
                          "keep, action: deny, write: ./open, when: {marked: seen}}"));
        EXPECT(0, WRITES("open/file"));
        EXPECT(0, READS("readonly/file"));
        EXPECT(EACCES, WRITES("open/file"));
    }
}

TEST(memo_keeps_no_verdict_that_a_budget_counts, 0)
{
    start_agent(RULES("{name: few, action: deny, read: ./open/file, after: 2/1h}"));
    EXPECT(0, READS("open/file"));
    EXPECT(0, READS("open/file"));
    EXPECT(EACCES, READS("open/file"));
}

TEST(memo_keeps_no_verdict_of_an_audit, 0)
{
    attach_policy(AGENT, "mode: audit, " RULES("{name: no, action: deny, write: ./open/file}"), "");
    policy_was_changed();
    skip_records();
    EXPECT(0, WRITES("open/file"));
    EXPECT(0, WRITES("open/file"));
    assert_int_equal(count_decisions(take_records(), "deny", "write", NULL, "no"), 2);
}

/* There are more of them than places, so some share one with the destination that is allowed. */
TEST(memo_of_a_verdict_is_for_one_destination, 0)
{
    use_rules("{name: one, action: allow, connect: '" SITE(1) ":7001'}");
    (void)keep(serve_at(SOCK_STREAM, "0.0.0.0", 7001));
    EXPECT(0, PINNED(connect_at(SOCK_STREAM, SITE(1), 7001)));
    EXPECT(EACCES, PINNED(send_to(SITE(1), 7001)));
    for (int i = 2; i < 50; i++) {
        EXPECT(EACCES, PINNED(connect_at(SOCK_STREAM, SITE(1), 7000 + i)));
        EXPECT(EACCES, PINNED(connect_at(SOCK_STREAM, format("198.51.100.%d", i), 7001)));
    }
}

/* Names are matched backwards, so these end alike. */
TEST(memo_of_a_verdict_is_for_one_name, 0)
{
    allow_names("'packages.aaa.example:443'");
    EXPECT(0, PINNED(send_query(query_for("packages.aaa.example", DNS_TYPE_A))));
    EXPECT(EACCES, PINNED(send_query(query_for("packages.aab.example", DNS_TYPE_A))));
}

/* The second time, only the memo says that the address is allowed for that name alone. */
TEST(memo_of_a_verdict_keeps_a_connection_to_its_name, 0)
{
    allow_names("'packages.example:443'");
    teach("packages.example", SITE(1));
    for (int round = 0; round < 2; round++)
        EXPECT(EACCES, PINNED(send_message(connect_at(SOCK_STREAM, SITE(1), 443),
                                           hello_for("another.example"))));
}
