// SPDX-License-Identifier: Apache-2.0
#include "vm/monitor.h"

#include "base/file.h"
#include "base/proc.h"
#include "base/socket.h"
#include "base/text.h"
#include "vm/protocol.h"

#include <sys/socket.h>
#include <sys/wait.h>

#define KEPT_CONSOLE_BYTES 32768
#define EXIT_PATIENCE_MS 1000

/* In the monitor. Its own complaints go to the console too. */
enum {
    CONSOLE_FD = STDERR_FILENO + 1,
    CHANNEL_FD,
    CONTROL_FD,
    STATE_FD,
    MONITORS_FDS
};

#ifdef __aarch64__
#define BOARD "virt,gic-version=max"
#define SERIAL_PORT "ttyAMA0"

/* The full model's pointer authentication would take most of the time. */
static const char *emulated_cpu(const struct machine *machine)
{
    return "neoverse-n1";
}
#else
/* The "microvm" board has no timer to set the clock by without KVM, and a boot then often hangs. */
#define BOARD "q35,sata=off,smbus=off,usb=off,vmport=off"
#define SERIAL_PORT "ttyS0"

/* QEMU runs "rep movsb" a byte at a time. Before 8.0 its cmpxchg16b can spoil the flags, which now
 * and then crashes the slab allocator; but from Linux 6.19 BPF's storage needs that instruction. */
static const char *emulated_cpu(const struct machine *machine)
{
    return strverscmp(machine->release, "6.19") < 0 ? "max,-la57,-erms,-fsrm,-cx16"
                                                    : "max,-la57,-erms,-fsrm";
}
#endif

#define SHARE(tag)                                                                       \
    " -fsdev local,id=" tag ",path=" SHARES_POINT ",security_model=none,multidevs=remap" \
    " -device virtio-9p-pci,fsdev=" tag ",mount_tag=" tag

/* Emulation is too slow to give an attack on the CPU's guesses anything, and QEMU would translate a
 * program again at each new address. */
static char **arguments_for(struct arena *arena, const struct machine *machine, bool has_state)
{
    const char *words = arena_printf(
        arena,
        MONITOR_PROGRAM
        " -nodefaults -no-user-config -no-reboot -display none -nic none -machine " BOARD
        " -accel %s -cpu %s -smp %u -m %llu -kernel /boot/kernel -initrd /boot/initramfs"
        " -sandbox on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny"
        " -chardev socket,id=console,fd=%d -serial chardev:console -chardev socket,id=channel,fd=%d"
        " -device virtio-serial-pci,max_ports=2 -device virtserialport,chardev=channel" SHARE(
            CACHED_TAG) SHARE(LIVE_TAG) " %s%d -append",
        machine->has_kvm ? "kvm" : "tcg,thread=single",
        machine->has_kvm ? "host" : emulated_cpu(machine), machine->cpus, machine->memory_mib,
        CONSOLE_FD, CHANNEL_FD,
        has_state ? "-incoming fd:"
                  : "-mon chardev=control,mode=control -chardev socket,id=control,fd=",
        has_state ? STATE_FD : CONTROL_FD);
    strings argv = split_text(arena, words, " ");

    vec_push(arena, &argv,
             arena_printf(arena,
                          "console=" SERIAL_PORT " quiet panic=-1 oops=panic cryptomgr.notests "
                          "lsm=landlock,yama,bpf %s rdinit=/agbpf -- " GUEST_VERB,
                          machine->has_kvm ? "" : "mitigations=off init_on_alloc=0 norandmaps"));
    vec_push(arena, &argv, NULL);
    return (char **)argv.items;
}

static _Noreturn void become_monitor(const struct jail *jail, const int *given, pid_t parent)
{
    struct arena arena = {};
    const sigset_t none = SIGNAL_SET(0);
    struct error error;

    place_descriptors(given, MONITORS_FDS);
    (void)sigprocmask(SIG_SETMASK, &none, NULL);
    if (enter_jail(jail, &error) == 0 && die_with_parent(parent) == 0) {
        (void)execve(jail->machine->monitor,
                     arguments_for(&arena, jail->machine, given[STATE_FD] >= 0), (char *[]){NULL});
        error_format(&error, -errno, "cannot run %s: %m", jail->machine->monitor);
    }
    say("%s", error.text);
    _exit(EXIT_UNABLE);
}

int monitor_start(struct monitor *monitor, const struct jail *jail, int state, struct error *error)
{
    int *const ours[] = {&monitor->console, &monitor->channel, &monitor->control};
    int given[MONITORS_FDS] = {-EBADF, -EBADF, -EBADF, -EBADF, -EBADF, -EBADF, state}, r = 0;
    const pid_t parent = getpid();

    for (size_t i = 0; r == 0 && i < COUNT_OF(ours); i++)
        r = open_pair(ours[i], &given[CONSOLE_FD + i]);
    given[STDOUT_FILENO] = given[STDERR_FILENO] = given[CONSOLE_FD];
    if (r == 0 && (r = monitor->pid = or_errno(fork())) == 0)
        become_monitor(jail, given, parent);
    for (int fd = CONSOLE_FD; fd < STATE_FD; fd++)
        close_fd(&given[fd]);
    return r < 0 ? fail(error, r, "cannot start " MONITOR_PROGRAM ": %m") : 0;
}

bool monitor_listen(struct monitor *monitor)
{
    char bytes[4096];
    const ssize_t size = recv(monitor->console, bytes, sizeof(bytes), MSG_DONTWAIT);

    for (ssize_t i = 0; i < size; i++)
        buf_putc(&monitor->said, bytes[i] == '\r' || !bytes[i] ? '\n' : bytes[i]);
    if (monitor->said.size > 2 * (size_t)KEPT_CONSOLE_BYTES)
        buf_drop(&monitor->said, KEPT_CONSOLE_BYTES);
    return size > 0 || (size < 0 && errno == EAGAIN);
}

/* The first of these is the likeliest cause: a guest's first process that gives up brings a panic.
 */
static const char *cause_in(struct arena *arena, const char *said)
{
    static const char *const marks[] = {"agbpf: ", MONITOR_PROGRAM ": ", "Kernel panic", "qemu"};

    for (size_t i = 0; i < COUNT_OF(marks); i++)
        for (const char *at = said; (at = strstr(at, marks[i])); at++)
            if (!after_prefix(at + strlen(marks[i]), "warning"))
                return arena_copy(arena, at + (i ? 0 : strlen(marks[i])),
                                  strcspn(at + (i ? 0 : strlen(marks[i])), "\n"));
    return NULL;
}

const char *monitor_end(struct monitor *monitor, struct arena *arena)
{
    auto_close int pidfd = monitor->pid > 0 ? open_pidfd(monitor->pid) : -ESRCH;

    if (pidfd < 0)
        return "it did not start";

    const bool has_exited = await_input(pidfd, EXIT_PATIENCE_MS);
    (void)signal_pidfd(pidfd, SIGKILL);

    const int status = wait_for_child(EXCHANGE(monitor->pid, 0));
    while (await_input(monitor->console, 0) && monitor_listen(monitor)) {
    }
    if (has_exited && WIFSIGNALED(status))
        return arena_printf(arena, "its monitor was killed (%s)", strsignal(WTERMSIG(status)));
    return cause_in(arena, buf_text(&monitor->said))
               ?: has_exited ? "its kernel stopped, and did not say why"
                             : NULL;
}

void monitor_done(struct monitor *monitor)
{
    kill_child(monitor->pid);
    close_fd(&monitor->channel);
    close_fd(&monitor->console);
    close_fd(&monitor->control);
    buf_done(&monitor->said);
    *monitor = (struct monitor)NO_MONITOR;
}
