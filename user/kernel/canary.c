// SPDX-License-Identifier: Apache-2.0
#include "kernel/canary.h"

#include "base/proc.h"
#include "kernel/cgroup.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static int try_reading(void)
{
    return open("/", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* The canary's policy asks for digests, so where none can be taken the refusal is EPERM. */
static int try_running(void)
{
    return execl("/proc/self/exe", "agbpf", "--version", NULL);
}

/* Returns the errno that the attempt met, or 0; or a negative errno if it could not be made. */
static int send_canary(int (*attempt)(void))
{
    auto_close int cgroup = cgroup_make(CANARY_CGROUP);
    struct clone_args arguments = {
        .flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = cgroup};

    if (cgroup < 0)
        return cgroup;

    pid_t child = (pid_t)syscall(SYS_clone3, &arguments, sizeof(arguments));
    /* Some seccomp filters hide clone3(). Moving a process is only slower. */
    if (child < 0 && errno == ENOSYS && (child = fork()) == 0 && cgroup_enter(cgroup, 0) < 0)
        _exit(0);
    if (child == 0)
        _exit(attempt() < 0 ? errno : 0);

    const int status = child < 0 ? negative_errno() : wait_for_child(child);
    if (status < 0)
        return status;
    return WIFEXITED(status) ? WEXITSTATUS(status) : -EINTR;
}

int canary_check(struct error *error)
{
    const int met = send_canary(try_reading);

    if (met < 0)
        return fail(error, met,
                    "cannot start a process in %s" CANARY_CGROUP
                    " (%m); the cgroup file system must "
                    "be writable",
                    cgroups_mount_point());
    if (met != EACCES)
        return fail(error, -EPROTO,
                    "a call that must be denied was not, so nothing is enforced; run \"agbpf "
                    "unload\" and attach again");
    return 0;
}

bool canary_can_digest(void)
{
    return send_canary(try_running) == EACCES;
}
