// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* The scratch space of one decision. Per-CPU memory would not do, since a hook can be preempted. */
#pragma once

#include "core/address.h"

#include <agbpf/answer.h>
#include <agbpf/command.h>
#include <agbpf/gateway.h>
#include <agbpf/move.h>

/* Regions of `input`, the buffer that automata read. A path is built backwards from the end of
 * its region, and then followed by its terminators. */
#define PATH_REGION (MAX_PATH_BYTES + 9)
#define INPUT_TARGET 0
#define INPUT_OTHER PATH_REGION /* the second name of a rename or link; or a host's */
#define INPUT_CALLER (2 * PATH_REGION)
#define INPUT_KEY (3 * PATH_REGION)
#define INPUT_ARGV0 (INPUT_KEY + 128)
#define INPUT_CHUNK (INPUT_ARGV0 + 264)
#define CHUNK_BYTES 256
#define INPUT_BYTES (INPUT_CHUNK + CHUNK_BYTES)
#define INPUT_SLACK 272 /* lets the verifier see that a name at any offset stays inside */

/* Bytes of `input`. A path's size leaves out its terminators. */
struct name {
    u32 offset;
    u32 size;
    u32 leaf_size;
    u32 mode; /* S_IFMT bits; 0 if there is no such file yet */
};

struct walk {
    u64 start;    /* the mount that was given, or its original */
    u64 own_root; /* of a file system that an agent made, which has no original; or 0 */
    u64 mount;
    u64 dentry;
    u64 mount_parent;
    u64 mount_point;
    u64 mount_root;
    u64 print; /* of everything passed, which changes if any of it moves */
    u32 offset;
    u32 limit;
    u32 leaf_size;
    u32 status;
    u32 copies; /* build the text, and not only the print */
    u32 needed; /* the bit that the next mode must have for a file to be public; 0 for any */
    struct {
        u64 dentry; /* that holds the file; or 0 if no memo is to be used */
        u64 key;
        u64 print_below; /* and where its text ends, once the walk has come to it */
        u32 end;
        u32 is_known;
    } folder;
    u8 head[512];
};

enum {
    MATCH_TARGET,
    MATCH_CALLER,
    MATCH_WORD,
    MATCH_ARRAYS
};

struct scan {
    u32 states[AUTOMATA];
    u32 into;      /* which of `matches` */
    u32 automaton; /* the one that is being fed */
    u32 start;
    u32 offset;
    u32 end;
    u32 list; /* what has just matched, and is yet to be taken */
    u32 failed;
    u64 have; /* for match_chains() */
};

struct siphash {
    u64 v[4];
    u64 size;
    u8 bytes[256 + sizeof(u64)]; /* for digest_memory() */
};

/* One pass over a command's arguments. */
struct arguments {
    u64 address; /* of the next chunk */
    u64 vector;  /* the caller's argv */
    u64 filename;
    u64 bytes;
    u64 first_digest; /* of argv[0] */
    u64 rest_digest;
    u32 index;
    u32 count;
    u32 skip; /* arguments after argv[0] that belong to an interpreter */
    u32 name_size;
    u32 text_limit;
    u8 contiguous;
    u8 in_kernel;
    u8 in_word;
    u8 option;
    u8 matching;
    u8 hashing;
    u8 failed;
};

#define PREFIX_BYTES (256 * (MAX_EXEC_LEVELS - 1))

/* What an execve() carries from one level of interpreter to the next, and to its commit. */
struct exec_state {
    u64 bprm;
    u64 first_digest;
    struct {
        u64 rest_digest;
        u32 count;
        u32 checked; /* the arguments were looked at, so the kernel's copy must be the same */
    } levels[MAX_EXEC_LEVELS];
    u32 level;
    u32 caller_count;
    u32 ruling;
    u32 generation;
    u32 unused;
    u32 table_flags;
    u16 event_flags;
    u8 approved;
    u8 wants_interpreter; /* an ELF file passed, so the next open for exec is its PT_INTERP */
    /* The words that interpreters put before the script's name, built backwards. */
    u32 prefix_offset;
    u32 prefix_words;
    char prefix[PREFIX_BYTES];
};

struct outcome {
    u32 ruling;
    u32 generation; /* 0 while there is none */
};

#define CALL_NO_RESTART 1U   /* it cannot be held */
#define CALL_DEFERRED 2U     /* if it passes, the hook records it later */
#define CALL_ONLY_ALLOW 4U   /* only record an allow; return anything else with no record or hold */
#define CALL_UNREMARKABLE 8U /* an allow needs no record */
#define CALL_ASK_PASSES 16U  /* asking would gain nothing, or someone has just answered */
#define CALL_BY_EXTRA 32U    /* `digest_extra` alone says which answer is for it */
#define CALL_UNCOUNTED 64U   /* it is no new operation, so budgets neither count nor stop it */
#define CALL_UNMARKING 128U  /* nothing is done yet that could set a mark */

/* Together they say that no answer was ever due, so that --no-ask has nothing to refuse. */
#define CALL_NEEDS_NO_ANSWER (CALL_ASK_PASSES | CALL_UNCOUNTED)

#define CALL_EXCUSED (1U << 16)        /* rules with `review` do not apply to it */
#define CALL_OWN_FILE (1U << 17)       /* see KEY_OWN */
#define CALL_NO_LISTENER (1U << 18)    /* it connects to a loopback port that seems to be closed */
#define CALL_MAY_STAY_LOCAL (1U << 19) /* it listens, and could do so for this machine alone */
#define CALL_BY_VERSION (1U << 20)     /* see KEY_VERSION */

/* What going ahead would do in one layer. */
struct effects {
    u32 agent;
    u32 serial; /* the agent's */
    u32 generation;
    u32 spent;     /* a bit for each budget that was, before this call */
    u32 had_marks; /* likewise */
    u32 any;       /* of these rules: */
    u64 counting[KIND_COUNT][RULE_WORDS];
    u64 marking[KIND_COUNT][RULE_WORDS];
};

/* The budgets of one layer that have counted a call. */
struct tally {
    u32 generation;
    u32 budgets; /* a bit for each */
};

/* Zeroed when the slot is claimed. */
struct decision {
    u32 agent;
    u32 peer;       /* the agent at the other end; layers that enclose it are not asked */
    u32 next_layer; /* its agent */
    u32 generation; /* of the layer being judged */
    u32 flags;
    u32 questions; /* a bit for each enum op or enum question */
    u32 move_flags;
    u32 askers;
    u32 digest_size; /* how much of the event's text identifies the object */
    u64 digest_extra;
    u64 target_dentry;
    u64 target_print; /* of a program's walk */
    u64 caller_file;  /* see plain_callers.h */
    u64 caller_print;
    u64 kernel_argv; /* where an exec that is judged at its commit has its arguments */
    u64 seal_key;
    u64 stamp;
    struct file_version version;
    u64 sparing[RULE_WORDS]; /* the file rules of this layer that take the file for the agent's */
    u64 own_mattered;        /* one of those, in any layer, covers the call */
    u64 asking[RULE_WORDS];  /* the file rules of this layer that ask */
    u64 asking_digest;       /* of those of every layer */
    u8 asks_apart;           /* something asks that is no rule with `together` */
    u8 rule_asks;            /* in some layer, and not just a default */
    u8 meets_review;
    u8 not_public; /* see KEY_NOT_PUBLIC */
    u8 foreign;    /* see KEY_FOREIGN */
    u8 crosses;    /* it will fail with EXDEV even if it is approved */
    struct outcome binding;
    struct outcome advisory; /* what a layer in audit mode would have done */
    struct name target;
    struct name other;
    struct name caller;
    u8 spared;     /* some layer was not asked, because of `peer` */
    u8 marked;     /* it has set a new mark */
    u8 callerless; /* the current task may be anyone */
    u8 caller_walked;
    u8 caller_is_plain; /* in this layer */
    u8 caller_digest_known;
    u8 digest_known;
    u8 nameless;
    u8 tracing;      /* the program is, or is about to be, traced from inside */
    u8 interpreter;  /* it is an ELF file's PT_INTERP */
    u8 moves;        /* it is a rename or link, which no budget on deleting counts */
    u8 varies;       /* see verdict_memo.bpf.c */
    u8 layers;       /* how many of `effects` are in use */
    u32 table_flags; /* of all the layers */
    struct tally
        counted[MAX_LAYERS]; /* beside `effects`; an exec starts with its earlier levels' */
};

/* Where the names come from under which a destination is judged. */
enum name_source {
    NAMES_NONE,
    NAMES_KNOWN,  /* those of its address */
    NAMES_SERVER, /* the stream's name, perhaps short for one with a search suffix */
    NAMES_QUERY,  /* that, or with a search suffix that the resolver library added */
};

/* Of the layers that cover a destination, under any of its names. */
#define COVERED_BY_ANY 1U
#define COVERED_BY_ENFORCING 2U

enum route {
    ROUTE_DIRECT,
    ROUTE_UNDECIDED, /* TCP that is about to connect */
    ROUTE_STEERED,
};

struct destination {
    struct endpoint at;
    u64 sock;
    u32 source, route;
    /* The choice among its names; see candidate.bpf.c. */
    u32 next, current, best, best_rank;
    u64 used_ns, best_used_ns;
    u32 taught_size; /* how much of a query's name its answer will be learned under */
    u8 chosen;
    union {
        struct {
            u32 naming;    /* enum naming, of the current one in any layer */
            u8 needs_name; /* its address alone is not allowed */
            u8 watched;    /* some layer refuses names */
            u8 coverage;
        };
        u64 findings; /* all of those, as they are remembered with a verdict */
    };
    struct gateway_listener gateway; /* that it is to be steered to */
    u32 name_state;
    u32 service, laxest; /* in a lookup: the next to try, and the best ruling so far */
    u64 fragile;         /* see struct socket_state */
};

/* A question to the layers, but for its text; see verdict_memo.bpf.c. */
struct asked {
    u64 place; /* among the memos */
    u64 policies;
    u64 object[3]; /* a file's version, or an endpoint and its route */
    u64 findings;  /* of a destination, beforehand */
    u32 uid;
    u32 flags;
    u32 questions;
    u16 facts;
    u8 kind;
    u8 size;
};

/* A pass over what a write or a packet holds. */
struct reading {
    struct stream stream;
    u32 parsed; /* enum parsed, or PARSED_UNREADABLE */
    u64 at;     /* a user address, or an offset into the packet */
    u64 left;   /* of this segment */
    u64 vector; /* the next segment's iovec */
    u64 segments_left;
    u64 stamp;      /* the agent's, from before anything was judged */
    u64 digest;     /* of the latest name */
    u32 end_offset; /* of the write, in its connection */
    u64 chunk_start, chunk_end;
    u8 chunk[64];
};

struct work {
    u64 busy;
    u32 index; /* in `work_slots` */
    struct decision call;
    struct effects effects[MAX_LAYERS];
    u64 applying[KIND_COUNT][RULE_WORDS]; /* the conditional rules that hold in this layer */
    u64 eligible[KIND_COUNT][RULE_WORDS]; /* and those that would if every budget were spent */
    struct history history[KIND_COUNT][RULE_WORDS];
    struct walk walk;
    struct scan scan;
    struct siphash hash;
    struct arguments arguments;
    struct matches matches[MATCH_ARRAYS];
    struct name_matches names[2];
    struct progress progress[MAX_LANES];
    u8 digest[32];
    u8 caller_digest[32];
    struct exec_state exec;
    struct asked asked;
    struct destination to;
    struct reading reading;
    struct known_name known;
    struct event event;
    union {
        /* Sent with the event. `input` is the room that the verifier wants behind it. */
        u8 text[EVENT_TEXT_MAX + INPUT_SLACK];
        struct dns_answer answer;
    };
    u8 input[INPUT_BYTES + INPUT_SLACK];
};

_Static_assert(offsetof(struct work, text) == offsetof(struct work, event) + sizeof(struct event),
               "the text follows the event");

/* The loader makes it longer, by the number of CPUs. */
OWN_MAP(work_slots, ARRAY, WORK_SLOTS + WORK_SLOTS_PER_CPU, u32, struct work, 0);

int claim_work_slot(u32 agent);
/* For a call that raises more than one. */
int begin_decision(struct work *work, u32 agent);

static __always_inline void work_release(struct work **work)
{
    if (*work)
        __sync_lock_test_and_set(&(*work)->busy, 0);
}

#define auto_work __attribute__((cleanup(work_release)))

/* NULL when every slot that the agent may use is taken; the caller then refuses with FLOOR_FAULT.
 */
static __always_inline struct work *work_claim(u32 agent)
{
    return map_entry(&work_slots, claim_work_slot(agent));
}

static __always_inline u8 *input_at(struct work *work, u64 offset)
{
    return &work->input[at_most(offset, INPUT_BYTES)];
}

/* The context of a bpf_loop() callback. */
struct loop {
    struct work *work;
};

/* Runs STEP(work) up to TURNS times, until it returns non-zero. An inlined STEP takes no frame. */
#define DEFINE_LOOP(name, step)                                    \
    static long name##_turn(u32 turn, struct loop *loop)           \
    {                                                              \
        return is_nonzero(step(loop->work));                       \
    }                                                              \
    static __always_inline void name(struct work *work, u32 turns) \
    {                                                              \
        struct loop loop = {work};                                 \
        bpf_loop(turns, name##_turn, &loop, 0);                    \
    }
