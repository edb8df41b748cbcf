// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* The floor: refusals that no policy and no audit mode can lift. */
#pragma once

#include "limits.h"

/* X(constant, name, errno, explanation). The first entries are path rules, compiled into every
 * table. New entries go last: the numbers are part of the pinned state. */
#define FLOOR_TABLE(X)                                                                             \
    X(FLOOR_AGBPF, "agbpf", EPERM, "agbpf's own files, pins and control socket are out of reach.") \
    X(FLOOR_RESOLVER, "resolver", EPERM, "An agent cannot change its hosts file or resolv.conf.")  \
    X(FLOOR_ARTIFACT, "artifact", EPERM,                                                           \
      "A signed file cannot be changed, and one that has changed since the start cannot be used.") \
    X(FLOOR_FAULT, "fault", EPERM, "The call could not be judged, so it was refused. Try again.")  \
    X(FLOOR_LONG_PATH, "long-path", ENAMETOOLONG,                                                  \
      "A resolved path over 4,095 bytes cannot be judged. Use a shorter one.")                     \
    X(FLOOR_UNREACHABLE, "unreachable", EPERM,                                                     \
      "The file has no path in the agent's mount namespace, so no rule can cover it.")             \
    X(FLOOR_MOVE, "move", EXDEV,                                                                   \
      "The new name would have rights that the old one lacks. Copy the file instead.")             \
    X(FLOOR_NAMELESS, "nameless", EACCES,                                                          \
      "A file with no name runs only by a sha256: rule that allows it. A memfd must also be "      \
      "sealed against writing, growing and shrinking.")                                            \
    X(FLOOR_ARGV, "argv", EPERM,                                                                   \
      "The arguments could not be read, or changed while they were being judged.")                 \
    X(FLOOR_LOADER, "loader", EACCES,                                                              \
      "Rules on this program's arguments cannot be checked through the loader. Run it directly.")  \
    X(FLOOR_MOUNT, "mount", EPERM,                                                                 \
      "An agent can mount only in a user namespace of its own, with nesting: true. For a "         \
      "container "                                                                                 \
      "runtime, attach with --containers.")                                                        \
    X(FLOOR_CHROOT, "chroot", EPERM,                                                               \
      "An agent can change its root only in a user namespace of its own, with nesting: true.")     \
    X(FLOOR_NAMESPACE, "namespace", EPERM,                                                         \
      "A program's own sandbox needs nesting: true, in the agent's policy and in each policy "     \
      "around it. It must also make a user namespace, which bwrap does not by itself as root.")    \
    X(FLOOR_CGROUP, "cgroup", EPERM, "An agent cannot leave or edit a cgroup.")                    \
    X(FLOOR_BPF, "bpf", EPERM, "An agent cannot use bpf() or perf_event_open().")                  \
    X(FLOOR_MODULE, "module", EPERM, "An agent cannot load kernel modules or kernels.")            \
    X(FLOOR_DEVICE, "device", EPERM, "An agent cannot make devices or open raw ones.")             \
    X(FLOOR_IO_URING, "io_uring", EPERM,                                                           \
      "An agent cannot use io_uring. Most programs fall back by themselves.")                      \
    X(FLOOR_SIGNAL, "signal", EPERM, "An agent can signal only its own processes.")                \
    X(FLOOR_PTRACE, "ptrace", EPERM,                                                               \
      "An agent cannot inspect outside processes, nor trace a program that a rule singles out.")   \
    X(FLOOR_PROCESS, "process", EPERM,                                                             \
      "An agent cannot adjust outside processes or change which program it appears to be.")        \
    X(FLOOR_TERMINAL, "terminal", EPERM,                                                           \
      "An agent cannot type into a terminal, nor open one that it neither inherited nor made.")    \
    X(FLOOR_SOCKET, "socket", EPROTONOSUPPORT,                                                     \
      "An agent has only TCP, UDP and unix sockets, and route netlink for reading.")               \
    X(FLOOR_ROUTING, "routing", EPERM,                                                             \
      "An agent cannot route packets past the address that was judged, or forge their source.")    \
    X(FLOOR_KERNEL, "kernel", EPERM,                                                               \
      "An agent cannot change sysctls, sysfs or binfmt_misc, or read kernel memory.")              \
    X(FLOOR_CAPABILITY, "capability", EPERM,                                                       \
      "An agent cannot use a capability that administers the host.")                               \
    X(FLOOR_XATTR, "xattr", EPERM, "An agent cannot change security.* or trusted.* attributes.")   \
    X(FLOOR_ACL, "acl", EOPNOTSUPP, "An agent cannot change ACLs. Use chmod.")                     \
    X(FLOOR_WATCH, "watch", EPERM, "An agent cannot watch a whole mount or file system.")          \
    X(FLOOR_QUERY, "query", EPERM,                                                                 \
      "A resolver takes only plain queries: one question about a host name, and no other data.")   \
    X(FLOOR_ANSWER, "answer", EPERM,                                                               \
      "A DNS answer teaches no address if it is malformed, is over 8 KiB, may have come from the " \
      "agent itself, or finds the host's table of names full.")                                    \
    X(FLOOR_HELLO, "hello", EPERM,                                                                 \
      "The connection was cut, because its first bytes were not those that had been judged. Send " \
      "them with write(), and not by splice, zero-copy or as urgent data. One that another "       \
      "process "                                                                                   \
      "made needs a rule on its address.")                                                         \
    X(FLOOR_MARKED, "marked", EPERM,                                                               \
      "The agent was marked, so what it had queued or spliced for this peer is kept back until a " \
      "write is allowed.")                                                                         \
    X(FLOOR_FLAGS, "flags", EOPNOTSUPP,                                                            \
      "An agent changes a file's flags only by ioctl, as chattr does.")                            \
    X(FLOOR_LEASE, "lease", EINVAL,                                                                \
      "An agent cannot take a lease or a delegation, which makes other processes wait.")           \
    X(FLOOR_REVOKED, "revoked", EPERM,                                                             \
      "A new policy may forbid this peer, so what was spliced for it is kept back until a write "  \
      "is "                                                                                        \
      "allowed.")                                                                                  \
    X(FLOOR_IPC, "ipc", EACCES,                                                                    \
      "An agent can use only the shared memory, semaphores, message queues and kernel keys that "  \
      "its own processes made.")                                                                   \
    X(FLOOR_REDACT, "redact", EPERM, "An argument holds what the policy redacts. Leave that out.") \
    X(FLOOR_STRANGER, "stranger", EPERM,                                                           \
      "No rule allows listening on every address, so only this machine can connect.")              \
    X(FLOOR_GATEWAY, "gateway", ECONNREFUSED,                                                      \
      "This host is reached only through agbpf's gateway, which needs the daemon. Make a new TCP " \
      "connection, to an address that the name was looked up for.")                                \
    X(FLOOR_FILESYSTEM, "filesystem", EPERM,                                                       \
      "In its own sandbox an agent can bind what it has, and mount tmpfs, ramfs, proc, "           \
      "devpts and mqueue. For containers, use the vfs storage driver.")                            \
    X(FLOOR_NESTS, "nests", EPERM,                                                                 \
      "The agent's sandboxes have as many user namespaces or mounts as it may have at once.")      \
    X(FLOOR_GIVEN_SOCKET, "given-socket", EPERM,                                                   \
      "This socket was made outside the agent, and only the daemon can have its packets checked. " \
      "Start the daemon, and try again.")

enum floor {
#define X(constant, name, error, explanation) constant,
    FLOOR_TABLE(X)
#undef X
    FLOOR_COUNT,
};

_Static_assert(FLOOR_ARTIFACT < FLOOR_RULES, "path rules have rule numbers");

/* What a floor refusal of a `system` operation was about; its record's target. X(constant, text),
 * where the event's detail is printed after a text that ends in a space. */
#define CALL_TABLE(X)                                         \
    X(CALL_NONE, "")                                          \
    X(CALL_MOUNT, "mount")                                    \
    X(CALL_UMOUNT, "umount")                                  \
    X(CALL_PIVOT_ROOT, "pivot_root")                          \
    X(CALL_CHROOT, "chroot")                                  \
    X(CALL_USER_NAMESPACE, "new user namespace")              \
    X(CALL_CLONE_INTO_CGROUP, "clone3 into a cgroup")         \
    X(CALL_BPF, "bpf command ")                               \
    X(CALL_PERF, "perf_event_open")                           \
    X(CALL_MODULE, "load a module")                           \
    X(CALL_IO_URING, "io_uring")                              \
    X(CALL_SIGNAL, "signal to pid ")                          \
    X(CALL_EXISTS, "signal 0 to an outside process")          \
    X(CALL_SIGIO, "set the owner of SIGIO")                   \
    X(CALL_PTRACE, "ptrace pid ")                             \
    X(CALL_INSPECT, "inspect an outside process")             \
    X(CALL_ADJUST, "adjust pid ")                             \
    X(CALL_SET_MM, "prctl PR_SET_MM")                         \
    X(CALL_IOCTL, "ioctl ")                                   \
    X(CALL_SOCKET, "socket of family ")                       \
    X(CALL_NETLINK, "netlink protocol ")                      \
    X(CALL_SOCKET_OPTION, "socket option ")                   \
    X(CALL_CAPABILITY, "capability ")                         \
    X(CALL_XATTR, "change an extended attribute")             \
    X(CALL_ACL, "change an ACL")                              \
    X(CALL_WATCH, "fanotify mark")                            \
    X(CALL_CONTROL_SOCKET, "agbpf's control socket")          \
    X(CALL_RECEIVE, "receive a descriptor")                   \
    X(CALL_ADDRESS, "address of family ")                     \
    X(CALL_QUERY, "a packet to the resolver")                 \
    X(CALL_ANSWER, "an answer from the resolver")             \
    X(CALL_HELLO, "the first bytes to port ")                 \
    X(CALL_DATA, "data for port ")                            \
    X(CALL_FLAGS, "file_setattr")                             \
    X(CALL_LEASE, "lease a file")                             \
    X(CALL_RECEIVER, "an outsider's loopback port ")          \
    X(CALL_SHARED_MEMORY, "shared memory segment ")           \
    X(CALL_SEMAPHORES, "semaphore set ")                      \
    X(CALL_MESSAGES, "message queue ")                        \
    X(CALL_IPC_OBJECT, "an outsider's System V object")       \
    X(CALL_QUEUE, "an outsider's POSIX message queue")        \
    X(CALL_KEY, "key ")                                       \
    X(CALL_KEY_SEARCH, "look at an outsider's key")           \
    X(CALL_KEY_HELPER, "have a helper make a key")            \
    X(CALL_MORE_ASKS, "further calls that could not wait")    \
    X(CALL_STRANGER, "another machine's connection to port ") \
    X(CALL_NETWORK_CHANGE, "change a sandbox's network")      \
    X(CALL_GIVEN_SOCKET, "use an outsider's socket")

enum system_call {
#define X(constant, text) constant,
    CALL_TABLE(X)
#undef X
    CALL_COUNT,
};
