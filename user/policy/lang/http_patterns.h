// SPDX-License-Identifier: Apache-2.0
/* Requests, and the patterns for them: [METHOD] URL. */
#pragma once

#include "base/json.h"
#include "policy/lang/model.h"
#include "policy/lang/sites.h"

struct http_pattern {
    struct position at;
    const char *method; /* NULL for any */
    bool is_secure;
    struct site site;
    const char *paths[2]; /* with "%2F" as part of a name, and as a slash; see url_path_fits() */
};

typedef VEC(struct http_pattern) http_patterns;

struct http_call {
    const char *method;
    bool is_secure;
    struct site site;
    const char *address; /* that it goes to, spelled as a host is; or NULL */
    const char *target;  /* the path and the query, as they were sent */
    u32 uid;
    const char *program;      /* or NULL */
    const char *other_method; /* that a header or the query says it stands for; or NULL */
    /* For `where`: */
    json_t *headers;  /* by their names in lower case; or NULL */
    const char *body; /* or NULL */
    size_t body_size;
    bool is_body_unread;
};

static inline u16 port_of_scheme(bool is_secure)
{
    return is_secure ? HTTPS_PORT : HTTP_PORT;
}

bool looks_like_request(const char *text);
/* Adds one for each choice of its braces, or reports what is wrong. */
void add_http_patterns(struct context *context, const struct pattern *pattern, http_patterns *list);
/* Likewise for a host, which is taken to be an https:// one unless it says otherwise. */
void add_host_patterns(struct context *context, const struct pattern *pattern, http_patterns *list);

/* As url_path_fits() takes it. KEPT is as for put_decoded(), or NULL for the path of a file. */
const char *as_path_pattern(struct arena *arena, const char *path, const char *kept);

/* From "METHOD URL [BODY]". Returns NULL, or what is wrong, to follow the quoted text. */
const char *parse_http_call(struct arena *arena, const char *text, struct http_call *call);
/* "METHOD URL", with secrets masked. */
void put_http_call(struct buf *out, const struct http_call *call);
/* The narrowest pattern that covers a request which was written so. */
const char *pattern_of_request(struct arena *arena, const char *target);
