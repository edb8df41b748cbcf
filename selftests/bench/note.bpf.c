// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* The least that lets a guard log a command, log a connection and later revoke it, and know an
 * address by its name. Each is copied to an event or a map. Nothing is parsed or judged, and nobody
 * reads the events. */
#include "core/maps.h"

#include <agbpf/query.h>

char licence_tag[] SEC("license") = "GPL";

#define TEXT_BYTES 256

struct mm_struct___arguments {
    unsigned long arg_start, arg_end;
} __attribute__((preserve_access_index));

struct message {
    struct event event;
    u8 text[TEXT_BYTES];
};

OWN_MAP(answers, LRU_HASH, 64, u32, u8[TEXT_BYTES], 0);

/* With SIZE bytes of the caller's memory. */
static __always_inline void send_text(u64 address, u64 size)
{
    struct message message = {.event = {.time_ns = bpf_ktime_get_boot_ns()}};

    size = at_most(size, TEXT_BYTES);
    bpf_probe_read_user(message.text, size, (const void *)address);
    bpf_ringbuf_output(&events, &message, sizeof(message.event) + size, BPF_RB_NO_WAKEUP);
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(note_command, struct task_struct *task)
{
    const struct mm_struct___arguments *memory = (const void *)task->mm;

    if (memory)
        send_text(memory->arg_start, memory->arg_end - memory->arg_start);
    return 0;
}

SEC("lsm.s/socket_sendmsg")
int BPF_PROG(note_query, struct socket *socket, struct msghdr *message)
{
    const struct sock *sock = socket->sk;

    if (sock && sock->__sk_common.skc_dport == bpf_htons(DNS_PORT))
        send_text((u64)PROBE(message, msg_iter.ubuf), message->msg_iter.count);
    return 0;
}

SEC("cgroup_skb/ingress")
int note_answer(struct __sk_buff *skb)
{
    const struct bpf_sock *sock = skb->sk;

    if (sock && sock->dst_port == bpf_htons(DNS_PORT)) {
        const u32 size = skb->len;
        u8 answer[TEXT_BYTES] = {};

        bpf_skb_load_bytes(skb, 0, answer, from_one_to(size, TEXT_BYTES));
        bpf_map_update_elem(&answers, &size, answer, BPF_ANY);
    }
    return 1;
}

SEC("lsm/socket_connect")
int BPF_PROG(note_connect, struct socket *socket)
{
    struct sock *sock = socket->sk;
    struct event event = {.time_ns = bpf_ktime_get_boot_ns(), .pid = bpf_get_current_pid_tgid()};

    if (sock && bpf_sk_storage_get(&sockets, sock, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE))
        bpf_ringbuf_output(&events, &event, sizeof(event), BPF_RB_NO_WAKEUP);
    return 0;
}

SEC("cgroup_skb/egress")
int read_note(struct __sk_buff *skb)
{
    struct bpf_sock *sock = skb->sk;
    const struct socket_state *note =
        sock && (sock = bpf_sk_fullsock(sock)) ? bpf_sk_storage_get(&sockets, sock, NULL, 0) : NULL;

    return !note || !note->flags;
}
