// SPDX-License-Identifier: Apache-2.0
#include "vm/command.h"

#include "base/confine.h"
#include "base/error.h"
#include "base/file.h"
#include "base/proc.h"
#include "base/socket.h"
#include "mcp/wire.h"

#include <poll.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <termios.h>

#define CHUNK_BYTES 65536

struct copier {
    int from, to;
    bool is_output;
    pthread_t thread;
};

static int first_terminal(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (isatty(fd))
            return fd;
    return -EBADF;
}

/* With two streams for one file, as after 2>&1, their lines would lose their order. */
static bool errors_join_output(void)
{
    struct stat output, errors;

    return !isatty(STDERR_FILENO) && fstat(STDOUT_FILENO, &output) == 0 &&
           fstat(STDERR_FILENO, &errors) == 0 && output.st_dev == errors.st_dev &&
           output.st_ino == errors.st_ino;
}

int command_streams_open(struct command_streams *ours, struct command_streams *theirs)
{
    int r = 0;

    *ours = *theirs = (struct command_streams){{-EBADF, -EBADF, -EBADF, -EBADF}, -EBADF};
    for (int i = 0; i < STDIO_STREAMS; i++)
        if (i == TERMINAL_STREAM ? first_terminal() >= 0 : !isatty(i))
            r = r ?: open_pair(&ours->stdio[i], &theirs->stdio[i]);
    return r ?: open_pair(&ours->orders, &theirs->orders);
}

void command_streams_done(struct command_streams *streams)
{
    for (int i = 0; i < STDIO_STREAMS; i++)
        close_fd(&streams->stdio[i]);
    close_fd(&streams->orders);
}

static json_t *words_to_json(const char *const *words, size_t count)
{
    json_t *list = json_array();

    for (size_t i = 0; i < count && words[i]; i++)
        append_item(list, json_lossless(words[i]));
    return list;
}

/* The file server shows all groups but the user's first as NOBODY, and checks for itself. */
static json_t *describe_user(void)
{
    json_t *limits = json_array();
    struct rlimit limit;

    for (int i = 0; i < RLIMIT_NLIMITS && getrlimit(i, &limit) == 0; i++) {
        append_item(limits, json_integer((json_int_t)limit.rlim_cur));
        append_item(limits, json_integer((json_int_t)limit.rlim_max));
    }
    return json_pack("{sI sI s[Ii] so si}", "uid", (json_int_t)getuid(), "gid",
                     (json_int_t)getgid(), "groups", (json_int_t)getgid(), NOBODY, "limits", limits,
                     "umask", (int)umask(0));
}

static json_t *describe_size(int terminal)
{
    struct winsize size = {};

    (void)ioctl(terminal, TIOCGWINSZ, &size);
    return json_pack("{si si}", "rows", size.ws_row, "columns", size.ws_col);
}

static json_t *describe(const char *agent, const strings *argv, int terminal,
                        const struct termios *settings)
{
    auto_free char *here = getcwd(NULL, 0);
    auto_buf struct buf hex = {};
    json_t *command = describe_user();

    buf_put_hex(&hex, (const u8 *)settings, sizeof(*settings));
    (void)json_object_update_new(
        command, json_pack("{ss so so so ss so sb}", "agent", agent, "argv",
                           words_to_json(argv->items, argv->count), "environment",
                           words_to_json((const char *const *)environ, SIZE_MAX), "folder",
                           json_lossless(here ?: "/"), "terminal", buf_text(&hex), "size",
                           describe_size(terminal), "joins_errors", errors_join_output()));
    return command;
}

/* These block, since the descriptors are shared with processes that expect them to. */
static void *copy(void *data)
{
    const struct copier *copier = data;
    char bytes[CHUNK_BYTES];
    ssize_t size;

    while (await_input(copier->from, -1) && (size = read(copier->from, bytes, sizeof(bytes))) > 0) {
        for (ssize_t done = 0, written; done < size; done += written > 0 ? written : 0) {
            (void)await_room(copier->to, -1);
            if ((written = write(copier->to, bytes + done, size - done)) < 0 && errno != EAGAIN)
                return (void)shutdown(copier->from, SHUT_RDWR), NULL;
        }
    }
    if (!copier->is_output)
        (void)shutdown(copier->to, SHUT_WR);
    return NULL;
}

/* Keys are read only in the foreground, where that takes them from nobody. */
static size_t start_copiers(const int *streams, int terminal, struct copier *copiers)
{
    const int screen = isatty(STDOUT_FILENO)   ? STDOUT_FILENO
                       : isatty(STDERR_FILENO) ? STDERR_FILENO
                                               : terminal;
    const struct copier all[] = {{STDIN_FILENO, streams[STDIN_FILENO], false, 0},
                                 {tcgetpgrp(STDIN_FILENO) == getpgrp() ? STDIN_FILENO : -EBADF,
                                  streams[TERMINAL_STREAM], false, 0},
                                 {streams[STDOUT_FILENO], STDOUT_FILENO, true, 0},
                                 {streams[STDERR_FILENO], STDERR_FILENO, true, 0},
                                 {streams[TERMINAL_STREAM], screen, true, 0}};
    size_t count = 0;

    for (size_t i = 0; i < COUNT_OF(all); i++) {
        if (all[i].from < 0 || all[i].to < 0)
            continue;
        copiers[count] = all[i];
        if (pthread_create(&copiers[count].thread, NULL, copy, &copiers[count]) != 0)
            _exit(EXIT_UNABLE);
        count++;
    }
    return count;
}

static void raise_for_real(int number)
{
    const sigset_t only = SIGNAL_SET(number);

    (void)setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    (void)signal(number, SIG_DFL);
    (void)raise(number);
    (void)pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    (void)pthread_sigmask(SIG_BLOCK, &only, NULL);
}

static void pass_signal(struct wire *guest, int signals, int terminal)
{
    struct signalfd_siginfo info;

    if (read(signals, &info, sizeof(info)) != sizeof(info) || info.ssi_signo == SIGPIPE)
        return;
    wire_put(guest, info.ssi_signo == SIGWINCH && terminal >= 0
                        ? describe_size(terminal)
                        : json_pack("{si sb}", "signal", info.ssi_signo, "group",
                                    info.ssi_code == SI_KERNEL || info.ssi_signo == SIGCONT));
}

/* Returns the command's wait status, which is whatever the guest says. */
static int follow(struct wire *guest, int signals, int terminal)
{
    struct pollfd sources[] = {{guest->in, POLLIN, 0}, {signals, POLLIN, 0}};
    char *line;

    while (wire_flush(guest), guest->in >= 0 && poll(sources, COUNT_OF(sources), -1) > 0) {
        if (sources[1].revents)
            pass_signal(guest, signals, terminal);
        if (sources[0].revents)
            wire_fill(guest);
        for (ssize_t size; (size = wire_next(guest, &line)) > 0;) {
            json_auto_t *report = json_loadb(line, size, 0, NULL);
            const int status = (int)(json_count(report, "status") & UINT16_MAX);

            if (!WIFSTOPPED(status))
                return report ? status : W_EXITCODE(EXIT_UNABLE, 0);
            raise_for_real(SIGTSTP);
        }
    }
    return W_EXITCODE(EXIT_UNABLE, 0);
}

void stand_in_for(const char *agent, const strings *argv, const struct command_streams *streams)
{
    struct wire guest = {.in = streams->orders, .out = dup(streams->orders)};
    struct copier copiers[STDIO_STREAMS + 1];
    const int terminal = first_terminal();
    struct termios settings = {};
    sigset_t all;

    (void)sigfillset(&all);
    (void)sigprocmask(SIG_BLOCK, &all, NULL);
    (void)tcgetattr(terminal, &settings);
    wire_put(&guest, describe(agent, argv, terminal, &settings));

    /* The guest's terminal does the echoing and the editing. */
    struct termios raw = settings;
    cfmakeraw(&raw);
    (void)tcsetattr(terminal, TCSANOW, &raw);

    const size_t count = start_copiers(streams->stdio, terminal, copiers);
    const int status = follow(&guest, signalfd(-1, &all, SFD_CLOEXEC), terminal);
    for (size_t i = 0; i < count; i++)
        if (copiers[i].is_output)
            (void)pthread_join(copiers[i].thread, NULL);
    (void)tcsetattr(terminal, TCSANOW, &settings);
    if (WIFSIGNALED(status))
        raise_for_real(WTERMSIG(status));
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_UNABLE);
}
