// SPDX-License-Identifier: Apache-2.0
#include "daemon/lifecycle/restore.h"

#include "daemon/agents/agent_records.h"
#include "daemon/agents/binding.h"
#include "daemon/agents/store.h"
#include "daemon/core/ledger.h"
#include "daemon/core/records.h"
#include "kernel/bindings.h"

/* The saved generation, if the kernel still enforces it on this cgroup; otherwise 0. */
static u32 generation_in_force(const json_t *saved)
{
    const u32 index =
        stacked_agent(&core.kernel, json_text(saved, "cgroup"), json_count(saved, "tier"));
    const u32 generation = core.kernel.agents[index].generation;

    return index && generation == json_count(saved, "generation") &&
                   !policy_of_generation(generation)
               ? generation
               : 0;
}

struct loading {
    const json_t *saved;
    struct loaded_policy *policy;
    struct error *error;
};

static void on_compiled(void *data, const struct child_result *result)
{
    struct loading *loading = data;

    (void)policy_take(result, json_flag(loading->saved, "no_ask"),
                      generation_in_force(loading->saved), &loading->policy, loading->error);
}

static struct loaded_policy *saved_policy(const json_t *saved, struct error *error)
{
    const char *text = json_text(saved, "policy");
    struct loading loading = {saved, policy_find(text, json_flag(saved, "no_ask")), error};
    struct child *compiler = NULL;

    if (!loading.policy && policy_order(text, &compiler, on_compiled, &loading, error) == 0)
        child_await(compiler);
    return loading.policy;
}

static int restore(const json_t *saved, struct error *error)
{
    const struct agent_spec spec = saved_spec(saved);
    const bool was_bound = stacked_agent(&core.kernel, spec.cgroup, spec.tier);
    struct loaded_policy *policy = saved_policy(saved, error);
    struct attachment *attachment = NULL;
    const int r = policy ? bind_agent(&spec, policy, &attachment, error) : -EIO;

    if (r < 0)
        return r;
    record_attachment(attachment, was_bound ? "adopted" : "restored", NULL);
    if (!was_bound)
        record_open_descriptors(attachment);
    return 0;
}

static void restore_file(void *data, const char *file, const json_t *saved,
                         const struct error *problem)
{
    struct error error = *problem;

    if (!saved || restore(saved, &error) < 0)
        record_failure(0, "cannot restore the saved attachment %s: %s", file, error.text);
}

/* An agent whose file is lost stays confined, under a name by which it can be detached. */
static void adopt_stray(u32 index)
{
    struct agent *agent = &core.kernel.agents[index];
    auto_free char *cgroup = bound_path(&core.kernel, index);
    struct attachment *attachment = NULL;
    struct error error;
    char name[32];

    if (!cgroup) {
        record_gap(NULL, "ring-full", ledger_collect(agent->lost));
        agent->generation = 0;
        return;
    }
    (void)snprintf(name, sizeof(name), "unknown-%u", agent->serial);

    const struct agent_spec spec = {.name = name,
                                    .cgroup = cgroup,
                                    .containers = agent->flags & AGENT_CONTAINERS,
                                    .tier = agent->tier};
    struct loaded_policy *policy = policy_adopt_unknown(agent->generation);
    if (policy && bind_agent(&spec, policy, &attachment, &error) == 0)
        record_attachment(attachment, "adopted", NULL);
}

void restore_attachments(void)
{
    store_visit(restore_file, NULL);
    if (!core.kernel.adopted)
        return;
    for (u32 i = CANARY_INDEX + 1; i < MAX_AGENTS; i++)
        if (core.kernel.agents[i].generation && !attachment_at(i))
            adopt_stray(i);
    policies_adopt_idle();
}
