// SPDX-License-Identifier: Apache-2.0
/* A scan works on a copy, which nobody can change under it and which a run may spoil. */
#include "base/file.h"
#include "base/links.h"
#include "base/text.h"
#include "models/transfer.h"
#include "scan/scan.h"

#include <fcntl.h>
#include <sys/statvfs.h>

#define MAX_DEPTH 100

struct copying {
    struct scan *scan;
    const char *root;
    const char *blobs; /* the one folder outside that links may lead to, or NULL */
    struct stat scratch;
    size_t count;
    struct meter meter; /* whose total grows as files are met */
    struct error *error;
};

/* A copy may be of many gigabytes, and an interrupt must not leave it behind. */
static int remove_at_our_end(const char *folder)
{
    int ends[2];
    const pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();

    if (child == 0) {
        (void)setsid();
        (void)dup2(ends[0], STDIN_FILENO);
        closefrom(STDOUT_FILENO);
        while (read(STDIN_FILENO, &(char){0}, 1) > 0)
            continue;
        remove_tree(folder);
        _exit(0);
    }
    return or_errno(child < 0 ? -1 : close(ends[0]));
}

int make_scratch(struct scan *scan, struct error *error)
{
    /* /tmp is often in memory. */
    const char *parent = getenv("TMPDIR") && *getenv("TMPDIR") ? getenv("TMPDIR") : "/var/tmp";
    char *folder =
        arena_printf(scan->arena, "%s/agbpf-scan-XXXXXX", real_path(scan->arena, parent) ?: parent);

    scan->scratch = mkdtemp(folder);
    scan->copy = arena_printf(scan->arena, "%s/target", folder);

    const int r = !scan->scratch ? negative_errno()
                                 : remove_at_our_end(folder) ?: or_errno(mkdir(scan->copy, 0700));
    return r < 0 ? fail(error, r, "cannot make a folder in %s: %m", parent) : 0;
}

bool is_hub_snapshot(struct arena *arena, const char *path)
{
    const char *snapshots = folder_of(arena, path);

    return ends_with(snapshots, "/snapshots") &&
           after_prefix(basename(folder_of(arena, snapshots)), "models--");
}

static int copy_bytes(struct meter *meter, int from, int folder, const char *name)
{
    struct stat status;
    struct statvfs room;

    if (fstat(from, &status) < 0 || fstatvfs(folder, &room) < 0)
        return negative_errno();
    if (!S_ISREG(status.st_mode))
        return -EBUSY;
    if ((u64)status.st_size / room.f_frsize > room.f_bavail)
        return -ENOSPC;

    auto_close int to = or_errno(openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                                        status.st_mode & S_IXUSR ? 0755 : 0644));
    meter->done = meter->total;
    meter->total += status.st_size;
    return to < 0 ? to : copy_file(from, to, meter);
}

static int copy_regular(struct copying *copying, int from, const char *source, int to,
                        const char *name)
{
    auto_close int file =
        or_errno(openat(from, source, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));

    return file < 0 ? file : copy_bytes(&copying->meter, file, to, name);
}

/* One that stays within the target is made again, so that it stays within the copy. */
static int copy_link(struct copying *copying, int to, const char *path)
{
    struct arena *arena = copying->scan->arena;
    auto_free char *real = realpath(arena_printf(arena, "%s/%s", copying->root, path), NULL);

    if (real && is_within(real, copying->root))
        return or_errno(symlinkat(
            arena_printf(arena, "%s%s", copying->scan->copy, real + strlen(copying->root)), to,
            basename(path)));
    if (real && copying->blobs && is_within(real, copying->blobs))
        return copy_regular(copying, AT_FDCWD, real, to, basename(path));
    report_gap(copying->scan, path, "it is a link that leads out of the target, or nowhere");
    return 0;
}

static int copy_folder(struct copying *copying, int from, int to, const char *prefix, int depth);

static int copy_entry(struct copying *copying, int from, int to, const char *path, int depth)
{
    const char *name = basename(path);
    const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    struct stat status;
    int r = or_errno(fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW));

    if (r == 0 && S_ISDIR(status.st_mode)) {
        if (status.st_ino == copying->scratch.st_ino && status.st_dev == copying->scratch.st_dev)
            return 0;

        auto_close int inner = or_errno(openat(from, name, flags));
        auto_close int made =
            or_errno(mkdirat(to, name, 0755)) ?: or_errno(openat(to, name, flags));
        if (inner >= 0 && made >= 0)
            return copy_folder(copying, inner, made,
                               arena_printf(copying->scan->arena, "%s/", path), depth + 1);
        r = inner < 0 ? inner : made;
    } else if (r == 0 && S_ISLNK(status.st_mode)) {
        r = copy_link(copying, to, path);
    } else if (r == 0 && S_ISREG(status.st_mode)) {
        r = copy_regular(copying, from, name, to, name);
    } else if (r == 0) {
        report_gap(copying->scan, path, "it is neither a file, a folder nor a link");
    }
    return r < 0 ? fail(copying->error, r, "cannot copy %s: %m", path) : 0;
}

static int copy_folder(struct copying *copying, int from, int to, const char *prefix, int depth)
{
    auto_closedir DIR *listing = list_directory(from);
    int r = listing ? 0 : fail(copying->error, -EIO, "cannot list ./%s", prefix);

    if (depth > MAX_DEPTH)
        return fail(copying->error, -EFBIG, "it has folders over %d deep", MAX_DEPTH);
    for (const struct dirent *entry; r == 0 && (entry = next_entry(listing));)
        r = ++copying->count > MAX_SCANNED_FILES
                ? fail(copying->error, -EFBIG, "it has over %d files", MAX_SCANNED_FILES)
                : copy_entry(copying, from, to,
                             arena_printf(copying->scan->arena, "%s%s", prefix, entry->d_name),
                             depth);
    return r;
}

int copy_target(struct scan *scan, const char *path, struct error *error)
{
    struct copying copying = {scan, path, .meter.doing = "copying", .error = error};
    auto_close int to = open_directory(scan->copy), from = open_directory(path);
    int r = to < 0 ? to : or_errno(stat(scan->scratch, &copying.scratch));

    if (is_hub_snapshot(scan->arena, path))
        copying.blobs = arena_printf(scan->arena, "%s/blobs",
                                     folder_of(scan->arena, folder_of(scan->arena, path)));
    if (r == 0 && from >= 0)
        return copy_folder(&copying, from, to, "", 0);
    r = r ?: from == -ENOTDIR ? copy_regular(&copying, AT_FDCWD, path, to, basename(path)) : from;
    return r < 0 ? fail(error, r, "cannot copy it: %m") : 0;
}
