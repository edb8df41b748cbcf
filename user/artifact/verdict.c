// SPDX-License-Identifier: Apache-2.0
/* Holding a package against the ArtifactPolicy. */
#include "artifact/host_policy.h"

#include "artifact/evidence.h"
#include "base/text.h"
#include "policy/lang/document.h"

#include <fnmatch.h>

demands demands_on(struct trust_policy *trust, const char *repository, const char *keys)
{
    struct arena *arena = &trust->context.arena;
    demands all = {};

    if (keys)
        vec_push(arena, &all, signature_by(keys));
    vec_foreach(trusted, &trust->repositories) {
        if (fnmatch(trusted->pattern, repository, 0) != 0)
            continue;
        vec_push(arena, &all, signature_by(trusted->keys));
        vec_append(arena, &all, &trusted->attestations);
    }
    return all;
}

static int require_of(const json_t *package, const struct attestation *wanted, struct error *error)
{
    json_auto_t *bundles = package_bundles(package);
    auto_subject struct artifact_id subject = subject_of_package(package);

    return require_statement(bundles, &subject, wanted, error);
}

int check_signature(const json_t *package, const char *keys, struct error *error)
{
    const struct attestation wanted = signature_by(keys);

    return require_of(package, &wanted, error);
}

int check_repository(const struct trust_policy *trust, const json_t *package, struct error *error)
{
    bool vouched = false;
    int r = 0;

    vec_foreach(trusted, &trust->repositories) {
        if (r < 0 || fnmatch(trusted->pattern, json_text(package, "repository"), 0) != 0)
            continue;
        vouched = true;
        r = check_signature(package, trusted->keys, error);
        vec_foreach(wanted, &trusted->attestations)
            r = r ?: require_of(package, wanted, error);
    }
    return r ?: vouched;
}

int check_package(const struct trust_policy *trust, const json_t *package, struct error *error)
{
    const char *repository = json_text(package, "repository"), *text;
    const int r = package_text(package, &text, error) ?: check_repository(trust, package, error);

    if (r == 0 &&
        (after_prefix(repository, "file:") ? !trust->allows_local : !trust->allows_unsigned))
        return fail(error, -EKEYREJECTED,
                    "the host's ArtifactPolicy trusts no key for %s, and allows no %s policy",
                    repository, after_prefix(repository, "file:") ? "local" : "unsigned");
    return r;
}

int check_revision(const json_t *seen, const char *repository, u64 revision, struct error *error)
{
    if (revision >= json_count(seen, repository))
        return 0;
    return fail(error, -EKEYREJECTED,
                "it is a rollback: its revision is %llu, and %llu has been seen from %s", revision,
                json_count(seen, repository), repository);
}

u64 revision_of(const char *text)
{
    auto_context struct context context = {};
    const struct node *revision =
        node_member(node_member(parse_document(&context, "policy", text, strlen(text)), "metadata"),
                    "revision");
    u64 number = 0;

    return revision && revision->type == NODE_SCALAR &&
                   parse_number(revision->text, 1ULL << 53, &number) == 0
               ? number
               : 0;
}
