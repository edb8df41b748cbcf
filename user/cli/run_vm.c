// SPDX-License-Identifier: Apache-2.0
/* What `run` does for --vm. The VM's process stands in for the daemon, and the child for the
 * command. */
#include "cli/run.h"

#include "base/proc.h"
#include "base/text.h"
#include "cli/vm.h"
#include "vm/session.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>

int check_fits_vm(const struct run *run, struct error *error)
{
    const struct policy *policy = run->checked.policy;

    if (policy->audit)
        return fail(error, -EINVAL,
                    "a VM cannot audit, since it is not given what the policy denies");
    if (run->launch.allows_new_privileges)
        return fail(error, -EINVAL,
                    "--allow-new-privs cannot be had in a VM, where no program is set-user-ID");
    vec_foreach(server, &policy->servers)
        if (!server->url)
            return fail(error, -EINVAL,
                        "the MCP server %s would have to run in the VM, with its secrets; give it "
                        "a url, or "
                        "have the agent start it with \"agbpf mcp -- SERVER\"",
                        server->name);
    return 0;
}

/* In a session of its own, so that keys and job control are for the command alone. */
static _Noreturn void become_vm(struct run *run, struct vm_order *order, int ready, pid_t parent)
{
    const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

    command_streams_done(&run->launch.streams);
    (void)signal(SIGTERM, SIG_DFL);
    (void)signal(SIGCHLD, SIG_DFL);
    (void)umask(022);
    if (setsid() < 0 || dup2(nothing, STDIN_FILENO) < 0 || dup2(nothing, STDOUT_FILENO) < 0 ||
        become_account(&run->launch.account) < 0 || prctl(PR_SET_DUMPABLE, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_PDEATHSIG, SIGTERM, 0, 0, 0) < 0 || getppid() != parent)
        _exit(EXIT_UNABLE);
    stop_using_vm();
    _exit(keep_vm(order, ready));
}

static int await_vm(struct run *run, int ready, struct error *error)
{
    struct arena *arena = run->options->arena;
    struct vm_start start;

    if (TEMP_FAILURE_RETRY(read(ready, &start, sizeof(start))) != sizeof(start))
        return fail(error, -ECHILD, "the VM's process died as it started");
    start.name[sizeof(start.name) - 1] = start.error.text[sizeof(start.error.text) - 1] = '\0';
    if (start.result < 0)
        return fail(error, start.result, "%s", start.error.text);
    run->launch.agent = arena_printf(arena, "%s", start.name);
    use_vm_at(open(arena_printf(arena, "%s/" RUNS_FOLDER "/%s", chosen_vm_folder, start.name),
                   O_PATH | O_DIRECTORY | O_CLOEXEC));
    return 0;
}

int start_vm(struct run *run, struct error *error)
{
    const char *const *values = run->options->values;
    struct vm_order order = {&run->checked, &run->launch.view, values[OPT_KERNEL],
                             run->launch.agent, .may_number = !values[OPT_NAME]};
    const pid_t parent = getpid();
    int ends[2] = {-EBADF, -EBADF}, r = start_keeper(run, error);

    if (r < 0)
        return r;
    order.door = run->door;
    run->staging.store = NULL; /* the guest has a /tmp of its own */
    run->launch.is_in_vm = true;
    push_texts(run->options->arena, &run->launch.added, TEXTS(CHOSEN_VM_VARIABLE, "AGBPF_RUN_DIR"));
    r = command_streams_open(&run->launch.streams, &order.streams) ?: or_errno(pipe2(ends, O_CLOEXEC)) ?: (run->vm = or_errno(fork()));
    if (r == 0)
        become_vm(run, &order, ends[1], parent);

    auto_close int ready = ends[0];
    close_fd(&ends[1]);
    command_streams_done(&order.streams);
    return r < 0 ? fail(error, r, "cannot start a VM: %m") : await_vm(run, ready, error);
}

bool end_vm(struct run *run)
{
    if (run->vm <= 0)
        return true;
    (void)kill(run->vm, SIGTERM);

    const int status = wait_for_child(EXCHANGE(run->vm, 0));
    if (WIFSIGNALED(status))
        say("the VM has died with its process on the host, which was killed (%s)",
            strsignal(WTERMSIG(status)));
    return status == 0;
}
