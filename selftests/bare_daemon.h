// SPDX-License-Identifier: Apache-2.0
/* The daemon's state with no kernel and no disk behind it: enough to test its bookkeeping. */
#pragma once

#include "daemon/agents/attachments.h"
#include "daemon/core/core.h"
#include "daemon/core/ledger.h"

#define BARE_GENERATION 2

/* Records stay in `core.log.unwritten`. */
static inline void reset_core(void)
{
    static struct agent agents[MAX_AGENTS];
    static struct ledger ledger;
    static u64 consumer;
    sd_event *loop = core.loop;

    if (!loop && sd_event_new(&loop) < 0)
        abort();
    buf_done(&core.log.unwritten);
    ledger.collected = ledger.count = consumer = 0;
    ledger.balance = 0;
    core = (struct core){.loop = loop,
                         .kernel = {core.kernel.control ?: calloc(1, sizeof(struct control)), NULL,
                                    agents, &ledger, .bindings = -EBADF, .tables = -EBADF,
                                    .requests = -EBADF, .spending = -EBADF},
                         .ring = {.consumer = &consumer, .producer = &consumer},
                         .log = {.dir = -EBADF, .fd = -EBADF, .next = FIRST_LINK}};
    (void)ledger_recover();
}

/* It has a new serial, so it inherits nothing from the last at that INDEX. */
static inline struct attachment *place_agent(u32 index, const char *name, uid_t owner)
{
    struct attachment *agent = attachment_at(index) ?: malloc(sizeof(*agent));

    *agent = (struct attachment){.spec = {name, "/nowhere", owner},
                                 .policy = policy_adopt_unknown(BARE_GENERATION),
                                 .index = index,
                                 .serial = kernel_next_number(&core.kernel)};
    core.kernel.agents[index] = (struct agent){};
    (void)attachment_place(index, agent);
    return agent;
}

/* Empties TEXT. A line that is not strict JSON becomes null. */
static inline json_t *take_json_lines(struct buf *text)
{
    json_t *list = json_array();

    for (const char *at = buf_text(text), *end; (end = strchr(at, '\n')); at = end + 1)
        append_item(list, json_loadb(at, end - at, JSON_REJECT_DUPLICATES, NULL) ?: json_null());
    buf_clear(text);
    return list;
}

/* The events that the next daemon would state as lost, were all records written and this one
 * killed.
 */
static inline u64 debt(void)
{
    buf_clear(&core.log.unwritten);
    ledger_commit();
    return core.kernel.ledger->collected + core.kernel.ledger->balance;
}
