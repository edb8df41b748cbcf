// SPDX-License-Identifier: Apache-2.0
#include "policy/lang/http_rules.h"

#include "base/numbers.h"
#include "base/text.h"
#include "policy/lang/http_paths.h"
#include "policy/lang/tools.h"

#include <strings.h>

/* The readings of the path come again from this bit on, for the other method. */
#define OTHER_METHOD MAX_READINGS

const char *const http_variables[] = {"http.method",  "http.host", "http.path", "http.query",
                                      "http.headers", "http.body", NULL};

static bool is_on_host(const struct http_pattern *pattern, const struct http_call *call)
{
    return host_fits(pattern->site.host, call->site.host) ||
           (call->address && host_fits(pattern->site.host, call->address));
}

/* A pattern that refuses is for both schemes, each on its own port. */
static bool is_on_site(const struct http_pattern *pattern, const struct http_call *call,
                       bool grants)
{
    if (!is_on_host(pattern, call))
        return false;
    if (pattern->site.port == call->site.port)
        return !grants || pattern->is_secure == call->is_secure;
    return !grants && pattern->site.port == port_of_scheme(pattern->is_secure) &&
           call->site.port == port_of_scheme(!pattern->is_secure);
}

static bool method_fits(const struct http_pattern *pattern, const char *method, bool grants)
{
    return !pattern->method || (grants ? strcmp : strcasecmp)(pattern->method, method) == 0 ||
           (streq(pattern->method, "GET") && streq(method, "HEAD"));
}

static u64 fitting_readings(const http_patterns *list, const struct http_call *call,
                            const struct readings *readings, bool grants)
{
    u64 fitting = 0;

    vec_foreach(pattern, list) {
        const char *reading = readings->texts.data;
        const u64 methods =
            method_fits(pattern, call->method, grants) |
            (u64)(call->other_method && method_fits(pattern, call->other_method, grants))
                << OTHER_METHOD;

        if (!methods || !is_on_site(pattern, call, grants))
            continue;
        for (u32 i = 0; i < readings->count; i++, reading += strlen(reading) + 1)
            if (url_path_fits(pattern->paths[0], reading, !grants) ||
                url_path_fits(pattern->paths[1], reading, !grants))
                fitting |= methods << i;
    }
    return fitting;
}

static bool lists_program(const strings *programs, const char *program)
{
    vec_foreach(pattern, programs)
        if (url_path_fits(*pattern, program, false))
            return true;
    return false;
}

/* Where the program is not known, each condition on it goes against the agent. */
static bool is_for_caller(const struct http_rule *parsed, const struct http_call *call)
{
    const struct rule *rule = parsed->source;

    if (!rule_may_be_for_user(rule, call->uid))
        return false;
    if (!call->program)
        return rule->action != VERDICT_ALLOW ||
               (!rule->when.programs.count && !rule->unless.programs.count);
    return (!rule->when.programs.count || lists_program(&parsed->when_programs, call->program)) &&
           !lists_program(&parsed->unless_programs, call->program);
}

/* NULL if it gives one name two values, since servers differ on which counts. */
static json_t *read_query(const char *target)
{
    json_auto_t *query = json_object();
    auto_free char *text = strdup(target + strcspn(target, "?"));

    for (char *plus = text; plus && (plus = strchr(plus, '+'));)
        *plus = ' ';
    for (char *rest = text && *text ? text + 1 : NULL, *pair; (pair = strsep(&rest, "&"));) {
        const size_t size = strcspn(pair, "=");
        const char *given = pair + size + (pair[size] == '=');
        auto_buf struct buf name = {}, value = {};

        put_decoded(&name, pair, size, "");
        put_decoded(&value, given, strlen(given), "");

        json_auto_t *key = json_lossless(buf_text(&name)),
                    *member = json_lossless(buf_text(&value));
        const json_t *earlier = json_object_get(query, json_string_value(key));
        if (earlier && !json_equal(earlier, member))
            return NULL;
        if (*pair)
            set_member(query, json_string_value(key), json_incref(member));
    }
    return text ? json_incref(query) : NULL;
}

/* Some parsers take a byte order mark, or UTF-16. */
bool begins_as_json(const char *body, size_t size)
{
    size_t at = 0;

    while (at < size && strchr(" \t\r\n\xef\xbb\xbf\xfe\xff", body[at]))
        at++;
    return at < size && strchr("{[", body[at]);
}

static bool seems_to_be_json(const struct http_call *call)
{
    return begins_as_json(call->body, call->body_size) ||
           (call->body_size && strcasestr(json_text(call->headers, "content-type"), "json"));
}

struct facts {
    json_t *variables;
    bool has_bad_query, has_bad_body;
};

static void facts_done(struct facts *facts)
{
    json_decref(facts->variables);
}

static void gather(const struct http_call *call, struct facts *ret)
{
    json_t *query = read_query(call->target);
    json_t *body = seems_to_be_json(call)
                       ? load_any_numbers(call->body, call->body_size, NULL, &(json_error_t){})
                       : NULL;

    ret->has_bad_query = !query;
    ret->has_bad_body = !body && seems_to_be_json(call);
    ret->variables =
        json_pack("{s{ss so* so so*}}", "http", "host", call->site.host, "query", query, "headers",
                  json_incref(call->headers) ?: json_object(), "body", body);
    if (!ret->variables)
        out_of_memory();
}

/* Leaves in COVERING the readings for which its `where` holds. */
static int test_where(struct http_cover *covering, const struct http_call *call,
                      const struct readings *readings, const struct facts *facts,
                      struct error *error)
{
    const struct rule *rule = covering->rule;
    const char *reading = readings->texts.data;
    json_t *http = json_object_get(facts->variables, "http");
    int holds = 1;

    if (facts->has_bad_query && strstr(rule->where, "query"))
        return fail(error, -EINVAL, "the query gives one name two values");
    if (call->is_body_unread && strstr(rule->where, "body"))
        return fail(error, -EINVAL, "the body was not read; send the request again");
    if (facts->has_bad_body && strstr(rule->where, "body"))
        return fail(error, -EINVAL, "the body is not JSON that can be read in only one way");
    for (u32 i = 0; i < readings->count; i++, reading += strlen(reading) + 1) {
        for (u32 bit = i; bit < 2 * OTHER_METHOD && holds >= 0; bit += OTHER_METHOD) {
            if (!(covering->readings >> bit & 1))
                continue;
            set_member(http, "path", json_lossless(reading));
            set_member(http, "method", json_lossless(bit == i ? call->method : call->other_method));
            holds = cel_test(rule->where_parsed, facts->variables, error);
            covering->readings &= ~((u64)!holds << bit);
        }
    }
    return holds;
}

/* Has it a pattern for the call's site, whatever the method and path? */
static bool speaks_of_site(const struct http_rule *rule, const struct http_call *call)
{
    vec_foreach(pattern, &rule->covers)
        if (is_on_site(pattern, call, false))
            return true;
    return false;
}

static bool is_chosen(const struct http_policy *policy, const struct http_call *call)
{
    vec_foreach(covered, &policy->covered)
        if (covered->is_chosen &&
            is_on_site(&(struct http_pattern){.site = covered->site}, call, false))
            return true;
    return false;
}

static enum verdict fallback_for(const struct http_policy *policy, const struct http_call *call)
{
    if (server_at(policy, call))
        return VERDICT_ALLOW;
    if (policy->source->defaults[OP_HTTP] >= 0)
        return is_chosen(policy, call) ? policy->source->defaults[OP_HTTP] : VERDICT_ALLOW;
    vec_foreach(rule, &policy->rules)
        if (rule->source->action == VERDICT_ALLOW && speaks_of_site(rule, call))
            return VERDICT_DENY;
    return VERDICT_ALLOW;
}

bool needs_part(const struct http_policy *policy, const struct http_call *call, const char *part)
{
    CLEANUP(readings_done) struct readings readings = {};

    vec_foreach(rule, &policy->rules)
        if (rule->source->where && strstr(rule->source->where, part) &&
            (readings.count ||
             read_path(call->target, strcspn(call->target, "?"), &readings) == 0) &&
            fitting_readings(&rule->covers, call, &readings, rule->source->action == VERDICT_ALLOW))
            return true;
    return false;
}

int match_http(const struct http_policy *policy, const struct http_call *call,
               struct http_match *ret)
{
    CLEANUP(readings_done) struct readings readings = {};
    CLEANUP(facts_done) struct facts facts = {};

    ret->count = ret->readings = 0;
    ret->is_covered = covers_site(policy, &call->site, call->address);
    ret->fallback = ret->is_covered ? fallback_for(policy, call) : VERDICT_ALLOW;
    if (!ret->is_covered || !policy->rules.count)
        return 0;

    const int r = read_path(call->target, strcspn(call->target, "?"), &readings);
    if (r < 0)
        return r;
    ret->readings = (1ULL << readings.count) - 1;
    ret->readings |= call->other_method ? ret->readings << OTHER_METHOD : 0;
    vec_foreach(rule, &policy->rules) {
        const bool allows = rule->source->action == VERDICT_ALLOW;
        struct http_cover covering = {
            rule->source, fitting_readings(&rule->covers, call, &readings, allows), false};

        covering.readings &= ~fitting_readings(&rule->except, call, &readings, !allows);
        if (!covering.readings || !is_for_caller(rule, call))
            continue;
        if (rule->source->where && !facts.variables)
            gather(call, &facts);
        covering.has_failed = rule->source->where &&
                              test_where(&covering, call, &readings, &facts, &ret->problem) < 0;
        if (covering.readings)
            ret->rules[ret->count++] = covering;
    }
    return 0;
}

bool is_simply_allowed(const struct http_match *match)
{
    u64 uncovered = match->count ? match->readings : ~0ULL;

    for (size_t i = 0; i < match->count; i++) {
        const struct rule *rule = match->rules[i].rule;

        if (rule->action != VERDICT_ALLOW || match->rules[i].has_failed || rule->mark ||
            rule->allowance || rule->when.marks.count || rule->unless.marks.count)
            return false;
        uncovered &= ~match->rules[i].readings;
    }
    return !uncovered || match->fallback == VERDICT_ALLOW;
}

json_t *http_layer(const struct policy *policy, const struct http_match *match, u32 uid)
{
    json_t *rules = json_array();

    for (const struct http_cover *covering = match->rules; covering < match->rules + match->count;
         covering++) {
        json_t *rule = describe_covering(covering->rule, uid,
                                         covering->has_failed ? match->problem.text : NULL);

        set_count(rule, "readings", covering->readings);
        append_item(rules, rule);
    }
    return json_pack("{si sb sI so}", "default", match->fallback, "audit", policy->audit,
                     "readings", (json_int_t)match->readings, "rules", rules);
}

bool has_server_on(const struct http_policy *policy, const struct http_call *call)
{
    vec_foreach(server, &policy->servers)
        if (is_on_site(&server->url, call, false))
            return true;
    return false;
}

static size_t count_names(const char *path)
{
    size_t count = 0;

    for (; *path; path++)
        count += *path == '/' && path[1] && path[1] != '/';
    return count;
}

const struct remote_server *server_at(const struct http_policy *policy,
                                      const struct http_call *call)
{
    CLEANUP(readings_done) struct readings readings = {};

    if (!has_server_on(policy, call) ||
        read_path(call->target, strcspn(call->target, "?"), &readings) < 0)
        return NULL;
    vec_foreach(server, &policy->servers) {
        const char *reading = readings.texts.data, *path = server->url.paths[0];
        u32 fitting = 0;

        for (u32 i = 0; i < readings.count; i++, reading += strlen(reading) + 1)
            fitting +=
                url_path_fits(path, reading, true) && count_names(path) == count_names(reading);
        if (fitting == readings.count && is_on_site(&server->url, call, false))
            return server;
    }
    return NULL;
}
