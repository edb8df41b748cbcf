// SPDX-License-Identifier: Apache-2.0
/* Opening a channel to a visit's server: connecting, perhaps through a proxy, and TLS. */
#include "base/socket.h"
#include "base/text.h"
#include "gateway/authority.h"
#include "gateway/gateway.h"
#include "gateway/visit.h"
#include "policy/lang/destination.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netdb.h>
#include <pthread.h>
#include <sys/epoll.h>

#define MAX_PROXY_HEAD_BYTES 8192
#define ADDRESS_PATIENCE_S 5 /* for each of a name's */
#define IPV6_PATIENCE_NS NSEC_PER_SEC

static channel_step await_connection;

static u32 give_up(struct channel *channel, const char *what, const char *problem)
{
    struct error error;

    error_format(&error, 0, "%s%s", what, problem);
    channel_close(channel, error.text);
    return 0;
}

/* Those that waited for it in the hope of HTTP/2 each need a channel of their own. */
static u32 open_for(struct channel *channel, const struct protocol *protocol)
{
    list_foreach(leg, &channel->legs) {
        if (protocol != &http2 && leg != TAILQ_FIRST(&channel->legs)) {
            leg_leave(leg);
            exchange_wake(leg->exchange);
        }
    }
    channel->visit->has_http1_server = protocol == &http1;
    channel->deadline_ns = TAILQ_EMPTY(&channel->legs) ? gateway.now_ns + SPARE_SERVER_NS : 0;
    channel_use(channel, protocol);
    return 0;
}

static u32 connect_tls(struct channel *channel)
{
    const char *problem = NULL;
    const u32 events = shake_hands(channel, &problem);

    if (problem)
        return give_up(channel,
                       SSL_get_verify_result(channel->tls) == X509_V_OK
                           ? "TLS failed: "
                           : "its certificate is not trusted: ",
                       problem);
    return events ?: open_for(channel, has_negotiated(channel, "h2") ? &http2 : &http1);
}

static u32 speak(struct channel *channel)
{
    const struct visit *visit = channel->visit;

    if (!visit->is_secure)
        return open_for(channel, visit->is_unread      ? &tunnel
                                 : visit->speaks_http2 ? &http2
                                                       : &http1);
    channel->tls = tls_for_server(channel->fd, visit->site.host, visit->speaks_http2);
    channel->step = connect_tls;
    return channel->tls ? 0 : give_up(channel, "TLS cannot be set up", "");
}

/* A server says nothing before it is spoken to, so nothing follows the proxy's head. */
static u32 await_proxy(struct channel *channel)
{
    char bytes[MAX_PROXY_HEAD_BYTES];
    const ssize_t size = read(channel->fd, bytes, sizeof(bytes));

    if (size < 0 && errno == EAGAIN)
        return EPOLLIN;
    if (size <= 0 || queue_size(&channel->input) > MAX_PROXY_HEAD_BYTES)
        return give_up(channel, "the proxy did not answer", "");
    queue_put(&channel->input, bytes, size);

    char *head = (char *)buf_text(&channel->input.bytes);
    if (!strstr(head, "\r\n\r\n"))
        return EPOLLIN;
    head[strcspn(head, "\r\n")] = '\0';
    if (!after_prefix(head, "HTTP/1.") || !after_prefix(head + strcspn(head, " "), " 2"))
        return give_up(channel, "the proxy answered ", head);
    queue_done(&channel->input);
    return speak(channel);
}

static u32 ask_proxy(struct channel *channel)
{
    const struct visit *visit = channel->visit;
    const struct site *site = &visit->site;
    struct buf *out = &channel->output.bytes;

    buf_printf(out, "CONNECT %s:%u HTTP/1.1\r\nHost: %s:%u\r\n", site->host, site->port, site->host,
               site->port);
    if (visit->proxy_authorization)
        buf_printf(out, "Proxy-Authorization: %s\r\n", visit->proxy_authorization);
    buf_puts(out, "\r\n");
    channel->step = await_proxy;
    return EPOLLIN;
}

static channel_step dial_by_name;

static u32 dial(struct channel *channel)
{
    const struct site *address = &channel->visit->address;
    struct sockaddr_in6 six = {AF_INET6, htons(address->port), .sin6_flowinfo = 0};
    struct sockaddr_in four = {AF_INET, htons(address->port), .sin_addr = {}};
    struct destination to = {};

    if (!is_address_host(address->host))
        return dial_by_name(channel);
    (void)parse_destination(address->host, &to);
    memcpy(&six.sin6_addr, to.address, sizeof(six.sin6_addr));
    memcpy(&four.sin_addr, to.address, sizeof(four.sin_addr));
    channel_replace_fd(channel, socket(to.family == 4 ? AF_INET : AF_INET6,
                                       SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    channel->step = await_connection;
    channel->peeked = 0;
    if ((to.family == 4 ? connect(channel->fd, (struct sockaddr *)&four, sizeof(four))
                        : connect(channel->fd, (struct sockaddr *)&six, sizeof(six))) < 0 &&
        errno != EINPROGRESS)
        channel->peeked = errno;
    return channel->peeked ? 0 : EPOLLOUT;
}

struct lookup {
    int fd;
    char host[HOST_ROOM], port[8];
};

/* WORK answers on the channel's descriptor, where STEP waits for it. */
static bool start_lookup(struct channel *channel, const char *name, void *(*work)(void *),
                         channel_step *step)
{
    pthread_t thread;
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
        return false;

    struct lookup *lookup = new_zeroed(struct lookup);
    lookup->fd = ends[1];
    (void)snprintf(lookup->host, sizeof(lookup->host), "%s", name);
    (void)snprintf(lookup->port, sizeof(lookup->port), "%u", channel->visit->address.port);
    if (pthread_create(&thread, NULL, work, lookup) == 0) {
        (void)pthread_detach(thread);
    } else {
        close_fd(&lookup->fd);
        free(lookup);
    }
    channel_replace_fd(channel, ends[0]);
    channel->step = step;
    return true;
}

/* Answers with the connected socket, or else with why there is none. */
static void *connect_to_name(void *data)
{
    auto_free struct lookup *lookup = data;
    auto_close int fd = lookup->fd;
    struct addrinfo *found = NULL;
    const int code = getaddrinfo(lookup->host, lookup->port,
                                 &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    const char *problem = code ? gai_strerror(code) : "it has no address";

    for (const struct addrinfo *each = found; each && problem; each = each->ai_next) {
        auto_close int made = socket(each->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

        (void)setsockopt(made, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){ADDRESS_PATIENCE_S, 0},
                         sizeof(struct timeval));
        if (connect(made, each->ai_addr, each->ai_addrlen) < 0 ||
            fcntl(made, F_SETFL, O_NONBLOCK) < 0)
            problem = strerrordesc_np(errno == EINPROGRESS ? ETIMEDOUT : errno);
        else if (send_descriptors(fd, "connected", &made, 1, 0) == 0)
            problem = NULL;
    }
    if (problem)
        (void)send(fd, problem, strlen(problem), MSG_NOSIGNAL);
    if (found)
        freeaddrinfo(found);
    return NULL;
}

static u32 await_socket(struct channel *channel)
{
    int given[3] = {-EBADF, -EBADF, -EBADF};
    char problem[128] = "";

    if (receive_with_stdio(channel->fd, problem, sizeof(problem) - 1, given) < 0 && errno == EAGAIN)
        return EPOLLIN;
    if (given[0] < 0)
        return give_up(channel, "", *problem ? problem : "it could not be looked up");
    channel_replace_fd(channel, given[0]);
    channel->step = await_connection;
    return 0;
}

static u32 dial_by_name(struct channel *channel)
{
    return start_lookup(channel, channel->visit->address.host, connect_to_name, await_socket)
               ? 0
               : give_up(channel, "", strerror(errno));
}

static void *look_up(void *data)
{
    auto_free struct lookup *lookup = data;
    auto_close int fd = lookup->fd;
    struct addrinfo *found = NULL;

    if (getaddrinfo(lookup->host, NULL,
                    &(struct addrinfo){.ai_family = AF_INET, .ai_socktype = SOCK_STREAM},
                    &found) == 0) {
        (void)send(fd, &((struct sockaddr_in *)(void *)found->ai_addr)->sin_addr,
                   sizeof(struct in_addr), MSG_NOSIGNAL);
        freeaddrinfo(found);
    }
    return NULL;
}

/* The kernel has not judged this address, so it must be public and refused by no rule. */
static u32 await_address(struct channel *channel)
{
    struct visit *visit = channel->visit;
    struct site site = visit->address;
    u8 address[4];
    const ssize_t size = read(channel->fd, address, sizeof(address));

    if (size < 0 && errno == EAGAIN)
        return EPOLLIN;
    if (size == sizeof(address) && ipv4_reach(address[0], address[1]) == REACH_PUBLIC &&
        inet_ntop(AF_INET, address, site.host, sizeof(site.host))) {
        const u32 ruling = rule_on_connecting(&site, json_optional(visit->origin, "program"),
                                              json_count(visit->origin, "uid"));

        if (RULING_VERDICT(ruling) == VERDICT_ALLOW || RULING_RULE(ruling) == RULE_DEFAULT)
            visit->address = site;
    }
    channel->step = dial;
    return 0;
}

/* The client's connection has succeeded, so it will not turn from IPv6 to IPv4 as it would have. */
static bool try_ipv4(struct channel *channel)
{
    const struct visit *visit = channel->visit;
    const char *name = visit->site.host[0] && !visit->is_to_proxy
                           ? name_at_address(visit, visit->site.host)
                           : NULL;

    return visit->address.host[0] == '[' && name && !is_address_host(name) &&
           !is_loopback_host(visit->address.host) && !EXCHANGE(channel->has_looked_up, true) &&
           start_lookup(channel, name, look_up, await_address);
}

static u32 await_connection(struct channel *channel)
{
    struct sockaddr_in6 peer;
    int code = (int)channel->peeked;

    if (!code)
        (void)getsockopt(channel->fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){sizeof(code)});
    if (code)
        return try_ipv4(channel) ? 0 : give_up(channel, "", strerror(code));
    if (getpeername(channel->fd, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)}) < 0)
        return EPOLLOUT;
    return channel->visit->is_through_proxy ? ask_proxy(channel) : speak(channel);
}

void hurry_server(struct channel *channel)
{
    if (channel->step == await_connection &&
        gateway.now_ns + OPENING_NS > channel->deadline_ns + IPV6_PATIENCE_NS && try_ipv4(channel))
        channel_wake(channel);
}

static bool has_room(const struct visit *visit, const struct channel *channel)
{
    if (channel->is_ending)
        return false;
    if (channel->step)
        return TAILQ_EMPTY(&channel->legs) || (visit->speaks_http2 && !visit->has_http1_server);
    return channel->protocol->has_room && channel->protocol->has_room(channel);
}

void find_server(struct visit *visit, struct leg *leg)
{
    list_foreach(channel, &visit->servers) {
        if (has_room(visit, channel)) {
            leg_join(leg, channel);
            return;
        }
    }

    struct channel *channel = channel_new(visit, -EBADF, true, dial);
    TAILQ_INSERT_TAIL(&visit->servers, channel, link);
    leg_join(leg, channel);
}
