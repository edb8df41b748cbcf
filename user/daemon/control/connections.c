// SPDX-License-Identifier: Apache-2.0
#include "daemon/control/connections.h"

#include "base/places.h"
#include "base/socket.h"
#include "base/text.h"
#include "daemon/control/agent_commands.h"
#include "daemon/control/commands.h"
#include "daemon/control/request.h"
#include "daemon/core/core.h"
#include "daemon/core/users.h"
#include "daemon/gateway/gateways.h"
#include "daemon/lifecycle/runs.h"
#include "daemon/mcp/sessions.h"

#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define MAX_PUBLIC_REQUEST_BYTES 64
#define MAX_CLIENTS_PER_USER 1024 /* root has no limit */
#define MAX_HELD_MIB_PER_USER 256 /* likewise */
#define MAX_PUBLIC_CLIENTS 64

static void expect_line(const struct user_request *request)
{
    struct client *client = request->client;

    if (request->is_public)
        client->line_limit = MAX_PUBLIC_REQUEST_BYTES;
    else if (request->lines_due || client->peer.uid == 0)
        client->line_limit = MAX_MESSAGE_BYTES;
    else
        client->line_limit = MAX_MEMBERS_REQUEST_BYTES;
}

/* What an agent sends is compared, and never parsed. */
static void take_public_line(struct user_request *request, const char *line)
{
    const char *name = after_prefix(line, MCP_REQUEST);

    request->ends_connection = true;
    request->serve = streq(line, WHY_REQUEST) ? command_why : command_not_public;
    if (streq(line, NEWS_REQUEST))
        request->serve = command_news;
    if (name && !name[strspn(name, AGENT_NAME_CHARACTERS)]) {
        request->json = json_pack("{ss}", "server", name);
        request->serve = command_mcp;
    }
}

static void take_line(struct user_request *request, const char *line)
{
    if (request->lines_due) {
        buf_puts(--request->lines_due ? &request->policy : &request->provenance, line);
        return;
    }
    request->json = json_loads(line, JSON_REJECT_DUPLICATES, NULL);
    request->lines_due = json_flag(request->json, "has_policy") ? 2 : 0;
    request->serve = command_by_name;
}

/* A client sends one request and waits for its reply. */
static void serve(struct client *client, const char *line)
{
    struct user_request *request = client->data;
    struct error error;

    if (request->step || request->has_session || (!line && request->is_public)) {
        client->closed = true;
    } else if (!line) {
        request->ends_connection = true;
        request_resume(request,
                       fail(&error, -EINVAL, "the request is over the limit of %zu KiB",
                            client->line_limit >> 10),
                       &error);
    } else {
        (request->is_public ? take_public_line : take_line)(request, line);
        expect_line(request);
        if (!request->lines_due)
            request_resume(request, 0, NULL);
    }
}

static void on_close(struct client *client)
{
    auto_free struct user_request *request = client->data;

    runs_forget_client(client);
    sessions_forget_client(client);
    gateways_forget_client(client);
    request_clear(request);
    for (size_t i = 0; i < COUNT_OF(request->stdio); i++)
        close_fd(&request->stdio[i]);
}

static struct user_request *request_on(const struct client *client)
{
    return client->role == &user_role && !client->closed ? client->data : NULL;
}

static void turn_away(struct client *client, int code, const struct error *error)
{
    client_send_error(client, code, error);
    client->leaving = true;
}

static size_t bytes_held_for(const struct client *client)
{
    const struct user_request *request = request_on(client);

    return request ? client->input.input.size + request->policy.size + request->provenance.size : 0;
}

/* A policy may be large, and a user may have many connections. */
static void on_read(struct client *client)
{
    struct error error;
    size_t held = 0;

    if (client->peer.uid == 0 || client->leaving ||
        bytes_held_for(client) <= MAX_MEMBERS_REQUEST_BYTES)
        return;
    list_foreach(other, &clients)
        held += other->peer.uid == client->peer.uid ? bytes_held_for(other) : 0;
    if (held > MAX_HELD_MIB_PER_USER << 20)
        turn_away(client,
                  fail(&error, -ENOBUFS,
                       "one user's unfinished requests are over the limit of %d MiB",
                       MAX_HELD_MIB_PER_USER),
                  &error);
}

const struct client_role user_role = {serve, on_close, on_read};

static void authorise(struct user_request *request, const struct user *user)
{
    struct client *client = request->client;
    const struct peer *peer = &client->peer;

    peer_authorise(&client->peer, client->fd, user, known_groups());
    client_pause(client, request->awaits_user = false);
    if (!request->is_public && !peer->runs && !peer->audits && !peer->approves)
        turn_away(client, -EPERM,
                  &(struct error){"this needs root or the group agbpf; " HOW_TO_JOIN});
}

void connections_on_user(uid_t uid, const struct user *user)
{
    list_foreach(client, &clients)
        if (request_on(client) && request_on(client)->awaits_user && client->peer.uid == uid)
            authorise(client->data, user);
}

/* Anyone can reach the public socket, so there the oldest connection gives way to the newest. */
static bool make_room(const struct user_request *request)
{
    const uid_t uid = request->client->peer.uid;
    struct client *oldest = NULL;
    size_t count = 0;

    list_foreach(client, &clients) {
        const struct user_request *other = request_on(client);

        if (other && !other->has_session && other->is_public == request->is_public &&
            (request->is_public || client->peer.uid == uid) && !count++)
            oldest = client;
    }
    if (request->is_public && count > MAX_PUBLIC_CLIENTS)
        oldest->closed = true;
    return request->is_public || uid == 0 || count <= MAX_CLIENTS_PER_USER;
}

static void admit(struct user_request *request)
{
    struct client *client = request->client;
    struct error error;

    if (!make_room(request)) {
        turn_away(client,
                  fail(&error, -EMFILE, "over the limit of %d connections for one user",
                       MAX_CLIENTS_PER_USER),
                  &error);
        return;
    }

    const struct user *user = user_find(client->peer.uid);
    if (user)
        authorise(request, user);
    else
        client_pause(client, request->awaits_user = true);
}

static int on_connection(sd_event_source *source, int listener, uint32_t events, void *is_public)
{
    struct user_request *request = malloc(sizeof(*request));
    struct client *client =
        request ? client_new(accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK),
                             &user_role, request)
                : NULL;

    if (!client) {
        free(request);
        return 0;
    }
    *request =
        (struct user_request){client, .stdio = {-EBADF, -EBADF, -EBADF}, .is_public = is_public};
    client->stdio = request->stdio;
    client->closed = peer_identify(&client->peer, client->fd) < 0;
    expect_line(request);
    if (!client->closed)
        admit(request);
    return 0;
}

/* Anyone may connect; what they may do is decided by who they are. */
static int listen_on(const char *name, u32 flag, struct error *error)
{
    auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_un address;
    int r = fd < 0 ? negative_errno() : daemon_socket_address(name, &address);

    if (r == 0)
        r = kernel_mark_socket(&core.kernel, fd, flag);
    if (r == 0 && ((unlink(address.sun_path) < 0 && errno != ENOENT) ||
                   bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
                   chmod(address.sun_path, 0666) < 0 || listen(fd, SOMAXCONN) < 0))
        r = negative_errno();
    if (r == 0)
        r = sd_event_add_io(core.loop, NULL, TAKE_FD(fd), EPOLLIN, on_connection,
                            flag == SOCKET_FOR_AGENTS ? (void *)name : NULL);
    return r < 0 ? fail(error, r, "cannot listen on %s/%s: %m", place(PLACE_RUN), name) : 0;
}

int connections_listen(struct error *error)
{
    const int r = listen_on(AGENT_SOCKET, SOCKET_FOR_AGENTS, error);

    return r < 0 ? r : listen_on(CONTROL_SOCKET, SOCKET_CONTROL, error);
}

void connections_stop_listening(void)
{
    struct sockaddr_un address;

    if (daemon_socket_address(CONTROL_SOCKET, &address) == 0)
        (void)unlink(address.sun_path);
    if (daemon_socket_address(AGENT_SOCKET, &address) == 0)
        (void)unlink(address.sun_path);
}
