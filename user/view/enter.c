// SPDX-License-Identifier: Apache-2.0
#include "view/view.h"

#include "base/confine.h"
#include "base/file.h"
#include "base/mounts.h"
#include "base/text.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/fsuid.h>
#include <sys/mount.h>

struct entering {
    struct arena *arena;
    uid_t uid;
    bool is_root;
};

/* Makes what is missing, the last name as a file unless it is to be a FOLDER. An earlier agent may
 * have left a symlink on the way, so none is followed. */
static int open_made(struct arena *arena, const char *path, bool folder)
{
    auto_close int at = or_errno(open("/", O_PATH | O_CLOEXEC));

    for (char *rest = arena_printf(arena, "%s", path + 1), *name;
         at >= 0 && (name = strsep(&rest, "/"));) {
        const bool is_folder = rest || folder;
        auto_close int parent = at;

        (void)(is_folder ? mkdirat(parent, name, 0755) : mknodat(parent, name, S_IFREG | 0600, 0));
        at = or_errno(
            openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC | (is_folder ? O_DIRECTORY : 0)));
    }
    return TAKE_FD(at);
}

/* Bubblewrap remounts by name whatever lacks these flags, and that fails for a link. */
static u64 attributes_of(enum view_kind kind)
{
    if (kind == VIEW_LINK)
        return MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV;
    return kind == VIEW_GIVE ? MOUNT_ATTR_RDONLY : 0;
}

static int clone_tree(const struct view_entry *entry)
{
    auto_close int tree =
        open_tree(AT_FDCWD, entry->source,
                  OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE | AT_SYMLINK_NOFOLLOW);
    struct mount_attr attributes = {.attr_set = attributes_of(entry->kind)};

    if (tree < 0 || mount_setattr(tree, "", AT_EMPTY_PATH, &attributes, sizeof(attributes)) < 0)
        return negative_errno();
    return TAKE_FD(tree);
}

/* The options of mount() or fsconfig() are text, in which a path's commas and colons would count.
 */
static int set_folder(struct arena *arena, int context, const char *key, int folder)
{
    return folder < 0 ? folder
                      : or_errno(fsconfig(context, FSCONFIG_SET_STRING, key,
                                          arena_printf(arena, "/proc/self/fd/%d", folder), 0));
}

static int open_beneath(int folder, const char *name, mode_t mode)
{
    if (folder < 0)
        return folder;
    if (mkdirat(folder, name, mode) < 0 && errno != EEXIST)
        return negative_errno();
    return or_errno(openat(folder, name, O_PATH | O_NOFOLLOW | O_DIRECTORY | O_CLOEXEC));
}

static int make_overlay(const struct entering *entering, const char *path, int store)
{
    struct arena *arena = entering->arena;
    auto_close int lower = or_errno(open(path, O_PATH | O_NOFOLLOW | O_DIRECTORY | O_CLOEXEC));
    auto_close int upper = open_beneath(store, "changes", 0700);
    auto_close int work = open_beneath(store, entering->is_root ? "work-root" : "work", 0700);
    auto_close int context = or_errno(fsopen("overlay", FSOPEN_CLOEXEC));
    int r = context < 0 ? context : set_folder(arena, context, "lowerdir", lower) ?: set_folder(arena, context, "upperdir", upper)
                ?: set_folder(arena, context, "workdir", work) ?: or_errno(fsconfig(context, FSCONFIG_SET_FLAG, "userxattr", NULL, 0));

    /* An overlay works with its maker's capabilities, and needs those that another fsuid lacks. */
    if (entering->is_root)
        (void)setfsuid(0);
    r = r ?: or_errno(fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0));
    (void)setfsuid(entering->uid);
    return r ?: or_errno(fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV));
}

/* NFS, ecryptfs and another overlay cannot hold an overlay's changes. Memory then does, for this
 * run. */
static int make_layer(const struct entering *entering, const struct view_entry *entry)
{
    auto_close int store = open_made(entering->arena, entry->source, true);
    const int tree = make_overlay(entering, entry->path, store);

    if (tree != -EINVAL || mount("agbpf", arena_printf(entering->arena, "/proc/self/fd/%d", store),
                                 "tmpfs", MS_NOSUID | MS_NODEV, "mode=700") < 0)
        return tree;

    auto_close int memory = open_made(entering->arena, entry->source, true);
    return make_overlay(entering, entry->path, memory);
}

static int put_in_place(const struct entering *entering, const struct view_entry *entry, int tree)
{
    struct stat status;
    auto_close int target = or_errno(fstat(tree, &status))
                                ?: open_made(entering->arena, entry->path, S_ISDIR(status.st_mode));

    return target < 0 ? target
                      : or_errno(move_mount(tree, "", target, "",
                                            MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH));
}

/* Every tree is taken before any is put in place, since one may hide another's source. */
static int mount_all(const struct entering *entering, const struct private_view *view,
                     struct error *error)
{
    int *trees = arena_new(entering->arena, int, view->entries.count), r = 0;
    const struct view_entry *entry = NULL;

    for (size_t i = 0; r >= 0 && i < view->entries.count; i++) {
        entry = &view->entries.items[i];
        r = trees[i] = entry->kind == VIEW_LAYER ? make_layer(entering, entry) : clone_tree(entry);
    }
    for (size_t i = 0; r >= 0 && i < view->entries.count; i++)
        r = put_in_place(entering, entry = &view->entries.items[i], trees[i]);
    return r < 0 ? fail(error, r, "cannot give the agent its own %s, from %s: %m", entry->path,
                        entry->source)
                 : 0;
}

/* Whoever is not root needs a user namespace to mount in. */
int view_unshare(const struct private_view *view, struct error *error)
{
    const uid_t uid = geteuid();
    char map[32];
    int r = view->entries.count ? or_errno(unshare(CLONE_NEWNS | (uid ? CLONE_NEWUSER : 0))) : 0;

    if (!view->entries.count)
        return 0;
    (void)snprintf(map, sizeof(map), "%u %u 1", uid, uid);
    if (r == 0 && uid)
        r = write_text_at(AT_FDCWD, "/proc/self/setgroups", "deny")
                ?: write_text_at(AT_FDCWD, "/proc/self/uid_map", map);
    r = r ?: or_errno(mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL));
    if (r < 0)
        return fail(error, r, "cannot make the namespace for the agent's private %s: %m; %s",
                    view->entries.items[0].path,
                    uid ? "this host keeps user namespaces from you, so use sudo"
                        : "that needs CAP_SYS_ADMIN");
    return uid != 0;
}

int view_enter(const struct private_view *view, uid_t uid, struct error *error)
{
    auto_arena struct arena arena = {};
    const struct entering entering = {&arena, uid, geteuid() == 0};
    auto_free char *here = getcwd(NULL, 0);

    if (!view->entries.count)
        return 0;
    (void)setfsuid(uid);

    const int r = mount_all(&entering, view, error);
    (void)setfsuid(geteuid());
    /* They were for mounting alone, and this process is about to join an agent. */
    if (r == 0 && !entering.is_root && keep_only_capabilities(0) < 0)
        return fail(error, negative_errno(), "cannot give up the namespace's capabilities: %m");
    /* The folder that we are in may lie under a new mount, where it would show all around it. */
    if (r == 0 && chdir(here ?: "/") < 0)
        return fail(error, negative_errno(), "cannot go back to %s: %m", here);
    return r;
}

const char *view_lost_path(const struct private_view *view, pid_t pid)
{
    auto_arena struct arena arena = {};
    const mount_table mounts = read_mounts(&arena, arena_printf(&arena, "/proc/%d/root", pid));

    vec_foreach(entry, &view->entries) {
        bool is_kept = !mounts.count || (entry->kind != VIEW_BIND && entry->kind != VIEW_LAYER);

        vec_foreach(mount, &mounts)
            is_kept |= streq(mount->point, entry->path);
        if (!is_kept)
            return entry->path;
    }
    return NULL;
}
