// SPDX-License-Identifier: Apache-2.0
#include "artifact/seal.h"

#include "artifact/attest.h"
#include "artifact/tree.h"
#include "base/file.h"
#include "base/text.h"
#include "base/time.h"

#include <fcntl.h>

void evidence_done(struct evidence *evidence)
{
    json_decref(TAKE_PTR(evidence->bundles));
    subject_done(&evidence->manifest);
}

int read_evidence(struct arena *arena, const char *path, const char *bundle, struct evidence *ret,
                  struct error *error)
{
    auto_buf struct buf text = {}, manifest = {};

    ret->signature = bundle ?: arena_printf(arena, "%s" BUNDLE_SUFFIX, path);

    const int r = read_file_at(AT_FDCWD, ret->signature, MAX_BUNDLE_BYTES, &text);
    if (r < 0 && (r != -ENOENT || bundle))
        return fail(error, r == -ENOENT ? -ENOKEY : -EINVAL, "cannot read its signature %s: %s",
                    ret->signature, strerror(-r));
    if (read_attestations(path, &ret->bundles, error) < 0)
        return -EINVAL;
    if (r == 0)
        (void)json_array_insert_new(
            ret->bundles, 0,
            json_string(buf_text(&text) + byte_order_mark_size(buf_text(&text)))
                ?: json_string(""));
    if (read_file_at(AT_FDCWD, arena_printf(arena, "%s" MANIFEST_SUFFIX, path), MAX_MANIFEST_BYTES,
                     &manifest) == 0)
        ret->manifest = subject_of_manifest(buf_text(&manifest));
    return 0;
}

static int signed_tree(const struct evidence *evidence, const char *bundle, const char *keys,
                       json_t **ret, struct error *error)
{
    json_auto_t *statement = NULL;
    const int r = open_bundle(bundle, keys, &statement, error);
    const char *type = json_text(statement, "predicateType");

    if (r < 0)
        return r;
    if (streq(type, TREE_PREDICATE))
        *ret = statement_to_tree(statement);
    else if (!streq(type, SIGNATURE_PREDICATE))
        return fail(error, -EBADMSG, "its bundle is an attestation (%s), and not a signature",
                    type);
    else if (evidence->manifest.tree && is_about(statement, &evidence->manifest))
        *ret = json_incref(evidence->manifest.tree);
    else
        *ret = json_pack("{ss}", ".",
                         json_text_at(json_array_get(json_object_get(statement, "subject"), 0),
                                      "digest.sha256"));
    return 0;
}

int signed_trees(const struct evidence *evidence, const char *keys, json_t **ret,
                 struct error *error)
{
    json_auto_t *trees = json_array();
    int r = fail(error, -ENOKEY, "cannot read its signature %s: %s", evidence->signature,
                 strerror(ENOENT));

    json_foreach_index(i, bundle, evidence->bundles) {
        struct error problem;
        json_t *tree = NULL;
        const int result = signed_tree(evidence, json_string_value(bundle), keys, &tree, &problem);

        if (result == 0) {
            append_item(trees, tree);
        } else if (i == 0) {
            r = result;
            *error = problem;
        }
    }
    if (!json_array_size(trees))
        return r;
    *ret = json_incref(trees);
    return 0;
}

json_t *nearest_tree(const json_t *trees, const json_t *found)
{
    json_foreach_item(tree, trees)
        if (json_equal(tree, found))
            return tree;
    return json_array_get(trees, 0);
}

struct artifact_id subject_of_tree(const struct evidence *evidence, json_t *tree)
{
    struct artifact_id subject =
        json_equal(evidence->manifest.tree, tree) ? evidence->manifest : (struct artifact_id){};

    subject.tree = json_incref(tree);
    return subject;
}

int add_signer(struct buf *keys, const struct signatory *signer, const char *folder,
               struct error *error)
{
    auto_buf struct buf path = {};

    if (folder && !strchr("/-", *signer->file))
        buf_printf(&path, "%s/", folder);
    buf_puts(&path, signer->file);
    return signer->identity
               ? add_identity(keys, signer->identity, signer->issuer, buf_text(&path), error)
               : add_public_keys(keys, buf_text(&path), error);
}

static int add_signers(struct buf *keys, const signatories *all, struct error *error)
{
    int r = 0;

    vec_foreach(signer, all)
        r = r ?: add_signer(keys, signer, NULL, error);
    return r;
}

static int check_unchanged(const char *path, const json_t *trees, json_t *found,
                           struct error *error)
{
    json_auto_t *changes = compare_trees(nearest_tree(trees, found), found);
    const char *name = json_text(json_array_get(changes, 0), "name");

    if (!json_array_size(changes))
        return 0;
    return fail(error, -EBADMSG,
                "%s%s%s was %s (differences: %zu; \"agbpf artifact diff\" lists them)", path,
                streq(name, ".") ? "" : "/", streq(name, ".") ? "" : name,
                json_text(json_array_get(changes, 0), "change"), json_array_size(changes));
}

/* Keys are the host's files. The artifact and what lies beside it are as the agent sees them. */
static int seal_artifact(struct arena *arena, struct artifact *artifact, const char *root,
                         struct buf *seals, struct error *error)
{
    const struct scan_demand *scan = &artifact->scan;
    auto_evidence struct evidence evidence = {};
    json_auto_t *trees = NULL, *found = NULL;
    auto_buf struct buf keys = {}, scanners = {};
    char hex[SHA256_HEX + 1] = "";
    int r =
        add_signers(&keys, &artifact->keys, error) ?: add_signers(&scanners, &scan->keys, error);

    r = r
            ?: read_evidence(arena, arena_printf(arena, "%s%s", root, artifact->path),
                             artifact->bundle ? arena_printf(arena, "%s%s", root, artifact->bundle)
                                              : NULL,
                             &evidence, error);
    r = r ?: signed_trees(&evidence, buf_text(&keys), &trees, error);
    r = r ?: survey_tree(root, artifact->path, &found, seals, error);
    if ((r = r ?: check_unchanged(artifact->path, trees, found, error)) < 0)
        return r;

    auto_subject struct artifact_id subject = subject_of_tree(&evidence, found);
    const struct attestation wanted =
        scan_by(buf_text(scanners.size ? &scanners : &keys), scan->refuses);
    if (scan->refuses && (r = require_statement(evidence.bundles, &subject, &wanted, error)) < 0)
        return r;
    (void)json_digest(found, hex);

    const char *digest = arena_printf(arena, "sha256:%s", json_optional(found, ".") ?: hex);
    if (!streq(EXCHANGE(artifact->digest, digest) ?: digest, digest))
        return fail(error, -EBADMSG,
                    "it is signed, but its digest is %s, which is not the policy's", digest);
    return 0;
}

void seal_artifacts(struct context *context, struct policy *policy, const char *root)
{
    auto_buf struct buf seals = {};
    const struct seal times = {SEAL_OF_TIMES, boot_ns(), wall_ns()};
    struct error error;

    /* So that whatever changes from here on gets a later time. */
    if (policy->artifacts.count)
        (void)usleep(CLOCK_TICK_NS / 1000);
    vec_foreach(artifact, &policy->artifacts)
        if (seal_artifact(&context->arena, artifact, root, &seals, &error) < 0)
            report(context, artifact->at, "the artifact %s is refused: %s", artifact->path,
                   error.text);
    buf_foreach(struct seal, seal, &seals)
        vec_push(&context->arena, &policy->seals, *seal);
    if (policy->seals.count > MAX_SEALS)
        report(context, policy->artifacts.items->at, "the artifacts are over the limit of %d files",
               MAX_SEALS);
    if (policy->artifacts.count)
        vec_push(&context->arena, &policy->seals, times);
    vec_foreach(server, &policy->servers)
        seal_artifacts(context, server->policy, root);
}
