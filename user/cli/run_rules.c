// SPDX-License-Identifier: Apache-2.0
/* The rules that a person adds to a running agent's policy. */
#include "cli/run.h"

#include "artifact/seal.h"
#include "cli/sources.h"
#include "policy/lang/render.h"

int run_asks(const struct run *run, json_t *request, struct error *error)
{
    set_member(request, "name", json_string(run->launch.agent));
    return call_daemon(request, NULL, error);
}

/* The policy's tests are not run again: they are of the policy, and not of what a person adds. */
int run_compile(const struct run *run, struct context *context, struct checked_policy *ret,
                struct error *error)
{
    json_auto_t *rules = json_copy(saved_rules(&run->project.saved)) ?: json_array();

    (void)json_array_extend(rules, run->granted);
    if (project_prepare(&run->project, rules, context, ret))
        seal_artifacts(context, ret->policy, "");
    ret->policy->audit = run->checked.policy->audit;
    const struct diagnostic *problem = first_error(context);

    return problem ? fail(error, -EINVAL, "%s: %s", problem->at.file, problem->message) : 0;
}

int run_update_policy(struct run *run, struct error *error)
{
    struct project *project = &run->project;
    auto_context struct context context = {};
    struct checked_policy checked;

    if (!act_as_invoker(run->options, &run->launch.account))
        return fail(error, -EPERM, "the policy stays as it was");

    const int r = saved_open(run->options->arena, project->person, project->folder, false,
                             &project->saved, error)
                      ?: run_compile(run, &context, &checked, error);
    if (!stop_acting_as_invoker() || r)
        return r ?: fail(error, -EPERM, "the policy stays as it was");
    view_fit(run->checked.policy, checked.policy);
    return run_asks(run,
                    with_sources(json_pack("{ss sb ss}", "do", "replace", "no_ask",
                                           run->options->values[OPT_NO_ASK] != NULL, "policy",
                                           policy_to_text(&context.arena, checked.policy))),
                    error);
}

static int save_rule(struct run *run, const struct proposal *proposal,
                     const struct proposal *replaced, struct error *error)
{
    auto_saved struct saved saved = NOTHING_SAVED;
    const int r = begin_saving(run->options->arena, run->project.folder, &saved, error);

    if (r == 0 && replaced)
        rules_remove(saved_rules(&saved), run->project.scope, replaced);
    return r ?: rules_add(saved_rules(&saved), run->project.scope, proposal, error)
               ?: finish_saving(&saved, NULL, error);
}

/* It is saved only once it has been seen to compile. */
int run_add_rule(struct run *run, const struct proposal *proposal, const struct proposal *replaced,
                 enum reach_of_answer reach, struct error *error)
{
    const char *scope = run->project.scope;

    if (replaced)
        rules_remove(run->granted, scope, replaced);

    const int r = rules_add(run->granted, scope, proposal, error) ?: run_update_policy(run, error);
    if (r < 0 || reach == FOR_GOOD)
        rules_remove(run->granted, scope, proposal);
    return r < 0 || reach != FOR_GOOD ? r : save_rule(run, proposal, replaced, error);
}
