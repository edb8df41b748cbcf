// SPDX-License-Identifier: Apache-2.0
#include "http/http.h"

#include <ctype.h>
#include <curl/curl.h>
#include <dlfcn.h>
#include <strings.h>

#define FUNCTIONS(X) \
    X(easy_init)     \
    X(easy_setopt)   \
    X(easy_perform)  \
    X(easy_getinfo) X(easy_strerror) X(easy_cleanup) X(slist_append) X(slist_free_all)

static struct {
#define X(name) __typeof__(curl_##name) *(name);
    FUNCTIONS(X)
#undef X
} curl;

static int load_curl(struct error *error)
{
    void *library = dlopen("libcurl.so.4", RTLD_NOW);
    bool whole = library;

#define X(name) whole = whole && (curl.name = dlsym(library, "curl_" #name));
    FUNCTIONS(X)
#undef X
    return whole ? 0 : fail(error, -ENOENT, "libcurl is not installed (libcurl4 on Debian)");
}

static void release_handle(CURL **handle)
{
    curl.easy_cleanup(*handle);
}

static void release_headers(struct curl_slist **headers)
{
    curl.slist_free_all(*headers);
}

#define CONNECT_TIMEOUT_S 10L

struct transfer {
    const struct request_to *request;
    struct response *response;
    CURL *handle;
    bool too_large;
};

static bool offer_body(struct transfer *transfer)
{
    struct response *response = transfer->response;

    (void)curl.easy_getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &response->status);
    return !transfer->request->take ||
           transfer->request->take(transfer->request->data, response->status, &response->body);
}

static size_t on_body(const char *bytes, size_t one, size_t size, void *data)
{
    struct transfer *transfer = data;
    struct buf *body = &transfer->response->body;

    if (!transfer->request->limit)
        return size;
    if ((transfer->too_large = body->size + size > transfer->request->limit))
        return 0;
    buf_put(body, bytes, size);
    return !body->failed && offer_body(transfer) ? size : 0;
}

static int on_progress(void *transfer, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
    return !offer_body(transfer);
}

static size_t on_header(const char *bytes, size_t one, size_t size, void *headers)
{
    buf_put(headers, bytes, size);
    return ((struct buf *)headers)->size < 1 << 20 ? size : 0;
}

#define SET(option, value) \
    (code = code ?: curl.easy_setopt(transfer->handle, CURLOPT_##option, value))

static CURLcode configure(struct transfer *transfer, const struct curl_slist *headers,
                          const struct curl_slist *route)
{
    const struct request_to *request = transfer->request;
    const char *authorities = request->authorities ?: "";
    struct curl_blob blob = {(void *)authorities, strlen(authorities), CURL_BLOB_COPY};
    CURLcode code = CURLE_OK;

    SET(URL, request->url);
    SET(PROTOCOLS_STR, "http,https");
    SET(USERAGENT, "agbpf/" AGBPF_VERSION);
    SET(HTTPHEADER, headers);
    SET(CONNECT_TO, route);
    SET(CUSTOMREQUEST, request->method);
    SET(TIMEOUT, request->timeout_s);
    SET(CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
    SET(TCP_KEEPALIVE, 1L);
    SET(WRITEFUNCTION, on_body);
    SET(WRITEDATA, transfer);
    SET(HEADERFUNCTION, on_header);
    SET(HEADERDATA, &transfer->response->headers);
    SET(XFERINFOFUNCTION, on_progress);
    SET(XFERINFODATA, transfer);
    SET(NOPROGRESS, (long)!request->take);
    if (request->body) {
        SET(POSTFIELDSIZE_LARGE, (curl_off_t)request->size);
        SET(POSTFIELDS, request->body);
    }
    if (request->authorities) {
        SET(CAPATH, NULL);
        SET(CAINFO_BLOB, &blob);
    }
    return code;
}

int http_send(const struct request_to *request, struct response *ret, struct error *error)
{
    const int r = curl.slist_free_all ? 0 : load_curl(error);

    if (r < 0)
        return r;

    CLEANUP(release_headers) struct curl_slist *headers = curl.slist_append(NULL, "Expect:");
    CLEANUP(release_handle) CURL *handle = curl.easy_init();
    struct transfer transfer = {request, ret, handle, false};

    response_done(ret);
    for (const char *const *header = request->headers; *header; header++)
        if (!handle || !headers || strpbrk(*header, "\r\n") || !curl.slist_append(headers, *header))
            return fail(error, -EINVAL, "a header has a line break in it, or memory ran out");

    auto_buf struct buf way = {};
    buf_printf(&way, "::%s", request->by_way_of ?: ":");

    const struct curl_slist route = {(char *)buf_text(&way), NULL};
    const CURLcode code = configure(&transfer, headers, request->by_way_of ? &route : NULL)
                              ?: curl.easy_perform(handle);
    (void)curl.easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &ret->status);
    if (transfer.too_large)
        return fail(error, -EFBIG, "it is over the limit of %zu bytes", request->limit);
    if (code == CURLE_OK)
        return 0;
    return fail(error,
                code == CURLE_SSL_CONNECT_ERROR          ? -ENOTSUP
                : code == CURLE_PEER_FAILED_VERIFICATION ? -EPROTO
                                                         : -EAGAIN,
                "%s", curl.easy_strerror(code));
}

int http_deliver(const struct request_to *request, struct error *error)
{
    auto_response struct response response = {};
    const int r = http_send(request, &response, error);

    if (r < 0 || response.status / 100 == 2)
        return r;
    return fail(error, is_passing_trouble(response.status) ? -EAGAIN : -EPROTO,
                "the server answered with status %ld", response.status);
}

char *response_header(struct response *response, const char *name)
{
    for (const char *at = buf_text(&response->headers); (at = strchr(at, '\n'));) {
        if (strncasecmp(++at, name, strlen(name)) != 0 || at[strlen(name)] != ':')
            continue;
        at += strlen(name) + 1;
        at += strspn(at, " \t");
        return strndup(at, strcspn(at, "\r\n"));
    }
    return NULL;
}

void put_url_encoded(struct buf *out, const char *text)
{
    for (const u8 *at = (const u8 *)text; *at; at++)
        buf_printf(out, isalnum(*at) || strchr("-._~", *at) ? "%c" : "%%%02X", *at);
}

void response_done(struct response *response)
{
    buf_done(&response->headers);
    buf_done(&response->body);
}
