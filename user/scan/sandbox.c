// SPDX-License-Identifier: Apache-2.0
/* A scanner parses hostile files, so it runs under bubblewrap, which needs neither root nor BPF. */
#include "base/file.h"
#include "base/proc.h"
#include "base/progress.h"
#include "base/text.h"
#include "base/time.h"
#include "scan/tool.h"

#include <sys/resource.h>

#define MEMORY_BYTES (4ULL << 30)
#define SPARE_FILE_BYTES (1ULL << 30)

static const char walls[] =
    "bwrap --unshare-all --unshare-user --disable-userns --uid 65534 --gid 65534 --cap-drop ALL "
    "--die-with-parent --new-session --clearenv --ro-bind /usr /usr --ro-bind-try /bin /bin "
    "--ro-bind-try /lib /lib --ro-bind-try /lib64 /lib64 "
    "--ro-bind-try /etc/alternatives /etc/alternatives --dev /dev "
    "--size 67108864 --tmpfs /dev/shm --remount-ro /dev "
    "--setenv HOME /tmp --setenv PATH /usr/bin:/bin --setenv LANG C.UTF-8 "
    "--setenv OPENBLAS_NUM_THREADS 1";

static char *const *command_for(struct scan *scan, const struct tool *tool, const char *folder)
{
    struct arena *arena = scan->arena;
    strings words = split_text(arena, walls, " ");

    push_texts(
        arena, &words,
        TEXTS("--ro-bind", arena_printf(arena, "%s/%s", scan->installed, tool->name), "/scanner"));
    push_texts(arena, &words, TEXTS("--ro-bind", arena_printf(arena, "%s/in", folder), "/in"));
    push_texts(arena, &words, TEXTS("--bind", arena_printf(arena, "%s/tmp", folder), "/tmp"));
    push_texts(arena, &words, TEXTS("--remount-ro", "/", "--chdir", "/tmp", "--", "/usr/bin/env"));
    if (tool->variables)
        push_texts(arena, &words, tool->variables);
    push_texts(arena, &words, tool->command);
    vec_push(arena, &words, NULL);
    return (char *const *)words.items;
}

static int limit(int resource, u64 most)
{
    struct rlimit now;

    if (getrlimit(resource, &now) < 0)
        return -1;
    now.rlim_cur = now.rlim_max = most < now.rlim_max ? most : now.rlim_max;
    return setrlimit(resource, &now);
}

/* RLIMIT_DATA leaves out a model that is only mapped, and the addresses that Go reserves. */
static _Noreturn void become(const struct scan *scan, char *const *command, int log, int channel)
{
    const int given[] = {-EBADF, log, log, [TOOL_CHANNEL] = channel};

    if (place_descriptors(given, TOOL_CHANNEL + (channel >= 0)) == 0 &&
        limit(RLIMIT_DATA, MEMORY_BYTES) == 0 && limit(RLIMIT_CORE, 0) == 0 &&
        limit(RLIMIT_FSIZE, scan->bytes + SPARE_FILE_BYTES) == 0)
        (void)execvp(command[0], command);
    say("cannot run bwrap, of the package bubblewrap: %s", strerror(errno));
    _exit(EXIT_UNABLE);
}

int run_in_sandbox(struct scan *scan, const struct tool *tool, const char *folder, int log,
                   int channel)
{
    char *const *command = command_for(scan, tool, folder);
    const u64 start = boot_ns();
    const pid_t child = fork();

    if (child == 0)
        become(scan, command, log, channel);
    if (child < 0)
        return negative_errno();

    auto_close int pidfd = open_pidfd(child);
    while (!await_input(pidfd, 200)) {
        show_progress("running %s: %llu s", tool->name, (boot_ns() - start) / NSEC_PER_SEC);
        if (boot_ns() - start > scan->patience_ns) {
            kill_child(child);
            return -ETIME;
        }
    }
    return wait_for_child(child);
}
