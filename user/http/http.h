// SPDX-License-Identifier: Apache-2.0
/* HTTP, by libcurl. It is loaded on first use: it brings some thirty libraries, which every other
 * command would pay for. Only unprivileged children call this. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#include <sys/types.h>

struct request_to {
    const char *url;            /* http or https; a redirect is not followed */
    const char *const *headers; /* NULL-ended */
    const char *body;           /* or NULL */
    size_t size;
    const char *authorities; /* PEM text in place of the system's, or NULL */
    long timeout_s;
    const char *method; /* NULL for POST with a body, and GET without */
    size_t limit;       /* of the response's body; with 0 that is thrown away */
    /* Is given what has come so far, and may take from it; false ends the transfer. With no more
     * coming, it is still called about once a second. */
    bool (*take)(void *data, long status, struct buf *body);
    void *data;
    const char *by_way_of;  /* ADDRESS:PORT to connect to in place of the URL's; or NULL */
    bool trusts_system_too; /* beside AUTHORITIES */
    bool is_long;           /* TIMEOUT_S is then only for a pause in the transfer */
    const char *range;      /* of bytes to ask for, such as "100-"; or NULL */
    /* Gives a PUT's body of SIZE bytes in place of BODY, as pread() would. */
    ssize_t (*give)(void *data, char *bytes, size_t size, u64 offset);
};

struct response {
    long status;
    struct buf headers, body;
    long retry_after_s; /* what Retry-After asks for, as seconds or as a date; 0 for none */
};

void response_done(struct response *response);
#define auto_response CLEANUP(response_done)

/* Any status is a success. Fails with -EFBIG over the limit, -ENOTSUP if the peer speaks no TLS,
 * -EPROTO for a certificate that is not trusted, and -EAGAIN where trying again may help. The error
 * leaves the URL out, since that can be a secret. */
int http_send(const struct request_to *request, struct response *ret, struct error *error);
/* The value of a header, with repeats joined by commas, for the caller to free; or NULL. */
char *response_header(struct response *response, const char *name);
/* REFERENCE as seen from BASE (RFC 3986), with no fragment or default port. For the caller to free;
 * or NULL. */
char *resolve_url(const char *base, const char *reference);
/* As a part of a query. */
void put_url_encoded(struct buf *out, const char *text);

static inline bool is_passing_trouble(long status)
{
    return status >= 500 || status == 408 || status == 429;
}
