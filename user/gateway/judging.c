// SPDX-License-Identifier: Apache-2.0
/* The verdict on a request. The daemon gives it, since it has the marks, the budgets and the log.
 * Where none of those bears on it, the daemon is only told. */
#include "gateway/exchange.h"

#include "audit/members.h"
#include "base/text.h"
#include "gateway/gateway.h"
#include "gateway/models.h"
#include "gateway/remote_servers.h"
#include "gateway/vault.h"
#include "policy/lang/http_paths.h"

#include <ctype.h>

#define MAX_SHOWN_BYTES 16384

struct matching {
    struct http_call call;
    struct http_match layers[MAX_LAYERS];
    struct buf target;
};

static void matching_done(struct matching *matching)
{
    json_decref(matching->call.headers);
    buf_done(&matching->target);
}

static json_t *headers_to_json(const struct fields *fields)
{
    json_t *headers = json_object();

    fields_foreach(field, fields) {
        auto_buf struct buf name = {}, value = {};

        for (const char *at = field.name; *at; at++)
            buf_putc(&name, tolower((u8)*at));

        const char *earlier = json_optional(headers, buf_text(&name));
        buf_printf(&value, "%s%s", earlier ?: "", earlier ? ", " : "");
        put_lossless(&value, field.value);
        set_member(headers, buf_text(&name), json_string(buf_text(&value)));
    }
    return headers;
}

/* Frameworks let a POST say that it is another method. Returns how many times this one does. */
static int find_other_method(const struct exchange *exchange, const char *target,
                             char ret[static 32])
{
    static const char *const names[] = {"x-http-method-override", "x-http-method",
                                        "x-method-override", NULL};
    auto_buf struct buf query = {};
    int count = 0;

    fields_foreach(field, &exchange->request.fields)
        if (find_word(field.name, names) >= 0 && ++count)
            (void)snprintf(ret, 32, "%s", field.value);
    if (strchr(target, '?'))
        put_decoded(&query, strchr(target, '?'), strlen(strchr(target, '?')), "");
    for (const char *at = query.size ? buf_text(&query) : ""; (at = strstr(at, "_method=")); at++)
        if (strchr("?&;", at[-1]) && ++count)
            (void)snprintf(ret, 32, "%.*s", (int)strcspn(at + strlen("_method="), "&;"),
                           at + strlen("_method="));
    for (char *at = ret; count && *at; at++)
        *at = (char)toupper((u8)*at);
    return count;
}

/* Returns NULL, or why it cannot be judged. */
static const char *match(struct exchange *exchange, struct matching *ret)
{
    char other[32] = "";
    const int others = find_other_method(exchange, ret->call.target, other);

    ret->call.other_method = others ? other : NULL;
    for (size_t i = 0; i < gateway.caller->layers.count; i++) {
        const struct http_policy *policy = gateway.caller->layers.items[i].http;

        if (!ret->call.headers && needs_part(policy, &ret->call, ""))
            ret->call.headers = headers_to_json(&exchange->request.fields);
        if (match_http(policy, &ret->call, &ret->layers[i]) < 0 || others > 1) {
            ret->call.other_method = NULL;
            return "servers could read its path or its method in too many ways";
        }
    }
    ret->call.other_method = NULL;
    return NULL;
}

static bool tell_if_simple(struct exchange *exchange, struct matching *matching)
{
    struct buf *out = &gateway.daemon.wire.output;
    const struct rule *rule = NULL;
    size_t layer = 0;

    if (gateway.is_lossless || exchange->approval)
        return false;
    for (size_t i = gateway.caller->layers.count; i-- > 0;) {
        if (!is_simply_allowed(&matching->layers[i]))
            return false;
        if (matching->layers[i].count) {
            rule = matching->layers[i].rules[0].rule;
            layer = i;
        }
    }
    buf_puts(out, "{\"do\":\"allowed\",\"op\":\"http\"");
    if (gateway.caller->number)
        put_number_member(out, "caller", gateway.caller->number);
    put_number_member(out, "visit", exchange->visit->number);
    put_text_member(out, "target", buf_text(&matching->target));
    put_text_member(out, "rule", rule ? rule->name : "default");
    if (layer)
        put_number_member(out, "layer", layer);
    if (rule && rule->quiet)
        put_raw_member(out, "quiet", "true");
    if (exchange->used)
        put_text_member(out, "credential", credential_in(exchange));
    buf_puts(out, "}\n");
    return true;
}

/* An approval is for this URL as it was sent, and for the body too where a rule read that. */
static json_t *digest_of(const struct matching *matching)
{
    const struct http_call *call = &matching->call;
    auto_buf struct buf text = {};

    buf_printf(&text, "%s %s %u %s ", call->method, call->site.host, call->site.port, call->target);
    buf_put(&text, call->body, call->body_size);
    return digest_to_json(&text);
}

static json_t *shown_body(const struct http_call *call)
{
    auto_buf struct buf text = {};

    buf_put(&text, call->body,
            call->body_size < MAX_SHOWN_BYTES ? call->body_size : MAX_SHOWN_BYTES);
    if (call->body_size > MAX_SHOWN_BYTES)
        buf_printf(&text, "... (%zu bytes in all)", call->body_size);
    return call->body_size ? json_lossless(buf_text(&text)) : NULL;
}

static json_t *request_verdict(struct exchange *exchange, struct matching *matching)
{
    json_t *layers = json_array();

    for (size_t i = 0; i < gateway.caller->layers.count; i++)
        append_item(layers, http_layer(gateway.caller->layers.items[i].http->source,
                                       &matching->layers[i], matching->call.uid));
    return must_have(json_pack(
        "{ss ss sI so ss* sb so so so* ss* ss}", "do", "judge", "op", "http", "visit",
        (json_int_t)exchange->visit->number, "target", json_lossless(buf_text(&matching->target)),
        "credential", exchange->used ? credential_in(exchange) : NULL, "default_allows",
        matching->layers[0].fallback == VERDICT_ALLOW, "layers", layers, "digest",
        digest_of(matching), "shown", shown_body(&matching->call), "answer", exchange->approval,
        "asker", json_text(exchange->judgement, "asker")));
}

static void let_through(struct exchange *exchange, const struct http_call *call)
{
    add_credentials(exchange);
    if (!remote_takes(exchange, call) && !models_take(exchange))
        forward(exchange);
}

static void act_on_verdict(struct exchange *exchange, struct matching *matching)
{
    const json_t *judgement = exchange->judgement;
    const char *outcome = json_text(judgement, "outcome"),
               *reason = json_optional(judgement, "reason"),
               *message = json_optional(judgement, "message");

    if (streq(outcome, "allow"))
        let_through(exchange, &matching->call);
    else if (streq(outcome, "hold"))
        exchange->stage = EXCHANGE_HELD;
    else
        answer_instead(exchange, 403, "agbpf refused %s (rule %s%s%s). %s%s" POLICY_NOTICE,
                       buf_text(&matching->target),
                       json_optional(judgement, "rule") ?: "floor:fault", reason ? ", " : "",
                       reason ?: "", message ?: "", message ? " " : "");
}

static void judge_once(struct exchange *exchange)
{
    CLEANUP(matching_done) struct matching matching;

    matching.call = call_of(exchange);
    matching.target = (struct buf){};
    /* What was answered under other policies need not hold. */
    if (EXCHANGE(exchange->revision, gateway.revision) != gateway.revision)
        exchange->approval = NULL;

    const char *problem = match(exchange, &matching);
    put_http_call(&matching.target, &matching.call);
    if (problem) {
        refuse_request(exchange, 403, "http", problem);
    } else if (!remote_admits(exchange, &matching.call)) {
        return;
    } else if (tell_if_simple(exchange, &matching)) {
        let_through(exchange, &matching.call);
    } else {
        json_decref(EXCHANGE(exchange->judgement,
                             ask_under_policies(request_verdict(exchange, &matching))));
        if (exchange->judgement)
            act_on_verdict(exchange, &matching);
    }
}

void judge_request(struct exchange *exchange)
{
    while (exchange->stage == EXCHANGE_JUDGING)
        judge_once(exchange);
}

void withdraw_ask(u64 id)
{
    json_decref(ask_daemon_for_caller(json_pack("{ss sI}", "do", "settle", "id", (json_int_t)id)));
}

void withdraw_request(struct exchange *exchange)
{
    if (exchange->stage == EXCHANGE_HELD)
        withdraw_ask(json_count(exchange->judgement, "id"));
}
