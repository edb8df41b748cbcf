// SPDX-License-Identifier: Apache-2.0
#include "http/http.h"

#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <curl/curl.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <strings.h>

#define FUNCTIONS(X) \
    X(easy_init)     \
    X(easy_setopt)   \
    X(easy_perform)  \
    X(url)           \
    X(url_set)       \
    X(url_get)       \
    X(url_cleanup)   \
    X(free) X(easy_getinfo) X(easy_strerror) X(easy_cleanup) X(slist_append) X(slist_free_all)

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

DEFINE_RELEASE(release_handle, CURL, curl.easy_cleanup)
DEFINE_RELEASE(release_headers, struct curl_slist, curl.slist_free_all)
DEFINE_RELEASE(release_url, CURLU, curl.url_cleanup)

#define CONNECT_TIMEOUT_S 10L
#define MAX_BUNDLE_BYTES (16U << 20)

struct transfer {
    const struct request_to *request;
    struct response *response;
    CURL *handle;
    bool too_large;
    u64 given;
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

static size_t on_room(char *bytes, size_t one, size_t size, void *data)
{
    struct transfer *transfer = data;
    const ssize_t given =
        transfer->request->give(transfer->request->data, bytes, size, transfer->given);

    transfer->given += given;
    return given < 0 ? CURL_READFUNC_ABORT : given;
}

static int on_progress(void *transfer, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
    return !offer_body(transfer);
}

static size_t on_header(const char *bytes, size_t one, size_t size, void *headers)
{
    /* Those before it were a proxy's, or an interim response's. */
    if (size > strlen("HTTP/") && after_prefix(bytes, "HTTP/"))
        ((struct buf *)headers)->size = 0;
    buf_put(headers, bytes, size);
    return ((struct buf *)headers)->size < 1 << 20 ? size : 0;
}

#define SET(option, value) \
    (code = code ?: curl.easy_setopt(transfer->handle, CURLOPT_##option, value))

static CURLcode set_authorities(struct transfer *transfer)
{
    auto_buf struct buf text = {};
    const char *bundle = NULL;
    CURLcode code = CURLE_OK;

    buf_printf(&text, "%s\n", transfer->request->authorities);
    if (!transfer->request->trusts_system_too)
        SET(CAPATH, NULL);
    else if (curl.easy_getinfo(transfer->handle, CURLINFO_CAINFO, &bundle) == CURLE_OK && bundle)
        (void)read_file_at(AT_FDCWD, bundle, MAX_BUNDLE_BYTES, &text);
    SET(CAINFO_BLOB, (&(struct curl_blob){text.data, text.size, CURL_BLOB_COPY}));
    return code;
}

static CURLcode configure(struct transfer *transfer, const struct curl_slist *headers,
                          const struct curl_slist *route)
{
    const struct request_to *request = transfer->request;
    CURLcode code = CURLE_OK;

    SET(URL, request->url);
    SET(PROTOCOLS_STR, "http,https");
    SET(USERAGENT, "agbpf/" AGBPF_VERSION);
    SET(HTTPHEADER, headers);
    SET(CONNECT_TO, route);
    SET(CUSTOMREQUEST, request->method);
    SET(NOBODY, (long)streq(request->method ?: "", "HEAD"));
    SET(RANGE, request->range);
    SET(TIMEOUT, request->is_long ? 0 : request->timeout_s);
    SET(LOW_SPEED_TIME, request->is_long ? request->timeout_s : 0);
    SET(LOW_SPEED_LIMIT, (long)request->is_long);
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
    if (request->give) {
        SET(UPLOAD, 1L);
        SET(INFILESIZE_LARGE, (curl_off_t)request->size);
        SET(READFUNCTION, on_room);
        SET(READDATA, transfer);
    }
    return code ?: request->authorities ? set_authorities(transfer) : CURLE_OK;
}

int http_send(const struct request_to *request, struct response *ret, struct error *error)
{
    const int r = curl.slist_free_all ? 0 : load_curl(error);

    if (r < 0)
        return r;

    CLEANUP(release_headers) struct curl_slist *headers = curl.slist_append(NULL, "Expect:");
    CLEANUP(release_handle) CURL *handle = curl.easy_init();
    struct transfer transfer = {request, ret, handle, false, 0};
    curl_off_t wait_s = 0;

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
    (void)curl.easy_getinfo(handle, CURLINFO_RETRY_AFTER, &wait_s);
    ret->retry_after_s = wait_s > 0 ? wait_s : 0;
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

char *response_header(struct response *response, const char *name)
{
    auto_buf struct buf value = {};

    for (const char *at = buf_text(&response->headers); (at = strchr(at, '\n'));) {
        if (strncasecmp(++at, name, strlen(name)) != 0 || at[strlen(name)] != ':')
            continue;
        at += strlen(name) + 1;
        at += strspn(at, " \t");
        buf_printf(&value, "%s%.*s", value.size ? ", " : "", (int)strcspn(at, "\r\n"), at);
        while (value.size && isblank((u8)value.data[value.size - 1]))
            value.size--;
    }
    return value.size ? strdup(buf_text(&value)) : NULL;
}

char *resolve_url(const char *base, const char *reference)
{
    char *whole = NULL;

    if (!curl.slist_free_all && load_curl(&(struct error){}) < 0)
        return NULL;

    CLEANUP(release_url) CURLU *url = curl.url();
    if (curl.url_set(url, CURLUPART_URL, base, 0) ||
        curl.url_set(url, CURLUPART_URL, reference, 0) ||
        curl.url_set(url, CURLUPART_FRAGMENT, NULL, 0) ||
        curl.url_get(url, CURLUPART_URL, &whole, CURLU_NO_DEFAULT_PORT))
        return NULL;

    char *copy = strdup(whole);
    curl.free(whole);
    return copy;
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
