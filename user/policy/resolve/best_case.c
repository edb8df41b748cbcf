// SPDX-License-Identifier: Apache-2.0
#include "policy/resolve/best_case.h"

#include "base/links.h"
#include "policy/compile/evaluate.h"
#include "policy/resolve/file_tree.h"

#include <sys/stat.h>

struct powers powers_of(struct context *context, const struct policy *policy,
                        const struct environment *environment)
{
    struct policy *lenient = policy_new(context, policy->source);

    memcpy(lenient->defaults, policy->defaults, sizeof(policy->defaults));
    vec_foreach(rule, &policy->rules) {
        struct rule plain = {.name = rule->name,
                             .action = rule->action == VERDICT_DENY ? VERDICT_DENY : VERDICT_ALLOW,
                             .except[KIND_FILE] = rule->except[KIND_FILE]};

        for (int op = OP_READ; op <= OP_DELETE; op++)
            plain.covers[op] = rule->covers[op];
        if (rule->action == VERDICT_ASK && !plain.covers[OP_WRITE].count)
            plain.covers[OP_WRITE] = rule->covers[OP_READ]; /* it asks about writing too */
        if (rule_is_for_agent(policy, rule) &&
            (rule->action != VERDICT_DENY || (!rule_is_conditional(rule) && !rule->review)))
            vec_push(&context->arena, &lenient->rules, plain);
    }
    return (struct powers){&context->arena, environment, policy_compile(context, lenient, NULL)};
}

static bool policy_lets(const struct powers *powers, const char *path, enum op op)
{
    struct stat status;
    const bool is_folder = look_at(powers->environment, path, &status) && S_ISDIR(status.st_mode);

    return !powers->lenient ||
           RULING_VERDICT(evaluate_file(&powers->lenient->tables, &(struct caller){}, path,
                                        is_folder, op)) != VERDICT_DENY;
}

/* It and all the folders above it, or those of them that exist. */
static bool is_roots_alone(const struct powers *powers, const char *path)
{
    char *whole = arena_printf(powers->arena, "%s%s", powers->environment->root, path);
    struct stat status;

    for (char *end = whole + strlen(whole); end && end > whole + strlen(powers->environment->root);
         end = strrchr(whole, '/')) {
        *end = '\0';
        if (lstat(whole, &status) == 0 && !S_ISLNK(status.st_mode) &&
            (status.st_uid != 0 || (status.st_mode & 022)))
            return false;
    }
    return true;
}

static bool could_write(const struct powers *powers, const char *path)
{
    return policy_lets(powers, path, OP_WRITE) &&
           (powers->environment->uid == 0 || !is_roots_alone(powers, path));
}

static bool is_fixed_link(const struct link_filter *filter, const char *link)
{
    return !could_write(filter->data, link);
}

bool could_change(const struct powers *powers, const char *path)
{
    const char *real = resolve_path(powers->arena, powers->environment->root, path,
                                    &(struct link_filter){is_fixed_link, powers, NULL});

    return !real || could_write(powers, real);
}

bool could_read(const struct powers *powers, const char *path)
{
    return policy_lets(powers, resolve_path(powers->arena, powers->environment->root, path, NULL),
                       OP_READ);
}
