// SPDX-License-Identifier: Apache-2.0
#include "daemon/agents/attachments.h"

#include "base/links.h"
#include "base/text.h"
#include "daemon/core/core.h"
#include "kernel/bindings.h"
#include "kernel/cgroup.h"

struct attachment_list attached = TAILQ_HEAD_INITIALIZER(attached);
u64 attachments_version;
static struct attachment *slots[MAX_AGENTS];

struct attachment *attachment_at(u32 index)
{
    return slots[index % MAX_AGENTS];
}

struct attachment *attachment_place(u32 index, struct attachment *attachment)
{
    return EXCHANGE(slots[index], attachment);
}

struct attachment *attachment_named(const char *name)
{
    list_foreach(attachment, &attached)
        if (streq(attachment->spec.name, name))
            return attachment;
    return NULL;
}

struct attachment *attachment_around(const char *cgroup)
{
    return attachment_at(bound_agent(&core.kernel, cgroup)
                             ?: enclosing_agent(&core.kernel, cgroup));
}

struct attachment *attachment_parent(const struct attachment *inner)
{
    return attachment_at(core.kernel.agents[inner->index].parent);
}

struct attachment *attachment_layer(struct attachment *inner, u64 steps)
{
    return steps && attachment_parent(inner) ? attachment_layer(attachment_parent(inner), steps - 1)
                                             : inner;
}

const u64 *marks_of(const struct attachment *agent)
{
    return core.kernel.agents[core.kernel.agents[agent->index].mark_holder ?: agent->index].marks;
}

struct attachment *attachment_on(const char *cgroup, u32 tier)
{
    return attachment_at(stacked_agent(&core.kernel, cgroup, tier));
}

bool follows_baseline(const struct attachment *agent)
{
    return !agent->spec.tier && !agent->spec.pod && is_within(agent->spec.cgroup, RUN_SLICE) &&
           !streq(agent->spec.cgroup, RUN_SLICE);
}

struct attachment *baseline_layer(const struct attachment *agent)
{
    return follows_baseline(agent) ? attachment_on(agent->spec.cgroup, 1) : NULL;
}

bool agent_is_lossless(const struct attachment *agent)
{
    while (agent && !(agent->policy->header.flags & TABLE_LOSSLESS))
        agent = attachment_parent(agent);
    return agent;
}

bool agent_covers_hosts(const struct attachment *agent)
{
    for (; agent; agent = attachment_parent(agent))
        if (json_flag(agent->policy->facts, "covers"))
            return true;
    return false;
}
