// SPDX-License-Identifier: Apache-2.0
#include "gateway/visit.h"

#include "base/text.h"
#include "gateway/authority.h"
#include "gateway/exchange.h"
#include "gateway/gateway.h"
#include "gateway/job.h"

#include <agbpf/hello.h>

#include <netdb.h>
#include <sys/epoll.h>

#define MAX_HELLO_BYTES 32768

static TAILQ_HEAD(, visit) visits = TAILQ_HEAD_INITIALIZER(visits);
static size_t visit_count;
static sd_event_source *listening;

const char *name_at_address(const struct visit *visit, const char *host)
{
    if (visit->is_to_proxy || is_loopback_host(visit->address.host) ||
        streq(host, visit->address.host))
        return host;
    return json_optional(json_object_get(json_object_get(visit->origin, "names"), host), "full");
}

void record_floor(const struct visit *visit, const char *target, const char *floor,
                  const char *message, bool is_quiet)
{
    json_decref(ask_daemon_for_caller(
        json_pack("{ss ss sI so ss so sb}", "do", "judge", "op", "http", "visit",
                  (json_int_t)visit->number, "target", json_lossless(target), "floor", floor,
                  "message", json_lossless(message), "quiet", is_quiet)));
}

/* What a client says of it is lost on the way to a model, or blames the server. */
static void note_distrust(const struct visit *visit)
{
    auto_buf struct buf target = {};

    buf_puts(&target, "CONNECT https://");
    put_site(&target, &visit->site, HTTPS_PORT);
    record_floor(visit, buf_text(&target), "trust",
                 "The program does not trust the gateway's certificate. Have it use the "
                 "authorities in $SSL_CERT_FILE, or list the host under \"gateway.unread\".",
                 false);
}

static u32 accept_tls(struct channel *channel)
{
    const char *problem = NULL;
    const u32 events = shake_hands(channel, &problem);

    if (problem && !gateway.front &&
        (strstr(problem, "unknown ca") || strstr(problem, "certificate") ||
         strstr(problem, "bad record mac")))
        note_distrust(channel->visit);
    if (problem)
        channel_close(channel, NULL);
    if (events || problem)
        return events;
    channel_use(channel, has_negotiated(channel, "h2") ? &http2 : &http1);
    channel->visit->speaks_http2 = channel->protocol == &http2;
    if (has_negotiated(channel, AUTHORITY_PROTOCOL)) {
        queue_put(&channel->output, gateway.bundle.data, gateway.bundle.size);
        channel_end(channel);
    }
    return 0;
}

static void start_tls(struct channel *channel, const char *host)
{
    if ((channel->tls = tls_for_client(channel->fd, host)))
        channel->step = accept_tls;
    else
        channel_close(channel, NULL);
}

/* Is it so of the address, by itself or under any of its names? */
static bool holds_for_address(const struct visit *visit,
                              bool (*holds)(const struct site *site, const char *address))
{
    struct site site = visit->address;

    json_foreach_member(name, entry, json_object_get(visit->origin, "names")) {
        (void)snprintf(site.host, sizeof(site.host), "%s", name);
        if (holds(&site, visit->address.host))
            return true;
    }
    return holds(&visit->address, NULL);
}

/* Other names share an address with a covered one, and the kernel has judged this one. But a server
 * takes a name that it does not know, or none, for its first site. */
static bool may_pass_unread(const struct visit *visit, bool is_named)
{
    const char *known = is_named ? name_at_address(visit, visit->site.host) : NULL;
    struct site site = visit->site;

    if (known)
        (void)snprintf(site.host, sizeof(site.host), "%s", known);
    return !visit->is_through_proxy && !any_layer_covers(&site, visit->address.host) &&
           (known || !holds_for_address(visit, any_layer_covers));
}

static void begin_tls(struct channel *channel, const struct host_name *name)
{
    struct visit *visit = channel->visit;
    char text[sizeof(name->text)];

    for (u32 i = 0; i < name->size; i++)
        text[i] = (char)host_byte(name, i);
    if (!visit->is_through_proxy) {
        visit->site = visit->address;
        if (name->size && parse_one_site(text, name->size, visit->address.port, &visit->site)) {
            channel_close(channel, NULL);
            return;
        }
    }
    visit->is_unread = may_pass_unread(visit, name->size);
    visit->is_secure = !visit->is_unread;
    if (visit->is_unread)
        exchange_begin_tunnel(channel);
    else
        start_tls(channel, visit->site.host);
}

/* Returns whether the bytes were enough to tell. */
static bool choose_way(struct channel *channel, const u8 *bytes, size_t size)
{
    struct stream hello = {.kind = STREAM_TLS};
    u32 parsed = PARSED_MORE;

    if (bytes[0] != TLS_HANDSHAKE) {
        if (size < strlen("PRI"))
            return false;
        channel->visit->speaks_http2 = memcmp(bytes, "PRI", strlen("PRI")) == 0;
        channel_use(channel, channel->visit->speaks_http2 ? &http2 : &http1);
        return true;
    }
    for (size_t i = 0; i < size && parsed == PARSED_MORE; i++)
        parsed = hello_step(&hello, bytes[i]);
    if (parsed == PARSED_NAME || parsed == PARSED_NAMELESS)
        begin_tls(channel, &hello.name);
    else if (parsed != PARSED_MORE)
        channel_close(channel, NULL);
    return parsed != PARSED_MORE;
}

/* The first bytes are only looked at, since they may have to be passed on as they are. */
static u32 greet(struct channel *channel)
{
    static u8 bytes[MAX_HELLO_BYTES];

    if (queue_size(&channel->output))
        return EPOLLOUT;

    const ssize_t size = recv(channel->fd, bytes, sizeof(bytes), MSG_PEEK);
    if (size < 0 && errno == EAGAIN)
        return EPOLLIN;
    if (size <= (ssize_t)channel->peeked && (size <= 0 || channel->may_read)) {
        channel_close(channel, NULL);
        return 0;
    }

    const bool is_chosen = choose_way(channel, bytes, size);
    if (!is_chosen || channel->peeked)
        (void)setsockopt(channel->fd, SOL_SOCKET, SO_RCVLOWAT,
                         &(int){is_chosen ? 1 : (int)size + 1}, sizeof(int));
    channel->peeked = is_chosen ? 0 : size;
    channel->may_read = is_chosen;
    return is_chosen ? 0 : EPOLLIN;
}

void greet_again(struct visit *visit)
{
    struct channel *channel = visit->client;

    list_foreach(server, &visit->servers)
        channel_close(server, NULL);
    if (queue_size(&channel->input))
        channel_close(channel, NULL);
    channel_use(channel, NULL);
    channel->step = greet;
    channel->deadline_ns = gateway.now_ns + OPENING_NS;
}

/* A gateway that stands alone has either TLS with its own certificate, or none. */
static u32 greet_caller(struct channel *channel)
{
    if (!json_optional(gateway.front, "certificate"))
        channel_use(channel, &http1);
    else
        start_tls(channel, NULL);
    return 0;
}

struct visit *visit_new(json_t *origin, const struct site *address)
{
    struct visit *visit = new_zeroed(struct visit);

    *visit = (struct visit){
        .origin = json_incref(origin), .number = json_count(origin, "visit"), .address = *address};
    TAILQ_INIT(&visit->servers);
    TAILQ_INSERT_TAIL(&visits, visit, link);
    visit_count++;
    return visit;
}

void visit_begin(int fd, const char *address, u16 port)
{
    struct backend *backend = &gateway.daemon.backend;
    json_auto_t *origin = backend->ask(
        backend, json_pack("{ss ss si}", "do", "origin", "address", address, "port", port));
    const char *host = json_text(origin, "address");
    auto_close int client = fd;
    struct site site;

    if (parse_one_site(host, strlen(host), json_count(origin, "port"), &site))
        return;

    struct visit *visit = visit_new(origin, &site);
    visit->is_to_proxy = !gateway.front && holds_for_address(visit, is_a_proxy);
    visit->client =
        channel_new(visit, TAKE_FD(client), false, gateway.front ? greet_caller : greet);
}

void visit_release(struct visit *visit)
{
    if (visit->client || visit->exchanges || !visit->origin)
        return;
    list_foreach(server, &visit->servers)
        channel_close(server, NULL);
    if (!TAILQ_EMPTY(&visit->servers))
        return;
    buf_printf(&gateway.daemon.wire.output, "{\"do\":\"left\",\"visit\":%llu}\n", visit->number);
    TAILQ_REMOVE(&visits, visit, link);
    visit_count--;
    json_decref(visit->origin);
    free(visit->proxy_authorization);
    free(visit);
}

void visit_loses(struct visit *visit, struct channel *channel)
{
    if (channel == visit->client)
        visit->client = NULL;
    else
        TAILQ_REMOVE(&visit->servers, channel, link);
    visit_release(visit);
}

static int on_connection(sd_event_source *source, int listener, uint32_t events, void *data)
{
    struct sockaddr_in6 peer = {}; /* or the shorter kind, whose port is in the same place */
    char address[INET6_ADDRSTRLEN];
    auto_close int fd = accept4(listener, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)},
                                SOCK_CLOEXEC | SOCK_NONBLOCK);

    /* With no descriptor to spare, the next tick tries again. */
    if (fd < 0 && errno != EAGAIN && errno != ECONNABORTED)
        return sd_event_source_set_enabled(source, SD_EVENT_OFF);
    if (fd >= 0 && visit_count < MAX_VISITS &&
        getnameinfo((struct sockaddr *)&peer, sizeof(peer), address, sizeof(address), NULL, 0,
                    NI_NUMERICHOST) == 0)
        visit_begin(TAKE_FD(fd), address, ntohs(peer.sin6_port));
    return 0;
}

int visits_listen(int listener)
{
    return sd_event_add_io(gateway.loop, &listening, listener, EPOLLIN, on_connection, NULL);
}

static void expire(struct channel *channel)
{
    if (channel->deadline_ns && channel->deadline_ns < gateway.now_ns)
        channel_close(channel, "it was over the limit of 30 s to connect");
}

void visits_tick(void)
{
    if (listening)
        (void)sd_event_source_set_enabled(listening, SD_EVENT_ON);
    list_foreach(visit, &visits) {
        if (visit->client)
            expire(visit->client);
        list_foreach(server, &visit->servers) {
            hurry_server(server);
            expire(server);
        }
    }
}
