// SPDX-License-Identifier: Apache-2.0
/* agbpf-gateway, which only the daemon starts. */
#include "base/file.h"
#include "base/text.h"
#include "gateway/gateway.h"
#include "gateway/job.h"

#include <fcntl.h>
#include <openssl/crypto.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define MAX_MEMORY_BYTES (4ULL << 30)

/* Its own connections start where the agent's would have. */
static int prepare(void)
{
    auto_close int wanted = handed("namespace");
    struct stat own, given;

    if (stat("/proc/self/ns/net", &own) < 0 || fstat(wanted, &given) < 0 ||
        (own.st_ino != given.st_ino && setns(wanted, CLONE_NEWNET) < 0)) {
        say("cannot enter the agent's network namespace: %s", strerror(errno));
        return EXIT_UNABLE;
    }
    /* These were for the daemon, or for whoever happened to start it. */
    (void)unsetenv("SSL_CERT_FILE");
    (void)unsetenv("SSL_CERT_DIR");
    (void)setrlimit(RLIMIT_DATA, &(struct rlimit){MAX_MEMORY_BYTES, MAX_MEMORY_BYTES});
    (void)setrlimit(RLIMIT_CORE, &(struct rlimit){});
    /* While it can still open every file that its settings name. */
    return OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CONFIG, NULL) ? 0 : EXIT_UNABLE;
}

static int run(void)
{
    auto_buf struct buf text = {};

    if (read_fd(STDIN_FILENO, 4ULL * MAX_LAYERS * MAX_POLICY_BYTES, &text) < 0)
        return EXIT_UNABLE;

    json_auto_t *job = json_loadb(text.data, text.size, 0, NULL);
    buf_done(&text);
    return gateway_run(job, handed("daemon"), handed("listener"),
                       json_flag(job, "has_keeper") ? handed("door") : -EBADF);
}

int main(int argc, char **argv)
{
    static const struct job job = {GATEWAY_JOB, .prepare = prepare, .run = run};

    if (argc == 2 && streq(argv[1], job.verb))
        return job_main(&job);
    say("only the daemon starts this program; see \"agbpf --help\"");
    return EXIT_USAGE;
}
