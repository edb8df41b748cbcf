// SPDX-License-Identifier: Apache-2.0
#include "base/time.h"
#include "cli/verbs.h"

#include <agbpf/pods.h>
#include <sys/prctl.h>

#define PAUSE_US 200000

int do_wait(const struct options *options)
{
    const char *timeout = options->values[OPT_TIMEOUT];
    const u64 began_ns = boot_ns();
    u64 patience_ns = ~0ULL;

    if (timeout && parse_duration(timeout, &patience_ns) < 0)
        return usage_error("--timeout takes a duration such as 90s or 5m, and not \"%s\"", timeout);
    for (int told = -1; boot_ns() - began_ns < patience_ns; (void)usleep(PAUSE_US)) {
        const int answer = prctl(PR_AGBPF_POD, 0, 0, 0, 0) < 0 ? errno : 0;

        if (answer == POD_IS_GUARDED)
            return puts("This pod is guarded.") < 0;
        if (EXCHANGE(told, answer) != answer)
            say("waiting: %s", answer == POD_IS_FREE ? "no ToolPolicy selects this pod"
                                                     : "no agbpf daemon has bound this pod");
    }
    say("this pod is still not guarded after %s", timeout);
    return EXIT_FINDING;
}
