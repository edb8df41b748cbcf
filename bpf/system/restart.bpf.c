// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/*
 * A held call lets go of its file on the way out. On 9p with no cache that is a request to the
 * server, which clears the flag by which the call would start again, so the program would see errno
 * 513. Every call of every process ends here, so this is attached only where there is such a mount.
 */
#include "core/hold.h"
#include "core/member.h"

/* That keeps the flag set by itself, and a SIGCONT would undo it. */
static __always_inline bool is_about_to_stop(void)
{
    return current_task()->pending.signal.sig[0] >> (SIGSTOP - 1) & 1;
}

SEC("tp_btf/sys_exit")
int HOOK(on_call_end, struct pt_regs *regs, long ret)
{
    if (ret == -ERESTARTNOINTR && !is_about_to_stop() && current_agent())
        prepare_restart();
    return 0;
}
