// SPDX-License-Identifier: Apache-2.0
#include "models/vouching.h"

#include "artifact/attest.h"
#include "artifact/evidence.h"
#include "base/links.h"
#include "base/text.h"

/* On one line, so that a copy is known for one. */
static json_t *plainly(const json_t *bundle)
{
    json_auto_t *json = json_loads(json_string_value(bundle) ?: "", 0, NULL);
    auto_free char *text = json_dumps(json, JSON_COMPACT);

    return json_string(text ?: "");
}

/* Each once. */
static json_t *bundles_about(const json_t *bundles, const char *manifest)
{
    auto_subject struct artifact_id subject = subject_of_manifest(manifest);
    json_auto_t *fitting = json_array(), *seen = json_object();
    json_t *kept = json_array();

    json_decref(statements_about(bundles, &subject, fitting));
    json_foreach_item(bundle, fitting) {
        json_auto_t *text = plainly(bundle);

        if (!json_object_get(seen, json_string_value(text)))
            append_item(kept, json_incref(text));
        set_member(seen, json_string_value(text), json_true());
    }
    return kept;
}

int keep_bundles(const struct model_store *store, const json_t *bundles, const char *manifest,
                 json_t *entry, struct error *error)
{
    json_auto_t *kept = bundles_about(bundles, manifest);
    auto_buf struct buf text = {};
    char digest[DIGEST_SIZE];

    if (json_array_size(kept) < json_array_size(bundles))
        say("%zu of its %zu signatures and attestations are repeated, or not about exactly the "
            "files that are stored, and are left out",
            json_array_size(bundles) - json_array_size(kept), json_array_size(bundles));
    (void)json_object_del(entry, "bundles");
    if (!json_array_size(kept))
        return 0;
    put_json_line(&text, kept);
    if (text.failed || text.size > MAX_BUNDLE_BYTES)
        return fail(error, -EFBIG, "its signatures and attestations are over the limit of 64 MiB");
    set_member(entry, "bundles", json_string(digest_of_text(text.data, text.size, digest)));
    return keep_text(store, buf_text(&text), error);
}

int read_bundles(const struct model_store *store, const struct stored_model *model, json_t **ret,
                 struct error *error)
{
    if (model->bundles)
        (void)read_json_at(store->blobs, blob_name(model->bundles), MAX_BUNDLE_BYTES, 0, ret);
    else
        *ret = json_array();
    return json_is_array(*ret)
               ? 0
               : fail(error, -EBADMSG, "its signatures are missing from the store; pull it again");
}

json_t *bundles_to_keep(const json_t *package)
{
    json_t *bundles = package_bundles(package);

    if (!json_count(package, "left_out"))
        return bundles;
    say("it has over %d signatures and attestations, so only some are kept; and no scan's report, "
        "since one that is left out may have a finding",
        MAX_REFERRERS);
    for (size_t i = json_array_size(bundles); i--;) {
        json_auto_t *statement = NULL;

        (void)open_bundle(json_string_value(json_array_get(bundles, i)), NULL, &statement,
                          &(struct error){});
        if (streq(json_text(statement, "predicateType"), SCAN_PREDICATE))
            (void)json_array_remove(bundles, i);
    }
    return bundles;
}

/* What lies there from before is kept, if it is about the same files. */
int export_bundles(const struct model_store *store, const struct stored_model *model,
                   const char *folder, struct error *error)
{
    const char *real = real_path(store->arena, folder) ?: folder;
    json_auto_t *bundles = NULL, *former = NULL;

    if (!model->bundles)
        return 0;

    const int r =
        read_bundles(store, model, &bundles, error) ?: read_attestations(real, &former, error);
    if (r < 0)
        return r;
    (void)json_array_extend(bundles, former);

    json_auto_t *all = bundles_about(bundles, model->manifest);
    return save_public_file(arena_printf(store->arena, "%s" MANIFEST_SUFFIX, real), model->manifest,
                            strlen(model->manifest), error)
               ?: write_attestations(real, all, error);
}

int attach_bundles(json_t *package, const json_t *bundles, const json_t *there, struct error *error)
{
    json_auto_t *raw = package_bundles(there),
                *present = bundles_about(raw, package_manifest(package));
    int r = 0;

    json_foreach_item(bundle, bundles)
        if (r == 0 && !json_lists(present, json_string_value(bundle) ?: ""))
            r = attach_bundle(package, json_string_value(bundle) ?: "", error);
    return r;
}
