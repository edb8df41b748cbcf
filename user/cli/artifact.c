// SPDX-License-Identifier: Apache-2.0
/* `artifact sign`, `verify` and `diff`. */
#include "artifact/reports.h"
#include "artifact/seal.h"
#include "artifact/tree.h"
#include "base/links.h"
#include "base/text.h"
#include "cli/sources.h"
#include "cli/verbs.h"
#include "policy/lang/artifacts.h"

/* One version of an artifact. */
struct side {
    json_t *tree;
    json_t *reports; /* merged; or NULL */
};

static void side_done(struct side *side)
{
    json_decref(side->tree);
    json_decref(side->reports);
}

static int locate(const struct options *options, const char *given, const char **ret,
                  struct error *error)
{
    *ret = real_path(options->arena, given);
    return *ret ? 0 : fail(error, -EINVAL, "cannot find %s: %s", given, strerror(errno));
}

static int save_bundle(const char *path, const char *name, const struct buf *bundle,
                       struct arena *arena, struct error *error)
{
    const char *slash = strrchr(name, '/');
    auto_free char *folder =
        realpath(slash ? arena_copy(arena, name, slash + 1 - name) : ".", NULL);

    if (folder && is_within(folder, path))
        return fail(error, -EINVAL, "the bundle cannot lie within what it signs");
    return save_public_file(name, bundle->data, bundle->size, error);
}

int do_artifact_sign(const struct options *options)
{
    auto_key struct evp_pkey_st *key = NULL;
    auto_buf struct buf bundle = {};
    json_auto_t *tree = NULL;
    const char *path;
    struct error error;

    if (!options->values[OPT_KEY])
        return usage_error("this needs --key");
    int r = locate(options, options->operands.items[0], &path, &error);

    r = r ?: read_private_key(options->values[OPT_KEY], &key, &error);
    r = r ?: survey_tree("", path, &tree, NULL, &error);
    if (r < 0)
        return exit_status(r, &error);
    if (!json_object_size(tree))
        return usage_error("%s has no file to sign", path);

    const char *name =
        options->values[OPT_BUNDLE] ?: arena_printf(options->arena, "%s" BUNDLE_SUFFIX, path);
    json_auto_t *statement = tree_to_statement(tree);

    r = sign_statement(key, statement, &bundle, &error);
    if ((r = r ?: save_bundle(path, name, &bundle, options->arena, &error)) < 0)
        return exit_status(r, &error);

    if (options->values[OPT_JSON])
        print_new_json_line(json_pack("{so sI}", "bundle", json_lossless(name), "files",
                                      (json_int_t)json_object_size(tree)));
    else
        say("signed %zu files in %s", json_object_size(tree), name);
    return 0;
}

static void put_change(struct buf *out, const json_t *change, const char *whole)
{
    const char *name = json_optional(change, "name");
    auto_buf struct buf line = {};

    buf_printf(&line, "%-8s ", json_text(change, "change"));
    if (name) {
        buf_puts(&line, streq(name, ".") ? whole : name);
    } else if (json_object_get(change, "op")) {
        buf_printf(&line, "behaviour: %s %s", json_text(change, "op"), json_text(change, "target"));
    } else {
        buf_puts(&line, "finding: ");
        put_finding(&line, change);
    }
    put_display_line(out, "", buf_text(&line));
}

static int report_changes(const struct options *options, const struct side *old,
                          const struct side *new)
{
    json_auto_t *files = compare_trees(old->tree, new->tree), *all = json_copy(files),
                *findings = compare_reports(old->reports, new->reports, "findings"),
                *behaviour = compare_reports(old->reports, new->reports, "behaviour");
    auto_buf struct buf out = {};

    (void)json_array_extend(all, findings);
    (void)json_array_extend(all, behaviour);
    json_foreach_item(change, all)
        put_change(&out, change, options->operands.items[options->operands.count - 1]);
    if (!out.size)
        buf_printf(&out, "ok: no difference in %zu files\n", json_object_size(new->tree));

    json_auto_t *report = json_pack("{sb sI sO sO* sO*}", "ok", !json_array_size(all), "files",
                                    (json_int_t)json_object_size(new->tree), "changes", files,
                                    "findings", findings, "behaviour", behaviour);
    if (options->values[OPT_JSON])
        print_json_line(report);
    else
        print_buf(stdout, &out);
    (void)fflush(stdout);
    if (!old->reports != !new->reports)
        say("the %s version has no scan's report, so only files are compared",
            old->reports ? "new" : "old");
    else if (!behaviour && (json_object_get(old->reports, "behaviour") ||
                            json_object_get(new->reports, "behaviour")))
        say("only one version was scanned with --run, so their behaviour is not compared");
    return json_array_size(all) ? EXIT_FINDING : 0;
}

static int verify(const struct options *options, const char *path, struct side *old,
                  struct side *new, struct error *error)
{
    const char *severity = options->values[OPT_REFUSE];
    auto_evidence struct evidence evidence = {};
    auto_buf struct buf keys = {};
    json_auto_t *trees = NULL;
    int r = signers_of(options, &keys, error);

    if (r == 0 && !keys.size)
        return fail(error, -EINVAL, "this needs --key; or --identity, --issuer and --trusted-root");
    if (severity && find_word(severity, severity_words) < 0)
        return fail(error, -EINVAL, "--refuse takes info, low, medium, high or critical");
    r = r ?: read_evidence(options->arena, path, options->values[OPT_BUNDLE], &evidence, error);
    r = r ?: signed_trees(&evidence, buf_text(&keys), &trees, error);
    r = r ?: survey_tree("", path, &new->tree, NULL, error);
    old->tree = json_incref(nearest_tree(trees, new->tree));
    if (r < 0 || !severity || !json_equal(old->tree, new->tree))
        return r;

    auto_subject struct artifact_id subject = subject_of_tree(&evidence, new->tree);
    const struct attestation wanted =
        scan_by(buf_text(&keys), find_word(severity, severity_words) + 1);
    return require_statement(evidence.bundles, &subject, &wanted, error);
}

int do_artifact_verify(const struct options *options)
{
    CLEANUP(side_done) struct side old = {}, new = {};
    const char *path = "";
    struct error error;
    const int r = locate(options, options->operands.items[0], &path, &error)
                      ?: verify(options, path, &old, &new, &error);

    if (r != -EKEYREJECTED && r != -EBADMSG && r != -ENOKEY)
        return r < 0 ? exit_status(r, &error) : report_changes(options, &old, &new);

    if (options->values[OPT_JSON])
        print_new_json_line(
            json_pack("{sb so}", "ok", false, "problem", json_lossless(error.text)));
    else
        say("%s is refused: %s", path, error.text);
    return EXIT_FINDING;
}

/* Where its layers are archives, only a report can say what files they hold. */
static int read_pushed(const struct options *options, const char *given, struct side *ret,
                       struct error *error)
{
    const struct access access = access_of(options);
    json_auto_t *package = NULL;
    struct reference reference;
    const int r = parse_reference(options->arena, given, &reference, error)
                      ?: pull_evidence(&reference, &access, &(demands){}, &package, error);

    if (r < 0)
        return r;

    auto_subject struct artifact_id subject = subject_of_package(package);
    json_auto_t *bundles = package_bundles(package),
                *statements = statements_about(bundles, &subject, NULL);
    ret->reports = merge_reports(statements);
    ret->tree = json_incref(subject.tree);
    for (size_t i = 0; i < json_array_size(statements) && !json_object_size(ret->tree); i++)
        if (streq(json_text(json_array_get(statements, i), "predicateType"), SCAN_PREDICATE))
            json_decref(EXCHANGE(ret->tree, statement_to_tree(json_array_get(statements, i))));
    if (!json_object_size(ret->tree))
        json_decref(EXCHANGE(ret->tree, json_pack("{ss}", ".", subject.digest)));
    if (json_count(package, "left_out"))
        say("only the newest %d signatures and attestations of %s are read", MAX_REFERRERS, given);
    return 0;
}

/* With AS_SIGNED_FOR, it is the version that was signed, or of several the one that is that tree.
 */
static int read_side(const struct options *options, const char *given, const json_t *as_signed_for,
                     struct side *ret, struct error *error)
{
    auto_evidence struct evidence evidence = {};
    json_auto_t *trees = NULL;
    const char *path = "", *bundle = as_signed_for ? options->values[OPT_BUNDLE] : NULL;

    if (after_prefix(given, "oci://"))
        return as_signed_for ? fail(error, -EINVAL, "name a second version to compare it with")
                             : read_pushed(options, given, ret, error);

    int r = locate(options, given, &path, error);
    if (r == 0 && ends_with(path, BUNDLE_SUFFIX)) {
        bundle = path;
        path = arena_copy(options->arena, path, strlen(path) - strlen(BUNDLE_SUFFIX));
    }
    r = r ?: read_evidence(options->arena, path, bundle, &evidence, error);
    r = r
            ?: bundle || as_signed_for ? signed_trees(&evidence, NULL, &trees, error)
                                       : survey_tree("", path, &ret->tree, NULL, error);
    if (r < 0)
        return -EINVAL;
    ret->tree = ret->tree ?: json_incref(nearest_tree(trees, as_signed_for));

    auto_subject struct artifact_id subject = subject_of_tree(&evidence, ret->tree);
    json_auto_t *statements = statements_about(evidence.bundles, &subject, NULL);
    ret->reports = merge_reports(statements);
    return 0;
}

int do_artifact_diff(const struct options *options)
{
    const bool alone = options->operands.count == 1;
    CLEANUP(side_done) struct side old = {}, new = {};
    struct error error;
    const int r = read_side(options, options->operands.items[!alone], NULL, &new, &error)
                      ?: read_side(options, options->operands.items[0], alone ? new.tree : NULL,
                                   &old, &error);

    return r < 0 ? exit_status(r, &error) : report_changes(options, &old, &new);
}
