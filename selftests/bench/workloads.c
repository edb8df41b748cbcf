// SPDX-License-Identifier: Apache-2.0
#include "workloads.h"

#include "base/file.h"
#include "base/sha256.h"
#include "bench.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <libgen.h>
#include <netdb.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>

#define OPENS_PER_RENAME 100
#define TRACKED_FILES 10000
#define SITE "192.0.2.1"
#define SITE6 "2001:db8::1"

static int renamer[2], listener = -EBADF;
static struct sockaddr_in server;

void take_turns_steadily(void)
{
    (void)MUST(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){}));
}

static void open_and_close(int turns)
{
    while (turns--)
        (void)close((int)MUST(open(OPENED, O_RDONLY)));
}

static void open_beside_renames(int turns)
{
    for (char byte = 0; turns > 0; turns -= OPENS_PER_RENAME) {
        (void)MUST(write(renamer[0], &byte, 1));
        (void)MUST(read(renamer[0], &byte, 1));
        open_and_close(OPENS_PER_RENAME);
    }
}

static _Noreturn void serve_renames(void)
{
    const char *names[] = {BENCH "/moved-a", BENCH "/moved-b"};

    (void)close(renamer[0]);
    for (char byte, at = 0; read(renamer[1], &byte, 1) == 1; at ^= 1)
        (void)MUST(rename(names[(int)at], names[!at]) ?: write(renamer[1], &byte, 1));
    _exit(0);
}

/* Paths of 67 bytes too. In the second, the folder's parent is new as well; in the last, only the
 * name. */
static char below_known[] = FRESH "/0000/tokenizer_2.c", below_new[] = FRESH "/0000/a/tokenizer.c",
            new_name[] = FRESH "/0000-tokenizer_2.c";

_Static_assert(sizeof(below_known) == sizeof(OPENED) && sizeof(below_new) == sizeof(OPENED) &&
                   sizeof(new_name) == sizeof(OPENED),
               "same length");

/* agbpf remembers how names fared, so none of these is used in two measurements. */
static int first_number;

static char *numbered(char *path, int number)
{
    number += first_number;
    for (size_t at = sizeof(FRESH) + 3; at >= sizeof(FRESH); at--, number /= 26)
        path[at] = (char)('a' + number % 26);
    return path;
}

static void make_fresh_folders(int turns)
{
    first_number += turns;
    shell("rm -rf " FRESH);
    while (turns--) {
        auto_free char *folder = strdup(numbered(below_new, turns));

        (void)close((int)MUST(open_made_directory(dirname(folder), 0755)));
        (void)close((int)MUST(creat(below_new, 0644)));
        (void)close((int)MUST(creat(numbered(below_known, turns), 0644)));
        (void)close((int)MUST(creat(numbered(new_name, turns), 0644)));
    }
    (void)usleep(300000); /* for the kernel to free the old ones */
}

static void open_new_name(int turns)
{
    while (turns--)
        (void)close((int)MUST(open(numbered(new_name, turns), O_RDONLY)));
}

static void open_first(int turns)
{
    while (turns--)
        (void)close((int)MUST(open(numbered(below_known, turns), O_RDONLY)));
}

static void open_cold(int turns)
{
    while (turns--)
        (void)close((int)MUST(open(numbered(below_new, turns), O_RDONLY)));
}

static void read_and_write(int turns)
{
    auto_close int fd = (int)MUST(open(OPENED, O_RDWR));

    for (char byte = 0; turns--;)
        (void)MUST(pwrite(fd, &byte, 1, 0) | pread(fd, &byte, 1, 0));
}

/* By a small process, since forking this one would swell the baseline. */
static void execute(int turns)
{
    shell("exec " WORKSPACE "/tool repeat %d", turns);
}

/* Nobody accepts, so only the client's side is counted. */
static void listen_afresh(int turns)
{
    close_fd(&listener);
    listener = (int)MUST(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    (void)MUST(setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)));

    const struct sockaddr_in any = {AF_INET, htons(PORT), {}, {}};
    (void)MUST(bind(listener, (const struct sockaddr *)&any, sizeof(any))
                   ?: listen(listener, 2 * turns));
    (void)usleep(300000);
}

static void connect_to_each(int turns, int addresses)
{
    for (struct sockaddr_in to = server; turns--;
         to.sin_addr.s_addr = htonl(INADDR_LOOPBACK + turns % addresses)) {
        auto_close int fd = (int)MUST(socket(AF_INET, SOCK_STREAM, 0));

        (void)MUST(connect(fd, (struct sockaddr *)&to, sizeof(to)));
    }
}

static void connect_and_close(int turns)
{
    connect_to_each(turns, 1);
}

/* No two are the same, so each has a record. */
static void connect_by_turns(int turns)
{
    connect_to_each(turns, turns);
}

static void send_datagrams(int turns)
{
    auto_close int fd = (int)MUST(socket(AF_INET, SOCK_DGRAM, 0));

    while (turns--)
        (void)MUST(sendto(fd, "x", 1, 0, (struct sockaddr *)&server, sizeof(server)));
}

static void look_up(int turns)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};

    for (struct addrinfo *found; turns--; freeaddrinfo(found))
        (void)must(getaddrinfo(NAME, "443", &hints, &found) ? -1 : 0, "getaddrinfo");
}

/* To a sink outside, by name, so that the connection is one whose start is read. */
static void transfer(int turns)
{
    static char block[1 << 16];
    struct addrinfo *found = NULL;
    auto_close int fd = (int)MUST(socket(AF_INET, SOCK_STREAM, 0));

    (void)must(getaddrinfo(NAME, "443", &(struct addrinfo){.ai_family = AF_INET}, &found) ? -1 : 0,
               "getaddrinfo");
    (void)MUST(connect(fd, found->ai_addr, found->ai_addrlen));
    freeaddrinfo(found);
    for (size_t left = turns * (1UL << 20) / sizeof(block); left; left--)
        (void)MUST(write_all(fd, block, sizeof(block)));
    (void)MUST(shutdown(fd, SHUT_WR) ?: read(fd, block, 1));
}

static _Noreturn void serve_sink(int sink)
{
    static char block[1 << 16];

    (void)MUST(prctl(PR_SET_PDEATHSIG, SIGKILL));
    for (;;) {
        auto_close int fd = (int)MUST(accept(sink, NULL, NULL));

        while (read(fd, block, sizeof(block)) > 0) {
        }
    }
}

static _Noreturn void serve_names(void)
{
    take_turns_steadily();
    _exit(prctl(PR_SET_PDEATHSIG, SIGKILL)
              ?: execlp("dnsmasq", "dnsmasq", "--no-daemon", "--conf-file=", "--no-resolv",
                        "--no-hosts", "--log-facility=/dev/null",
                        "--host-record=" NAME "," SITE "," SITE6, NULL));
}

static void start_site(void)
{
    const int sink = (int)MUST(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const struct sockaddr_in any = {AF_INET, htons(443), {}, {}};

    shell("ip address add " SITE " dev lo; ip address add " SITE6
          " dev lo; echo nameserver 127.0.0.53 >" BENCH "/etc/resolv.conf;"
          "mount --bind " BENCH "/etc/resolv.conf /etc/resolv.conf");
    (void)MUST(bind(sink, (const struct sockaddr *)&any, sizeof(any)) ?: listen(sink, 1));
    if (MUST(fork()) == 0)
        serve_sink(sink);
    if (MUST(fork()) == 0)
        serve_names();
    shell("until getent ahosts " NAME " >/dev/null; do sleep 0.1; done");
}

static void build(int turns)
{
    while (turns--)
        shell("cd " WORKSPACE "/agbpf; make -sB -j1 -o check-packages CFLAGS=-O0 $(ls "
              "user/base/*.c | sed 's|^|build/|; s/c$/o/') >/dev/null");
}

static void list_changes(int turns)
{
    while (turns--)
        shell("cd " WORKSPACE "/tracked; git status --porcelain");
}

#define MODULES WORKSPACE "/node_modules"
#define PACKAGE_FILES 30

/* In each package, 10 files and a folder with 20, of 1 KiB each. */
static void make_package(int number)
{
    static const char text[1024];
    char path[sizeof(MODULES) + 64];

    (void)snprintf(path, sizeof(path), MODULES "/package-%04d/lib", number);
    (void)close((int)MUST(open_made_directory(path, 0755)));
    for (int i = 0; i < PACKAGE_FILES; i++) {
        (void)snprintf(path, sizeof(path), MODULES "/package-%04d/%smodule-%02d.js", number,
                       i < 10 ? "" : "lib/", i);

        auto_close int fd = (int)MUST(open(path, O_WRONLY | O_CREAT | O_EXCL, 0644));
        (void)MUST(write_all(fd, text, sizeof(text)));
    }
}

static void unpack_and_delete(int turns)
{
    for (int i = 0; i < turns / PACKAGE_FILES; i++)
        make_package(i);
    shell("rm -rf " MODULES);
}

#define RECORDS_PER_WRITE 100

/* Lines as long as the one in SAMPLE_RECORD. */
static void record_lines(int turns)
{
    struct stat sample;
    const size_t size = MUST(stat(SAMPLE_RECORD, &sample)) + sample.st_size;
    auto_free char *lines = calloc(RECORDS_PER_WRITE, size);
    auto_close int log = (int)MUST(creat(BENCH "/lines", 0600));

    (void)must(lines ? 0 : -1, "memory for the lines");
    for (int i = 0; i < turns; i++) {
        char *next = lines + (i + 1) % RECORDS_PER_WRITE * size;

        (void)MUST(sha256_hex(lines + i % RECORDS_PER_WRITE * size, size, next));
        if (next == lines)
            (void)MUST(write_all(log, lines, RECORDS_PER_WRITE * size));
    }
}

const struct workload recording = {"record", record_lines, 2000, NULL, 100, false};

const struct workload workloads[] = {
    {"open", open_and_close, 4000, NULL, 100, false},
    {"open-renames", open_beside_renames, 4000, NULL, 100, false},
    {"open-new", open_new_name, 2000, make_fresh_folders, 0, false},
    {"open-first", open_first, 2000, make_fresh_folders, 0, false},
    {"open-cold", open_cold, 2000, make_fresh_folders, 0, false},
    {"read-write", read_and_write, 20000, NULL, 100, false},
    {"exec", execute, 200, NULL, 5, false},
    {"connect", connect_and_close, 1000, listen_afresh, 10, false},
    {"connect-distinct", connect_by_turns, 1000, listen_afresh, 10, false},
    {"send", send_datagrams, 5000, NULL, 1000, false},
    {"lookup", look_up, 200, NULL, 10, false},
    {"transfer", transfer, 32, NULL, 4, false},
    {"make", build, 1, NULL, 0, true},
    {"git-status", list_changes, 1, NULL, 0, false},
    {"tree", unpack_and_delete, 30000, NULL, 0, true},
    {},
};

static void make_repository(void)
{
    char path[sizeof(WORKSPACE) + 64];

    for (int i = 0; i < TRACKED_FILES; i++) {
        (void)snprintf(path, sizeof(path), WORKSPACE "/tracked/package%02d", i / 200);
        (void)mkdir(path, 0755);
        (void)snprintf(path, sizeof(path), WORKSPACE "/tracked/package%02d/module%03d", i / 200,
                       i / 20);
        (void)mkdir(path, 0755);
        (void)snprintf(path, sizeof(path), WORKSPACE "/tracked/package%02d/module%03d/file%05d.c",
                       i / 200, i / 20, i);
        (void)close((int)MUST(creat(path, 0644)));
    }
    /* Git reads files again that are as new as its index. */
    shell("cd " WORKSPACE "/tracked; git init -q; sleep 2; git add .; git -c user.name=b -c "
          "user.email=b@example.com -c gc.auto=0 commit -qm all");
}

void workloads_prepare(void)
{
    const int sink = (int)MUST(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));

    server = (struct sockaddr_in){AF_INET, htons(PORT), {htonl(INADDR_LOOPBACK)}, {}};
    (void)MUST(bind(sink, (struct sockaddr *)&server, sizeof(server)));
    shell("mkdir -p " FOLDER " " WORKSPACE "/tracked " WORKSPACE "/agbpf; touch " OPENED " " BENCH
          "/moved-a;"
          "cp build/selftests/bin/tool " WORKSPACE
          "/tool; cp -r Makefile deploy include tools user " WORKSPACE "/agbpf");
    if (is_wanted("make"))
        build(1);
    if (is_wanted("git-status")) {
        make_repository();
        list_changes(1);
    }
    start_site();
    (void)MUST(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, renamer));
    if (MUST(fork()) == 0)
        serve_renames();
}
