// SPDX-License-Identifier: Apache-2.0
#include "base/links.h"
#include "base/text.h"
#include "models/detectors.h"
#include "models/moving.h"
#include "models/transfer.h"
#include "models/vouching.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>

static void origin_done(struct origin *origin)
{
    json_decref(origin->bundles);
    arena_done(&origin->registry.arena);
}

static bool is_included(struct arena *arena, const char *path, const char *patterns)
{
    for (char *rest = arena_printf(arena, "%s", patterns ?: "*"); rest;)
        if (fnmatch(strsep(&rest, ","), path, 0) == 0)
            return true;
    return false;
}

/* A detector gets only what it runs on, and the terms on which that may be passed on. */
static int choose_files(struct origin *origin, const struct pull *pull, struct error *error)
{
    struct arena *arena = &origin->registry.arena;
    const bool is_detector = detector_named(pull->name);
    const struct model_file *parts[PART_COUNT];
    model_files chosen = {};

    if (origin->manifest)
        return pull->include ? fail(error, -EINVAL, "a model in a registry is pulled whole") : 0;
    vec_foreach(file, &origin->files)
        if (file->path[0] != '.' && !strstr(file->path, "/.") &&
            ((is_detector && !ends_with(file->path, ".onnx")) ||
             is_included(arena, file->path, pull->include)))
            vec_push(arena, &chosen, *file);
    origin->files = chosen;
    if (!is_detector)
        return chosen.count ? 0 : fail(error, -EINVAL, "none of its files is included");

    const int r = find_parts(arena, &chosen, parts, error);
    origin->files = (model_files){};
    vec_foreach(file, &chosen)
        if (r == 0 && (file == parts[PART_GRAPH] || file == parts[PART_TOKENIZER] ||
                       file == parts[PART_CONFIG] ||
                       is_included(arena, file->path, "README.md,LICENSE*,NOTICE*")))
            vec_push(arena, &origin->files, *file);
    return r;
}

/* If it is, FILE gets its digest. */
static bool is_intact(struct arena *arena, int fd, struct model_file *file,
                      const struct meter *meter)
{
    struct model_file actual;

    if (fd < 0 || measure_file(arena, fd, file->git_id, meter, &actual) < 0 ||
        actual.size != file->size || (file->digest && !streq(file->digest, actual.digest)) ||
        (file->git_id && !streq(file->git_id, actual.git_id)))
        return false;
    file->digest = actual.digest;
    return true;
}

static bool is_stored(const struct model_store *store, struct model_file *file,
                      const struct meter *meter)
{
    auto_close int fd = file->digest ? open_blob(store, file->digest) : -EBADF;

    return is_intact(store->arena, fd, file, meter);
}

static int obtain(const struct model_store *store, struct origin *origin, struct model_file *file,
                  const struct meter *meter, struct error *error)
{
    if (is_stored(store, file, meter))
        return 0;

    const char *name = arena_printf(store->arena, "%s.part",
                                    file->digest ? blob_name(file->digest) : file->git_id ?: "copy");
    auto_close int fd = open_part(store, name, file->size, error);
    if (fd < 0)
        return fd;
    /* What an earlier pull left may be the wrong part, so that gets a second try. */
    for (int tries = lseek(fd, 0, SEEK_END) > 0 ? 2 : 1; tries--; (void)!ftruncate(fd, 0)) {
        const int r = origin->fetch(origin, file, fd, meter, error);

        if (r < 0 && r != -EBADMSG)
            return r;
        if (r == 0 && is_intact(store->arena, fd, file, meter))
            return keep_blob(store, fd, store->blobs, name, file->digest, error);
        if (r == 0)
            error_format(error, 0, "it does not match its digest or its size");
    }
    (void)unlinkat(store->blobs, name, 0);
    return -EBADMSG;
}

static int obtain_each(const struct model_store *store, struct origin *origin, model_files *files,
                       struct meter *meter, struct error *error)
{
    vec_foreach(file, files) {
        const int r = obtain(store, origin, file, meter, error);

        if (r < 0)
            return fail(error, r, "%.200s: %s", file->path, error->text);
        meter->done += file->size;
    }
    return 0;
}

/* What came in archives gets the manifest that its files would have from anywhere else. */
static int obtain_all(const struct model_store *store, struct origin *origin, struct error *error)
{
    struct meter meter = {"pulling", 0, total_size(&origin->files) + total_size(&origin->archives)};
    const char *config;
    int r = obtain_each(store, origin, &origin->files, &meter, error)
                ?: obtain_each(store, origin, &origin->archives, &meter, error);

    if (r == 0 && origin->manifest)
        r = obtain(store, origin, &origin->config, &meter, error);
    if (r == 0 && origin->archives.count)
        r = unpack_layers(store, origin, error);
    if (r < 0 || (origin->manifest && !origin->archives.count))
        return r;
    origin->manifest = write_pack(&origin->registry.arena, &origin->files, &config);
    return keep_text(store, config, error);
}

static bool is_whole(const struct model_store *store, const json_t *entry)
{
    struct stored_model model;

    if (read_model(store, entry, &model, &(struct error){}) < 0)
        return false;

    struct meter meter = {"checking", 0, total_size(&model.files)};
    vec_foreach(file, &model.files) {
        if (!is_stored(store, file, &meter))
            return false;
        meter.done += file->size;
    }
    return is_stored(store, &model.config, &meter);
}

/* For a model that came in archives, either the registry's digest or the store's will do. */
static int check_digest(const struct origin *origin, const char *wanted,
                        char ret[static DIGEST_SIZE], struct error *error)
{
    (void)digest_of_text(origin->manifest, strlen(origin->manifest), ret);
    return wanted && !streq(wanted, ret) &&
                   !(origin->archives.count && ends_with(origin->pinned, wanted))
               ? fail(error, -EBADMSG, "its digest is %s, and not %s", ret, wanted)
               : 0;
}

static int check_parts(struct origin *origin, const struct pull *pull, struct error *error)
{
    const struct model_file *parts[PART_COUNT];

    return detector_named(pull->name)
               ? find_parts(&origin->registry.arena, &origin->files, parts, error)
               : 0;
}

static int fill_store(struct model_store *store, struct origin *origin, const struct pull *pull,
                      const char *wanted, struct error *error)
{
    char digest[DIGEST_SIZE];
    int r = choose_files(origin, pull, error);

    /* Before the download, where that can be. */
    if (r == 0 && origin->manifest && !origin->archives.count)
        r = check_digest(origin, wanted, digest, error) ?: check_parts(origin, pull, error);
    r = r ?: obtain_all(store, origin, error);
    r = r ?: check_digest(origin, wanted, digest, error);
    r = r ?: check_parts(origin, pull, error);
    if ((r = r ?: keep_text(store, origin->manifest, error)) < 0)
        return r;

    json_auto_t *entry =
        json_pack("{ss so so so*}", "digest", digest, "source", json_lossless(pull->source),
                  "pinned", json_lossless(origin->pinned), "include",
                  pull->include ? json_lossless(pull->include) : NULL);
    return keep_bundles(store, origin->bundles, origin->manifest, entry, error)
               ?: set_model(store, pull->name, json_incref(entry), error);
}

/* FROM is the source, or a pinned version of it. */
static int bring_in(struct model_store *store, const struct pull *pull, const char *from,
                    const char *wanted, struct error *error)
{
    CLEANUP(origin_done) struct origin origin = {};
    int r = names_folder(from)             ? open_folder(&origin, from, error)
            : after_prefix(from, "oci://") ? open_registry(&origin, from, pull, error)
                                           : open_hub(&origin, from, &pull->access, error);

    r = r ?: fill_store(store, &origin, pull, wanted, error);
    /* Archives are kept only so that a pull that broke off need not fetch them again. */
    if (origin.archives.count && (r == 0 || r == -EBADMSG))
        drop_blobs(store, &origin.archives);
    return r;
}

/* A model's files stay as they were pinned, but what is said of them may have changed. */
static int refresh_bundles(struct model_store *store, const struct pull *pull, const json_t *entry,
                           const char *pinned, struct error *error)
{
    CLEANUP(origin_done) struct origin origin = {};
    json_auto_t *renewed = json_deep_copy(entry);
    struct stored_model model;
    int r = open_registry(&origin, pinned, pull, error);

    if ((r == -EAGAIN || r == -ENOTSUP) && !pull->keys && !origin.is_governed) {
        say("%s; keeping the signatures and attestations that are stored", error->text);
        return 0;
    }
    r = r ?: read_model(store, entry, &model, error);
    r = r ?: keep_bundles(store, origin.bundles, model.manifest, renewed, error);
    return r ?: set_model(store, pull->name, json_incref(renewed), error);
}

static int settle_names(struct arena *arena, struct pull *pull, struct error *error)
{
    const char *source = after_prefix(pull->source, "oci://") ?: pull->source;

    if (names_folder(pull->source)) {
        const char *real = real_path(arena, source);

        if (!real)
            return fail(error, -EINVAL, "%s", strerror(errno));
        pull->source = real;
        source = strrchr(pull->source, '/') + 1;
    } else if (!detector_named(source) && access(pull->source, F_OK) == 0) {
        return fail(error, -EINVAL, "write ./%s for the folder; or for the hub's, add @main",
                    source);
    }
    pull->name = pull->name ?: arena_copy(arena, source, strcspn(source, "@"));
    if (detector_named(pull->name))
        pull->name = detector_named(pull->name)->kind;
    if (!is_made_of(pull->name, VARIABLE_CHARACTERS "./:-[]") || strlen(pull->name) > NAME_MAX)
        return fail(error, -EINVAL, "give it a name of letters, digits and ./:-_ with --as");
    if (pull->digest && !is_digest(pull->digest))
        return fail(error, -EINVAL, "--digest must be sha256: and 64 hexadecimal digits");
    return 0;
}

static const char *stored_text(struct arena *arena, const json_t *entry, const char *key)
{
    return json_optional(entry, key) ? from_lossless(arena, json_text(entry, key)) : NULL;
}

int pull_model(struct model_store *store, struct pull *pull, struct error *error)
{
    struct arena *arena = store->arena;
    const bool is_folder = names_folder(pull->source);
    const int r = settle_names(arena, pull, error);

    if (r < 0)
        return r;

    const struct model_detector *detector = detector_named(pull->source);
    const json_t *entry = json_object_get(model_entries(store), pull->name);
    const char *source = stored_text(arena, entry, "source"),
               *include = stored_text(arena, entry, "include"),
               *pinned = stored_text(arena, entry, "pinned") ?: "",
               *digest = stored_text(arena, entry, "digest") ?: "";
    /* A kind means the model that serves it already, if one does. */
    if (detector) {
        pull->source = source && detector->kind == pull->name ? source : detector->source;
        pull->include = pull->include ?: include;
    }
    if (pull->keys && !after_prefix(pull->source, "oci://"))
        return fail(error, -EINVAL,
                    "only a model in a registry has its signature checked as it is pulled");
    if (!source || is_folder || pull->updates || !streq(source, pull->source) ||
        !streq(include ?: "", pull->include ?: "") ||
        (!streq(pull->digest ?: digest, digest) && !ends_with(pinned, pull->digest)))
        return bring_in(store, pull, pull->source, pull->digest, error);
    if (!is_whole(store, entry))
        return bring_in(store, pull, pinned, digest, error);
    return after_prefix(pinned, "oci://") ? refresh_bundles(store, pull, entry, pinned, error) : 0;
}
