// SPDX-License-Identifier: Apache-2.0
/* `attach`, `detach` and `unload`. */
#include "artifact/seal.h"
#include "base/file.h"
#include "base/proc.h"
#include "base/pulse.h"
#include "base/text.h"
#include "cli/autostart.h"
#include "cli/environment.h"
#include "cli/sources.h"
#include "cli/verbs.h"
#include "daemon/daemon.h"
#include "kernel/cgroup.h"
#include "kernel/locate.h"
#include "kernel/pins.h"
#include "policy/lang/parse.h"
#include "policy/lang/render.h"
#include "policy/resolve/baseline.h"

#define EXIT_PATIENCE_MS 5000

static int need_root(const char *verb, struct error *error)
{
    return geteuid() == 0 ? 0 : fail(error, -EPERM, "%s needs root; use sudo", verb);
}

static int find_environment(const struct options *options, const char *cgroup,
                            struct environment *ret, struct error *error)
{
    const pid_t oldest = streq(cgroup, RUN_SLICE) ? 0 : oldest_process(cgroup, false);
    struct account account;

    if (oldest)
        return environment_of(options, oldest, ret, error);
    return choose_account(options, &account, error)
               ?: environment_here(options, &account, ret, error);
}

static void print_attachment(const struct options *options, json_t *reply, const char *cgroup,
                             const struct environment *environment)
{
    const char *each = streq(cgroup, RUN_SLICE) ? "each agent's own" : NULL;
    const char *const facts[][2] = {
        {"cgroup", cgroup}, {"workspace", each && !options->values[OPT_WORKSPACE] ? each : environment->workspace}, {"home", each ?: environment->home},
        {"agent", each ?: environment->agent ?: "any"}};
    auto_buf struct buf out = {};

    buf_printf(&out, "%s %s\n  policy     %s\n",
               json_flag(reply, "replaced") ? "replaced the policy of" : "attached",
               json_text(reply, "name"), json_text(reply, "policy"));
    for (size_t i = 0; i < COUNT_OF(facts); i++) {
        (void)json_object_set_new(reply, facts[i][0], json_lossless(facts[i][1]));
        buf_printf(&out, "  %-11s", facts[i][0]);
        put_display_line(&out, "", facts[i][1]);
    }
    if (json_optional(reply, "gateway"))
        buf_printf(&out, "  gateway    its programs need the variables in %s/env\n",
                   json_text(reply, "gateway"));
    if (options->values[OPT_JSON])
        print_json_line(reply);
    else
        print_buf(stdout, &out);
}

struct target {
    struct buf path;
    bool managed; /* see locate_cgroup() */
    struct environment environment;
    json_t *setting; /* see `environment` in struct agent_spec */
};

static int find_target(const struct options *options, struct target *ret, struct error *error)
{
    const char *given = options->values[OPT_CGROUP];

    if (!given)
        return fail(error, -EINVAL, "attach needs --cgroup; see \"agbpf attach --help\"");

    int r = need_root("attach", error) ?: cgroups_open(error);
    /* A baseline may come before the first `run`. */
    auto_close int slice = r == 0 && streq(given, RUN_SLICE) ? cgroup_make(RUN_SLICE) : -EBADF;

    r = r ?: locate_cgroup(given, &ret->path, &ret->managed, error);
    return r < 0 ? r : find_environment(options, buf_text(&ret->path), &ret->environment, error);
}

static json_t *attach_request(const struct options *options, struct target *target,
                              const char *policy)
{
    const char *const *values = options->values, *cgroup = buf_text(&target->path);
    const char *default_name =
        agent_name_from(options->arena, target->managed ? values[OPT_CGROUP] : cgroup);

    return json_pack("{ss ss ss ss sI sb sb ss sO}", "do", "attach", "cgroup", cgroup, "name",
                     values[OPT_NAME] ?: "", "default_name", default_name, "anchor",
                     (json_int_t)cgroups_root_id(), "containers",
                     target->managed || values[OPT_CONTAINERS], "no_ask",
                     values[OPT_NO_ASK] != NULL, "policy", policy, "environment", target->setting);
}

static void target_done(struct target *target)
{
    buf_done(&target->path);
    json_decref(target->setting);
}

static bool can_allow(const struct policy *policy, enum op op)
{
    vec_foreach(rule, &policy->rules)
        if (rule->action == VERDICT_ALLOW && rule->covers[op].count)
            return true;
    return policy->audit || policy_default(policy, op) != VERDICT_DENY;
}

/* A policy of nothing but refusals reads like a baseline, but what it leaves unsaid is denied. */
static int check_lets_agents_run(const struct policy *policy, const char *name, struct error *error)
{
    if (can_allow(policy, OP_EXEC) && can_allow(policy, OP_READ))
        return 0;
    return fail(error, -EINVAL,
                "as a baseline, %s would stop every agent, since none of its rules or defaults "
                "allows any %s; attach builtin:baseline, or a policy that extends it",
                name, op_names[can_allow(policy, OP_EXEC) ? OP_READ : OP_EXEC]);
}

/* Its tests are run for an agent that is made up. Returns an exit status. */
static int check_baseline(const struct options *options, struct target *target,
                          struct context *context, struct checked_policy *ret)
{
    struct environment example = target->environment;
    const bool fixes_workspace = options->values[OPT_WORKSPACE];
    struct error error;

    if (!fixes_workspace)
        example.workspace = example.directory = "/nonexistent/workspace";

    const int status =
        check_to_enforce(options, &example, context, ret)
            ?: exit_status(check_lets_agents_run(ret->policy, chosen_policy(options), &error),
                           &error);
    if (status)
        return status;

    struct policy *policy = policy_load(context, chosen_policy(options));
    policy->audit = ret->policy->audit;
    policy->artifacts = ret->policy->artifacts;
    target->setting = baseline_template(policy, &example, fixes_workspace);
    context->diagnostics.count = 0;
    if (policy_finish(context, policy, shared_environment(&context->arena, &example), ret))
        seal_artifacts(context, policy, "");
    return context->errors && print_diagnostics(context) ? EXIT_USAGE : 0;
}

static int check_for_target(const struct options *options, struct target *target,
                            struct context *context, struct checked_policy *ret)
{
    if (streq(buf_text(&target->path), RUN_SLICE))
        return check_baseline(options, target, context, ret);
    target->environment.is_viewless = true;
    target->setting = environment_to_json(&target->environment);
    return check_to_enforce(options, &target->environment, context, ret);
}

static int open_gateway_of(struct connection *connection, json_t *attached, struct error *error)
{
    json_auto_t *reply = NULL;
    const int r = ask_daemon(
        connection, json_pack("{ss ss}", "do", "gateway", "name", json_text(attached, "name")),
        &reply, error);

    (void)json_object_del(attached, "covers");
    (void)json_object_set(attached, "gateway", json_object_get(reply, "folder"));
    return r < 0 ? fail(error, r, "%s is attached, but its gateway is not ready: %s",
                        json_text(attached, "name"), error->text)
                 : 0;
}

int do_attach(const struct options *options)
{
    auto_connection struct connection connection = NO_CONNECTION;
    CLEANUP(target_done) struct target target = {};
    auto_context struct context context = {};
    struct checked_policy checked;
    json_auto_t *reply = NULL;
    struct error error;
    int status = exit_status(find_target(options, &target, &error), &error);

    if (status || (status = check_for_target(options, &target, &context, &checked)))
        return status;

    const char *policy = policy_to_text(options->arena, checked.policy);
    int r = connect_or_start(&connection, &error);
    if (r == 0)
        r = ask_daemon(&connection, with_sources(attach_request(options, &target, policy)), &reply,
                       &error);
    if (r == 0 && json_flag(reply, "covers"))
        r = open_gateway_of(&connection, reply, &error);
    if (r == 0)
        print_attachment(options, reply, buf_text(&target.path), &target.environment);
    return exit_status(r, &error);
}

int do_detach(const struct options *options)
{
    auto_connection struct connection connection = NO_CONNECTION;
    struct error error;
    const int r =
        connect_or_start(&connection, &error)
            ?: ask_daemon(&connection,
                          json_pack("{ss ss}", "do", "detach", "name", options->operands.items[0]),
                          NULL, &error);

    return exit_status(r, &error);
}

/* By a daemon where one can run, so that what the ring holds is recorded and nobody stays frozen.
 */
int do_unload(const struct options *options)
{
    auto_connection struct connection connection = NO_CONNECTION;
    struct error error;
    struct line line;
    int r = need_root("unload", &error);

    if (r < 0)
        return exit_status(r, &error);
    r = pins_exist() ? connect_or_start(&connection, &error)
                     : connect_to(&connection, CONTROL_SOCKET, &error);
    if (r < 0)
        return exit_status(r == -EPERM ? r : daemon_remove_remains(&error), &error);

    auto_close int daemon = open_pidfd(pulse_owner());
    r = ask_daemon(&connection, json_pack("{ss}", "do", "unload"), NULL, &error);
    if (r < 0)
        return exit_status(r, &error);
    (void)receive_line(&connection, &line, &error); /* returns when it exits */
    if (daemon >= 0) /* It leaves its cgroup only after its descriptors are closed. */
        (void)await_input(daemon, EXIT_PATIENCE_MS);
    if (cgroups_open(&error) == 0)
        (void)cgroup_remove(DAEMON_CGROUP);
    return 0;
}
