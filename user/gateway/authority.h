// SPDX-License-Identifier: Apache-2.0
/* TLS on both sides: the agent's own authority, and the verifying of servers. */
#pragma once

#include "base/buf.h"

#include <openssl/ssl.h>

/* The key follows from SEED, so a gateway that is started again is still trusted. TRUSTED is PEM
 * text, for servers, beside the system's authorities. */
int authority_open(const char *seed, const char *trusted);
void put_authority(struct buf *out);
/* These return NULL if they fail. HOST is spelled as in struct site. */
SSL *tls_for_client(int fd, const char *host);
SSL *tls_for_server(int fd, const char *host, bool offers_http2);
/* For a gateway that stands alone. TEXT is PEM, with a chain and its key.
 * tls_for_client() shows it if it is given no HOST. */
bool use_certificate(const char *text);
