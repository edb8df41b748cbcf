// SPDX-License-Identifier: Apache-2.0
#include "daemon/agents/stranded.h"

#include "base/proc.h"
#include "base/time.h"
#include "daemon/agents/freezer.h"
#include "daemon/core/children.h"
#include "daemon/core/lock.h"
#include "daemon/core/rest.h"
#include "kernel/coverage.h"
#include "kernel/requests.h"

#include <poll.h>

static struct child *releaser;

void stranded_insure(void)
{
    auto_close int self = releaser ? -EBADF : open_pidfd(getpid());

    if (self >= 0)
        (void)child_start(
            &(struct child_plan){&release_job, .handed = {{"daemon", self}}, .owner = &releaser});
}

void stranded_end_insurance(void)
{
    child_end(&releaser, 0);
}

static int run_release(void)
{
    struct kernel kernel = {};
    struct error error;

    unmap_code_and_constants();
    if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){handed("daemon"), POLLIN, 0}, 1, -1)) < 0 ||
        kernel_look_in(&kernel, &error) < 0)
        return EXIT_UNABLE;
    /* A daemon that has taken over meanwhile has done this, and has calls of its own waiting. */
    if (!kernel.control->daemon_pid)
        (void)release_stranded(&kernel);

    auto_close int lock = take_daemon_lock(&error);
    return lock < 0 || coverage_take_over(&kernel, &error) < 0 ? EXIT_UNABLE : 0;
}

/* It answers in the kernel's maps, thaws cgroups and moves links. It reads nothing of agents'. */
const struct job release_job = {"release-helper", .run = run_release, .rights = MAY_DO_ANYTHING,
                                .outlives_daemon = true, .descriptors = {"daemon"}};

struct stranding {
    const struct kernel *kernel;
    size_t count;
};

static bool is_waiting(const struct request_key *key, const struct request *request)
{
    return key->tid && request->answer == ANSWER_PENDING;
}

static void count_if_waiting(const struct request_key *key, const struct request *request,
                             void *count)
{
    *(size_t *)count += is_waiting(key, request);
}

size_t count_stranded(const struct kernel *kernel)
{
    size_t count = 0;

    (void)requests_visit(kernel, count_if_waiting, &count);
    return count;
}

static void deny_if_waiting(const struct request_key *key, const struct request *request,
                            void *data)
{
    struct stranding *stranding = data;
    auto_buf struct buf status = {};

    if (!is_waiting(key, request))
        return;
    stranding->count++;
    if (request->id)
        request_keep_id(stranding->kernel, key->agent, request->id);
    (void)request_answer(stranding->kernel, key, ANSWER_DENY, boot_ns() + COLLECTION_NS);
    (void)read_proc_file((pid_t)key->tid, "status", &status);

    const pid_t pid = (pid_t)strtol(status_field(buf_text(&status), "Tgid:"), NULL, 10);
    auto_close int pidfd = open_pidfd(pid);
    if (request->stops && process_is(pid, key->started_ns))
        thaw_process(NULL, pidfd);
}

size_t release_stranded(const struct kernel *kernel)
{
    struct stranding stranding = {kernel, 0};

    (void)requests_visit(kernel, deny_if_waiting, &stranding);
    thaw_all();
    return stranding.count;
}
