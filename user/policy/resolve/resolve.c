// SPDX-License-Identifier: Apache-2.0
#include "policy/resolve/resolve.h"

#include "base/file.h"
#include "base/links.h"
#include "base/places.h"
#include "base/settings.h"
#include "base/text.h"
#include "policy/compile/evaluate.h"
#include "policy/lang/slips.h"
#include "policy/lang/words.h"
#include "policy/resolve/file_tree.h"
#include "policy/resolve/repositories.h"
#include "policy/resolve/steps.h"

#include <fcntl.h>
#include <pwd.h>
#include <strings.h>
#include <sys/stat.h>

#define MAX_PROJECTS 8

struct resolver {
    struct context *context;
    struct arena *arena;
    struct policy *policy;
    const struct environment *environment;
    const struct compiled *writable; /* all that the agent might be let write; made on demand */
    struct link_filter filter;
};

enum form {
    FORM_PATH,
    FORM_COMMAND,
    FORM_DESTINATION
};

typedef void visitor(struct resolver *resolver, patterns *list, enum form form, bool grants);

static void visit_patterns(struct resolver *resolver, struct rule *rule, visitor *visit)
{
    static const enum form forms[KIND_COUNT] = {FORM_PATH, FORM_COMMAND, FORM_DESTINATION};
    const bool allows = rule->action == VERDICT_ALLOW;

    for (int op = 0; op < RULE_OPS; op++)
        visit(resolver, &rule->covers[op], forms[kind_of(op)], allows);
    for (int kind = 0; kind < KIND_COUNT; kind++)
        visit(resolver, &rule->except[kind], forms[kind], !allows);
    visit(resolver, &rule->when.programs, FORM_PATH, allows);
    visit(resolver, &rule->unless.programs, FORM_PATH, !allows);
}

static void substitute_list(struct resolver *resolver, patterns *list, enum form form, bool grants)
{
    const struct environment *environment = resolver->environment;
    patterns done = {};

    if (grants && environment->for_grants)
        environment = environment->for_grants;
    vec_foreach(pattern, list)
        if (check_for_slips(resolver->context, pattern, form == FORM_COMMAND))
            (void)substitute_all(resolver->context, environment, pattern, &done);
    *list = done;
}

static void resolve_users(struct resolver *resolver, patterns *users)
{
    substitute_list(resolver, users, FORM_PATH, false);
    vec_foreach(user, users) {
        const struct passwd *entry = getpwnam(user->text);

        if (entry)
            user->text = arena_printf(resolver->arena, "%u", entry->pw_uid);
    }
}

/* A condition takes a program's name for the file that it resolves to. */
static void resolve_condition(struct resolver *resolver, struct condition *condition)
{
    const struct environment *environment = resolver->environment;

    resolve_users(resolver, &condition->users);
    vec_foreach(program, &condition->programs) {
        if (strchr(program->text, '/') || strncasecmp(program->text, "sha256:", 7) == 0)
            continue;

        const char *path =
            search_path(resolver->arena, environment->root, environment->path, program->text);
        if (!path)
            report_warning(resolver->context, program->at,
                           "no program \"%s\" is on PATH, so /usr/bin/%s "
                           "is taken",
                           program->text, program->text);
        program->text = path ? as_literal(resolver->arena, path)
                             : arena_printf(resolver->arena, "/usr/bin/%s", program->text);
    }
}

static void add_link_targets(struct resolver *resolver, patterns *list, enum form form,
                             bool grants);

/* An over-estimate: it ignores refusals and conditions, and follows every link. */
static void compile_writable(struct resolver *resolver)
{
    struct context *context = resolver->context;
    struct policy *policy = policy_new(context, resolver->policy->source);
    struct rule all = {.name = "writable", .action = VERDICT_ALLOW};

    vec_foreach(rule, &resolver->policy->rules)
        vec_foreach(pattern, &rule->covers[OP_WRITE])
            if (rule->action != VERDICT_DENY && !rule->offers)
                vec_push(resolver->arena, &all.covers[OP_WRITE], *pattern);
    add_link_targets(resolver, &all.covers[OP_WRITE], FORM_PATH, false);
    vec_push(resolver->arena, &policy->rules, all);
    policy->defaults[OP_WRITE] = policy_default(resolver->policy, OP_WRITE);
    resolver->writable = compile_for_paths(context, policy);
}

static bool may_write(const struct resolver *resolver, const char *path)
{
    const struct caller anyone = {};

    return !resolver->writable ||
           RULING_VERDICT(evaluate_file(&resolver->writable->tables, &anyone, path, false,
                                        OP_WRITE)) != VERDICT_DENY;
}

static bool is_beneath(const char *path, const char *folder)
{
    const char *rest = after_prefix(path, folder);

    return rest && rest[0] == '/';
}

/* Could the agent, in this run or an earlier one, not have made the link? */
static bool trusts_link(const struct link_filter *filter, const char *link)
{
    struct resolver *resolver = (struct resolver *)filter->data;
    const struct environment *environment = resolver->environment;
    const char *folder = arena_printf(resolver->arena, "%s%.*s/", environment->root,
                                      (int)(strrchr(link, '/') - link), link);
    struct stat status;

    if (!resolver->writable && !resolver->context->errors)
        compile_writable(resolver);
    if (!may_write(resolver, link))
        return true;
    if (stat(folder, &status) < 0 || status.st_uid != 0 || (status.st_mode & 022))
        return false;
    /* Root that may write anywhere gains nothing by a link among the system's own files. */
    return environment->uid != 0 ||
           (may_write(resolver, "/") && !is_beneath(link, environment->workspace) &&
            !is_beneath(link, environment->home) && !is_beneath(link, environment->tmpdir));
}

static const char *follow(struct resolver *resolver, const char *path, bool grants,
                          struct position at)
{
    /* These links lead somewhere else for each process. */
    if (is_beneath(path, "/proc") || streq(path, "/dev/fd") || is_beneath(path, "/dev/fd") ||
        after_prefix(path, "/dev/std")) {
        if (after_prefix(path, "/proc/self") || after_prefix(path, "/proc/thread-self"))
            report_warning(resolver->context, at,
                           "\"%s\" matches nothing: rules see /proc/PID, "
                           "so write /proc/*",
                           path);
        return path;
    }

    const char *real = resolve_path(resolver->arena, resolver->environment->root, path,
                                    grants ? &resolver->filter : NULL);
    if (!real)
        report_warning(resolver->context, at,
                       "%s is a symlink that the agent could have made, so "
                       "it allows nothing; name where it leads instead",
                       resolver->filter.refused);
    return real;
}

/* The path pattern with its literal start resolved, or NULL if that changes nothing. */
static const char *through_links(struct resolver *resolver, const char *text, bool grants,
                                 struct position at)
{
    size_t size = span_without(text, "*?[");

    if (text[0] != '/' || strstr(text, "/..") || strstr(text, "/./"))
        return NULL;
    while (text[size] && text[size] != '/')
        size--;
    while (size && text[size - 1] == '/')
        size--;

    const char *start = unescape(resolver->arena, text, size);
    const char *real = size ? follow(resolver, start, grants, at) : NULL;
    if (!real || streq(real, start))
        return NULL;
    return arena_printf(resolver->arena, "%s%s", as_literal(resolver->arena, real), text + size);
}

static void note_program(struct resolver *resolver, const char *name, bool grants,
                         struct position at)
{
    const struct environment *environment = resolver->environment;

    if (strncasecmp(name, "sha256:", 7) == 0 || name[span_without(name, "*")] ||
        program_path(resolver->policy, name))
        return;

    const char *found = search_path(resolver->arena, environment->root, environment->path,
                                    unescape(resolver->arena, name, strlen(name)));
    /* The answer is shared with any allow of the same name, so it is always the careful one. */
    const char *real =
        found ? resolve_path(resolver->arena, environment->root, found, &resolver->filter) : NULL;

    if (real)
        vec_push(resolver->arena, &resolver->policy->programs,
                 (struct program){name, as_literal(resolver->arena, real)});
    else if (grants && found)
        follow(resolver, found, true, at);
    else if (grants)
        report_warning(resolver->context, at, "no program \"%s\" is on PATH, so it allows nothing",
                       name);
}

/* Where in a pattern of this form its path or program lies. */
static const char *locate_path(const char *text, enum form form, size_t *ret_size)
{
    if (form == FORM_DESTINATION && !(text = after_prefix(text, "unix:")))
        return NULL;
    *ret_size = form == FORM_COMMAND ? span_without(text, " ") : strlen(text);
    return text;
}

static const char *resolve_choice(struct resolver *resolver, const char *choice, enum form form,
                                  bool grants, struct position at)
{
    if (form == FORM_COMMAND && !strchr(choice, '/')) {
        note_program(resolver, choice, grants, at);
        return NULL;
    }

    const char *real = through_links(resolver, choice, grants, at);
    /* Refusing /bin/ls must not refuse all of busybox, so it is refused by name instead. */
    if (real && form == FORM_COMMAND && !grants && is_multi_call(real) &&
        !streq(strrchr(real, '/'), strrchr(choice, '/')))
        return strrchr(choice, '/') + 1;
    return real;
}

static void add_link_targets(struct resolver *resolver, patterns *list, enum form form, bool grants)
{
    for (size_t i = 0, count = list->count; i < count && !resolver->context->exhausted; i++) {
        const struct pattern pattern = list->items[i];
        size_t size = 0;
        const char *path = locate_path(pattern.text, form, &size);
        const strings choices =
            path ? expand_braces(resolver->context, arena_copy(resolver->arena, path, size),
                                 pattern.at)
                 : (strings){};

        vec_foreach(choice, &choices) {
            const char *real = resolve_choice(resolver, *choice, form, grants, pattern.at);

            if (real)
                vec_push(resolver->arena, list,
                         (struct pattern){arena_printf(resolver->arena, "%.*s%s%s",
                                                       (int)(path - pattern.text), pattern.text,
                                                       real, path + size),
                                          pattern.at});
        }
    }
}

/* What the author of a policy lets it write is taken for more projects. */
static strings find_projects(struct resolver *resolver)
{
    const char *workspace = resolver->environment->workspace;
    strings projects = {};

    vec_push(resolver->arena, &projects, workspace);
    vec_foreach(rule, &resolver->policy->rules) {
        if (!rule_grants_by_choice(rule))
            continue;
        const strings paths =
            paths_of_all(resolver->context, resolver->environment, &rule->covers[OP_WRITE]);

        vec_foreach(path, &paths)
            if (!is_within(*path, workspace))
                vec_push(resolver->arena, &projects, *path);
    }
    /* Each multiplies the patterns that use it, so beyond a few they give way to the root. */
    if (projects.count > MAX_PROJECTS) {
        projects.items[0] = "/";
        projects.count = 1;
    }
    return projects;
}

static void keep_files_with_secrets(struct resolver *resolver, patterns *list)
{
    patterns kept = {};

    vec_foreach(pattern, list) {
        const strings paths = paths_of(resolver->context, resolver->environment, pattern);

        vec_foreach(path, &paths) {
            const char *text = read_settings_file(resolver->arena, resolver->environment, *path);
            auto_buf struct buf cleaned = {};

            if (text && put_without_secrets(&cleaned, text))
                vec_push(resolver->arena, &kept,
                         (struct pattern){as_literal(resolver->arena, *path), pattern->at});
        }
    }
    if (list->count && !kept.count)
        vec_push(resolver->arena, &kept, (struct pattern){NOWHERE, list->items[0].at});
    *list = kept;
}

static void fix_if_writable(struct resolver *resolver, const char *path)
{
    if (!resolver->writable && !resolver->context->errors)
        compile_writable(resolver);
    if (may_write(resolver, path))
        vec_push(resolver->arena, &resolver->policy->fixed, as_literal(resolver->arena, path));
}

/* The next run reads them again, by the same names. */
static void fix_policy_files(struct resolver *resolver)
{
    auto_free char *here = getcwd(NULL, 0);

    vec_foreach(file, &resolver->policy->files) {
        const char *named = arena_printf(resolver->arena, "%s/%s", **file == '/' ? "" : here ?: "", *file);
        const char *real = resolve_path(resolver->arena, "", named, NULL);

        /* Nothing lies beneath NOWHERE, so no link is followed. */
        named = resolve_path(resolver->arena, NOWHERE, named, NULL);
        fix_if_writable(resolver, real);
        if (!streq(named, real))
            fix_if_writable(resolver, named);
    }
}

static void except_what_is_allowed(struct resolver *resolver, struct rule *offer, enum op op)
{
    vec_foreach(rule, &resolver->policy->rules)
        for (enum op allowed = op; allowed <= OP_WRITE; allowed++)
            vec_foreach(pattern, &rule->covers[allowed])
                if (rule->action == VERDICT_ALLOW && rule_is_for_agent(resolver->policy, rule))
                    vec_push(resolver->arena, &offer->except[KIND_FILE],
                             (struct pattern){pattern->text, offer->at});
}

/* A rule with `offer` asks only in the place of a default that denies, and only `run` can act on
 * the answer. */
static void settle_offers(struct resolver *resolver)
{
    vec_foreach(rule, &resolver->policy->rules) {
        const enum op op = rule->covers[OP_READ].count ? OP_READ : OP_WRITE;

        if (!rule->offers)
            continue;
        if (rule->action == VERDICT_ASK && !resolver->environment->is_viewless &&
            !(resolver->environment->is_compared && rule_is_built_in(rule)) &&
            policy_default(resolver->policy, op) == VERDICT_DENY)
            except_what_is_allowed(resolver, rule, op);
        else
            vec_push(resolver->arena, &rule->except[KIND_FILE], (struct pattern){"/", rule->at});
    }
}

void deny_what_cannot_ask(struct policy *policy)
{
    if (!policy->never_asks)
        return;
    vec_foreach(rule, &policy->rules)
        rule->action = rule->action == VERDICT_ASK ? VERDICT_DENY : rule->action;
    for (int op = 0; op < OP_COUNT; op++)
        policy->defaults[op] =
            policy->defaults[op] == VERDICT_ASK ? VERDICT_DENY : policy->defaults[op];
    vec_foreach(guardrail, &policy->guardrails)
        guardrail->remedy = guardrail->remedy == REMEDY_ASK ? REMEDY_DENY : guardrail->remedy;
}

static void resolve_variables(struct resolver *resolver, struct rule *rule)
{
    visit_patterns(resolver, rule, substitute_list);
    substitute_list(resolver, &rule->requests, FORM_DESTINATION, rule->action == VERDICT_ALLOW);
    substitute_list(resolver, &rule->except_requests, FORM_DESTINATION,
                    rule->action != VERDICT_ALLOW);
    resolve_condition(resolver, &rule->when);
    resolve_condition(resolver, &rule->unless);
    if (rule->when.file == FILE_WITH_SECRETS)
        keep_files_with_secrets(resolver, &rule->covers[OP_READ]);
    if (rule->when.agents.count)
        resolver->policy->agent = resolver->environment->agent;
}

static bool spares_own_files(const struct policy *policy)
{
    vec_foreach(rule, &policy->rules)
        if (rule->unless.file == FILE_OWN)
            return true;
    return false;
}

void policy_resolve(struct context *context, struct policy *policy,
                    const struct environment *environment)
{
    struct environment known = *environment;
    struct resolver resolver = {
        context, &context->arena, policy, &known, NULL, {trusts_link, &resolver, NULL}};

    deny_what_cannot_ask(policy);
    vec_foreach(rule, &policy->rules)
        if (rule_grants_by_choice(rule))
            resolve_variables(&resolver, rule);
    known.projects = find_projects(&resolver);
    vec_foreach(rule, &policy->rules)
        if (!rule_grants_by_choice(rule))
            resolve_variables(&resolver, rule);
    resolve_credentials(context, policy, &known);
    vec_foreach(rule, &policy->rules)
        visit_patterns(&resolver, rule, add_link_targets);
    substitute_list(&resolver, &policy->summarised, FORM_PATH, false);
    substitute_list(&resolver, &policy->passed, FORM_PATH, false);
    fix_policy_files(&resolver);
    settle_offers(&resolver);
    if (!context->errors && environment->is_viewless)
        add_viewless_rules(context, policy, &known);
    if (!context->errors)
        add_aliases(context, policy, &known);
    policy->committed.count = 0;
    if (!context->errors && !environment->is_anyones && spares_own_files(policy))
        add_committed_env_files(context, policy, &known);
    resolve_artifacts(context, policy, environment);
}

static void add_both_ends(struct arena *arena, strings *list, const char *path)
{
    vec_push(arena, list, as_literal(arena, path));
    vec_push(arena, list, as_literal(arena, resolve_path(arena, "", path, NULL)));
}

struct floor_paths floor_paths_here(struct arena *arena)
{
    /* Where a network manager may point resolv.conf later. */
    static const char *const managed[] = {
        "/run/systemd/resolve/resolv.conf", "/run/systemd/resolve/stub-resolv.conf",
        "/run/NetworkManager/resolv.conf", "/run/resolvconf/resolv.conf"};
    static const char *const beside[] = {GATEWAY_PROGRAM, INSPECTOR_PROGRAM, UNPACKER_PROGRAM};
    auto_free char *program = read_link_at(AT_FDCWD, "/proc/self/exe");
    struct floor_paths floor = {};

    for (int i = 0; i < PLACE_COUNT; i++)
        add_both_ends(arena, &floor.hidden, place(i));
    if (program && ends_with(program, " (deleted)")) /* by an upgrade */
        *strrchr(program, ' ') = '\0';
    if (program) {
        add_both_ends(arena, &floor.fixed, program);
        for (size_t i = 0; i < COUNT_OF(beside); i++)
            add_both_ends(arena, &floor.fixed,
                          arena_printf(arena, "%s/%s", folder_of(arena, program), beside[i]));
    }
    add_both_ends(arena, &floor.fixed, RUNTIME_FOLDER);
    add_both_ends(arena, &floor.resolver, "/etc/hosts");
    add_both_ends(arena, &floor.resolver, "/etc/resolv.conf");
    for (size_t i = 0; i < COUNT_OF(managed); i++)
        add_both_ends(arena, &floor.resolver, managed[i]);
    return floor;
}
