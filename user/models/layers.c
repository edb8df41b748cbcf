// SPDX-License-Identifier: Apache-2.0
/* Layers that are archives. A store holds only files, so these are unpacked as they are pulled. */
#include "archive/unpack.h"
#include "artifact/tree.h"
#include "base/file.h"
#include "base/progress.h"
#include "models/transfer.h"

#include <fcntl.h>

static void show_unpacked(u64 bytes)
{
    show_progress("unpacking, %llu MB so far   ", bytes / 1000000);
}

/* Either would otherwise give a model that lacks files, or has them in the wrong folders. */
static int check_kit(const struct model_store *store, const struct origin *origin,
                     struct error *error)
{
    auto_buf struct buf text = {};

    if (read_file_at(store->blobs, blob_name(origin->config.digest), MAX_MANIFEST_BYTES, &text) < 0)
        return fail(error, -EBADMSG, "its Kitfile cannot be read, or is over the limit of 4 MiB");

    json_auto_t *kitfile = json_loads(buf_text(&text), 0, NULL);
    const json_t *model = json_object_get(kitfile, "model");
    vec_foreach(layer, &origin->archives)
        if (!strstr(buf_text(&text), layer->digest))
            return fail(error, -EBADMSG,
                        "its Kitfile lacks a layer's digest; pack it again with a later kit");
    if (*json_text(model, "path") && !*json_text(model, "digest"))
        return fail(
            error, -EBADMSG,
            "its model is in another ModelKit, %.200s; unpack it with kit, and pull that folder",
            json_text(model, "path"));
    return 0;
}

static int unpack_all(const struct model_store *store, const struct origin *origin,
                      const char *folder, struct error *error)
{
    struct unpack_caps caps = usual_caps(total_size(&origin->archives));
    auto_close int dir = open_made_directory(folder, 0700);

    if (dir < 0)
        return fail(error, dir, "cannot write to %s: %m", store->folder);
    vec_foreach(layer, &origin->archives) {
        auto_close int fd = open_blob(store, layer->digest);
        const int r = unpack_archive(fd, dir, &caps, show_unpacked, error);

        if (r < 0)
            return fail(error, r == -ENOMSG || r == -EFBIG ? -EBADMSG : r, "its layer %.200s: %s",
                        layer->path, error->text);
    }
    end_progress();
    return 0;
}

static int list_unpacked(struct origin *origin, const char *folder, struct error *error)
{
    struct arena *arena = &origin->registry.arena;
    json_auto_t *tree = NULL;
    const int r = survey_tree("", folder, &tree, NULL, error);

    json_foreach_member(name, hex, tree) {
        struct stat status = {};

        (void)stat(arena_printf(arena, "%s/%s", folder, name), &status);
        vec_push(arena, &origin->files,
                 ((struct model_file){arena_printf(arena, "%s", name),
                                      arena_printf(arena, "sha256:%s", json_string_value(hex)),
                                      .size = status.st_size}));
    }
    return r ?: check_model_files(&origin->files, error);
}

/* Those that came as plain layers are not in FOLDER, and are kept already. */
static int keep_unpacked(const struct model_store *store, const struct origin *origin,
                         const char *folder, struct error *error)
{
    vec_foreach(file, &origin->files) {
        const char *path = arena_printf(store->arena, "%s/%s", folder, file->path);
        auto_close int fd = or_errno(open(path, O_RDONLY | O_CLOEXEC));
        const int r = fd == -ENOENT ? 0 : keep_blob(store, fd, AT_FDCWD, path, file->digest, error);

        if (r < 0)
            return r;
    }
    return 0;
}

int unpack_layers(const struct model_store *store, struct origin *origin, struct error *error)
{
    const char *folder = arena_printf(store->arena, "%s/unpacking", store->folder);
    int r = is_model_kit(origin->manifest) ? check_kit(store, origin, error) : 0;

    remove_tree(folder); /* which a crash may have left */
    r = r ?: unpack_all(store, origin, folder, error);
    r = r ?: list_unpacked(origin, folder, error);
    r = r ?: keep_unpacked(store, origin, folder, error);
    remove_tree(folder);
    return r;
}
