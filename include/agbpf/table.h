// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/*
 * A compiled policy: an immutable array of 64-bit cells, cut into pages because a BPF map value
 * has one fixed size. The header fills the first cells.
 *
 * Automata are stored by row displacement. A state is the index of its row; the move on byte B is
 * the cell at row + B if that cell is labelled B, and otherwise the cell at row + ROW_DEFAULT.
 * Rows interleave, but no two start at the same cell, so a matching label proves ownership.
 * No row and no list crosses a page.
 */
#pragma once

#include "limits.h"
#include "types.h"

#define PAGE_CELLS 4096U
#define ROW_DEFAULT 256U
#define ROW_CELLS (ROW_DEFAULT + 1)

struct table_page {
    u64 cells[PAGE_CELLS];
};

/* A state is a row index and STATE_IDLE, which says that nothing before the end of the current
 * name can change it. From STATE_DEAD nothing can match any more. */
#define STATE_DEAD 0U
#define STATE_ROW 0x7fffffU
#define STATE_IDLE 0x800000U

/* Bits 0-23 of a cell are the next state, 24-47 the list of what has just matched (0 for nothing)
 * and 48-56 the label: the byte plus one. */
#define CELL_LIST_SHIFT 24
#define CELL_LABEL_SHIFT 48
#define CELL_RESTRICTS_READ (1ULL << 62) /* the match may take away the right to read */
#define CELL_GRANTS_READ (1ULL << 63)    /* the match allows reading, for anyone */

SHARED u32 cell_state(u64 cell)
{
    return cell & (STATE_ROW | STATE_IDLE);
}

SHARED u32 cell_list(u64 cell)
{
    return (cell >> CELL_LIST_SHIFT) & STATE_ROW;
}

SHARED u32 state_page(u32 state)
{
    return (state & STATE_ROW) / PAGE_CELLS;
}

/* One move. PAGE is the page that holds STATE's row. It has no branch, which the verifier would
 * follow both ways for each byte of a loop. */
SHARED u64 automaton_step(const struct table_page *page, u32 state, u8 byte)
{
    const u64 cell = page->cells[(state + byte) % PAGE_CELLS],
              fallback = page->cells[(state + ROW_DEFAULT) % PAGE_CELLS];
    s64 mismatch = -(s64)(((cell >> CELL_LABEL_SHIFT) & 0x1ff) ^ (byte + 1U));

    __asm__("" : "+r"(mismatch));
    mismatch >>= 63;
    __asm__("" : "+r"(mismatch));
    return cell ^ ((cell ^ fallback) & (u64)mismatch);
}

/* The next byte after BYTE on which STATE moves differently, or 256. */
SHARED u32 next_distinct_byte(const struct table_page *page, u32 state, u8 byte)
{
    const u64 label = 0x1ffULL << CELL_LABEL_SHIFT,
              move = automaton_step(page, state, byte) | label;

    for (u32 ahead = 1; ahead < 256; ahead++) {
        const u32 next = byte + ahead;

        if (next > 255 || (automaton_step(page, state, next) | label) != move)
            return next;
    }
    return 256;
}

/* A list is pairs of cells: a mask, then a value. Its last value has LIST_END. */
#define LIST_END (1ULL << 63)
#define LIST_MAX 64 /* pairs in a lane's chains */

/*
 * What automata read, and the bits that their lists set in an array of MATCH_WORDS words.
 *
 * A path is its bytes, then '/' if it is a directory, then NUL. A pattern matches on the '/' or
 * NUL after its last name, and bits only accumulate, so it covers all that lies beneath.
 */
#define MATCH_WORDS 64

/*
 * In the list of a move, a value is the word that the mask is for, and perhaps a latch: a bit of
 * the same array, without which the mask is left out.
 *
 * States that had to remember which of N folders a path has passed would number 2^N. So where file
 * patterns would multiply the states, each is cut into parts, and each part sets the latch that the
 * next one needs. A latch that holds for one name only is cleared at the next slash.
 */
#define LATCH_SHIFT 6
#define LIST_CLEARS (1U << 18)
#define FIRST_LATCH_WORD (FILE_SETS * RULE_WORDS)
#define LATCH_WORDS (MAX_LATCHES / 64)
#define MOVE_LIST_MAX 1024

SHARED u32 pair_latch(u64 value)
{
    return (value >> LATCH_SHIFT) % (MATCH_WORDS * 64ULL);
}

SHARED void take_pair(u64 words[static MATCH_WORDS], u64 mask, u64 value)
{
    const u64 latch = pair_latch(value);
    /* With no branch, which the verifier would follow both ways: 0 is the latch that less 1 wraps.
     */
    const u64 open = (words[latch / 64] >> latch % 64 & 1) | (latch - 1) >> 63;

    words[value % MATCH_WORDS] |= mask & -open;
    words[value % MATCH_WORDS] ^= mask & -(value / LIST_CLEARS % 2);
}

enum subject {
    SUBJECT_FILE,    /* a path; sets enum file_set */
    SUBJECT_PROGRAM, /* a path and argv[0]'s name, KEY_NAME or KEY_DIGEST; sets progress bits */
    SUBJECT_NET,     /* a socket's path, KEY_ABSTRACT, KEY_HOST or an address; sets enum net_set */
    SUBJECT_WORD,    /* one argument and NUL; sets the progress bits of the words that it matches */
    SUBJECT_CALLER,  /* the running file's path, KEY_DIGEST or KEY_USER; sets enum caller_set */
    SUBJECT_COUNT,
};

/* Floating patterns, those with "**", have an automaton of their own that runs in step with the
 * anchored one: in a single automaton their states would multiply. */
enum {
    ANCHORED,
    FLOATING,
    AUTOMATA
};

/* Only the kernel sets a change time, so this names one file as it was at one moment. */
struct file_version {
    u64 inode;
    u64 changed_ns;
};

/* The first byte of an input that is not a path. */
#define KEY_NAME 'N'       /* a name, NUL */
#define KEY_DIGEST 'S'     /* 32 bytes of SHA-256 */
#define KEY_USER 'I'       /* a uid, little-endian */
#define KEY_NOT_PUBLIC 'P' /* alone: the file that is opened is closed to other users */
#define KEY_FOREIGN 'F'    /* alone: see bpf/fs/foreign.h */
#define KEY_OWN 'O'        /* alone: see bpf/fs/own.h */
#define KEY_VERSION 'V'    /* a struct file_version; likewise */
#define KEY_ABSTRACT '@'   /* a name, in which '\1' stands for NUL; then NUL */
#define KEY_TCP 'T'        /* 4 or 6, the address, the port in network order */
#define KEY_UDP 'U'
/* A name backwards and NUL; then, for a connection or a lookup, the enum reach of the address or
 * REACH_LOOKUP; KEY_TCP or KEY_UDP; and the port. */
#define KEY_HOST 'H'
#define REACH_LOOKUP 'L' /* public, and matched by "*" too, since no address has been fed */

/* A service is a port of TCP, or 65,536 more than one of UDP. */
#define FIRST_SERVICE 1U
#define SERVICES 0x20000U
#define HTTP_PORT 80
#define HTTPS_PORT 443

SHARED u8 service_protocol(u32 service)
{
    return service >> 16 ? KEY_UDP : KEY_TCP;
}

/* A set has a bit for each rule and starts at word set * RULE_WORDS. */
enum file_set {
    SET_EXCEPT,
    SET_READ,
    SET_WRITE,
    SET_DELETE,
    /* The pattern continues past this very name: a directory that an allow rule makes listable,
     * or a name that a deny or ask rule keeps from becoming a symlink. */
    SET_PASSES,
    FILE_SETS,
};

enum net_set {
    SET_CONNECT = SET_EXCEPT + 1,
    SET_CONNECT_REMOTE, /* an allowed "*", which leaves out this host */
    SET_LISTEN,
    SET_NAMED, /* not rules, but enum naming */
};

/* How a pattern, on whatever port, spoke of a name. */
enum naming {
    NAMED_BY_WILDCARD = 1,
    NAMED_EXACTLY = 2,
    NAMED_FOR_GATEWAY = 4 /* this destination, with its port, is a covered one */
};

enum exec_set {
    SET_EXEC = SET_EXCEPT + 1,
    EXEC_SETS
};

/* Per kind of rule; the set of kind K is K * CALLER_SETS + one of these. */
enum caller_set {
    WHEN_PROGRAM,
    WHEN_USER,
    UNLESS_PROGRAM,
    UNLESS_USER,
    CALLER_SETS
};

enum kind {
    KIND_FILE,
    KIND_EXEC,
    KIND_NET,
    KIND_COUNT
};

enum op {
    OP_READ,
    OP_WRITE,
    OP_DELETE,
    OP_EXEC,
    OP_CONNECT,
    OP_LISTEN,
    OP_SYSTEM,
    OP_RESOLVE,
    OP_TOOL, /* the kernel never sees this or the rest */
    OP_HTTP,
    OP_MODEL,
    OP_COUNT
};

/* Ordered by strictness. */
enum verdict {
    VERDICT_ALLOW,
    VERDICT_ASK,
    VERDICT_DENY,
    VERDICT_COUNT
};

struct rule_masks {
    u64 action[VERDICT_COUNT][RULE_WORDS];
    u64 has[CALLER_SETS][RULE_WORDS]; /* the rule has this condition */
    u64 when_marked[RULE_WORDS];      /* likewise */
    u64 unless_marked[RULE_WORDS];
    u64 budgeted[RULE_WORDS];    /* it has `after` */
    u64 conditional[RULE_WORDS]; /* it has any of those */
    u64 by_digest[RULE_WORDS];   /* a condition names a digest */
    u64 marking[RULE_WORDS];     /* it has `mark` */
    u64 plain[RULE_WORDS];       /* it allows, and has no condition, exception or mark */
};

/* The rules that can do nothing to a call but allow it. */
SHARED u64 simply_allowing(const struct rule_masks *masks, u32 i)
{
    return masks->action[VERDICT_ALLOW][i] & ~masks->marking[i] & ~masks->budgeted[i];
}

/* Budgets and marks go by digests of their names, so that they outlast a policy. */
struct budget {
    u64 id;
    u64 window_ns;
    u32 allowance;
    u16 rules[KIND_COUNT]; /* its rule's number in each kind, or 0 */
    u16 asks;
    u32 padding;
};

struct mark {
    u64 id;
    u64 set_by[KIND_COUNT][RULE_WORDS];
    u64 when[KIND_COUNT][RULE_WORDS];
    u64 unless[KIND_COUNT][RULE_WORDS];
};

/* The layout of 64 progress bits; see command.h. */
struct lane {
    u64 wide;    /* positions of deny and ask patterns, where options may be skipped */
    u64 words;   /* positions that are entered by matching a word */
    u64 sticky;  /* final positions and option words, which stay set */
    u64 options; /* option words, which may stand anywhere */
    u64 open;    /* positions of patterns that have words, and so depend on the arguments */
    u64 chains;  /* a list: the bits that a pattern needs, and the rule bit that it then sets */
};

#define TABLE_AUDIT 1U
#define TABLE_NO_ASK 2U
#define TABLE_DIGESTS 4U
#define TABLE_REFUSES_NAMES 8U /* so a server name may be refused on any connection */
#define TABLE_ALLOWS_UDP 16U   /* by some rule or default, to more than localhost */
#define TABLE_LOGS_READS 32U
#define TABLE_LOSSLESS 64U
#define TABLE_SEALS 128U
#define TABLE_NOT_PUBLIC 256U /* some rule has that condition */
#define TABLE_ASKING 512U     /* without this, the header may end before `reviewed` */
#define TABLE_FOREIGN 1024U   /* some rule has that condition */
#define TABLE_OWN 2048U       /* likewise */
#define TABLE_NESTING 4096U
#define TABLE_FLAGS_ARTIFACTS 8192U /* a move into an artifact has CELL_RESTRICTS_READ */

struct table_header {
    u32 generation; /* stamped when loaded; generation % MAX_TABLES is the table's index */
    u32 flags;
    u32 lane_count;
    u32 rule_words; /* words of a set that are in use */
    u8 defaults[8]; /* by enum op */
    u16 budget_count;
    u16 mark_count;
    u16 conditional_kinds; /* a bit for each kind that has a conditional rule */
    u16 caller_kinds;      /* and for each that has a condition on the program or the user */
    u64 approval_ns;
    u32 first_seal; /* a cell; see seal.h */
    u32 seal_count;
    u32 start[SUBJECT_COUNT][AUTOMATA];
    struct rule_masks rules[KIND_COUNT];
    struct budget budgets[MAX_BUDGETS];
    struct mark marks[MAX_MARKS];
    struct lane lanes[MAX_LANES];
    u64 reviewed[RULE_WORDS]; /* the file rules that have `review` */
    u64 together[RULE_WORDS]; /* likewise */
};

_Static_assert(sizeof(struct table_header) == 88 + 3 * 560 + 32 * 32 + 16 * 368 + 64 * 48 + 2 * 40,
               "no holes");
_Static_assert(sizeof(struct table_header) < sizeof(struct table_page), "header fits a page");
_Static_assert((KIND_COUNT * CALLER_SETS * RULE_WORDS) <= MATCH_WORDS, "caller sets fit");
_Static_assert(MAX_LANES <= MATCH_WORDS && MATCH_WORDS <= LIST_MAX, "lanes fit");
_Static_assert(FIRST_LATCH_WORD + LATCH_WORDS <= MATCH_WORDS, "latches fit");
_Static_assert(MAX_TABLE_BYTES / 8 - 1 <= STATE_ROW, "rows are addressable");
