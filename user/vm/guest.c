// SPDX-License-Identifier: Apache-2.0
/* The first process of the guest. When it ends, the kernel panics and the monitor exits. */
#include "vm/guest.h"

#include "base/file.h"
#include "base/places.h"
#include "base/text.h"
#include "client/connection.h"
#include "vm/mux.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/module.h>
#include <linux/random.h>
#include <net/if.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define PULSE_US 1000000
#define PAUSE_US 20000
#define SEED_BYTES 32
#define DNS_PORT 53

static struct mux mux;
/* For the command that is to come. */
static int stdio[STDIO_STREAMS] = {-EBADF, -EBADF, -EBADF, -EBADF}, master = -EBADF;

static int mount_basics(struct error *error)
{
    static const char *const mounts[][3] = {{"proc", "/proc", NULL},
                                            {"sysfs", "/sys", NULL},
                                            {"cgroup2", "/sys/fs/cgroup", NULL},
                                            {"devtmpfs", "/dev", NULL},
                                            {"devpts", "/dev/pts", "mode=620,ptmxmode=666"},
                                            {"tmpfs", "/dev/shm", NULL}};
    static const char *const links[][2] = {{"/proc/self/fd", "/dev/fd"},
                                           {"fd/0", "/dev/stdin"},
                                           {"fd/1", "/dev/stdout"},
                                           {"fd/2", "/dev/stderr"}};

    for (size_t i = 0; i < COUNT_OF(mounts); i++) {
        (void)mkdir(mounts[i][1], 0755);
        if (mount(mounts[i][0], mounts[i][1], mounts[i][0], MS_NOSUID, mounts[i][2]) < 0)
            return fail(error, negative_errno(), "cannot mount %s: %m", mounts[i][1]);
    }
    for (size_t i = 0; i < COUNT_OF(links); i++)
        (void)!symlink(links[i][0], links[i][1]);
    return 0;
}

static int load_modules(struct error *error)
{
    auto_buf struct buf list = {};
    int r = read_file_at(AT_FDCWD, MODULES_FILE, 1 << 20, &list);

    for (char *rest = (char *)buf_text(&list), *path; r == 0 && *(path = strsep(&rest, "\n"));) {
        auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);

        if (syscall(SYS_finit_module, fd, "",
                    ends_with(path, ".ko") ? 0 : MODULE_INIT_COMPRESSED_FILE) < 0)
            r = fail(error, negative_errno(), "cannot load the module %s: %m", path + 1);
        (void)unlink(path);
    }
    return r;
}

static int start_resolver(struct error *error)
{
    auto_close int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    const struct sockaddr_in address = {
        AF_INET, htons(DNS_PORT), {inet_addr(RESOLVER_ADDRESS)}, {}};
    pid_t child = 0;

    if (ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP}) < 0 ||
        bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 || (child = fork()) < 0)
        return fail(error, negative_errno(), "cannot start a resolver: %m");
    if (child == 0)
        serve_lookups(fd);
    return 0;
}

/* One that fails has said why, on the console. */
static int start_daemon(struct error *error)
{
    auto_connection struct connection connection = NO_CONNECTION;
    const pid_t child = fork();

    if (child == 0)
        _exit(
            execle("/proc/self/exe", "agbpf", "daemon", NULL, (char *[]){VM_VARIABLE "=1", NULL}));
    while (child > 0 && waitpid(child, NULL, WNOHANG) == 0) {
        if (connect_to(&connection, CONTROL_SOCKET, error) == 0)
            return ask_daemon(&connection, json_pack("{ss}", "do", "status"), NULL, error);
        (void)usleep(10 * PAUSE_US);
    }
    return fail(error, -ECHILD, "the daemon did not start");
}

/* Between the snapshot and its first use there is nobody at the other end. */
static int await_host(struct error *error)
{
    glob_t ports;

    if (glob("/dev/vport*", 0, NULL, &ports) != 0)
        return fail(error, -ENODEV, "the kernel has found no virtio serial port");

    auto_close int fd = open(ports.gl_pathv[0], O_RDWR | O_CLOEXEC);
    struct pollfd port = {fd, POLLIN, 0};
    globfree(&ports);
    if (write_all(fd, &(char){GUEST_IS_READY}, 1) < 0)
        return fail(error, negative_errno(), "cannot write to the host: %m");
    while (poll(&port, 1, -1) < 0 || !(port.revents & POLLIN))
        (void)usleep(PAUSE_US);
    return TAKE_FD(fd);
}

/* Every run starts from the same memory. */
static int take_start(const json_t *purpose)
{
    const u64 now = json_count(purpose, "time");
    const char *name = json_text(purpose, "host");
    auto_close int random = open("/dev/random", O_RDWR | O_CLOEXEC);
    struct {
        int bits, size;
        u8 bytes[SEED_BYTES];
    } seed = {8 * SEED_BYTES, SEED_BYTES, {}};

    return parse_hex(json_text(purpose, "seed"), seed.bytes, SEED_BYTES)
        ?: or_errno(ioctl(random, RNDADDENTROPY, &seed)) ?: or_errno(ioctl(random, RNDRESEEDCRNG))
        ?: or_errno(clock_settime(CLOCK_REALTIME, &(struct timespec){(time_t)(now / NSEC_PER_SEC), (long)(now % NSEC_PER_SEC)}))
        ?: or_errno(sethostname(name, strlen(name)));
}

static int open_terminal(void)
{
    master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    (void)unlockpt(master);
    stdio[TERMINAL_STREAM] = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    return fcntl(master, F_DUPFD_CLOEXEC, 0);
}

/* A pipe, since a socket cannot be opened again as /dev/stdout. */
static int open_stdio(u64 number)
{
    int ends[2];

    if (number >= TERMINAL_STREAM)
        return open_terminal();
    if (pipe2(ends, O_CLOEXEC) < 0)
        return negative_errno();
    stdio[number] = ends[number != STDIN_FILENO];
    return ends[number == STDIN_FILENO];
}

static int start_command(void)
{
    auto_close int ours = -EBADF, theirs = -EBADF;

    if (open_pair(&ours, &theirs) < 0)
        return negative_errno();
    if (fork() == 0)
        lead_command(theirs, stdio, master);
    for (size_t i = 0; i < COUNT_OF(stdio); i++)
        close_fd(&stdio[i]);
    close_fd(&master);
    return TAKE_FD(ours);
}

static int reach_daemon(const char *name)
{
    auto_connection struct connection connection = NO_CONNECTION;

    return connect_to(&connection, name, &(struct error){}) ?: TAKE_FD(connection.fd);
}

static void on_open(u32 id, const json_t *purpose)
{
    const char *kind = json_text(purpose, "kind");

    if (streq(kind, "panic"))
        _exit(EXIT_UNABLE);
    if (streq(kind, "start") && take_start(purpose) < 0)
        mux.problem = "gave a time or a seed that the kernel refused";
    mux_attach(&mux, id,
               streq(kind, "daemon")    ? reach_daemon(json_text(purpose, "socket"))
               : streq(kind, "stdio")   ? open_stdio(json_count(purpose, "number"))
               : streq(kind, "command") ? start_command()
                                        : -EBADF,
               NULL, NULL);
}

static int on_outlet(sd_event_source *source, int fd, uint32_t events, void *data)
{
    int given[3] = {-EBADF, -EBADF, -EBADF};
    char text[MAX_FRAME_BYTES];
    const ssize_t size = receive_with_stdio(fd, text, sizeof(text), given);

    if (size > 0)
        (void)mux_open(&mux, json_loadb(text, size, 0, NULL), given[0]);
    return 0;
}

static int on_tick(sd_event_source *source, uint64_t now, void *data)
{
    mux_pulse(&mux);
    (void)sd_event_source_set_time_relative(source, PULSE_US);
    return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
}

static int serve(int channel, struct error *error)
{
    const struct sockaddr_un address = {AF_UNIX, OUTLET_SOCKET};
    auto_close int outlet = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    int r = sd_event_new(&mux.loop);

    (void)signal(SIGCHLD, SIG_IGN);
    (void)signal(SIGPIPE, SIG_IGN);
    mux.on_open = on_open;
    if (r < 0 || (r = mux_start(&mux, channel)) < 0 ||
        (r = or_errno(bind(outlet, (const struct sockaddr *)&address, sizeof(address)))) < 0 ||
        (r = sd_event_add_io(mux.loop, NULL, outlet, EPOLLIN, on_outlet, NULL)) < 0 ||
        (r = sd_event_add_time_relative(mux.loop, NULL, CLOCK_MONOTONIC, 0, 0, on_tick, NULL)) < 0)
        return fail(error, r, "cannot wait for the host: %m");
    while (!mux.problem && sd_event_run(mux.loop, UINT64_MAX) >= 0)
        mux_flush(&mux);
    return fail(error, -EIO, "the host %s", mux.problem ?: "cannot be waited for");
}

static int run_guest(void)
{
    const struct rlimit files = {4 * MAX_STREAMS, 1 << 20};
    struct error error = {"only a VM's kernel starts this"};
    int r = getpid() != 1 ? -EPERM : mount_basics(&error) ?: load_modules(&error)
        ?: start_resolver(&error) ?: start_daemon(&error) ?: await_host(&error);

    if (r >= 0 && setrlimit(RLIMIT_NOFILE, &files) == 0)
        (void)serve(r, &error);
    say("%s", error.text);
    return EXIT_UNABLE;
}

const struct job guest_job = {GUEST_VERB, .run = run_guest, .rights = MAY_DO_ANYTHING,
                              .outlives_daemon = true};
