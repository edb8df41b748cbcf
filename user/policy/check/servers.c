// SPDX-License-Identifier: Apache-2.0

#include "base/links.h"
#include "base/text.h"
#include "policy/check/check.h"
#include "policy/resolve/best_case.h"

#include <sys/stat.h>

struct survey {
    struct context *context;
    struct powers powers;
    struct server *server;
    const char *kind; /* a credential's command is checked as a server's is */
};

static const char *expand(const struct survey *survey, const char *word)
{
    return expand_word(survey->context, survey->powers.environment, word, survey->server->at);
}

static void require_fixed(const struct survey *survey, const char *what, const char *path,
                          const char *advice)
{
    if (path[0] != '/')
        report(survey->context, survey->server->at,
               "%s \"%s\" of the %s %s is not on PATH, and is not a whole path", what, path,
               survey->kind, survey->server->name);
    else if (could_change(&survey->powers, path))
        report(survey->context, survey->server->at,
               "the agent could change %s, %s of the %s %s, and so act as that %s; %s", path, what,
               survey->kind, survey->server->name, survey->kind, advice);
}

/* These run a folder as they do a script. */
static bool is_interpreter(const char *program)
{
    return starts_with_any(basename(program),
                           TEXTS("node", "python", "deno", "bun", "npx", "uv", "go"));
}

/* An argument that names a file may be a script. One that names a folder is mostly where to work.
 */
static void check_arguments(const struct survey *survey)
{
    const struct server *server = survey->server;
    bool is_script = is_interpreter(server->command.items[0]);

    for (size_t i = 1; i < server->command.count; i++) {
        const char *word = server->command.items[i];
        const char *path = word[0] == '/'
                               ? word
                               : arena_printf(survey->powers.arena, "%s/%s", server->folder, word);
        struct stat status;
        const bool exists =
            stat(arena_printf(survey->powers.arena, "%s%s", survey->powers.environment->root, path),
                 &status) == 0;

        if (word[0] == '-')
            continue;
        if (exists ? is_script || !S_ISDIR(status.st_mode) : word[0] == '/')
            require_fixed(survey, "an argument", path,
                          "if it is only data, give it as --option=PATH");
        is_script = false;
    }
}

static void resolve_command(const struct survey *survey)
{
    const struct environment *environment = survey->powers.environment;
    static const char advice[] = "keep it where the policy allows no write";
    struct server *server = survey->server;
    const char **program = server->command.items;

    vec_foreach(word, &server->command)
        *word = expand(survey, *word);
    if (!strchr(*program, '/'))
        *program = search_path(survey->powers.arena, environment->root, environment->path, *program)
                       ?: *program;
    require_fixed(survey, "the program", *program, advice);
    require_fixed(survey, "the working folder", server->folder = expand(survey, server->folder),
                  advice);
    if (**program == '/')
        check_arguments(survey);
    vec_foreach(secret, &server->secrets) {
        require_fixed(survey, "a secret's file", secret->text = expand(survey, secret->text),
                      advice);
        if (secret->text[0] == '/' && could_read(&survey->powers, secret->text))
            report_warning(survey->context, secret->at,
                           "the agent may read %s itself, so the server keeps no secret from it",
                           secret->text);
    }
}

/* Whoever could choose what is read could have any of the user's files sent. */
static void check_credential(struct context *context, const struct powers *powers,
                             struct credential *credential)
{
    struct server server = {credential->name, credential->at, credential->from, .folder = "/"};
    const struct survey survey = {context, *powers, &server, "credential"};

    if (credential->source == FROM_COMMAND)
        resolve_command(&survey);
    else if (credential->source == FROM_FILE)
        require_fixed(&survey, "the file", credential->from.items[0],
                      "keep it where the policy allows no write");
}

void resolve_servers(struct context *context, struct policy *policy,
                     const struct environment *environment)
{
    bool has_any = policy->servers.count;

    vec_foreach(credential, &policy->credentials)
        has_any |= credential->source == FROM_FILE || credential->source == FROM_COMMAND;
    if (!has_any)
        return;

    const struct powers powers = powers_of(context, policy, environment);
    vec_foreach(credential, &policy->credentials)
        check_credential(context, &powers, credential);
    vec_foreach(server, &policy->servers) {
        struct environment own = *environment;
        struct checked_policy checked;

        if (server->command.count)
            resolve_command(&(struct survey){context, powers, server, "server"});
        own.is_viewless = false; /* a server is not the agent, and may use the user's caches */
        own.command = server->command.count ? server->command.items[0] : NULL;
        own.is_server = true;
        if (context->errors || !policy_finish(context, server->policy, &own, &checked))
            continue;
        (void)policy_run_tests(&checked);
        if (checked.compiled->http->covered.count)
            report(context, server->at,
                   "a server's own policy cannot have \"http\" rules or \"credentials\", nor "
                   "anything on models");
    }
}
