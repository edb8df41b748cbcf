// SPDX-License-Identifier: Apache-2.0
/* The monitor's root. The file server gives the guest all that is beneath SHARES_POINT. */
#include "vm/monitor.h"

#include "base/confine.h"
#include "base/file.h"
#include "base/links.h"
#include "base/text.h"
#include "client/connection.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define PLAIN (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)

strings monitors_files(struct arena *arena, const struct machine *machine)
{
    static const char *const own[] = {"bin", "lib", "share/qemu"};
    const char *prefix = folder_of(arena, folder_of(arena, machine->monitor));
    strings files = {};

    push_texts(arena, &files, TEXTS("/usr", "/lib", "/lib64", "/nix/store", LOADERS_CACHE));
    for (size_t i = 0;
         i < COUNT_OF(own) && *prefix && !is_within(prefix, "/usr") && !is_within(prefix, "/nix");
         i++)
        vec_push(arena, &files, arena_printf(arena, "%s/%s", prefix, own[i]));
    return files;
}

static int unshare_all(void)
{
    const uid_t uid = geteuid();
    const gid_t gid = getegid();
    char users[32], groups[32];
    const int r =
        or_errno(unshare(CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | (uid ? CLONE_NEWUSER : 0)));

    (void)snprintf(users, sizeof(users), "%u %u 1", uid, uid);
    (void)snprintf(groups, sizeof(groups), "%u %u 1", gid, gid);
    return r ?: (!uid ? 0 : write_text_at(AT_FDCWD, "/proc/self/setgroups", "deny")
                    ?: write_text_at(AT_FDCWD, "/proc/self/uid_map", users)
                    ?: write_text_at(AT_FDCWD, "/proc/self/gid_map", groups))
        ?: or_errno(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
}

static int mount_at(const char *source, const char *point, u64 flags)
{
    auto_close int from = open_plainly(source, O_PATH), to = open_plainly(point, O_PATH);
    auto_close int tree =
        from < 0
            ? from
            : or_errno(open_tree(
                  from, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE | AT_EMPTY_PATH));
    struct mount_attr attributes = {.attr_set = flags};

    if (tree < 0 || to < 0)
        return tree < 0 ? tree : to;
    return or_errno(mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes,
                                  sizeof(attributes)))
               ?: or_errno(move_mount(tree, "", to, "",
                                      MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH));
}

/* Into the current folder, if the host has it. */
static int bring(struct arena *arena, const char *source, const char *place, u64 flags)
{
    const char *real = resolve_path(arena, "", source, NULL);
    struct stat status;

    if (stat(real, &status) < 0)
        return 0;

    auto_close int made = open_made_directory(
        S_ISDIR(status.st_mode) ? place + 1 : folder_of(arena, place + 1), 0755);
    (void)mknod(place + 1, S_IFREG | 0644, 0);
    return mount_at(real, place + 1, flags);
}

static int bring_system(struct arena *arena, const struct jail *jail)
{
    const strings files = monitors_files(arena, jail->machine);
    const u64 fixed = PLAIN | MOUNT_ATTR_RDONLY;
    int r = bring(arena, "/proc", "/proc", 0) ?: bring(arena, "/dev/null", "/dev/null", 0)
        ?: bring(arena, "/dev/urandom", "/dev/urandom", 0)
        ?: (jail->machine->has_kvm ? bring(arena, "/dev/kvm", "/dev/kvm", 0) : 0)
        ?: bring(arena, jail->machine->kernel, "/boot/kernel", fixed)
        ?: bring(arena, arena_printf(arena, "%s/" SNAPSHOTS_INITRAMFS, jail->snapshot), "/boot/initramfs", fixed);

    vec_foreach(file, &files)
        r = r ?: bring(arena, *file, *file, fixed);
    return r ?: or_errno(mkdir("." SHARES_POINT, 0755));
}

static int mount_share(const struct jail *jail, const struct share *share)
{
    auto_arena struct arena arena = {};
    const char *point = arena_printf(&arena, "%s%s", "." SHARES_POINT, share->path);

    if (is_mounted_share(share->kind))
        return mount_at(share->source ?: share->path, point,
                        share->kind == SHARE_READ ? PLAIN | MOUNT_ATTR_RDONLY : PLAIN);
    if (!share->covers)
        return 0;
    return mount_at(arena_printf(&arena, "%s%s", jail->frame, share->path), point,
                    share->is_folder ? PLAIN : PLAIN | MOUNT_ATTR_RDONLY);
}

static int mount_shares(const struct jail *jail, struct error *error)
{
    int r = mount_at(jail->frame, "." SHARES_POINT, PLAIN);

    if (r < 0)
        return fail(error, r, "cannot mount %s for the VM: %m", jail->frame);
    vec_foreach(share, &jail->shares->list)
        if ((r = mount_share(jail, share)) < 0)
            return fail(error, r, "cannot mount %s for the VM: %m", share->path);
    return 0;
}

int enter_jail(const struct jail *jail, struct error *error)
{
    auto_connection struct connection daemon = NO_CONNECTION;
    auto_arena struct arena arena = {};
    const char *root = arena_printf(&arena, "%s/" SNAPSHOTS_POINT, jail->snapshot);
    int r = jail->agent ? connect_to(&daemon, CONTROL_SOCKET, error) : 0;

    if (r < 0)
        return r;
    /* Unbindable, so that a share which holds it does not bring it along. */
    r = unshare_all() ?: or_errno(mount("agbpf", root, "tmpfs", MS_NOSUID | MS_NODEV, "mode=755"))
        ?: or_errno(mount(NULL, root, NULL, MS_UNBINDABLE, NULL)) ?: or_errno(chdir(root)) ?: bring_system(&arena, jail);
    if (r < 0)
        return fail(error, r, "cannot confine the monitor: %m");
    if (jail->frame && (r = mount_shares(jail, error)) < 0)
        return r;
    r = or_errno(syscall(SYS_pivot_root, ".", ".")) ?: or_errno(umount2(".", MNT_DETACH)) ?: or_errno(chdir("/"))
        ?: or_errno(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)) ?: keep_only_capabilities(0);
    if (r < 0)
        return fail(error, r, "cannot confine the monitor: %m");
    return jail->agent
               ? ask_daemon(&daemon, json_pack("{ss ss}", "do", "enter", "name", jail->agent), NULL,
                            error)
               : 0;
}
