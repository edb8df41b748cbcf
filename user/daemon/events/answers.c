// SPDX-License-Identifier: Apache-2.0
#include "daemon/events/answers.h"

#include "audit/show.h"
#include "base/links.h"
#include "base/places.h"
#include "base/proc.h"
#include "base/time.h"
#include "daemon/agents/agent_records.h"
#include "daemon/agents/stranded.h"
#include "daemon/core/core.h"
#include "kernel/cgroup.h"
#include "kernel/requests.h"

static bool outstanding; /* the kernel may have answers */

void answers_expect(void)
{
    outstanding = true;
}

static void forget_if_beneath(const struct request_key *key, const struct request *request,
                              void *data)
{
    const struct attachment *outer = data;
    const struct attachment *agent = attachment_at(key->agent);

    if (request->answer != ANSWER_PENDING && agent &&
        is_within(agent->spec.cgroup, outer->spec.cgroup))
        request_forget(&core.kernel, key);
}

void answers_void(const struct attachment *agent)
{
    if (outstanding)
        (void)requests_visit(&core.kernel, forget_if_beneath, (void *)agent);
}

static bool is_useless(const struct request_key *key, const struct request *request)
{
    const struct attachment *agent = attachment_at(key->agent);

    if (request->answer != ANSWER_PENDING && request->expires_ns < boot_ns())
        return true;
    if (!key->tid)
        return !agent || key->started_ns != cgroup_id(agent->spec.cgroup);
    return (key->tid & ANY_THREAD) && !process_is((pid_t)(key->tid & ~ANY_THREAD), key->started_ns);
}

static void count_or_forget(const struct request_key *key, const struct request *request,
                            void *asks)
{

    if (is_useless(key, request))
        request_forget(&core.kernel, key);
    else if (request->answer != ANSWER_STANDING)
        ((u16 *)asks)[key->agent % MAX_AGENTS]++;
}

void answers_sweep(void)
{
    u16 census[MAX_AGENTS] = {};

    list_foreach(agent, &attached)
        outstanding |= core.kernel.agents[agent->index].asks > 0;
    if (!outstanding)
        return;
    outstanding = requests_visit(&core.kernel, count_or_forget, census) > 0;
    list_foreach(agent, &attached) {
        u32 *asks = &core.kernel.agents[agent->index].asks;
        const bool is_barred = (*asks & ASKS_BARRED) && agent->waiting >= MAX_PENDING_PER_AGENT;

        *asks = census[agent->index] | (is_barred ? ASKS_BARRED : 0);
    }
}

/* The calls that the last daemon left unanswered. */
struct inheritance {
    struct buf asks;
    u64 first, last;
};

struct inherited_ask {
    u64 id; /* 0 once its answer is recorded */
    u32 agent;
};

static void take_if_kept(const struct request_key *key, const struct request *request, void *data)
{
    struct inheritance *inheritance = data;
    const struct inherited_ask ask = {request->id, key->agent % MAX_AGENTS};

    if (!ask.id)
        return;
    buf_put(&inheritance->asks, &ask, sizeof(ask));
    inheritance->first = ask.id < inheritance->first ? ask.id : inheritance->first;
    inheritance->last = ask.id > inheritance->last ? ask.id : inheritance->last;
    request_forget(&core.kernel, key);
}

/* CALL is its record, or NULL. */
static void deny_inherited(struct inherited_ask *ask, const json_t *call)
{
    static const char *const repeated[] = {"policy", "op",    "target",  "host",      "address",
                                           "rule",   "layer", "process", "container", NULL};
    json_t *members = json_pack("{sI ss ss}", "id", (json_int_t)EXCHANGE(ask->id, 0), "verdict",
                                "deny", "reason", "daemon-restarted");

    copy_members(members, call, repeated);
    record_approval(attachment_at(ask->agent), "", members);
}

/* What was asked is known only from its record. */
static void deny_if_inherited(void *data, const struct line *line)
{
    struct inheritance *inheritance = data;
    struct link link;

    if (!parse_link(line, &link))
        return;
    buf_foreach(struct inherited_ask, ask, &inheritance->asks) {
        if (ask->id == link.seq) {
            json_auto_t *call = json_loadb(line->text, line->size, 0, NULL);

            deny_inherited(ask, call);
        }
    }
}

void answers_to_inherited(void)
{
    struct inheritance inheritance = {.first = ~0ULL};
    struct error ignored;

    (void)release_stranded(&core.kernel);
    (void)requests_visit(&core.kernel, take_if_kept, &inheritance);
    if (inheritance.last)
        (void)visit_log(&(struct view){.since.seq = inheritance.first - 1, .until.seq = ~0ULL},
                        place(PLACE_LOG), inheritance.last, deny_if_inherited, &inheritance,
                        &ignored);
    buf_foreach(struct inherited_ask, ask, &inheritance.asks)
        if (ask->id)
            deny_inherited(ask, NULL);
    buf_done(&inheritance.asks);
    outstanding = true;
    answers_sweep(); /* or an agent that the last daemon barred could not ask yet */
}
