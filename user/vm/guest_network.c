// SPDX-License-Identifier: Apache-2.0
/* The guest has no network card, so its connections and lookups become streams to the host. */
#include "vm/guest.h"

#include "base/file.h"
#include "base/places.h"
#include "base/socket.h"
#include "gateway/job.h"
#include "mcp/daemon_backend.h"

#include <arpa/inet.h>
#include <arpa/nameser.h>
#include <poll.h>
#include <pthread.h>
#include <resolv.h>

#define MAX_ADDRESSES 8 /* so that an answer fits a datagram */
#define ANSWER_LIFE_S 30

static int forwarders_outlet = -EBADF;

static int open_outlet(void)
{
    const struct sockaddr_un address = {AF_UNIX, OUTLET_SOCKET};
    auto_close int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    return or_errno(connect(fd, (const struct sockaddr *)&address, sizeof(address))) ?: TAKE_FD(fd);
}

/* Releases PURPOSE. */
static int send_to_host(int outlet, json_t *purpose, int fd)
{
    auto_buf struct buf text = {};

    put_new_json_line(&text, purpose);
    return buf_result(&text) ?: send_descriptors(outlet, buf_text(&text), &fd, 1, 0);
}

static void forward(struct daemon_backend *daemon, int listener)
{
    struct sockaddr_in peer = {};
    auto_close int fd =
        accept4(listener, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)}, SOCK_CLOEXEC);
    json_auto_t *origin =
        fd < 0
            ? NULL
            : daemon->backend.ask(&daemon->backend, json_pack("{ss ss si}", "do", "origin",
                                                              "address", inet_ntoa(peer.sin_addr),
                                                              "port", ntohs(peer.sin_port)));

    if (!json_count(origin, "visit"))
        return;
    set_member(origin, "kind", json_string("connect"));
    (void)send_to_host(forwarders_outlet, json_incref(origin), fd);
    wire_put(&daemon->wire,
             json_pack("{ss sO}", "do", "left", "visit", json_object_get(origin, "visit")));
    wire_flush(&daemon->wire);
}

static int prepare_forwarder(void)
{
    return is_in_vm() && (forwarders_outlet = open_outlet()) >= 0 ? 0 : EXIT_UNABLE;
}

static int run_forwarder(void)
{
    struct daemon_backend daemon = daemon_backend_on(handed("daemon"));
    struct pollfd sources[] = {{handed("listener"), POLLIN, 0}, {daemon.backend.fd, POLLIN, 0}};

    while (!daemon.backend.gone && poll(sources, COUNT_OF(sources), -1) > 0) {
        if (sources[0].revents)
            forward(&daemon, sources[0].fd);
        json_decref(daemon.backend.attend(&daemon.backend, sources[1].revents, NULL));
    }
    return 0;
}

const struct job forwarder_job = {GATEWAY_JOB, .prepare = prepare_forwarder, .run = run_forwarder};

struct query {
    int socket;
    struct sockaddr_in from;
    u8 bytes[NS_PACKETSZ];
    int size;
};

/* NULL if the host will not say. */
static json_t *ask_host(const char *name)
{
    auto_close int outlet = open_outlet(), ours = -EBADF, theirs = -EBADF;
    auto_buf struct buf reply = {};

    if (open_pair(&ours, &theirs) < 0)
        return NULL;
    const int r =
        send_to_host(outlet, json_pack("{ss ss}", "kind", "lookup", "name", name), theirs);
    close_fd(&theirs);
    return r < 0 || read_fd(ours, 1 << 16, &reply) < 0 ? NULL
                                                       : json_loads(buf_text(&reply), 0, NULL);
}

/* Every connection succeeds at first, so a client would not turn from IPv6 to IPv4. It is told of
 * the former only where there is none of the latter. Returns how many it has put. */
static u16 put_addresses(struct buf *out, const json_t *addresses, u16 type)
{
    const size_t size = type == ns_t_a ? NS_INADDRSZ : NS_IN6ADDRSZ;
    const u16 head[] = {htons(NS_CMPRSFLGS << 8 | NS_HFIXEDSZ),
                        htons(type),
                        htons(ns_c_in),
                        0,
                        htons(ANSWER_LIFE_S),
                        htons(size)};
    const size_t before = out->size;
    u8 address[NS_IN6ADDRSZ];
    u16 count = 0;

    for (size_t i = 0; i < json_array_size(addresses); i++) {
        const char *text = json_string_value(json_array_get(addresses, i)) ?: "";

        if (type != ns_t_a && !strchr(text, ':')) {
            out->size = before;
            return 0;
        }
        if (count == MAX_ADDRESSES ||
            inet_pton(type == ns_t_a ? AF_INET : AF_INET6, text, address) != 1)
            continue;
        buf_put(out, head, sizeof(head));
        buf_put(out, address, size);
        count++;
    }
    return count;
}

static void *answer(void *data)
{
    auto_free struct query *query = data;
    const u8 *question = query->bytes + NS_HFIXEDSZ;
    auto_buf struct buf out = {};
    char name[NS_MAXDNAME];
    HEADER head;
    const int size =
        dn_expand(query->bytes, query->bytes + query->size, question, name, sizeof(name));

    if (size < 0 || NS_HFIXEDSZ + size + NS_QFIXEDSZ > query->size)
        return NULL;

    const u16 type = question[size] << 8 | question[size + 1];
    const bool is_for_address = type == ns_t_a || type == ns_t_aaaa;
    json_auto_t *reply = is_for_address ? ask_host(name) : NULL;
    const json_t *addresses = json_object_get(reply, "addresses");

    memcpy(&head, query->bytes, sizeof(head));
    buf_put(&out, query->bytes, NS_HFIXEDSZ + size + NS_QFIXEDSZ);
    head.ancount = htons(put_addresses(&out, addresses, type));
    head.qr = head.ra = true;
    head.nscount = head.arcount = head.ad = 0;
    head.rcode = !is_for_address              ? ns_r_notimpl
                 : !addresses                 ? ns_r_servfail
                 : json_array_size(addresses) ? ns_r_noerror
                                              : ns_r_nxdomain;
    if (out.data && !out.failed)
        (void)sendto(query->socket, memcpy(out.data, &head, sizeof(head)), out.size, 0,
                     (struct sockaddr *)&query->from, sizeof(query->from));
    return NULL;
}

void serve_lookups(int socket)
{
    for (pthread_t thread;;) {
        struct query *query = malloc(sizeof(*query));

        if (!query)
            out_of_memory();
        query->socket = socket;
        query->size =
            (int)recvfrom(socket, query->bytes, sizeof(query->bytes), 0,
                          (struct sockaddr *)&query->from, &(socklen_t){sizeof(query->from)});
        if (query->size > NS_HFIXEDSZ && pthread_create(&thread, NULL, answer, query) == 0)
            (void)pthread_detach(thread);
        else
            free(query);
    }
}
