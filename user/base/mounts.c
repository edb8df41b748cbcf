// SPDX-License-Identifier: Apache-2.0
#include "base/mounts.h"

#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>

#define MAX_TABLE_TEXT (256U << 20)

/* The kernel writes a blank or a backslash as three octal digits after a backslash. The root comes
 * out as "", so that paths can be joined. */
static const char *take_path(char **line)
{
    char *path = strsep(line, " "), *end = path;

    for (const char *at = path; at && *at; at += *at == '\\' ? 4 : 1)
        *end++ = (char)(*at == '\\' ? (at[1] & 7) << 6 | (at[2] & 7) << 3 | (at[3] & 7) : *at);
    if (path)
        path[end - path > 1 ? end - path : 0] = '\0';
    return path;
}

mount_table read_mounts(struct arena *arena, const char *root)
{
    const char *file =
        !root[0] ? "/proc/self/mountinfo"
                 : arena_printf(arena, "%.*s/mountinfo", (int)(strrchr(root, '/') - root), root);
    auto_buf struct buf text = {};
    mount_table table = {};

    (void)read_file_at(AT_FDCWD, file, MAX_TABLE_TEXT, &text);
    for (char *rest = arena_text(arena, &text), *line; (line = strsep(&rest, "\n"));) {
        struct mount_entry entry;

        (void)strsep(&line, " ");
        (void)strsep(&line, " ");
        entry.device = strsep(&line, " ");
        entry.root = take_path(&line);
        entry.point = take_path(&line);
        line = strstr(line ?: "", " - ");
        line = line ? line + strlen(" - ") : NULL;
        entry.type = strsep(&line, " ") ?: "";
        if (entry.point)
            vec_push(arena, &table, entry);
    }
    return table;
}

/* What follows FOLDER in PATH, or NULL if that lies elsewhere. */
static const char *beneath(const char *path, const char *folder)
{
    const char *rest = after_prefix(path, folder);

    return rest && (!rest[0] || rest[0] == '/') ? rest : NULL;
}

/* Of two at one point, the later covers the earlier. */
const struct mount_entry *mount_of(const mount_table *table, const char *path)
{
    const struct mount_entry *found = NULL;

    vec_foreach(entry, table)
        if (beneath(path, entry->point) && (!found || strlen(entry->point) >= strlen(found->point)))
            found = entry;
    return found;
}

mount_aliases aliases_across(struct arena *arena, const mount_table *from, const mount_table *to,
                             const char *path)
{
    const struct mount_entry *own = mount_of(from, path);
    const char *inner =
        own ? arena_printf(arena, "%s%s", own->root, beneath(path, own->point)) : NULL;
    mount_aliases aliases = {};

    vec_foreach(other, to) {
        if (!own || !streq(other->device, own->device))
            continue;

        const char *whole = beneath(inner, other->root), *part = beneath(other->root, inner);
        const struct mount_alias alias = {arena_printf(arena, "%s%s", path, part ?: ""),
                                          arena_printf(arena, "%s%s", other->point, whole ?: "")};
        if ((whole || part) && alias.path[0] && !streq(alias.path, alias.original) &&
            mount_of(to, alias.path) == other)
            vec_push(arena, &aliases, alias);
    }
    return aliases;
}
