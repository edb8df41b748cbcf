// SPDX-License-Identifier: Apache-2.0
#include "mcp/standalone.h"

#include "base/proc.h"
#include "base/text.h"
#include "mcp/gate.h"
#include "mcp/lone_judge.h"
#include "policy/lang/render.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#define END_PATIENCE_MS 2000

struct standalone {
    struct backend backend;
    struct arena arena;
    struct journal journal;
    struct budget_book budgets;
    struct lone_judge judge;
    int signal;
};

static json_t *ask(struct backend *backend, json_t *request)
{
    json_auto_t *owned = request;
    struct standalone *alone = (struct standalone *)backend;

    if (streq(json_text(owned, "do"), "note"))
        say("%s: %s", json_text(owned, "target"), json_text(owned, "reason"));
    return lone_serve(&alone->judge, owned);
}

static json_t *attend(struct backend *backend, bool readable, u64 *due_ns)
{
    struct standalone *alone = (struct standalone *)backend;
    struct signalfd_siginfo info;

    if (readable && read(backend->fd, &info, sizeof(info)) == sizeof(info)) {
        alone->signal = (int)info.ssi_signo;
        backend->gone = true;
    }
    if (alone->journal.sign_at_ns && alone->journal.sign_at_ns <= boot_ns())
        journal_sign(&alone->journal, "activity");
    if (alone->journal.sign_at_ns && alone->journal.sign_at_ns < *due_ns)
        *due_ns = alone->journal.sign_at_ns;
    return NULL;
}

static _Noreturn void become_server(const char *const *argv, const int stdio[static 3],
                                    pid_t parent)
{
    const sigset_t none = SIGNAL_SET(0);

    (void)sigprocmask(SIG_SETMASK, &none, NULL);
    if (dup2(stdio[0], STDIN_FILENO) >= 0 && dup2(stdio[1], STDOUT_FILENO) >= 0 &&
        (stdio[2] < 0 || dup2(stdio[2], STDERR_FILENO) >= 0) && die_with_parent(parent) == 0)
        (void)execvp(argv[0], (char *const *)argv);

    const int code = errno;
    say("cannot run %s: %s", argv[0], strerror(code));
    _exit(code == ENOENT ? 127 : 126);
}

/* With nothing to redact, it keeps our stderr. */
static pid_t start_server(const char *const *argv, bool redacts, struct gate *gate)
{
    const pid_t parent = getpid();
    int to[2] = {-EBADF, -EBADF}, from[2] = {-EBADF, -EBADF}, remarks[2] = {-EBADF, -EBADF};
    const pid_t child = pipe2(to, O_CLOEXEC) < 0 || pipe2(from, O_CLOEXEC) < 0 ||
                                (redacts && pipe2(remarks, O_CLOEXEC) < 0)
                            ? -1
                            : fork();

    if (child == 0)
        become_server(argv, (int[]){to[0], from[1], remarks[1]}, parent);
    close_fd(&to[0]);
    close_fd(&from[1]);
    close_fd(&remarks[1]);
    gate->server.wire = (struct wire){.in = from[0], .out = to[1]};
    gate->remarks.wire = (struct wire){.in = remarks[0], .out = dup(STDERR_FILENO)};
    return child;
}

/* As MCP has a client do it: by closing its input, then SIGTERM, then SIGKILL. */
static int end_server(pid_t server, int first_signal, int first_patience_ms)
{
    auto_close int pidfd = open_pidfd(server);
    struct pollfd end = {pidfd, POLLIN, 0};

    if (poll(&end, 1, first_patience_ms) == 0 && kill(server, first_signal) == 0 &&
        poll(&end, 1, END_PATIENCE_MS) == 0)
        (void)kill(server, SIGKILL);
    return wait_for_child(server);
}

static int start(struct standalone *alone, const struct policy *policy, const char *log_folder)
{
    const char *text = policy_to_text(&alone->arena, policy);
    sigset_t signals = SIGNAL_SET(SIGTERM, SIGINT, SIGHUP);

    alone->backend.fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    (void)sigaddset(&signals, SIGPIPE);
    (void)sigprocmask(SIG_BLOCK, &signals, NULL);
    if (journal_open(&alone->journal, log_folder) < 0)
        return say("%s", alone->journal.error.text), -EIO;
    return lone_adopt(&alone->judge, policy->name, text);
}

static void alone_done(struct standalone *alone)
{
    journal_close(&alone->journal);
    close_fd(&alone->backend.fd);
    budget_book_done(&alone->budgets);
    arena_done(&alone->arena);
}

int run_gate_alone(struct policy *policy, const char *name, const char *log_folder,
                   const char *const *argv)
{
    CLEANUP(alone_done)
    struct standalone alone = {{ask, attend, -EBADF, false},
                               .budgets.fd = -EBADF,
                               .judge = {&alone.journal, &alone.budgets, .name = name}};
    CLEANUP(gate_done) struct gate gate;

    gate_init(&gate, name, geteuid(), &alone.backend);
    policy->via = policy->via ?: VIA_ELICITATION;
    vec_push(&gate.context.arena, &gate.policies, policy);
    if (start(&alone, policy, log_folder) < 0)
        return EXIT_UNABLE;

    const pid_t server = start_server(argv, policy->redactions.count, &gate);
    if (server < 0)
        return say("cannot start the server: %s", strerror(errno)), EXIT_UNABLE;
    gate.client.wire = (struct wire){.in = dup(STDIN_FILENO), .out = dup(STDOUT_FILENO)};

    const bool failed = gate_run(&gate) != 0, has_ended = gate.server.wire.in < 0;
    /* The signal comes first, or the end of its input could end the server as if all were well. */
    (void)kill(server, alone.signal);
    close_fd(&gate.server.wire.out);

    const int status =
        end_server(server, alone.signal ? 0 : SIGTERM, has_ended ? END_PATIENCE_MS : 0);
    remarks_finish(&gate.remarks, &gate.policies);
    if (WIFEXITED(status))
        return WEXITSTATUS(status);
    return failed || has_ended ? 128 + WTERMSIG(status) : 0;
}
