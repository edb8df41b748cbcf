// SPDX-License-Identifier: Apache-2.0
#include "artifact/attest.h"

#include "artifact/tree.h"
#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>

int save_public_file(const char *path, const char *bytes, size_t size, struct error *error)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    auto_free char *folder = slash ? strndup(path, name - path) : strdup(".");
    auto_close int dir = open_directory(folder ?: "");
    const int r = dir < 0 ? dir : replace_public_file_at(dir, name, bytes, size);

    return r < 0 ? fail(error, r, "cannot write %s: %m", path) : 0;
}

int read_attestations(const char *path, json_t **ret, struct error *error)
{
    auto_buf struct buf name = {}, text = {};

    buf_printf(&name, "%s" ATTESTATIONS_SUFFIX, path);

    const int r = read_file_at(AT_FDCWD, buf_text(&name), MAX_BUNDLE_BYTES, &text);
    if (r < 0 && r != -ENOENT)
        return fail(error, -EINVAL, "cannot read %s: %s", buf_text(&name),
                    r == -EFBIG ? "it is over the limit of 64 MiB" : strerror(-r));

    json_auto_t *bundles = json_array();
    for (const char *line = buf_text(&text) + byte_order_mark_size(buf_text(&text));
         *(line += strspn(line, " \t\r\n")); line += strcspn(line, "\n")) {
        if (json_array_size(bundles) == MAX_LISTED_REFERRERS)
            return fail(error, -EINVAL, "%s is over the limit of %d lines", buf_text(&name),
                        MAX_LISTED_REFERRERS);
        if (json_array_append_new(bundles, json_stringn(line, strcspn(line, "\n"))) < 0)
            return fail(error, -EINVAL, "%s is not text", buf_text(&name));
    }
    *ret = json_incref(bundles);
    return 0;
}

/* In JSON, the end of a line is only ever space. */
int write_attestations(const char *path, const json_t *bundles, struct error *error)
{
    auto_buf struct buf name = {}, text = {};

    json_foreach_item(bundle, bundles) {
        for (const char *at = json_string_value(bundle); *at; at++)
            if (*at != '\n' && *at != '\r')
                buf_putc(&text, *at);
        buf_putc(&text, '\n');
    }
    buf_printf(&name, "%s" ATTESTATIONS_SUFFIX, path);
    if (text.failed || text.size > MAX_BUNDLE_BYTES)
        return fail(error, -EFBIG, "%s would be over the limit of 64 MiB", buf_text(&name));
    return save_public_file(buf_text(&name), text.data, text.size, error);
}

/* The manifest is the one subject that has no name. */
static json_t *statement_of(const char *digest, json_t *tree, const struct claim *claim)
{
    json_t *statement = tree_to_statement(tree);

    json_foreach_item(subject, json_object_get(statement, "subject"))
        set_member(subject, "annotations",
                   json_pack("{sb sO*}", FILE_MARK, true, "symlink",
                             json_at(subject, "annotations.symlink")));
    if (digest)
        (void)json_array_insert_new(json_object_get(statement, "subject"), 0,
                                    json_pack("{s{ss} s{}}", "digest", "sha256",
                                              digest + strlen("sha256:"), "annotations"));
    set_member(statement, "predicateType", json_string(claim->type));
    if (claim->predicate)
        set_member(statement, "predicate", json_incref(claim->predicate));
    return statement;
}

/* NULL unless the key signed it. */
static json_t *own_statement(const json_t *bundle, const struct claim *claim)
{
    auto_buf struct buf own = {};
    json_t *statement = NULL;
    struct error error;

    (void)(add_public_half(&own, claim->key, &error)
               ?: open_bundle(json_string_value(bundle), buf_text(&own), &statement, &error));
    return statement;
}

int attest_path(const char *path, json_t *tree, const struct claim *claim, struct error *error)
{
    json_auto_t *now = NULL, *bundles = NULL, *statement = statement_of(NULL, tree, claim);
    auto_buf struct buf bundle = {};
    int r = survey_tree("", path, &now, NULL, error);

    if (r == 0 && !json_equal(tree, now))
        return fail(error, -EBUSY, "%s changed while it was examined", path);
    if (r == 0 && !json_object_size(tree))
        return fail(error, -EINVAL, "%s has no file to attest", path);
    r = r ?: sign_statement(claim->key, statement, &bundle, error);
    if ((r = r ?: read_attestations(path, &bundles, error)) < 0)
        return r;
    for (size_t i = json_array_size(bundles); i--;) {
        json_auto_t *former = own_statement(json_array_get(bundles, i), claim);

        if (streq(json_text(former, "predicateType"), claim->type))
            (void)json_array_remove(bundles, i);
    }
    append_item(bundles, json_string(buf_text(&bundle)));
    return write_attestations(path, bundles, error);
}

/* ECDSA signs differently each time, so each run of a CI job would add one more. */
int attest_package(json_t *package, const json_t *there, json_t *tree, const struct claim *claim,
                   struct error *error)
{
    json_auto_t *statement = statement_of(json_text(package, "digest"), tree, claim),
                *bundles = package_bundles(there);
    auto_buf struct buf bundle = {};

    json_foreach_item(each, bundles) {
        json_auto_t *former = own_statement(each, claim);

        if (json_equal(former, statement))
            return 0;
    }

    const int r = sign_statement(claim->key, statement, &bundle, error);
    if (r == 0 && bundle.size > MAX_PACKAGE_BYTES / 4)
        return fail(error, -EFBIG, "the attestation is over the limit of 4 MiB for a registry");
    return r ?: attach_bundle(package, buf_text(&bundle), error);
}

int attest_reference(const struct reference *reference, const struct access *access, json_t *tree,
                     const struct claim *claim, struct error *error)
{
    json_auto_t *there = NULL;
    const int r = is_digest(reference->version)
                      ? pull_evidence(reference, access, &(demands){}, &there, error)
                      : fail(error, -EINVAL, "only a digest can be attested, and not a tag");

    if (r < 0)
        return r;

    json_auto_t *package = package_of_manifest(reference->repository, package_manifest(there));
    return attest_package(package, there, tree, claim, error)
               ?: push_evidence(reference, access, package, error);
}
