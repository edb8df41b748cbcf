// SPDX-License-Identifier: Apache-2.0
#include "view/view.h"

#include "base/file.h"
#include "base/links.h"
#include "base/places.h"
#include "base/sha256.h"
#include "base/text.h"
#include "policy/check/fix.h"
#include "policy/lang/words.h"
#include "policy/resolve/file_tree.h"
#include "view/cleaning.h"

#include <fcntl.h>
#include <sys/file.h>

#define MAX_SIDE_BY_SIDE 1024

struct plan {
    struct context *context;
    struct arena *arena;
    const struct checked_policy *checked;
    const struct environment *environment;
    struct private_view *view;
    const char *key;    /* runs with the same one have the same private files */
    const char *layers; /* the folder of them that this run has locked */
    struct error *error;
};

static const char *view_key(const struct plan *plan)
{
    const char *workspace = plan->environment->workspace;
    char digest[SHA256_HEX + 1];

    (void)sha256_printf(digest, "%s %s %s", plan->environment->agent ?: "",
                        plan->checked->policy->name, workspace);
    return arena_printf(plan->arena, "%.64s-%.16s", basename(workspace), digest);
}

static const char *state_path(const struct plan *plan, const char *name)
{
    return resolve_path(plan->arena, "",
                        arena_printf(plan->arena, "%s/views/%s/%s",
                                     user_state_folder(plan->arena, plan->environment->home),
                                     plan->key, name),
                        NULL);
}

static void add_entry(struct plan *plan, enum view_kind kind, const char *path, const char *source)
{
    vec_foreach(entry, &plan->view->entries)
        if (streq(entry->path, path))
            return;
    vec_push(plan->arena, &plan->view->entries, (struct view_entry){kind, path, source});
}

/* Anyone could have made it first, in a folder such as /tmp. */
static int make_own_folder(struct plan *plan, const char *path)
{
    auto_close int made = open_made_directory(path, 0700);
    struct stat status;

    if (made < 0)
        return fail(plan->error, made, "cannot make %s, for the agent's private files: %m", path);
    if (lstat(path, &status) < 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
        (status.st_mode & 022))
        return fail(plan->error, -EPERM,
                    "%s is for the agent's private files, but is not yours alone; remove it", path);
    return 0;
}

static int add_own_folder(struct plan *plan, const char *path)
{
    const char *ours = arena_printf(plan->arena, "%s/.agbpf-%u", path, geteuid());
    const char *source = arena_printf(plan->arena, "%s/%s", ours, plan->key);
    struct stat status;
    const int r = make_own_folder(plan, ours);

    if (r < 0)
        return r;
    if (stat(path, &status) < 0 || (mkdir(source, 0700) < 0 && errno != EEXIST) ||
        chmod(source, status.st_mode & 07777) < 0)
        return fail(plan->error, negative_errno(), "cannot make %s: %m", source);
    add_entry(plan, VIEW_BIND, path, source);
    return 0;
}

/* Two overlays cannot share the folder of their changes, so runs side by side take one each. */
static int lock_layers(struct plan *plan)
{
    for (int i = 0; i < MAX_SIDE_BY_SIDE; i++) {
        const char *path = state_path(plan, arena_printf(plan->arena, "%d", i));
        auto_close int folder =
            make_own_folder(plan, state_path(plan, "")) ?: open_made_directory(path, 0700);

        if (folder < 0)
            return fail(plan->error, folder, "cannot make %s, for the agent's private files: %m",
                        path);
        if (flock(folder, LOCK_EX | LOCK_NB) == 0) {
            vec_push(plan->arena, &plan->view->locks, TAKE_FD(folder));
            plan->layers = path;
            return 0;
        }
    }
    return fail(plan->error, -EBUSY, "over the limit of %d runs at once in one workspace",
                MAX_SIDE_BY_SIDE);
}

static int add_layer(struct plan *plan, const char *path)
{
    const int r = plan->layers ? 0 : lock_layers(plan);

    if (r == 0)
        add_entry(plan, VIEW_LAYER, path,
                  arena_printf(plan->arena, "%s%s.layer", plan->layers, path));
    return r;
}

/* A mount needs a folder, but nobody wants a ~/go for a tool that they do not have. */
static bool is_worth_making(const struct plan *plan, const struct rule *rule, const char *path)
{
    char *missing = arena_printf(plan->arena, "%s", path), *slash;

    for (; (slash = strrchr(missing, '/')) != missing; *slash = '\0')
        if (access(arena_copy(plan->arena, missing, slash - missing), F_OK) == 0)
            break;
    return rule->when.agents.count || is_broad_folder(missing) || streq(missing, path) ||
           search_path(plan->arena, "", plan->environment->path, slash + 1 + (slash[1] == '.'));
}

/* The workspace is never hidden, nor a folder that the policy's author allows as a whole. */
static bool stays_shared(const struct plan *plan, const char *path)
{
    if (is_within(path, plan->environment->workspace))
        return true;
    vec_foreach(rule, &plan->checked->policy->rules)
        vec_foreach(pattern, &rule->covers[OP_WRITE]) {
            const strings paths = rule_grants_by_choice(rule)
                                      ? paths_of(plan->context, plan->environment, pattern)
                                      : (strings){};

            if (lists_text(&paths, path))
                return true;
        }
    return false;
}

/* Returns whether the rule may go on allowing it, or a negative errno. */
static int add_private(struct plan *plan, const struct rule *rule, const char *path)
{
    struct stat status;

    if (stays_shared(plan, path))
        return true;
    if (lstat(path, &status) < 0) {
        auto_close int made =
            is_worth_making(plan, rule, path) ? open_made_directory(path, 0700) : -ENOENT;

        if (made < 0)
            return false;
    } else if (!S_ISDIR(status.st_mode)) {
        return S_ISLNK(status.st_mode); /* whose target is among the patterns too */
    }
    if (faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) < 0)
        return false;
    return (rule->privacy == PRIVATE_ALL ? add_own_folder : add_layer)(plan, path) ?: true;
}

static int add_private_rule(struct plan *plan, struct rule *rule)
{
    patterns kept = {};

    vec_foreach(pattern, &rule->covers[OP_WRITE]) {
        const strings paths = paths_of(plan->context, plan->environment, pattern);

        vec_foreach(path, &paths) {
            const int r = add_private(plan, rule, *path);

            if (r < 0)
                return r;
            if (r)
                vec_push(plan->arena, &kept,
                         (struct pattern){as_literal(plan->arena, *path), pattern->at});
        }
    }
    if (!kept.count)
        vec_push(plan->arena, &kept, (struct pattern){NOWHERE, rule->at});
    rule->covers[OP_WRITE] = kept;
    return 0;
}

/* A refusal by the policy's own author stands. */
static bool is_copied(const struct plan *plan, const char *path)
{
    const file_rules rules =
        covering_file_rules(plan->arena, plan->checked->compiled,
                            resolve_path(plan->arena, "", path, NULL), false, OP_READ);
    /* In a user namespace root's files seem to be nobody's, and ssh then rejects its settings. */
    bool refused = plan->environment->uid && is_within(path, "/etc/ssh");

    vec_foreach(rule, &rules) {
        if ((*rule)->action == VERDICT_ALLOW)
            continue;
        if (!rule_is_built_in(*rule) && (*rule)->when.file != FILE_WITH_SECRETS)
            return false;
        refused = true;
    }
    return refused;
}

/* The agent reaches it by a link, and so by a path of its own. Were the mount to go, the original
 * would still be refused. */
static int add_copy(struct plan *plan, struct rule *rule, const char *path)
{
    const char *text =
        is_copied(plan, path) ? read_settings_file(plan->arena, plan->environment, path) : NULL;
    const char *copy = state_path(plan, arena_printf(plan->arena, "copies%s.copy", path));
    const char *link = arena_printf(plan->arena, "%s.link", copy);
    auto_buf struct buf cleaned = {};

    if (!text)
        return 0;
    put_cleaned(&cleaned, path, text);

    auto_close int folder = buf_result(&cleaned) ?: make_own_folder(plan, state_path(plan, ""))
                                ?: open_made_directory(folder_of(plan->arena, copy), 0700);
    const int r = folder < 0 ? folder : or_errno(flock(folder, LOCK_EX)) ?: replace_file_at(folder, basename(copy), cleaned.data, cleaned.size, false);
    if (r < 0 || (symlink(copy, link) < 0 && errno != EEXIST))
        return fail(plan->error, r ?: negative_errno(), "cannot copy %s to %s: %m", path, copy);
    add_entry(plan, VIEW_LINK, path, link);
    vec_push(plan->arena, &rule->covers[OP_READ],
             (struct pattern){as_literal(plan->arena, copy), rule->at});
    return 0;
}

static int add_copies(struct plan *plan, struct rule *rule)
{
    int r = 0;

    for (size_t i = 0, count = rule->covers[OP_READ].count; i < count; i++) {
        const strings paths =
            paths_of(plan->context, plan->environment, &rule->covers[OP_READ].items[i]);

        vec_foreach(path, &paths)
            r = r ?: add_copy(plan, rule, *path);
    }
    return r;
}

/* Is the nearest entry above it one that hides it, or keeps its changes aside? */
static bool is_covered_up(const struct plan *plan, const char *path)
{
    const struct view_entry *nearest = NULL;

    vec_foreach(entry, &plan->view->entries)
        if (is_within(path, entry->path) &&
            (!nearest || strlen(entry->path) > strlen(nearest->path)))
            nearest = entry;
    return nearest && (nearest->kind == VIEW_BIND || nearest->kind == VIEW_LAYER) &&
           !streq(nearest->path, path);
}

static void show(struct plan *plan, const char *path)
{
    struct stat status;

    if (is_covered_up(plan, path) && lstat(path, &status) == 0 &&
        streq(path, resolve_path(plan->arena, "", path, NULL)))
        add_entry(plan, VIEW_SHOW, path, path);
}

static void show_patterns(struct plan *plan, const patterns *list, const char *scheme)
{
    vec_foreach(pattern, list) {
        const char *text = after_prefix(pattern->text, scheme);
        const strings paths =
            text ? paths_of(plan->context, plan->environment, &(struct pattern){text, pattern->at})
                 : (strings){};

        vec_foreach(path, &paths)
            show(plan, *path);
    }
}

static bool is_public_file(struct plan *plan, const char *path)
{
    struct stat status;

    return lstat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           !is_closed_to_others(plan->environment, path);
}

/* What the policy or the command line names is meant to be reached. */
static void show_what_is_named(struct plan *plan, const strings *argv)
{
    show(plan, plan->environment->home);
    show(plan, plan->environment->workspace);
    show(plan, plan->environment->directory ?: "/");
    show(plan, plan->environment->ssh_agent ?: "/");
    vec_foreach(rule, &plan->checked->policy->rules) {
        if (rule->action != VERDICT_ALLOW || rule->privacy ||
            !rule_is_for_agent(plan->checked->policy, rule))
            continue;
        show_patterns(plan, &rule->covers[OP_READ], "");
        show_patterns(plan, &rule->covers[OP_WRITE], "");
        show_patterns(plan, &rule->covers[OP_CONNECT], "unix:");
    }
    vec_foreach(word, argv) {
        const char *path = **word == '/' ? resolve_path(plan->arena, "", *word, NULL) : NULL;

        if (path && is_covered_up(plan, path) && is_public_file(plan, path))
            add_entry(plan, VIEW_GIVE, path, path);
    }
}

static int compare_entries(const void *one, const void *two)
{
    return strcmp(((const struct view_entry *)one)->path, ((const struct view_entry *)two)->path);
}

int view_prepare(const struct checked_policy *checked, const strings *argv,
                 struct private_view *ret, struct error *error)
{
    struct context *context = checked->inquiry.context;
    struct plan plan = {
        context, &context->arena, checked, checked->inquiry.environment, ret, NULL, NULL, error};
    int r = 0;

    /* An audit changes nothing. */
    if (checked->policy->audit)
        return 0;
    plan.key = view_key(&plan);
    vec_foreach(rule, &checked->policy->rules)
        if (r == 0 && rule->privacy && rule_is_for_agent(checked->policy, rule))
            r = (rule->privacy == PRIVATE_COPY ? add_copies : add_private_rule)(&plan, rule);
    if (r == 0 && plan.layers)
        ret->copies = state_path(&plan, "copies");
    show_what_is_named(&plan, argv);
    if (ret->entries.count)
        qsort(ret->entries.items, ret->entries.count, sizeof(struct view_entry), compare_entries);
    return r;
}

void view_fit(const struct policy *first, struct policy *next)
{
    vec_foreach(rule, &next->rules)
        vec_foreach(fitted, &first->rules)
            if (rule->privacy && streq(rule->name, fitted->name))
                memcpy(rule->covers, fitted->covers, sizeof(rule->covers));
}

const struct view_entry *view_entry_at(const struct private_view *view, const char *path)
{
    vec_foreach(entry, &view->entries)
        if (streq(entry->path, path))
            return entry;
    return NULL;
}
