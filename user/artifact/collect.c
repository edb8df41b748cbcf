// SPDX-License-Identifier: Apache-2.0
/* Gathering a package from a registry or a layout. */
#include "artifact/package.h"

#include "artifact/evidence.h"
#include "artifact/legacy.h"
#include "base/text.h"

#include <agbpf/limits.h>

struct collection {
    struct shelf *shelf;
    json_t *package;
    size_t bytes;
    struct artifact_id subject;
    demands unmet;
    bool is_crowded; /* there are demands, and more bundles than a package keeps */
};

static int fetch(struct collection *collection, bool is_manifest, const char *name, size_t limit,
                 char ret[static DIGEST_SIZE], struct error *error)
{
    auto_buf struct buf text = {};
    const int r = collection->shelf->get(collection->shelf, is_manifest, name, limit, &text, error);

    if (r == -EFBIG || (collection->bytes += text.size) > MAX_PACKAGE_BYTES)
        return fail(error, -EFBIG,
                    "the %s %s is over the limit of %zu MiB, or all of them are over that of 16",
                    is_manifest ? "manifest" : "blob", name, limit >> 20);
    if (r < 0)
        return r;
    if (!streq(digest_of_text(buf_text(&text), text.size, ret), name) && is_digest(name))
        return fail(error, -EBADMSG, "the %s %s has changed, and does not match its digest",
                    is_manifest ? "manifest" : "blob", name);

    json_auto_t *blob = strlen(buf_text(&text)) == text.size
                            ? add_blob(collection->package, "", buf_text(&text))
                            : NULL;
    return blob ? 0 : fail(error, -EILSEQ, "%s is not text", name);
}

/* Some clients list a bundle under the type of its empty config, or under none. */
static bool may_be_bundle(const json_t *descriptor, const char *subject)
{
    const char *type = json_text(descriptor, "artifactType"),
               *name = json_text(descriptor, "digest");

    return is_digest(name) && !streq(name, subject) &&
           (!*type || streq(type, EMPTY_TYPE) || after_prefix(type, BUNDLE_FAMILY));
}

/* Strikes the demands that the bundle meets. In a crowd, some that meet none are kept too, since
 * they tell why a package is refused. */
static bool is_worth_keeping(struct collection *collection, const char *bundle)
{
    demands *unmet = &collection->unmet;
    const size_t before = unmet->count;

    for (size_t i = before; collection->is_crowded && i--;)
        if (bundle_meets(bundle, &collection->subject, &unmet->items[i]))
            unmet->items[i] = unmet->items[--unmet->count];
    return !collection->is_crowded || unmet->count < before ||
           json_array_size(json_object_get(collection->package, "referrers")) < MAX_REFERRERS / 4;
}

/* It is fetched aside, so that one which is not kept takes no room. */
static int collect_referrer(struct collection *collection, const char *name, struct error *error)
{
    json_auto_t *aside = new_package("");
    struct collection trial = {collection->shelf, aside, .bytes = collection->bytes};
    char digest[DIGEST_SIZE], layer[DIGEST_SIZE];
    int r = fetch(&trial, true, name, MAX_MANIFEST_BYTES, digest, error);
    json_auto_t *manifest = r < 0 ? NULL : manifest_of(aside, digest);

    if (r == 0 && !after_prefix(json_text(only_layer(manifest), "mediaType"), BUNDLE_FAMILY))
        return 0;
    r = r
            ?: fetch(&trial, false, json_text(only_layer(manifest), "digest"), MAX_PACKAGE_BYTES,
                     layer, error);
    if (r < 0 || !is_worth_keeping(collection, blob_of(aside, layer)))
        return r == -ENOENT ? 0 : r;
    collection->bytes = trial.bytes;
    append_item(json_object_get(collection->package, "referrers"), json_string(digest));
    return json_object_update(json_object_get(collection->package, "blobs"),
                              json_object_get(aside, "blobs"));
}

static int collect_legacy(struct collection *collection, const json_t *layer, struct error *error)
{
    json_auto_t *aside = new_package("");
    struct collection trial = {collection->shelf, aside, .bytes = collection->bytes};
    auto_buf struct buf bundle = {};
    char digest[DIGEST_SIZE];
    const int r =
        fetch(&trial, false, json_text(layer, "digest"), MAX_PACKAGE_BYTES, digest, error);

    if (r < 0)
        return r == -ENOENT ? 0 : r;
    put_legacy_bundle(&bundle, layer, blob_of(aside, digest));
    if (!is_worth_keeping(collection, buf_text(&bundle)) ||
        attach_bundle(collection->package, buf_text(&bundle), error) < 0)
        return 0;
    collection->bytes += bundle.size;
    return 0;
}

/* Appends the layers under one of cosign's older tags. */
static int list_legacy(struct collection *collection, const char *ending, json_t *found,
                       struct error *error)
{
    auto_buf struct buf tag = {}, text = {};

    buf_printf(&tag, "sha256-%s.%s", collection->subject.digest + strlen("sha256:"), ending);

    const int r = collection->shelf->get(collection->shelf, true, buf_text(&tag),
                                         MAX_MANIFEST_BYTES, &text, error);
    json_auto_t *manifest = r < 0 ? NULL : json_loads(buf_text(&text), 0, NULL);
    json_foreach_item(layer, json_object_get(manifest, "layers"))
        if (is_legacy_layer(layer))
            append_item(found, json_incref(layer));
    return r == -ENOENT ? 0 : r;
}

/* However many clean reports there are, one with a finding must not be missed. */
static void note_demands(struct arena *arena, struct collection *collection,
                         const demands *demanded)
{
    vec_foreach(demand, demanded) {
        vec_push(arena, &collection->unmet, *demand);
        if (demand->refuses)
            vec_push(arena, &collection->unmet, *demand)->seeks_finding = true;
    }
}

/* From the end of the list, where clients add theirs. */
static int collect_referrers(struct collection *collection, const json_t *listed,
                             const demands *demanded, struct error *error)
{
    const json_t *kept = json_object_get(collection->package, "referrers");
    auto_arena struct arena arena = {};
    json_auto_t *found = json_array();
    int r = list_legacy(collection, "att", found, error)
                ?: list_legacy(collection, "sig", found, error);
    const size_t legacy = json_array_size(found);

    if (legacy + json_array_size(listed) > MAX_LISTED_REFERRERS)
        return fail(error, -EFBIG, "it is over the limit of %d signatures and other referrers",
                    MAX_LISTED_REFERRERS);
    json_foreach_item(descriptor, listed)
        if (may_be_bundle(descriptor, collection->subject.digest))
            append_item(found, json_incref(descriptor));
    note_demands(&arena, collection, demanded);

    const size_t count = json_array_size(found);
    collection->is_crowded = count > MAX_REFERRERS && demanded->count;
    for (size_t i = count; i && r == 0 && json_array_size(kept) < MAX_REFERRERS &&
                           (!collection->is_crowded || collection->unmet.count);) {
        const json_t *descriptor = json_array_get(found, --i);

        r = i < legacy ? collect_legacy(collection, descriptor, error)
                       : collect_referrer(collection, json_text(descriptor, "digest"), error);
    }
    if (count > MAX_REFERRERS)
        set_count(collection->package, "left_out", count - json_array_size(kept));
    return r;
}

int collect_package(struct shelf *shelf, const struct reference *reference, bool is_policy,
                    const demands *demanded, json_t **ret, struct error *error)
{
    json_auto_t *package = new_package(reference->repository), *referrers = NULL;
    struct collection collection = {shelf, .package = package};
    char digest[DIGEST_SIZE], layer[DIGEST_SIZE];
    int r = fetch(&collection, true, reference->version, MAX_MANIFEST_BYTES, digest, error);
    json_auto_t *manifest = r < 0 ? NULL : manifest_of(package, digest);

    if (r < 0 || (is_policy && !only_layer(manifest)))
        return r
                   ?: fail(error, -EBADMSG,
                           "it is not a policy, which has a manifest with one layer");
    set_member(package, "digest", json_string(digest));
    collection.subject = subject_of_package(package);
    if (is_policy)
        r = fetch(&collection, false, json_text(only_layer(manifest), "digest"), MAX_POLICY_BYTES,
                  layer, error);
    r = r ?: shelf->list_referrers(shelf, digest, &referrers, error);
    r = r ?: collect_referrers(&collection, referrers, demanded, error);
    subject_done(&collection.subject);
    if (r == 0)
        *ret = json_incref(package);
    return r;
}
