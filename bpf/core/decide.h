// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* The one way from a gathered call to a verdict, a hold and a record. */
#pragma once

#include "core/automaton.h"
#include "core/digest.h"
#include "core/event.h"
#include "core/member.h"
#include "core/path.h"
#include "core/upgrade.h"

/* Beside its verdict and rule, a ruling says what the record should name. */
#define RULING_OP(op) ((u32)(op) << 18)
#define RULING_OP_OF(ruling) (((ruling) >> 18) & 7)
#define RULING_OF_OTHER (1U << 21) /* about the second name */
#define RULING_UNASKED (1U << 22)  /* an ask that --no-ask made a deny */
#define RULING_BUDGET (1U << 23)   /* by a rule with `after` */

int enter_layer(struct work *work, u32 kind);
int rule_on(struct work *work, u32 question);
int weigh(struct work *work, u32 ruling);
int conclude(struct work *work);
int refuse_call(struct work *work, u32 ruling, u32 op);

/* Asks JUDGE for its ruling under each layer's policy. */
static __always_inline void judge_layers(struct work *work, u32 kind, int (*judge)(struct work *))
{
    work->call.next_layer = work->call.agent;
    for (u32 layer = 0; layer < MAX_LAYERS && enter_layer(work, kind); layer++)
        weigh(work, judge(work));
}

/* See verdict_memo.bpf.c. */
int recall_verdict(struct work *work, u32 kind);
int remember_verdict(struct work *work);

/* judge_layers(), for a call that comes again and again. JUDGE must be the only one for its KIND
 * and `questions`, and must go by nothing that the memo does not compare. */
static __always_inline void judge_or_recall(struct work *work, u32 kind,
                                            int (*judge)(struct work *))
{
    if (recall_verdict(work, kind))
        return;
    judge_layers(work, kind, judge);
    remember_verdict(work);
}

/* Returns 0 or the negative errno for the hook. */
static __always_inline int decide(struct work *work, u32 kind, int (*judge)(struct work *))
{
    judge_layers(work, kind, judge);
    return conclude(work);
}

/* Does the call wait only because no rule speaks of it? */
static __always_inline bool only_default_asks(const struct work *work)
{
    return RULING(RULING_VERDICT(work->call.binding.ruling),
                  RULING_RULE(work->call.binding.ruling)) == RULING(VERDICT_ASK, RULE_DEFAULT) &&
           !work->call.rule_asks;
}

static __always_inline int refuse_unjudged(u32 agent)
{
    return refuse(agent, FLOOR_FAULT, CALL_NONE, 0);
}
