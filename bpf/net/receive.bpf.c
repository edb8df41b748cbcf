// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* Descriptors that arrive by SCM_RIGHTS, pidfd_getfd() or seccomp are judged as if the agent had
 * opened or connected them. They cannot wait for an answer. */
#include "fs/file.h"
#include "net/coverage.h"
#include "net/net.h"

#define ON_RECEIPT CALL_NO_RESTART

/* A connection that passes is from then on as one that the agent made: a mark or a new policy has
 * it judged again. The socket may be shared, and connected anew meanwhile, so if it has been judged
 * before, this vouches for nothing. */
static __always_inline void adopt_connection(struct socket_state *state, u32 agent, u64 stamp)
{
    if (__sync_val_compare_and_swap(&state->stamp, 0, stamp))
        state->stamp = STAMP_STALE;
    socket_claim(state, agent, SOCKET_OUTBOUND);
}

static __always_inline int judge_received_unix(u64 sock, struct socket_state *state, u32 agent)
{
    const struct unix_sock *peer = (const void *)PROBE((struct unix_sock *)sock, peer);

    /* With an unnamed peer it is no more than a pipe. */
    if (!PROBE(peer, addr))
        return 0;

    const u64 stamp = agent_stamp(agent);
    const u32 owner = socket_agent((u64)peer);
    const int result = judge_unix_peer((u64)peer, owner, agent, ON_RECEIPT);
    if (result == 0) {
        state->peer_agent = owner;
        adopt_connection(state, agent, stamp);
    }
    return result;
}

static __always_inline int judge_received_listener(const struct endpoint *at,
                                                   struct socket_state *state, u32 agent)
{
    const int result = at->port ? judge_listening(at, agent, ON_RECEIPT) : 0;

    if (result >= 0 && at->port && at->protocol == IPPROTO_TCP)
        socket_set(state, SOCKET_LISTENER);
    return result < 0 ? result : 0;
}

static __always_inline int judge_received_connection(u64 sock, const struct endpoint *to,
                                                     struct socket_state *state, u32 agent)
{
    auto_work struct work *work = work_claim(agent);

    if (!work)
        return refuse_unjudged(agent);
    aim_at(work, sock, to, NAMES_KNOWN);
    work->call.flags = ON_RECEIPT;

    const u64 stamp = agent_stamp(agent);
    const int result = judge_destination(work);
    if (result < 0 || result == NEEDED_NO_RULE)
        return result < 0 ? result : 0;
    /* Which of the address's sites it is for was not seen. */
    if (work->to.needs_name && to->protocol == IPPROTO_TCP)
        return refuse(agent, FLOOR_HELLO, CALL_RECEIVE, 0);
    /* Where splice() passes no hook, only the packet program can stop it under a later policy. */
    if (splice_passes_no_hook())
        request_coverage(sock, agent);
    __sync_fetch_and_or(&state->fragile, work->to.fragile);
    adopt_connection(state, agent, stamp);
    return 0;
}

VERIFIED_ONCE int judge_received_socket(u64 address, struct socket_state *state, u32 agent)
{
    const struct sock *sock = (const struct sock *)address;
    const u32 family = PROBE(sock, __sk_common.skc_family);
    struct endpoint at = {};

    if (!socket_kind_is_allowed(family, PROBE(sock, sk_type), PROBE(sock, sk_protocol)))
        return refuse(agent, FLOOR_SOCKET, CALL_SOCKET, family);
    if (family == AF_NETLINK || agent_encloses(agent, socket_agent(address)))
        return 0;
    if (!state)
        return refuse_unjudged(agent);
    if (family == AF_UNIX)
        return judge_received_unix(address, state, agent);

    socket_endpoint(address, true, &at);
    if (at.port)
        return judge_received_connection(address, &at, state, agent);
    socket_endpoint(address, false, &at);
    return judge_received_listener(&at, state, agent);
}

SEC("lsm/file_receive")
int HOOK(on_receive, struct file *file)
{
    const u32 agent = agent_to_judge();

    if (!agent || (file->f_flags & O_PATH))
        return 0;

    const struct socket *socket = bpf_sock_from_file(file);
    struct sock *sock = socket ? socket->sk : NULL;
    if (socket)
        return hook_result(
            judge_received_socket(address_of(sock), sock ? socket_state_of(sock) : NULL, agent));

    const struct file_facts facts = gather_file(&file->f_path);
    if (facts.magic == ANON_INODE_FS_MAGIC &&
        string_is(PROBE((const struct dentry *)facts.dentry, d_name.name), "[io_uring]"))
        return hook_result(refuse(agent, FLOOR_IO_URING, CALL_RECEIVE, 0));
    if (facts.magic == ANON_INODE_FS_MAGIC &&
        string_starts(PROBE((const struct dentry *)facts.dentry, d_name.name), "bpf"))
        return hook_result(refuse(agent, FLOOR_BPF, CALL_RECEIVE, 0));
    return hook_result(judge_file(&facts, agent, open_questions(file, facts.mode), ON_RECEIPT));
}
