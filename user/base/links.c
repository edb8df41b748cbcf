// SPDX-License-Identifier: Apache-2.0
#include "base/links.h"

#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>

#define MAX_LINKS 40 /* as in the kernel */
#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

static void drop_last_name(struct buf *path, size_t root_size)
{
    while (path->size > root_size && path->data[--path->size] != '/') {
    }
}

const char *resolve_path(struct arena *arena, const char *root, const char *path,
                         struct link_filter *filter)
{
    const size_t root_size = strlen(root);
    auto_buf struct buf done = {};
    bool missing = false;
    int links = 0;

    buf_puts(&done, root);
    while (*(path += strspn(path, "/"))) {
        const char *name = EXCHANGE(path, strchrnul(path, '/'));
        const size_t size = path - name;

        if (size <= 2 && name[0] == '.' && name[size - 1] == '.') {
            if (size == 2)
                drop_last_name(&done, root_size);
            missing = false;
            continue;
        }
        buf_putc(&done, '/');
        buf_put(&done, name, size);

        auto_free char *target = missing ? NULL : read_link_at(AT_FDCWD, buf_text(&done));
        missing = missing || (!target && errno == ENOENT);
        if (!target || ++links > MAX_LINKS)
            continue;
        if (filter && !filter->trusts(filter, buf_text(&done) + root_size)) {
            filter->refused = arena_text(arena, &done) + root_size;
            return NULL;
        }
        drop_last_name(&done, root_size);
        if (target[0] == '/')
            done.size = root_size;
        path = arena_printf(arena, "%s%s", target, path);
    }
    return done.size > root_size ? arena_text(arena, &done) + root_size : "/";
}

const char *search_path(struct arena *arena, const char *root, const char *path, const char *name)
{
    for (const char *at = arena_printf(arena, "%s:" SYSTEM_PATH, path); *at; at += *at == ':') {
        const char *folder = EXCHANGE(at, strchrnul(at, ':'));
        const char *file = arena_printf(arena, "%.*s/%s", (int)(at - folder), folder, name);
        /* An absolute link must be followed from ROOT. */
        const char *ours =
            *root ? arena_printf(arena, "%s%s", root, resolve_path(arena, root, file, NULL)) : file;
        struct stat status;

        if (folder[0] == '/' && stat(ours, &status) == 0 && S_ISREG(status.st_mode) &&
            (status.st_mode & 0111))
            return file;
    }
    return NULL;
}

bool is_multi_call(const char *path)
{
    static const char *const names[] = {"busybox",    "toybox", "coreutils", "git",       "xz",
                                        "kmod",       "lvm",    "snap",      "systemctl", "mise",
                                        "volta-shim", "rustup", "ccache",    NULL};

    return find_word(basename(path), names) >= 0;
}

bool is_within(const char *path, const char *folder)
{
    const char *rest = after_prefix(path, folder);

    return rest && (!rest[0] || rest[0] == '/' || !folder[1]);
}

const char *folder_of(struct arena *arena, const char *path)
{
    return arena_copy(arena, path, strrchr(path, '/') - path);
}

int compare_in_tree(const char *one, const char *two)
{
    while (*one && *one == *two) {
        one++;
        two++;
    }
    return (*one == '/' ? 1
            : *one      ? (u8)*one + 1
                        : 0) -
           (*two == '/' ? 1
            : *two      ? (u8)*two + 1
                        : 0);
}

int compare_by_path(const void *one, const void *two)
{
    return compare_in_tree(*(const char *const *)one, *(const char *const *)two);
}

const char *real_path(struct arena *arena, const char *path)
{
    auto_free char *real = realpath(path, NULL);

    return real ? arena_copy(arena, real, strlen(real)) : NULL;
}
