// SPDX-License-Identifier: Apache-2.0
#include "daemon/agents/binding.h"

#include "base/failpoint.h"
#include "base/links.h"
#include "base/text.h"
#include "base/time.h"
#include "daemon/agents/agent_records.h"
#include "daemon/agents/store.h"
#include "daemon/agents/stranded.h"
#include "daemon/agents/units.h"
#include "daemon/core/core.h"
#include "daemon/core/records.h"
#include "kernel/bindings.h"
#include "kernel/cgroup.h"
#include "kernel/controllers.h"
#include "kernel/coverage.h"
#include "kernel/names.h"
#include "kernel/spending.h"

static bool has_remains; /* the kernel has names or budgets of agents that are gone */

static int count_layers(u32 index)
{
    int layers = 0;

    for (; index && layers <= MAX_LAYERS; index = core.kernel.agents[index].parent)
        layers++;
    return layers;
}

static int check_nesting(const char *cgroup, struct error *error)
{
    int deepest = count_layers(enclosing_agent(&core.kernel, cgroup));

    list_foreach(inner, &attached)
        if (is_within(inner->spec.cgroup, cgroup) && count_layers(inner->index) > deepest)
            deepest = count_layers(inner->index);
    if (deepest >= MAX_LAYERS)
        return fail(error, -EINVAL, "over the limit of %d nested agents", MAX_LAYERS);
    return 0;
}

/* Unlike other file systems, cgroupfs has no NAME_MAX. */
static bool has_long_name(const char *path)
{
    for (const char *at = path; at; at = strchr(at + 1, '/'))
        if (strcspn(at + 1, "/") > MAX_CGROUP_NAME)
            return true;
    return false;
}

static int check_cgroup(const struct kernel *kernel, const char *path, struct error *error)
{
    /* The kernel has noted where it found the canary, which is just beneath our root. */
    const int root_depth = (int)kernel->agents[CANARY_INDEX].level - 1;
    auto_free char *own = cgroup_of(getpid());
    int depth = 0;

    for (const char *at = path; *at; at++)
        depth += *at == '/';
    if (path[0] != '/' || strstr(path, "//") || strstr(path, "/./") || strstr(path, "/../") ||
        (path[1] && ends_with(path, "/")) || ends_with(path, "/.") || ends_with(path, "/.."))
        return fail(error, -EINVAL, "\"%s\" is not the path of a cgroup", path);
    if (has_long_name(path))
        return fail(error, -EINVAL, "a cgroup's name is over the limit of %d bytes, in %s",
                    MAX_CGROUP_NAME, path);
    if (depth > MAX_CGROUP_DEPTH)
        return fail(error, -EINVAL, "%s is over the limit of %d levels for an attached cgroup",
                    path, MAX_CGROUP_DEPTH);
    if (root_depth + depth > MAX_HOST_DEPTH)
        return fail(error, -EINVAL,
                    "%s is over the limit of %d levels beneath the host's root, since this cgroup "
                    "namespace starts %d down",
                    path, MAX_HOST_DEPTH, root_depth);
    if (!path[1] || (own && is_within(own, path)) || is_within(path, CANARY_CGROUP))
        return fail(error, -EINVAL,
                    "the cgroup %s holds agbpf itself, so it cannot be an agent; choose one "
                    "beneath or beside it",
                    path);
    return 0;
}

int check_spec(const struct agent_spec *spec, struct error *error)
{
    const struct attachment *namesake = attachment_named(spec->name);
    const char *name = spec->name;
    const bool is_fresh = spec->transient && !spec->tier; /* it replaces nothing */

    if (!name[0] || name[strspn(name, AGENT_NAME_CHARACTERS)] || strlen(name) > MAX_AGENT_NAME ||
        strchr(".-", name[0]))
        return fail(error, -EINVAL,
                    "\"%s\" cannot name an agent: use up to %d letters, digits and ._-@, starting "
                    "with neither a dot nor a dash",
                    name, MAX_AGENT_NAME);
    if (namesake && (is_fresh || !streq(namesake->spec.cgroup, spec->cgroup)))
        return fail(error, -EINVAL,
                    "there is an agent named %s already; choose another with --name", name);

    const int r = check_cgroup(&core.kernel, spec->cgroup, error);
    if (r < 0 || !stacked_agent(&core.kernel, spec->cgroup, spec->tier))
        return r ?: check_nesting(spec->cgroup, error);
    if (is_fresh)
        return fail(error, -EINVAL, "the cgroup %s is attached already; choose another --name",
                    spec->cgroup);
    return 0;
}

/* A runtime is exempt from every layer at once, so all of them must admit it. */
static bool admits_runtimes(u32 index)
{
    for (; index; index = core.kernel.agents[index].parent) {
        const struct attachment *layer = attachment_at(index);

        if (!(layer ? layer->spec.containers : core.kernel.agents[index].flags & AGENT_CONTAINERS))
            return false;
    }
    return true;
}

static u32 runtime_flags(const struct agent_spec *spec)
{
    return AGENT_CONTAINERS | (spec->pod ? AGENT_POD : 0);
}

/* Brings the agents at and beneath a cgroup into line with the bindings. */
static void link_layers(const char *cgroup)
{
    struct agent *agents = core.kernel.agents;

    attachments_version++;
    list_foreach(inner, &attached)
        if (is_within(inner->spec.cgroup, cgroup) && !agents[agents[inner->index].parent].tier)
            agents[inner->index].parent = enclosing_agent(&core.kernel, inner->spec.cgroup);
    list_foreach(inner, &attached)
        if (is_within(inner->spec.cgroup, cgroup))
            agents[inner->index].flags =
                admits_runtimes(inner->index) ? runtime_flags(&inner->spec) : 0;
}

int apply_limits(const char *cgroup, const struct loaded_policy *policy, struct error *error)
{
    return cgroup_set_limits(cgroup, policy ? policy->limits : (u64[CONTROLLERS]){}, error);
}

void bindings_keep_limits(void)
{
    list_foreach(agent, &attached) {
        struct error error;
        const u64 *limits = agent->policy->limits;
        const bool failed = (limits[0] || limits[1] || limits[2]) &&
                            apply_limits(agent->spec.cgroup, agent->policy, &error) < 0;

        if (failed && !agent->limits_failed)
            record_json("agent", agent,
                        json_pack("{ss so}", "event", "limits-not-set", "reason",
                                  json_lossless(error.text)));
        agent->limits_failed = failed;
    }
}

static int review_coverage(struct error *error)
{
    const int r = coverage_review(&core.kernel, error);

    if (coverage_is_narrow(&core.kernel))
        stranded_insure();
    return r;
}

void bindings_keep_covered(const struct event *event)
{
    static bool has_failed;
    struct error error;
    const bool failed = review_coverage(&error) < 0;

    if (!EXCHANGE(has_failed, failed) && failed)
        record_error(&error);
}

static void free_attachment(struct attachment **attachment)
{
    if (!*attachment)
        return;
    free((char *)(*attachment)->spec.name);
    free((char *)(*attachment)->spec.cgroup);
    free((*attachment)->suspect);
    json_decref((*attachment)->asked);
    json_decref((*attachment)->spec.pod);
    json_decref((*attachment)->spec.environment);
    policy_release((*attachment)->policy);
    free(TAKE_PTR(*attachment));
}

static struct attachment *new_attachment(const struct agent_spec *spec,
                                         struct loaded_policy *policy)
{
    CLEANUP(free_attachment) struct attachment *attachment = calloc(1, sizeof(*attachment));

    if (!attachment)
        return NULL;
    attachment->spec = *spec;
    attachment->spec.name = strdup(spec->name);
    attachment->spec.cgroup = strdup(spec->cgroup);
    attachment->spec.pod = json_incref(spec->pod);
    attachment->spec.environment = json_incref(spec->environment);
    attachment->policy = policy;
    policy->users++;
    return attachment->spec.name && attachment->spec.cgroup ? TAKE_PTR(attachment) : NULL;
}

static int stack_on(struct kernel *kernel, const struct agent_spec *spec, u32 index)
{
    const u32 below = stacked_agent(kernel, spec->cgroup, spec->tier - 1);

    if (below)
        __atomic_store_n(&kernel->agents[below].parent, index, __ATOMIC_SEQ_CST);
    return below ? 0 : -ENOENT;
}

/* The slot is complete before any process can be led to it. Returns its index. */
static int bind_new_slot(const struct agent_spec *spec, u32 generation, struct error *error)
{
    struct kernel *kernel = &core.kernel;
    const u32 parent = enclosing_agent(kernel, spec->cgroup);
    int index = CANARY_INDEX + 1;

    while (index < MAX_AGENTS && kernel->agents[index].generation)
        index++;
    if (index == MAX_AGENTS)
        return fail(error, -ENOSPC,
                    "over the limit of %d agents, with those that ended in the last %llu s",
                    MAX_AGENTS - CANARY_INDEX - 1, RETIREMENT_NS / NSEC_PER_SEC);
    kernel->agents[index] = (struct agent){
        .generation = generation,
        .parent = parent,
        .flags = spec->containers && admits_runtimes(parent) ? runtime_flags(spec) : 0,
        .serial = kernel_next_number(kernel),
        .mark_holder = spec->server_of,
        .tier = spec->tier};

    const int r =
        spec->tier ? stack_on(kernel, spec, index) : bind_cgroup(kernel, spec->cgroup, index);
    if (r == 0)
        return index;
    kernel->agents[index].generation = 0;
    return fail(error, r, "cannot bind %s in the kernel: %m", spec->cgroup);
}

static bool marks_can_revoke(const struct table_header *table)
{
    u64 rules = 0;

    for (u32 number = 0; number < table->mark_count && number < MAX_MARKS; number++)
        for (u32 i = 0; i < RULE_WORDS; i++)
            rules |=
                table->marks[number].when[KIND_NET][i] | table->marks[number].unless[KIND_NET][i];
    return rules;
}

/* Any other cgroup than a run's can be made again while there is no daemon. And a connection that
 * an agent receives cannot wait for the programs to move, though a mark must stop it at once. */
static int cover(const struct agent_spec *spec, const struct loaded_policy *policy,
                 struct error *error)
{
    if (spec->transient && is_within(spec->cgroup, RUN_SLICE) && !marks_can_revoke(&policy->header))
        return review_coverage(error);
    return coverage_widen(&core.kernel, error);
}

/* PRESENT takes NEXT's name and policy, and keeps the rest, since holds and clients point to it. */
static void replace_spec(struct attachment *present, struct attachment *next)
{
    present->spec = EXCHANGE(next->spec, present->spec);
    present->policy = EXCHANGE(next->policy, present->policy);
}

int bind_agent(const struct agent_spec *spec, struct loaded_policy *policy, struct attachment **ret,
               struct error *error)
{
    CLEANUP(free_attachment) struct attachment *next = new_attachment(spec, policy);
    const u32 bound = stacked_agent(&core.kernel, spec->cgroup, spec->tier);
    struct attachment *present = attachment_at(bound);

    if (!next)
        return fail(error, -ENOMEM, "cannot attach: %m");
    if (present) {
        const char *name = next->spec.name, *cgroup = next->spec.cgroup;

        next->spec = present->spec;
        next->spec.name = name;
        next->spec.cgroup = cgroup;
        next->spec.containers = spec->containers;
        next->spec.pod = spec->pod;
        next->spec.environment = spec->environment;
    }

    /* Saved first, so that a crash can only leave it more confined than the caller was told. */
    const int r = cover(&next->spec, policy, error) ?: store_save(next, error);
    failpoint(present ? "saved" : "saved-new");
    const int index = r < 0   ? r
                      : bound ? (int)bound
                              : bind_new_slot(spec, policy->generation, error);
    if (index < 0) {
        if (r == 0)
            store_remove(next);
        return index;
    }
    __atomic_store_n(&core.kernel.agents[index].generation, policy->generation, __ATOMIC_SEQ_CST);
    if (present) {
        replace_spec(present, next);
    } else {
        present = TAKE_PTR(next);
        (void)attachment_place(index, present);
        present->index = index;
        present->serial = core.kernel.agents[index].serial;
        TAILQ_INSERT_TAIL(&attached, present, link);
    }
    link_layers(present->spec.cgroup);
    if (!spec->transient)
        unit_release(present->spec.cgroup);
    *ret = present;
    return 0;
}

void unbind_agent(struct attachment *attachment)
{
    const struct agent_spec *spec = &attachment->spec;
    struct error ignored;

    if (attachment->on_detach)
        attachment->on_detach(attachment);
    child_cancel(&attachment->step);
    if (spec->tier) {
        (void)stack_on(&core.kernel, spec, enclosing_agent(&core.kernel, spec->cgroup));
    } else {
        (void)apply_limits(spec->cgroup, NULL, &ignored);
        unbind_cgroup(&core.kernel, spec->cgroup);
    }
    core.kernel.agents[attachment->index].flags |= AGENT_DETACHED;
    TAILQ_REMOVE(&attached, attachment, link);
    attachment->removed_ns = boot_ns();
    attachment->runner = NULL;
    link_layers(attachment->spec.cgroup);
    store_remove(attachment);
}

void bindings_retire(u64 now_ns)
{
    for (u32 i = 0; i < MAX_AGENTS; i++) {
        struct attachment *attachment = attachment_at(i);

        /* Its losses are collected first. */
        if (attachment && attachment->removed_ns && !core.log.failure &&
            now_ns > attachment->removed_ns + RETIREMENT_NS) {
            has_remains = true;
            resolvers_forget(&core.kernel, attachment->serial);
            core.kernel.agents[i].generation = 0;
            (void)attachment_place(i, NULL);
            free_attachment(&attachment);
        }
    }
}

void bindings_sweep(bool all)
{
    if (!EXCHANGE(has_remains, false) && !all)
        return;
    names_sweep(&core.kernel);
    spending_sweep(&core.kernel);
}
