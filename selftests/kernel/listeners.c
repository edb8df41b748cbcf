// SPDX-License-Identifier: Apache-2.0
/* Loopback ports: an agent needs no rule for its own listener, and cannot pass another's off as
 * that. */
#include "harness.h"
#include "sockets.h"

#include <agbpf/limits.h>
#include <netinet/in.h>
#include <poll.h>

#define PORT 7020
#define NO_OPTION SO_KEEPALIVE

static int socket_with(int type, const char *host, int option)
{
    const int fd = socket(address_of(host, 0).storage.ss_family, type | SOCK_NONBLOCK, 0);

    return setsockopt(fd, option == IPV6_V6ONLY ? IPPROTO_IPV6 : SOL_SOCKET, option, &(int){1},
                      sizeof(int))
               ?: fd;
}

static int serve_with(int type, const char *host, int port, int option)
{
    struct address at = address_of(host, port);
    const int fd = socket_with(type, host, option);

    return fd < 0 || bind(fd, SOCKADDR(at)) || (type == SOCK_STREAM && listen(fd, 8)) ? -1 : fd;
}

static int port_of(int fd)
{
    struct sockaddr_in6 at = {};

    return getsockname(fd, (struct sockaddr *)&at, &(socklen_t){sizeof(at)}) ?: ntohs(at.sin6_port);
}

static long reach(int type, const char *host, int port)
{
    return type == SOCK_STREAM ? connect_at(type, host, port) : send_to(host, port);
}

static long serve_and_reach(int type, const char *own, int port, int option, const char *host)
{
    const int fd = serve_with(type, own, port, option);

    return fd < 0 ? fail_with(ENODATA) : reach(type, host, port_of(fd));
}

static void allow_listening(void)
{
    use_rules("{name: serving, action: allow, listen: ['*:*', 'udp://*:*']}");
}

TEST(N17_its_own_listener_however_it_was_bound, EACH_USER)
{
    allow_listening();
    for (int type = SOCK_STREAM; type <= SOCK_DGRAM; type++) {
        ALLOWED(serve_and_reach(type, "127.0.0.1", 0, NO_OPTION, "127.0.0.1"));
        ALLOWED(serve_and_reach(type, "0.0.0.0", PORT, SO_REUSEADDR, "127.0.0.2"));
        ALLOWED(serve_and_reach(type, "::", PORT, SO_REUSEPORT, "127.0.0.1"));
        ALLOWED(serve_and_reach(type, "::", 0, SO_REUSEPORT, "::1"));
    }
    /* As a client that tries localhost's other address first. */
    EXPECT(ECONNREFUSED, INSIDE(serve_and_reach(SOCK_STREAM, "0.0.0.0", PORT, NO_OPTION, "::1")));
}

static long exchange_datagrams(void)
{
    const int server = serve_at(SOCK_DGRAM, "127.0.0.1", PORT),
              client = connect_at(SOCK_DGRAM, "127.0.0.1", PORT);
    struct address back = address_of("127.0.0.1", port_of(client));

    return write(client, "x", 1) < 0 || sendto(server, "y", 1, 0, SOCKADDR(back)) < 0
               ? -1
               : recv(client, &(char){0}, 1, MSG_DONTWAIT);
}

TEST(N17_a_reply_finds_a_socket_that_was_never_bound, 0)
{
    ALLOWED(exchange_datagrams());
}

TEST(N17_a_port_that_is_shared_with_an_outsider_needs_a_rule, 0)
{
    for (int type = SOCK_STREAM; type <= SOCK_DGRAM; type++) {
        const int option = type == SOCK_DGRAM ? SO_REUSEADDR : SO_REUSEPORT;

        (void)keep(serve_with(type, "0.0.0.0", PORT, option));
        FAILS(serve_and_reach(type, "127.0.0.1", PORT, option, "127.0.0.1"), EACCES, "connect",
              NULL, "default");
    }

    const int unbound = keep(socket_with(SOCK_DGRAM, "0.0.0.0", SO_REUSEADDR));
    struct address away = address_of("192.0.2.1", 9);
    assert_int_equal(sendto(unbound, "x", 1, 0, SOCKADDR(away)), 1);
    FAILS(serve_and_reach(SOCK_DGRAM, "127.0.0.1", port_of(unbound), SO_REUSEADDR, "127.0.0.1"),
          EACCES, "connect", NULL, "default");
}

/* Its listener for IPv6 stands beside one for IPv4 that no hook has noted. */
static long reach_past_its_own(int type, int port)
{
    struct address to = address_of("127.0.0.1", port);
    const int client = socket_with(type, "127.0.0.1", NO_OPTION);

    if (serve_with(type, "::", port, IPV6_V6ONLY) < 0)
        return fail_with(ENODATA);
    return type == SOCK_DGRAM ? sendto(client, "x", 1, 0, SOCKADDR(to))
                              : connect(client, SOCKADDR(to));
}

TEST(N17_the_kernels_own_lookup_has_the_last_word, 0)
{
    const int stream = keep(socket_with(SOCK_STREAM, "0.0.0.0", NO_OPTION));
    struct address away = address_of("192.0.2.1", 9);
    int outcome = EACCES;

    allow_listening();
    /* A socket that has the address of one that was noted is seen, and refused by the hook. */
    while (outcome == EACCES) {
        const int datagrams = keep(socket_with(SOCK_DGRAM, "0.0.0.0", NO_OPTION));

        assert_int_equal(sendto(datagrams, "x", 1, 0, SOCKADDR(away)), 1);
        begin_expectation();
        outcome = INSIDE(reach_past_its_own(SOCK_DGRAM, port_of(datagrams)));
        assert_false(has_arrived(datagrams));
    }
    check_refused(outcome, EPERM, "system", NULL, "floor:routing", HERE);
    /* One that listens with no bind() is noted all the same. */
    assert_return_code(listen(stream, 1), errno);
    FAILS(reach_past_its_own(SOCK_STREAM, port_of(stream)), EACCES, "connect", NULL, "default");
    assert_false(has_arrived(stream));
}

/* The first SYN finds its own listener's queue full, and the next finds an outsider in its place.
 */
static long connect_late(int steps)
{
    const int server = serve_at(SOCK_STREAM, "127.0.0.1", PORT);
    struct address to = address_of("127.0.0.1", PORT);
    struct pollfd client = {socket_with(SOCK_STREAM, "127.0.0.1", NO_OPTION), POLLOUT, 0};

    if (listen(server, 0) < 0 || connect_at(SOCK_STREAM, "127.0.0.1", PORT) < 0 ||
        connect(client.fd, SOCKADDR(to)) == 0 || write(steps, "x", 1) < 0 || close(server) < 0)
        return fail_with(ENODATA);
    return poll(&client, 1, 4000) ? 0 : fail_with(ETIMEDOUT);
}

TEST(N17_a_connection_that_is_tried_again_reaches_no_later_owner, 0)
{
    int steps[2], server;

    assert_return_code(pipe(steps), errno);
    (void)keep(steps[0]), (void)keep(steps[1]);

    const struct child client = START(connect_late(steps[1]));
    assert_int_equal(read(steps[0], &(char){0}, 1), 1);
    AWAIT((server = serve_at(SOCK_STREAM, "127.0.0.1", PORT)) >= 0);
    (void)keep(server);
    EXPECT(ETIMEDOUT, finish(client));
    assert_false(has_arrived(server));
    assert_true(count_decisions(take_records(), "deny", "system", NULL, "floor:routing") > 0);
}

static long share_port(int count, bool keeps)
{
    for (int i = 0; i < count; i++) {
        const int fd = serve_with(SOCK_STREAM, "127.0.0.1", PORT, SO_REUSEPORT);

        if (fd < 0 || (!keeps && i + 1 < count && close(fd) < 0))
            return -1;
    }
    return connect_at(SOCK_STREAM, "127.0.0.1", PORT);
}

TEST(N17_limit_on_the_sockets_that_share_a_port, 0)
{
    /* Other ports share the row, and other sockets may have the addresses that it once noted. */
    const int surely = LISTENERS_ON_PORT - 32;

    ALLOWED(share_port(surely, true));
    FAILS(share_port(LISTENERS_ON_PORT + 1, true), EPERM, "system", NULL, "floor:fault");
    ALLOWED(share_port(surely, true));
    ALLOWED(share_port(2 * LISTENERS_ON_PORT, false));
}
