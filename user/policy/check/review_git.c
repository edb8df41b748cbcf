// SPDX-License-Identifier: Apache-2.0
/* Git has many settings that name a program, and gains more, so this lists those that do not. */
#include "policy/check/review.h"

#include "base/gitconfig.h"
#include "base/text.h"

#include <fnmatch.h>

/* SECTION.KEY, with a second dot where there is a subsection. */
static const char *const harmless[] = {
    "advice.*",
    "am.*",
    "apply.*",
    "author.*",
    "blame.date",
    "branch.autosetup*",
    "branch.sort",
    "branch..description",
    "branch..merge",
    "branch..rebase",
    "branch..*-merge-base",
    "checkout.*",
    "clone.*",
    "color.*",
    "column.*",
    "commit.cleanup",
    "commit.gpgsign",
    "commit.verbose",
    "committer.*",
    "core.abbrev",
    "core.autocrlf",
    "core.bare",
    "core.commentchar",
    "core.commitgraph",
    "core.compression",
    "core.eol",
    "core.filemode",
    "core.ignorecase",
    "core.longpaths",
    "core.multipackindex",
    "core.precomposeunicode",
    "core.preloadindex",
    "core.quotepath",
    "core.repositoryformatversion",
    "core.safecrlf",
    "core.sparsecheckout*",
    "core.symlinks",
    "core.untrackedcache",
    "core.whitespace",
    "diff.algorithm",
    "diff.colormoved",
    "diff.context",
    "diff.rename*",
    "extensions.objectformat",
    "extensions.partialclone",
    "extensions.refstorage",
    "extensions.relativeworktrees",
    "feature.*",
    "fetch.parallel",
    "fetch.prune*",
    "gc.auto*",
    "grep.*",
    "gui.encoding",
    "http.postbuffer",
    "http.version",
    "i18n.*",
    "index.*",
    "init.defaultbranch",
    "lfs.repositoryformatversion",
    "lfs..access",
    "lfs..locksverify",
    "log.date",
    "log.decorate",
    "log.follow",
    "maintenance.auto",
    "merge.conflictstyle",
    "merge.ff",
    "merge.rename*",
    "pack.*",
    "pull.ff",
    "pull.rebase",
    "push.autosetupremote",
    "push.default",
    "push.followtags",
    "rebase.auto*",
    "rebase.updaterefs",
    "remote..gh-resolved",
    "remote..partialclonefilter",
    "remote..promisor",
    "remote..prune*",
    "remote..tagopt",
    "rerere.*",
    "status.*",
    "submodule.active",
    "submodule..active",
    "submodule..branch",
    "submodule..path",
    "submodule..shallow",
    "tag.gpgsign",
    "tag.sort",
    "user.email",
    "user.name",
    "extensions.worktreeconfig",
};

static bool is_named(const struct git_setting *setting, const char *pattern)
{
    auto_buf struct buf name = {};

    buf_printf(&name, "%s.%s%s", setting->section, setting->subsection ? "." : "", setting->key);
    return fnmatch(pattern, buf_text(&name), 0) == 0;
}

static bool same_text(const char *one, const char *two)
{
    return one && two ? streq(one, two) : one == two;
}

static bool same_name(const struct git_setting *one, const struct git_setting *two)
{
    return streq(one->section, two->section) && same_text(one->subsection, two->subsection) &&
           streq(one->key, two->key);
}

/* NAME::ADDRESS and an unknown scheme each start a helper. */
static bool is_plain_url(const char *url)
{
    return starts_with_any(url, TEXTS("https://", "http://", "ssh://", "git://", "file://")) ||
           (url[0] != '-' && !strstr(url, "::") && !strstr(url, "://"));
}

/* A submodule's leads from NAME.git/modules/… to a folder beside or beneath that .git. */
static bool is_submodules_tree(const char *path, const char *tree)
{
    const char *inner = strstr(path, "/.git/modules/");

    if (!inner)
        return false;
    for (inner++; (inner = strchr(inner, '/')); inner++)
        if (!(tree = after_prefix(tree, "../")))
            return false;
    return tree[0] && !strstr(tree, "..") && !strstr(tree, ".git");
}

/* A remote may be added, but where an old one leads is for a person to change. */
static bool is_harmless(const char *path, const struct git_setting *setting,
                        const git_settings *before)
{
    const char *value = setting->value ?: "";

    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        if (is_named(setting, harmless[i]))
            return true;
    if (is_named(setting, "branch..remote"))
        return !strpbrk(value, ":/");
    if (is_named(setting, "remote..fetch"))
        return strstr(value, ":refs/remotes/") || strstr(value, ":refs/tags/");
    if (is_named(setting, "core.logallrefupdates"))
        return streq(value, "true");
    if (is_named(setting, "core.worktree"))
        return is_submodules_tree(path, value);
    if (!is_named(setting, "remote..url") && !is_named(setting, "submodule..url"))
        return false;
    vec_foreach(old, before)
        if (same_name(old, setting))
            return false;
    return is_plain_url(value);
}

static const struct git_setting *next_that_matters(const char *path, const git_settings *list,
                                                   size_t *at, const git_settings *before)
{
    while (*at < list->count && is_harmless(path, &list->items[*at], before))
        ++*at;
    return *at < list->count ? &list->items[(*at)++] : NULL;
}

bool git_change_is_harmless(const char *path, const char *before, const char *after)
{
    auto_arena struct arena arena = {};
    git_settings old = {}, new = {};

    if (!parse_git_settings(&arena, before, &old) || !parse_git_settings(&arena, after, &new))
        return false;
    for (size_t i = 0, k = 0;;) {
        const struct git_setting *was = next_that_matters(path, &old, &i, &old),
                                 *is = next_that_matters(path, &new, &k, &old);

        if (!was || !is)
            return was == is;
        if (!same_name(was, is) || !same_text(was->value, is->value))
            return false;
    }
}
