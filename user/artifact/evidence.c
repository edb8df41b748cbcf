// SPDX-License-Identifier: Apache-2.0
#include "artifact/evidence.h"

#include "artifact/reports.h"
#include "artifact/tree.h"
#include "base/text.h"
#include "cel/cel.h"

/* How near a bundle came to what is wanted. The nearest miss is the one to report. */
enum nearness {
    NO_BUNDLE,
    WRONG_KEY,
    WRONG_TYPE,
    WRONG_SUBJECT,
    FALLS_SHORT,
    WANTED,
    /* A clean report does not undo a finding, which a later or a better scanner may have made. */
    HAS_FINDING,
};

void subject_done(struct artifact_id *subject)
{
    json_decref(TAKE_PTR(subject->tree));
}

struct artifact_id subject_of_manifest(const char *manifest)
{
    json_auto_t *json = json_loads(manifest, JSON_REJECT_DUPLICATES, NULL), *tree = json_object();
    const json_t *layers = json_object_get(json, "layers");
    struct artifact_id subject = {};

    json_foreach_item(layer, layers) {
        const char *path = json_text(json_object_get(layer, "annotations"), MODEL_PATH_KEY);

        if (*path && ends_with(json_text(layer, "mediaType"), ".v1.raw") &&
            is_digest(json_text(layer, "digest")))
            set_member(tree, path, json_string(json_text(layer, "digest") + strlen("sha256:")));
    }
    (void)digest_of_text(manifest, strlen(manifest), subject.digest);
    if (json_object_size(tree) && json_object_size(tree) == json_array_size(layers))
        subject.tree = json_incref(tree);
    return subject;
}

struct artifact_id subject_of_package(const json_t *package)
{
    struct artifact_id subject = subject_of_manifest(package_manifest(package));

    if (after_prefix(json_text(package, "repository"), "file:"))
        json_decref(
            EXCHANGE(subject.tree, json_pack("{ss}", ".", subject.digest + strlen("sha256:"))));
    return subject;
}

/* Or a clean report about a folder that holds a copy of a manifest would vouch for that model. */
static bool names_manifest(const json_t *subjects, const char *hex)
{
    json_foreach_item(each, subjects)
        if (streq(json_text_at(each, "digest.sha256"), hex) &&
            !json_flag(json_object_get(each, "annotations"), FILE_MARK))
            return true;
    return false;
}

bool is_about(const json_t *statement, const struct artifact_id *subject)
{
    const json_t *subjects = json_object_get(statement, "subject");
    const char *single = json_optional(subject->tree, ".");

    if (*subject->digest && names_manifest(subjects, subject->digest + strlen("sha256:")))
        return true;
    /* cosign calls a single file by its own name, or by none. */
    if (single && json_array_size(subjects) == 1 && names_manifest(subjects, single))
        return true;

    json_auto_t *named = statement_to_tree(statement);
    return json_object_size(named) && json_equal(named, subject->tree);
}

json_t *statements_about(const json_t *bundles, const struct artifact_id *subject,
                         json_t *ret_bundles)
{
    json_t *statements = json_array();

    json_foreach_item(bundle, bundles) {
        json_auto_t *statement = NULL;

        if (open_bundle(json_string_value(bundle) ?: "", NULL, &statement, &(struct error){}) < 0 ||
            !is_about(statement, subject))
            continue;
        append_item(statements, json_incref(statement));
        (void)json_array_append(ret_bundles, bundle);
    }
    return statements;
}

struct attestation signature_by(const char *keys)
{
    return (struct attestation){SIGNATURE_PREDICATE, .keys = keys};
}

struct attestation scan_by(const char *keys, int refuses)
{
    return (struct attestation){SCAN_PREDICATE, .keys = keys, .refuses = refuses};
}

static enum nearness weigh_predicate(json_t *predicate, const struct attestation *wanted,
                                     struct error *error)
{
    json_auto_t *variables = json_pack("{sO?}", "predicate", predicate);
    struct error problem = {"it is false"};

    if (wanted->refuses)
        return has_finding(predicate, wanted->refuses, error) ? HAS_FINDING
               : is_complete(predicate, error)                ? WANTED
                                                              : FALLS_SHORT;

    const int holds = wanted->parsed ? cel_test(wanted->parsed, variables, &problem) : 1;
    if (holds <= 0)
        error_format(error, 0, "its assertion \"%s\" does not hold%s%s", wanted->assertion,
                     holds ? ": " : "", holds ? problem.text : "");
    return holds > 0 ? WANTED : FALLS_SHORT;
}

static enum nearness weigh_bundle(const char *bundle, const struct artifact_id *subject,
                                  const struct attestation *wanted, struct error *error)
{
    const bool is_signature = streq(wanted->type, SIGNATURE_PREDICATE);
    json_auto_t *statement = NULL;

    if (open_bundle(bundle, wanted->keys, &statement, error) < 0)
        return WRONG_KEY;

    const char *type = json_text(statement, "predicateType");
    const bool is_of_tree = is_signature && streq(type, TREE_PREDICATE);
    if (!streq(type, wanted->type) && !is_of_tree) {
        error_format(
            error, 0,
            is_signature
                ? "it has an attestation (%s) by a trusted key, but that is not a signature"
                : "a trusted key has signed only another kind (%s)",
            type);
        return WRONG_TYPE;
    }
    /* What `artifact sign` makes is only ever about files. */
    if (!is_about(statement, is_of_tree ? &(struct artifact_id){.tree = subject->tree} : subject)) {
        error_format(error, 0, "the %s that it has is of another artifact",
                     is_signature ? "signature" : "one");
        return WRONG_SUBJECT;
    }
    return weigh_predicate(json_object_get(statement, "predicate"), wanted, error);
}

bool bundle_meets(const char *bundle, const struct artifact_id *subject,
                  const struct attestation *demand)
{
    return weigh_bundle(bundle, subject, demand, &(struct error){}) ==
           (demand->seeks_finding ? HAS_FINDING : WANTED);
}

int require_statement(const json_t *bundles, const struct artifact_id *subject,
                      const struct attestation *wanted, struct error *error)
{
    enum nearness best = NO_BUNDLE;

    error_format(error, 0, wanted->refuses ? "it has none" : "it is not signed");
    for (size_t i = 0;
         i < json_array_size(bundles) && best < (wanted->refuses ? HAS_FINDING : WANTED); i++) {
        struct error problem = {};
        const enum nearness nearness = weigh_bundle(
            json_string_value(json_array_get(bundles, i)) ?: "", subject, wanted, &problem);

        if (nearness > best)
            *error = problem;
        best = nearness > best ? nearness : best;
    }
    if (best == WANTED)
        return 0;
    if (wanted->refuses && best != HAS_FINDING)
        return fail(error, -EKEYREJECTED, "it needs a signed report from \"agbpf scan\", and %s",
                    best == WRONG_KEY || best == WRONG_TYPE ? "has none by a trusted key"
                                                            : error->text);
    if (!wanted->refuses && !streq(wanted->type, SIGNATURE_PREDICATE))
        error_format(error, 0, "it needs an attestation of the type %s, and %s", wanted->type,
                     error->text);
    return -EKEYREJECTED;
}
