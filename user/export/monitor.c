// SPDX-License-Identifier: Apache-2.0
#include "export/monitor.h"

#include "base/error.h"
#include "base/json.h"
#include "base/privilege.h"
#include "base/proc.h"
#include "base/text.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <poll.h>
#include <signal.h>
#include <sodium.h>
#include <sys/resource.h>

#define LISTENER_FD 3
#define DAEMON_FD 4
#define PATIENCE_MS 3000
#define READ_BYTES 65536
#define MAX_CONNECTIONS 1024
#define MAX_HEADER_BYTES 8192
#define CLIENT_TIMEOUT_S 10
#define HTTP_UNAUTHORIZED 401

/* NULL if it does not answer in time. That answer then serves the next request. */
static json_t *ask_daemon(void)
{
    static struct buf line;
    static bool asked;

    if (!TAKE(asked, true) && write(DAEMON_FD, "\n", 1) != 1)
        exit(EXIT_UNABLE);
    while (!line.size || line.data[line.size - 1] != '\n') {
        char *room = buf_reserve(&line, READ_BYTES);

        if (poll(&(struct pollfd){DAEMON_FD, POLLIN, 0}, 1, PATIENCE_MS) <= 0)
            return NULL;

        const ssize_t size = room ? read(DAEMON_FD, room, READ_BYTES) : 0;
        if (size <= 0)
            exit(EXIT_UNABLE);
        line.size += size;
    }
    asked = false;
    return json_loadb(line.data, TAKE(line.size, 0), 0, NULL);
}

static void respond(struct evhttp_request *request, int status, const char *text)
{
    (void)evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
                            "text/plain; version=0.0.4; charset=utf-8");
    (void)evbuffer_add_printf(evhttp_request_get_output_buffer(request), "%s%s", text,
                              ends_with(text, "\n") ? "" : "\n");
    evhttp_send_reply(request, status, NULL, NULL);
}

static bool is_let_in(struct evhttp_request *request, const json_t *terms)
{
    const char *token = json_optional(terms, "token");
    const char *header =
        evhttp_find_header(evhttp_request_get_input_headers(request), "Authorization");
    const char *given = after_prefix(header ?: "", "Bearer ");

    return json_flag(terms, "open") || (token && given && strlen(given) == strlen(token) &&
                                        sodium_memcmp(given, token, strlen(token)) == 0);
}

static void serve(struct evhttp_request *request, void *terms)
{
    const bool is_trusted = is_let_in(request, terms);
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request)) ?: "";

    if (find_word(path, (const char *[]){"/metrics", "/healthz", "/readyz", "/livez", NULL}) < 0) {
        respond(request, HTTP_NOTFOUND, "agbpf serves /metrics, /healthz, /readyz and /livez");
        return;
    }
    if (!is_trusted && streq(path, "/metrics")) {
        (void)evhttp_add_header(evhttp_request_get_output_headers(request), "WWW-Authenticate",
                                "Bearer");
        respond(request, HTTP_UNAUTHORIZED,
                "this needs the token that metrics.tokenFile names in agbpf.yaml");
        return;
    }

    json_auto_t *state = ask_daemon();
    const char *problem = json_optional(state, "problem");
    if (!state)
        respond(request, HTTP_SERVUNAVAIL, "the daemon does not answer");
    else if (streq(path, "/metrics"))
        respond(request, HTTP_OK, json_text(state, "metrics"));
    else if (!problem || streq(path, "/livez") ||
             (streq(path, "/readyz") && json_flag(state, "enforcing")))
        respond(request, HTTP_OK, "ok");
    else
        respond(request, HTTP_SERVUNAVAIL, is_trusted ? problem : "see agbpf status");
}

static void discard_warning(int severity, const char *message)
{
}

int run_monitor_helper(void)
{
    const pid_t parent = getppid();

    (void)signal(SIGPIPE, SIG_IGN);
    (void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){MAX_CONNECTIONS, MAX_CONNECTIONS});
    if (give_up_root(NOBODY, NOBODY) < 0 || die_with_parent(parent) < 0)
        return EXIT_UNABLE;
    /* Our stderr is memory, which a stranger could otherwise fill. */
    event_set_log_callback(discard_warning);

    json_auto_t *terms = json_loadfd(STDIN_FILENO, 0, NULL);
    struct event_base *loop = event_base_new();
    struct evhttp *server = loop ? evhttp_new(loop) : NULL;
    if (!server || evhttp_accept_socket(server, LISTENER_FD) < 0)
        return EXIT_UNABLE;
    evhttp_set_allowed_methods(server, EVHTTP_REQ_GET);
    evhttp_set_max_headers_size(server, MAX_HEADER_BYTES);
    evhttp_set_max_body_size(server, 0);
    evhttp_set_timeout(server, CLIENT_TIMEOUT_S);
    evhttp_set_gencb(server, serve, terms);
    (void)event_base_dispatch(loop);
    return EXIT_UNABLE;
}
