// SPDX-License-Identifier: Apache-2.0
#include "policy/author/generalise.h"

#include "base/text.h"
#include "policy/check/fix.h"
#include "policy/lang/intern.h"
#include "policy/lang/words.h"
#include "policy/resolve/file_tree.h"

#include <ctype.h>
#include <fcntl.h>

/* So many names in one folder are taken for the folder. */
#define READ_CROWD 3
#define WRITTEN_CROWD 8
#define PROGRAMS_PER_LINE 8

/* In a path, these stand for any text, and for any that starts with a digit. */
#define ANY_TEXT "\1"
#define ANY_NUMBER "\2"
/* Files are stamped by a clock that ticks more seldom. */
#define TICK_NS 20000000
#define DIGITS "0123456789"

/* A slash sorts first, so that what lies beneath a path comes straight after it. */
static int by_path(const void *a, const void *b)
{
    const u8 *x = *(const u8 *const *)a, *y = *(const u8 *const *)b;

    while (*x && *x == *y)
        x++, y++;
    return (*x == '/' ? 1 : *x + (*x > 0)) - (*y == '/' ? 1 : *y + (*y > 0));
}

/* Sorted, and without what another covers. */
static strings outermost(struct arena *arena, strings paths)
{
    strings kept = {};

    if (paths.count)
        qsort((void *)paths.items, paths.count, sizeof(*paths.items), by_path);
    vec_foreach(path, &paths)
        if (!kept.count || !is_within(*path, kept.items[kept.count - 1]))
            vec_push(arena, &kept, *path);
    return kept;
}

static const char *parent_of(struct arena *arena, const char *path)
{
    return arena_copy(arena, path, strrchr(path, '/') - path ?: 1);
}

static bool is_temporary(const struct shaper *shaper, const char *folder)
{
    return streq(folder, shaper->environment->tmpdir) || streq(folder, "/tmp") ||
           streq(folder, "/var/tmp");
}

static bool is_too_broad(const struct shaper *shaper, const char *folder)
{
    const struct environment *environment = shaper->environment;

    if (is_within(environment->home, folder))
        return true;
    if (is_within(folder, environment->workspace) || is_temporary(shaper, folder))
        return false;
    return is_within(environment->workspace, folder) || is_broad_folder(folder);
}

static mode_t mode_of(const char *path)
{
    struct stat status;

    return lstat(path, &status) == 0 ? status.st_mode : 0;
}

enum age {
    OLD,
    MADE, /* since the work started */
    GONE
};

static enum age age_of(const struct shaper *shaper, const char *path)
{
    struct statx status;

    if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_BTIME | STATX_CTIME, &status) < 0)
        return GONE;

    const struct statx_timestamp born =
        status.stx_mask & STATX_BTIME ? status.stx_btime : status.stx_ctime;
    return born.tv_sec * NSEC_PER_SEC + born.tv_nsec + TICK_NS < shaper->started_ns ? OLD : MADE;
}

/* The part of a name that mkstemp(), a pid, a clock or a counter seems to have made up. */
struct made_up {
    size_t start, end;
    bool is_number; /* it starts with one */
    bool is_long;   /* so it is hardly a counter */
};

static struct made_up made_up_part(const char *name, enum age age)
{
    struct made_up part = {};

    for (size_t at = 0, size; name[at]; at += size ?: 1) {
        size_t digits = 0, capitals = 0;

        for (size = 0; isalnum((u8)name[at + size]); size++) {
            digits += !!isdigit((u8)name[at + size]);
            capitals += size && isupper((u8)name[at + size]);
        }

        const size_t word = strspn(name + at, "abcdefghijklmnopqrstuvwxyz");
        const bool ends_in_number = word + strspn(name + at + word, DIGITS) == size;
        /* Such as CMakeFiles are meant to stay. */
        const bool is_random =
            size >= 6 && !ends_in_number && (digits || (capitals && (at || age == GONE)));
        if (!digits && !is_random)
            continue;
        if (!part.end) {
            part.start = at + (is_random ? 0 : strcspn(name + at, DIGITS));
            part.is_number = !is_random;
        }
        part.end = at + size;
        part.is_long |= is_random || digits >= 3;
    }
    return part;
}

/* A name that is new, and looks made up, will be another the next time. Its folder takes its place
 * where it was only a means, and that is not too much to allow. Otherwise it gets a wildcard. */
static const char *steady_form(const struct shaper *shaper, const char *path)
{
    struct arena *arena = shaper->arena;
    const char *steady = "";

    for (const char *slash = path; slash; slash = strchr(slash + 1, '/')) {
        const char *whole = arena_copy(arena, path, strchrnul(slash + 1, '/') - path),
                   *folder = parent_of(arena, whole), *name = whole + (slash - path) + 1;
        const enum age age = age_of(shaper, whole);
        const struct made_up part = made_up_part(name, age);
        const bool is_new = age != OLD && !is_within(shaper->environment->workspace, whole) &&
                            !is_within(shaper->environment->home, whole);

        if (ends_with(folder, "/.git") ||
            (is_new && !is_too_broad(shaper, folder) &&
             (is_temporary(shaper, folder) || (age == GONE && part.is_long))))
            return steady;
        if (is_new && part.end &&
            (part.is_number || part.start > 2 || !is_too_broad(shaper, folder)))
            name = arena_printf(arena, "%.*s%s%s", (int)part.start, name,
                                part.is_number ? ANY_NUMBER : ANY_TEXT, name + part.end);
        steady = arena_printf(arena, "%s/%s", steady, name);
    }
    return steady;
}

const char *common_folder(const struct shaper *shaper, const char *one, const char *two)
{
    do {
        one = parent_of(shaper->arena, one);
    } while (!is_within(two, one));
    return is_too_broad(shaper, one) ? NULL : one;
}

static strings merge_crowds(const struct shaper *shaper, strings paths, size_t crowd)
{
    for (size_t before = 0; before != (paths = outermost(shaper->arena, paths)).count;) {
        const strings known = paths;
        const char *counted = "";

        before = known.count;
        for (size_t i = 0; i < known.count; i++) {
            const char *folder = parent_of(shaper->arena, known.items[i]);
            size_t size = 0;

            for (size_t j = i; !streq(folder, counted) && j < known.count &&
                               is_within(known.items[j], folder) && size < crowd;
                 j++)
                size += streq(parent_of(shaper->arena, known.items[j]), folder);
            counted = folder;
            if (size == crowd && !is_too_broad(shaper, folder) && !is_temporary(shaper, folder))
                vec_push(shaper->arena, &paths, folder);
        }
    }
    return paths;
}

static const char *as_pattern(const struct shaper *shaper, const char *path)
{
    const struct environment *environment = shaper->environment;
    const struct variable roots[] = {{".", environment->workspace},
                                     {"~", environment->home},
                                     {"${TMPDIR}", environment->tmpdir},
                                     {"", ""}};
    const struct variable *root = roots;
    auto_buf struct buf pattern = {};

    while (*root->name && (!root->value[1] || !is_within(path, root->value)))
        root++;
    path += strlen(root->value);
    buf_printf(&pattern, "%s%s", root->name, *path || *root->name == '$' ? "" : "/");
    for (size_t size; *path; path += size + !!path[size]) {
        put_literal(&pattern, path, size = strcspn(path, ANY_TEXT ANY_NUMBER));
        buf_puts(&pattern, path[size] == *ANY_NUMBER ? "[0-9]*" : path[size] ? "*" : "");
    }
    return arena_text(shaper->arena, &pattern);
}

/* A program saves NAME by writing NAME.lock or the like, and renaming that. */
static const char *without_saving_suffix(struct arena *arena, const char *name)
{
    static const char *const suffixes[] = {".lock", ".tmp", ".temp",      ".new",
                                           ".swp",  "~",    "." ANY_TEXT, "." ANY_NUMBER};

    for (const char *at = name + !!*name; *at; at++) {
        for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
            const char *rest = after_prefix(at, suffixes[i]);

            if (rest && !isalpha((u8)*rest))
                return arena_printf(arena, "%.*s" ANY_TEXT, (int)(at - name), name);
        }
    }
    return name;
}

const char *portable_pattern(const struct shaper *shaper, const char *path, bool written)
{
    struct arena *arena = shaper->arena;
    const char *steady = "";

    if (strpbrk(path, ANY_TEXT ANY_NUMBER))
        return as_literal(arena, path);
    for (const char *slash = path; slash; slash = strchr(slash + 1, '/')) {
        const char *whole = arena_copy(arena, path, strchrnul(slash + 1, '/') - path),
                   *folder = parent_of(arena, whole), *name = whole + (slash - path) + 1;
        const struct made_up part = made_up_part(name, GONE);
        const bool is_new = written && !mode_of(whole);

        if (after_prefix(path, "/proc/") && *name && !name[strspn(name, DIGITS)])
            name = ANY_NUMBER;
        else if (is_new && part.is_long && (part.start > 2 || !is_too_broad(shaper, folder)))
            name = arena_printf(arena, "%.*s%s%s", (int)part.start, name,
                                part.is_number ? ANY_NUMBER : ANY_TEXT, name + part.end);
        if (is_new && streq(whole, path))
            name = without_saving_suffix(arena, name);
        steady = arena_printf(arena, "%s/%s", steady, name);
    }
    return as_pattern(shaper, steady);
}

static strings as_patterns(const struct shaper *shaper, const strings *paths)
{
    strings result = {};

    vec_foreach(path, paths)
        vec_push(shaper->arena, &result, as_pattern(shaper, *path));
    return result;
}

/* Either those that come to all of a folder such as /tmp, or the rest. */
static strings steady_forms(const struct shaper *shaper, const strings *paths, bool temporary)
{
    strings steady = {};

    vec_foreach(path, paths) {
        const char *form = **path == '/' && !strpbrk(*path, ANY_TEXT ANY_NUMBER)
                               ? steady_form(shaper, *path)
                               : NULL;

        if (form && is_temporary(shaper, form) == temporary)
            vec_push(shaper->arena, &steady, form);
    }
    return steady;
}

strings generalise_temporary(const struct shaper *shaper, const strings *paths)
{
    const strings folders = outermost(shaper->arena, steady_forms(shaper, paths, true));

    return as_patterns(shaper, &folders);
}

strings generalise_written(const struct shaper *shaper, const strings *paths)
{
    strings wanted = {};

    /* Making a folder that many programs share gives no claim on all that will be in it. */
    vec_foreach(path, paths)
        if (!S_ISDIR(mode_of(*path)) || !is_too_broad(shaper, *path))
            vec_push(shaper->arena, &wanted, *path);

    const strings merged =
        merge_crowds(shaper, steady_forms(shaper, &wanted, false), WRITTEN_CROWD);
    return as_patterns(shaper, &merged);
}

static void add_folders_above(struct interner *folders, const strings *paths)
{
    vec_foreach(path, paths)
        for (const char *slash = *path; *slash && (slash = strchr(slash + 1, '/'));)
            (void)intern(folders, *path, slash - *path);
}

strings generalise_read(const struct shaper *shaper, const strings *paths, const strings *written)
{
    CLEANUP(interner_done) struct interner folders = {};
    strings wanted = {};

    add_folders_above(&folders, paths);
    add_folders_above(&folders, written);

    /* A folder on the way to an allowed path may be listed anyway. */
    const u32 on_the_way = folders.count;
    vec_foreach(path, paths)
        if (!S_ISDIR(mode_of(*path)) ||
            (!is_too_broad(shaper, *path) && intern(&folders, *path, strlen(*path)) >= on_the_way))
            vec_push(shaper->arena, &wanted, *path);

    const strings merged = merge_crowds(shaper, steady_forms(shaper, &wanted, false), READ_CROWD);
    return as_patterns(shaper, &merged);
}

strings generalise_programs(const struct shaper *shaper, const strings *paths)
{
    struct arena *arena = shaper->arena;
    strings steady = steady_forms(shaper, paths, false), result = {};

    steady = outermost(arena, steady);
    for (size_t i = 0, count; i < steady.count; i += count) {
        const char *folder = parent_of(arena, steady.items[i]);
        auto_buf struct buf names = {};

        for (count = 0; i + count < steady.count && count < PROGRAMS_PER_LINE &&
                        S_ISREG(mode_of(steady.items[i + count])) &&
                        streq(parent_of(arena, steady.items[i + count]), folder);
             count++)
            buf_printf(&names, "%s%s", count ? "," : "",
                       as_literal(arena, strrchr(steady.items[i + count], '/') + 1));

        const char *start = as_pattern(shaper, count > 1 ? folder : steady.items[i]);
        vec_push(arena, &result,
                 count > 1 ? arena_printf(arena, "%s%s{%s}", start,
                                          ends_with(start, "/") ? "" : "/", buf_text(&names))
                           : start);
        count += !count;
    }
    return result;
}
