// SPDX-License-Identifier: Apache-2.0
/* The command's root in the guest. The daemon keeps the initramfs as its own. */
#include "vm/guest.h"

#include "base/file.h"
#include "base/links.h"
#include "base/places.h"
#include "base/text.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#define ROOT "/" CACHED_TAG
#define MAX_MOUNTS_BYTES (256U << 20)
#define SHARE_OPTIONS "trans=virtio,version=9p2000.L,msize=512000,cache="

static int mount_share(const char *tag, const char *point, const char *options)
{
    (void)mkdir(point, 0755);
    return or_errno(mount(tag, point, "9p", MS_NOSUID | MS_NODEV, options));
}

static void make_point(struct arena *arena, const char *path, bool is_folder)
{
    auto_close int made = open_made_directory(is_folder ? path : folder_of(arena, path), 0755);

    if (!is_folder)
        (void)mknod(path, S_IFREG | 0644, 0);
}

static int bind_at(struct arena *arena, const char *source, const char *point)
{
    struct stat status;

    if (stat(source, &status) < 0)
        return negative_errno();
    if (access(point, F_OK) < 0)
        make_point(arena, point, S_ISDIR(status.st_mode));
    return or_errno(mount(source, point, NULL, MS_BIND | MS_REC, NULL));
}

static int put_over(struct arena *arena, const json_t *entry)
{
    const char *path = from_lossless(arena, json_text(entry, "path")),
               *point = arena_printf(arena, ROOT "%s", path);

    if (json_flag(entry, "live"))
        return bind_at(arena, arena_printf(arena, "/" LIVE_TAG "%s", path), point);
    if (json_flag(entry, "memory"))
        return or_errno(mount("tmpfs", point, "tmpfs", MS_NOSUID | MS_NODEV,
                              streq(path, "/run") ? "mode=755" : "mode=1777"));
    make_point(arena, folder_of(arena, point), true);
    return or_errno(symlink(from_lossless(arena, json_text(entry, "link")), point));
}

static int put_listed(struct arena *arena, struct error *error)
{
    json_auto_t *list = NULL;
    int r = read_json_at(AT_FDCWD, ROOT MOUNTS_FILE, MAX_MOUNTS_BYTES, 0, &list);

    if (r < 0)
        return fail(error, r, "the VM cannot read its list of shares: %m");
    json_foreach_item(entry, list)
        if ((r = put_over(arena, entry)) < 0)
            return fail(error, r, "the VM cannot mount %s: %m", json_text(entry, "path"));
    return 0;
}

/* The host adds its own search suffixes. With no such file, this resolver is the default. */
static void name_resolver(struct arena *arena)
{
    static const char text[] = "nameserver " RESOLVER_ADDRESS "\n";
    auto_close int run = open_directory("/run");

    if (replace_file_at(run, "resolv.conf", text, strlen(text), false) == 0 &&
        fchmodat(run, "resolv.conf", 0644, 0) == 0)
        (void)bind_at(arena, "/run/resolv.conf", resolve_path(arena, "", "/etc/resolv.conf", NULL));
}

int enter_shares(struct error *error)
{
    const char *const own[] = {"/proc", "/sys", "/dev", place(PLACE_RUN)};
    auto_arena struct arena arena = {};
    int r = or_errno(unshare(CLONE_NEWNS)) ?: mount_share(CACHED_TAG, ROOT, SHARE_OPTIONS "loose")
                ?: mount_share(LIVE_TAG, "/" LIVE_TAG, SHARE_OPTIONS "mmap");

    if (r < 0)
        return fail(error, r, "the VM cannot mount the host's files: %m");
    if ((r = put_listed(&arena, error)) < 0)
        return r;
    for (size_t i = 0; r == 0 && i < COUNT_OF(own); i++)
        r = bind_at(&arena, own[i], arena_printf(&arena, ROOT "%s", own[i]));
    if (r < 0 || chdir(ROOT) < 0 || mount(".", "/", NULL, MS_MOVE, NULL) < 0 || chroot(".") < 0)
        return fail(error, r ?: negative_errno(), "the VM cannot change its root: %m");
    name_resolver(&arena);
    return 0;
}
