// SPDX-License-Identifier: Apache-2.0
#include "artifact/package.h"

#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>

#define TAG_KEY "org.opencontainers.image.ref.name"
#define REPOSITORY_KEY "dev.agbpf.repository"

static int read_index(const struct layout *layout, json_t **ret, struct error *error)
{
    auto_buf struct buf path = {};

    buf_printf(&path, "%s/index.json", layout->folder);
    if (read_json_at(AT_FDCWD, buf_text(&path), MAX_MANIFEST_BYTES, 0, ret) == -ENOENT)
        *ret = json_pack("{si ss s[]}", "schemaVersion", 2, "mediaType", INDEX_TYPE, "manifests");
    return json_is_array(json_object_get(*ret, "manifests"))
               ? 0
               : fail(error, -EBADMSG, "%s is not the index of an OCI layout", buf_text(&path));
}

/* Other tools note no repository, since they keep one in a layout. */
static bool has_tag(const struct layout *layout, const json_t *descriptor, const char *tag)
{
    const json_t *notes = json_object_get(descriptor, "annotations");
    const char *name = strchr(json_text(notes, REPOSITORY_KEY), '/');

    return streq(json_text(notes, TAG_KEY), tag) &&
           (!name || streq(name + 1, layout->reference->name));
}

static int get(struct shelf *shelf, bool is_manifest, const char *name, size_t limit,
               struct buf *ret, struct error *error)
{
    const struct layout *layout = (struct layout *)shelf;
    auto_buf struct buf path = {};
    json_auto_t *index = NULL;
    int r = is_digest(name) ? 0 : read_index(layout, &index, error);
    const char *digest = name;

    if (r < 0)
        return r;
    json_foreach_item(descriptor, json_object_get(index, "manifests"))
        digest = has_tag(layout, descriptor, name) ? json_text(descriptor, "digest") : digest;
    buf_printf(&path, "%s/blobs/sha256/%s", layout->folder, after_prefix(digest, "sha256:") ?: "");
    r = is_digest(digest) ? read_file_at(AT_FDCWD, buf_text(&path), limit, ret) : -ENOENT;
    return r < 0 ? fail(error, r, "cannot read %s in the layout %s: %m", name, layout->folder) : 0;
}

static int list_referrers(struct shelf *shelf, const char *digest, json_t **ret,
                          struct error *error)
{
    json_auto_t *index = NULL;
    const int r = read_index((struct layout *)shelf, &index, error);

    *ret = json_array();
    json_foreach_item(descriptor, json_object_get(index, "manifests")) {
        auto_buf struct buf text = {};
        json_auto_t *manifest = get(shelf, true, json_text(descriptor, "digest"),
                                    MAX_MANIFEST_BYTES, &text, &(struct error){}) < 0
                                    ? NULL
                                    : json_loads(buf_text(&text), 0, NULL);

        if (streq(json_text_at(manifest, "subject.digest"), digest))
            (void)json_array_append(*ret, descriptor);
    }
    return r;
}

static int save(const struct layout *layout, const char *within, const char *name, const char *text,
                struct error *error)
{
    auto_buf struct buf path = {};

    buf_printf(&path, "%s/%s", layout->folder, within);

    auto_close int dir = open_made_directory(buf_text(&path), 0755);
    const int r = dir < 0 ? dir : replace_public_file_at(dir, name, text, strlen(text));
    return r < 0 ? fail(error, r, "cannot write to %s: %m", buf_text(&path)) : 0;
}

static int put(struct shelf *shelf, const char *text, json_t *descriptor, const char *tag,
               const char *subject, struct error *error)
{
    const struct layout *layout = (struct layout *)shelf;
    json_auto_t *index = NULL, *entry = json_copy(descriptor);
    auto_buf struct buf listing = {};
    char digest[DIGEST_SIZE];
    const int r = save(layout, "blobs/sha256",
                       digest_of_text(text, strlen(text), digest) + strlen("sha256:"), text, error)
                      ?: descriptor ? read_index(layout, &index, error)
                                    : 0;
    json_t *manifests = json_object_get(index, "manifests");

    if (r < 0 || !descriptor)
        return r;
    for (size_t i = json_array_size(manifests); i--;)
        if (json_equal(json_array_get(manifests, i), descriptor) ||
            (tag && has_tag(layout, json_array_get(manifests, i), tag)))
            (void)json_array_remove(manifests, i);
    if (tag)
        (void)json_object_set_new(
            entry, "annotations",
            json_pack("{ss ss}", TAG_KEY, tag, REPOSITORY_KEY, layout->reference->repository));
    (void)json_array_append(manifests, entry);
    put_json_line(&listing, index);
    return save(layout, ".", "oci-layout", "{\"imageLayoutVersion\":\"1.0.0\"}", error)
               ?: save(layout, ".", "index.json", buf_text(&listing), error);
}

struct layout layout_at(const char *folder, const struct reference *reference)
{
    return (struct layout){{get, list_referrers, put}, folder, reference};
}
