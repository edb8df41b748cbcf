// SPDX-License-Identifier: Apache-2.0
#include "daemon/lifecycle/mounts.h"

#include "daemon/core/core.h"
#include "daemon/core/records.h"
#include "kernel/restarts.h"

#include <fcntl.h>
#include <sys/epoll.h>

static int on_mounts_changed(sd_event_source *source, int fd, uint32_t events, void *data)
{
    struct control *control = core.kernel.control;
    const int r = guard_restarts(control->programs);

    if (r >= 0) {
        control->pins += r;
        return 0;
    }
    record_failure(r, "calls cannot wait for an answer on 9p with no cache, since " RESTART_PROGRAM
                      " cannot be attached: %m");
    return r; /* which ends the watch, so that it is said once */
}

int mounts_watch(struct error *error)
{
    const int mounts = or_errno(open(MOUNTS_FILE, O_RDONLY | O_CLOEXEC));
    const int r = mounts < 0
                      ? mounts
                      : sd_event_add_io(core.loop, NULL, mounts, EPOLLPRI, on_mounts_changed, NULL);

    if (r < 0)
        return fail(error, r, "cannot watch " MOUNTS_FILE ": %m");
    (void)on_mounts_changed(NULL, mounts, 0, NULL);
    return 0;
}
