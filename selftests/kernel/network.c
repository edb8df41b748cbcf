// SPDX-License-Identifier: Apache-2.0
/* TCP and UDP. policy.yaml allows port 7001, asks about 7003, and leaves 7002 out. */
#include "resolver.h"

#include <arpa/inet.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>

#define IPPROTO_MPTCP_NUMBER 262

static const char *const hosts[][2] = {{"127.0.0.1", "127.0.0.1"},
                                       {"::1", "[::1]"},
                                       {"192.0.2.1", "192.0.2.1"},
                                       {"2001:db8::1", "[2001:db8::1]"}};

static long reach(int type, const char *host, int port)
{
    return type == SOCK_STREAM ? connect_at(type, host, port) : send_to(host, port);
}

static void check_each_verdict(int type, const char *scheme)
{
    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        const char *host = hosts[i][0];
        const int allowed = keep(serve_at(type, host, 7001)),
                  refused = keep(serve_at(type, host, 7002)),
                  asked = keep(serve_at(type, host, 7003));

        REACHED(reach(type, host, 7001), allowed);
        UNREACHED(reach(type, host, 7002), refused, format("%s%s:7002", scheme, hosts[i][1]),
                  "default");
        HELD(reach(type, host, 7003), "connect", format("%s%s:7003", scheme, hosts[i][1]));
        assert_true(has_arrived(asked) && !has_arrived(asked));
    }
}

TEST(N1_connect, EACH_USER)
{
    check_each_verdict(SOCK_STREAM, "");
}

static long connect_raw(int type, const void *address, socklen_t size)
{
    return connect(socket(AF_INET, type, 0), address, size);
}

TEST(N1_odd_addresses, 0)
{
    const int server = keep(serve_at(SOCK_STREAM, "192.0.2.2", 7001));
    struct address address = address_of("192.0.2.2", 7001);

    UNREACHED(connect_at(SOCK_STREAM, "192.0.2.2", 7001), server, "192.0.2.2:7001", "bad-host");
    EXPECT(EINVAL, INSIDE(connect_raw(SOCK_STREAM, &address.storage, 8)));
    ALLOWED(connect_raw(SOCK_DGRAM, &(struct sockaddr){AF_UNSPEC, {}}, sizeof(struct sockaddr)));
}

TEST(allowing_everything_leaves_out_this_host, 0)
{
    const int remote = keep(serve_at(SOCK_STREAM, "192.0.2.1", 7002)),
              local = keep(serve_at(SOCK_STREAM, "127.0.0.1", 7002));
    const int link = keep(serve_at(SOCK_STREAM, "169.254.7.7", 7002)),
              unix_socket = keep(serve_at(SOCK_STREAM, "@outside", 0));

    attach_policy(
        AGENT, "defaults: {connect: allow}, rules: [{name: all, action: allow, connect: '*'}]", "");
    REACHED(connect_at(SOCK_STREAM, "192.0.2.1", 7002), remote);
    UNREACHED(connect_at(SOCK_STREAM, "127.0.0.1", 7002), local, "127.0.0.1:7002", "default");
    UNREACHED(connect_at(SOCK_STREAM, "169.254.7.7", 7002), link, "169.254.7.7:7002", "default");
    UNREACHED(connect_at(SOCK_STREAM, "@outside", 0), unix_socket, "unix:@outside", "default");
}

TEST(N2_sendto, EACH_USER)
{
    check_each_verdict(SOCK_DGRAM, "udp://");
}

static long send_from(int family, struct address to)
{
    return sendto(socket(family, SOCK_DGRAM, 0), "x", 1, 0, SOCKADDR(to));
}

static long splice_to(int fd)
{
    int ends[2];

    return pipe(ends) || write(ends[1], "x", 1) < 0 ? -1 : splice(ends[0], NULL, fd, NULL, 1, 0);
}

TEST(N2_no_datagram_leaves_by_another_way, 0)
{
    const int server = keep(serve_at(SOCK_DGRAM, "192.0.2.1", 7002)),
              allowed = keep(serve_at(SOCK_DGRAM, "192.0.2.1", 7001));
    struct address unspecified = address_of("192.0.2.1", 7002), to = unspecified;

    unspecified.storage.ss_family = AF_UNSPEC;
    UNREACHED(send_from(AF_INET, unspecified), server, "udp://192.0.2.1:7002", "default");
    ALLOWED(connect_at(SOCK_DGRAM, "192.0.2.1", 7002));
    UNREACHED(write(connect_at(SOCK_DGRAM, "192.0.2.1", 7002), "x", 1), server,
              "udp://192.0.2.1:7002", "default");
    UNREACHED(sendto(serve_at(SOCK_DGRAM, "0.0.0.0", 7011), "x", 1, 0, SOCKADDR(to)), server,
              "udp://192.0.2.1:7002", "default");
    (void)INSIDE(splice_to(connect_at(SOCK_DGRAM, "192.0.2.1", 7002)));
    assert_false(has_arrived(server));
    REACHED(write(connect_at(SOCK_DGRAM, "192.0.2.1", 7001), "x", 1), allowed);
}

static long send_batch(void)
{
    struct address to[] = {address_of("127.0.0.1", 7001), address_of("127.0.0.1", 7002),
                           address_of("127.0.0.1", 7001)};
    struct iovec data = {"x", 1};
    struct mmsghdr messages[COUNT_OF(to)];

    for (size_t i = 0; i < COUNT_OF(to); i++)
        messages[i] = (struct mmsghdr){{.msg_name = &to[i].storage,
                                        .msg_namelen = to[i].size,
                                        .msg_iov = &data,
                                        .msg_iovlen = 1},
                                       0};
    return fail_with(sendmmsg(socket(AF_INET, SOCK_DGRAM, 0), messages, COUNT_OF(to), 0));
}

TEST(N3_sendmmsg_stops_at_the_refused_message, 0)
{
    const int allowed = keep(serve_at(SOCK_DGRAM, "127.0.0.1", 7001)),
              refused = keep(serve_at(SOCK_DGRAM, "127.0.0.1", 7002));

    FAILS(send_batch(), 1, "connect", "udp://127.0.0.1:7002", "default");
    assert_true(has_arrived(allowed) && !has_arrived(refused));
    EXPECT(3, OUTSIDE(send_batch()));
}

static long open_fast(int port)
{
    struct address to = address_of("192.0.2.1", port);

    return sendto(socket(AF_INET, SOCK_STREAM, 0), "x", 1, MSG_FASTOPEN, SOCKADDR(to));
}

TEST(N4_fast_open, 0)
{
    const int allowed = keep(serve_at(SOCK_STREAM, "192.0.2.1", 7001)),
              refused = keep(serve_at(SOCK_STREAM, "192.0.2.1", 7002));

    REACHED(open_fast(7001), allowed);
    UNREACHED(open_fast(7002), refused, "192.0.2.1:7002", "default");
}

TEST(N5_mapped_addresses_are_ipv4, 0)
{
    const int stream = keep(serve_at(SOCK_STREAM, "192.0.2.2", 7001)),
              datagram = keep(serve_at(SOCK_DGRAM, "192.0.2.2", 7001));
    const int allowed = keep(serve_at(SOCK_STREAM, "192.0.2.1", 7001));

    REACHED(connect_at(SOCK_STREAM, "::ffff:192.0.2.1", 7001), allowed);
    UNREACHED(connect_at(SOCK_STREAM, "::ffff:192.0.2.2", 7001), stream, "192.0.2.2:7001",
              "bad-host");
    UNREACHED(send_from(AF_INET6, address_of("192.0.2.2", 7001)), datagram, "udp://192.0.2.2:7001",
              "bad-host");
    use_rules("{name: six, action: allow, connect: '[::/0]'}");
    UNREACHED(connect_at(SOCK_STREAM, "::ffff:192.0.2.1", 7001), allowed, "192.0.2.1:7001",
              "default");
}

static long connect_from(const char *source, const char *host, int port)
{
    struct address from = address_of(source, 0), to = address_of(host, port);
    const int fd = socket(AF_INET, SOCK_STREAM, 0);

    return bind(fd, SOCKADDR(from)) ?: connect(fd, SOCKADDR(to));
}

TEST(N6_zero_addresses_are_loopback, 0)
{
    const int server = keep(serve_at(SOCK_STREAM, "::", 7002));

    use_rules("{name: all, action: allow, connect: '*'}");
    UNREACHED(connect_at(SOCK_STREAM, "0.0.0.0", 7002), server, "127.0.0.1:7002", "default");
    UNREACHED(connect_at(SOCK_STREAM, "::", 7002), server, "[::1]:7002", "default");
    UNREACHED(connect_at(SOCK_STREAM, "::ffff:0.0.0.0", 7002), server, "127.0.0.1:7002", "default");
    FLOORED(connect_from("192.0.2.2", "0.0.0.0", 7002), EPERM, "routing");
}

static long send_with_control(struct address to, int level, int type, const void *data, size_t size)
{
    union {
        struct cmsghdr header;
        u8 bytes[64];
    } control = {{CMSG_LEN(size), level, type}};
    const struct msghdr message = {&to.storage,      to.size, &(struct iovec){"x", 1}, 1, &control,
                                   CMSG_SPACE(size), 0};

    memcpy(CMSG_DATA(&control.header), data, size);
    return sendmsg(socket(to.storage.ss_family, SOCK_DGRAM, 0), &message, 0);
}

static long connect_to_zero_on(const char *device)
{
    struct address to = address_of("0.0.0.0", 7001);
    const int fd = socket(AF_INET, SOCK_STREAM, 0);

    return setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, device, strlen(device))
               ?: connect(fd, SOCKADDR(to));
}

TEST(N6_a_zero_address_is_not_steered_past_loopback, 0)
{
    const struct in_pktinfo source = {.ipi_spec_dst = {inet_addr("192.0.2.2")}};

    assert_int_equal(shell("ip link add side type veth && ip link set side up && "
                           "ip address add 203.0.113.1 dev side"),
                     0);

    const int stream = keep(serve_at(SOCK_STREAM, "203.0.113.1", 7001)),
              datagrams = keep(serve_at(SOCK_DGRAM, "192.0.2.2", 7001)),
              local_stream = keep(serve_at(SOCK_STREAM, "127.0.0.1", 7001)),
              local_datagrams = keep(serve_at(SOCK_DGRAM, "127.0.0.1", 7001));

    REACHED(connect_at(SOCK_STREAM, "0.0.0.0", 7001), local_stream);
    REACHED(send_to("0.0.0.0", 7001), local_datagrams);
    FLOORED(connect_to_zero_on("side"), EPERM, "routing");
    assert_true(has_arrived(stream) && !has_arrived(stream));
    FLOORED(send_with_control(address_of("0.0.0.0", 7001), IPPROTO_IP, IP_PKTINFO, &source,
                              sizeof(source)),
            EPERM, "routing");
    assert_true(has_arrived(datagrams) && !has_arrived(datagrams));
    assert_int_equal(shell("ip link delete side"), 0);
}

/* An outsider that shares the socket stands in for a bind() that races the connect: the socket
 * connects from another address than the one that it had when it was judged. */
TEST(N6_a_connection_to_a_zero_address_goes_only_where_it_was_judged, 0)
{
    const int server = keep(serve_at(SOCK_STREAM, "192.0.2.2", 7001)),
              fd = keep(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0));
    struct address zero = address_of("0.0.0.0", 7001), source = address_of("192.0.2.2", 0);

    EXPECT(EINPROGRESS, INSIDE(connect(fd, SOCKADDR(zero))));
    assert_return_code(connect(fd, &(struct sockaddr){AF_UNSPEC, {}}, sizeof(struct sockaddr))
                           ?: bind(fd, SOCKADDR(source)),
                       errno);
    EXPECT(EINPROGRESS, OUTSIDE(connect(fd, SOCKADDR(zero))));
    assert_false(has_arrived(server));
    assert_true(count_decisions(take_records(), "deny", "system", NULL, "floor:routing") > 0);
}

static const u8 routing_header[24] = {0, 2, 4}; /* for segment routing, with one segment */
static const u8 source_route[8] = {131, 7, 4, 192, 0, 2, 2, 0};

TEST(N7_source_routing, 0)
{
    FLOORED(setsockopt(socket(AF_INET6, SOCK_DGRAM, 0), IPPROTO_IPV6, IPV6_RTHDR, routing_header,
                       sizeof(routing_header)),
            EPERM, "routing");
    FLOORED(setsockopt(socket(AF_INET, SOCK_DGRAM, 0), IPPROTO_IP, IP_OPTIONS, source_route,
                       sizeof(source_route)),
            EPERM, "routing");
    FAILS(send_with_control(address_of("::1", 7001), IPPROTO_IPV6, IPV6_RTHDR, routing_header,
                            sizeof(routing_header)),
          EPERM, "system", NULL, "floor:routing");
}

TEST(N7_an_ipv4_source_route_in_a_control_message, EACH_USER)
{
    const struct address to = address_of("192.0.2.1", 7001);

    FAILS(send_with_control(to, IPPROTO_IP, IP_RETOPTS, source_route, sizeof(source_route)), EPERM,
          "system", "socket option 7", "floor:routing");
    ALLOWED(send_with_control(to, IPPROTO_IP, IP_TTL, &(int){9}, sizeof(int)));
}

#define NO_SUCH_SOCKET(family, type, protocol) \
    FAILS(socket(family, type, protocol), EPROTONOSUPPORT, "system", NULL, "floor:socket")

TEST(N8_raw_sockets, 0)
{
    FLOORED(socket(AF_INET, SOCK_RAW, IPPROTO_UDP), EPROTONOSUPPORT, "socket");
    FLOORED(socket(AF_PACKET, SOCK_RAW, 0), EPROTONOSUPPORT, "socket");
    FLOORED(socket(AF_XDP, SOCK_RAW, 0), EPROTONOSUPPORT, "socket");
    NO_SUCH_SOCKET(AF_INET, SOCK_DGRAM, IPPROTO_ICMP);
    NO_SUCH_SOCKET(AF_INET, SOCK_PACKET, 0);
    assert_int_equal(shell("modprobe tun"), 0);
    FLOORED(open("/dev/net/tun", O_RDWR), EPERM, "device");
}

TEST(N9_sctp, 0)
{
    NO_SUCH_SOCKET(AF_INET, SOCK_STREAM, IPPROTO_SCTP);
    NO_SUCH_SOCKET(AF_INET6, SOCK_SEQPACKET, 0);
}

TEST(N10_mptcp, 0)
{
    FLOORED(socket(AF_INET, SOCK_STREAM, IPPROTO_MPTCP_NUMBER), EPROTONOSUPPORT, "socket");
    ALLOWED(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, IPPROTO_TCP));
}

static long ask_route_netlink(int type, int flags)
{
    const struct {
        struct nlmsghdr header;
        struct ifinfomsg link;
    } request = {{sizeof(request), type, NLM_F_REQUEST | flags, 0, 0}, {.ifi_index = 1}};
    struct {
        struct nlmsghdr header;
        int error;
    } reply = {};
    const int fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE);

    if (send(fd, &request, sizeof(request), 0) < 0 || recv(fd, &reply, sizeof(reply), 0) < 0)
        return -1;
    return fail_with(reply.header.nlmsg_type == NLMSG_ERROR ? -reply.error : 0);
}

TEST(N11_other_families, 0)
{
    static const int families[] = {AF_VSOCK, AF_SMC, AF_RDS, AF_TIPC, AF_ALG, AF_BLUETOOTH};

    for (size_t i = 0; i < COUNT_OF(families); i++)
        NO_SUCH_SOCKET(families[i], SOCK_STREAM, 0);
    FLOORED(socket(AF_NETLINK, SOCK_RAW, NETLINK_KOBJECT_UEVENT), EPROTONOSUPPORT, "socket");
    FLOORED(socket(AF_NETLINK, SOCK_RAW, NETLINK_AUDIT), EPROTONOSUPPORT, "socket");
    ALLOWED(ask_route_netlink(RTM_GETLINK, NLM_F_DUMP));
    FLOORED(ask_route_netlink(RTM_SETLINK, NLM_F_ACK), EPERM, "capability");
}

TEST(N12_listen, EACH_USER)
{
    for (int type = SOCK_STREAM; type <= SOCK_DGRAM; type++) {
        const char *scheme = type == SOCK_DGRAM ? "udp://" : "";

        ALLOWED(serve_at(type, "0.0.0.0", 7011));
        ALLOWED(serve_at(type, "2001:db8::1", 7011));
        REFUSED(serve_at(type, "192.0.2.1", 7012), "listen", format("%s192.0.2.1:7012", scheme),
                "default");
        REFUSED(serve_at(type, "::", 7012), "listen", format("%s0.0.0.0:7012", scheme), "default");
        HELD(serve_at(type, "2001:db8::1", 7013), "listen", format("%s[2001:db8::1]:7013", scheme));
    }
    REFUSED(listen(socket(AF_INET, SOCK_STREAM, 0), 1), "listen", "0.0.0.0:0", "default");
    ALLOWED(serve_at(SOCK_DGRAM, "0.0.0.0", 0));
}

static long echo_once(int type, int ready)
{
    struct address from = {.size = sizeof(from.storage)};
    int fd = serve_at(type, "192.0.2.1", 7011);
    char byte;

    if (fd < 0 || write(ready, "x", 1) < 0 ||
        (type == SOCK_STREAM && (fd = accept(fd, NULL, NULL)) < 0) ||
        recvfrom(fd, &byte, 1, 0, (struct sockaddr *)&from.storage, &from.size) < 0)
        return -1;
    return sendto(fd, &byte, 1, 0, type == SOCK_DGRAM ? (struct sockaddr *)&from.storage : NULL,
                  from.size);
}

TEST(N12_replies_need_no_rule, 0)
{
    int ready[2];

    assert_return_code(pipe(ready), errno);
    (void)keep(ready[0]), (void)keep(ready[1]);
    for (int type = SOCK_STREAM; type <= SOCK_DGRAM; type++) {
        const struct child server = START(echo_once(type, ready[1]));

        assert_int_equal(read(ready[0], &(char){0}, 1), 1);

        const int client = keep(connect_at(type, "192.0.2.1", 7011));
        assert_int_equal(write(client, "x", 1), 1);
        check_allowed(finish(server), HERE);
        assert_true(has_arrived(client));
    }
}

static long send_before_and_after(int type, int sent, int go)
{
    const int fd = connect_at(type, "192.0.2.1", 7001);

    return write(fd, "x", 1) < 0 || write(sent, "x", 1) < 0 || read(go, &(char){0}, 1) < 0
               ? fail_with(ENODATA)
               : write(fd, "y", 1);
}

TEST(N13_a_revoked_flow_fails_at_its_next_send, 0)
{
    int steps[2];

    assert_return_code(socketpair(AF_UNIX, SOCK_STREAM, 0, steps), errno);
    (void)keep(steps[0]), (void)keep(steps[1]);
    for (int type = SOCK_STREAM; type <= SOCK_DGRAM; type++) {
        (void)keep(serve_at(type, "192.0.2.1", 7001));
        restore_policy();

        const struct child sender = START(send_before_and_after(type, steps[0], steps[0]));
        assert_int_equal(read(steps[1], &(char){0}, 1), 1);
        use_rules("");
        begin_expectation();
        assert_int_equal(write(steps[1], "x", 1), 1);
        check_refused(finish(sender), EACCES, "connect", NULL, "default", HERE);
    }
}

static long splice_before_and_after(int type, int steps)
{
    const int fd = connect_at(type, "192.0.2.1", 7001);

    return splice_to(fd) < 0 || write(steps, "x", 1) < 0 || read(steps, &(char){0}, 1) < 0
               ? fail_with(ENODATA)
               : splice_to(fd);
}

static void splice_across(int type, const char *rules, bool arrives)
{
    int steps[2], server = keep(serve_at(type, "192.0.2.1", 7001));

    assert_return_code(socketpair(AF_UNIX, SOCK_STREAM, 0, steps), errno);
    restore_policy();

    const struct child sender = START(splice_before_and_after(type, steps[0]));
    (void)keep(steps[0]);
    assert_int_equal(read(keep(steps[1]), &(char){0}, 1), 1);
    if (type == SOCK_STREAM)
        server = keep(accept(server, NULL, NULL));
    assert_int_equal(read(server, &(char){0}, 1), 1);
    use_rules(rules);
    skip_records();
    assert_int_equal(write(steps[1], "x", 1), 1);
    (void)finish(sender);
    (void)usleep(50000);
    assert_int_equal(recv(server, &(char){0}, 1, MSG_DONTWAIT) == 1, arrives);
    assert_int_equal(count_decisions(take_records(), "deny", NULL, NULL, NULL), !arrives);
    close_kept();
}

#define SERVICE "connect: ['192.0.2.1:7001', 'udp://192.0.2.1:7001']"

TEST(N13_a_revoked_flow_takes_no_splice, 0)
{
    for (int type = SOCK_DGRAM; type >= SOCK_STREAM; type--) {
        splice_across(type, "{name: still, action: allow, " SERVICE "}", true);
        splice_across(type, "", false);
    }
    splice_across(SOCK_STREAM,
                  "{name: still, action: allow, " SERVICE "}, "
                  "{name: not-root, action: deny, " SERVICE ", when: {user: root}}",
                  false);
}

TEST(a_flow_that_now_needs_the_gateway_takes_no_splice, 0)
{
    splice_across(SOCK_STREAM,
                  "{name: still, action: allow, " SERVICE "}, "
                  "{name: some, action: allow, http: 'GET https://192.0.2.1:7001'}",
                  false);
}

static long accept_after(int steps)
{
    const int fd = serve_at(SOCK_STREAM, "192.0.2.1", 7011);

    return fd < 0 || write(steps, "x", 1) < 0 || read(steps, &(char){0}, 1) < 0
               ? fail_with(ENODATA)
               : accept(fd, NULL, NULL);
}

TEST(N13_a_revoked_listener_accepts_no_more, 0)
{
    int steps[2] = {};

    assert_return_code(socketpair(AF_UNIX, SOCK_STREAM, 0, steps), errno);

    const struct child server = START(accept_after(steps[0]));
    (void)keep(steps[0]);
    assert_int_equal(read(keep(steps[1]), &(char){0}, 1), 1);
    (void)keep(connect_at(SOCK_STREAM, "192.0.2.1", 7011));
    use_rules("");
    begin_expectation();
    assert_int_equal(write(steps[1], "x", 1), 1);
    check_refused(finish(server), EACCES, "listen", "192.0.2.1:7011", "default", HERE);
}

TEST(N13_limit_a_connection_that_was_given_keeps_working, 0)
{
    (void)keep(serve_at(SOCK_STREAM, "192.0.2.1", 7002));

    const int given = keep(connect_at(SOCK_STREAM, "192.0.2.1", 7002));
    ALLOWED(write(given, "x", 1));
}

static long talk_to_itself(int type, const char *host, int port)
{
    const int server = serve_at(type, host, port);

    return server < 0 || reach(type, host, port) < 0 ? -1
                                                     : fail_with(has_arrived(server) ? 0 : ENODATA);
}

static void *wake(void *fd)
{
    return write(*(int *)fd, "x", 1) == 1 ? NULL : fd;
}

/* As an event loop hands work to a thread. */
static long wake_by_socketpair(int type)
{
    pthread_t thread;
    int pair[2];

    return socketpair(AF_UNIX, type, 0, pair) || pthread_create(&thread, NULL, wake, &pair[0])
               ? -1
               : read(pair[1], &(char){0}, 1);
}

TEST(an_agent_talks_to_itself_with_no_rule, EACH_USER)
{
    use_rules(
        "{name: open, action: allow, write: ./open}, {name: offline, action: deny, connect: '*'}");
    for (int type = SOCK_STREAM; type <= SOCK_DGRAM; type++) {
        ALLOWED(wake_by_socketpair(type));
        ALLOWED(talk_to_itself(type, "127.0.0.1", 7020));
        ALLOWED(talk_to_itself(type, "::1", 7020));
        ALLOWED(talk_to_itself(type, "@own", 0));
        ALLOWED(talk_to_itself(type, type == SOCK_DGRAM ? "open/a.sock" : "open/b.sock", 0));
    }
}

TEST(another_agents_listener_is_outside, 0)
{
    attach_policy(NO_AGENT, "rules: []", "");
    (void)START_IN(NO_AGENT, serve_at(SOCK_STREAM, "127.0.0.1", 7020) < 0 ? -1 : pause());
    AWAIT(close(connect_at(SOCK_STREAM, "127.0.0.1", 7020)) == 0);
    FAILS(connect_at(SOCK_STREAM, "127.0.0.1", 7020), EACCES, "connect", "127.0.0.1:7020",
          "default");
}

static long look_up_no_name(void)
{
    struct addrinfo *found;

    return fail_with(getaddrinfo(NULL, "7003", &(struct addrinfo){}, &found) ? ENODATA : 0);
}

TEST(sorting_addresses_asks_nobody, 0)
{
    attach_policy(AGENT, "extends: builtin:base, defaults: {connect: ask}", "");
    ALLOWED(look_up_no_name());
}
