// SPDX-License-Identifier: Apache-2.0
#include "models/store.h"

#include "base/file.h"
#include "base/places.h"
#include "base/text.h"
#include "base/time.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/statvfs.h>

#define INDEX "index.json"
#define INDEX_VERSION 1
#define MAX_INDEX_BYTES (16U << 20)
#define LEFTOVERS_NS (7 * DAY_NS) /* for how long a pull that broke off can be resumed */

void model_store_done(struct model_store *store)
{
    if (!store->folder)
        return;
    close_fd(&store->dir);
    close_fd(&store->blobs);
    json_decref(store->index);
    *store = (struct model_store){};
}

const char *model_folder(struct arena *arena, const char *home)
{
    return arena_printf(arena, "%s/models",
                        home ? user_state_folder(arena, home) : place(PLACE_STATE));
}

/* Whatever the umask, the host's is for every user, and a push reads it as nobody. */
static int make_and_lock(struct model_store *store)
{
    const mode_t mask = umask(022);

    store->dir = open_made_directory(store->folder, 0755);
    (void)mkdirat(store->dir, "blobs", 0755);
    (void)umask(mask);
    if (store->dir < 0 || flock(store->dir, LOCK_EX | LOCK_NB) == 0)
        return store->dir;
    say("waiting for another command that changes %s", store->folder);
    return or_errno(flock(store->dir, LOCK_EX));
}

int model_store_open(struct arena *arena, const char *folder, bool to_change,
                     struct model_store *ret, struct error *error)
{
    *ret = (struct model_store){arena, folder, -EBADF, -EBADF, NULL};

    int r = to_change ? make_and_lock(ret) : (ret->dir = open_directory(folder));
    if (r < 0 && (to_change || r != -ENOENT))
        return fail(error, r, "cannot open %s: %m", folder);
    ret->blobs = openat(ret->dir, "blobs", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    r = r < 0 ? r
              : read_json_at(ret->dir, INDEX, MAX_INDEX_BYTES, JSON_REJECT_DUPLICATES, &ret->index);
    if (r < 0 && r != -ENOENT)
        return fail(error, r, "cannot read %s/" INDEX ": %m", folder);
    if (r < 0)
        ret->index = json_pack("{si s{}}", "version", INDEX_VERSION, "models");
    if (json_count(ret->index, "version") != INDEX_VERSION || !json_is_object(model_entries(ret)))
        return fail(error, -EPROTO, "%s/" INDEX " is %s", folder,
                    json_count(ret->index, "version") > INDEX_VERSION ? "of a later agbpf"
                                                                      : "damaged");
    return 0;
}

int model_store_find(struct arena *arena, const char *home, const char *name,
                     struct model_store *ret, struct error *error)
{
    const int r = model_store_open(arena, model_folder(arena, home), false, ret, error);

    if (r == -EACCES && !home) /* which is no reason to keep a user from their own */
        return fail(error, -ENOENT, "there is no model \"%s\"", name);
    if (r < 0 || json_object_get(model_entries(ret), name))
        return r;
    model_store_done(ret);
    return home ? model_store_find(arena, NULL, name, ret, error)
                : fail(error, -ENOENT, "there is no model \"%s\"", name);
}

json_t *model_entries(const struct model_store *store)
{
    return json_object_get(store->index, "models");
}

const char *blob_name(const char *digest)
{
    return digest + strlen("sha256:");
}

int open_blob(const struct model_store *store, const char *digest)
{
    return or_errno(openat(store->blobs, blob_name(digest), O_RDONLY | O_CLOEXEC));
}

int keep_blob(const struct model_store *store, int fd, int dir, const char *name,
              const char *digest, struct error *error)
{
    if (fchmod(fd, 0644) < 0 || fsync(fd) < 0 ||
        renameat(dir, name, store->blobs, blob_name(digest)) < 0)
        return fail(error, negative_errno(), "cannot write to %s: %m", store->folder);
    return 0;
}

int open_part(const struct model_store *store, const char *name, u64 size, struct error *error)
{
    auto_close int fd =
        openat(store->blobs, name, O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
    struct statvfs space;

    if (fd < 0 || fstatvfs(fd, &space) < 0)
        return fail(error, negative_errno(), "cannot write to %s: %m", store->folder);
    if (space.f_blocks && size > lseek(fd, 0, SEEK_END) + space.f_bavail * space.f_frsize)
        return fail(error, -ENOSPC, "%s has no room for its %llu MB", store->folder,
                    size / 1000000);
    return TAKE_FD(fd);
}

int keep_text(const struct model_store *store, const char *text, struct error *error)
{
    auto_close int fd = open_part(store, "copy.part", strlen(text), error);
    char digest[DIGEST_SIZE];
    const int r = fd < 0 ? 0 : or_errno(ftruncate(fd, 0)) ?: write_all(fd, text, strlen(text));

    if (fd < 0 || r < 0)
        return fd < 0 ? fd : fail(error, r, "cannot write to %s: %m", store->folder);
    return keep_blob(store, fd, store->blobs, "copy.part",
                     digest_of_text(text, strlen(text), digest), error);
}

int read_model(const struct model_store *store, const json_t *entry, struct stored_model *ret,
               struct error *error)
{
    const char *digest = arena_printf(store->arena, "%s", json_text(entry, "digest"));
    auto_buf struct buf text = {};
    char actual[DIGEST_SIZE];

    if (!is_digest(digest) ||
        read_file_at(store->blobs, blob_name(digest), MAX_MANIFEST_BYTES, &text) < 0 ||
        !streq(digest_of_text(text.data, text.size, actual), digest))
        return fail(error, -EBADMSG, "its manifest in %s is missing or has changed", store->folder);
    *ret = (struct stored_model){digest, .manifest = arena_text(store->arena, &text)};
    if (is_digest(json_text(entry, "bundles")))
        ret->bundles = arena_printf(store->arena, "%s", json_text(entry, "bundles"));
    return read_pack(store->arena, ret->manifest, &ret->files, NULL, &ret->config, error);
}

/* Adds their names to the keys of SET. */
static bool note_blobs(const struct model_store *store, const json_t *entry, json_t *set)
{
    struct stored_model model;

    if (read_model(store, entry, &model, &(struct error){}) < 0)
        return false;
    set_member(set, blob_name(model.digest), json_true());
    set_member(set, blob_name(model.config.digest), json_true());
    if (model.bundles)
        set_member(set, blob_name(model.bundles), json_true());
    vec_foreach(file, &model.files)
        set_member(set, blob_name(file->digest), json_true());
    return true;
}

/* RELEASED is a set of blobs, which go unless a model needs them. */
static void sweep(const struct model_store *store, const json_t *released)
{
    json_auto_t *needed = json_object();
    auto_closedir DIR *listing = list_directory(store->blobs);
    struct stat status;

    json_foreach_member(name, entry, model_entries(store))
        if (!note_blobs(store, entry, needed))
            return; /* Any blob may be that one's. */
    for (const struct dirent *blob; (blob = next_entry(listing));)
        if (!json_object_get(needed, blob->d_name) &&
            (json_object_get(released, blob->d_name) ||
             (fstatat(store->blobs, blob->d_name, &status, 0) == 0 &&
              status.st_mtime * NSEC_PER_SEC + LEFTOVERS_NS < wall_ns())))
            (void)unlinkat(store->blobs, blob->d_name, 0);
}

void drop_blobs(const struct model_store *store, const model_files *blobs)
{
    json_auto_t *released = json_object();

    vec_foreach(blob, blobs)
        set_member(released, blob_name(blob->digest), json_true());
    sweep(store, released);
}

int set_model(struct model_store *store, const char *name, json_t *entry, struct error *error)
{
    json_auto_t *released = json_object();

    (void)note_blobs(store, json_object_get(model_entries(store), name), released);
    if (entry)
        set_member(model_entries(store), name, entry);
    else
        (void)json_object_del(model_entries(store), name);
    (void)fsync(store->blobs);

    int r = replace_json_at(store->dir, INDEX, store->index, true);
    if ((r = r ?: or_errno(fchmodat(store->dir, INDEX, 0644, 0))) < 0)
        return fail(error, r, "cannot write %s/" INDEX ": %m", store->folder);
    sweep(store, released);
    return 0;
}
