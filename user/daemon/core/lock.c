// SPDX-License-Identifier: Apache-2.0
#include "daemon/core/lock.h"

#include "base/file.h"
#include "base/places.h"
#include "base/pulse.h"

#include <fcntl.h>
#include <sys/file.h>

#define LOCK_ATTEMPTS 100
#define LOCK_PAUSE_US 50000

/* A holder with no pulse soon lets go. It is a killed daemon's child, which has a copy of the lock
 * until its first turn to run, or which is clearing up. */
int take_daemon_lock(struct error *error)
{
    auto_close int dir = open_made_directory(place(PLACE_RUN), 0755);
    auto_close int lock =
        dir < 0 ? dir : or_errno(openat(dir, "lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600));

    if (lock < 0)
        return fail(error, lock, "cannot make a lock in %s: %m", place(PLACE_RUN));
    for (int attempts = 1; flock(lock, LOCK_EX | LOCK_NB) < 0; attempts++) {
        if (pulse_owner() || attempts == LOCK_ATTEMPTS)
            return fail(error, -EALREADY, "another agbpf daemon is running");
        (void)usleep(LOCK_PAUSE_US);
    }
    return TAKE_FD(lock);
}
