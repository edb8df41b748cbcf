// SPDX-License-Identifier: Apache-2.0
#include "policy/resolve/steps.h"

#include "base/links.h"
#include "base/text.h"
#include "policy/lang/words.h"
#include "policy/resolve/file_tree.h"

#include <pwd.h>

#define SUFFIX ".shared"

struct stand_in {
    struct context *context;
    struct arena *arena;
    const struct policy *policy;
    const struct environment *environment;
    const char *persons_home; /* NULL if the agent's user is nobody else's */
    __typeof__((struct policy){}.rules) rules;
};

/* A service with a user of its own is kept from others' files by their modes. */
static const char *persons_home(struct arena *arena, uid_t uid)
{
    const struct passwd *entry = getpwuid(uid);

    if (!entry || ends_with(entry->pw_shell, "/nologin") || ends_with(entry->pw_shell, "/false"))
        return NULL;
    return resolve_path(arena, "", entry->pw_dir, NULL);
}

/* Not so in a container, or a unit with PrivateTmp. */
static bool is_the_hosts(const struct stand_in *work, const char *folder, struct stat *ret)
{
    struct stat ours;

    return look_at(work->environment, folder, ret) && lstat(folder, &ours) == 0 &&
           ours.st_dev == ret->st_dev && ours.st_ino == ret->st_ino;
}

static void add_path(struct stand_in *work, patterns *list, const char *path, struct position at)
{
    vec_push(work->arena, list, (struct pattern){as_literal(work->arena, path), at});
}

static strings paths_in(struct stand_in *work, const patterns *list)
{
    return paths_of_all(work->context, work->environment, list);
}

/* As in the view: the workspace, the home folder, and what the policy's author allows. */
static void except_what_is_named(struct stand_in *work, struct rule *rule, const char *folder)
{
    strings named = {};

    vec_push(work->arena, &named, work->environment->workspace);
    vec_push(work->arena, &named, work->environment->home);
    vec_foreach(own, &work->policy->rules)
        for (int op = OP_READ; op <= OP_WRITE && rule_grants_by_choice(own); op++) {
            const strings paths = paths_in(work, &own->covers[op]);

            vec_append(work->arena, &named, &paths);
        }
    vec_foreach(path, &named)
        if (is_within(*path, folder))
            add_path(work, &rule->except[KIND_FILE], *path, rule->at);
}

static struct rule rule_beside(struct stand_in *work, const struct rule *rule, const char *suffix)
{
    return (struct rule){.name = arena_printf(work->arena, "%.*s%s",
                                              (int)(MAX_RULE_NAME - strlen(suffix)), rule->name,
                                              suffix),
                         .at = rule->at,
                         .action = VERDICT_DENY};
}

/* In a folder such as /tmp the kernel can tell the agent's files from the others'. In a cache it
 * needs theirs, and they would run its. */
static void guard_folders(struct stand_in *work, const struct rule *rule)
{
    struct rule others = rule_beside(work, rule, ".others"),
                shared = rule_beside(work, rule, SUFFIX);
    const strings folders = paths_in(work, &rule->covers[OP_WRITE]);
    struct stat status;

    vec_foreach(folder, &folders) {
        if (is_within(*folder, work->environment->workspace))
            continue;
        if (is_the_hosts(work, *folder, &status) && (status.st_mode & S_ISVTX)) {
            add_path(work, &others.covers[OP_READ], *folder, rule->at);
            except_what_is_named(work, &others, *folder);
        } else if (is_within(*folder, work->persons_home) &&
                   is_the_hosts(work, work->persons_home, &status)) {
            add_path(work, &shared.covers[OP_WRITE], *folder, rule->at);
            except_what_is_named(work, &shared, *folder);
        }
    }
    others.when.file = FILE_FOREIGN;
    others.message = "This is another program's, or is from before the attach. To share it, allow "
                     "its path in a rule of your own.";
    shared.action = work->policy->never_asks ? VERDICT_DENY : VERDICT_ASK;
    shared.together = true;
    shared.message = "Programs outside the agent run what is written here. To share it, allow its "
                     "path in a rule of your own; or give the agent a user of its own.";
    if (others.covers[OP_READ].count)
        vec_push(work->arena, &work->rules, others);
    if (shared.covers[OP_WRITE].count)
        vec_push(work->arena, &work->rules, shared);
}

/* A file that is clean now may be given a token later, so it stays refused; but not quietly, since
 * its tool then does without a private registry. */
static void announce_refusal(struct stand_in *work, const struct rule *quiet, const strings *files)
{
    const strings refused = paths_in(work, &quiet->covers[OP_READ]);
    struct rule loud = *quiet;

    memset(loud.covers, 0, sizeof(loud.covers));
    loud.name = rule_beside(work, quiet, SUFFIX).name;
    loud.quiet = false;
    loud.message = arena_printf(
        work->arena,
        "Its settings, such as a private registry, are not applied: only \"agbpf run\" can show a "
        "copy without the secrets. Give them in variables, or extend %s with an exception.",
        quiet->name);
    vec_foreach(file, files)
        vec_foreach(path, &refused)
            if (is_within(*file, *path))
                add_path(work, &loud.covers[OP_READ], *file, quiet->at);
    if (loud.covers[OP_READ].count)
        vec_push(work->arena, &work->rules, loud);
}

static strings files_to_copy(struct stand_in *work)
{
    patterns copied = {};

    vec_foreach(rule, &work->policy->rules)
        vec_foreach(pattern, &rule->covers[OP_READ])
            if (rule->privacy == PRIVATE_COPY)
                vec_push(work->arena, &copied, *pattern);
    return paths_in(work, &copied);
}

void add_viewless_rules(struct context *context, struct policy *policy,
                        const struct environment *environment)
{
    struct arena *arena = &context->arena;
    struct stand_in work = {
        context, arena, policy, environment, persons_home(arena, environment->uid), {}};
    const strings copied = files_to_copy(&work);

    /* Of two rules that deny, the first is the one that is recorded. */
    vec_foreach(rule, &policy->rules) {
        if (rule->quiet && rule->action == VERDICT_DENY && rule_is_built_in(rule))
            announce_refusal(&work, rule, &copied);
        vec_push(arena, &work.rules, *rule);
        if (work.persons_home && rule->privacy && rule_is_for_agent(policy, rule))
            guard_folders(&work, rule);
    }
    policy->rules = work.rules;
}
