// SPDX-License-Identifier: Apache-2.0
/* The command in the guest, and its parent, which stays outside the agent; see command.c. */
#include "vm/guest.h"

#include "base/file.h"
#include "base/proc.h"
#include "base/text.h"
#include "client/connection.h"
#include "kernel/cgroup.h"
#include "terminal/job.h"

#include <grp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

/* Where the first process's descriptors are put, before the rest are closed. */
enum {
    STREAM_FD = STDERR_FILENO + 1,
    TERMINAL_FD,
    MASTER_FD,
    KEPT_FDS
};

static struct arena arena;

static char **words_of(const json_t *list)
{
    char **words = arena_new(&arena, char *, json_array_size(list) + 1);

    json_foreach_index(i, word, list)
        words[i] = (char *)from_lossless(&arena, json_string_value(word));
    return words;
}

/* -1 is no limit. */
static void take_limits(const json_t *limits)
{
    for (size_t i = 0; 2 * i < json_array_size(limits); i++)
        (void)setrlimit(i, &(struct rlimit){json_integer_value(json_array_get(limits, 2 * i)),
                                            json_integer_value(json_array_get(limits, 2 * i + 1))});
}

static int become_user(const json_t *command, struct error *error)
{
    const json_t *list = json_object_get(command, "groups");
    const char *folder = from_lossless(&arena, json_text(command, "folder"));
    gid_t *groups = arena_new(&arena, gid_t, json_array_size(list));

    for (size_t i = 0; i < json_array_size(list); i++)
        groups[i] = json_integer_value(json_array_get(list, i));
    take_limits(json_object_get(command, "limits"));
    (void)umask(json_count(command, "umask"));
    if (setgroups(json_array_size(list), groups) < 0 || setgid(json_count(command, "gid")) < 0 ||
        setuid(json_count(command, "uid")) < 0)
        return fail(error, negative_errno(), "cannot become the user, in the VM: %m");
    return chdir(folder) < 0 ? fail(error, negative_errno(), "the VM has no folder %s: %m", folder)
                             : 0;
}

static _Noreturn void become_command(const json_t *command)
{
    const sigset_t none = SIGNAL_SET(0);
    struct error error = {"cannot set no_new_privs"};

    (void)setpgid(0, 0);
    (void)tcsetpgrp(TERMINAL_FD, getpid());
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        (void)!fchown(fd, json_count(command, "uid"), json_count(command, "gid"));
    int r = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ?: enter_shares(&error);

    r = r
            ?: call_daemon(json_pack("{ss ss}", "do", "enter", "name", json_text(command, "agent")),
                           NULL, &error);
    if ((r ?: become_user(command, &error)) < 0) {
        say("%s", error.text);
        _exit(EXIT_UNABLE);
    }
    (void)unlockpt(MASTER_FD); /* see relay_claim() */
    closefrom(STREAM_FD);
    environ = words_of(json_object_get(command, "environment"));
    (void)sigprocmask(SIG_SETMASK, &none, NULL);
    exec_command(words_of(json_object_get(command, "argv")));
}

static void obey(const json_t *order, pid_t command)
{
    const int signal = (int)json_count(order, "signal");

    if (signal)
        (void)kill(json_flag(order, "group") ? -command : command, signal);
    else
        (void)ioctl(
            MASTER_FD, TIOCSWINSZ,
            &(struct winsize){json_count(order, "rows"), json_count(order, "columns"), 0, 0});
}

static void take_terminal(const json_t *command)
{
    struct termios settings;

    (void)setsid();
    (void)ioctl(TERMINAL_FD, TIOCSCTTY, 0);
    if (parse_hex(json_text(command, "terminal"), (u8 *)&settings, sizeof(settings)) == 0)
        (void)tcsetattr(TERMINAL_FD, TCSANOW, &settings);
    obey(json_object_get(command, "size"), 0);
}

/* The host passes on all of the output before the status, so nothing may be left to write any. */
static void end_agent(const json_t *command)
{
    auto_close int cgroup = cgroups_open(&(struct error){})
                                ?: cgroup_open(arena_printf(&arena, RUN_SLICE "/%s.scope",
                                                            json_text(command, "agent")));

    (void)write_text_at(cgroup, "cgroup.kill", "1");
    sync();
}

static int follow(struct connection *host, const json_t *command, pid_t child)
{
    const sigset_t ended = SIGNAL_SET(SIGCHLD);
    auto_close int signals = signalfd(-1, &ended, SFD_CLOEXEC);
    struct pollfd sources[] = {{host->fd, POLLIN, 0}, {signals, POLLIN, 0}};
    struct signalfd_siginfo info;
    struct error error;

    for (int status; poll(sources, COUNT_OF(sources), has_line(host) ? 0 : -1) >= 0;) {
        json_auto_t *order = NULL;

        if ((sources[0].revents || has_line(host)) && receive_message(host, &order, &error) < 0)
            break;
        if (order)
            obey(order, child);
        if (!sources[1].revents || read(signals, &info, sizeof(info)) < 0 ||
            waitpid(child, &status, WNOHANG | WUNTRACED) != child || !is_news(status))
            continue;
        if (!WIFSTOPPED(status))
            end_agent(command);
        (void)dprintf(host->fd, "{\"status\":%d}\n", status);
        if (!WIFSTOPPED(status))
            return 0;
    }
    return EXIT_UNABLE;
}

void lead_command(int stream, const int stdio[static STDIO_STREAMS], int master)
{
    int given[KEPT_FDS] = {[STREAM_FD] = stream, stdio[TERMINAL_STREAM], master};
    struct connection host = {.fd = STREAM_FD};
    json_t *command = NULL;
    sigset_t all;

    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        given[fd] = stdio[fd] >= 0 ? stdio[fd] : stdio[TERMINAL_STREAM];
    place_descriptors(given, KEPT_FDS);
    (void)sigfillset(&all);
    (void)sigprocmask(SIG_BLOCK, &all, NULL);
    (void)signal(SIGCHLD, SIG_DFL);
    (void)signal(SIGPIPE, SIG_DFL);
    if (receive_message(&host, &command, &(struct error){}) < 0)
        _exit(EXIT_UNABLE);
    take_terminal(command);
    if (json_flag(command, "joins_errors"))
        (void)dup2(STDOUT_FILENO, STDERR_FILENO);

    const pid_t child = fork();
    if (child == 0)
        become_command(command);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        (void)dup2(TERMINAL_FD, fd);
    _exit(child < 0 ? EXIT_UNABLE : follow(&host, command, child));
}
