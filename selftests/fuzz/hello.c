// SPDX-License-Identifier: Apache-2.0
/* Whatever OpenSSL's server takes for a ClientHello, we stop at, and with the same name. Skipping
 * changes nothing. */
#include "names.h"

#include <agbpf/hello.h>

#include <openssl/err.h>
#include <openssl/ssl.h>

static SSL_CTX *server;

struct result {
    u32 parsed;
    size_t at;
    struct stream stream;
};

static int on_hello(SSL *connection, int *alert, void *unused)
{
    const struct result *ours = SSL_get_app_data(connection);
    const u8 *names;
    size_t size;

    /* It refuses these only afterwards. */
    if (SSL_client_hello_isv2(connection) &&
        SSL_client_hello_get0_legacy_version(connection) < SSL3_VERSION)
        return SSL_CLIENT_HELLO_ERROR;
    REQUIRE(ours->parsed != PARSED_END && ours->parsed != PARSED_MORE);
    if (ours->parsed == PARSED_MALFORMED)
        return SSL_CLIENT_HELLO_ERROR;
    if (SSL_client_hello_get0_ext(connection, TLS_SERVER_NAME, &names, &size))
        REQUIRE(ours->parsed == PARSED_NAME &&
                is_name(&ours->stream.name, (const char *)names + 5, size - 5));
    else
        REQUIRE(ours->parsed == PARSED_NAMELESS);
    return SSL_CLIENT_HELLO_ERROR;
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    const struct message hello = hello_message("Api.example.com", 4, true);

    server = SSL_CTX_new(TLS_server_method());
    SSL_CTX_set_client_hello_cb(server, on_hello, NULL);
    seed(joined(hello_for("a.test"), hello_for(NULL)));
    seed(joined(in_records((struct message){2, {1, 90}}, 21, 2),
                in_records(hello, TLS_HANDSHAKE, 7)));
    seed((struct message){30, {0x80, 28, 1, 3, 3, 0, 3, 0, 0, 0, 16, 0, 0, 0x2f}});
    return 0;
}

/* Up to the next result. */
static void parse(struct result *result, const u8 *data, size_t size, bool skips)
{
    for (result->parsed = PARSED_MORE; result->at < size && result->parsed == PARSED_MORE;) {
        result->parsed = hello_step(&result->stream, data[result->at++]);
        if (skips && result->parsed == PARSED_MORE)
            result->at += hello_skip(&result->stream, size - result->at);
    }
}

static void compare_with_openssl(struct result *ours, const u8 *data, size_t size)
{
    SSL *connection = SSL_new(server);

    SSL_set_app_data(connection, ours);
    SSL_set_bio(connection, BIO_new_mem_buf(data, (int)size), BIO_new(BIO_s_null()));
    (void)SSL_accept(connection);
    SSL_free(connection);
    ERR_clear_error();
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    struct result slow = {.stream.kind = STREAM_TLS}, quick = slow;

    for (bool first = true; first || slow.parsed == PARSED_NAME; first = false) {
        parse(&slow, data, size, false);
        parse(&quick, data, size, true);
        REQUIRE(slow.parsed == quick.parsed && slow.at == quick.at);
        if (first && size)
            compare_with_openssl(&slow, data, size);
    }
    return 0;
}
