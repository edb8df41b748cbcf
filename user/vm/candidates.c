// SPDX-License-Identifier: Apache-2.0
/* Where the policy's verdict may differ from that of the folder above. */
#include "vm/shares.h"

#include "base/file.h"
#include "base/links.h"
#include "base/mounts.h"
#include "base/text.h"
#include "policy/lang/words.h"
#include "policy/resolve/file_tree.h"
#include "policy/resolve/resolve.h"

#include <sys/stat.h>

struct search {
    struct link_filter filter; /* first, so that it leads here */
    struct context *context;
    const struct environment *environment;
    bool (*is_read_only)(const char *folder);
    candidates found;
    strings trees; /* to look through */
};

static void add(struct search *search, struct candidate candidate)
{
    struct stat status;

    if (lstat(candidate.path, &status) < 0)
        return;
    candidate.type = IFTODT(status.st_mode);
    vec_push(&search->context->arena, &search->found, candidate);
}

static bool add_link(const struct link_filter *filter, const char *link)
{
    struct search *search = (struct search *)filter;

    add(search,
        (struct candidate){arena_printf(&search->context->arena, "%s", link), .is_wanted = true});
    return true;
}

/* With the links on the way to it. Returns where it leads. */
static const char *add_wanted(struct search *search, const char *path, bool is_live)
{
    const char *real = resolve_path(&search->context->arena, "", path, &search->filter);

    add(search, (struct candidate){real, .is_wanted = true, .is_live = is_live});
    return real;
}

static void add_named(struct search *search, const char *path, bool is_wanted)
{
    add(search, (struct candidate){resolve_path(&search->context->arena, "", path, NULL),
                                   .is_wanted = is_wanted});
}

static void add_frame(struct search *search, const char *folder)
{
    auto_closedir DIR *listing = opendir(folder);

    add(search, (struct candidate){folder, .is_framed = true});
    for (const struct dirent *entry; (entry = next_entry(listing));)
        add(search, (struct candidate){arena_printf(&search->context->arena, "%s/%s",
                                                    folder[1] ? folder : "", entry->d_name),
                                       .is_wanted = true});
}

/* The folder in which a pattern's files would be made, unless it names one that is there. */
static const char *folder_to_write_in(struct arena *arena, const char *text)
{
    const size_t size = span_without(text, "*?[");
    const char *path = unescape(arena, text, size);
    struct stat status;

    if (!text[size] && stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return NULL;
    do
        path = folder_of(arena, path);
    while (*path && (stat(path, &status) < 0 || !S_ISDIR(status.st_mode)));
    return *path ? resolve_path(arena, "", path, NULL) : NULL;
}

static void add_frames_for(struct search *search, const struct pattern *pattern)
{
    const size_t counted = search->context->patterns;
    const strings choices = expand_braces(search->context, pattern->text, pattern->at);

    search->context->patterns = counted;
    vec_foreach(choice, &choices) {
        const char *folder =
            **choice == '/' ? folder_to_write_in(&search->context->arena, *choice) : NULL;

        if (folder && search->is_read_only(folder))
            add_frame(search, folder);
    }
}

/* What the built-in rules let it read is the system and toolchains, which are large and hold
 * nothing of the user's own. So only names that a pattern spells out are looked for there. */
static void add_grant(struct search *search, const struct rule *rule, const struct pattern *pattern,
                      enum op op)
{
    const strings paths = paths_of(search->context, search->environment, pattern);
    const bool is_users = rule_grants_by_choice(rule) || (op == OP_WRITE && !rule->privacy);

    vec_foreach(path, &paths) {
        const char *real = add_wanted(search, *path, is_users);

        if (is_users && !ends_with(pattern->text, "/"))
            vec_push(&search->context->arena, &search->trees, real);
    }
    if (op == OP_WRITE && !rule->privacy)
        add_frames_for(search, pattern);
}

static void add_patterns(struct search *search, const patterns *list, bool is_wanted)
{
    const strings paths = paths_of_all(search->context, search->environment, list);

    vec_foreach(path, &paths)
        add_named(search, *path, is_wanted);
}

/* What a rule names as not to be read is wanted, so that an attempt on it is refused and recorded.
 */
static void add_rule(struct search *search, const struct rule *rule)
{
    add_patterns(search, &rule->except[KIND_FILE], false);
    for (enum op op = OP_READ; op <= OP_WRITE; op++) {
        if (rule->action == VERDICT_DENY)
            add_patterns(search, &rule->covers[op], op == OP_READ);
        if (rule->action == VERDICT_ALLOW)
            vec_foreach(pattern, &rule->covers[op])
                add_grant(search, rule, pattern, op);
    }
}

static void add_literals(struct search *search, const strings *list)
{
    vec_foreach(text, list)
        add_named(search, unescape(&search->context->arena, *text, strlen(*text)), false);
}

static void add_floor(struct search *search, const struct policy *policy)
{
    const struct floor_paths floor = floor_paths_here(&search->context->arena);
    const strings *const lists[] = {&floor.hidden, &floor.fixed, &floor.resolver, &policy->hidden,
                                    &policy->fixed};

    for (size_t i = 0; i < COUNT_OF(lists); i++)
        add_literals(search, lists[i]);
    vec_foreach(artifact, &policy->artifacts)
        (void)add_wanted(search, artifact->path, true);
}

static bool is_in_trees(const strings *trees, const char *path)
{
    vec_foreach(tree, trees)
        if (is_within(path, *tree))
            return true;
    return false;
}

/* A chroot's /proc would give the guest the monitor's own memory. */
static void add_mounts(struct search *search)
{
    static const char *const kernels[] = {"proc",   "sysfs",      "devtmpfs", "devpts",
                                          "cgroup", "cgroup2",    "debugfs",  "tracefs",
                                          "bpf",    "securityfs", NULL};
    const mount_table mounts = read_mounts(&search->context->arena, "");

    vec_foreach(mount, &mounts) {
        if (find_word(mount->type, kernels) >= 0)
            add(search, (struct candidate){mount->point, .is_hidden = true});
        else if (is_in_trees(&search->trees, mount->point))
            vec_push(&search->context->arena, &search->trees, mount->point);
    }
}

/* One within another is looked through again only if the first search may not have entered it. */
static void add_trees(struct search *search)
{
    static const char *const kernels[] = {"/proc", "/sys", "/dev"};
    const strings skipped = {.items = (const char **)kernels, COUNT_OF(kernels)};
    const char *last = "";

    qsort((void *)search->trees.items, search->trees.count, sizeof(char *), compare_by_path);
    vec_foreach(tree, &search->trees) {
        found_files files = {};

        if (!streq(EXCHANGE(last, *tree), *tree) && !is_in_trees(&skipped, *tree))
            list_tree(search->context, search->environment, *tree, ANY_DEPTH, &files);
        vec_foreach(file, &files)
            vec_push(&search->context->arena, &search->found,
                     (struct candidate){file->path, .type = file->type});
    }
}

static candidates in_order(candidates all)
{
    size_t count = 0;

    qsort(all.items, all.count, sizeof(*all.items), compare_by_path);
    vec_foreach(each, &all) {
        if (!count || !streq(all.items[count - 1].path, each->path))
            all.items[count++] = *each;

        struct candidate *kept = &all.items[count - 1];
        kept->is_wanted |= each->is_wanted;
        kept->is_live |= each->is_live;
        kept->is_framed |= each->is_framed;
        kept->is_hidden |= each->is_hidden;
    }
    all.count = count;
    return all;
}

candidates find_candidates(const struct sharing *sharing, bool (*is_read_only)(const char *folder))
{
    const struct inquiry *inquiry = &sharing->checked->inquiry;
    const struct policy *policy = sharing->checked->policy;
    struct search search = {
        {.trusts = add_link}, inquiry->context, inquiry->environment, .is_read_only = is_read_only};
    struct arena *arena = &inquiry->context->arena;

    add_frame(&search, "/");
    add(&search, (struct candidate){sharing->own_folder, .is_hidden = true});
    add_floor(&search, policy);
    (void)add_wanted(&search, inquiry->environment->home, true);
    (void)add_wanted(&search, inquiry->environment->directory ?: "/", false);
    vec_foreach(entry, &sharing->view->entries)
        (void)add_wanted(&search, entry->path, false);
    vec_foreach(rule, &policy->rules)
        if (rule_is_for_agent(policy, rule))
            add_rule(&search, rule);
    push_texts(arena, &search.trees, TEXTS("/etc", "/usr/local/etc"));
    vec_push(arena, &search.trees, add_wanted(&search, inquiry->environment->workspace, true));
    if (policy_default(policy, OP_READ) == VERDICT_ALLOW)
        vec_push(arena, &search.trees, inquiry->environment->home);
    add_mounts(&search);
    add_trees(&search);
    return in_order(search.found);
}
