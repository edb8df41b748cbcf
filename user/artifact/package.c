// SPDX-License-Identifier: Apache-2.0
#include "artifact/package.h"

#include "base/text.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789._-/"
#define TAG_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

bool is_digest(const char *text)
{
    return is_hex(after_prefix(text, "sha256:") ?: "", SHA256_HEX);
}

const char *digest_of_text(const char *text, size_t size, char ret[static DIGEST_SIZE])
{
    if (sha256_hex(text, size, stpcpy(ret, "sha256:")) < 0)
        out_of_memory();
    return ret;
}

int parse_reference(struct arena *arena, const char *text, struct reference *ret,
                    struct error *error)
{
    const char *start = after_prefix(text, "oci://") ?: text, *slash = strchrnul(start, '/'),
               *name = slash + (*slash != '\0');
    const char *end = name + strspn(name, NAME_CHARACTERS), *pinned = strchr(end, '@');

    *ret = (struct reference){arena_copy(arena, start, slash - start),
                              arena_copy(arena, name, end - name),
                              arena_copy(arena, start, end - start),
                              pinned ? pinned + 1
                              : *end ? end + 1
                                     : "latest"};
    if (!*ret->host || ret->host[strspn(ret->host, TAG_CHARACTERS ":[]")] || end == name ||
        strstr(ret->name, "..") || strstr(ret->name, "//") || (*end && !strchr(":@", *end)) ||
        end - start > 255 ||
        (pinned
             ? !is_digest(ret->version)
             : strchr(".-", *ret->version) || ret->version[strspn(ret->version, TAG_CHARACTERS)] ||
                   strlen(ret->version) > 128))
        return fail(error, -EINVAL, "\"%s\" is not REGISTRY/NAME:TAG or REGISTRY/NAME@sha256:HEX",
                    text);
    return 0;
}

const char *blob_of(const json_t *package, const char *digest)
{
    const char *text = json_optional(json_object_get(package, "blobs"), digest);
    char actual[DIGEST_SIZE];

    return text && streq(digest_of_text(text, strlen(text), actual), digest) ? text : NULL;
}

json_t *manifest_of(const json_t *package, const char *digest)
{
    return json_loads(blob_of(package, digest) ?: "", JSON_REJECT_DUPLICATES, NULL);
}

const json_t *only_layer(const json_t *manifest)
{
    const json_t *layers = json_object_get(manifest, "layers");

    return json_array_size(layers) == 1 && is_digest(json_text(json_array_get(layers, 0), "digest"))
               ? json_array_get(layers, 0)
               : NULL;
}

int package_text(const json_t *package, const char **ret, struct error *error)
{
    const char *digest = json_text(package, "digest");
    json_auto_t *manifest = manifest_of(package, digest);

    if (json_count(package, "version") > PACKAGE_VERSION)
        return fail(error, -EPROTO, "it was stored by a later agbpf");
    *ret = blob_of(package, after_prefix(json_text(package, "repository"), "file:")
                                ? digest
                                : json_text(only_layer(manifest), "digest"));
    return *ret ? 0
                : fail(error, -EBADMSG, "a blob of it has changed, and does not match its digest");
}

const char *package_manifest(const json_t *package)
{
    return blob_of(package, json_text(package, "digest")) ?: "";
}

json_t *package_bundles(const json_t *package)
{
    json_t *bundles = json_array();

    (void)json_array_append(bundles, json_object_get(package, "bundle"));
    json_foreach_index(i, digest, json_object_get(package, "referrers")) {
        json_auto_t *manifest =
            i < MAX_REFERRERS ? manifest_of(package, json_string_value(digest) ?: "") : NULL;

        (void)json_array_append_new(
            bundles, json_string(blob_of(package, json_text(only_layer(manifest), "digest"))));
    }
    return bundles;
}

json_t *new_package(const char *repository)
{
    return json_pack("{si so ss s[] s{}}", "version", PACKAGE_VERSION, "repository",
                     json_lossless(repository), "digest", "", "referrers", "blobs");
}

json_t *add_blob(json_t *package, const char *type, const char *text)
{
    char digest[DIGEST_SIZE];

    if (json_object_set_new(json_object_get(package, "blobs"),
                            digest_of_text(text, strlen(text), digest), json_string(text)) < 0)
        return NULL;
    return json_pack("{ss ss sI}", "mediaType", type, "digest", digest, "size",
                     (json_int_t)strlen(text));
}

json_t *package_of_manifest(const char *repository, const char *manifest)
{
    json_t *package = new_package(repository);
    json_auto_t *blob = add_blob(package, "", manifest);

    set_member(package, "digest", json_string(json_text(blob, "digest")));
    return package;
}

json_t *package_of_file(const char *path, const char *text, const char *bundle)
{
    auto_arena struct arena arena = {};
    json_t *package = package_of_manifest(arena_printf(&arena, "file:%s", path), text);

    (void)json_object_set_new(package, "bundle", json_lossless(bundle));
    return package;
}

static int deliver_manifest(struct shelf *shelf, const json_t *package, const char *digest,
                            const char *tag, struct error *error)
{
    json_auto_t *manifest = manifest_of(package, digest);
    const char *text = blob_of(package, digest),
               *layer = blob_of(package, json_text(only_layer(manifest), "digest"));
    json_auto_t *descriptor = json_pack("{ss ss sI ss* sO*}", "mediaType", MANIFEST_TYPE, "digest",
                                        digest, "size", (json_int_t)strlen(text ?: ""),
                                        "artifactType", json_optional(manifest, "artifactType"),
                                        "annotations", json_object_get(manifest, "annotations"));

    if (!layer)
        return fail(error, -EBADMSG, "the manifest %s has no layer", digest);
    return shelf->put(shelf, "{}", NULL, NULL, NULL, error) ?: shelf->put(shelf, layer, NULL, NULL, NULL, error)
        ?: shelf->put(shelf, text, descriptor, tag, json_optional(json_object_get(manifest, "subject"), "digest"), error);
}

int deliver_evidence(struct shelf *shelf, const json_t *package, struct error *error)
{
    int r = 0;

    json_foreach_item(digest, json_object_get(package, "referrers"))
        r = r ?: deliver_manifest(shelf, package, json_string_value(digest), NULL, error);
    return r;
}

/* The tag moves last, so that it never names a policy whose signature is not there yet. */
int deliver_package(struct shelf *shelf, const json_t *package, const char *tag,
                    struct error *error)
{
    const int r = deliver_manifest(shelf, package, json_text(package, "digest"), NULL, error)
                      ?: deliver_evidence(shelf, package, error);

    return r < 0 || is_digest(tag)
               ? r
               : deliver_manifest(shelf, package, json_text(package, "digest"), tag, error);
}

/* Releases LAYER and ANNOTATIONS. It has no time in it, so the same policy has the same digest. */
static json_t *add_manifest(json_t *package, const char *type, json_t *layer, json_t *subject,
                            json_t *annotations)
{
    json_auto_t *manifest =
        json_pack("{si ss ss so s[o] sO* so*}", "schemaVersion", 2, "mediaType", MANIFEST_TYPE,
                  "artifactType", type, "config", add_blob(package, EMPTY_TYPE, "{}"), "layers",
                  layer, "subject", subject, "annotations", annotations);
    auto_free char *text = json_dumps(manifest, JSON_COMPACT);

    return text ? add_blob(package, MANIFEST_TYPE, text) : NULL;
}

int attach_bundle(json_t *package, const char *bundle, struct error *error)
{
    const char *digest = json_text(package, "digest");
    json_auto_t *statement = NULL, *manifest = manifest_of(package, digest);
    const int r = open_bundle(bundle, NULL, &statement, error);

    if (r < 0)
        return r;

    json_auto_t *subject =
        json_pack("{ss ss sI}", "mediaType", json_optional(manifest, "mediaType") ?: MANIFEST_TYPE,
                  "digest", digest, "size", (json_int_t)strlen(package_manifest(package)));
    json_auto_t *referrer = add_manifest(
        package, BUNDLE_TYPE, add_blob(package, BUNDLE_TYPE, bundle), subject,
        json_pack("{ss ss}", "dev.sigstore.bundle.content", "dsse-envelope",
                  "dev.sigstore.bundle.predicateType", json_text(statement, "predicateType")));
    if (!json_lists(json_object_get(package, "referrers"), json_text(referrer, "digest")))
        append_item(json_object_get(package, "referrers"),
                    json_string(json_text(referrer, "digest")));
    return 0;
}

int make_package(const struct reference *reference, const char *text, struct evp_pkey_st *key,
                 json_t **ret, struct error *error)
{
    json_auto_t *package = new_package(reference->repository);
    json_t *layer = add_blob(package, "application/yaml", text);
    auto_buf struct buf bundle = {};

    (void)json_object_set_new(layer, "annotations",
                              json_pack("{ss}", "org.opencontainers.image.title", "policy.yaml"));

    json_auto_t *root = add_manifest(package, POLICY_ARTIFACT_TYPE, layer, NULL, NULL);
    if (json_object_set(package, "digest", json_object_get(root, "digest")) < 0)
        return fail(error, -EINVAL, "the policy is not text in UTF-8");

    json_auto_t *statement =
        make_statement(json_pack("[{s{ss} s{}}]", "digest", "sha256",
                                 json_text(root, "digest") + strlen("sha256:"), "annotations"),
                       SIGNATURE_PREDICATE);
    const int r = key ? sign_statement(key, statement, &bundle, error)
                            ?: attach_bundle(package, buf_text(&bundle), error)
                      : 0;
    if (r == 0)
        *ret = json_incref(package);
    return r;
}
