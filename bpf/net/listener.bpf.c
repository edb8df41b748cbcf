// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/*
 * LSM programs cannot call bpf_sk_lookup_*(), so the sockets that listen are noted as they begin
 * to. A note is only an address at which to look: what the socket is now, and whose, is read from
 * it.
 *
 * The notes may lack a socket, so the packet program asks the kernel who really gets the packet.
 * An agent could still stand in front of another's socket until then, and step aside. But two
 * sockets take the same packets only if both asked to share their port, so of those none is
 * missing.
 */
#include "net/listener.h"

#include "core/event.h"

/* Each has rows of its own, so that none can crowd out another. */
enum shelf {
    SHELF_ANY,             /* as far as there is room */
    SHELF_SHARED_AGENT,    /* with no room, the agent's call is refused */
    SHELF_SHARED_OUTSIDER, /* with no room, the row is no longer believed */
    SHELVES
};

#define SHELF_ROWS 32

_Static_assert(ROWS_OF_PORT == 2 * SHELVES, "on each shelf, that of the port and that of port 0");

struct row {
    u32 used;
    u32 incomplete;
    u64 sockets[LISTENERS_ON_PORT];
};

static struct row rows[SHELVES][SHELF_ROWS];

static __always_inline u64 namespace_of(u64 sock)
{
    return (u64)PROBE((struct sock *)sock, __sk_common.skc_net.net);
}

/* A socket that has no port yet is noted under port 0. */
static __always_inline struct row *row_for(u64 net, u32 protocol, u32 port, u32 shelf)
{
    return &rows[at_most(shelf, SHELVES - 1)][mix(mix(0, net), protocol << 16 | port) % SHELF_ROWS];
}

/* The memory may be anything's by now, but nothing else points back from a struct socket. */
static __always_inline bool is_open(u64 sock)
{
    return sock && (u64)PROBE((struct sock *)sock, sk_socket, sk) == sock;
}

static __always_inline bool may_listen(u64 address)
{
    const struct sock *sock = (const struct sock *)address;

    return is_open(address) && (PROBE(sock, sk_protocol) != IPPROTO_TCP ||
                                PROBE(sock, __sk_common.skc_state) == TCP_LISTEN ||
                                PROBE(sock, __sk_common.skc_state) == TCP_CLOSE);
}

struct noting {
    struct row *row;
    u64 *sock; /* that still needs a place, or 0 */
};

static long try_place(u32 index, struct noting *noting)
{
    struct row *row = noting->row;
    u64 *place = &row->sockets[at_most(index, LISTENERS_ON_PORT - 1)];
    const u64 sock = *noting->sock, old = *(volatile u64 *)place;

    if (old != sock && (may_listen(old) || __sync_val_compare_and_swap(place, old, sock) != old))
        return 0;
    /* Each place is counted by whoever first fills it, and they fill in order. */
    if (!old)
        __sync_fetch_and_add(&row->used, 1);
    /* A new socket at the old address may just have found itself here. */
    *noting->sock = old != sock && may_listen(old) ? old : 0;
    return !*noting->sock;
}

/* An old note of its address serves, and would otherwise take up a second place. */
static long find_place(u32 index, struct noting *noting)
{
    if (noting->row->sockets[at_most(index, LISTENERS_ON_PORT - 1)] != *noting->sock)
        return 0;
    *noting->sock = 0;
    return 1;
}

/* Leaves 0 in SOCK if there was room. */
VERIFIED_ONCE int place_socket(u64 *sock, u32 port, u32 shelf)
{
    if (!sock)
        return 1;
    struct noting noting = {
        row_for(namespace_of(*sock), PROBE((struct sock *)*sock, sk_protocol), port, shelf), sock};

    bpf_loop(noting.row->used, find_place, &noting, 0);
    if (*sock)
        bpf_loop(LISTENERS_ON_PORT, try_place, &noting, 0);
    if (*sock && shelf == SHELF_SHARED_OUTSIDER)
        noting.row->incomplete = true;
    return 0;
}

VERIFIED_ONCE int note_sender(u64 sock)
{
    return place_socket(&sock, 0, SHELF_ANY);
}

/* Returns what the hook is to. */
static __always_inline int note_sharer(u64 sock, u32 port, u32 agent)
{
    place_socket(&sock, port, agent ? SHELF_SHARED_AGENT : SHELF_SHARED_OUTSIDER);
    return sock && agent ? hook_result(refuse(agent, FLOOR_FAULT, CALL_NONE, 0)) : 0;
}

/* SO_REUSEADDR lets no two TCP sockets listen. */
static __always_inline bool shares_port(const struct sock *sock)
{
    return BPF_CORE_READ_BITFIELD_PROBED(&sock->__sk_common, skc_reuseport) ||
           (PROBE(sock, sk_protocol) == IPPROTO_UDP &&
            BPF_CORE_READ_BITFIELD_PROBED(&sock->__sk_common, skc_reuse));
}

static __always_inline int note_listener(u64 sock, u32 port, u32 agent)
{
    if (shares_port((const struct sock *)sock))
        return note_sharer(sock, port, agent);
    place_socket(&sock, port, SHELF_ANY);
    return 0;
}

SEC("lsm/socket_listen")
int HOOK(note_listen, struct socket *sock)
{
    const struct sock *sk = sock->sk;

    if (!sk || !is_internet(sk) || sk->sk_protocol != IPPROTO_TCP)
        return 0;
    return note_listener(address_of(sk), sk->__sk_common.skc_num, current_agent());
}

static __always_inline bool is_udp(const struct sock *sock)
{
    return sock && is_internet(sock) && sock->sk_protocol == IPPROTO_UDP;
}

SEC("lsm/socket_bind")
int HOOK(note_bind, struct socket *sock, void *address, int addrlen)
{
    const struct sock *sk = sock->sk;
    struct endpoint at = {};
    u64 note = address_of(sk);

    if (is_udp(sk) && read_address(address_of(address), addrlen, &at) == 0)
        place_socket(&note, bpf_ntohs(at.port), SHELF_ANY);
    return 0;
}

/* A UDP socket need never call bind(). */
SEC("lsm/socket_setsockopt")
int HOOK(note_sharing, struct socket *sock, int level, int optname)
{
    const struct sock *sk = sock->sk;

    if (level != SOL_SOCKET || (optname != SO_REUSEADDR && optname != SO_REUSEPORT) || !is_udp(sk))
        return 0;
    return note_sharer(address_of(sk), 0, current_agent());
}

/* The loader runs this over every open file, for the sockets that are older than the hooks. */
SEC("iter/task_file")
int note_open_file(struct bpf_iter__task_file *context)
{
    const struct file *file = context->file;

    if (!file || (file->f_inode->i_mode & S_IFMT) != S_IFSOCK || (file->f_flags & O_PATH))
        return 0;

    const struct sock *sock = PROBE((const struct socket *)address_of(file->private_data), sk);
    const u32 port = PROBE(sock, __sk_common.skc_num);
    const bool udp = PROBE(sock, sk_protocol) == IPPROTO_UDP;

    if (is_tcp_or_udp(PROBE(sock, __sk_common.skc_family), PROBE(sock, sk_type),
                      PROBE(sock, sk_protocol)) &&
        (udp ? port || shares_port(sock) : PROBE(sock, __sk_common.skc_state) == TCP_LISTEN))
        note_listener((u64)sock, port, 0);
    return 0;
}

struct search {
    const struct endpoint *at;
    const struct row *row;
    struct finding *finding;
};

static __always_inline bool could_receive(u64 address, const struct search *search)
{
    const struct sock *sock = (const struct sock *)address;
    struct endpoint bound = {};

    if (PROBE(sock, __sk_common.skc_num) != bpf_ntohs(search->at->port) ||
        namespace_of(address) != search->finding->net)
        return false;
    socket_endpoint(address, false, &bound);
    return bound.protocol == search->at->protocol &&
           (is_unspecified(&bound) || same_address(bound.address, search->at->address)) &&
           (bound.protocol == IPPROTO_UDP || PROBE(sock, __sk_common.skc_state) == TCP_LISTEN) &&
           is_open(address);
}

static long visit_place(u32 index, struct search *search)
{
    const u64 sock = search->row->sockets[at_most(index, LISTENERS_ON_PORT - 1)];

    if (could_receive(sock, search)) {
        const u32 agent = socket_agent(sock), owner = search->finding->owner;

        search->finding->owner = agent && (!owner || owner == agent) ? agent : NOBODY;
    }
    return 0;
}

VERIFIED_ONCE int search_row(u64 sock, const struct endpoint *to, u32 number,
                             struct finding *finding)
{
    if (!to || !finding)
        return 1;
    if (!finding->net)
        finding->net = namespace_of(sock);

    struct search search = {
        to, row_for(finding->net, to->protocol, number % 2 ? bpf_ntohs(to->port) : 0, number / 2),
        finding};
    if (search.row->incomplete)
        finding->owner = NOBODY;
    else if (search.row->used)
        bpf_loop(search.row->used, visit_place, &search, 0);
    return 0;
}
