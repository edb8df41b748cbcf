// SPDX-License-Identifier: Apache-2.0
#include "policy/resolve/environment.h"

#include "base/links.h"
#include "base/text.h"
#include "policy/lang/words.h"
#include "policy/resolve/agents.h"
#include "policy/resolve/model_hosts.h"
#include "policy/resolve/repositories.h"

#include <strings.h>
#include <sys/stat.h>

#define MAX_VARIABLES 256

static strings only(struct arena *arena, const char *value)
{
    strings values = {};

    vec_push(arena, &values, value);
    return values;
}

/* The command's file, or all the packages that npm installed with it. What is under /usr is left
 * out, so that most commands resolve a policy to the same text and share its table. */
static strings install_tree(struct arena *arena, const struct environment *environment)
{
    const char *command = environment->command;
    const char *found = !command               ? NULL
                        : strchr(command, '/') ? real_path(arena, command)
                                               : search_path(arena, "", environment->path, command);
    const char *file = found ? resolve_path(arena, "", found, NULL) : "/usr/",
               *packages = strstr(file, "/node_modules/");
    struct stat status;

    if (after_prefix(file, "/usr/") || stat(file, &status) < 0 || !S_ISREG(status.st_mode) ||
        !(status.st_mode & 0111))
        return only(arena, NOWHERE);
    if (!packages)
        return only(arena, file);

    strings tree = only(arena, arena_copy(arena, file, packages - file + strlen("/node_modules")));
    vec_push(arena, &tree, arena_printf(arena, "%.*s/package.json", (int)(packages - file), file));
    return tree;
}

/* The agent runs it for "agbpf why". */
static const char *own_program(struct arena *arena, const struct environment *environment)
{
    const char *program = environment->command ? real_path(arena, "/proc/self/exe") : NULL;

    return program && !after_prefix(program, "/usr/") ? program : NOWHERE;
}

static strings homes(struct arena *arena, const struct environment *environment)
{
    strings values = only(arena, environment->home);

    if (environment->second_home)
        vec_push(arena, &values, environment->second_home);
    return values;
}

/* Known by its address, since any other value is literal. */
static const char any_path[] = "/**";

static const char *const built_in_names[] = {"WORKSPACE",
                                             "HOME",
                                             "TMPDIR",
                                             "GIT_COMMON_DIR",
                                             "STARTING_REPOSITORY",
                                             "INSTALL_TREE",
                                             "STARTING_REPOSITORIES",
                                             "GIT_OBEYS",
                                             "PROJECTS",
                                             "MODEL_KEYS",
                                             "CLAUDE_PROJECTS",
                                             "MODEL_HOSTS",
                                             "HOST_NAME",
                                             "SSH_AUTH_SOCK",
                                             "AGBPF",
                                             NULL};

/* By its place in that list. */
static strings built_in_value(struct context *context, const struct environment *environment,
                              size_t index)
{
    struct arena *arena = &context->arena;

    switch (index) {
    case 0:
        context->uses_workspace = true;
        return only(arena, environment->workspace);
    case 1:
        return homes(arena, environment);
    case 2:
        return only(arena, environment->tmpdir);
    case 3:
        return only(arena, git_common_dir(arena, environment));
    case 4:
        return only(arena, starting_repository(arena, environment));
    case 5:
        return install_tree(arena, environment);
    case 6:
        return starting_repositories(context, environment);
    case 7:
        return git_obeyed_paths(context, environment);
    case 8:
        return environment->projects.count ? environment->projects
                                           : only(arena, environment->workspace);
    case 9:
        return model_keys(arena, environment);
    case 10:
        return claude_projects(arena, environment);
    case 11:
        return model_hosts(arena, environment);
    case 12:
        return only(arena, own_host_name(arena, environment));
    case 13:
        return only(arena, environment->ssh_agent ?: NOWHERE);
    default:
        return only(arena, own_program(arena, environment));
    }
}

static bool look_up(struct context *context, const struct environment *environment,
                    const char *name, struct position at, strings *ret)
{
    struct arena *arena = &context->arena;
    strings names = {};

    for (size_t i = environment->variables.count; i-- > 0;) {
        if (streq(*vec_push(arena, &names, environment->variables.items[i].name), name)) {
            *ret = only(arena, environment->variables.items[i].value);
            return true;
        }
    }
    for (size_t i = 0; built_in_names[i]; i++) {
        if (streq(*vec_push(arena, &names, built_in_names[i]), name)) {
            *ret = environment->is_anyones && !strstr(name, "HOST")
                       ? only(arena, any_path)
                       : built_in_value(context, environment, i);
            return true;
        }
    }
    vec_push(arena, &names, NULL);

    const char *close = closest_word(name, names.items);
    if (close)
        report(context, at, "the variable ${%s} is not defined; did you mean ${%s}?", name, close);
    else
        report(context, at, "the variable ${%s} is not defined; give it with --set %s=VALUE", name,
               name);
    return false;
}

static void put_value(struct buf *out, const char *value, bool before_slash)
{
    size_t size = strlen(value);

    while (size && value[size - 1] == '/' && (size > 1 || before_slash))
        size--;
    put_literal(out, value, size);
}

/* Takes a name off the value that ends OUT for each "/.." at AT, and returns what follows those. */
static const char *climb(struct buf *out, size_t start, const char *at)
{
    for (; after_prefix(at, "/../") || streq(at, "/.."); at += strlen("/..")) {
        while (out->size > start && out->data[--out->size] != '/') {
        }
        if (out->size == start && streq(at, "/.."))
            buf_putc(out, '/');
    }
    return at;
}

struct substitution {
    struct context *context;
    const struct environment *environment;
    const struct pattern *pattern;
    struct buf out;
    patterns *done;
};

/* Goes on from AT, once for each value of each variable. */
static bool substitute_rest(struct substitution *work, const char *at)
{
    struct arena *arena = &work->context->arena;
    strings values = {};

    for (size_t plain; *at && !after_prefix(at, "${"); at += plain)
        buf_put(&work->out, at, plain = span_without(at, "$") ?: 1);
    if (!*at) {
        vec_push(arena, work->done,
                 (struct pattern){arena_text(arena, &work->out), work->pattern->at});
        return work->done->count <= MAX_PATTERNS ||
               count_patterns(work->context, work->done->count, work->pattern->at);
    }

    const char *name = at + 2, *end = strchr(name, '}');
    const size_t size = work->out.size;
    if (!end)
        report(work->context, work->pattern->at, "\"%s\" has a ${ that is never closed",
               work->pattern->text);
    if (!end || !look_up(work->context, work->environment, arena_copy(arena, name, end - name),
                         work->pattern->at, &values))
        return false;
    if (!values.count)
        values = only(arena, NOWHERE);
    vec_foreach(value, &values) {
        const char *rest = end + 1;

        work->out.size = size;
        if (*value == any_path)
            buf_puts(&work->out, any_path);
        else
            put_value(&work->out, *value, end[1] == '/');
        if (**value == '/' && !streq(*value, NOWHERE))
            rest = climb(&work->out, size + (*value == any_path) * strlen(any_path), rest);
        if (!substitute_rest(work, rest))
            return false;
    }
    return true;
}

bool substitute_all(struct context *context, const struct environment *environment,
                    const struct pattern *pattern, patterns *done)
{
    const size_t scheme = strncasecmp(pattern->text, "unix:", 5) == 0 ? 5 : 0;
    const char *at = pattern->text + scheme;
    struct substitution work = {context, environment, pattern, {}, done};
    size_t variables = 0;

    for (const char *next = at; (next = strstr(next, "${")); next++)
        variables++;
    if (variables > MAX_VARIABLES) {
        report(context, pattern->at, "a pattern is over the limit of %d variables", MAX_VARIABLES);
        return false;
    }
    buf_put(&work.out, "unix:", scheme);
    if (after_prefix(at, "~/") || streq(at, "~"))
        at = arena_printf(&context->arena, "${HOME}%s", at + 1);
    else if (after_prefix(at, "./"))
        at = arena_printf(&context->arena, "${WORKSPACE}%s", at + 1);
    else if (after_prefix(at, "../"))
        at = arena_printf(&context->arena, "${WORKSPACE}/%s", at);

    const bool defined = substitute_rest(&work, at);
    buf_done(&work.out);
    return defined;
}

const char *substitute(struct context *context, const struct environment *environment,
                       const struct pattern *pattern)
{
    patterns done = {};

    return substitute_all(context, environment, pattern, &done) ? done.items[0].text : NULL;
}

const char *abbreviate(struct arena *arena, const struct environment *environment, const char *text)
{
    const struct variable roots[] = {{".", environment->workspace}, {"~", environment->home}};

    for (size_t i = 0; i < COUNT_OF(roots); i++) {
        const char *rest = after_prefix(text, as_literal(arena, roots[i].value));

        if (rest && roots[i].value[1] && (!*rest || *rest == '/'))
            return arena_printf(arena, "%s%s", roots[i].name, *rest ? rest : "/");
    }
    return text;
}

const char *expand_word(struct context *context, const struct environment *environment,
                        const char *word, struct position at)
{
    auto_buf struct buf escaped = {};

    /* For a program, that is the parent of its own folder. */
    if (after_prefix(word, "../"))
        buf_putc(&escaped, '\\');
    for (const char *c = word; *c; c++)
        buf_printf(&escaped, *c == '\\' ? "\\%c" : "%c", *c);

    const char *text = substitute(context, environment, &(struct pattern){buf_text(&escaped), at});
    return text ? unescape(&context->arena, text, strlen(text)) : word;
}
