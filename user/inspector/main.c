// SPDX-License-Identifier: Apache-2.0
/* agbpf-inspector, which runs one model. models/protocol.h says how it is asked. */
#include "base/file.h"
#include "base/text.h"
#include "inspector/judge.h"
#include "inspector/runtime.h"

#include <malloc.h>
#include <sys/resource.h>

#define MAX_MEMORY_BYTES (8ULL << 30)
#define MAX_STDERR_BYTES (1U << 20)
#define MAX_INPUT_BYTES 4096

static const struct job job;

static int answer(bool has_failed, const void *body, size_t size)
{
    const struct inspector_answer head = {has_failed, size};

    return write_all(handed("channel"), &head, sizeof(head))
               ?: write_all(handed("channel"), body, size);
}

static int give_up(const struct error *error)
{
    (void)answer(true, error->text, strlen(error->text));
    return EXIT_UNABLE;
}

static int prepare(void)
{
    struct error error = {};

    (void)setrlimit(RLIMIT_DATA, &(struct rlimit){MAX_MEMORY_BYTES, MAX_MEMORY_BYTES});
    (void)setrlimit(RLIMIT_FSIZE, &(struct rlimit){MAX_STDERR_BYTES, MAX_STDERR_BYTES});
    (void)setrlimit(RLIMIT_CORE, &(struct rlimit){});
    return runtime_open(&error) < 0 ? give_up(&error) : 0;
}

/* What is checked is the very copy that is then used. */
static int load_part(struct model *model, enum detector_part part, const char *digest,
                     struct error *error)
{
    static const char *const names[] = {"graph", "tokenizer.json", "config.json"};
    static const size_t limits_mib[] = {2047, 64, 4};
    auto_close int fd = handed(job.descriptors[1 + part]);
    auto_buf struct buf bytes = {};
    char actual[DIGEST_SIZE];
    int r = (u64)lseek(fd, 0, SEEK_END) > limits_mib[part] << 20
                ? -EFBIG
                : or_errno(lseek(fd, 0, SEEK_SET)) ?: read_fd(fd, limits_mib[part] << 20, &bytes);

    if (r == -EFBIG)
        return fail(error, r, "its model's %s is over the limit of %zu MiB", names[part],
                    limits_mib[part]);
    if (r < 0)
        return fail(error, r, "cannot read its model's %s: %m", names[part]);
    if (!streq(digest_of_text(bytes.data, bytes.size, actual), digest))
        return fail(error, -EBADMSG,
                    "its model's %s has changed since it was pulled; repair it with \"agbpf model "
                    "pull %s\"",
                    names[part], model->detector->kind);
    if (part == PART_GRAPH)
        return runtime_load(bytes.data, bytes.size, error);
    r = part == PART_CONFIG ? read_model_config(model, buf_text(&bytes), error)
                            : tokenizer_load(bytes.data, bytes.size, &model->tokenizer, error);
    return r < 0 ? fail(error, r, "its model's %s: %s", names[part], error->text) : 0;
}

static int load(struct model *model, struct error *error)
{
    auto_buf struct buf text = {};
    json_auto_t *input = read_fd(STDIN_FILENO, MAX_INPUT_BYTES, &text) < 0
                             ? NULL
                             : json_loads(buf_text(&text), 0, NULL);
    const json_t *digests = json_object_get(input, "digests");
    int r = runtime_start(error);

    /* From here on it opens nothing, even where the kernel has no Landlock. */
    if (r == 0 && (r = confine_calls(MAY_USE_THREADS)) < 0)
        return fail(error, r, "cannot confine " INSPECTOR_PROGRAM ": %m");
    if (!(model->detector = detector_named(json_text(input, "kind"))))
        return fail(error, -EINVAL, INSPECTOR_PROGRAM " is of another release than agbpf");
    /* The graph takes longest, so it comes last. */
    for (int part = PART_COUNT; part-- && r == 0;) {
        r = load_part(model, part, json_string_value(json_array_get(digests, part)) ?: "", error);
        (void)malloc_trim(0);
    }
    return r;
}

static bool receive(void *bytes, size_t size)
{
    for (ssize_t got; size; size -= got, bytes = (char *)bytes + got)
        if ((got = read(handed("channel"), bytes, size)) <= 0)
            return false;
    return true;
}

/* 0 once the client has gone. */
static int serve_one(const struct model *model, struct error *error)
{
    auto_arena struct arena arena = {};
    struct inspector_request request;
    finding_list findings;

    if (!receive(&request, sizeof(request)))
        return 0;
    if (request.text_size > MAX_INSPECTED_BYTES || request.source_size > MAX_INSPECTED_BYTES)
        return fail(error, -EFBIG, "a request is too large");

    char *text = arena_alloc(&arena, request.text_size + request.source_size);
    if (!receive(text, request.text_size + request.source_size))
        return 0;
    return judge(model, &request, text, &arena, &findings, error)
               ?: answer(false, findings.items, findings.count * sizeof(*findings.items)) == 0;
}

static int run(void)
{
    static struct model model = {.run = runtime_run};
    struct error error;
    int r = load(&model, &error) ?: answer(false, NULL, 0) == 0;

    while (r > 0)
        r = serve_one(&model, &error);
    /* The runtime's own destructors are not for a process whose session still lives. */
    _exit(r < 0 ? give_up(&error) : 0);
}

static const struct job job = {INSPECTOR_JOB, .prepare = prepare, .run = run};

int main(int argc, char **argv)
{
    if (argc == 2 && streq(argv[1], job.verb))
        return job_main(&job);
    say("only agbpf starts this program; see \"agbpf inspect --help\"");
    return EXIT_USAGE;
}
