// SPDX-License-Identifier: Apache-2.0
#include "daemon/events/notify.h"

#include "base/confine.h"
#include "base/proc.h"
#include "daemon/core/core.h"
#include "export/webhook.h"

#include <openssl/evp.h>
#include <pwd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define NOTIFIER_PATIENCE_S 30
#define RUNNERS_DESCRIPTORS 256

static char *const plain_environment[] = {
    "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "LANG=C.UTF-8", NULL};

/* The first line of its input has the command and the user, and the rest is the command's. */
static int run_command(void)
{
    json_auto_t *job = json_loadfd(STDIN_FILENO, JSON_DISABLE_EOF_CHECK, NULL);
    const json_t *words = json_object_get(job, "command");
    const char *name = json_optional(job, "user");
    const struct passwd *user = name ? getpwnam(name) : NULL;
    auto_free const char **argv = json_to_argv(words);

    if (!argv || !argv[0] || lseek(STDIN_FILENO, 1, SEEK_CUR) < 0 ||
        !freopen("/dev/null", "w", stdout))
        return EXIT_UNABLE;
    if (name && !user) {
        (void)fprintf(stderr, "there is no user \"%s\"", name);
        return EXIT_UNABLE;
    }
    if (!user || !user->pw_uid || give_up_root(user->pw_uid, user->pw_gid) == 0)
        (void)execve(argv[0], (char *const *)argv, plain_environment);
    perror(argv[0]);
    return EXIT_UNABLE;
}

const struct job notifier_job = {"notifier-helper", .run = run_command, .rights = MAY_DO_ANYTHING,
                                 .patience_s = NOTIFIER_PATIENCE_S, .outlives_daemon = true};

static void put_command_job(struct buf *out, const struct notifier *notifier, const char *body)
{
    put_new_json_line(out, json_pack("{so ss*}", "command", texts_to_json(&notifier->command),
                                     "user", notifier->user));
    buf_puts(out, body);
}

/* Signed here, so that the code which speaks HTTP never has the secret. */
static void put_webhook_job(struct buf *out, const struct notifier *notifier, const char *body)
{
    auto_buf struct buf signature = {};
    u8 code[SHA256_BYTES];

    if (EVP_Q_mac(NULL, "HMAC", NULL, "SHA256", NULL, notifier->secret, strlen(notifier->secret),
                  (const u8 *)body, strlen(body), code, sizeof(code), NULL))
        buf_put_hex(&signature, code, sizeof(code));

    put_new_json_line(out, json_pack("{ss ss ss ss*}", "url", notifier->url, "signature",
                                     buf_text(&signature), "body", body, "authorities",
                                     notifier->authorities));
}

void notify_people(u64 id, const char *request)
{
    vec_foreach(notifier, &core.config.notifiers) {
        auto_buf struct buf name = {}, input = {};

        buf_printf(&name, "notifier %td, for call %llu,",
                   notifier - core.config.notifiers.items + 1, id);
        (notifier->url ? put_webhook_job : put_command_job)(&input, notifier, request);
        (void)child_start(&(struct child_plan){notifier->url ? &webhook_job : &notifier_job,
                                               buf_text(&name), .input = buf_text(&input)});
    }
}

/* The input of the child that tells a process why it waits. */
struct notice {
    u64 started_ns;
    pid_t pid;
    pid_t runner; /* or 0 */
    char line[512];
};

static struct notice notice;
static int their_stderr = -EBADF;

static bool is_stream(int fd, mode_t mode)
{
    int type = 0;

    if (S_ISSOCK(mode))
        return getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof(type)}) == 0 &&
               (type == SOCK_STREAM || type == SOCK_SEQPACKET);
    return S_ISFIFO(mode) || (S_ISCHR(mode) && isatty(fd));
}

/* A `run` speaks for itself on its stderr, and on the terminal that it gave its command. */
static bool is_shown_by(pid_t runner, const struct stat *file)
{
    const int last = S_ISCHR(file->st_mode) ? RUNNERS_DESCRIPTORS : STDERR_FILENO;
    struct stat its;
    char path[48];

    for (int fd = STDERR_FILENO; fd <= last; fd++) {
        (void)snprintf(path, sizeof(path), "/proc/%d/fd/%d", runner, fd);
        if (stat(path, &its) == 0 && its.st_dev == file->st_dev && its.st_ino == file->st_ino)
            return true;
    }
    return false;
}

static int borrow_stderr(void)
{
    if (read(STDIN_FILENO, &notice, sizeof(notice)) != sizeof(notice))
        return EXIT_UNABLE;

    auto_close int pidfd = open_pidfd(notice.pid);
    struct stat status;

    if (process_is(notice.pid, notice.started_ns))
        their_stderr = (int)syscall(SYS_pidfd_getfd, pidfd, STDERR_FILENO, 0);
    return fstat(their_stderr, &status) < 0 || is_shown_by(notice.runner, &status) ? EXIT_FINDING
                                                                                   : 0;
}

/* The descriptor is the agent's choice, and its peer may go by the writer's credentials. */
static int write_notice(void)
{
    struct stat status;

    if (fstat(their_stderr, &status) < 0 || !is_stream(their_stderr, status.st_mode))
        return EXIT_FINDING;
    (void)alarm(2);
    return dprintf(their_stderr, "agbpf: %s%s\n", notice.line, isatty(their_stderr) ? "\r" : "") <
           0;
}

const struct job notice_job = {"notice-helper", borrow_stderr, write_notice,
                               .patience_s = NOTIFIER_PATIENCE_S};

void notify_process(const struct attachment *agent, pid_t pid, u64 started_ns, const char *line)
{
    struct notice input = {started_ns, pid, agent->runner ? agent->runner->peer.pid : 0, ""};

    (void)snprintf(input.line, sizeof(input.line), "%s", line);
    (void)child_start(&(struct child_plan){&notice_job, NULL, &input, .input_size = sizeof(input)});
}
