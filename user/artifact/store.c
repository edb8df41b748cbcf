// SPDX-License-Identifier: Apache-2.0
#include "artifact/store.h"

#include "artifact/host_policy.h"
#include "base/file.h"
#include "base/places.h"

#include <fcntl.h>
#include <sys/file.h>

#define INDEX_VERSION 1

const char *store_folder(struct arena *arena, const char *home)
{
    return arena_printf(arena, "%s/policies",
                        geteuid() == 0 ? place(PLACE_STATE) : user_state_folder(arena, home));
}

static int load(const char *folder, const char *name, json_t **ret)
{
    auto_buf struct buf path = {};

    buf_printf(&path, "%s/%s.json", folder, name);
    return read_json_at(AT_FDCWD, buf_text(&path), 8 * (size_t)MAX_PACKAGE_BYTES,
                        JSON_REJECT_DUPLICATES, ret)
               ?: *ret ? 0
                       : -EBADMSG;
}

static int save(int dir, const char *name, const json_t *value, struct error *error)
{
    auto_buf struct buf file = {};

    buf_printf(&file, "%s.json", name);

    const int r = replace_json_at(dir, buf_text(&file), value, true)
                      ?: or_errno(fchmodat(dir, buf_text(&file), 0644, 0));
    return r < 0 ? fail(error, r, "cannot save it in the store: %m") : 0;
}

int read_store_index(const char *folder, json_t **ret, struct error *error)
{
    const int r = load(folder, "index", ret);

    if (r == -ENOENT)
        *ret = json_pack("{si s{} s{}}", "version", INDEX_VERSION, "tags", "revisions");
    else if (r < 0 || json_count(*ret, "version") != INDEX_VERSION)
        return fail(error, r ?: -EPROTO, "%s/index.json cannot be read, or is of a later agbpf",
                    folder);
    return 0;
}

/* The lock lasts as long as the descriptor. */
static int open_locked(const char *folder, json_t **ret_index, struct error *error)
{
    auto_close int dir = open_made_directory(folder, 0755);
    const int r = dir < 0 ? fail(error, dir, "cannot make %s: %m", folder)
                  : flock(dir, LOCK_EX) < 0
                      ? fail(error, negative_errno(), "cannot lock %s: %m", folder)
                      : read_store_index(folder, ret_index, error);

    return r < 0 ? r : TAKE_FD(dir);
}

int note_revisions(const char *folder, json_t *revisions, struct error *error)
{
    json_auto_t *index = NULL;
    auto_close int dir = open_locked(folder, &index, error);
    json_t *seen = json_object_get(index, "revisions");

    json_foreach_member(repository, revision, revisions)
        if (json_count(revisions, repository) > json_count(seen, repository))
            (void)json_object_set(seen, repository, revision);
    return dir < 0 ? dir : save(dir, "index", index, error);
}

int keep_package(const char *folder, const struct reference *reference, const json_t *package,
                 struct error *error)
{
    const char *digest = json_text(package, "digest"), *text = "";
    json_auto_t *index = NULL;
    auto_close int dir = open_locked(folder, &index, error);
    auto_buf struct buf tag = {};
    const int r = dir < 0 ? dir : package_text(package, &text, error);
    const u64 revision = revision_of(text);
    json_t *seen = json_object_get(index, "revisions");

    if (r < 0 || check_revision(seen, reference->repository, revision, error) < 0)
        return r ?: -EKEYREJECTED;
    buf_printf(&tag, "%s:%s", reference->repository, reference->version);
    (void)json_object_set_new(seen, reference->repository, json_integer((json_int_t)revision));
    if (!is_digest(reference->version))
        (void)json_object_set_new(json_object_get(index, "tags"), buf_text(&tag),
                                  json_string(digest));
    return save(dir, digest + strlen("sha256:"), package, error)
               ?: save(dir, "index", index, error);
}

int find_package(const char *folder, const struct reference *reference, json_t **ret,
                 struct error *error)
{
    json_auto_t *index = NULL, *package = NULL;
    auto_buf struct buf tag = {};
    int r = read_store_index(folder, &index, error);

    if (r < 0)
        return r;
    buf_printf(&tag, "%s:%s", reference->repository, reference->version);

    const char *digest = is_digest(reference->version)
                             ? reference->version
                             : json_text(json_object_get(index, "tags"), buf_text(&tag));
    if ((r = is_digest(digest) ? load(folder, digest + strlen("sha256:"), &package) : -ENOENT) < 0)
        return fail(error, r, "it is not in the store %s", folder);
    /* What the file says of itself counts for nothing. */
    if (json_object_update_new(package, json_pack("{ss ss}", "repository", reference->repository,
                                                  "digest", digest)) < 0)
        return fail(error, -EBADMSG, "its file in %s is damaged", folder);
    *ret = json_incref(package);
    return 0;
}
