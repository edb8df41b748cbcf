// SPDX-License-Identifier: Apache-2.0
/* Models as plain files. */
#include "artifact/seal.h"
#include "base/file.h"
#include "base/links.h"
#include "base/text.h"
#include "models/moving.h"
#include "models/transfer.h"
#include "models/vouching.h"

#include <fcntl.h>
#include <libgen.h>

bool names_folder(const char *text)
{
    return *text == '/' || streq(text, ".") || streq(text, "..") || after_prefix(text, "./") ||
           after_prefix(text, "../");
}

static bool is_beneath(struct arena *arena, const char *path, const char *folder)
{
    const char *real = real_path(arena, path), *top = real_path(arena, folder);

    return real && top && after_prefix(real, arena_printf(arena, "%s/", top));
}

/* A link in a cloned repository could name a private key, which a push would then publish. The
 * links in a snapshot of the hub's own client lead to its blobs. */
static int fetch(struct origin *origin, const struct model_file *file, int fd,
                 const struct meter *meter, struct error *error)
{
    struct arena *arena = &origin->registry.arena;
    const char *path = arena_printf(arena, "%s/%s", origin->base, file->path),
               *parent = dirname(arena_printf(arena, "%s", origin->base));

    if (!is_beneath(arena, path,
                    ends_with(parent, "/snapshots") ? arena_printf(arena, "%s/..", parent)
                                                    : origin->base))
        return fail(error, -EBADMSG, "it is a link that leads out of the folder, or nowhere");

    auto_close int from = or_errno(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    const int r = from < 0 ? from : or_errno(ftruncate(fd, 0)) ?: copy_file(from, fd, meter);
    return r < 0 ? fail(error, r, "cannot copy it: %m") : 0;
}

/* PREFIX is empty, or ends with a slash. */
static int list_files(struct origin *origin, const char *prefix, struct error *error)
{
    struct arena *arena = &origin->registry.arena;
    const char *folder = arena_printf(arena, "%s/%s", origin->base, prefix);
    auto_closedir DIR *listing = opendir(folder);
    int r = listing ? 0 : fail(error, -EINVAL, "cannot read %s: %s", folder, strerror(errno));

    for (const struct dirent *entry;
         r == 0 && origin->files.count <= MAX_MODEL_FILES && (entry = next_entry(listing));) {
        const char *path = arena_printf(arena, "%s%s", prefix, entry->d_name);
        struct stat own = {}, target = {};

        if (entry->d_name[0] == '.')
            continue;
        (void)fstatat(dirfd(listing), entry->d_name, &own, AT_SYMLINK_NOFOLLOW);
        (void)fstatat(dirfd(listing), entry->d_name, &target, 0);
        if (S_ISDIR(own.st_mode))
            r = list_files(origin, arena_printf(arena, "%s/", path), error);
        else if (S_ISREG(target.st_mode))
            vec_push(arena, &origin->files, ((struct model_file){path, .size = target.st_size}));
        else
            r = fail(error, -EBADMSG, "%s is neither a folder, a file, nor a link to a file", path);
    }
    return r;
}

int open_folder(struct origin *origin, const char *source, struct error *error)
{
    auto_evidence struct evidence evidence = {};
    const int r = read_evidence(&origin->registry.arena, source, NULL, &evidence, error);

    origin->bundles = TAKE_PTR(evidence.bundles);
    origin->base = origin->pinned = source;
    origin->fetch = fetch;
    return r ?: list_files(origin, "", error) ?: check_model_files(&origin->files, error);
}

static int export_file(const struct model_store *store, const struct model_file *file,
                       const char *folder, const struct meter *meter, struct error *error)
{
    const char *path = arena_printf(store->arena, "%s/%s", folder, file->path);
    auto_close int from = open_blob(store, file->digest);
    struct model_file actual = {};

    if (from < 0 || measure_file(store->arena, from, false, meter, &actual) < 0 ||
        !streq(actual.digest, file->digest) || lseek(from, 0, SEEK_SET) < 0)
        return fail(error, -EBADMSG, "%s is missing from the store, or has changed", file->path);

    auto_close int dir = open_made_directory(dirname(arena_printf(store->arena, "%s", path)), 0755);
    auto_close int to =
        dir < 0 ? dir : or_errno(open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
    const int r = to < 0 ? to : copy_file(from, to, meter) ?: or_errno(fsync(to));
    return r < 0 ? fail(error, r, "cannot write %s: %m", path) : 0;
}

int check_new_folder(const char *folder, struct error *error)
{
    auto_closedir DIR *listing = opendir(folder);

    return next_entry(listing) ? fail(error, -EINVAL, "%s is not empty; name a new folder", folder)
                               : 0;
}

int export_model(const struct model_store *store, const struct stored_model *model,
                 const char *folder, struct error *error)
{
    struct meter meter = {"copying", 0, total_size(&model->files)};

    if (check_new_folder(folder, error) < 0)
        return -EINVAL;
    vec_foreach(file, &model->files) {
        const int r = export_file(store, file, folder, &meter, error);

        if (r < 0)
            return r;
        meter.done += file->size;
    }
    return export_bundles(store, model, folder, error);
}
