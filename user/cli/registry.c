// SPDX-License-Identifier: Apache-2.0
/* `policy push` and `policy pull`. */
#include "artifact/host_policy.h"
#include "artifact/store.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/environment.h"
#include "cli/output.h"
#include "cli/sources.h"
#include "cli/verbs.h"
#include "policy/lang/parse.h"

#include <fcntl.h>

static void print_package(const struct options *options, const json_t *package, bool is_signed)
{
    json_auto_t *report = json_pack(
        "{so ss sb}", "reference",
        json_sprintf("oci://%s@%s", json_text(package, "repository"), json_text(package, "digest")),
        "digest", json_text(package, "digest"), "signed", is_signed);

    if (options->values[OPT_JSON])
        print_json_line(report);
    else
        printf("%s\n", json_text(report, "reference"));
}

/* As whoever pulls it will load it. Its variables have no values here. */
static bool is_fit_to_push(const char *path, const struct buf *text, struct arena *arena)
{
    auto_context struct context context = {};

    (void)policy_load_text(&context, arena_printf(arena, "oci://%s", path), text->data, text->size);
    vec_foreach(diagnostic, &context.diagnostics)
        diagnostic->at.file = streq(after_prefix(diagnostic->at.file, "oci://") ?: "", path)
                                  ? path
                                  : diagnostic->at.file;
    return !print_diagnostics(&context);
}

/* ECDSA signs differently each time, so each push from CI would add one more signature. If it
 * cannot be seen whether there is one, but for a passing reason, the policy is signed. */
static int drop_repeated_signature(const struct options *options, struct reference reference,
                                   struct evp_pkey_st *key, json_t *package, struct error *error)
{
    const struct access access = access_of(options);
    struct layout layout = layout_at(options->values[OPT_TO_LAYOUT], &reference);
    json_auto_t *there = NULL;
    auto_buf struct buf own = {};
    int r = add_public_half(&own, key, error);
    const demands demanded = {&(struct attestation){SIGNATURE_PREDICATE, .keys = buf_text(&own)}, 1,
                              0};

    if (r < 0)
        return r;
    reference.version = json_text(package, "digest");
    r = layout.folder ? collect_package(&layout.shelf, &reference, true, &demanded, &there, error)
                      : pull_package(&reference, &access, &demanded, &there, error);
    if (r == 0 && check_signature(there, buf_text(&own), error) == 0)
        (void)json_array_clear(json_object_get(package, "referrers"));
    return r == -EAGAIN ? r : 0;
}

int do_policy_push(const struct options *options)
{
    const char *path = options->operands.items[0], *key_file = options->values[OPT_SIGN],
               *folder = options->values[OPT_TO_LAYOUT];
    const struct access access = access_of(options);
    auto_key struct evp_pkey_st *key = NULL;
    json_auto_t *package = NULL;
    auto_buf struct buf text = {};
    struct reference reference;
    struct layout layout = layout_at(folder, &reference);
    struct error error;
    int r = read_file_at(AT_FDCWD, path, MAX_POLICY_BYTES, &text);

    if (r < 0)
        return usage_error("cannot read %s: %s", path,
                           r == -EFBIG ? "it is over the limit of 8 MiB" : strerror(-r));
    if (buf_text(&text) && !is_fit_to_push(path, &text, options->arena))
        return EXIT_USAGE;
    r = parse_reference(options->arena, options->operands.items[1], &reference, &error) ?: (key_file ? read_private_key(key_file, &key, &error) : 0)
            ?: make_package(&reference, buf_text(&text), key, &package, &error);
    if (r == 0 && is_digest(reference.version) &&
        !streq(reference.version, json_text(package, "digest")))
        r = fail(&error, -EINVAL, "the policy's digest is %s; name a tag instead",
                 json_text(package, "digest"));
    if (r == 0 && key)
        r = drop_repeated_signature(options, reference, key, package, &error);
    r = r
            ?: folder ? deliver_package(&layout.shelf, package, reference.version, &error)
                      : push_package(&reference, &access, package, &error);
    if (r == 0)
        print_package(options, package, key);
    return exit_status(r, &error);
}

/* Returns whether a key vouches for it. */
static int fetch_and_verify(const struct options *options, const struct reference *reference,
                            json_t **ret, struct error *error)
{
    auto_buf struct buf keys = {};
    int r = signers_of(options, &keys, error);
    const bool key = keys.size;

    r = r ?: fetch_package(options, reference, key ? buf_text(&keys) : NULL, ret, error);
    if (r == 0 && key)
        r = check_signature(*ret, buf_text(&keys), error);
    r = r ?: check_for_host(*ret, error);
    return r < 0 ? r : r || key;
}

int do_policy_pull(const struct options *options)
{
    const struct access access = access_of(options);
    struct reference reference;
    struct layout to = layout_at(options->values[OPT_TO_LAYOUT], &reference);
    json_auto_t *package = NULL;
    const char *text = "";
    struct error error;

    if (!output_is_free(options))
        return EXIT_USAGE;

    int r = parse_reference(options->arena, options->operands.items[0], &reference, &error);
    const int vouched = r ?: fetch_and_verify(options, &reference, &package, &error);
    r = vouched < 0 ? vouched : package_text(package, &text, &error) ?: keep_package(store_folder(options->arena, access.home), &reference, package, &error)
            ?: to.folder ? deliver_package(&to.shelf, package, reference.version, &error) : 0;
    if (r == -EKEYREJECTED || r == -EBADMSG || r == -EFBIG || r == -EILSEQ)
        return say("%s is refused: %s", options->operands.items[0], error.text), EXIT_FINDING;
    if (r < 0)
        return exit_status(
            r == -ENOENT && options->values[OPT_FROM_LAYOUT] && !package ? -EINVAL : r, &error);
    print_package(options, package, vouched);
    if (json_count(package, "left_out") && (to.folder || !vouched))
        say("it has over %d signatures and attestations, and %llu were left out; those that --key "
            "or the ArtifactPolicy asks for are always kept",
            MAX_REFERRERS, json_count(package, "left_out"));
    if (!vouched)
        say("no signature was checked; give --key, or name its keys in an ArtifactPolicy");
    return options->values[OPT_OUTPUT]
               ? write_output(options, &(struct buf){(char *)text, strlen(text), 0, false}, 0644)
               : 0;
}
