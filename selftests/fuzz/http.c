// SPDX-License-Identifier: Apache-2.0
/* What a client sends to the gateway, in either version of HTTP, and after two bytes of 0xff what
 * its server answers. A server that reads by the letter of RFC 9112 gets only allowed requests. */
#include "fuzz.h"

#include "base/file.h"
#include "base/text.h"
#include "gateway/exchange.h"
#include "gateway/gateway.h"
#include "gateway/vault.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <signal.h>

#define MOST_SERVED 8

static int listener;
static struct sockaddr_in address = {.sin_family = AF_INET};

static json_t *ask(struct backend *backend, json_t *request)
{
    json_auto_t *owned = request;

    if (streq(json_text(owned, "do"), "origin"))
        return json_pack("{ss si}", "address", "127.0.0.1", "port", ntohs(address.sin_port));
    return json_pack("{s[] sb ss}", "changed", "recorded", true, "outcome",
                     streq(json_text(owned, "op"), "http") ? "deny" : "allow");
}

static json_t *attend(struct backend *backend, bool is_readable, u64 *due_ns)
{
    return NULL;
}

static void seed_request(const char *host, const char *first, const char *rest)
{
    auto_buf struct buf text = {};

    buf_printf(&text, "%s HTTP/1.1\r\nHost: %s.test:%u\r\n%s", first, host, ntohs(address.sin_port),
               rest);
    seed_bytes(text.data, text.size);
}

static void seed_all(void)
{
#define OK "\xff\xffHTTP/1.1 200 OK\r\n"
    auto_buf struct buf frames = {};
    static const char head[] =
        "PRI * "
        "HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0\0\0\x17\1\5\0\0\0\1\x82\x86\4\5/open\1\x0c";

    seed_request("a", "POST /open/%2e%2e;a/..?_method=PUT",
                 "Content-Length: 2\r\nExpect: 100-continue\r\n\r\nab" OK
                 "Content-Length: 1\r\n\r\na");
    seed_request("a", "PUT /open",
                 "Transfer-Encoding: chunked\r\n\r\n1;a=b\r\na\r\n0\r\nA: b\r\n\r\nGET /shut "
                 "HTTP/1.1\r\n\r\n" OK "\r\na");
    seed_request("key", "GET /open",
                 "Authorization: Basic YTpi\r\nAccept-Encoding: gzip\r\n\r\n" OK
                 "Transfer-Encoding: chunked\r\n\r\n8\r\nsk-01234\r\n5\r\n56789\r\n0\r\n\r\n");
    seed_request("key", "GET /open",
                 "\r\n" OK "Content-Encoding: zstd\r\n\r\n\x28\xb5\x2f\xfd\x20\1\x09");
    seed_request(
        "mcp", "POST /open",
        "Content-Length: 46\r\n\r\n{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"tools/list\"}" OK
        "Content-Type: text/event-stream\r\n\r\nid: 1\ndata: "
        "{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{\"tools\":[]}}\n\n");
    buf_put(&frames, head, sizeof(head) - 1);
    buf_printf(&frames, "a.test:%05u", ntohs(address.sin_port));
    seed_bytes(frames.data, frames.size);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    REQUIRE(bind(listener, (struct sockaddr *)&address, sizeof(address)) == 0 &&
            listen(listener, SOMAXCONN) == 0 &&
            getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof(address)}) == 0);

    const u32 port = ntohs(address.sin_port);
    json_auto_t *text = json_sprintf(
        "{apiVersion: agbpf.dev/v1, kind: ToolPolicy, spec: {defaults: {http: deny}, servers: {s: "
        "{url: 'http://mcp.test:%u/open'}},"
        "credentials: [{name: k, from: {env: K}, hosts: ['key.test:%u']}], rules: [{name: t, "
        "action: allow, tool: '*'},"
        "{name: a, action: allow, http: ['http://*.test:%u/open', 'http://127.0.0.1:%u/open']}]}}",
        port, port, port, port);
    json_auto_t *update = json_pack("{s[O]}", "policies", text);

    (void)signal(SIGPIPE, SIG_IGN);
    gateway.daemon = (struct daemon_backend){
        {ask, attend, -EBADF, false}, .wire = {.in = -EBADF, .out = open("/dev/null", O_WRONLY)}};
    REQUIRE(open_loops() == 0 && take_policies(update));
    json_decref(vault_open(text, -EBADF));
    scrub_add("sk-0123456789", "sk-xxxxxxxxxx");
    seed_all();
    return 0;
}

static void settle(void)
{
    while (gateway_turn(false) > 0) {
    }
}

/* Returns the size of the request at AT, which is all that is left if that was cut short. */
static size_t request_size(const char *at, size_t size)
{
    const char *end = memmem(at, size, "\r\n\r\n", 4);
    auto_free char *head = end ? strndup(at, end + 2 - at) : NULL;
    size_t used = end ? end + 4 - at : size;

    REQUIRE(!head || after_prefix(head + strcspn(head, " "), " /"));
    REQUIRE(!head || !after_prefix(head + strcspn(head, " "), " /shut"));
    if (!head || strcasestr(head, "\r\nupgrade:"))
        return size;

    const char *length = strcasestr(head, "\r\ncontent-length:");
    if (!strcasestr(head, "\r\ntransfer-encoding:"))
        return used + (length ? strtoull(length + strlen("\r\ncontent-length:"), NULL, 10) : 0);
    REQUIRE(!length);
    for (size_t piece; used < size && (piece = strtoull(at + used, NULL, 16));)
        used += strcspn(at + used, "\n") + 1 + piece + 2;
    end = used < size ? memmem(at + used, size - used, "\r\n\r\n", 4) : NULL;
    return end ? end + 4 - at : size;
}

static void serve(int server, const u8 *answer, size_t size)
{
    auto_buf struct buf got = {};

    (void)setsockopt(server, SOL_SOCKET, SO_LINGER, &(struct linger){true, 0},
                     sizeof(struct linger));
    (void)send(server, answer, size / 2, 0);
    settle();
    (void)send(server, answer + size / 2, size - size / 2, 0);
    settle();
    (void)read_fd(server, 1 << 20, &got);
    for (size_t at = 0; at < got.size && !after_prefix(buf_text(&got), "PRI ");)
        at += request_size(buf_text(&got) + at, got.size - at);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    const u8 *split = memmem(data, size, "\xff\xff", 2) ?: data + size,
             *answer = split < data + size ? split + 2 : split;
    int ends[2];

    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    visit_begin(ends[1], "127.0.0.1", 1);
    (void)send(ends[0], data, split - data, 0);
    for (int i = 0;; i++) {
        settle();
        if (i == MOST_SERVED)
            close_fd(&ends[0]);

        auto_close int server = accept4(listener, NULL, NULL, SOCK_NONBLOCK);
        if (server >= 0)
            serve(server, answer, data + size - answer);
        else if (i > MOST_SERVED)
            return 0;
        else
            i = i < MOST_SERVED ? MOST_SERVED - 1 : i;
    }
}
