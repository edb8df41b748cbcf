// SPDX-License-Identifier: Apache-2.0
#include "models/client.h"

#include "base/file.h"
#include "base/proc.h"
#include "base/socket.h"
#include "base/text.h"
#include "base/time.h"
#include "models/store.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>

#define NSEC_PER_MS 1000000ULL
#define LOADING_S 120
#define GRACE_S 10 /* for the window that is being judged when the budget runs out */
#define READ_BYTES 65536

struct inspector_plan {
    const char *input;
    int files[PART_COUNT];
};

/* The caller closes the files, even after a failure. */
static int plan_inspector(struct arena *arena, const struct model_detector *detector,
                          const char *home, struct inspector_plan *ret, struct error *error)
{
    auto_model_store struct model_store store = {};
    const struct model_file *parts[PART_COUNT] = {};
    struct stored_model model;
    int r = model_store_find(arena, home, detector->kind, &store, error);

    *ret = (struct inspector_plan){NULL, {-EBADF, -EBADF, -EBADF}};
    if (r == -ENOENT)
        return fail(error, r, "it has no model yet; get one with \"agbpf model pull %s\"",
                    detector->kind);
    if (r < 0)
        return r;
    r = read_model(&store, json_object_get(model_entries(&store), detector->kind), &model, error)
            ?: find_parts(arena, &model.files, parts, error);
    for (int i = 0; i < PART_COUNT && r == 0; i++)
        if ((ret->files[i] = open_blob(&store, parts[i]->digest)) < 0)
            r = fail(error, ret->files[i], "cannot open its %s: %m", parts[i]->path);
    if (r != 0)
        return fail(error, -EBADMSG, "%s; repair it with \"agbpf model pull %s\"", error->text,
                    detector->kind);
    ret->input = arena_printf(arena, "{\"kind\":\"%s\",\"digests\":[\"%s\",\"%s\",\"%s\"]}",
                              detector->kind, parts[0]->digest, parts[1]->digest, parts[2]->digest);
    return 0;
}

static void plan_done(struct inspector_plan *plan)
{
    for (int i = 0; i < PART_COUNT; i++)
        close_fd(&plan->files[i]);
}

/* It gets neither the terminal, nor the keys that an environment may hold. */
static pid_t launch(const struct inspector_plan *plan, int channel, int complaints)
{
    static const struct job job = {INSPECTOR_JOB};
    auto_close int input = memfd_create("input", MFD_CLOEXEC);
    char *environment[3] = {};

    for (char **each = environ, **kept = environment; *each && kept < environment + 2; each++)
        if (after_prefix(*each, RUNTIME_VARIABLE "=") || after_prefix(*each, "LD_LIBRARY_PATH="))
            *kept++ = *each;
    if (input < 0 || complaints < 0 || pwrite(input, plan->input, strlen(plan->input), 0) < 0)
        return negative_errno();

    const pid_t child = or_errno(fork());
    if (child == 0)
        job_become(&job,
                   (const int[]){input, complaints, complaints, channel, plan->files[0],
                                 plan->files[1], plan->files[2]},
                   environment);
    return child;
}

static pid_t start_on(const struct model_detector *detector, const char *home, int channel,
                      int complaints, struct error *error)
{
    auto_arena struct arena arena = {};
    CLEANUP(plan_done) struct inspector_plan plan;
    int r = plan_inspector(&arena, detector, home, &plan, error);

    if (r == 0 && (r = launch(&plan, channel, complaints)) < 0)
        return fail(error, r, "cannot start " INSPECTOR_PROGRAM ": %m");
    return r;
}

int inspector_start(const struct model_detector *detector, const char *home, struct inspector *ret,
                    struct error *error)
{
    auto_close int theirs = -EBADF, complaints = memfd_create("complaints", MFD_CLOEXEC);

    *ret = (struct inspector){.channel = -EBADF};
    if (open_pair(&ret->channel, &theirs) < 0)
        return fail(error, negative_errno(), "cannot start " INSPECTOR_PROGRAM ": %m");
    if ((ret->pid = start_on(detector, home, theirs, complaints, error)) < 0)
        return ret->pid;
    ret->complaints = TAKE_FD(complaints);
    return 0;
}

void inspector_serve(const struct model_detector *detector, const char *home, int channel)
{
    auto_close int complaints = memfd_create("complaints", MFD_CLOEXEC);
    struct error error;

    if (start_on(detector, home, channel, complaints, &error) < 0 &&
        write_all(channel, &(struct inspector_answer){true, strlen(error.text)},
                  sizeof(struct inspector_answer)) == 0)
        (void)write_all(channel, error.text, strlen(error.text));
}

void inspector_done(struct inspector *inspector)
{
    if (inspector->pid > 0) {
        /* Root that lacks CAP_KILL cannot end it, and then its channel's end does. */
        kill_child(inspector->pid);
        close_fd(&inspector->complaints);
    }
    close_fd(&inspector->channel);
    buf_done(&inspector->output);
    buf_done(&inspector->input);
    buf_done(&inspector->unanswered);
    *inspector = (struct inspector){.channel = -EBADF};
}

int inspector_ask(struct inspector *inspector, const struct inspector_request *request,
                  const char *text, const char *source, struct error *error)
{
    if (request->text_size > MAX_INSPECTED_BYTES || request->source_size > MAX_INSPECTED_BYTES)
        return fail(error, -EFBIG, "it is over the limit of %u MiB", MAX_INSPECTED_BYTES >> 20);
    if (!inspector->unanswered.size)
        inspector->since_ns = boot_ns();
    buf_put(&inspector->unanswered, request, sizeof(*request));
    buf_put(&inspector->output, request, sizeof(*request));
    buf_put(&inspector->output, text, request->text_size);
    buf_put(&inspector->output, source, request->source_size);
    return inspector->output.failed || inspector->unanswered.failed ? fail(error, -ENOMEM, "%m")
                                                                    : 0;
}

short inspector_events(const struct inspector *inspector)
{
    return inspector->sent < inspector->output.size ? POLLIN | POLLOUT : POLLIN;
}

/* Or NULL. */
static const struct inspector_request *oldest(const struct inspector *inspector)
{
    return inspector->unanswered.size ? (const void *)inspector->unanswered.data : NULL;
}

u64 inspector_deadline(const struct inspector *inspector)
{
    if (!oldest(inspector))
        return 0;
    return inspector->since_ns + (inspector->is_ready ? oldest(inspector)->budget_ms * NSEC_PER_MS +
                                                            GRACE_S * NSEC_PER_SEC
                                                      : LOADING_S * NSEC_PER_SEC);
}

/* If it has ended, reading finds that, and perhaps why. */
static void send_some(struct inspector *inspector)
{
    struct buf *output = &inspector->output;

    for (ssize_t size = 1; size > 0 && inspector->sent < output->size;) {
        size = send(inspector->channel, output->data + inspector->sent,
                    output->size - inspector->sent, MSG_DONTWAIT | MSG_NOSIGNAL);
        inspector->sent += size > 0 ? size : 0;
    }
    if (inspector->sent == output->size) {
        buf_done(output);
        inspector->sent = 0;
    } else if (inspector->sent > output->size / 2) {
        buf_drop(output, EXCHANGE(inspector->sent, 0));
    }
}

static int report_end(const struct inspector *inspector, struct error *error)
{
    char said[400] = "";

    if (inspector->pid > 0)
        (void)!pread(inspector->complaints, said, sizeof(said) - 1, 0);
    said[strcspn(said, "\n")] = '\0';
    return fail(error, -EPIPE, INSPECTOR_PROGRAM " ended %s the model%s%s",
                inspector->is_ready ? "while it ran" : "before it had loaded", *said ? ": " : "",
                after_prefix(said, "agbpf: ") ?: said);
}

/* 1 once the input has SIZE bytes. It reads no further, so that polling tells of the next answer.
 */
static int receive(struct inspector *inspector, size_t size, struct error *error)
{
    struct buf *input = &inspector->input;

    while (input->size < size) {
        const size_t wanted = size - input->size < READ_BYTES ? size - input->size : READ_BYTES;
        char *room = buf_reserve(input, wanted);
        const int got =
            room ? or_errno(recv(inspector->channel, room, wanted, MSG_DONTWAIT)) : -ENOMEM;

        if (got == -EAGAIN || got == -EINTR)
            return 0;
        if (got <= 0)
            return report_end(inspector, error);
        input->size += got;
    }
    return 1;
}

/* The inspector runs a stranger's model on a stranger's text, so it is not trusted either. */
static bool are_sound(struct model_findings findings, const struct inspector_request *request)
{
    u32 start = 0;

    vec_foreach(each, &findings)
        if (each->start < EXCHANGE(start, each->start) || each->start >= each->end ||
            each->end > request->text_size || !(each->score >= 0 && each->score <= 1) ||
            each->cause >= CAUSE_COUNT)
            return false;
    return true;
}

/* 1 once a whole one has come. */
static int take_answer(struct inspector *inspector, struct model_findings *ret, struct error *error)
{
    const struct inspector_request *request = inspector->is_ready ? oldest(inspector) : NULL;
    struct inspector_answer head;
    int r = receive(inspector, sizeof(head), error);

    if (r <= 0)
        return r;
    memcpy(&head, inspector->input.data, sizeof(head));

    const size_t most = head.has_failed ? sizeof(error->text)
                        : request       ? 2 * (size_t)request->text_size * sizeof(*ret->items)
                                        : 0;
    if (head.size <= most && (r = receive(inspector, sizeof(head) + head.size, error)) <= 0)
        return r;

    const char *body = inspector->input.data + sizeof(head);
    *ret = (struct model_findings){(const void *)body, head.size / sizeof(*ret->items)};
    inspector->input.size = 0;
    if (head.size <= most && head.has_failed)
        return fail(error, -EIO, "%.*s", (int)head.size, body);
    if (head.size > most || head.size % sizeof(*ret->items) ||
        (inspector->is_ready && !(request && are_sound(*ret, request))))
        return fail(error, -EPROTO, INSPECTOR_PROGRAM " gave an answer that makes no sense");
    inspector->since_ns = boot_ns();
    return 1;
}

int inspector_step(struct inspector *inspector, struct model_findings *ret, struct error *error)
{
    send_some(inspector);

    int r = take_answer(inspector, ret, error);
    if (r > 0 && !EXCHANGE(inspector->is_ready, true))
        r = take_answer(inspector, ret, error);
    if (r > 0)
        buf_drop(&inspector->unanswered, sizeof(struct inspector_request));
    if (r == 0 && oldest(inspector) && boot_ns() >= inspector_deadline(inspector))
        return inspector->is_ready
                   ? fail(error, -ETIMEDOUT, "the model still ran %d s after its budget", GRACE_S)
                   : fail(error, -ETIMEDOUT, "the model did not load within %d s", LOADING_S);
    return r;
}

int inspector_wait(struct inspector *inspector, struct model_findings *ret, struct error *error)
{
    (void)poll(&(struct pollfd){inspector->channel, inspector_events(inspector), 0}, 1, 500);
    return inspector_step(inspector, ret, error);
}
