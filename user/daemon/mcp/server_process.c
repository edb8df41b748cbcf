// SPDX-License-Identifier: Apache-2.0
#include "daemon/mcp/server_process.h"

#include "base/file.h"
#include "base/proc.h"
#include "base/socket.h"
#include "kernel/cgroup.h"
#include "kernel/nests.h"

#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>

#define MAX_SECRET_BYTES 65536

/* The child's input is this, the caller's groups, and then JSON that root does not parse: the
 * `home` folder and the server's `registration`. */
struct caller {
    uid_t uid;
    gid_t gid;
    u32 groups_size;
};

/* In a sandbox of its own, the caller could have put any program in the server's place. */
static int join_caller(void)
{
    auto_close int nests = nests_open(), self = open("/proc/self", O_PATH | O_CLOEXEC);

    if (setns(handed("caller"), CLONE_NEWNS | CLONE_NEWNET) < 0)
        return negative_errno();
    return process_is_nested(nests, self) ? -EXDEV : 0;
}

/* With no_new_privs, not even root gets a capability back at its exec. */
static int become_caller(void)
{
    struct caller caller;

    if (read(STDIN_FILENO, &caller, sizeof(caller)) != sizeof(caller))
        return -EIO;

    auto_free gid_t *groups = malloc(caller.groups_size + 1);
    if (!groups || read(STDIN_FILENO, groups, caller.groups_size) != caller.groups_size)
        return -EIO;
    (void)write_text_at(AT_FDCWD, "/proc/self/oom_score_adj", "0");
    const int r = join_caller();
    if (r < 0)
        return r;
    if (setgroups(caller.groups_size / sizeof(gid_t), groups) < 0 || setgid(caller.gid) < 0 ||
        setuid(caller.uid) < 0)
        return negative_errno();
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return negative_errno();
    return keep_only_capabilities(0);
}

/* The gate masks a line at a time, and takes an empty one for the end of these. */
static void put_lines(struct buf *out, const char *value)
{
    for (; *(value += strspn(value, "\r\n")); value += strcspn(value, "\r\n"))
        buf_printf(out, "%.*s\n", (int)strcspn(value, "\r\n"), value);
}

static int make_environment(const json_t *plan, struct buf *values, struct error *error)
{
    if (clearenv() || setenv("PATH", "/usr/local/bin:/usr/bin:/bin", true) ||
        setenv("HOME", json_text(plan, "home"), true) || setenv("LANG", "C.UTF-8", true))
        return fail(error, -ENOMEM, "%m");
    json_foreach_member(name, path, json_object_get(json_object_get(plan, "registration"), "env")) {
        auto_buf struct buf value = {};
        const int r =
            read_file_at(AT_FDCWD, json_string_value(path) ?: "", MAX_SECRET_BYTES, &value);

        if (r < 0)
            return fail(error, r, "user %u cannot read %s, of up to 64 KiB, for %s: %m", getuid(),
                        json_string_value(path) ?: "", name);
        while (value.size && strchr("\r\n", value.data[value.size - 1]))
            value.size--;
        if (setenv(name, buf_text(&value), true) < 0)
            return fail(error, negative_errno(), "cannot set %s: %m", name);
        put_lines(values, buf_text(&value));
    }
    return values->failed ? fail(error, -ENOMEM, "%m") : 0;
}

static int execute(const json_t *registration, struct error *error)
{
    auto_free const char **argv = json_to_argv(json_object_get(registration, "command"));
    const char *folder = json_text(registration, "cwd");

    if (!argv || !argv[0] || chdir(folder) < 0)
        return fail(error, negative_errno(), "cannot enter %s: %m", folder);
    if (write(handed("cgroup"), "0", 1) != 1)
        return fail(error, negative_errno(), "cannot enter its cgroup: %m");
    closefrom(STDERR_FILENO + 1);
    (void)signal(SIGXFSZ, SIG_DFL);
    (void)execv(argv[0], (char *const *)argv);
    return fail(error, negative_errno(), "cannot run %s under its own policy: %m", argv[0]);
}

static int run_server(void)
{
    const pid_t parent = getppid();
    auto_buf struct buf values = {};
    struct error error;
    int r = become_caller();

    if (r == 0)
        r = die_with_parent(parent);

    json_auto_t *plan = r < 0 ? NULL : json_loadfd(STDIN_FILENO, 0, NULL);
    if (dup2(handed("stdin"), STDIN_FILENO) < 0 || dup2(handed("stdout"), STDOUT_FILENO) < 0 ||
        dup2(handed("stderr"), STDERR_FILENO) < 0)
        return EXIT_UNABLE;
    if (r == -EXDEV)
        error_format(&error, r,
                     "its caller is in a sandbox of the agent's own; call it from outside that");
    else if (r < 0)
        error_format(&error, r, "cannot take the caller's place: %m");
    else
        r = make_environment(plan, &values, &error);
    /* See struct remarks. */
    if (write_all(STDERR_FILENO, values.data, values.size) < 0 ||
        write_all(STDERR_FILENO, "\n", 1) < 0)
        return EXIT_UNABLE;
    if (r == 0)
        (void)execute(json_object_get(plan, "registration"), &error);
    say("the server did not start: %s", error.text);
    return EXIT_UNABLE;
}

/* The kernel confines it, as an agent. */
const struct job server_job = {"server-helper", .run = run_server, .rights = MAY_DO_ANYTHING,
                               .descriptors = {"stdin", "stdout", "stderr", "caller", "cgroup"}};

void start_server_process(struct session *session, const int stdio[static 3])
{
    const struct peer *peer = &session->caller->peer;
    auto_close int cgroup = cgroup_open(session->server->spec.cgroup);
    auto_close int members = openat(cgroup, "cgroup.procs", O_WRONLY | O_CLOEXEC);
    auto_buf struct buf groups = {}, input = {};

    if (members < 0 || socket_groups(session->caller->fd, &groups) < 0)
        return;

    json_auto_t *plan = json_pack("{so sO}", "home", json_lossless(peer->home ?: "/nonexistent"),
                                  "registration", session->registration);
    buf_put(&input, &(struct caller){peer->uid, peer->gid, groups.size}, sizeof(struct caller));
    buf_put(&input, groups.data, groups.size);
    put_json_line(&input, plan);
    if (!input.failed)
        (void)child_start(&(struct child_plan){&server_job, NULL, input.data, input.size,
                                               .handed = {{"stdin", stdio[0]},
                                                          {"stdout", stdio[1]},
                                                          {"stderr", stdio[2]},
                                                          {"caller", peer->pidfd},
                                                          {"cgroup", members}},
                                               .owner = &session->server_process});
}
