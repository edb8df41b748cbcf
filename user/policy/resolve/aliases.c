// SPDX-License-Identifier: Apache-2.0
#include "policy/resolve/steps.h"

#include "base/links.h"
#include "base/mounts.h"
#include "base/places.h"
#include "base/text.h"
#include "policy/compile/evaluate.h"
#include "policy/lang/words.h"
#include "policy/resolve/file_tree.h"

/* Beneath a refused folder outside the workspace. Deeper lie browsers' caches. */
#define REFUSED_DEPTH 2
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* A file that has several names. */
struct linked {
    u64 inode, device;
    const char *path; /* the one that is refused */
    u64 unseen;       /* how many more there are */
};

struct search {
    struct context *context;
    struct arena *arena;
    struct policy *policy;
    const struct environment *environment;
    const struct compiled *refusals; /* compiled from copies of the policy's own */
    strings refused, allowed;        /* the paths that patterns name */
    VEC(struct linked) linked;
};

/* Rules for the commands and hosts, and allowed files, would only cost time. */
static void compile_refusals(struct search *search)
{
    struct policy *refusals = policy_new(search->context, search->policy->source);

    vec_foreach(rule, &search->policy->rules) {
        struct rule copy = {.name = rule->name,
                            .action = rule->action,
                            .except[KIND_FILE] = rule->except[KIND_FILE]};
        const bool refuses = rule->action != VERDICT_ALLOW;

        /* A budget or an offer guards no one file, and the kernel tests a file itself by any name.
         */
        if (!rule_is_for_agent(search->policy, rule) || rule->allowance || rule->offers ||
            file_key(&rule->when))
            continue;
        for (int op = OP_READ; op <= OP_WRITE; op++) {
            copy.covers[op] = rule->covers[op];
            vec_foreach(pattern, &rule->covers[op]) {
                const strings paths = paths_of(search->context, search->environment, pattern);

                vec_foreach(path, &paths)
                    if (!strstr(pattern->text, "**") || !refuses)
                        vec_push(search->arena, refuses ? &search->refused : &search->allowed,
                                 *path);
            }
        }
        if (refuses)
            vec_push(search->arena, &refusals->rules, copy);
    }
    search->refusals = compile_for_paths(search->context, refusals);
}

static struct rule *own_rule(const struct search *search, const struct rule *copy)
{
    struct rule *rule = search->policy->rules.items;

    while (rule->name != copy->name)
        rule++;
    return rule;
}

static bool has_rule(const file_rules *rules, const struct rule *wanted)
{
    vec_foreach(rule, rules)
        if (*rule == wanted)
            return true;
    return false;
}

/* ALIAS gets each rule that covers PATH and not yet it. */
static void refuse_alike(struct search *search, const char *path, const char *alias, bool directory)
{
    const file_rules reading =
        covering_file_rules(search->arena, search->refusals, path, directory, OP_READ);
    const file_rules all =
        covering_file_rules(search->arena, search->refusals, path, directory, OP_WRITE);

    vec_foreach(copy, &all) {
        const enum op op = has_rule(&reading, *copy) ? OP_READ : OP_WRITE;
        const file_rules had =
            covering_file_rules(search->arena, search->refusals, alias, directory, op);
        struct rule *rule = own_rule(search, *copy);

        if (!has_rule(&had, *copy))
            vec_push(search->arena, &rule->covers[op],
                     (struct pattern){as_literal(search->arena, alias), rule->at});
    }
}

struct trail {
    struct arena *arena;
    strings *links;
};

static bool note_link(const struct link_filter *filter, const char *link)
{
    const struct trail *trail = filter->data;

    vec_push(trail->arena, trail->links, arena_printf(trail->arena, "%s", link));
    return true;
}

/* Each link on the way counts too, or the agent could point that one elsewhere. */
static void follow_link(struct search *search, const char *link)
{
    strings stops = {};
    const char *target = resolve_path(
        search->arena, search->environment->root, link,
        &(struct link_filter){note_link, &(struct trail){search->arena, &stops}, NULL});
    struct stat status;

    /* /dev/null and the system's own files need no guard. */
    if (is_within(target, "/dev") || is_within(target, "/proc") || is_within(target, "/usr") ||
        is_within(target, "/nix/store"))
        return;
    vec_push(search->arena, &stops, target);
    vec_foreach(stop, &stops)
        refuse_alike(search, link, *stop,
                     look_at(search->environment, *stop, &status) && S_ISDIR(status.st_mode));
}

static void look_for_names(struct search *search, const found_files *files)
{
    struct file_sieve sieve = {search->refusals, .op = OP_WRITE};
    struct stat status;

    vec_foreach(file, files) {
        if ((file->type != DT_LNK && file->type != DT_REG) || !covers_next_file(&sieve, file->path))
            continue;
        if (file->type == DT_LNK)
            follow_link(search, file->path);
        else if (look_at(search->environment, file->path, &status) && status.st_nlink > 1)
            vec_push(
                search->arena, &search->linked,
                (struct linked){status.st_ino, status.st_dev, file->path, status.st_nlink - 1});
    }
}

static void look_for_own_links(struct search *search)
{
    found_files files = {};
    struct stat status;

    list_tree(search->context, search->environment, place(PLACE_STATE), 1, &files);
    list_tree(search->context, search->environment, place(PLACE_CONFIG), 1, &files);
    vec_foreach(file, &files)
        if (file->type == DT_REG && look_at(search->environment, file->path, &status) &&
            status.st_nlink > 1)
            vec_push(search->arena, &search->linked,
                     (struct linked){status.st_ino, status.st_dev, NULL, status.st_nlink - 1});
}

static int compare_linked(const void *one, const void *two)
{
    return memcmp(one, two, offsetof(struct linked, path));
}

static int compare_inodes(const void *one, const void *two)
{
    return memcmp(one, two, sizeof(u64));
}

/* A listing gives only the number. On an overlay, a file's device need not be its folder's. */
static struct linked *find_linked(const struct search *search, const struct found_file *file)
{
    struct stat status;

    if (!bsearch(&file->inode, search->linked.items, search->linked.count, sizeof(struct linked),
                 compare_inodes) ||
        !look_at(search->environment, file->path, &status))
        return NULL;
    return bsearch(&(struct linked){status.st_ino, status.st_dev, NULL, 0}, search->linked.items,
                   search->linked.count, sizeof(struct linked), compare_linked);
}

static void match_links(struct search *search, const found_files *files)
{
    vec_foreach(file, files) {
        struct linked *linked = find_linked(search, file);

        if (!linked || (linked->path && streq(linked->path, file->path)))
            continue;
        linked->unseen -= linked->unseen > 0;
        if (linked->path)
            refuse_alike(search, linked->path, file->path, false);
        else
            vec_push(search->arena, &search->policy->hidden, as_literal(search->arena, file->path));
    }
}

/* Only a secret is worth looking for beyond the workspace. */
static bool may_hold_a_link(const struct search *search, const char *path)
{
    struct stat status;

    vec_foreach(linked, &search->linked)
        if (linked->unseen && look_at(search->environment, path, &status) &&
            status.st_dev == linked->device &&
            (!linked->path ||
             covering_file_rules(search->arena, search->refusals, linked->path, false, OP_READ)
                 .count))
            return true;
    return false;
}

static void add_hard_links(struct search *search)
{
    if (!search->linked.count)
        return;
    qsort(search->linked.items, search->linked.count, sizeof(struct linked), compare_linked);
    match_links(search, workspace_files(search->context, search->environment));
    vec_foreach(path, &search->allowed) {
        found_files files = {};

        if (!is_within(*path, search->environment->workspace) && may_hold_a_link(search, *path))
            list_tree(search->context, search->environment, *path, ANY_DEPTH, &files);
        match_links(search, &files);
    }
}

/* What is refused may be shown elsewhere as a whole, or only a part of it may. */
static void add_bind_mounts(struct search *search, const mount_table *mounts)
{
    vec_foreach(path, &search->refused) {
        const mount_aliases aliases = aliases_across(search->arena, mounts, mounts, *path);
        struct stat status;

        vec_foreach(alias, &aliases)
            refuse_alike(search, alias->original, alias->path,
                         look_at(search->environment, alias->path, &status) &&
                             S_ISDIR(status.st_mode));
    }
}

/* Its own folders are where we see them, whatever the agent sees. */
static void hide_own_folders(struct search *search, const mount_table *mounts)
{
    const mount_table ours = read_mounts(search->arena, "");

    for (int i = 0; i < PLACE_COUNT; i++) {
        const char *real = resolve_path(search->arena, "", place(i), NULL);
        const mount_aliases aliases = aliases_across(search->arena, &ours, mounts, real);

        vec_foreach(alias, &aliases)
            if (!is_within(alias->path, real))
                vec_push(search->arena, &search->policy->hidden,
                         as_literal(search->arena, alias->path));
    }
}

/* One name of each folder tells, since ext4 and others ignore case folder by folder. */
static void find_caseless(struct search *search, const found_files *files)
{
    const char *tried = "", *found = NOWHERE;

    vec_foreach(file, files) {
        const size_t size = basename(file->path) - file->path - 1;

        if (!size || is_within(file->path, found) ||
            (strlen(tried) == size && after_prefix(file->path, tried)) ||
            !strpbrk(file->path + size, LETTERS))
            continue;
        tried = arena_copy(search->arena, file->path, size);
        if (ignores_case(search->environment, file->path))
            vec_push(search->arena, &search->policy->caseless,
                     as_literal(search->arena, found = tried));
    }
}

void add_aliases(struct context *context, struct policy *policy,
                 const struct environment *environment)
{
    struct search search = {
        .context = context, .arena = &context->arena, .policy = policy, .environment = environment};
    const mount_table mounts = read_mounts(search.arena, environment->root);
    found_files outside = {};

    hide_own_folders(&search, &mounts);
    compile_refusals(&search);
    look_for_own_links(&search);
    if (!search.refusals || (!search.refusals->policy->rules.count && !search.linked.count))
        return;
    vec_foreach(path, &search.refused)
        if (!is_within(*path, environment->workspace))
            list_tree(context, environment, *path, REFUSED_DEPTH, &outside);
    look_for_names(&search, workspace_files(context, environment));
    look_for_names(&search, &outside);
    add_hard_links(&search);
    add_bind_mounts(&search, &mounts);
    find_caseless(&search, workspace_files(context, environment));
    find_caseless(&search, &outside);
    refuse_disguised_names(search.arena, policy);
}
