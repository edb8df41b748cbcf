// SPDX-License-Identifier: Apache-2.0
/* What a request must be before any rule is asked: well formed, and for the site that its
 * connection is for. */
#include "gateway/exchange.h"

#include "base/text.h"
#include "gateway/front.h"
#include "gateway/gateway.h"
#include "gateway/models.h"
#include "gateway/vault.h"

#include <strings.h>

static size_t all_gathered;

struct http_call call_of(struct exchange *exchange)
{
    const struct visit *visit = exchange->visit, *route = exchange->route;
    const struct queue *body =
        queue_size(&exchange->decoded) ? &exchange->decoded : &exchange->request.body;
    const char *target = buf_text(&exchange->request.target) + exchange->path_offset;
    const bool is_whole = exchange->request.is_gathered;

    return (struct http_call){buf_text(&exchange->request.method),
                              route->is_secure,
                              exchange->site,
                              route->is_to_proxy ? NULL : route->address.host,
                              *target == '/' ? target : "/",
                              json_count(visit->origin, "uid"),
                              json_optional(visit->origin, "program"),
                              .body = is_whole ? queue_front(body) : NULL,
                              .body_size = is_whole ? queue_size(body) : 0,
                              .is_body_unread = !is_whole && exchange->request.has_body};
}

void put_floor_refusal(struct buf *out, struct exchange *exchange, const char *floor,
                       const char *message)
{
    const struct visit *visit = exchange->visit;
    struct http_call call = call_of(exchange);
    auto_buf struct buf target = {};

    if (!call.site.host[0] && gateway.front)
        call.site = (struct site){"gateway", HTTP_PORT};
    if (!call.site.host[0])
        call.site = visit->site.host[0] ? visit->site : visit->address;
    if (!call.method[0])
        call.method = "-";
    if (exchange->request.flaw_status == 414)
        call.target = "/";
    put_http_call(&target, &call);
    record_floor(visit, buf_text(&target), floor, message, exchange->is_quiet);
    buf_printf(out, "agbpf refused %s (rule floor:%s): %s", buf_text(&target), floor, message);
}

bool refuse_request(struct exchange *exchange, int status, const char *floor, const char *message)
{
    auto_buf struct buf text = {};

    put_floor_refusal(&text, exchange, floor, message);
    answer_instead(exchange, status, "%s", buf_text(&text));
    return false;
}

static bool is_printable(const struct buf *text)
{
    for (size_t i = 0; i < text->size; i++)
        if ((u8)text->data[i] <= ' ' || text->data[i] == 0x7f || text->data[i] == '#')
            return false;
    return text->size;
}

/* A server goes by the host in an absolute URL, and a proxy before it perhaps by Host. */
static bool find_path(struct exchange *exchange)
{
    struct message *request = &exchange->request;
    const char *target = buf_text(&request->target);
    const char *scheme = exchange->visit->is_secure ? "https://" : "http://";
    struct site site;

    if (*target == '/' || (streq(target, "*") && streq(buf_text(&request->method), "OPTIONS")))
        return true;
    if (strncasecmp(target, scheme, strlen(scheme)) != 0)
        return refuse_request(exchange, 400, "http",
                              "its target is neither a path nor a URL of this connection's scheme");

    const size_t size = strcspn(target + strlen(scheme), "/?");
    exchange->path_offset = strlen(scheme) + size;
    if (target[exchange->path_offset] != '/' ||
        parse_one_site(target + strlen(scheme), size, port_of_scheme(exchange->visit->is_secure),
                       &site) ||
        !streq(site.host, exchange->site.host) || site.port != exchange->site.port)
        return refuse_request(exchange, 403, "host",
                              "its URL has no path, or is for another host than its Host header");
    if (!exchange->visit->is_to_proxy || exchange->visit->is_through_proxy)
        buf_drop(&request->target, EXCHANGE(exchange->path_offset, 0));
    return true;
}

static bool find_site(struct exchange *exchange)
{
    const struct fields *fields = &exchange->request.fields;
    const char *host = field_value(fields, "host");

    if (count_fields(fields, "host") != 1 ||
        parse_one_site(host, strlen(host), port_of_scheme(exchange->visit->is_secure),
                       &exchange->site))
        return refuse_request(exchange, 400, "http",
                              "it does not have one Host header with a host in it");
    return find_path(exchange);
}

/* The kernel chose one name for the address, and judged the connection by that. */
static bool may_be_reached(const struct visit *visit, const struct site *site, bool is_known)
{
    const json_t *names = json_object_get(visit->origin, "names");
    const bool by_name = json_flag(visit->origin, "by_name");

    if (visit->is_to_proxy || is_loopback_host(visit->address.host) ||
        (is_known && json_object_size(names) == 1 && !is_address_host(site->host)))
        return true;
    if (is_address_host(site->host) || streq(site->host, "localhost") || (by_name && !is_known))
        return !by_name;

    const u32 ruling = rule_on_connecting(site, json_optional(visit->origin, "program"),
                                          json_count(visit->origin, "uid"));
    /* A name that asks was approved when it was looked up, unless it is from the hosts file. */
    if (RULING_VERDICT(ruling) == VERDICT_ASK)
        return !by_name || !json_flag(json_object_get(names, site->host), "listed");
    return RULING_VERDICT(ruling) == VERDICT_ALLOW ||
           (!by_name && RULING_RULE(ruling) == RULE_DEFAULT);
}

/* Returns whether it is to be judged; otherwise it has been refused or passed on. */
static bool check_site(struct exchange *exchange)
{
    struct visit *visit = exchange->visit;
    struct site *site = &exchange->site;
    const bool is_direct = !visit->is_to_proxy,
               is_bound = visit->is_secure || visit->is_through_proxy;
    const char *address = is_direct ? visit->address.host : NULL,
               *known = name_at_address(visit, site->host);
    const u16 port = site->port;

    if (is_bound && (!streq(site->host, visit->site.host) || site->port != visit->site.port))
        return refuse_request(
            exchange, 403, "host",
            "its Host header is not the host and port that the connection was made for");
    if (!is_bound && is_direct) {
        site->port = visit->address.port;
        visit->site = *site;
    }
    if (known && known != site->host)
        (void)snprintf(site->host, sizeof(site->host), "%s", known);

    const bool is_covered = is_bound || any_layer_covers(site, address);
    if ((is_covered && (!known || port != site->port)) ||
        (!is_bound && !may_be_reached(visit, site, known)))
        return refuse_request(
            exchange, 403, "host",
            "its host is not one that the agent may reach at this address and port");
    if (!is_covered)
        forward(exchange);
    return is_covered;
}

/* A company's proxy is asked for each covered host by the gateway itself, once there is a request.
 */
static void take_connect(struct exchange *exchange)
{
    struct visit *visit = exchange->visit;
    struct message *request = &exchange->request;
    const char *authorization = field_value(&request->fields, "proxy-authorization");

    if (!visit->is_to_proxy || visit->is_through_proxy || visit->speaks_http2 ||
        request->has_body ||
        parse_one_site(request->target.data, request->target.size, HTTPS_PORT, &exchange->site)) {
        refuse_request(
            exchange, 403, "http",
            "CONNECT is only for a proxy that the gateway knows, and for one host and port");
        return;
    }
    if (!any_layer_covers(&exchange->site, NULL)) {
        exchange->is_upgrade = true;
        forward(exchange);
        return;
    }
    visit->site = exchange->site;
    visit->is_through_proxy = true;
    visit->proxy_authorization = authorization ? must_have(strdup(authorization)) : NULL;
    exchange->stage = EXCHANGE_ANSWERING;
    if (!exchange->client.channel)
        return;
    buf_puts(&visit->client->output.bytes, "HTTP/1.1 200 Connection established\r\n\r\n");
    leg_cut(&exchange->client, NULL);
    greet_again(visit);
}

/* No other upgrade is passed on, since what followed would be requests that nobody judges. */
static void clean_fields(struct exchange *exchange)
{
    struct fields *fields = &exchange->request.fields;
    const bool takes_trailers = field_lists(fields, "te", "trailers");

    exchange->is_upgrade = field_lists(fields, "connection", "upgrade") &&
                           field_lists(fields, "upgrade", "websocket") &&
                           !exchange->request.has_body &&
                           streq(buf_text(&exchange->request.method), "GET");
    drop_hop_fields(fields);
    if (exchange->is_upgrade) {
        add_field(fields, "Connection", "Upgrade");
        add_field(fields, "Upgrade", "websocket");
    }
    if (takes_trailers)
        add_field(fields, "TE", "trailers");
}

/* Some servers go by these in place of the path or the host. */
static bool check_fields(struct exchange *exchange)
{
    static const char *const names[] = {"x-original-url", "x-rewrite-url",      "x-forwarded-host",
                                        "x-host",         "x-forwarded-prefix", NULL};

    fields_foreach(field, &exchange->request.fields)
        if (find_word(field.name, names) >= 0 &&
            !streq(field.value, field_value(&exchange->request.fields, "host")))
            return refuse_request(exchange, 403, "host",
                                  "it has a header that names another "
                                  "path or host in place of its own");
    return true;
}

static bool needs_body(struct exchange *exchange)
{
    const struct http_call call = call_of(exchange);

    vec_foreach(layer, &gateway.caller->layers)
        if (has_server_on(layer->http, &call) || needs_part(layer->http, &call, "body"))
            return true;
    return is_model_call(exchange);
}

void admit_request(struct exchange *exchange)
{
    struct message *request = &exchange->request;

    clean_fields(exchange);
    if (streq(buf_text(&request->method), "CONNECT")) {
        take_connect(exchange);
        return;
    }
    if (!is_printable(&request->target) ||
        !is_made_of(buf_text(&request->method), TOKEN_CHARACTERS)) {
        refuse_request(exchange, 400, "http",
                       "its method or its URL has a character that is not allowed there");
        return;
    }
    if (!(gateway.front ? route_request(exchange) : find_site(exchange) && check_site(exchange)) ||
        !check_fields(exchange) || !check_credentials(exchange) || !models_admit(exchange))
        return;
    request->is_gathered = request->has_body && needs_body(exchange);
    exchange->stage = request->is_gathered ? EXCHANGE_GATHERING : EXCHANGE_FETCHING;
    if (request->is_gathered) {
        exchange_continue(exchange);
        drop_field(&request->fields, "expect");
    }
}

void forget_gathered(struct exchange *exchange)
{
    all_gathered -= EXCHANGE(exchange->gathered, 0);
}

static size_t most_gathered(const struct exchange *exchange)
{
    return is_model_call(exchange) ? MAX_MODEL_BYTES : MAX_WHOLE_BYTES;
}

static int decode_body(struct exchange *exchange)
{
    CLEANUP(decoder_done) struct decoder decoder = {};
    CLEANUP(queue_done) struct queue copy = {};
    int r = decoder_open(&decoder, &exchange->request.fields);

    if (r <= 0)
        return r;
    queue_put(&copy, queue_front(&exchange->request.body), queue_size(&exchange->request.body));
    r = decode(&decoder, &copy, &exchange->decoded, most_gathered(exchange) + 1);
    return r < 0 || queue_size(&exchange->decoded) > most_gathered(exchange) || decoder.is_at_end
               ? r
               : -EBADMSG;
}

void gather_body(struct exchange *exchange)
{
    const struct message *request = &exchange->request;
    const int r = request->has_ended ? decode_body(exchange) : 0;

    forget_gathered(exchange);
    all_gathered += exchange->gathered =
        queue_size(&request->body) + queue_size(&exchange->decoded);
    if (promised_bytes(&request->fields) > most_gathered(exchange) ||
        queue_size(&request->body) > most_gathered(exchange) ||
        queue_size(&exchange->decoded) > most_gathered(exchange) ||
        all_gathered > MAX_ALL_WHOLE_BYTES) {
        exchange->client.must_continue = false;
        refuse_request(exchange, 413, "http",
                       "its body must be read to be judged, and is over the limit of 16 MiB (32 "
                       "for a model), or of "
                       "256 MiB with others'");
    } else if (r < 0) {
        refuse_request(
            exchange, 415, "http",
            "its body must be read to be judged, and is not plain, or whole gzip or zstd");
    } else if (request->has_ended) {
        exchange->stage = EXCHANGE_FETCHING;
    }
}
