// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* Descriptors that arrive by SCM_RIGHTS, pidfd_getfd() or seccomp are judged as if the agent had
 * opened or connected them. They cannot wait for an answer. */
#include "file.h"
#include "net.h"

#define ON_RECEIPT CALL_NO_RESTART

VERIFIED_ONCE int judge_received_socket(u64 address, u32 agent)
{
    const struct sock *sock = (const struct sock *)address;
    const u32 family = PROBE(sock, __sk_common.skc_family);
    struct endpoint at = {};

    if (!socket_kind_is_allowed(family, PROBE(sock, sk_type), PROBE(sock, sk_protocol)))
        return refuse(agent, FLOOR_SOCKET, CALL_SOCKET, family);
    if (family == AF_NETLINK || agent_encloses(agent, socket_agent(address)))
        return 0;
    if (family == AF_UNIX) {
        const struct unix_sock *peer = (const void *)PROBE((struct unix_sock *)sock, peer);

        /* With an unnamed peer it is no more than a pipe. */
        return PROBE(peer, addr)
                   ? judge_unix_peer((u64)peer, socket_agent((u64)peer), agent, ON_RECEIPT)
                   : 0;
    }

    socket_endpoint(address, true, &at);
    if (!at.port) {
        socket_endpoint(address, false, &at);

        const int result = at.port ? judge_listening(&at, agent, ON_RECEIPT) : 0;
        return result < 0 ? result : 0;
    }

    auto_work struct work *work = work_claim(agent);
    if (!work)
        return refuse_unjudged(agent);
    aim_at(work, address, &at, NAMES_KNOWN);
    work->call.flags = ON_RECEIPT;

    const int result = judge_destination(work);
    return result < 0 ? result : 0;
}

SEC("lsm/file_receive")
int HOOK(on_receive, struct file *file)
{
    const u32 agent = agent_to_judge();

    if (!agent || (file->f_flags & O_PATH))
        return 0;

    const struct file_facts facts = gather_file(file->f_path.mnt, file->f_path.dentry);
    if (facts.mode == S_IFSOCK) {
        const struct socket *socket = (const void *)address_of(file->private_data);

        return hook_result(judge_received_socket((u64)PROBE(socket, sk), agent));
    }
    if (facts.magic == ANON_INODE_FS_MAGIC &&
        string_is(file->f_path.dentry->d_name.name, "[io_uring]"))
        return hook_result(refuse(agent, FLOOR_IO_URING, CALL_RECEIVE, 0));
    if (facts.magic == ANON_INODE_FS_MAGIC &&
        string_starts(file->f_path.dentry->d_name.name, "bpf"))
        return hook_result(refuse(agent, FLOOR_BPF, CALL_RECEIVE, 0));
    return hook_result(judge_file(&facts, agent, open_questions(file, facts.mode), ON_RECEIPT));
}
