// SPDX-License-Identifier: Apache-2.0
#include "base/file.h"
#include "base/progress.h"
#include "base/text.h"
#include "base/time.h"
#include "cli/verbs.h"
#include "detect/detect.h"
#include "models/client.h"

#include <fcntl.h>

#define MAX_BUDGET_NS DAY_NS

/* One that waits for its turn to be printed. */
struct kept_finding {
    struct finding finding;
    enum finding_cause cause;
    size_t number;
};

struct inspection {
    const struct options *options;
    kind_set kinds;
    u32 model_kinds; /* a bit for each of `detectors` */
    struct inspector_request request;
    VEC(struct kept_finding) kept;
    size_t count;
    bool as_json, ran_out;
};

/* Never the text itself, which would put a secret in one more place. */
static void print_with_cause(struct inspection *inspection, const struct finding *finding,
                             enum finding_cause cause)
{
    static const char *const members[] = {"", ",\"cause\":\"hidden\"", ",\"cause\":\"unjudged\""};
    static const char *const notes[] = {"", " (hidden characters)", " (not judged in time)"};

    inspection->count++;
    inspection->ran_out |= cause == CAUSE_UNJUDGED;
    if (inspection->as_json)
        printf("{\"kind\":\"%s\",\"score\":%.3g,\"start\":%zu,\"end\":%zu,\"line\":%zu%s}\n",
               finding->kind, finding->score, finding->start, finding->end, finding->line,
               members[cause]);
    else
        printf("line %zu: %s, score %.2f, bytes %zu to %zu%s\n", finding->line, finding->kind,
               finding->score, finding->start, finding->end, notes[cause]);
}

static int print_finding(void *inspection, const struct finding *finding)
{
    print_with_cause(inspection, finding, CAUSE_MODEL);
    return 0;
}

static int keep_finding(void *context, const struct finding *finding)
{
    struct inspection *inspection = context;

    vec_push(inspection->options->arena, &inspection->kept,
             ((struct kept_finding){*finding, .number = inspection->kept.count}));
    return 0;
}

static int refuse_kind(struct arena *arena, const char *name, struct error *error)
{
    strings names = {};

    push_texts(arena, &names, kind_names);
    for (int id = 0; id < DETECTOR_COUNT; id++)
        vec_push(arena, &names, detectors[id].kind);
    const char *all = join_texts(arena, &names, ", ");

    vec_push(arena, &names, NULL);

    const char *close = closest_word(name, names.items);
    if (close)
        return fail(error, -EINVAL, "there is no kind \"%s\"; did you mean \"%s\"?", name, close);
    if (!*name)
        return fail(error, -EINVAL, "--detect needs one or more of: %s", all);
    return fail(error, -EINVAL, "there is no kind \"%s\"; there are: %s", name, all);
}

static int read_kinds(struct inspection *inspection, struct error *error)
{
    const struct options *options = inspection->options;
    char *rest = arena_printf(options->arena, "%s", options->values[OPT_DETECT] ?: "");

    for (const char *name; (name = strsep(&rest, ","));) {
        name += strspn(name, " ");
        if (detector_named(name))
            inspection->model_kinds |= 1U << (detector_named(name) - detectors);
        else if (kinds_named(name))
            inspection->kinds |= kinds_named(name);
        else
            return refuse_kind(options->arena, name, error);
    }
    return 0;
}

static int read_settings(struct inspection *inspection, struct error *error)
{
    const char *const *values = inspection->options->values;
    u64 budget_ns = DEFAULT_BUDGET_MS * 1000000ULL;
    char *end = NULL;
    const float threshold =
        values[OPT_THRESHOLD] ? strtof(values[OPT_THRESHOLD], &end) : DEFAULT_THRESHOLD;

    if (!values[OPT_SOURCE] != !(inspection->model_kinds & 1U << DETECT_UNGROUNDED))
        return fail(error, -EINVAL, "--detect ungrounded and --source FILE go together");
    if (!inspection->model_kinds && (values[OPT_THRESHOLD] || values[OPT_BUDGET]))
        return fail(error, -EINVAL, "--threshold and --budget are for the kinds that use a model");
    if ((end && *end) || !(threshold >= 0 && threshold <= 1))
        return fail(error, -EINVAL, "--threshold must be a number from 0 to 1");
    if (values[OPT_BUDGET] &&
        (parse_duration(values[OPT_BUDGET], &budget_ns) < 0 || budget_ns > MAX_BUDGET_NS))
        return fail(error, -EINVAL, "--budget must be a duration such as 30s or 5m, up to a day");
    inspection->request =
        (struct inspector_request){.budget_ms = budget_ns / 1000000, .threshold = threshold};
    return 0;
}

/* "-" is stdin. Without a TEXT to keep it in, it is searched as it comes. */
static int read_input(struct inspection *inspection, const char *path, struct buf *text,
                      struct error *error)
{
    const bool is_stdin = streq(path, "-");
    auto_close int file = or_errno(is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC));
    struct error cause;
    int r = file < 0 ? file : text ? read_fd(file, MAX_INSPECTED_BYTES, text) : 0;

    if (r == -EFBIG)
        error_format(&cause, r, "it is over the limit of %u MiB for a model",
                     MAX_INSPECTED_BYTES >> 20);
    else if (r < 0)
        error_format(&cause, r, "%m");
    else if (!text)
        r = detect_file(inspection->kinds, file, print_finding, inspection, &cause);
    return r < 0 ? fail(error, r == -ENOMEM ? r : -EINVAL, "cannot read %s: %s",
                        is_stdin ? "the input" : path, cause.text)
                 : 0;
}

static int run_model(struct inspection *inspection, int id, const struct buf *text,
                     const struct buf *source, struct error *error)
{
    auto_inspector struct inspector inspector = {.channel = -EBADF};
    struct inspector_request request = inspection->request;
    struct model_findings findings = {};

    request.text_size = text->size;
    request.source_size = id == DETECT_UNGROUNDED ? source->size : 0;

    int r = inspector_start(&detectors[id], model_home(inspection->options), &inspector, error)
                ?: inspector_ask(&inspector, &request, text->data, source->data, error);
    for (const u64 start = boot_ns();
         r == 0 && (r = inspector_wait(&inspector, &findings, error)) == 0;)
        show_progress("looking for %s: %llu s, with a budget of %u s", detectors[id].kind,
                      (boot_ns() - start) / NSEC_PER_SEC, request.budget_ms / 1000);
    end_progress();
    if (r < 0)
        return fail(error, -EIO, "cannot check for %s: %s", detectors[id].kind, error->text);
    vec_foreach(each, &findings) {
        (void)keep_finding(inspection, &(struct finding){detectors[id].kind, each->score,
                                                         each->start, .end = each->end});
        inspection->kept.items[inspection->kept.count - 1].cause = each->cause;
    }
    return 0;
}

static int compare_kept(const void *first, const void *second)
{
    const struct kept_finding *a = first, *b = second;

    return (a->finding.start > b->finding.start) - (a->finding.start < b->finding.start)
               ?: (a->number > b->number) - (a->number < b->number);
}

static void print_kept(struct inspection *inspection, const char *text)
{
    size_t counted = 0, line = 1;

    if (inspection->kept.count)
        qsort(inspection->kept.items, inspection->kept.count, sizeof(struct kept_finding),
              compare_kept);
    vec_foreach(kept, &inspection->kept) {
        while (counted < kept->finding.start)
            line += text[counted++] == '\n';
        kept->finding.line = line;
        print_with_cause(inspection, &kept->finding, kept->cause);
    }
}

/* Nothing is printed unless every check could run. */
static int inspect_with_models(struct inspection *inspection, const char *path, struct error *error)
{
    const char *source_path = inspection->options->values[OPT_SOURCE];
    auto_buf struct buf text = {}, source = {};

    if (source_path && streq(source_path, "-") && streq(path, "-"))
        return fail(error, -EINVAL, "the text and its source cannot both be stdin");

    int r = source_path ? read_input(inspection, source_path, &source, error) : 0;
    r = r ?: read_input(inspection, path, &text, error);
    for (int id = 0; id < DETECTOR_COUNT && r == 0; id++)
        if (inspection->model_kinds & 1U << id)
            r = run_model(inspection, id, &text, &source, error);
    if (r == 0 && inspection->kinds &&
        (r = detect_text(inspection->kinds, text.data, text.size, keep_finding, inspection)) < 0)
        return fail(error, r, "cannot search it: %m");
    if (r == 0)
        print_kept(inspection, text.data);
    return r;
}

int do_inspect(const struct options *options)
{
    const char *path = options->operands.count ? options->operands.items[0] : "-";
    struct inspection inspection = {options,
                                    .as_json = options->values[OPT_JSON] || !isatty(STDOUT_FILENO)};
    struct error error;
    int r = read_kinds(&inspection, &error) ?: read_settings(&inspection, &error);

    if (r == 0)
        r = inspection.model_kinds ? inspect_with_models(&inspection, path, &error)
                                   : read_input(&inspection, path, NULL, &error);
    if (r == 0 && inspection.count)
        say("%zu finding%s%s", inspection.count, inspection.count == 1 ? "" : "s",
            inspection.ran_out
                ? "; text that was not judged in time counts as one, so try a longer --budget"
                : "");
    return exit_status(r, &error) ?: inspection.count ? EXIT_FINDING : 0;
}
