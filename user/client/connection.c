// SPDX-License-Identifier: Apache-2.0
#include "client/connection.h"

#include "base/places.h"
#include "base/pulse.h"
#include "base/text.h"

#include <poll.h>
#include <stdint.h>
#include <sys/socket.h>

#define LONG_PATIENCE_S 30

static struct {
    bool is_used;
    int folder;
    const char *problem;
} vm;

void use_vm_at(int folder)
{
    vm.is_used = true;
    vm.folder = folder;
}

void use_no_vm(const char *problem)
{
    use_vm_at(-EBADF);
    vm.problem = problem;
}

void stop_using_vm(void)
{
    vm.is_used = false;
}

bool uses_vm(void)
{
    return vm.is_used;
}

void connection_done(struct connection *connection)
{
    close_fd(&connection->fd);
    lines_done(&connection->input);
}

static int patience_s(const struct connection *connection)
{
    return connection->is_hasty ? SHORT_PATIENCE_S : LONG_PATIENCE_S;
}

static int give_up(struct connection *connection, struct error *error)
{
    connection_done(connection); /* or its reply would be taken for the next one's */
    return fail(error, -ETIMEDOUT,
                "the daemon has not answered for %d s; what it enforces stays in force",
                patience_s(connection));
}

int connect_to(struct connection *connection, const char *socket_name, struct error *error)
{
    auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    /* connect() waits once a daemon that hangs has a full queue. */
    const struct timeval limit = {.tv_sec = patience_s(connection)};
    struct sockaddr_un address = socket_address_at(vm.folder, socket_name);
    int r = fd < 0       ? negative_errno()
            : vm.is_used ? 0
                         : daemon_socket_address(socket_name, &address);

    if (r == 0)
        r = or_errno(setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)))
                ?: or_errno(TEMP_FAILURE_RETRY(
                       connect(fd, (struct sockaddr *)&address, sizeof(address))));
    if (r < 0 && vm.is_used)
        return fail(error, vm.problem ? -EINVAL : -ECONNREFUSED, "%s",
                    vm.problem ?: "no VM is running");
    if (r == -EAGAIN)
        return give_up(connection, error);
    /* An agent may not open the pulse. */
    if ((r == -ENOENT || r == -ECONNREFUSED) && streq(socket_name, CONTROL_SOCKET) && pulse_owner())
        return fail(error, -ECONNREFUSED,
                    "the daemon is starting or stopping; try again in a moment");
    if (r == -ENOENT || r == -ECONNREFUSED)
        return fail(error, -ECONNREFUSED,
                    "no daemon is running; root starts one with \"agbpf daemon\", \"agbpf run\" or "
                    "\"agbpf attach\"");
    if (r == -EPERM)
        return fail(error, r,
                    "a process inside an agent cannot control agbpf; \"agbpf why\" works there");
    if (r < 0)
        return fail(error, r, "cannot reach the daemon at %s/%s: %m", place(PLACE_RUN),
                    socket_name);
    connection_done(connection);
    connection->fd = TAKE_FD(fd);
    return 0;
}

/* For as long as the daemon shows signs of life, since a large policy takes time. A VM's host
 * watches over its guest. */
static int await_daemon(struct connection *connection, short events, struct error *error)
{
    struct pollfd source = {connection->fd, events, 0};
    u64 last = pulse_reading();

    for (int silent_s = 0;
         source.fd >= 0 && TEMP_FAILURE_RETRY(poll(&source, 1, vm.is_used ? -1 : 1000)) == 0;) {
        const u64 reading = pulse_reading();

        silent_s = reading && EXCHANGE(last, reading) == reading ? silent_s + 1 : 0;
        if (silent_s == patience_s(connection))
            return give_up(connection, error);
        if (silent_s == SHORT_PATIENCE_S)
            say("the daemon does not answer; waiting up to %d s more",
                patience_s(connection) - silent_s);
    }
    return 0;
}

/* See daemon/control/request.h. In a resolved policy a newline is only white space. */
static void put_request(struct buf *out, json_t *request)
{
    json_auto_t *policy = json_incref(json_object_get(request, "policy")),
                *provenance = json_incref(json_object_get(request, "provenance")) ?: json_object();

    (void)json_object_del(request, "provenance");
    if (json_object_del(request, "policy") == 0)
        set_member(request, "has_policy", json_true());
    if (json_object_size(json_object_get(provenance, "packages")))
        set_member(request, "has_packages", json_true());
    put_json_line(out, request);
    if (!policy)
        return;
    for (const char *at = json_string_value(policy); *at; at++)
        buf_putc(out, *at == '\n' ? ' ' : *at);
    buf_putc(out, '\n');
    put_json_line(out, provenance);
}

int send_request(struct connection *connection, json_t *request, struct error *error)
{
    json_auto_t *owned = request;
    auto_buf struct buf line = {};

    put_request(&line, owned);
    if (line.failed)
        return fail(error, -EINVAL, "a name or path is not valid UTF-8");
    connection->awaits_reply = true;
    /* If the daemon has hung up, it has said why, and receiving will find that. */
    for (size_t done = 0; done < line.size;) {
        const ssize_t size =
            send(connection->fd, line.data + done, line.size - done, MSG_NOSIGNAL | MSG_DONTWAIT);

        if (size < 0 && errno != EAGAIN)
            break;
        if (size < 0 && await_daemon(connection, POLLOUT, error) < 0)
            return -ETIMEDOUT;
        done += size > 0 ? size : 0;
    }
    return 0;
}

bool has_line(const struct connection *connection)
{
    return lines_has_next(&connection->input);
}

int receive_line(struct connection *connection, struct line *ret, struct error *error)
{
    char *text = NULL;
    ssize_t size;

    while ((size = lines_next(&connection->input, SIZE_MAX, &text)) < 0) {
        if (connection->awaits_reply && await_daemon(connection, POLLIN, error) < 0)
            return -ETIMEDOUT;
        size = lines_read(&connection->input, connection->fd);
        if (size <= 0 && size != -EINTR)
            return fail(error, -ECONNRESET, "%s",
                        vm.is_used ? "the VM has ended"
                                   : "the daemon has gone; what it enforces stays in force");
    }
    *ret = (struct line){.text = text, .size = size};
    return 0;
}

int receive_message(struct connection *connection, json_t **ret, struct error *error)
{
    struct line line;
    const int r = receive_line(connection, &line, error);
    json_auto_t *message = r < 0 ? NULL : json_loadb(line.text, line.size, 0, NULL);

    if (!message)
        return r < 0 ? r : fail(error, -EPROTO, "the daemon's reply is not JSON");
    if (json_object_get(message, "error"))
        return fail(error, json_count(message, "status") == EXIT_USAGE ? -EINVAL : -EIO, "%s",
                    json_text(message, "error"));
    if (ret)
        *ret = TAKE_PTR(message);
    return 0;
}

int ask_daemon(struct connection *connection, json_t *request, json_t **ret, struct error *error)
{
    const int r =
        send_request(connection, request, error) ?: receive_message(connection, ret, error);

    connection->awaits_reply = false;
    return r;
}

int call_daemon(json_t *request, json_t **ret, struct error *error)
{
    auto_connection struct connection connection = NO_CONNECTION;
    json_auto_t *owned = request;

    return connect_to(&connection, CONTROL_SOCKET, error)
               ?: ask_daemon(&connection, TAKE_PTR(owned), ret, error);
}

int send_answer(struct connection *connection, u64 id, bool allow, const char *duration,
                const char *reason, struct error *error)
{
    return ask_daemon(connection,
                      json_pack("{ss sI sb so so*}", "do", "answer", "id", (json_int_t)id, "allow",
                                allow, "for", json_lossless(duration), "comment",
                                reason && *reason ? json_lossless(reason) : NULL),
                      NULL, error);
}
