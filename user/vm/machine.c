// SPDX-License-Identifier: Apache-2.0
#include "vm/machine.h"

#include "base/links.h"
#include "base/places.h"
#include "base/proc.h"

#include <fcntl.h>
#include <glob.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#define KVM_DEVICE "/dev/kvm"
#define EMULATE_VARIABLE "AGBPF_EMULATE"
#define USUAL_MEMORY_MIB 4096
#define OWN_MEMORY_MIB 1024 /* for the guest's kernel and daemon */
#define MAX_CPUS 8

const char *vm_folder(struct arena *arena, const char *home)
{
    return resolve_path(arena, "", arena_printf(arena, "%s/vm", user_state_folder(arena, home)),
                        NULL);
}

static const char *last_match(struct arena *arena, const char *folder, const char *pattern)
{
    auto_buf struct buf whole = {};
    const char *last = NULL;
    glob_t found;

    for (const char *at = folder; *at; at++)
        buf_printf(&whole, *at == '/' ? "%c" : "\\%c", *at);
    buf_puts(&whole, pattern);
    if (glob(buf_text(&whole), 0, NULL, &found) == 0)
        last = arena_printf(arena, "%s", found.gl_pathv[found.gl_pathc - 1]);
    globfree(&found);
    return last;
}

/* Beside it, as Fedora has them; where an unpacked package has them; or where they are installed.
 */
static const char *modules_of(struct arena *arena, const char *kernel)
{
    const char *folder = folder_of(arena, kernel), *dash = strchr(basename(kernel), '-');
    const char *list =
        last_match(arena, folder, "/modules.dep")
            ?: dash
               ? last_match(arena, arena_printf(arena, "%s/../lib/modules/%s", folder, dash + 1),
                            "/modules.dep")
               : last_match(arena, folder, "/lib/modules/*/modules.dep");

    return list ? resolve_path(arena, "", folder_of(arena, list), NULL) : NULL;
}

static const char *usual_kernel(struct arena *arena, const char *home)
{
    const char *candidates[] = {arena_printf(arena, "%s/kernel/vmlinuz", vm_folder(arena, home)),
                                arena_printf(arena, "/boot/vmlinuz-%s", kernel_release()),
                                arena_printf(arena, "/lib/modules/%s/vmlinuz", kernel_release())};

    for (size_t i = 0; i < COUNT_OF(candidates); i++)
        if (access(candidates[i], R_OK) == 0)
            return candidates[i];
    return NULL;
}

static int find_kernel(struct arena *arena, const char *home, const char *named,
                       struct machine *ret, struct error *error)
{
    const char *kernel = named ?: usual_kernel(arena, home);

    if (!kernel)
        return fail(error, -ENOENT, "this host has no kernel that you may read; " SET_UP_ADVICE);
    if (!(ret->kernel = real_path(arena, kernel)) || access(ret->kernel, R_OK) < 0)
        return fail(error, -EINVAL, "cannot read the kernel %s: %s", kernel, strerror(errno));
    if (!(ret->modules = modules_of(arena, ret->kernel)))
        return fail(error, named ? -EINVAL : -ENOENT,
                    "the modules of %s, with their modules.dep, are neither beside it nor in "
                    "../lib/modules; " SET_UP_ADVICE,
                    kernel);
    ret->release = basename(ret->modules);
    return 0;
}

const char *why_no_kvm(void)
{
    struct stat status;

    if (getenv(EMULATE_VARIABLE))
        return EMULATE_VARIABLE " is set";
    if (access(KVM_DEVICE, R_OK | W_OK) == 0)
        return NULL;
    if (stat(KVM_DEVICE, &status) < 0)
        return "this host has no " KVM_DEVICE;
    return status.st_gid ? "you may not use " KVM_DEVICE "; " ROOT_SET_UP_ADVICE
                         : "only root may use " KVM_DEVICE;
}

int find_machine(struct arena *arena, const char *home, const char *kernel, u64 memory_limit,
                 struct machine *ret, struct error *error)
{
    const char *monitor = search_path(arena, "", getenv("PATH") ?: "/usr/bin", MONITOR_PROGRAM);
    const u64 most_mib = ((u64)get_phys_pages() * getpagesize() >> 20) / 4 * 3,
              wanted_mib = memory_limit ? (memory_limit >> 20) + OWN_MEMORY_MIB : USUAL_MEMORY_MIB;

    if (!monitor)
        return fail(error, -ENOENT, MONITOR_PROGRAM " is not installed; " ROOT_SET_UP_ADVICE);
    /* Emulated CPUs take turns, so one is the quickest. */
    *ret = (struct machine){resolve_path(arena, "", monitor, NULL), .has_kvm = !why_no_kvm(),
                            .cpus = 1, .memory_mib = wanted_mib < most_mib ? wanted_mib : most_mib};
    if (ret->has_kvm)
        ret->cpus = get_nprocs() < MAX_CPUS ? get_nprocs() : MAX_CPUS;
    return find_kernel(arena, home, kernel, ret, error);
}

/* Ubuntu lets anyone make one, but not do anything in it. */
int check_namespaces(struct error *error)
{
    const pid_t child = fork();

    if (child == 0)
        _exit(unshare(CLONE_NEWNS | (geteuid() ? CLONE_NEWUSER : 0)) < 0 ||
              mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0);
    if (child > 0 && wait_for_child(child) == 0)
        return 0;
    return fail(error, -EPERM, "%s",
                geteuid() ? "this host keeps user namespaces from you; " ROOT_SET_UP_ADVICE
                          : "this root lacks CAP_SYS_ADMIN, so use a VM as another user");
}
