// SPDX-License-Identifier: Apache-2.0
#include "base/file.h"

#include "base/time.h"

#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <linux/openat2.h>
#include <poll.h>
#include <sys/syscall.h>

#define READ_BYTES 16384

int read_fd(int fd, size_t limit, struct buf *out)
{
    for (const size_t start = out->size; out->size - start <= limit;) {
        char *room = buf_reserve(out, READ_BYTES);
        if (!room)
            return -ENOMEM;

        const ssize_t size = read(fd, room, READ_BYTES);
        if (size == 0)
            return 0;
        if (size > 0)
            out->size += size;
        else if (errno != EINTR)
            return negative_errno();
    }
    return -EFBIG;
}

int read_file_at(int dir, const char *path, size_t limit, struct buf *out)
{
    auto_close int fd = openat(dir, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

    return fd < 0 ? negative_errno() : read_fd(fd, limit, out);
}

int write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t written = write(fd, (const char *)bytes + done, size - done);

        if (written >= 0)
            done += written;
        else if (errno != EINTR)
            return negative_errno();
    }
    return 0;
}

bool await_input(int fd, int patience_ms)
{
    return TEMP_FAILURE_RETRY(poll(&(struct pollfd){fd, POLLIN, 0}, 1, patience_ms)) > 0;
}

bool await_room(int fd, int patience_ms)
{
    return TEMP_FAILURE_RETRY(poll(&(struct pollfd){fd, POLLOUT, 0}, 1, patience_ms)) > 0;
}

int write_text_at(int dir, const char *path, const char *text)
{
    auto_close int fd = openat(dir, path, O_WRONLY | O_CLOEXEC);

    return fd < 0 ? negative_errno() : write_all(fd, text, strlen(text));
}

int replace_file_at(int dir, const char *name, const void *bytes, size_t size, bool durable)
{
    (void)unlinkat(dir, ".new", 0); /* what a crash left may be another user's */

    auto_close int fd =
        openat(dir, ".new", O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return negative_errno();

    const int r = write_all(fd, bytes, size);
    if (r < 0)
        return r;
    if ((durable && fsync(fd) < 0) || renameat(dir, ".new", dir, name) < 0)
        return negative_errno();
    return durable ? or_errno(fsync(dir)) : 0;
}

int replace_public_file_at(int dir, const char *name, const void *bytes, size_t size)
{
    return replace_file_at(dir, name, bytes, size, true) ?: or_errno(fchmodat(dir, name, 0644, 0));
}

int create_shared_file(int dir, const char *name, int flags, gid_t group)
{
    auto_close int fd = openat(dir, name, flags | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0640);

    if (fd < 0 || (group != (gid_t)-1 && (fchown(fd, -1, group) < 0 || fchmod(fd, 0640) < 0)))
        return negative_errno();
    return TAKE_FD(fd);
}

int open_directory(const char *path)
{
    return or_errno(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

int open_made_directory(const char *path, mode_t mode)
{
    auto_free char *copy = strdup(path);

    if (!copy)
        return -ENOMEM;
    for (char *slash = copy; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        (void)mkdir(copy, 0755);
        *slash = '/';
    }
    if (mkdir(path, mode) < 0 && errno != EEXIST)
        return negative_errno();
    return open_directory(path);
}

DIR *list_directory(int dir)
{
    auto_close int fd = openat(dir, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);

    if (listing)
        (void)TAKE_FD(fd);
    return listing;
}

const struct dirent *next_entry(DIR *listing)
{
    const struct dirent *entry;

    do
        entry = listing ? readdir(listing) : NULL;
    while (entry && (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0));
    return entry;
}

char *read_link_at(int dir, const char *path)
{
    char target[PATH_MAX];
    const ssize_t size = readlinkat(dir, path, target, sizeof(target));

    return size < 0 || size == sizeof(target) ? NULL : strndup(target, size);
}

u64 changed_ns(const struct stat *status)
{
    return status->st_ctim.tv_sec * NSEC_PER_SEC + status->st_ctim.tv_nsec;
}

void let_change_time_settle(const struct stat *status)
{
    /* Some file systems keep only whole seconds. */
    const u64 tick = CLOCK_TICK_NS + (status->st_ctim.tv_nsec ? 0 : NSEC_PER_SEC);

    if (wall_ns() - changed_ns(status) < tick)
        (void)usleep(tick / 1000);
}

/* Only folders are tested for lying on another mount: an overlay's files have their layers'
 * devices. */
void remove_tree(const char *path)
{
    FTS *tree =
        fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);

    if (!tree)
        return;
    for (const FTSENT *entry; (entry = fts_read(tree));)
        if (entry->fts_info != FTS_D)
            (void)remove(entry->fts_path);
    (void)fts_close(tree);
}

int open_plainly(const char *path, u64 flags)
{
    const struct open_how how = {.flags = flags | O_CLOEXEC,
                                 .mode = flags & O_CREAT ? 0600 : 0,
                                 .resolve = RESOLVE_NO_SYMLINKS};

    return or_errno(syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how)));
}
