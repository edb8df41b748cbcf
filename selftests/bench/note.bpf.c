// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* The least that lets a guard log a connection, and later revoke it: an event, and a note on the
 * socket that each packet looks for. Nothing is judged, and nobody reads the events. */
#include "core/maps.h"

char licence_tag[] SEC("license") = "GPL";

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
