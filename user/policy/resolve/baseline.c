// SPDX-License-Identifier: Apache-2.0
#include "policy/resolve/baseline.h"

#include "base/error.h"
#include "base/links.h"
#include "base/text.h"
#include "policy/lang/parse.h"
#include "policy/lang/render.h"
#include "policy/resolve/resolve.h"

#include <pwd.h>

#define PATIENCE_S 120

json_t *baseline_template(const struct policy *policy, const struct environment *environment,
                          bool fixes_workspace)
{
    json_t *document = policy_to_json(policy), *built_in = json_array(), *variables = json_object();

    remove_members(json_object_get(document, "spec"), TEXTS("servers", "artifacts", "limits"));
    vec_foreach(rule, &policy->rules)
        if (rule_is_built_in(rule))
            (void)json_array_append_new(built_in, json_string(rule->name));
    vec_foreach(variable, &environment->variables)
        (void)json_object_set_new(variables, variable->name, json_string(variable->value));
    return json_pack("{so so so ss* ss*}", "document", document, "built_in", built_in, "variables",
                     variables, "workspace", fixes_workspace ? environment->workspace : NULL,
                     "path", environment->path);
}

const struct environment *shared_environment(struct arena *arena,
                                             const struct environment *environment)
{
    struct environment *both = arena_new(arena, struct environment, 2);

    both[0] = both[1] = (struct environment){.root = "",
                                             .workspace = NOWHERE,
                                             .home = NOWHERE,
                                             .tmpdir = NOWHERE,
                                             .path = environment->path,
                                             .uid = NOBODY,
                                             .variables = environment->variables};
    both[0].for_grants = &both[1];
    both[1].is_anyones = true;
    return both;
}

json_t *environment_to_json(const struct environment *environment)
{
    return json_pack("{ss* ss* ss* ss* ss* sI}", "workspace", environment->workspace, "home",
                     environment->home, "tmpdir", environment->tmpdir, "directory",
                     environment->directory, "agent", environment->agent, "uid",
                     (json_int_t)environment->uid);
}

static const char *given_path(struct arena *arena, const json_t *object, const char *key,
                              const char *fallback)
{
    const char *path = json_text(object, key);

    return path[0] == '/' ? resolve_path(arena, "", path, NULL) : fallback;
}

/* A member may say that their home is anywhere, so refusals cover the real one too, and grants only
 * that. */
static const struct environment *agents_environment(struct arena *arena, const json_t *job)
{
    const json_t *template = json_object_get(job, "template"),
                 *setting = json_object_get(job, "setting");
    const uid_t owner = json_count(job, "owner"), uid = owner ?: json_count(setting, "uid");
    const struct passwd *entry = getpwuid(uid);
    /* The daemon notes a member's, since a name service may need the network and we have none. */
    const char *real = entry ? resolve_path(arena, "", entry->pw_dir, NULL)
                             : given_path(arena, setting, "users_home", NULL);
    const char *said = given_path(arena, setting, "home", real ?: NOWHERE);
    const int agent = find_word(json_text(setting, "agent"), agent_names);
    struct environment *both = arena_new(arena, struct environment, 2);

    both[0] = (struct environment){.root = "",
                                   .workspace =
                                       given_path(arena, template, "workspace",
                                                  given_path(arena, setting, "workspace", NOWHERE)),
                                   .home = owner && real ? real : said,
                                   .tmpdir = given_path(arena, setting, "tmpdir", "/tmp"),
                                   .path = json_text(template, "path"),
                                   .directory = given_path(arena, setting, "directory", NULL),
                                   .agent = agent < 0 ? OTHER_AGENT : agent_names[agent],
                                   .uid = uid};
    json_foreach_member(name, value, json_object_get(template, "variables"))
        vec_push(arena, &both[0].variables, (struct variable){name, json_string_value(value)});
    both[1] = both[0];
    both[0].for_grants = &both[1];
    if (real && !streq(real, said))
        both[0].second_home = owner ? said : real;
    return both;
}

static json_t *resolve_for_agent(struct context *context, const json_t *job)
{
    const json_t *template = json_object_get(job, "template");
    auto_buf struct buf text = {};

    put_json_line(&text, json_object_get(template, "document"));

    struct policy *policy = policy_parse(context, buf_text(&text), text.size);
    vec_foreach(rule, &policy->rules)
        if (json_lists(json_object_get(template, "built_in"), rule->name))
            rule->at.file = "builtin:";
    policy_resolve(context, policy, agents_environment(&context->arena, job));
    if (context->errors)
        return json_pack("{so}", "error", json_lossless(first_error(context)->message));
    return json_pack("{ss}", "policy", policy_to_text(&context->arena, policy));
}

static int run_baseline(void)
{
    auto_context struct context context = {};
    json_auto_t *job = json_loadfd(STDIN_FILENO, 0, NULL),
                *reply = job ? resolve_for_agent(&context, job) : NULL;
    print_json_line(reply);
    return reply ? 0 : EXIT_UNABLE;
}

const struct job baseline_job = {"baseline-helper", .run = run_baseline,
                                 .rights = MAY_READ_ALL | MAY_LOOK_UP, .patience_s = PATIENCE_S};
