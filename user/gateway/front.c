// SPDX-License-Identifier: Apache-2.0
#include "gateway/front.h"

#include "base/text.h"
#include "gateway/gateway.h"
#include "gateway/models.h"
#include "gateway/vault.h"
#include "policy/lang/providers.h"

#include <sodium/utils.h>
#include <strings.h>

static const char *const key_headers[] = {"Authorization", "X-Api-Key", "X-Goog-Api-Key", "Api-Key",
                                          NULL};

/* Their connections serve every caller. The policies here never change. */
static struct visit *routes[MAX_PROVIDERS + 32];

static struct gateway_caller *caller_with_key(const char *value)
{
    const char *key =
        strncasecmp(value, "Bearer ", strlen("Bearer ")) == 0 ? value + strlen("Bearer ") : value;
    char digest[SHA256_HEX + 1];

    if (sha256_hex(key, strlen(key), digest) < 0)
        return NULL;
    vec_foreach(caller, &gateway.callers)
        if (sodium_memcmp(caller->key, digest, SHA256_HEX) == 0)
            return caller;
    return NULL;
}

static bool find_caller(struct exchange *exchange)
{
    struct fields *fields = &exchange->request.fields;
    struct gateway_caller *caller = NULL;

    for (const char *const *name = key_headers; *name; name++) {
        if (!caller && field_value(fields, *name))
            caller = caller_with_key(field_value(fields, *name));
        drop_field(fields, *name);
    }
    if (!caller)
        return refuse_request(exchange, 401, "credential", "it has no key that this gateway knows");
    gateway.caller = exchange->caller = caller;
    return true;
}

/* With no keys, another user or a web page could spend what is this user's. */
static bool is_from_owner(struct exchange *exchange)
{
    const struct fields *fields = &exchange->request.fields;
    const char *host = field_value(fields, "host") ?: "", *problem = NULL;
    struct site site;

    if (!json_flag(exchange->visit->origin, "is_owner"))
        problem = "it is another user's; start the gateway with --callers to give them a key";
    else if (field_value(fields, "origin") ||
             parse_one_site(host, strlen(host), HTTP_PORT, &site) || !is_loopback_host(site.host))
        problem = "it may be from a web page, since it has an Origin or a Host that is not this "
                  "machine's";
    return !problem || refuse_request(exchange, 403, "credential", problem);
}

static const struct provider_site *provider_for(const char *target)
{
    vec_foreach(provider, &gateway.own.layers.items->http->providers) {
        const char *rest = after_prefix(target + (*target == '/'), provider->source->name);

        if (*target == '/' && rest && *rest == '/')
            return provider;
    }
    return NULL;
}

static struct visit *route_to(const struct provider_site *provider)
{
    const struct http_policy *policy = gateway.own.layers.items->http;
    struct visit **route = &routes[provider - policy->providers.items];
    const struct http_pattern *url = &provider->url;

    if (*route)
        return *route;
    *route = visit_new(NULL, &url->site);
    (*route)->site = url->site;
    (*route)->is_secure = url->is_secure;
    if (url->is_secure && policy->proxies.count && !is_loopback_host(url->site.host)) {
        (*route)->address = policy->proxies.items->site;
        (*route)->is_to_proxy = (*route)->is_through_proxy = true;
    }
    return *route;
}

static void readdress(struct exchange *exchange, const struct provider_site *provider)
{
    struct message *request = &exchange->request;
    auto_buf struct buf target = {}, host = {};

    buf_printf(&target, "%s%s", provider->path,
               buf_text(&request->target) + 1 + strlen(provider->source->name));
    request->target = EXCHANGE(target, request->target);
    put_site(&host, &provider->url.site, port_of_scheme(provider->url.is_secure));
    set_field(&request->fields, "Host", buf_text(&host));
    drop_fields(&request->fields, TEXTS("cookie", "forwarded", "x-forwarded-for",
                                        "x-forwarded-host", "proxy-authorization"));
    exchange->site = provider->url.site;
    exchange->route = route_to(provider);
}

/* With no credential of the gateway's, and no keys of its own, a caller's key passes. */
static void lend_key(struct exchange *exchange)
{
    struct fields *fields = &exchange->request.fields;
    const char *header = NULL, *placeholder = placeholder_for(&exchange->site, &header);
    auto_buf struct buf value = {};

    if (!placeholder)
        return;
    drop_fields(fields, key_headers);
    buf_printf(&value, "%s%s", strcasecmp(header, "Authorization") == 0 ? "Bearer " : "",
               placeholder);
    set_field(fields, header, buf_text(&value));
}

bool route_request(struct exchange *exchange)
{
    const struct provider_site *provider = provider_for(buf_text(&exchange->request.target));

    models_route(exchange, provider ? provider->source : &(struct provider){.name = ""});
    if (gateway.callers.count ? !find_caller(exchange) : !is_from_owner(exchange))
        return false;
    if (!provider)
        return refuse_request(
            exchange, 404, "model",
            "its path does not begin with the name of a provider, as in /openai/chat/completions");
    readdress(exchange, provider);
    lend_key(exchange);
    return true;
}
