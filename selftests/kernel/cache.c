// SPDX-License-Identifier: Apache-2.0
/* The directory cache must never outlive what it was made from. Each test first warms it. */
#include "harness.h"

#include <sys/mount.h>

static long read_twice(int dir, const char *path)
{
    return openat(dir, path, O_RDONLY) < 0 ? -1 : openat(dir, path, O_RDONLY);
}

static int warm_folder(const char *path)
{
    make_dir(path);
    make_dir(format("%s/deep", path));
    make_file(format("%s/deep/file", path), "text");

    const int dir = keep(open(format("%s/deep", path), O_PATH));
    ALLOWED(read_twice(dir, "file"));
    return dir;
}

TEST(cache_after_an_ancestor_moves, EACH_FILESYSTEM)
{
    const int dir = warm_folder("open/tree");

    assert_return_code(rename("open/tree", "secret/tree"), errno);
    REFUSED(read_twice(dir, "file"), "read", ROOT "/secret/tree/deep/file", "secrets");
    assert_return_code(rename("secret/tree", "open/tree"), errno);
    ALLOWED(read_twice(dir, "file"));
    assert_return_code(rename("open/tree", "open/.env"), errno);
    REFUSED(read_twice(dir, "file"), "read", ROOT "/open/.env/deep/file", "secrets");
}

TEST(cache_after_ancestors_are_exchanged, EACH_FILESYSTEM)
{
    const int dir = warm_folder("open/tree");

    assert_return_code(renameat2(AT_FDCWD, "secret/dir", AT_FDCWD, "open/tree", RENAME_EXCHANGE),
                       errno);
    REFUSED(read_twice(dir, "file"), "read", ROOT "/secret/dir/deep/file", "secrets");
}

TEST(cache_after_a_mount_is_placed_on_top, EACH_FILESYSTEM)
{
    (void)warm_folder("open/tree");
    assert_return_code(mount("open/tree", "secret/dir", NULL, MS_BIND, NULL), errno);
    REFUSED(read_twice(AT_FDCWD, "secret/dir/deep/file"), "read", ROOT "/secret/dir/deep/file",
            "secrets");
    ALLOWED(read_twice(AT_FDCWD, "open/tree/deep/file"));
    assert_return_code(mount("readonly/file", "secret/file", NULL, MS_BIND, NULL), errno);
    ALLOWED(read_twice(AT_FDCWD, "readonly/file"));
    REFUSED(read_twice(AT_FDCWD, "secret/file"), "read", ROOT "/secret/file", "secrets");
}

TEST(cache_after_a_mount_moves, 0)
{
    assert_return_code(mount("tmpfs", "open/dir", "tmpfs", 0, NULL), errno);

    const int dir = warm_folder("open/dir/tree");
    assert_return_code(mount("open/dir", "secret/dir", NULL, MS_MOVE, NULL), errno);
    REFUSED(read_twice(dir, "file"), "read", ROOT "/secret/dir/tree/deep/file", "secrets");
}

/* No rename and no mount comes between, so only the folder's identity can tell. */
static long visit_successors(int request, int done)
{
    char zone;

    while (read(request, &zone, 1) == 1) {
        const bool opened =
            read_twice(AT_FDCWD, zone == 'o' ? "open/again/file" : "secret/again/file") >= 0;

        closefrom(done > request ? done + 1 : request + 1);
        if (write(done, opened == (zone == 'o') ? "y" : "n", 1) != 1)
            return -1;
    }
    return 0;
}

TEST(cache_after_an_inode_is_reused, EACH_FILESYSTEM)
{
    int request[2] = {}, done[2] = {};
    char right = 0;

    assert_return_code(pipe(request) ?: pipe(done), errno);
    (void)keep(request[0]), (void)keep(request[1]), (void)keep(done[0]), (void)keep(done[1]);
    (void)START(visit_successors(request[0], done[1]));
    for (int round = 0; round < 60; round++) {
        const char *zone = round % 4 < 3 ? "open" : "secret";

        make_dir(format("%s/again", zone));
        make_file(format("%s/again/file", zone), "text");
        assert_true(write(request[1], zone, 1) == 1 && read(done[0], &right, 1) == 1);
        assert_int_equal(right, 'y');
        assert_return_code(unlink(format("%s/again/file", zone)) ?: rmdir(format("%s/again", zone)),
                           errno);
        (void)usleep(15000); /* inodes are freed after a grace period */
    }
}

TEST(cache_after_the_policy_is_replaced, 0)
{
    const int dir = warm_folder("open/tree");

    use_rules("{name: open, action: allow, read: ./open}, {name: newer, action: deny, read: "
              "./open/tree}");
    REFUSED(read_twice(dir, "file"), "read", ROOT "/open/tree/deep/file", "newer");
    restore_policy();
    ALLOWED(read_twice(dir, "file"));
}

TEST(cache_after_caches_are_dropped, EACH_FILESYSTEM)
{
    for (int round = 0; round < 5; round++) {
        drop_caches();
        EXPECT(0, INSIDE(read_twice(AT_FDCWD, "readonly/file")));
        drop_caches();
        EXPECT(EACCES, INSIDE(read_twice(AT_FDCWD, "secret/file")));
    }
}

TEST(cache_is_apart_for_each_policy, 0)
{
    const int dir = warm_folder("open/tree");

    attach_policy("/tests/outside", "rules: []", "");
    EXPECT(EACCES, OUTSIDE(read_twice(dir, "file")));
    ALLOWED(read_twice(dir, "file"));
}

TEST(cache_judges_each_last_name, EACH_FILESYSTEM)
{
    const int dir = warm_folder("open/tree");
    const char *longest = format("open/tree/deep/%0251d.pem", 0);

    use_rules("{name: open, action: allow, read: ./open}, {name: keys, action: deny, read: "
              "['**/*.pem', '**/private/']}");
    make_file("open/tree/deep/a.pem", "secret");
    make_file(longest, "secret");
    for (int size = 27; size <= 61; size += size < 37 ? 1 : 12) {
        make_file(format("open/tree/deep/%0*d.pem", size, 0), "secret");
        make_file(format("open/tree/deep/%0*d.pe", size, 0), "text");
        EXPECT(0, INSIDE(read_twice(dir, format("%0*d.pe", size, 0))));
        EXPECT(EACCES, INSIDE(read_twice(dir, format("%0*d.pem", size, 0))));
    }
    make_file("open/tree/deep/private", "a file");
    make_dir("open/tree/private");
    ALLOWED(read_twice(dir, "file") | read_twice(dir, "private") | read_twice(dir, "."));
    REFUSED(read_twice(dir, "a.pem"), "read", ROOT "/open/tree/deep/a.pem", "keys");
    REFUSED(read_twice(dir, format("%0251d.pem", 0)), "read", NULL, "keys");
    REFUSED(read_twice(dir, "../private"), "read", ROOT "/open/tree/private", "keys");
}

#define MANY_NAMES 8000

/* Enough to fill nearly every place in which a name is remembered. */
static long read_many_names(void)
{
    for (int i = 0; i < MANY_NAMES; i++) {
        char name[32];

        (void)snprintf(name, sizeof(name), "open/many/%04d", i);
        if (close(open(name, O_RDONLY)) < 0)
            return -1;
    }
    return 0;
}

TEST(cache_takes_no_name_for_another_of_its_size, 0)
{
    make_dir("open/many");
    make_file("open/many/.env", "");
    for (int i = 0; i < MANY_NAMES; i++)
        make_file(format("open/many/%04d", i), "");
    EXPECT(EACCES,
           INSIDE(read_many_names() ? fail_with(ENODATA) : open("open/many/.env", O_RDONLY)));
}

/* A folder's entry is made from its parent's, without a walk. */
TEST(cache_entries_that_are_derived, EACH_FILESYSTEM)
{
    use_rules("{name: open, action: allow, read: ./open, except: ./open/tree/deep/left-out}, "
              "{name: keys, action: deny, read: ['**/keys', './open/tree/*/a/b/file']}");

    const int dir = warm_folder("open/tree");
    assert_int_equal(shell("cd open/tree/deep && for name in keys left-out a a/b; do mkdir $name "
                           "&& touch $name/file; done"),
                     0);
    REFUSED(read_twice(dir, "keys/file"), "read", ROOT "/open/tree/deep/keys/file", "keys");
    REFUSED(read_twice(dir, "left-out/file"), "read", ROOT "/open/tree/deep/left-out/file",
            "default");
    ALLOWED(read_twice(dir, "a/file"));
    REFUSED(read_twice(dir, "a/b/file"), "read", ROOT "/open/tree/deep/a/b/file", "keys");
    assert_return_code(rename("open/tree/deep/a", "open/tree/deep/keys/a"), errno);
    REFUSED(read_twice(dir, "keys/a/file"), "read", ROOT "/open/tree/deep/keys/a/file", "keys");
}

TEST(cache_entries_that_are_derived_from_several_levels_up, EACH_FILESYSTEM)
{
    use_rules(
        "{name: open, action: allow, read: ./open}, {name: keys, action: deny, read: '**/keys'}");

    const int dir = warm_folder("open/tree");
    assert_int_equal(shell("cd open/tree/deep && for name in keys/a/b a/keys/b b/a/keys c/a/b "
                           "d/keys/a/b/c; do mkdir -p $name && touch $name/file; done"),
                     0);
    ALLOWED(read_twice(dir, "c/a/b/file"));
    REFUSED(read_twice(dir, "keys/a/b/file"), "read", NULL, "keys");
    REFUSED(read_twice(dir, "a/keys/b/file"), "read", NULL, "keys");
    REFUSED(read_twice(dir, "b/a/keys/file"), "read", NULL, "keys");
    REFUSED(read_twice(dir, "d/keys/a/b/c/file"), "read", NULL, "keys");
}

/* Every child runs the tests' own program, which the first call shows to be in no condition. */
TEST(cache_of_callers_after_the_running_program_is_renamed, 0)
{
    use_rules("{name: open, action: allow, write: ./open}, {name: suspect, action: deny, write: "
              "./open, when: {program: " SUITE "/suspect}}");
    ALLOWED(open("open/file", O_WRONLY));
    assert_return_code(rename(SUITE "/kernel", SUITE "/suspect"), errno);

    const int outcome = INSIDE(open("open/file", O_WRONLY));
    assert_return_code(rename(SUITE "/suspect", SUITE "/kernel"), errno);
    EXPECT(EACCES, outcome);
    use_rules("{name: open, action: allow, write: ./open}");
    ALLOWED(open("open/file", O_WRONLY));
    use_rules("{name: open, action: allow, write: ./open}, {name: suspect, action: deny, write: "
              "./open, when: {program: " SUITE "/kernel}}");
    EXPECT(EACCES, INSIDE(open("open/file", O_WRONLY)));
}
