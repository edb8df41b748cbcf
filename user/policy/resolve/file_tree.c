// SPDX-License-Identifier: Apache-2.0
#include "policy/resolve/file_tree.h"

#include "base/file.h"
#include "base/links.h"
#include "base/text.h"
#include "policy/lang/words.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>

#define MAX_SETTINGS_BYTES (64U << 20) /* as ~/.claude.json may need */

struct walk {
    struct context *context;
    found_files *found;
    dev_t device;
};

bool look_at(const struct environment *environment, const char *path, struct stat *ret)
{
    auto_buf struct buf ours = {};

    buf_printf(&ours, "%s%s", environment->root, path);
    return lstat(buf_text(&ours), ret) == 0;
}

bool is_closed_to_others(const struct environment *environment, const char *path)
{
    auto_free char *name = strdup(path);
    struct stat status;

    if (!name)
        out_of_memory();
    for (mode_t needed = S_IROTH; name[0]; *strrchr(name, '/') = '\0', needed = S_IXOTH)
        if (look_at(environment, name, &status) && !(status.st_mode & needed))
            return true;
    return false;
}

bool would_be_foreign(const struct environment *environment, const char *path, bool changes)
{
    const mode_t shared = S_ISVTX | S_IWOTH, needed = S_IROTH | (changes ? S_IWOTH : 0);
    auto_free char *name = strdup(path);
    struct stat file, folder;

    if (!name)
        out_of_memory();
    if (!look_at(environment, path, &file))
        return false;
    if (changes && S_ISDIR(file.st_mode) && (file.st_mode & shared) == shared)
        return true;
    for (bool closed = (file.st_mode & needed) != needed; name[0];
         closed |= !(folder.st_mode & S_IXOTH)) {
        *strrchr(name, '/') = '\0';
        if (!look_at(environment, name[0] ? name : "/", &folder) || folder.st_dev != file.st_dev)
            return false;
        if (closed && (folder.st_mode & shared) == shared)
            return true;
    }
    return false;
}

char *read_settings_file(struct arena *arena, const struct environment *environment,
                         const char *path)
{
    const char *real = resolve_path(arena, environment->root, path, NULL);
    auto_buf struct buf text = {};
    struct stat status;

    if (!look_at(environment, real, &status) || !S_ISREG(status.st_mode))
        return NULL;

    auto_close int fd = open(arena_printf(arena, "%s%s", environment->root, real),
                             O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    return fd < 0 || read_fd(fd, MAX_SETTINGS_BYTES, &text) < 0 ? NULL : arena_text(arena, &text);
}

json_t *read_json_at_home(struct arena *arena, const struct environment *environment,
                          const char *name)
{
    const char *path = arena_printf(arena, "%s/%s", environment->home, name);

    return json_of_text(read_settings_file(arena, environment, path) ?: "");
}

/* These are large, and hold nothing of the user's own. */
static bool is_left_out(const char *path)
{
    static const char *const names[] = {"node_modules", "site-packages", "__pycache__", NULL};

    return find_word(basename(path), names) >= 0 ||
           (streq(basename(path), "objects") && strstr(path, ".git/"));
}

/* By arena_printf(), this would be most of what a survey costs. */
static const char *path_in(struct arena *arena, const char *folder, const char *name)
{
    char *path = arena_alloc(arena, strlen(folder) + strlen(name) + sizeof("/")),
         *end = stpcpy(path, folder);

    *end = '/';
    (void)stpcpy(end + 1, name);
    return path;
}

static void walk_folder(struct walk *walk, int parent, const char *name, const char *path,
                        u32 depth)
{
    struct arena *arena = &walk->context->arena;
    const int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    auto_closedir DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    struct stat status;

    if (!listing || fstat(fd, &status) < 0 || status.st_dev != walk->device)
        return;
    for (const struct dirent *entry; !walk->context->exhausted && (entry = next_entry(listing));) {
        struct found_file file = {path_in(arena, path[1] ? path : "", entry->d_name), entry->d_ino,
                                  entry->d_type};

        if (file.type == DT_UNKNOWN &&
            fstatat(fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            file.type = IFTODT(status.st_mode);
        if (strlen(file.path) >= PATH_MAX)
            continue; /* the floor refuses it */
        if (walk->found->count == MAX_SURVEYED)
            report_limit(walk->context, (struct position){.file = path},
                         "over the limit of %d files to look through; choose a smaller workspace",
                         MAX_SURVEYED);
        vec_push(arena, walk->found, file);
        if (file.type == DT_DIR && depth > 1 && !is_left_out(file.path))
            walk_folder(walk, fd, entry->d_name, file.path, depth - 1);
    }
}

void list_tree(struct context *context, const struct environment *environment, const char *path,
               u32 depth, found_files *found)
{
    struct stat status;

    if (!look_at(environment, path, &status))
        return;
    vec_push(&context->arena, found,
             (struct found_file){path, status.st_ino, IFTODT(status.st_mode)});
    if (S_ISDIR(status.st_mode) && depth)
        walk_folder(&(struct walk){context, found, status.st_dev}, AT_FDCWD,
                    arena_printf(&context->arena, "%s%s", environment->root, path), path, depth);
}

found_files survey_workspace(struct context *context, const struct environment *environment)
{
    found_files found = {};

    list_tree(context, environment, environment->workspace,
              is_within(environment->home, environment->workspace) ? 1 : ANY_DEPTH, &found);
    return found;
}

const found_files *workspace_files(struct context *context, const struct environment *environment)
{
    const char *key =
        arena_printf(&context->arena, "%s%s", environment->root, environment->workspace);

    if (!context->surveyed || !streq(context->surveyed, key)) {
        found_files *found = arena_new(&context->arena, found_files, 1);

        *found = survey_workspace(context, environment);
        context->surveyed = key;
        context->survey = found;
    }
    return context->survey;
}

/* glob() has the same wildcards, and no \xNN. */
static void add_matches(struct arena *arena, const char *root, const char *text, strings *paths)
{
    auto_buf struct buf pattern = {};
    glob_t matches;

    buf_puts(&pattern, root);
    while (*text) {
        const bool escaped = *text == '\\';

        buf_printf(&pattern, escaped ? "\\%c" : "%c", take_byte(&text));
    }
    if (glob(buf_text(&pattern), GLOB_PERIOD, NULL, &matches) == 0)
        for (char **match = matches.gl_pathv; *match; match++)
            if (!strstr(*match, "/./") && !strstr(*match, "/../") && !ends_with(*match, "/.") &&
                !ends_with(*match, "/.."))
                vec_push(arena, paths, arena_printf(arena, "%s", *match + strlen(root)));
    globfree(&matches);
}

strings paths_of(struct context *context, const struct environment *environment,
                 const struct pattern *pattern)
{
    struct arena *arena = &context->arena;
    const size_t counted = context->patterns;
    const strings choices = expand_braces(context, pattern->text, pattern->at);
    strings paths = {};

    context->patterns = counted;
    vec_foreach(choice, &choices) {
        const char *stars = strstr(*choice, "**");
        size_t size = stars ? (size_t)(stars - *choice) : strlen(*choice);

        while (stars && size && (*choice)[size - 1] != '/')
            size--;
        while (size > 1 && (*choice)[size - 1] == '/')
            size--;

        const char *text = arena_copy(arena, *choice, size);
        if (text[0] != '/' || is_within(text, NOWHERE))
            continue;
        if (text[span_without(text, "*?[")])
            add_matches(arena, environment->root, text, &paths);
        else
            vec_push(arena, &paths, unescape(arena, text, size));
    }
    return paths;
}

strings paths_of_all(struct context *context, const struct environment *environment,
                     const patterns *list)
{
    strings all = {};

    vec_foreach(pattern, list) {
        const strings paths = paths_of(context, environment, pattern);

        vec_append(&context->arena, &all, &paths);
    }
    return all;
}
