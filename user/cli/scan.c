// SPDX-License-Identifier: Apache-2.0
/* `scan` and `scan install`. */
#include "cli/scan.h"

#include "artifact/attest.h"
#include "artifact/tree.h"
#include "base/file.h"
#include "base/links.h"
#include "base/places.h"
#include "base/progress.h"
#include "base/text.h"
#include "base/time.h"
#include "cli/sources.h"
#include "cli/verbs.h"
#include "models/moving.h"

#define FOLDER_VARIABLE "AGBPF_SCANNERS"
#define SCANNER_PATIENCE_NS (1800 * NSEC_PER_SEC)
#define RUN_PATIENCE_NS (60 * NSEC_PER_SEC)

struct request {
    const struct options *options;
    struct scan scan;
    const char *target;
    const char *path; /* the real one, if it is a file or a folder */
    struct reference reference;
    int fails_on;
    u64 run_patience_ns;
    struct evp_pkey_st *key;
    json_t *tree; /* that was scanned, if it is to be attested */
};

static void request_done(struct request *request)
{
    if (request->scan.scratch)
        remove_tree(request->scan.scratch);
    report_done(&request->scan);
    release_key(&request->key);
    json_decref(request->tree);
}

/* HOME's, or the host's for NULL. */
static const char *scanners_folder(struct arena *arena, const char *home)
{
    const char *given = getenv(FOLDER_VARIABLE);

    return given && *given
               ? given
               : arena_printf(arena, "%s/scanners",
                              home ? user_state_folder(arena, home) : place(PLACE_STATE));
}

static const char *installed_scanners(const struct options *options)
{
    const char *own = scanners_folder(options->arena, access_of(options).home);

    return access(own, F_OK) == 0 ? own : scanners_folder(options->arena, NULL);
}

int do_scan_install(const struct options *options)
{
    struct error error;

    return exit_status(install_scanners(options->arena,
                                        scanners_folder(options->arena, model_home(options)),
                                        &options->operands, &error),
                       &error);
}

static int read_skipped(struct request *request, struct error *error)
{
    struct arena *arena = request->options->arena;
    const strings given = split_text(arena, request->options->values[OPT_SKIP], ","),
                  names = scanner_names(arena);

    vec_foreach(name, &given) {
        const int known = find_word(*name, names.items);

        if (known < 0)
            return fail(error, -EINVAL, "there is no scanner \"%s\"; there are: %s", *name,
                        join_texts(arena, &names, ", "));
        vec_push(arena, &request->scan.skipped, names.items[known]);
    }
    return 0;
}

static int read_request(struct request *request, struct error *error)
{
    const struct options *options = request->options;
    const char *const *values = options->values;
    const bool is_endpoint =
        after_prefix(request->target, "http://") || after_prefix(request->target, "https://");
    struct scan *scan = &request->scan;

    if ((request->fails_on = find_word(values[OPT_FAIL_ON] ?: "high", severity_words)) < 0)
        return fail(error, -EINVAL, "--fail-on must be info, low, medium, high or critical");
    if (values[OPT_TIMEOUT] &&
        (parse_duration(values[OPT_TIMEOUT], &scan->patience_ns) < 0 || scan->patience_ns > DAY_NS))
        return fail(error, -EINVAL, "--timeout must be a duration such as 90s or 2h, up to a day");
    if (values[OPT_JSON] && values[OPT_SARIF])
        return fail(error, -EINVAL, "give --json or --sarif, and not both");
    if (!values[OPT_ATTEST] != !values[OPT_KEY])
        return fail(error, -EINVAL, "--attest and --key FILE go together");
    if (options->operands.count > 1 && !values[OPT_RUN])
        return fail(error, -EINVAL,
                    "scan takes one target; a server's command may follow it with --run");
    if (is_endpoint != !!values[OPT_MODEL])
        return fail(error, -EINVAL, "an endpoint's URL and --model NAME go together");
    if (is_endpoint && (values[OPT_RUN] || values[OPT_ATTEST]))
        return fail(error, -EINVAL, "an endpoint can be neither run nor attested");
    request->run_patience_ns = values[OPT_TIMEOUT] ? scan->patience_ns : RUN_PATIENCE_NS;
    scan->endpoint = is_endpoint ? request->target : NULL;
    scan->endpoint_model = values[OPT_MODEL];
    return read_skipped(request, error)
               ?: values[OPT_KEY] ? read_private_key(values[OPT_KEY], &request->key, error)
                                  : 0;
}

/* Through a store of its own. The reference then names the digest of what came. */
static int pull_target(struct request *request, struct error *error)
{
    struct scan *scan = &request->scan;
    const char *folder = arena_printf(scan->arena, "%s/store", scan->scratch);
    struct pull pull = {request->target, "scanned", .access = access_of(request->options)};
    auto_model_store struct model_store store = {};
    struct stored_model model = {};
    const int r = parse_reference(scan->arena, request->target, &request->reference, error)
        ?: model_store_open(scan->arena, folder, true, &store, error) ?: pull_model(&store, &pull, error)
        ?: read_model(&store, json_object_get(model_entries(&store), pull.name), &model, error)
        ?: export_model(&store, &model, scan->copy, error);

    if (r < 0)
        return r;
    request->reference.version = arena_printf(scan->arena, "%s", model.digest);
    remove_tree(folder);
    return request->key ? survey_tree("", scan->copy, &request->tree, NULL, error) : 0;
}

static int copy_path(struct request *request, struct error *error)
{
    const char *real = request->path = real_path(request->scan.arena, request->target);

    if (!real)
        return fail(error, -EINVAL, "%s", strerror(errno));
    if (request->key && is_hub_snapshot(request->scan.arena, real))
        return fail(
            error, -EINVAL,
            "its files are links, whose targets a signature does not cover; copy it with cp -rL");
    return (request->key ? survey_tree("", real, &request->tree, NULL, error) : 0)
               ?: copy_target(&request->scan, real, error);
}

static int examine(struct request *request, struct error *error)
{
    struct scan *scan = &request->scan;
    int r = make_scratch(scan, error);

    if (r == 0 && !scan->endpoint)
        r = (after_prefix(request->target, "oci://") ? pull_target : copy_path)(request, error)
                ?: take_inventory(scan, error);
    if (r < 0)
        return fail(error, r, "cannot scan %s: %s", request->target, error->text);
    run_scanners(scan);
    if (request->options->values[OPT_RUN])
        watch_it_run(scan, request->options, request->run_patience_ns);
    report_finish(scan);
    return 0;
}

/* What goes before a finding's path, to make it one from here. */
static const char *base_of(const struct request *request)
{
    struct stat status;
    const char *slash = strrchr(request->target, '/');

    if (!request->path || stat(request->path, &status) < 0 || streq(request->target, "."))
        return "";
    if (!S_ISDIR(status.st_mode))
        return arena_copy(request->scan.arena, request->target,
                          slash ? slash + 1 - request->target : 0);
    return arena_printf(request->scan.arena, "%s%s", request->target,
                        ends_with(request->target, "/") ? "" : "/");
}

static void print_report(const struct request *request)
{
    const char *const *values = request->options->values;
    json_auto_t *sarif =
        values[OPT_SARIF] ? report_to_sarif(request->scan.report, base_of(request)) : NULL;
    auto_buf struct buf text = {};

    if (values[OPT_JSON] || values[OPT_SARIF])
        put_json_line(&text, sarif ?: request->scan.report);
    else
        put_report_text(&text, request->scan.report);
    print_buf(stdout, &text);
    (void)fflush(stdout);
}

/* Whatever it says: a bad report is what lets a policy name the finding. */
static int attest(const struct request *request, struct error *error)
{
    const struct claim claim = {SCAN_PREDICATE, request->scan.report, request->key};
    const struct access access = access_of(request->options);
    const int r = request->path ? attest_path(request->path, request->tree, &claim, error)
                                : attest_reference(&request->reference, &access, request->tree,
                                                   &claim, error);

    if (r < 0)
        return fail(error, -EIO, "cannot attest %s: %s", request->target, error->text);
    if (request->path)
        say("the signed report is in %s" ATTESTATIONS_SUFFIX, request->path);
    else
        say("the signed report refers to oci://%s@%s", request->reference.repository,
            request->reference.version);
    return 0;
}

/* A finding is a definite answer, so it comes before a gap. */
static int status_for(const struct request *request)
{
    const json_t *report = request->scan.report,
                 *worst = json_array_get(json_object_get(report, "findings"), 0);

    if (worst && (int)level_of(worst) >= request->fails_on)
        return EXIT_FINDING;
    json_foreach_item(gap, json_object_get(report, "gaps"))
        if (!json_flag(gap, "skipped"))
            return EXIT_UNABLE;
    return json_count(report, "left_out") ? EXIT_UNABLE : 0;
}

int do_scan(const struct options *options)
{
    CLEANUP(request_done)
    struct request request = {.options = options,
                              {options->arena, .installed = installed_scanners(options),
                               .model_home = model_home(options),
                               .patience_ns = SCANNER_PATIENCE_NS},
                              options->operands.items[0]};
    struct error error;

    report_begin(&request.scan);

    const int r = read_request(&request, &error) ?: examine(&request, &error);
    end_progress();
    if (r < 0)
        return exit_status(r, &error);
    print_report(&request);
    return exit_status(request.key ? attest(&request, &error) : 0, &error) ?: status_for(&request);
}
