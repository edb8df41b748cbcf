// SPDX-License-Identifier: Apache-2.0
/* Each operation on a file: allowed, refused and held. */
#include "harness.h"

#include <linux/openat2.h>
#include <sys/mount.h>
#include <sys/sysmacros.h>

/* The zones hold the same names, so an operation is made in one by entering it. */
#define IN(zone, call) (chdir(zone) ?: (call))

#define EACH_VERDICT(call, op, name, refusing_zone, rule)                        \
    do {                                                                         \
        ALLOWED(IN("open", call));                                               \
        REFUSED(IN(refusing_zone, call), op, ROOT "/" refusing_zone name, rule); \
        HELD(IN("asked", call), op, ROOT "/asked" name);                         \
    } while (0)
#define READS(call, name) EACH_VERDICT(call, "read", name, "secret", "secrets")
#define WRITES(call, name) EACH_VERDICT(call, "write", name, "readonly", "default")
#define DELETES(call, name) EACH_VERDICT(call, "delete", name, "readonly", "default")

static off_t size_of(const char *path)
{
    struct stat status;

    assert_return_code(stat(path, &status), errno);
    return status.st_size;
}

TEST(F1_open, EVERYWHERE)
{
    READS(open("file", O_RDONLY), "/file");
    READS(open("dir", O_RDONLY | O_DIRECTORY), "/dir");
    WRITES(open("file", O_WRONLY | O_APPEND), "/file");
}

TEST(F1_other_ways_to_open, EACH_USER)
{
    const struct open_how how = {.flags = O_RDONLY};

    REFUSED(syscall(SYS_openat2, AT_FDCWD, "secret/file", &how, sizeof(how)), "read",
            ROOT "/secret/file", "secrets");
    REFUSED(openat(open("open/dir", O_PATH), "../../secret/./file", O_RDONLY), "read",
            ROOT "/secret/file", "secrets");
    REFUSED(open("readonly/file", O_RDWR), "write", ROOT "/readonly/file", "default");
    REFUSED(open("readonly/file", O_ACCMODE), "write", ROOT "/readonly/file", "default");
    REFUSED(creat("readonly/file", 0644), "write", ROOT "/readonly/file", "default");
    ALLOWED(open("readonly/file", O_RDONLY));
}

TEST(F2_create, EVERYWHERE)
{
    WRITES(open("new", O_RDWR | O_CREAT | O_EXCL, 0644), "/new");
    assert_true(exists("open/new") && exists("asked/new"));
}

TEST(F3_create_flag_on_an_uncached_file, EVERYWHERE)
{
    begin_expectation();
    drop_caches();
    check_allowed(INSIDE(open("readonly/file", O_RDONLY | O_CREAT, 0644)), HERE);
    drop_caches();
    check_refused(INSIDE(open("readonly/file", O_WRONLY | O_CREAT, 0644)), EACCES, "write",
                  ROOT "/readonly/file", "default", HERE);
    drop_caches();
    check_held(START(open("asked/file", O_WRONLY | O_CREAT, 0644)), true, "write",
               ROOT "/asked/file", HERE);
}

TEST(F4_truncating_open, EVERYWHERE)
{
    WRITES(open("file", O_RDONLY | O_TRUNC), "/file");
    assert_int_equal(size_of("asked/file"), 0);
}

/* 9p has an atomic_open, as NFS and FUSE do. */
TEST(F5_truncating_open_on_a_network_filesystem, 0)
{
    /* It is not used for a name that is in the cache. */
    assert_int_equal(shell("echo text >/mnt/io/readonly"), 0);
    assert_return_code(mount(NULL, "/mnt/io", NULL, MS_REMOUNT, NULL), errno);
    FAILS(open("/mnt/io/readonly", O_WRONLY | O_CREAT | O_TRUNC, 0644), EACCES, "write",
          "/mnt/io/readonly", "default");
    assert_int_equal(size_of("/mnt/io/readonly"), 5);
    REFUSED(open("/mnt/io/readonly", O_RDONLY | O_TRUNC), "write", "/mnt/io/readonly", "default");
}

TEST(F8_truncate, EVERYWHERE)
{
    WRITES(truncate("file", 1), "/file");
    assert_int_equal(size_of("asked/file"), 1);
}

TEST(F9_ftruncate_of_an_inherited_descriptor, EVERYWHERE)
{
    const int refused = keep(open("readonly/file", O_WRONLY)),
              allowed = keep(open("open/file", O_WRONLY));

    REFUSED(ftruncate(refused, 1), "write", ROOT "/readonly/file", "default");
    ALLOWED(ftruncate(allowed, 1));
}

TEST(F11_mkdir_rmdir_unlink, EVERYWHERE)
{
    WRITES(mkdir("new", 0755), "/new");
    DELETES(rmdir("dir"), "/dir");
    DELETES(unlink("file"), "/file");
    assert_true(exists("asked/new") && !exists("asked/dir") && !exists("asked/file"));
}

TEST(F12_rename, EVERYWHERE)
{
    WRITES(rename("file", "new"), "/new");
    assert_true(exists("asked/new") && !exists("asked/file"));
}

TEST(F15_link, EVERYWHERE)
{
    WRITES(link("file", "new"), "/new");
}

TEST(F16_symlink, EVERYWHERE)
{
    WRITES(symlink("file", "new"), "/new");
}

TEST(F17_fifo, EVERYWHERE)
{
    WRITES(mkfifo("new", 0644), "/new");
}

TEST(F17_devices, 0)
{
    FLOORED(mknod("open/null", S_IFCHR | 0666, makedev(1, 3)), EPERM, "device");
    FLOORED(mknod("open/disk", S_IFBLK | 0666, makedev(254, 0)), EPERM, "device");
    FLOORED(open("/dev/vda", O_RDONLY), EPERM, "device");
    FLOORED(open("/dev/kmsg", O_WRONLY), EPERM, "device");
    ALLOWED(open("/dev/null", O_RDWR));
}

TEST(F18_chmod_and_chown, EVERYWHERE)
{
    WRITES(chmod("file", 0600), "/file");
    WRITES(chown("dir", USER, USER), "/dir");
    REFUSED(fchmod(open("readonly/program", O_RDONLY), 0700), "write", ROOT "/readonly/program",
            "default");
}

TEST(X1_exec, EVERYWHERE)
{
    EACH_VERDICT(EXEC("./program"), "exec", "/program", "secret", "secrets");
}

TEST(a_file_made_after_attaching_is_covered, EVERYWHERE)
{
    ALLOWED(mkdir("open/app", 0755));
    make_file("open/app/.env", "secret");
    make_file("open/app/.envy", "not secret");
    REFUSED(open("open/app/.env", O_RDONLY), "read", ROOT "/open/app/.env", "secrets");
    REFUSED(open("open/dir/.env", O_WRONLY | O_CREAT, 0644), "write", ROOT "/open/dir/.env",
            "secrets");
    ALLOWED(open("open/app/.envy", O_RDONLY));
}

TEST(a_folder_on_the_way_may_be_listed, EACH_USER)
{
    make_file("unlisted", "");
    ALLOWED(open(ROOT, O_RDONLY | O_DIRECTORY));
    REFUSED(open("unlisted", O_RDONLY), "read", ROOT "/unlisted", "default");
}

static long save_settings(void)
{
    if (mkdir(".tool.json.lock", 0755) < 0 || creat(".tool.json.tmp.1", 0644) < 0)
        return -1;
    return rename(".tool.json.tmp.1", ".tool.json") ?: rmdir(".tool.json.lock");
}

TEST(saving_through_a_lock_and_a_temporary_file, EVERYWHERE)
{
    use_rules("{name: settings, action: allow, write: './dir/.tool.json*'}");
    make_dir("dir");
    make_file("dir/.tool.json", "old");
    ALLOWED(IN("dir", save_settings()));
    assert_int_equal(size_of("dir/.tool.json"), 0);
    REFUSED(creat("dir/.bashrc", 0644), "write", ROOT "/dir/.bashrc", "default");
}

TEST(verdicts_stay_when_an_outsider_replaces_a_file, EVERYWHERE)
{
    for (int round = 0; round < 2; round++) {
        ALLOWED(open("readonly/file", O_RDONLY));
        REFUSED(open("secret/file", O_RDONLY), "read", ROOT "/secret/file", "secrets");
        assert_return_code(
            renameat2(AT_FDCWD, "readonly/file", AT_FDCWD, "secret/file", RENAME_EXCHANGE), errno);
    }
    assert_int_equal(shell("agbpf explain --policy " SUITE
                           "/policy.yaml read readonly/file secret/file | "
                           "grep -o '^[a-z]*' | xargs | grep -qx 'allow deny'"),
                     0);
}
