// SPDX-License-Identifier: Apache-2.0
#include "daemon/core/children.h"

#include "base/file.h"
#include "base/proc.h"
#include "base/socket.h"
#include "base/time.h"
#include "daemon/core/core.h"
#include "daemon/core/records.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define MAX_DESCRIPTORS (FIRST_HANDED_FD + MAX_HANDED)

struct child {
    const struct job *job;
    pid_t pid;
    int pidfd, input, output, complaints;
    char *name;
    struct child **owner;
    child_done *done;
    void *data;
    bool is_unowned, is_overdue;
    sd_event_source *end, *timer;
};

static size_t unowned;

static void disown(struct child *child)
{
    if (child->owner)
        *TAKE_PTR(child->owner) = NULL;
}

/* It has not been reaped, so its pid is still its own, and its group's. */
static void kill_all_of(const struct child *child)
{
    (void)kill(-child->pid, SIGKILL);
    (void)kill(child->pid, SIGKILL);
}

static void child_free(struct child **pointer)
{
    auto_free struct child *child = TAKE_PTR(*pointer);

    if (!child)
        return;
    if (child->pid > 0) {
        kill_all_of(child);
        (void)wait_for_child(child->pid);
    }
    disown(child);
    unowned -= child->is_unowned;
    release_source(&child->end);
    release_source(&child->timer);
    close_fd(&child->pidfd);
    close_fd(&child->input);
    close_fd(&child->output);
    close_fd(&child->complaints);
    free(child->name);
}

static void record_status(const struct child *child, int status)
{
    auto_buf struct buf problem = {};
    char said[256] = "";

    (void)!pread(child->complaints, said, sizeof(said) - 1, 0);
    said[strcspn(said, "\n")] = '\0';
    if (WIFEXITED(status))
        buf_printf(&problem, "exit status %d%s%s", WEXITSTATUS(status), *said ? ": " : "", said);
    else if (child->is_overdue)
        buf_printf(&problem, "it was over the limit of %u s", child->job->patience_s);
    else
        buf_puts(&problem, "it was killed, or crashed");
    record_failure(0, "%s failed: %s", child->name, buf_text(&problem));
}

void child_await(struct child *awaited)
{
    CLEANUP(child_free) struct child *child = awaited;

    if (!child)
        return;

    const int status = wait_for_child(EXCHANGE(child->pid, 0));
    disown(child);
    if (child->done)
        child->done(child->data, &(struct child_result){status, child->input, child->output});
    if (status && child->name)
        record_status(child, status);
}

static int on_end(sd_event_source *source, int fd, uint32_t events, void *child)
{
    child_await(child);
    return 0;
}

/* One that waits for a file server may not die, so whoever waits for it is told now. */
static int on_overdue(sd_event_source *source, uint64_t now, void *data)
{
    struct child *child = data;

    child->is_overdue = true;
    kill_all_of(child);
    disown(child);
    if (child->done)
        TAKE_PTR(child->done)(child->data, &(struct child_result){SIGKILL, child->input, -EBADF});
    return 0;
}

/* Returns the child's end, which blocks. */
static int open_channel(const struct child_plan *plan)
{
    auto_close int ours = -EBADF, theirs = -EBADF;
    const int r = open_pair(&ours, &theirs) ?: or_errno(fcntl(ours, F_SETFL, O_NONBLOCK));
    struct client *client = r < 0 ? NULL : client_new(TAKE_FD(ours), plan->role, plan->role_data);

    if (plan->ret_client)
        *plan->ret_client = client;
    return client ? TAKE_FD(theirs) : r ?: -ENOMEM;
}

/* In the order in which the job names them. */
static int list_descriptors(const struct child *child, const struct child_plan *plan, int channel,
                            int ret[static MAX_DESCRIPTORS])
{
    const int stdio[] = {child->input, child->output, child->complaints};

    for (int i = 0; i < MAX_DESCRIPTORS; i++)
        ret[i] = i < FIRST_HANDED_FD                                      ? stdio[i]
                 : plan->role && i == job_descriptor(plan->job, "daemon") ? channel
                                                                          : -EBADF;
    for (size_t i = 0; i < MAX_HANDED && plan->handed[i].name; i++) {
        const int number = job_descriptor(plan->job, plan->handed[i].name);

        if (number < 0)
            return number;
        ret[number] = plan->handed[i].fd;
    }
    return 0;
}

static int open_input(const struct child_plan *plan)
{
    auto_close int fd = memfd_create("input", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    auto_buf struct buf line = {};

    if (plan->json)
        put_json_line(&line, plan->json);

    const char *input = plan->input ?: buf_text(&line);
    const int r = buf_result(&line) ?: write_all(fd, input, plan->input_size ?: strlen(input));

    if (fd < 0 || r < 0 || lseek(fd, 0, SEEK_SET) < 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) < 0)
        return r ?: negative_errno();
    return TAKE_FD(fd);
}

static int watch(struct child *child)
{
    const u64 patience_us = child->job->patience_s * 1000000ULL;
    int r = child->pidfd = open_pidfd(child->pid);

    if (r >= 0)
        r = sd_event_add_io(core.loop, &child->end, child->pidfd, EPOLLIN, on_end, child);
    if (r >= 0 && patience_us)
        r = sd_event_add_time(core.loop, &child->timer, CLOCK_BOOTTIME,
                              boot_ns() / 1000 + patience_us, 0, on_overdue, child);
    return r;
}

/* Not posix_spawn(), which would keep the daemon waiting until the child has had a turn to run. */
static int launch(const struct child_plan *plan)
{
    CLEANUP(child_free) struct child *child = malloc(sizeof(*child));
    auto_close int channel = child && plan->role ? open_channel(plan) : -EBADF;
    int descriptors[MAX_DESCRIPTORS];

    if (!child)
        return -ENOMEM;
    *child = (struct child){.job = plan->job,
                            .pidfd = -EBADF,
                            .input = open_input(plan),
                            .output = memfd_create("output", MFD_CLOEXEC),
                            .complaints = memfd_create("complaints", MFD_CLOEXEC),
                            .name = plan->name ? strdup(plan->name) : NULL,
                            .done = plan->done,
                            .data = plan->data,
                            .is_unowned = !plan->owner};
    unowned += child->is_unowned;
    if (child->input < 0 || child->output < 0 || child->complaints < 0)
        return child->input < 0 ? child->input : negative_errno();
    if (plan->role && channel < 0)
        return channel;
    child->pid = list_descriptors(child, plan, channel, descriptors) ?: or_errno(fork());
    if (child->pid == 0) /* with our environment, for its proxy settings and places */
        job_become(plan->job, descriptors, environ);

    const int r = child->pid < 0 ? child->pid : watch(child);
    if (r < 0)
        return r;
    if ((child->owner = plan->owner))
        *plan->owner = child;
    (void)TAKE_PTR(child);
    return 0;
}

int child_start(const struct child_plan *plan)
{
    const int r = plan->owner || unowned < MAX_UNOWNED_CHILDREN ? launch(plan) : -EBUSY;

    json_decref(plan->json);
    if (r < 0 && plan->name)
        record_failure(0, "%s failed: %s", plan->name,
                       r == -EBUSY ? "over the limit of 256 at once" : strerror(-r));
    return r;
}

int child_read(int fd, size_t limit, struct buf *out)
{
    return lseek(fd, 0, SEEK_SET) < 0 ? negative_errno() : read_fd(fd, limit, out);
}

json_t *child_json(const char *text, size_t size)
{
    size_t values = 0;
    bool is_quoted = false;

    /* Each value but the first follows one of these signs. */
    for (size_t i = 0; size > MAX_CHILD_VALUES && i < size; i++) {
        if (is_quoted && text[i] == '\\')
            i++;
        else if (text[i] == '"')
            is_quoted = !is_quoted;
        else if (!is_quoted && (text[i] == ',' || text[i] == '[' || text[i] == '{'))
            values++;
    }
    return values < MAX_CHILD_VALUES ? json_loadb(text, size, JSON_REJECT_DUPLICATES, NULL) : NULL;
}

void child_signal(const struct child *child, int signal)
{
    if (child)
        (void)kill(child->pid, signal);
}

void child_cancel(struct child **owner)
{
    struct child *child = *owner;

    if (!child)
        return;
    child->done = NULL;
    free(TAKE_PTR(child->name));
    kill_all_of(child);
    disown(child);
}

void child_end(struct child **owner, u64 deadline_ns)
{
    struct child *child = *owner;
    const u64 now = boot_ns();

    if (child && deadline_ns > now)
        (void)await_input(child->pidfd, (int)((deadline_ns - now) / 1000000));
    child_free(&child);
}
