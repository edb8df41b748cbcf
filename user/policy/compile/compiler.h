// SPDX-License-Identifier: Apache-2.0
/* The state of one compilation, for the files that each compile a kind of rule. */
#pragma once

#include "policy/compile/glob.h"
#include "policy/lang/http_rules.h"

typedef VEC(u64) chain_list;

/* A pattern as it was written, and the first of the nodes that were made for it. */
struct origin {
    const struct pattern *pattern;
    u32 first_node[SUBJECT_COUNT][AUTOMATA];
};

struct compiler {
    struct context *context;
    const struct policy *policy;
    struct table_header header;
    struct nfa nfas[SUBJECT_COUNT][AUTOMATA];
    struct interner lists;
    VEC(struct origin) origins;
    /* File patterns are cut into parts; see latches.c. */
    bool cuts;
    struct interner latches, starts;
    /* Command patterns that differ only in their program share their progress bits. */
    struct interner chain_keys;
    VEC(u32) chain_starts;
    chain_list chains[MAX_LANES];
    u32 next_bit;
};

static inline u32 set_bit(u32 set, u32 rule)
{
    return set * RULE_WORDS * 64 + rule;
}

static inline struct bits one_bit(u32 bit)
{
    return (struct bits){{bit}, 1, {}};
}

static inline void set_rule(u64 words[static RULE_WORDS], u32 number, bool value)
{
    words[number / 64] |= (u64)value << number % 64;
}

/* NUMBER is the rule's among its kind. */
void compile_command(struct compiler *compiler, const struct rule *rule, u32 number,
                     const struct pattern *pattern, bool except);
void compile_destination(struct compiler *compiler, const struct rule *rule, u32 number,
                         const struct pattern *pattern, u32 set);
/* Has the kernel steer connections to it into the gateway. */
void compile_coverage(struct compiler *compiler, const struct covered_site *covered);
/* Its `after`, its `mark`, and its conditions on marks. */
void compile_history(struct compiler *compiler, const struct rule *rule, enum kind kind,
                     u32 number);
void compile_path(struct compiler *compiler, enum subject subject, const struct pattern *pattern,
                  struct bits bits, const struct passage *passage);
/* As add_path(), for SUBJECT_FILE. */
void add_file_path(struct compiler *compiler, const char *text, struct bits bits,
                   const struct passage *passage);
/* Call it before a pattern is compiled; NULL stands for the floor's. */
void note_origin(struct compiler *compiler, const struct pattern *pattern);
/* Reports that the tables do not fit, with the patterns that are most to blame. */
void report_cost(const struct compiler *compiler);
/* Returns false if TEXT is not "sha256:...". */
bool compile_digest(struct compiler *compiler, enum subject subject, const char *text,
                    struct position at, u32 bit);
