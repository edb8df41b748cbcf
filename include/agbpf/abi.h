// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* The maps and events that the BPF programs and the daemon share. They outlive the daemon as
 * pins, so any change to a layout or a meaning here needs a new ABI_VERSION. A new map does not,
 * nor a use for padding in which 0 means what it did. */
#pragma once

#include "host.h"
#include "verdict.h"

#define ABI_VERSION 2

/* An `ask` is denied at once when the daemon has been silent for this long. */
#define HEARTBEAT_STALE_NS (10 * NSEC_PER_SEC)

/* To the programs, a map with one entry is a variable in a section: this, and the map's name. */
#define PINNED_SECTION ".data."

/* The one entry of the `control` map. */
struct control {
    u32 abi_version; /* written last: until then the pinned set is incomplete */
    /* Advanced after every change to `bindings`, which voids the kernel's cached memberships. */
    u32 epoch;
    u64 anchor;       /* id of the cgroup from which bound paths start */
    u64 heartbeat_ns; /* boot time; 0 with no daemon, or one that reads no events */
    u64 secret[2];    /* keys the digests of held calls, so that an agent cannot aim a collision */
    /* The addresses of the kernel's sequence locks, which move on every rename and every mount
     * change on the host. 0 where kallsyms hides them; every walk is then checked by another. */
    u64 rename_lock;
    u64 mount_lock;
    u32 daemon_pid;
    u32 polling;      /* the daemon will drain the ring soon without being woken */
    u32 last_number;  /* the daemon's source of generations, serials and trie nodes */
    u32 layer_epoch;  /* advanced when a program in an overlay's layer may have changed */
    u64 serial;       /* source of unique numbers in the kernel */
    u64 lost_lineage; /* fork, exec and exit events that did not fit the ring */
    u32 programs;     /* the number of the set that is in force */
    u32 pins;         /* how many there should be */
    char build[64];   /* the SHA-256 of that set's object, once nothing of another is left */
    /* A bit for each index of `tables`, since on 6.1 each lookup in that map waits for RCU. */
    u64 tables_in_use[MAX_TABLES / 64];
};

/* The one entry of a set's `role` map; see bpf/core/upgrade.h. */
enum role_state {
    ROLE_TRIAL,    /* it judges only the canary */
    ROLE_TAKING,   /* it judges all, and marks them */
    ROLE_SOLE,     /* no other set is attached */
    ROLE_YIELDING, /* it judges those that no later set has marked */
};

struct role {
    u32 state;
    u32 number;
};

#define EPOCH_MASK 0xffffffU

/* Memberships, direct-mapped by cgroup id. A word holds the rest of the id, the epoch and the
 * agent, so it is read and written whole. */
#define MEMBER_BITS 12

struct members {
    u64 words[1 << MEMBER_BITS];
};

/*
 * `bindings` is a trie of cgroup paths. Binding paths rather than ids means that a cgroup which is
 * removed and made again is confined from its first process, even with no daemon. cgroup v2 has
 * no rename, so a live cgroup keeps its path.
 */
#define BINDING_ROOT 1U

/* A name takes a node for each BINDING_PIECE bytes, and one more for the rest, even if that is
 * empty. Short keys spare the BPF stack. */
#define BINDING_PIECE 43

struct binding_key {
    u32 parent; /* node */
    char name[BINDING_PIECE + 1];
};

struct binding {
    u32 node;
    u32 agent; /* index into `agents`, or 0 for a node that is only on the way */
    u32 users; /* bound paths that pass through it; only the daemon reads this */
};

#define AGENT_CONTAINERS 1U /* a runtime that enters from outside may set a container up */
#define AGENT_CANARY 2U     /* the daemon's own probe, which leaves no records */
#define AGENT_DETACHED 4U   /* for the sockets that still name it */
#define AGENT_POD 8U        /* see MONITOR_CGROUP */

/* CRI-O can keep each container's monitor in the pod, in a cgroup beside the container's whose name
 * starts so. The monitor runs the runtime and writes the logs, so that cgroup is in no agent. */
#define MONITOR_CGROUP "crio-conmon-"

#define PROBE_SLOTS 32

/* A refusal that ordinary programs provoke is sent once a second, with a count. */
struct probe {
    u64 sent_ns;
    u32 count;
    u8 floor;
    u8 call;
    u16 detail;
};

/* Added to an agent's `asks` while it may have no more calls waiting. */
#define ASKS_BARRED (1U << 30)

/* An entry of `agents`. Index 0 means no agent. */
struct agent {
    u32 generation; /* of its table; storing this word replaces the policy */
    u32 parent;     /* the enclosing agent */
    u32 flags;
    u32 serial;          /* tells it from an earlier user of the index */
    u64 lost;            /* decisions that could not be recorded */
    u64 survey_asked_ns; /* since when calls wait for the daemon to read `resolvers`; or 0 */
    u64 surveyed_ns;
    u64 served_dns_ns;          /* when it last sent from port 53 to this host */
    u64 marks[MAX_AGENT_MARKS]; /* ids, in the order in which they were set */
    u64 mark_bits;              /* bit id % 64 of each */
    u32 announced_marks;        /* a bit for each of `marks`, set last; sockets' stamps cover it */
    u32 level;                  /* of its cgroup, below the host's root */
    /* What it has put in a crowded ring, since the producer was at `lap_end`. */
    u64 lap_end;
    u32 lap_bytes;
    u32 asks; /* its entries in `requests` when the daemon last counted, and those filed since */
    u32 mark_holder; /* for an MCP server, the agent whose marks it shares; or 0 */
    /* Several policies on one cgroup are a stack. The bound one is tier 0, and each is the parent
     * of the one before. */
    u32 tier;
    struct probe probes[PROBE_SLOTS];
};

/* `spending` counts each layer's use of its budgets, in slices of the window. One more slice than
 * the window has is counted, so no window ever holds more than the allowance. */
#define BUDGET_SLICES 16

struct spending_key {
    u64 agent; /* its serial */
    u64 budget;
};

struct spending {
    u64 slices[BUDGET_SLICES]; /* the slice's number in the high half, and a count in the low */
    u64 stopped_until_ns;      /* an ask that nobody approved is not waited out */
};

#define SURVEYED_NAMESPACES 16

/* An entry of `resolvers`, by the agent's serial: what resolv.conf says in the mount namespaces of
 * its processes. IPv4 addresses are IPv4-mapped, here and below. */
struct resolvers {
    u32 namespaces[SURVEYED_NAMESPACES]; /* by inode number */
    u32 address_count;
    u32 suffix_count;
    u32 addresses[MAX_RESOLVERS][4];
    struct host_name suffixes[MAX_SEARCH_SUFFIXES];
};

/* `names` has the names of addresses. Ways fill in order. Those that are learned go to a fixed
 * number of buckets for each agent, which is what bounds its share. */
struct name_key {
    u32 agent; /* its serial */
    u16 way;
    u16 learned;  /* from an answer, and not from the hosts file */
    u32 place[4]; /* the bucket, or the listed address */
};

#define GOLDEN_RATIO \
    0x9e3779b97f4a7c15ULL /* of 2^64; a product with it has well-spread high bits */

/* For fingerprints of kernel addresses and counters. No agent can choose or see those. */
SHARED u64 mix(u64 print, u64 value)
{
    print = (print ^ value) * GOLDEN_RATIO;
    return print ^ (print >> 32);
}

SHARED u32 name_bucket(u64 secret, const u32 address[static 4])
{
    return mix(mix(mix(secret, (u64)address[0] << 32 | address[1]), address[2]), address[3]) %
           NAME_BUCKETS;
}

struct known_name {
    u32 address[4];
    u64 used_ns;
    u64 digest; /* of a learned name */
    struct host_name name;
    u32 padding;
};

enum event_type {
    EVENT_DECISION,
    EVENT_FORK,
    EVENT_EXEC,
    EVENT_EXIT,
    EVENT_EXISTED, /* an O_CREAT open found its file; see EVENT_IF_ABSENT */
    EVENT_SURVEY,  /* calls wait for `resolvers`; the detail is the caller's mount namespace */
    EVENT_MARK,    /* the detail is its id, and the agent is the layer that it was set on */
    EVENT_REVIEW,  /* a rename waits for `reviews` to answer its digest; the detail is its custody's
                      serial */
    EVENT_GATEWAY, /* calls wait for `gateways`; the detail is the socket's network namespace */
    EVENT_COVERAGE, /* calls wait for the packet programs; see coverage.h */
};

/* What an event's text is. */
enum target_form {
    TARGET_CALL,    /* none; see call and detail */
    TARGET_PATH,    /* a path and NUL; for a rename or link, the new name and then the old */
    TARGET_COMMAND, /* a path, then each argument, all ended by NUL */
    /* Input for SUBJECT_NET. After an address come its name and the name that a query had, if
     * there are any, each backwards and ended by NUL. */
    TARGET_ADDRESS,
};

/* Why an `ask` was denied without asking. */
enum reason {
    REASON_NONE,
    REASON_NO_DAEMON,
    REASON_NO_RESTART,
    REASON_NO_ASK,
    REASON_FULL,
    REASON_SILENT,  /* the daemon lives, but its heartbeat is stale */
    REASON_STALLED, /* it lives, and reads no events because it cannot write their records */
    REASON_NO_LISTENER,
    REASON_COUNT,
};

#define EVENT_AUDIT 1U    /* not enforced */
#define EVENT_HELD 2U     /* the call waits for an answer under `request` */
#define EVENT_APPROVED 4U /* allowed by an answer */
#define EVENT_PROBE 8U    /* see struct probe */
#define EVENT_KILLED 16U  /* the exec could no longer fail, so the process was killed */
#define EVENT_RUNS 32U    /* this command is what the process runs after its next EVENT_EXEC */
#define EVENT_LAYERS 64U  /* more than one layer asks */
/* Creation was refused before the kernel had looked the name up. If the file turns out to exist
 * the refusal has no effect, and the same thread's next event has EVENT_FOUND. */
#define EVENT_IF_ABSENT 128U
#define EVENT_FOUND 256U
#define EVENT_REFUSED 512U /* denied by an answer */
#define EVENT_LINK 1024U   /* the other name is a link's source */
#define EVENT_SOURCE 2048U /* the ruling is about the other name, and not the first */
#define EVENT_HELLO 4096U  /* about the server name in a TLS ClientHello, or the lack of one */
#define EVENT_BUDGET 8192U /* an answer is for its rule's budget, whatever the object */
#define EVENT_TOGETHER                                                        \
    32768U /* an answer is for the process's other calls under the same rules \
            */

/* Identifies a held call: a digest of its operation, object and policy generations. An answer for
 * the whole agent names no thread, and has the id of the agent's cgroup as `started_ns`, so that it
 * dies with that. One for a whole process has its id and ANY_THREAD. */
#define ANY_THREAD 0x80000000U
/* Likewise, for the threads that were about to make the same call. Each may take it once. */
#define LATE_THREADS 0x40000000U

struct request_key {
    u64 digest;
    u64 started_ns;
    u32 tid;
    u32 agent;
};

/* The id of a call that ends with no daemon is left for the next one to record, as a pending
 * request of no thread, which no call can match. */
#define key_of_kept_id(index, id) ((struct request_key){.digest = (id), .agent = (index)})

enum answer {
    ANSWER_PENDING,
    ANSWER_ONCE,
    ANSWER_STANDING,
    ANSWER_DENY,
    ANSWER_TAKEN, /* the thread has had its one; see LATE_THREADS */
};

struct request {
    u64 expires_ns; /* boot time; an answer is void after it */
    u32 answer;
    union {
        u32 stops;   /* while it is pending: it cannot be frozen, so it must stop itself */
        u32 is_seen; /* of ANSWER_ONCE: the call has started again since it was given */
    };
    u64 id; /* of a pending one: its record's seq, once it has that */
};

/* How long a rename waits for its review, and how long the answer then holds. */
#define REVIEW_NS (20 * NSEC_PER_SEC)

/* What `custody` knows of an inode. While it has a serial and the same name, no agent can change
 * it. */
/* In the guest of `run --vm`, what a file's custody is known by. No counter reaches such a number.
 */
SHARED u64 serial_of_version(u64 inode, u64 changed_ns)
{
    return 1ULL << 63 | (inode * GOLDEN_RATIO + changed_ns);
}

#define VM_FLAG_SECTION ".rodata.vm"

struct custody {
    u64 serial;
    u64 dentry;
    u32 sequence; /* the dentry's */
    u32 strays;   /* an agent may have a way to write it that no count of writers shows */
};

struct event {
    u64 time_ns;    /* boot time */
    u64 started_ns; /* with pid, an identity that survives PID reuse */
    u64 image;      /* counts the execs behind the running program */
    u64 detail;     /* for a command, the full size of its arguments; for a fork, the parent's
                       started_ns */
    u64 digest;     /* of a held call */
    u32 pid;
    u32 tid;
    u32 ppid;
    u32 uid;
    u32 agent;      /* the innermost */
    u32 generation; /* of the layer that decided */
    u32 count;
    u16 text_size;
    u16 rule;
    u16 flags;
    u16 call;
    u8 type;
    u8 op;
    u8 verdict;
    u8 form;
    u8 reason;
    u8 padding[3];
    u32 cgroup; /* the low half of the id of the task's; or 0 */
};

#define EVENT_TEXT_MAX (MAX_PATH_BYTES + 1 + MAX_RECORDED_ARGV)

/* The one entry of `ledger`, which only the daemon uses; see daemon/core/ledger.h. It has room for
 * a ringful of the shortest events. */
#define LEDGER_ENTRIES (RING_BYTES / (8 + sizeof(struct event)) + 1024)

struct ledger_entry {
    u64 seq;      /* once the log has this record, */
    u64 position; /* the ring has been dealt with up to here, */
    s64 balance; /* and so many of its events are not in the log, less those of `collected` that are
                  */
};

struct ledger {
    u64 collected; /* events that were taken from counters */
    s64 balance;   /* of the last entry that came true */
    u64 count;
    struct ledger_entry entries[LEDGER_ENTRIES];
};

/* What `sockets` knows of a socket. */
#define SOCKET_CONTROL 1U      /* the daemon's control socket: no agent may reach it */
#define SOCKET_FOR_AGENTS 2U   /* the daemon's socket for agents: all may */
#define SOCKET_OUTBOUND 4U     /* an agent connected or received it, so it is judged again */
#define SOCKET_ANSWERS 8U      /* an allowed UDP listener, which may reply to its peers */
#define SOCKET_LISTENER 32U    /* an agent made it listen, so a new policy judges it again */
#define SOCKET_SUSPECT 16U     /* it may be aimed at an unjudged peer, so `peers` has the rest */
#define SOCKET_DNS 64U         /* it has been addressed to a resolver */
#define SOCKET_MIXED 128U      /* it has been addressed to anything else */
#define SOCKET_WATCHED 256U    /* the hook reads its ClientHello */
#define SOCKET_GUARDED 512U    /* the packet program sends no name that the hook has not let pass */
#define SOCKET_KEPT_BACK 1024U /* floor:marked or floor:revoked has been recorded for it */
#define SOCKET_OWN_PEER 2048U  /* TCP; it passed only because `peer_agent` listens there */
#define SOCKET_LOCAL \
    4096U /* it listens on every address, but other machines need a rule to connect */
#define SOCKET_STEERED 8192U  /* it can reach only its agent's gateway */
#define SOCKET_GATEWAY 16384U /* a gateway's listener, which only those can reach */

struct socket_state {
    u64 serial;
    u64 stamp; /* the policy generations under which it was last allowed */
    u32 flags;
    union {
        u32 port;       /* on which it was allowed to listen, in network order */
        u32 peer_agent; /* of a unix connection, or with SOCKET_OWN_PEER */
    };
    u32 agent; /* that last addressed it, and that one's serial */
    u32 agent_serial;
    u64 fragile; /* bit id % 64 of each mark that could revoke a flow of it */
};

_Static_assert(sizeof(struct control) == 160 + MAX_TABLES / 8, "no holes");
_Static_assert(sizeof(struct binding_key) == 48, "no holes");
_Static_assert(sizeof(struct agent) == 88 + 8 * MAX_AGENT_MARKS + 16 * PROBE_SLOTS, "no holes");
_Static_assert(sizeof(struct request_key) == 24 && sizeof(struct request) == 24, "no holes");
_Static_assert(sizeof(struct event) == 88, "no holes");
_Static_assert(sizeof(struct socket_state) == 40, "no holes");
_Static_assert(sizeof(struct resolvers) == 200 + 260 * MAX_SEARCH_SUFFIXES, "no holes");
_Static_assert(sizeof(struct name_key) == 24 && sizeof(struct known_name) == 296, "no holes");
_Static_assert(MAX_AGENTS <= 1 << MEMBER_BITS, "an agent fits a membership word");
