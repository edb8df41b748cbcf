// SPDX-License-Identifier: Apache-2.0
/* Reading the ArtifactPolicy. */
#include "artifact/host_policy.h"

#include "artifact/seal.h"
#include "base/places.h"
#include "base/text.h"
#include "policy/lang/artifacts.h"
#include "policy/lang/model.h"

#define KIND "ArtifactPolicy"

static const char *keys_of(struct context *context, signatories all, const char *fallback)
{
    auto_buf struct buf keys = {};
    struct error error;

    vec_foreach(signer, &all)
        if (add_signer(&keys, signer, place(PLACE_CONFIG), &error) < 0)
            report(context, signer->at, "%s", error.text);
    return all.count ? arena_text(&context->arena, &keys) : fallback;
}

static void read_attestation(struct context *context, const struct node *node,
                             struct trusted *trusted)
{
    static const char *const keys[] = {"predicateType", "assert", "keys", NULL};
    const struct node *values[3];
    struct error error;

    read_fields(context, node, "an attestation", keys, values);

    struct attestation attestation = {
        read_text(context, values[0], "predicateType"), read_text(context, values[1], "assert"),
        .keys = keys_of(context, read_signers(context, values[2]), trusted->keys)};
    if (!attestation.type)
        report(context, node->at, "an attestation needs a \"predicateType\"");
    if (attestation.assertion &&
        !(attestation.parsed =
              cel_parse(&context->arena, attestation.assertion, TEXTS("predicate"), &error)))
        report(context, values[1]->at, "in \"%s\": %s", attestation.assertion, error.text);
    vec_push(&context->arena, &trusted->attestations, attestation);
}

static void read_repository(struct trust_policy *trust, const struct node *node)
{
    static const char *const keys[] = {"match", "keys", "attestations", "scan", NULL};
    struct context *context = &trust->context;
    const struct node *values[4];

    read_fields(context, node, "a repository", keys, values);

    const char *pattern = read_text(context, values[0], "match");
    struct trusted trusted = {after_prefix(pattern ?: "", "oci://") ?: pattern,
                              keys_of(context, read_signers(context, values[1]), NULL),
                              {}};
    if (!pattern || !trusted.keys)
        report(context, node->at, "a repository needs \"match\" and \"keys\"");
    foreach_node(attestation, values[2])
        read_attestation(context, *attestation, &trusted);

    const struct scan_demand scan = read_scan_demand(context, values[3], "keys");
    if (scan.refuses)
        vec_push(&context->arena, &trusted.attestations,
                 scan_by(keys_of(context, scan.keys, trusted.keys), scan.refuses));
    vec_push(&context->arena, &trust->repositories, trusted);
}

/* Where there are several, all hold. */
static void read_document(struct trust_policy *trust, const struct node *root)
{
    static const char *const top[] = {"apiVersion", "kind", "metadata", "spec", NULL};
    static const char *const keys[] = {"allowLocal", "allowUnsigned", "repositories", NULL};
    struct context *context = &trust->context;
    const struct node *members[4], *values[3];

    if (!trust->files.count || trust->files.items[trust->files.count - 1] != root->at.file)
        vec_push(&context->arena, &trust->files, root->at.file);
    read_fields(context, root, "an " KIND, top, members);
    if (!members[0] || !members[1])
        report(context, root->at,
               "it lacks \"%s\"; a policy here needs \"apiVersion: " API_VERSION
               "\", and \"kind: " KIND "\" or \"kind: ToolPolicy\"",
               top[members[0] != NULL]);
    (void)read_choice(context, members[0], "apiVersion", TEXTS(API_VERSION), 0);
    (void)read_choice(context, members[1], "kind", TEXTS(KIND), 0);
    read_fields(context, members[3], "spec", keys, values);
    trust->allows_local &= read_flag(context, values[0], keys[0]);
    trust->allows_unsigned &= read_flag(context, values[1], keys[1]);

    foreach_node(repository, values[2])
        read_repository(trust, *repository);
}

static int load(struct trust_policy *ret, bool *unseen, struct error *error)
{
    auto_buf struct buf problem = {};

    *ret = (struct trust_policy){.allows_local = true, .allows_unsigned = true};

    const nodes documents = find_trust_documents(&ret->context, unseen);
    vec_foreach(root, &documents)
        read_document(ret, *root);
    if (!ret->context.errors)
        return 0;
    put_diagnostic(&problem, ret->context.diagnostics.items);
    return fail(error, -EBADMSG,
                "no policy is accepted until this file, which may be the host's " KIND
                ", is mended or moved: %s",
                buf_text(&problem));
}

int trust_load(struct trust_policy *ret, struct error *error)
{
    return load(ret, geteuid() ? &ret->is_partial : NULL, error);
}

int trust_load_whole(struct trust_policy *ret, struct error *error)
{
    return load(ret, NULL, error);
}

int trust_check(struct error *error)
{
    CLEANUP(trust_done) struct trust_policy trust;

    return trust_load_whole(&trust, error) ?: trust.files.count > 0;
}

void trust_done(struct trust_policy *trust)
{
    context_done(&trust->context);
}
