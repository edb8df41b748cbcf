// SPDX-License-Identifier: Apache-2.0
#include "keeper/locks.h"

#include "base/file.h"
#include "base/time.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

/* Its holder touches a lock every few seconds, so one this old is a dead process's. */
#define STALE_S 60
#define RENEWAL_WAIT_S 75
#define SAVING_WAIT_S 5
#define PAUSE_US 50000

void locks_done(struct locks *locks)
{
    for (size_t at = 0; at < locks->made.size; at += strlen(locks->made.data + at) + 1)
        (void)rmdir(locks->made.data + at);
    buf_done(&locks->made);
    close_fd(&locks->folder);
}

static int make_lock(struct locks *locks, const char *home, const char *name, u64 deadline_ns)
{
    auto_buf struct buf path = {};
    struct stat status;

    buf_printf(&path, "%s/%s", home, name);
    while (mkdir(buf_text(&path), 0700) < 0) {
        if (errno != EEXIST || boot_ns() > deadline_ns)
            return errno == EEXIST ? -ETIMEDOUT : negative_errno();
        if (lstat(buf_text(&path), &status) < 0 ||
            (u64)status.st_mtime + STALE_S > wall_ns() / NSEC_PER_SEC || rmdir(buf_text(&path)) < 0)
            (void)usleep(PAUSE_US);
    }
    buf_put(&locks->made, path.data, path.size + 1);
    return 0;
}

/* The folder, since the file is replaced. */
static int lock_folder(struct locks *locks, const char *path, u64 deadline_ns)
{
    locks->folder = open_directory(path);
    while (locks->folder >= 0 && flock(locks->folder, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK || boot_ns() > deadline_ns)
            return errno == EWOULDBLOCK ? -ETIMEDOUT : negative_errno();
        (void)usleep(PAUSE_US);
    }
    return locks->folder < 0 ? locks->folder : 0;
}

int lock_for_renewal(struct locks *locks, enum login login, const char *home, struct error *error)
{
    const u64 deadline_ns = boot_ns() + RENEWAL_WAIT_S * NSEC_PER_SEC;
    auto_buf struct buf folder = {};

    buf_printf(&folder, "%s/%.*s", home, (int)strcspn(login_file(login), "/"), login_file(login));

    int r = lock_folder(locks, buf_text(&folder), deadline_ns);
    if (r == 0 && login == LOGIN_CLAUDE)
        r = make_lock(locks, home, ".claude/.oauth_refresh.lock", deadline_ns)
                ?: make_lock(locks, home, ".claude.lock", deadline_ns);
    return r < 0 ? fail(error, r, "cannot lock %s, to renew it: %m", buf_text(&folder)) : 0;
}

void lock_for_saving(struct locks *locks, enum login login, const char *home)
{
    if (login == LOGIN_CLAUDE)
        (void)make_lock(locks, home, ".claude/.storage-write.lock",
                        boot_ns() + SAVING_WAIT_S * NSEC_PER_SEC);
}
