// SPDX-License-Identifier: Apache-2.0
/* The host and port of a URL, in one spelling, so that they can be compared as text. */
#pragma once

#include "base/buf.h"

#define HOST_ROOM 260

struct site {
    /* In lower case with no final dot, or an address as inet_ntop() gives it, with brackets for
     * IPv6. A pattern's may also be "*" or "*.NAME". */
    char host[HOST_ROOM];
    u16 port;
};

/* From HOST[:PORT]. Returns NULL, or what is wrong, to follow the quoted text. */
const char *parse_site(const char *text, size_t size, u16 default_port, struct site *ret);
/* Likewise, and a pattern is wrong. */
const char *parse_one_site(const char *text, size_t size, u16 default_port, struct site *ret);
/* Leaves out a port that is DEFAULT_PORT. */
void put_site(struct buf *out, const struct site *site, u16 default_port);

bool is_address_host(const char *host);
bool is_loopback_host(const char *host);
/* All spellings of loopback are one host. */
bool host_fits(const char *pattern, const char *host);
bool site_fits(const struct site *pattern, const struct site *site);
