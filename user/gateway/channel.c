// SPDX-License-Identifier: Apache-2.0
#include "gateway/channel.h"

#include "gateway/gateway.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#define READS_PER_TURN 4

static TAILQ_HEAD(, channel) awake = TAILQ_HEAD_INITIALIZER(awake);

void channel_wake(struct channel *channel)
{
    if (!EXCHANGE(channel->is_awake, true))
        TAILQ_INSERT_TAIL(&awake, channel, awake_link);
}

void channel_take_events(struct channel *channel, u32 events)
{
    channel->may_read |= events & ~EPOLLOUT;
    channel_wake(channel);
}

void channel_replace_fd(struct channel *channel, int fd)
{
    channel->events = 0;
    close_fd(&channel->fd);
    channel->fd = fd;
    (void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){true}, sizeof(int));
}

struct channel *channel_new(struct visit *visit, int fd, bool is_to_server, channel_step *step)
{
    struct channel *channel = new_zeroed(struct channel);

    *channel = (struct channel){.visit = visit,
                                .is_to_server = is_to_server,
                                .fd = -EBADF,
                                .step = step,
                                .deadline_ns = gateway.now_ns + OPENING_NS};
    TAILQ_INIT(&channel->legs);
    channel_replace_fd(channel, fd);
    channel_wake(channel);
    return channel;
}

void channel_use(struct channel *channel, const struct protocol *protocol)
{
    if (channel->protocol && channel->protocol->stop)
        channel->protocol->stop(channel);
    channel->state = NULL;
    channel->step = NULL;
    channel->protocol = protocol;
    if (protocol && protocol->start)
        protocol->start(channel);
    list_foreach(leg, &channel->legs)
        exchange_wake(leg->exchange);
    channel->may_read |= channel->tls && SSL_has_pending(channel->tls);
    channel_wake(channel);
}

static void unlist(struct leg *leg)
{
    struct channel *channel = TAKE_PTR(leg->channel);

    TAILQ_REMOVE(&channel->legs, leg, link);
    channel->served++;
    if (TAILQ_EMPTY(&channel->legs) && !channel->step && !channel->is_ending)
        channel->deadline_ns =
            gateway.now_ns + (channel->is_to_server ? SPARE_SERVER_NS : gateway.idle_ns);
    channel_wake(channel);
}

void leg_join(struct leg *leg, struct channel *channel)
{
    leg->channel = channel;
    leg->was_late = channel->served && !channel->step;
    TAILQ_INSERT_TAIL(&channel->legs, leg, link);
    if (!channel->step)
        channel->deadline_ns = 0;
}

void leg_leave(struct leg *leg)
{
    const struct channel *channel = leg->channel;

    if (channel && !channel->step && channel->protocol->leave)
        channel->protocol->leave(leg);
    if (leg->channel)
        unlist(leg);
}

void leg_cut(struct leg *leg, const char *problem)
{
    leg->was_cut = true;
    if (problem && !leg->problem)
        leg->problem = strdup(problem);
    unlist(leg);
    exchange_wake(leg->exchange);
}

void leg_heed(struct leg *leg)
{
    if (!leg->channel || leg->channel->step)
        return;
    if (leg->channel->protocol->heed)
        leg->channel->protocol->heed(leg);
    if (leg->channel)
        channel_wake(leg->channel);
}

void channel_close(struct channel *channel, const char *problem)
{
    channel->is_closed = channel->is_ending = true;
    list_foreach(leg, &channel->legs)
        leg_cut(leg, problem);
    channel_wake(channel);
}

void channel_end(struct channel *channel)
{
    channel->is_ending = channel->is_shutting = true;
    channel->deadline_ns = gateway.now_ns + gateway.idle_ns;
    list_foreach(leg, &channel->legs)
        leg_cut(leg, NULL);
    channel_wake(channel);
}

static ssize_t tls_result(const struct channel *channel, int result)
{
    const int code = result > 0 ? SSL_ERROR_NONE : SSL_get_error(channel->tls, result);

    if (code == SSL_ERROR_NONE || code == SSL_ERROR_ZERO_RETURN)
        return result > 0 ? result : 0;
    if (code == SSL_ERROR_WANT_READ || code == SSL_ERROR_WANT_WRITE)
        return -EAGAIN;
    ERR_clear_error();
    return code == SSL_ERROR_SYSCALL ? -ECONNRESET : -EPROTO;
}

u32 shake_hands(struct channel *channel, const char **ret_problem)
{
    const int result = SSL_do_handshake(channel->tls), code = SSL_get_error(channel->tls, result);
    const long verified = SSL_get_verify_result(channel->tls);

    if (code == SSL_ERROR_WANT_READ || code == SSL_ERROR_WANT_WRITE)
        return code == SSL_ERROR_WANT_READ ? EPOLLIN : EPOLLOUT;
    if (result != 1)
        *ret_problem = verified != X509_V_OK ? X509_verify_cert_error_string(verified) : ERR_reason_error_string(ERR_peek_error()) ?: "the connection was closed";
    ERR_clear_error();
    channel->deadline_ns = TAILQ_EMPTY(&channel->legs) ? gateway.now_ns + gateway.idle_ns : 0;
    return 0;
}

bool has_negotiated(const struct channel *channel, const char *protocol)
{
    const u8 *name = NULL;
    unsigned size = 0;

    SSL_get0_alpn_selected(channel->tls, &name, &size);
    return size == strlen(protocol) && memcmp(name, protocol, size) == 0;
}

/* The loop says when there is more, which saves the read that would find nothing. */
static ssize_t receive(struct channel *channel, char *bytes, size_t room)
{
    const ssize_t size = channel->tls && !channel->is_shut
                             ? tls_result(channel, SSL_read(channel->tls, bytes, (int)room))
                             : or_errno(read(channel->fd, bytes, room));

    channel->may_read = size > 0 && channel->tls && SSL_has_pending(channel->tls);
    return size;
}

static bool wants_input(const struct channel *channel)
{
    if (channel->is_closed || channel->step)
        return false;
    return channel->is_ending ? channel->is_shut : channel->protocol->wants_input(channel);
}

static void take_end(struct channel *channel)
{
    channel->has_eof = true;
    if (!channel->is_ending && channel->protocol->take_end)
        channel->protocol->take_end(channel);
    else
        channel_close(channel, "it closed the connection");
}

static size_t take(struct channel *channel, const char *bytes, size_t size)
{
    return channel->is_ending ? size : channel->protocol->take(channel, bytes, size);
}

static void take_input(struct channel *channel)
{
    static char bytes[BACKLOG_BYTES];

    for (int reads = 0; wants_input(channel) && !channel->has_eof;) {
        if (queue_size(&channel->input)) {
            queue_take(&channel->input,
                       take(channel, queue_front(&channel->input), queue_size(&channel->input)));
            continue;
        }
        if (!channel->may_read || ++reads > READS_PER_TURN)
            return;

        const ssize_t size = receive(channel, bytes, sizeof(bytes));
        const size_t taken = size > 0 ? take(channel, bytes, size) : 0;
        if (size > 0)
            queue_put(&channel->input, bytes + taken, size - taken);
        else if (size == 0)
            take_end(channel);
        else if (size != -EAGAIN)
            channel_close(channel, size == -EPROTO ? "TLS failed" : strerror((int)-size));
    }
}

/* A server that has stopped reading may have answered first. */
static void fail_to_send(struct channel *channel, int code)
{
    queue_done(&channel->output);
    channel->may_read = true;
    if (!channel->is_to_server || channel->has_eof || channel->is_ending)
        channel_close(channel, strerror(-code));
}

static void shut(struct channel *channel)
{
    if (channel->tls && channel->is_ending && SSL_shutdown(channel->tls) < 0)
        ERR_clear_error();
    (void)shutdown(channel->fd, SHUT_WR);
    channel->is_shutting = false;
    channel->is_shut = channel->is_ending;
    if (channel->is_ending)
        channel->deadline_ns = gateway.now_ns + LINGER_NS;
    if (channel->is_ending && (channel->has_eof || channel->is_to_server))
        channel_close(channel, NULL);
}

static void send_output(struct channel *channel)
{
    struct queue *output = &channel->output;

    while (!channel->is_closed) {
        if (!channel->is_ending && !channel->step && channel->protocol->give)
            channel->protocol->give(channel);
        if (output->bytes.failed)
            out_of_memory();
        if (!queue_size(output))
            break;

        const ssize_t size =
            channel->tls ? tls_result(channel, SSL_write(channel->tls, queue_front(output),
                                                         (int)queue_size(output)))
                         : or_errno(write(channel->fd, queue_front(output), queue_size(output)));
        if (size == -EAGAIN)
            return;
        if (size > 0)
            queue_take(output, size);
        else
            fail_to_send(channel, size ? (int)size : -EPIPE);
    }
    if (channel->is_shutting && !channel->is_closed)
        shut(channel);
}

/* With no events it must be off, since a hang-up is reported all the same. */
static void watch(struct channel *channel, u32 events)
{
    const u32 before = EXCHANGE(channel->events, events);
    const int change = !events ? EPOLL_CTL_DEL : before ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;

    if (events != before && epoll_ctl(gateway.poller, change, channel->fd,
                                      &(struct epoll_event){events, {channel}}) < 0)
        channel_close(channel, strerror(errno));
}

static void channel_free(struct channel *channel)
{
    visit_loses(channel->visit, channel);
    if (channel->protocol && channel->protocol->stop)
        channel->protocol->stop(channel);
    SSL_free(channel->tls);
    close_fd(&channel->fd);
    queue_done(&channel->input);
    queue_done(&channel->output);
    free(channel);
}

static void take_turn(struct channel *channel)
{
    u32 events = 0;

    if (channel->step)
        send_output(channel);
    while (channel->step && !channel->is_closed && !events)
        events = channel->step(channel);
    take_input(channel);
    send_output(channel);
    if (channel->is_closed)
        return;

    const bool reads = wants_input(channel) && !channel->has_eof;
    watch(channel, events | (reads ? EPOLLIN : 0) | (queue_size(&channel->output) ? EPOLLOUT : 0));
    if (reads && (channel->may_read || queue_size(&channel->input)))
        channel_wake(channel);
}

bool channels_run(void)
{
    size_t count = 0;
    struct channel *channel;

    TAILQ_FOREACH(channel, &awake, awake_link)
    count++;
    for (size_t i = 0; i < count && (channel = TAILQ_FIRST(&awake)); i++) {
        TAILQ_REMOVE(&awake, channel, awake_link);
        channel->is_awake = false;
        if (channel->is_closed)
            channel_free(channel);
        else
            take_turn(channel);
    }
    return count;
}
