// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* Making a call wait for a person. */
#pragma once

#include "core/work.h"

/* For a call whose verdict is `ask`: 0 if it has been approved, -ERESTARTNOINTR if it now waits,
 * or -EACCES. The event's flags and reason say which and why. */
int hold(struct work *work);

/* Leaves in the event the digest by which answers know the call. */
int digest_call(struct work *work);
/* An enum answer. */
int lasting_answer(u64 digest, u32 agent);
/* Returns whether the hook may now return -ERESTARTNOINTR. */
int prepare_restart(void);
/* For a call that can no longer fail. Returns false if the kernel spares it, as the host's PID 1.
 */
int kill_process(void);

static __always_inline bool daemon_is_alive(u64 now)
{
    const u64 heartbeat = control.heartbeat_ns;

    return heartbeat && now < heartbeat + HEARTBEAT_STALE_NS;
}
