// SPDX-License-Identifier: Apache-2.0
#include "models/pack.h"

#include "artifact/evidence.h"
#include "base/links.h"
#include "base/text.h"

#include <limits.h>
#include <strings.h>

#define PREFIX "application/vnd.cncf.model."
#define CONFIG_TYPE PREFIX "config.v1+json"
#define KIT_PREFIX "application/vnd.kitops.modelkit."
#define MAX_PATH_BYTES 1024

static bool is_plain_text(const char *text)
{
    u32 point;

    for (size_t size; *text; text += size)
        if (!(size = utf8_decode(text, strnlen(text, 4), &point)) || is_deceptive(point) ||
            point == '\\')
            return false;
    return true;
}

/* Git would obey a .git that it found in an exported folder. */
static bool is_safe_path(const char *path)
{
    for (const char *part = path;; part++) {
        const size_t size = strcspn(part, "/");

        if (size > NAME_MAX || (size <= 2 && strspn(part, ".") >= size) ||
            (size == strlen(".git") && strncasecmp(part, ".git", size) == 0))
            return false;
        if (!*(part += size))
            return part - path <= MAX_PATH_BYTES && is_plain_text(path);
    }
}

int check_model_files(model_files *files, struct error *error)
{
    if (!files->count)
        return fail(error, -ENOENT, "it has no files");
    if (files->count > MAX_MODEL_FILES)
        return fail(error, -EFBIG, "it is over the limit of %d files", MAX_MODEL_FILES);
    qsort(files->items, files->count, sizeof(*files->items), compare_by_path);
    vec_foreach(file, files) {
        const char *rest = file > files->items ? after_prefix(file->path, file[-1].path) : NULL;

        if (!is_safe_path(file->path) || (rest && (!*rest || *rest == '/')))
            return fail(error, -EBADMSG, "the name of its file \"%.200s\" is unsafe, or repeated",
                        file->path);
        if (file->size > MAX_MODEL_FILE_BYTES)
            return fail(error, -EFBIG, "%s is over the limit of 1 TiB", file->path);
    }
    return 0;
}

static const char *layer_type(const char *path)
{
    const char *name = basename(path);

    if (ends_with(name, ".md") || after_prefix(name, "LICENSE"))
        return PREFIX "doc.v1.raw";
    if (ends_with(name, ".json") || ends_with(name, ".txt"))
        return PREFIX "weight.config.v1.raw";
    return ends_with(name, ".py") ? PREFIX "code.v1.raw" : PREFIX "weight.v1.raw";
}

static const char *dumped(struct arena *arena, json_t *value)
{
    auto_free char *text = json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS);

    json_decref(value);
    if (!text)
        out_of_memory();
    return arena_printf(arena, "%s", text);
}

const char *write_pack(struct arena *arena, const model_files *files, const char **ret_config)
{
    json_t *layers = json_array(), *digests = json_array();
    char digest[DIGEST_SIZE];

    vec_foreach(file, files) {
        append_item(digests, json_string(file->digest));
        append_item(layers, json_pack("{ss ss sI s{ss}}", "mediaType", layer_type(file->path),
                                      "digest", file->digest, "size", (json_int_t)file->size,
                                      "annotations", MODEL_PATH_KEY, file->path));
    }
    *ret_config = dumped(arena, json_pack("{s{} s{} s{ss so}}", "descriptor", "config", "modelfs",
                                          "type", "layers", "diffIds", digests));
    return dumped(arena, json_pack("{si ss ss s{ss ss sI} so}", "schemaVersion", 2, "mediaType",
                                   MANIFEST_TYPE, "artifactType", PREFIX "manifest.v1+json",
                                   "config", "mediaType", CONFIG_TYPE, "digest",
                                   digest_of_text(*ret_config, strlen(*ret_config), digest), "size",
                                   (json_int_t)strlen(*ret_config), "layers", layers));
}

static int read_descriptor(struct arena *arena, const json_t *descriptor, struct model_file *ret,
                           struct error *error)
{
    *ret = (struct model_file){.digest = arena_printf(arena, "%s", json_text(descriptor, "digest")),
                               .size = json_count(descriptor, "size")};
    return is_digest(ret->digest) && ret->size <= MAX_MODEL_FILE_BYTES
               ? 0
               : fail(error, -EBADMSG, "its manifest has a blob with no SHA-256, or of over 1 TiB");
}

bool is_model_kit(const char *manifest)
{
    json_auto_t *json = json_loads(manifest, 0, NULL);

    return streq(json_text_at(json, "config.mediaType"), KIT_PREFIX "config.v1+json");
}

static int read_layer(struct arena *arena, const json_t *layer, model_files *files,
                      model_files *archives, struct error *error)
{
    const char *type = json_text(layer, "mediaType"),
               *form = after_prefix(type, PREFIX) || after_prefix(type, KIT_PREFIX)
                           ? strstr(type, ".v1.") ?: ""
                           : "",
               *path = json_text(json_object_get(layer, "annotations"), MODEL_PATH_KEY);
    const bool is_archive = find_word(form, TEXTS(".v1.tar", ".v1.tar+gzip", ".v1.tar+zstd")) >= 0;
    struct model_file file;

    if (is_archive ? !archives : !streq(form, ".v1.raw"))
        return fail(error, -EBADMSG, "it has a layer of the unknown type %.100s", type);

    const int r = read_descriptor(arena, layer, &file, error);
    file.path = is_archive && !*path ? file.digest : arena_printf(arena, "%s", path);
    vec_push(arena, is_archive ? archives : files, file);
    return r;
}

int read_pack(struct arena *arena, const char *manifest, model_files *ret,
              model_files *ret_archives, struct model_file *ret_config, struct error *error)
{
    json_auto_t *json = json_loads(manifest, JSON_REJECT_DUPLICATES, NULL);
    const json_t *config = json_object_get(json, "config"),
                 *layers = json_object_get(json, "layers");
    int r = streq(json_text(config, "mediaType"), CONFIG_TYPE) || is_model_kit(manifest)
                ? read_descriptor(arena, config, ret_config, error)
                : fail(error, -EBADMSG,
                       "it is not a model in the CNCF ModelPack format, nor a ModelKit");

    *ret = (model_files){};
    if (json_array_size(layers) > MAX_MODEL_FILES)
        return fail(error, -EFBIG, "it is over the limit of %d files", MAX_MODEL_FILES);
    for (size_t i = 0; i < json_array_size(layers) && r == 0; i++)
        r = read_layer(arena, json_array_get(layers, i), ret, ret_archives, error);
    return r < 0 || (!ret->count && ret_archives && ret_archives->count)
               ? r
               : check_model_files(ret, error);
}

u64 total_size(const model_files *files)
{
    u64 total = 0;

    vec_foreach(file, files)
        total += file->size;
    return total;
}
