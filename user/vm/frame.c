// SPDX-License-Identifier: Apache-2.0
/* Making the frame, and keeping what the guest has left in it; see shares.h. */
#include "vm/shares.h"

#include "base/file.h"
#include "base/links.h"
#include "base/text.h"
#include "policy/resolve/file_tree.h"
#include "vm/protocol.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#define NEW_NAME ".agbpf-new"

/* With its mode and its times. */
static int copy_file(const char *source, int folder, const char *name, struct stat *ret_source)
{
    auto_close int from = open_plainly(source, O_RDONLY | O_NONBLOCK);
    auto_close int to = from < 0 ? from : or_errno(fstat(from, ret_source))
        ?: or_errno(openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    int r = to;

    while (to >= 0 && (r = or_errno(sendfile(to, from, NULL, 1 << 30))) > 0) {
    }
    return r ?: or_errno(fchmod(to, ret_source->st_mode & 0777))
                    ?: or_errno(futimens(to, (struct timespec[]){ret_source->st_atim, ret_source->st_mtim}));
}

/* Rules go by whether the folders on the way are open to others. */
static void make_folders(const char *frame, const char *path)
{
    char whole[2 * PATH_MAX];
    struct stat status;

    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        (void)snprintf(whole, sizeof(whole), "%s%.*s", frame, (int)(end - path), path);
        if (mkdir(whole, 0755) == 0 && stat(whole + strlen(frame), &status) == 0)
            (void)chmod(whole, (status.st_mode & 01777) | 0700);
    }
}

static int make_place(const char *frame, struct share *share)
{
    auto_arena struct arena arena = {};
    const char *place = arena_printf(&arena, "%s%s", frame, share->path);
    struct stat status = {};

    make_folders(frame, share->is_folder ? share->path : folder_of(&arena, share->path));
    if (share->is_folder)
        return or_errno(access(place, F_OK));
    if (share->kind == SHARE_LINK)
        return or_errno(symlink(share->source, place));

    const int r = share->kind == SHARE_COPY ? copy_file(share->path, AT_FDCWD, place, &status)
                                            : or_errno(mknod(place, S_IFREG | 0644, 0)) ?: write_text_at(AT_FDCWD, place, BLANK_TEXT);
    share->version = version_of(&status);
    if (r < 0 || lstat(place, &status) < 0)
        return r ?: negative_errno();
    share->copy = version_of(&status);
    return 0;
}

int make_frame(const char *frame, struct shares *shares, struct error *error)
{
    static const char *const own[] = {"/proc", "/sys", "/dev"};
    auto_arena struct arena arena = {};
    int r = or_errno(mkdir(frame, 0755) ?: chmod(frame, 0755));

    for (size_t i = 0; r == 0 && i < COUNT_OF(own); i++)
        make_folders(frame, own[i]);
    if (r < 0 || json_dump_file(shares->mounts, arena_printf(&arena, "%s" MOUNTS_FILE, frame),
                                JSON_COMPACT) < 0)
        return fail(error, r ?: negative_errno(), "cannot make %s: %m", frame);
    vec_foreach(share, &shares->list)
        if ((r = make_place(frame, share)) < 0)
            return fail(error, r, "cannot make a place for %s in %s: %m", share->path, frame);
    return 0;
}

struct change {
    const char *path;
    const char *next; /* in the frame; NULL if it was deleted */
    bool is_folder;
};

struct keeping {
    struct arena *arena;
    const char *frame;
    const struct shares *shares;
    change_judge *judge;
    VEC(struct change) changes;
    strings contested; /* folders in which both sides changed a file */
    strings *left;
};

static bool is_as_copied(const struct share *share, const char *path)
{
    struct stat status;

    if (lstat(path, &status) < 0)
        return !share && errno == ENOENT;

    const struct file_version version = version_of(&status);
    return share && memcmp(&version, &share->version, sizeof(version)) == 0;
}

static bool is_unchanged(const struct share *share, const struct stat *copy)
{
    const struct file_version version = version_of(copy);

    return memcmp(&version, &share->copy, sizeof(version)) == 0;
}

/* Returns whether it may be made. */
static bool propose(struct keeping *keeping, struct change change, const struct share *share)
{
    if (!keeping->judge(change.path, change.is_folder, change.next)) {
        vec_push(keeping->arena, keeping->left, change.path);
        return false;
    }
    if (!is_as_copied(share, change.path))
        vec_push(keeping->arena, &keeping->contested, folder_of(keeping->arena, change.path));
    vec_push(keeping->arena, &keeping->changes, change);
    return true;
}

static void look_through(struct keeping *keeping, const char *folder);

static void look_at_entry(struct keeping *keeping, const char *path)
{
    const struct share *share =
        bsearch((const void *)&path, keeping->shares->list.items, keeping->shares->list.count,
                sizeof(struct share), compare_by_path);
    const char *next = arena_printf(keeping->arena, "%s%s", keeping->frame, path);
    struct stat status, real;

    if (streq(path, "/dev") || streq(path, "/run") || lstat(next, &status) < 0)
        return;
    if (S_ISDIR(status.st_mode)) {
        if (share ? share->is_folder
                  : lstat(path, &real) == 0 ||
                        propose(keeping, (struct change){path, next, true}, NULL))
            look_through(keeping, path);
    } else if (share && (share->kind == SHARE_LINK || is_unchanged(share, &status))) {
        return;
    } else if (S_ISREG(status.st_mode) && (!share || share->kind == SHARE_COPY)) {
        (void)propose(keeping, (struct change){path, next, false}, share);
    } else {
        vec_push(keeping->arena, keeping->left, path);
    }
}

static void look_through(struct keeping *keeping, const char *folder)
{
    auto_closedir DIR *listing =
        opendir(arena_printf(keeping->arena, "%s%s", keeping->frame, folder));

    for (const struct dirent *entry; keeping->changes.count + keeping->left->count < MAX_SHARES &&
                                     (entry = next_entry(listing));)
        look_at_entry(keeping, arena_printf(keeping->arena, "%s/%s", folder, entry->d_name));
}

static int apply(struct arena *arena, const struct change *change)
{
    auto_close int folder = open_plainly(arena_printf(arena, "%s/", folder_of(arena, change->path)),
                                         O_PATH | O_DIRECTORY);
    const char *name = basename(change->path);

    if (folder < 0 || !change->next)
        return folder < 0 ? folder : or_errno(unlinkat(folder, name, 0));
    if (change->is_folder)
        return or_errno(mkdirat(folder, name, 0700));

    const int r = copy_file(change->next, folder, NEW_NAME, &(struct stat){})
                      ?: or_errno(renameat(folder, NEW_NAME, folder, name));
    (void)unlinkat(folder, NEW_NAME, 0);
    return r;
}

/* A database and its journal go together, so one contested file holds back those beside it. */
void keep_changes(struct arena *arena, const char *frame, const struct shares *shares,
                  change_judge *judge, strings *ret_left)
{
    struct keeping keeping = {arena, frame, shares, judge, .left = ret_left};
    struct stat status;

    look_through(&keeping, "");
    if (keeping.changes.count + ret_left->count >= MAX_SHARES) {
        vec_push(arena, ret_left,
                 arena_printf(arena, "all, being over the limit of %d", MAX_SHARES));
        return;
    }
    vec_foreach(share, &shares->list)
        if (share->kind == SHARE_COPY &&
            lstat(arena_printf(arena, "%s%s", frame, share->path), &status) < 0 && errno == ENOENT)
            (void)propose(&keeping, (struct change){.path = share->path}, share);
    vec_foreach(change, &keeping.changes)
        if ((!change->is_folder &&
             lists_text(&keeping.contested, folder_of(arena, change->path))) ||
            apply(arena, change) < 0)
            vec_push(arena, ret_left, change->path);
}
