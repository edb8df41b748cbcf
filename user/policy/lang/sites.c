// SPDX-License-Identifier: Apache-2.0
#include "policy/lang/sites.h"

#include "base/text.h"
#include "policy/lang/destination.h"

#include <arpa/inet.h>
#include <ctype.h>

static void name_host(const struct destination *to, char host[static HOST_ROOM])
{
    char address[INET6_ADDRSTRLEN] = "";

    if (to->form == HOST_BLOCK) {
        (void)inet_ntop(to->family == 4 ? AF_INET : AF_INET6, to->address, address,
                        sizeof(address));
        (void)snprintf(host, HOST_ROOM, to->family == 4 ? "%s" : "[%s]", address);
        return;
    }

    char *end = stpcpy(host, to->form == HOST_ANY         ? "*"
                             : to->form == HOST_LOCALHOST ? "localhost"
                             : to->form == HOST_WILDCARD  ? "*."
                                                          : "");
    for (u32 i = 0; is_named(to) && i < to->host.size; i++)
        *end++ = (char)host_byte(&to->host, i);
    *end = '\0';
}

const char *parse_site(const char *text, size_t size, u16 default_port, struct site *ret)
{
    struct destination to;
    char copy[HOST_ROOM + 16] = "tcp://";

    if (size >= sizeof(copy) - strlen("tcp://") || memchr(text, '/', size))
        return "has no host of a size and form that a host can have";
    if (memchr(text, '@', size))
        return "has a user before its host";
    memcpy(copy + strlen("tcp://"), text, size);

    const char *problem = parse_destination(copy, &to);
    if (problem)
        return problem;
    if ((has_port(&to) && (to.first_port != to.last_port || !to.first_port)) ||
        ends_with(copy, ":*") || ends_with(copy, "-65535"))
        return "needs one port, from 1 to 65535";
    name_host(&to, ret->host);
    ret->port = to.first_port ?: default_port;
    return NULL;
}

const char *parse_one_site(const char *text, size_t size, u16 default_port, struct site *ret)
{
    return parse_site(text, size, default_port, ret)
               ?: ret->host[0] == '*' ? "must have one host"
                                      : NULL;
}

void put_site(struct buf *out, const struct site *site, u16 default_port)
{
    buf_puts(out, site->host);
    if (site->port != default_port)
        buf_printf(out, ":%u", site->port);
}

bool is_address_host(const char *host)
{
    return *host == '[' || (isdigit((u8)*host) && is_made_of(host, "0123456789."));
}

bool is_loopback_host(const char *host)
{
    return streq(host, "localhost") || streq(host, "[::1]") ||
           (after_prefix(host, "127.") && is_address_host(host));
}

bool host_fits(const char *pattern, const char *host)
{
    if (*pattern == '*')
        return ends_with(host, pattern + 1);
    return streq(pattern, host) || (is_loopback_host(pattern) && is_loopback_host(host));
}

bool site_fits(const struct site *pattern, const struct site *site)
{
    return pattern->port == site->port && host_fits(pattern->host, site->host);
}
