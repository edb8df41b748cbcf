// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* From matched bits to a verdict. The kernel and `agbpf explain` both run this code. */
#pragma once

#include "floor.h"
#include "table.h"

/* A rule is its kind and number, or one of these. */
#define RULE_DEFAULT 0xffffU
#define RULE_FLOOR_KIND 0xfU
#define RULE_ID(kind, number) ((u32)(kind) << 12 | (u32)(number))
#define RULE_FLOOR(name) RULE_ID(RULE_FLOOR_KIND, name)
#define RULE_KIND(rule) ((rule) >> 12)
#define RULE_NUMBER(rule) ((rule) & 0xfffU)

/* A verdict and the rule behind it. It travels as one integer, as BPF functions require. */
#define RULING(verdict, rule) ((u32)(verdict) << 16 | (u32)(rule))
#define RULING_VERDICT(ruling) (((u32)(ruling) >> 16) & 3)
#define RULING_RULE(ruling) ((u32)(ruling) & 0xffffU)
#define FLOOR_RULING(name) RULING(VERDICT_DENY, RULE_FLOOR(name))

#define FLOOR_RULE_MASK ((1U << FLOOR_RULES) - 1)

struct matches {
    u64 words[MATCH_WORDS];
};

SHARED u64 set_word(const struct matches *matches, u32 set, u32 word)
{
    return matches->words[(set * RULE_WORDS + word) % MATCH_WORDS];
}

/* BPF has no instruction for this, nor for the next. */
SHARED u32 count_bits(u64 n)
{
    n -= (n >> 1) & 0x5555555555555555ULL;
    n = (n & 0x3333333333333333ULL) + ((n >> 2) & 0x3333333333333333ULL);
    n = (n + (n >> 4)) & 0x0f0f0f0f0f0f0f0fULL;
    return (n * 0x0101010101010101ULL) >> 56;
}

SHARED u32 lowest_bit(u64 word)
{
    return count_bits((word & -word) - 1);
}

SHARED bool ruling_is_floor(u32 ruling)
{
    return RULE_KIND(RULING_RULE(ruling)) == RULE_FLOOR_KIND && RULING_RULE(ruling) != RULE_DEFAULT;
}

/* Audit mode lifts the refusals that only stand in for the policy's own rules. */
SHARED bool ruling_binds_in_audit(u32 ruling)
{
    const u32 rule = RULING_RULE(ruling);

    return ruling_is_floor(ruling) && rule != RULE_FLOOR(FLOOR_MOVE) &&
           rule != RULE_FLOOR(FLOOR_NAMELESS) && rule != RULE_FLOOR(FLOOR_LOADER) &&
           rule != RULE_FLOOR(FLOOR_QUERY);
}

/* On a tie the floor, which audit mode does not lift, is the stricter; then a rule rather than the
 * default; otherwise A. */
SHARED u32 stricter_ruling(u32 a, u32 b)
{
    if (RULING_VERDICT(a) != RULING_VERDICT(b))
        return RULING_VERDICT(b) > RULING_VERDICT(a) ? b : a;
    if (ruling_binds_in_audit(b) && !ruling_binds_in_audit(a))
        return b;
    return RULING_RULE(a) == RULE_DEFAULT && RULE_KIND(RULING_RULE(b)) < KIND_COUNT ? b : a;
}

/* On a tie, A. */
SHARED u32 laxer_ruling(u32 a, u32 b)
{
    return RULING_VERDICT(b) < RULING_VERDICT(a) ? b : a;
}

/* What is asked of the matched bits. The first six are the operations themselves. */
enum question {
    ASK_LIST = OP_LISTEN + 1, /* read a directory */
    ASK_SYMLINK,              /* write a name that will be a symlink */
    ASK_RUN,                  /* do the file rules keep this file from running? */
    ASK_CONNECT_LOCAL,        /* connect to an outsider on this host or link */
    ASK_LISTEN_LOOPBACK,
};

SHARED u32 question_kind(u32 question)
{
    if (question == OP_EXEC)
        return KIND_EXEC;
    if (question == OP_CONNECT || question == OP_LISTEN || question >= ASK_CONNECT_LOCAL)
        return KIND_NET;
    return KIND_FILE;
}

/* One word of the rules that cover the question, before their conditions. */
SHARED u64 covering_rules(const struct table_header *table, const struct matches *matches,
                          u32 question, u32 i)
{
    const u64 allows = table->rules[KIND_FILE].action[VERDICT_ALLOW][i];
    u64 rules;

    switch (question) {
    case OP_READ:
        rules = set_word(matches, SET_READ, i);
        break;
    case OP_WRITE:
        rules = set_word(matches, SET_WRITE, i);
        break;
    case OP_DELETE:
        rules = set_word(matches, SET_DELETE, i);
        break;
    case OP_EXEC:
        rules = set_word(matches, SET_EXEC, i);
        break;
    case OP_CONNECT:
        rules = set_word(matches, SET_CONNECT, i) | set_word(matches, SET_CONNECT_REMOTE, i);
        break;
    case ASK_CONNECT_LOCAL:
        rules = set_word(matches, SET_CONNECT, i);
        break;
    case ASK_LIST:
        rules = set_word(matches, SET_READ, i) | (set_word(matches, SET_PASSES, i) & allows);
        break;
    case ASK_SYMLINK:
        rules = set_word(matches, SET_WRITE, i) | (set_word(matches, SET_PASSES, i) & ~allows);
        break;
    case ASK_RUN:
        rules = set_word(matches, SET_READ, i) & ~allows;
        break;
    default:
        rules = set_word(matches, SET_LISTEN, i);
    }
    return rules & ~set_word(matches, SET_EXCEPT, i);
}

/* What an agent's past means for one word of the rules of one kind. */
struct history {
    u64 when_marked; /* it has a mark that the rule's `when` names */
    u64 unless_marked;
    u64 spent; /* the rule's budget */
};

SHARED void add_mark(struct history *history, const struct mark *mark, u32 kind, u32 i)
{
    history->when_marked |= mark->when[kind][i];
    history->unless_marked |= mark->unless[kind][i];
}

/* One word of the rules whose conditions hold. Where the running file's digest is not known, a
 * condition on it goes against the agent. */
SHARED u64 applying_rules(const struct rule_masks *masks, const struct matches *caller,
                          const struct history *history, u32 kind, bool digest_known, u32 i)
{
    const u32 sets = kind * CALLER_SETS;
    const u64 unknown = digest_known ? 0 : masks->by_digest[i];
    const u64 allows = masks->action[VERDICT_ALLOW][i];
    const u64 when = (~masks->has[WHEN_PROGRAM][i] | set_word(caller, sets + WHEN_PROGRAM, i) |
                      (unknown & ~allows)) &
                     (~masks->has[WHEN_USER][i] | set_word(caller, sets + WHEN_USER, i)) &
                     (~masks->when_marked[i] | history->when_marked);
    const u64 unless =
        (masks->has[UNLESS_PROGRAM][i] | masks->has[UNLESS_USER][i] | masks->unless_marked[i]) &
        (~masks->has[UNLESS_PROGRAM][i] | set_word(caller, sets + UNLESS_PROGRAM, i) |
         (unknown & allows)) &
        (~masks->has[UNLESS_USER][i] | set_word(caller, sets + UNLESS_USER, i)) &
        (~masks->unless_marked[i] | history->unless_marked);

    return when & ~unless & (~masks->budgeted[i] | history->spent);
}

SHARED u32 default_verdict(const struct table_header *table, u32 question)
{
    switch (question) {
    case ASK_LIST:
        return table->defaults[OP_READ];
    case ASK_SYMLINK:
        return table->defaults[OP_WRITE];
    case ASK_CONNECT_LOCAL:
        return table->defaults[OP_CONNECT] == VERDICT_ASK ? VERDICT_ASK : VERDICT_DENY;
    case ASK_RUN:
    case ASK_LISTEN_LOOPBACK:
        return VERDICT_ALLOW;
    default:
        return table->defaults[question % sizeof(table->defaults)];
    }
}

/* The strictest of the rules in word I. */
SHARED u32 strictest_rule(const struct rule_masks *masks, u32 kind, u64 rules, u32 i)
{
    const u64 floor = i == 0 ? rules & FLOOR_RULE_MASK : 0;
    u32 verdict = VERDICT_ALLOW;

    if (floor)
        return FLOOR_RULING(lowest_bit(floor));
    if (rules & masks->action[VERDICT_DENY][i])
        verdict = VERDICT_DENY;
    else if (rules & masks->action[VERDICT_ASK][i])
        verdict = VERDICT_ASK;
    return RULING(verdict, RULE_ID(kind, i * 64 + lowest_bit(rules & masks->action[verdict][i])));
}

#define NO_RULING (~0U)

/* The ruling of word I of the COVERING rules. */
SHARED u32 ruling_in_word(const struct table_header *table, u64 covering, u64 applying, u32 kind,
                          u32 i)
{
    const struct rule_masks *masks = &table->rules[kind];
    const u64 rules = covering & (~masks->conditional[i] | applying);

    return rules ? strictest_rule(masks, kind, rules, i) : NO_RULING;
}

/* The operation that budgets count and marks note. A name that a pattern only passes is not one. */
SHARED u32 question_counted(u32 question)
{
    if (question == ASK_LIST)
        return OP_READ;
    return question == ASK_SYMLINK ? OP_WRITE : question;
}

SHARED u32 add_ruling(u32 so_far, u32 next)
{
    if (so_far == NO_RULING || next == NO_RULING)
        return so_far & next;
    return stricter_ruling(so_far, next);
}

SHARED u32 ruling_or_default(const struct table_header *table, u32 question, u32 ruling)
{
    return ruling == NO_RULING ? RULING(default_verdict(table, question), RULE_DEFAULT) : ruling;
}
