// SPDX-License-Identifier: Apache-2.0
#include "daemon/pods/boot.h"

#include "base/file.h"
#include "base/places.h"
#include "base/proc.h"
#include "daemon/core/core.h"
#include "daemon/pods/cluster.h"
#include "kernel/pins.h"

#include <fcntl.h>
#include <libgen.h>
#include <link.h>
#include <linux/openat2.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

#define UNITS "/etc/systemd/system"
#define UNIT "agbpf-gate.service"
#define WANTED UNITS "/sysinit.target.wants"
#define PROGRAM "/usr/bin/agbpf"
#define COPY "boot"
#define NEXT_COPY "boot.new"
#define MAX_COPIED_BYTES (256U << 20)

/* A host path in the pod's spec would keep it from starting where the node has no such folder. */
int open_node_folder(const char *path, bool make)
{
    struct open_how how = {.flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    auto_close int root = or_errno(open("/proc/1/root", O_PATH | O_CLOEXEC));
    auto_free char *above = strdup(path), *name = strdup(path);
    int r = root;

    /* EAGAIN is for a rename or a mount anywhere meanwhile. */
    while (root >= 0 &&
           (r = or_errno((int)syscall(SYS_openat2, root, path, &how, sizeof(how)))) == -EAGAIN) {
    }
    if (r != -ENOENT || !make || root < 0 || !above || !name || path[0] != '/')
        return r;

    auto_close int parent = open_node_folder(dirname(above), true);
    if (parent < 0 || (mkdirat(parent, basename(name), 0755) < 0 && errno != EEXIST))
        return parent < 0 ? parent : negative_errno();
    return open_node_folder(path, false);
}

static void remove_copy(const char *name)
{
    auto_buf struct buf path = {};

    buf_printf(&path, "%s/%s", place(PLACE_STATE), name);
    remove_tree(buf_text(&path));
}

/* With ONLY_COMPARE, returns whether the copy differs. */
static int copy_file(const char *source, const char *copy, const char *path, bool only_compare)
{
    auto_buf struct buf bytes = {}, present = {}, target = {};
    const int r = read_file_at(AT_FDCWD, source, MAX_COPIED_BYTES, &bytes);

    buf_printf(&target, "%s/%s%s", place(PLACE_STATE), copy, path);
    if (r < 0 || target.failed)
        return r ?: -ENOMEM;
    if (only_compare)
        return read_file_at(AT_FDCWD, buf_text(&target), bytes.size, &present) < 0 ||
               present.size != bytes.size || memcmp(present.data, bytes.data, bytes.size) != 0;

    const char *name = strrchr(path, '/') + 1;
    auto_close int folder = open_made_directory(dirname((char *)buf_text(&target)), 0755);
    return folder < 0 ? folder
                      : replace_file_at(folder, name, bytes.data, bytes.size, true)
                            ?: or_errno(fchmodat(folder, name, 0755, 0));
}

/* The program itself has no name here, and the vDSO has no path. */
static int copy_object(struct dl_phdr_info *object, size_t size, void *only_compare)
{
    const char *path = *object->dlpi_name ? object->dlpi_name : PROGRAM;

    if (path[0] != '/')
        return 0;
    return copy_file(*object->dlpi_name ? path : "/proc/self/exe", only_compare ? COPY : NEXT_COPY,
                     path, only_compare);
}

/* A power cut leaves one whole copy or the other. */
static int keep_copy(void)
{
    auto_close int state = open_made_directory(place(PLACE_STATE), 0755);
    int r = state < 0 ? state : dl_iterate_phdr(copy_object, &state);

    if (r <= 0)
        return r;
    remove_copy(NEXT_COPY);
    (void)mkdirat(state, COPY, 0755);
    r = dl_iterate_phdr(copy_object, NULL)
            ?: or_errno(renameat2(state, NEXT_COPY, state, COPY, RENAME_EXCHANGE))
                   ?: or_errno(fsync(state));
    remove_copy(NEXT_COPY);
    return r;
}

/* To systemd, these need neither quotes nor escapes. */
static bool is_plain(const char *word)
{
    return !word[strspn(word, AGENT_NAME_CHARACTERS "/")];
}

/* The kubelet is not made to need it: if it fails, only a new daemon's pod can mend that. */
static int write_unit(void)
{
    const char *state = place(PLACE_STATE), *log = place(PLACE_LOG), *pins = place(PLACE_PINS);
    const char *pod_logs = pod_logs_folder(), *node = node_name();
    auto_buf struct buf text = {};

    if (!is_plain(state) || !is_plain(log) || !is_plain(pins) || !is_plain(pod_logs) ||
        !is_plain(node))
        return -EINVAL;
    buf_printf(&text,
               "# agbpf's pod wrote this, and its uninstall removes it.\n"
               "[Unit]\n"
               "Description=agbpf's pod gate, until its own pod has started\n"
               "DefaultDependencies=no\n"
               "RequiresMountsFor=%s %s %s\n"
               "After=local-fs.target\n"
               "Before=sysinit.target\n"
               "ConditionPathExists=%s/" COPY PROGRAM "\n"
               "ConditionPathExists=!%s/" MAP_PREFIX "control\n",
               state, log, pod_logs, state, pins);
    buf_printf(&text,
               "[Service]\n"
               "Type=oneshot\n"
               "RemainAfterExit=yes\n"
               "TimeoutStartSec=5min\n"
               "RootDirectory=%s/" COPY "\n"
               "BindPaths=/dev /proc /sys %s %s\n"
               "Environment=" BOOT_VARIABLE "=1 AGBPF_NODE=%s AGBPF_POD_LOGS=%s\n"
               "Environment=AGBPF_STATE_DIR=%s AGBPF_LOG_DIR=%s AGBPF_PIN_DIR=%s\n"
               "ExecStart=" PROGRAM " daemon --kubernetes\n",
               state, state, log, node, pod_logs, state, log, pins);

    auto_close int units = open_node_folder(UNITS, true), wanted = open_node_folder(WANTED, true);
    const int r = units < 0    ? units
                  : wanted < 0 ? wanted
                               : buf_result(&text)
                                     ?: replace_public_file_at(units, UNIT, text.data, text.size);
    if (r == 0 && symlinkat(UNITS "/" UNIT, wanted, UNIT) < 0 && errno != EEXIST)
        return negative_errno();
    return r ?: or_errno(fsync(wanted));
}

static int install(struct error *error)
{
    auto_close int systemd = open_node_folder("/run/systemd/system", false);
    struct statvfs state;
    int r;

    if (systemd < 0)
        return fail(error, systemd, "it does not run systemd");
    if (statvfs(place(PLACE_STATE), &state) == 0 && (state.f_flag & ST_NOEXEC))
        return fail(error, -EACCES, "%s is mounted noexec", place(PLACE_STATE));
    if ((r = keep_copy()) < 0)
        return fail(error, r, "agbpf cannot be copied to %s/" COPY " (%m)", place(PLACE_STATE));
    if ((r = write_unit()) < 0)
        return fail(error, r, "its " UNITS "/" UNIT " cannot be written (%m)");
    if (cluster->policies && !core.kernel.adopted)
        return fail(error, -EIO,
                    "the gate was not there when this daemon started; see \"journalctl -u " UNIT
                    "\" on it");
    return 0;
}

void boot_install(struct error *opening)
{
    struct error cause;

    if (install(&cause) < 0)
        error_format(opening, 0,
                     "after a reboot of this node, pods that start before the daemon run "
                     "unguarded, since %s",
                     cause.text);
}

void boot_remove(void)
{
    auto_close int units = open_node_folder(UNITS, false), wanted = open_node_folder(WANTED, false);

    (void)unlinkat(wanted, UNIT, 0);
    (void)unlinkat(units, UNIT, 0);
    remove_copy(COPY);
    remove_copy(NEXT_COPY);
}

const char *pod_logs_folder(void)
{
    return getenv("AGBPF_POD_LOGS") ?: "/var/log/pods";
}
