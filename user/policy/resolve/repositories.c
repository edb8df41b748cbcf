// SPDX-License-Identifier: Apache-2.0
#include "policy/resolve/repositories.h"

#include "base/file.h"
#include "base/gitconfig.h"
#include "base/links.h"
#include "base/text.h"
#include "policy/resolve/file_tree.h"

#include <fcntl.h>
#include <limits.h>
#include <openssl/evp.h>

#define MAX_INCLUDE_DEPTH 10 /* as in Git */
#define MAX_INDEX_BYTES (1U << 30)

/* The path that a one-line file holds after PREFIX, resolved from the file's folder. */
static const char *path_in_file(struct arena *arena, const struct environment *environment,
                                const char *folder, const char *name, const char *prefix)
{
    const char *file = arena_printf(arena, "%s%s/%s", environment->root, folder, name);
    auto_buf struct buf text = {};
    struct stat status;

    if (lstat(file, &status) < 0 || !S_ISREG(status.st_mode) ||
        read_file_at(AT_FDCWD, file, PATH_MAX, &text) < 0)
        return NULL;

    const char *path = after_prefix(buf_text(&text), prefix);
    if (!path)
        return NULL;
    return resolve_path(arena, environment->root,
                        arena_printf(arena, "%s/%.*s", path[0] == '/' ? "" : folder,
                                     (int)strcspn(path, "\r\n"), path),
                        NULL);
}

/* The agent can rewrite ./.git, so it is believed only where the repository points back. */
const char *git_common_dir(struct arena *arena, const struct environment *environment)
{
    const char *own =
        arena_printf(arena, "%s/.git", environment->workspace[1] ? environment->workspace : "");
    const char *entry =
        path_in_file(arena, environment, environment->workspace, ".git", "gitdir: ");
    const char *back = entry ? path_in_file(arena, environment, entry, "gitdir", "") : NULL;

    if (!back || !streq(back, own))
        return own;

    const char *worktrees = folder_of(arena, entry);
    if (!ends_with(worktrees, "/worktrees"))
        return own;
    return arena_copy(arena, worktrees, strlen(worktrees) - strlen("/worktrees"));
}

const char *own_git_dir(struct arena *arena, const struct environment *environment)
{
    return path_in_file(arena, environment, environment->workspace, ".git", "gitdir: ")
               ?: git_common_dir(arena, environment);
}

const char *starting_repository(struct arena *arena, const struct environment *environment)
{
    const char *repository = git_common_dir(arena, environment);
    struct stat status;

    return lstat(arena_printf(arena, "%s%s", environment->root, repository), &status) < 0 &&
                   errno == ENOENT
               ? NOWHERE
               : repository;
}

static bool is_repository(struct arena *arena, const struct environment *environment,
                          const char *folder)
{
    struct stat status;

    return look_at(environment, arena_printf(arena, "%s/refs", folder), &status) &&
           look_at(environment, arena_printf(arena, "%s/objects", folder), &status);
}

strings starting_repositories(struct context *context, const struct environment *environment)
{
    struct arena *arena = &context->arena;
    const char *own = starting_repository(arena, environment);
    const found_files *files = workspace_files(context, environment);
    strings folders = {};

    if (!streq(own, NOWHERE))
        vec_push(arena, &folders, own);
    vec_foreach(file, files) {
        const char *folder = ends_with(file->path, "/HEAD") ? folder_of(arena, file->path) : NULL;

        if (folder && !streq(folder, own) && is_repository(arena, environment, folder))
            vec_push(arena, &folders, folder);
    }
    return folders;
}

static bool has_entry(const struct buf *index, const char *path, const char *text, const char *kind)
{
    auto_buf struct buf blob = {};
    u8 id[EVP_MAX_MD_SIZE];
    size_t size = 0;

    buf_printf(&blob, "blob %zu%c%s", strlen(text), '\0', text);
    if (blob.failed || !EVP_Q_digest(NULL, kind, NULL, blob.data, blob.size, id, &size))
        return false;

    const char *end = index->data + index->size;
    for (const char *at = index->data; (at = memmem(at, end - at, id, size)); at++)
        /* After two or four bytes of flags comes the path, or in version 4 a count and its end. */
        for (const char *name = at + size + 2; name < end && name <= at + size + 5; name++)
            if (*name && ends_with(path, name))
                return true;
    return false;
}

static bool may_be_committed(const struct found_file *file)
{
    const char *rest = after_prefix(basename(file->path), ".env.");

    return file->type == DT_REG && rest && !strstr(rest, "local");
}

/* An agent can put any entry in the index, but not the digest of a text that it does not know. */
void add_committed_env_files(struct context *context, struct policy *policy,
                             const struct environment *environment)
{
    struct arena *arena = &context->arena;
    strings repositories = starting_repositories(context, environment), named = {};
    const found_files *files = workspace_files(context, environment);

    vec_foreach(file, files)
        if (may_be_committed(file))
            vec_push(arena, &named, file->path);
    vec_push(arena, &repositories, own_git_dir(arena, environment));
    for (size_t i = 0; named.count && i < repositories.count; i++) {
        const char *name = arena_printf(arena, "%s/index", repositories.items[i]);
        auto_buf struct buf index = {};
        struct stat status;

        if (!look_at(environment, name, &status) || !S_ISREG(status.st_mode) ||
            read_file_at(AT_FDCWD, arena_printf(arena, "%s%s", environment->root, name),
                         MAX_INDEX_BYTES, &index) < 0 ||
            !*buf_text(&index))
            continue;
        vec_foreach(path, &named) {
            /* In this order, so that a change while it is read makes another version. */
            if (!look_at(environment, *path, &status))
                continue;
            let_change_time_settle(&status);

            const char *text = read_settings_file(arena, environment, *path);
            if (text && (size_t)status.st_size == strlen(text) &&
                (has_entry(&index, *path, text, "SHA1") ||
                 has_entry(&index, *path, text, "SHA256")))
                vec_push(arena, &policy->committed, version_of(&status));
        }
    }
}

const char *main_work_tree(struct arena *arena, const struct environment *environment)
{
    const char *repository = git_common_dir(arena, environment);

    return ends_with(repository, "/.git") && repository[strlen("/.git")]
               ? folder_of(arena, repository)
               : repository;
}

/* Whoever may write above a folder could otherwise widen its workspace. */
static bool is_own_repository(struct arena *arena, const struct environment *environment,
                              const char *folder)
{
    const char *git = arena_printf(arena, "%s/.git", folder);
    struct stat status;

    if (!look_at(environment, git, &status) || status.st_uid != environment->uid)
        return false;
    /* A submodule belongs to the repository above it. */
    if (S_ISREG(status.st_mode))
        return !strstr(path_in_file(arena, environment, folder, ".git", "gitdir: ") ?: "/modules/",
                       "/modules/");
    return look_at(environment, arena_printf(arena, "%s/HEAD", git), &status);
}

const char *enclosing_work_tree(struct arena *arena, const struct environment *environment,
                                const char *folder)
{
    for (; folder[0] && !is_within(environment->home, folder); folder = folder_of(arena, folder))
        if (is_own_repository(arena, environment, folder))
            return folder;
    return NULL;
}

struct reading {
    struct arena *arena;
    const struct environment *environment;
    strings files, seen;
    strings programs; /* as they are written: a relative one is for each work tree */
    const char *work_tree;
};

static const char *whole_path(const struct reading *reading, const char *folder, const char *path)
{
    if (after_prefix(path, "~/"))
        folder = reading->environment->home, path += 2;
    return resolve_path(reading->arena, reading->environment->root,
                        arena_printf(reading->arena, "%s/%s", path[0] == '/' ? "" : folder, path),
                        NULL);
}

static bool is_setting(const struct git_setting *setting, const char *section, const char *key)
{
    return streq(setting->section, section) && streq(setting->key, key);
}

/* Every includeIf counts, whatever its condition. */
static void read_config(struct reading *reading, const char *file, int depth)
{
    const char *folder = folder_of(reading->arena, file);
    git_settings settings = {};

    if (depth > MAX_INCLUDE_DEPTH || lists_text(&reading->seen, file))
        return;
    vec_push(reading->arena, &reading->seen, file);
    (void)parse_git_settings(reading->arena,
                             read_settings_file(reading->arena, reading->environment, file) ?: "",
                             &settings);
    vec_foreach(setting, &settings) {
        const char *value = setting->value;

        if (!value || !value[0])
            continue;
        if (is_setting(setting, "include", "path") || is_setting(setting, "includeif", "path"))
            read_config(
                reading,
                *vec_push(reading->arena, &reading->files, whole_path(reading, folder, value)),
                depth + 1);
        else if (is_setting(setting, "core", "worktree"))
            reading->work_tree = whole_path(reading, folder, value);
        else if (is_setting(setting, "core", "hookspath") ||
                 is_setting(setting, "init", "templatedir") ||
                 (is_setting(setting, "core", "fsmonitor") && strchr(value, '/')))
            vec_push(reading->arena, &reading->programs, value);
    }
}

static void add_programs(struct reading *reading, const char *work_tree)
{
    vec_foreach(program, &reading->programs) {
        const char *path = whole_path(reading, work_tree, *program);

        /* That is how hooks are turned off. */
        if (!is_within(path, "/dev"))
            vec_push(reading->arena, &reading->files, path);
    }
}

strings git_obeyed_paths(struct context *context, const struct environment *environment)
{
    struct arena *arena = &context->arena;
    const strings repositories = starting_repositories(context, environment);
    struct reading reading = {.arena = arena, .environment = environment};

    read_config(&reading, "/etc/gitconfig", 0);
    read_config(&reading, arena_printf(arena, "%s/.gitconfig", environment->home), 0);
    read_config(&reading, arena_printf(arena, "%s/.config/git/config", environment->home), 0);
    add_programs(&reading, environment->workspace);

    const size_t global = reading.programs.count;
    vec_foreach(repository, &repositories) {
        reading.programs.count = global;
        reading.seen.count = 0;
        reading.work_tree =
            ends_with(*repository, "/.git") ? folder_of(arena, *repository) : *repository;
        read_config(&reading, arena_printf(arena, "%s/config", *repository), 0);
        read_config(&reading, arena_printf(arena, "%s/config.worktree", *repository), 0);
        add_programs(&reading, reading.work_tree);
        if (!is_within(*repository, environment->workspace))
            add_programs(&reading, environment->workspace);
    }
    return reading.files;
}
