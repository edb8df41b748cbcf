// SPDX-License-Identifier: Apache-2.0
#include "cli/project.h"

#include "artifact/host_policy.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/autostart.h"
#include "cli/sources.h"
#include "cli/verbs.h"
#include "policy/lang/parse.h"
#include "policy/resolve/file_tree.h"
#include "policy/resolve/repositories.h"

void project_done(struct project *project)
{
    (void)remember_sources(NULL);
    json_decref(TAKE_PTR(project->sources));
    saved_done(&project->saved);
}

uid_t the_person(void)
{
    u64 uid = getuid();

    if (uid == 0)
        (void)parse_number(getenv("SUDO_UID") ?: "0", (uid_t)-2, &uid);
    return uid;
}

/* A host's configuration has the same name. */
static const char *policy_in(struct arena *arena, const struct environment *environment,
                             const char *folder)
{
    const char *path = arena_printf(arena, "%s/" PROJECT_POLICY, folder);
    struct stat status;

    return look_at(environment, path, &status) &&
                   !is_configuration_text(read_settings_file(arena, environment, path) ?: "")
               ? path
               : NULL;
}

/* An agent can make a repository within its workspace, so that alone must not shed the policy. */
static int find_policy(struct arena *arena, const struct environment *environment, const char **ret,
                       struct error *error)
{
    for (const char *folder = environment->workspace; folder && folder[1];
         folder = enclosing_work_tree(arena, environment, folder_of(arena, folder))) {
        const char *found = policy_in(arena, environment, folder);

        if (found && *ret &&
            !streq(read_settings_file(arena, environment, found) ?: "",
                   read_settings_file(arena, environment, *ret) ?: "\n"))
            return fail(
                error, -EINVAL,
                "both %s and %s are for this folder, and they differ; name one with --policy", *ret,
                found);
        *ret = *ret ?: found;
    }
    return 0;
}

static bool host_takes_local_policies(void)
{
    CLEANUP(trust_done) struct trust_policy trust;

    return trust_load(&trust, &(struct error){}) == 0 && trust.allows_local;
}

int project_open(const struct options *options, const struct environment *environment,
                 struct project *ret, struct error *error)
{
    struct arena *arena = options->arena;
    const char *named = options->values[OPT_POLICY];
    json_auto_t *source = named ? whole_source(named) : json_string("");

    ret->options = *options;
    ret->environment = environment;
    ret->folder = main_work_tree(arena, environment);
    ret->scope = arena_printf(arena, "%s", json_string_value(source));
    ret->person = the_person();
    ret->may_save = !options->policy_text && host_takes_local_policies();
    ret->sources = json_object();
    use_sources(&ret->options);
    (void)remember_sources(ret->sources);
    if (options->policy_text)
        return 0;

    const int r =
        named ? 0 : find_policy(arena, environment, &ret->options.values[OPT_POLICY], error);
    return r ?: saved_open(arena, ret->person, ret->folder, false, &ret->saved, error);
}

bool project_prepare(const struct project *project, const json_t *rules, struct context *context,
                     struct checked_policy *ret)
{
    struct policy *policy = policy_load(context, chosen_policy(&project->options));

    if (project->may_save)
        rules_apply(context, policy, rules, project->scope);
    return policy_finish(context, policy, project->environment, ret);
}

int project_inspect(const struct options *options, const struct environment *environment,
                    struct context *context, struct checked_policy *ret)
{
    auto_project struct project project = NO_PROJECT;
    struct error error;
    const int r = project_open(options, environment, &project, &error);

    if (r == 0)
        (void)project_prepare(&project, saved_rules(&project.saved), context, ret);
    use_sources(options);
    return r < 0 ? exit_status(r, &error) : print_diagnostics(context) ? EXIT_USAGE : 0;
}

/* Under sudo the files are the person's, and the daemon is spoken to as root. */
static int become(uid_t uid, struct error *error)
{
    return geteuid() == uid || seteuid(uid) == 0
               ? 0
               : fail(error, negative_errno(), "cannot act as user %u: %m", uid);
}

static int make_saved_folder(uid_t person, struct error *error)
{
    auto_connection struct connection connection = NO_CONNECTION;
    auto_buf struct buf path = {};

    if (!uses_vm())
        return connect_or_start(&connection, error)
                   ?: ask_daemon(&connection,
                                 json_pack("{ss sI}", "do", "prepare-saving", "person",
                                           (json_int_t)person),
                                 NULL, error);
    put_saved_folder(&path, person);

    auto_close int folder = become(person, error) ?: open_made_directory(buf_text(&path), 0700);
    return folder < 0 ? fail(error, folder, "cannot make %s: %m", buf_text(&path)) : 0;
}

int begin_saving(struct arena *arena, const char *folder, struct saved *ret, struct error *error)
{
    const uid_t person = the_person();
    const int r = make_saved_folder(person, error) ?: become(person, error) ?: saved_open(arena, person, folder, true, ret, error);

    return become(getuid(), error) ?: r;
}

int finish_saving(struct saved *saved, json_t **ret_agents, struct error *error)
{
    json_auto_t *reply = NULL;
    int r = become(the_person(), error) ?: saved_write(saved, error);

    close_fd(&saved->lock);
    r = become(getuid(), error) ?: r;
    r = r
            ?: call_daemon(json_pack("{ss sI ss}", "do", "saved", "person",
                                     (json_int_t)the_person(), "project",
                                     json_text(saved->document, "project")),
                           &reply, error);
    if (ret_agents)
        *ret_agents = json_incref(json_object_get(reply, "agents"));
    return r == -ECONNREFUSED && uses_vm() ? 0 : r;
}
