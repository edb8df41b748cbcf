// SPDX-License-Identifier: Apache-2.0
#include "policy/lang/http_patterns.h"

#include "base/secrets.h"
#include "base/text.h"
#include "policy/lang/http_paths.h"
#include "policy/lang/words.h"

#include <ctype.h>
#include <strings.h>

#define UPPER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

struct parts {
    const char *method; /* or NULL */
    bool is_secure;
    const char *authority, *rest;
};

bool looks_like_request(const char *text)
{
    text += strspn(text, UPPER_CASE "*{,} ");
    return after_prefix(text, "http") && strstr(text, "://");
}

static const char *split(struct arena *arena, const char *text, struct parts *ret)
{
    const char *scheme = strstr(text, "://");
    const size_t method_size = strcspn(text, " ");
    char *method =
        scheme && text + method_size < scheme ? arena_copy(arena, text, method_size) : NULL;

    for (char *at = method; at && *at; at++)
        *at = (char)toupper((u8)*at);
    if (method && !streq(method, "*") && !is_made_of(method, UPPER_CASE "-_"))
        return "does not start with one method; write several as {GET,POST}";
    text += method ? method_size + strspn(text + method_size, " ") : 0;
    ret->method = method && !streq(method, "*") ? method : NULL;
    ret->is_secure = strncasecmp(text, "https://", strlen("https://")) == 0;
    if (!ret->is_secure && strncasecmp(text, "http://", strlen("http://")) != 0)
        return "is not a method and a URL, such as \"GET https://example.com/path\"";
    text = strstr(text, "://") + strlen("://");
    ret->authority = arena_copy(arena, text, strcspn(text, "/?# "));
    ret->rest = text + strlen(ret->authority);
    return NULL;
}

/* What was escaped for the URL stays literal in the pattern. */
const char *as_path_pattern(struct arena *arena, const char *path, const char *kept)
{
    auto_buf struct buf out = {};

    while (*path) {
        u8 byte = 0;

        if (kept && *path == '%' && path[1] && parse_hex(path + 1, &byte, 1) == 0) {
            buf_puts(&out, byte && strchr("*?[\\", byte) ? "\\" : "");
            put_decoded(&out, path, 3, kept);
            path += 3;
        } else {
            const bool is_escaped = *path == '\\';

            byte = take_byte(&path);
            buf_puts(&out, is_escaped && strchr("*?[\\", byte) ? "\\" : "");
            buf_putc(&out, byte);
        }
    }
    while (out.size && out.data[out.size - 1] == '/')
        out.size--;
    return arena_text(arena, &out);
}

static const char *parse_pattern(struct arena *arena, const char *text, struct http_pattern *ret)
{
    struct parts parts;
    const char *problem = split(arena, text, &parts);

    if (problem)
        return problem;
    if (parts.rest[span_without(parts.rest, "?#")])
        return "has a query; a pattern covers every query, and \"where\" can test http.query";
    if (parts.rest[span_without(parts.rest, " ")])
        return "has a blank in its URL; write %20, or make a list of several patterns";
    if (strstr(parts.rest, "/../") || strstr(parts.rest, "/./") || ends_with(parts.rest, "/.."))
        return "has a . or a .. in its path";
    ret->method = parts.method;
    ret->is_secure = parts.is_secure;
    ret->paths[0] = as_path_pattern(arena, parts.rest, "/");
    ret->paths[1] = as_path_pattern(arena, parts.rest, "");

    const char *authority = unescape(arena, parts.authority, strlen(parts.authority));
    return parse_site(authority, strlen(authority), port_of_scheme(ret->is_secure), &ret->site);
}

void add_http_patterns(struct context *context, const struct pattern *pattern, http_patterns *list)
{
    const strings choices = expand_braces(context, pattern->text, pattern->at);

    vec_foreach(choice, &choices) {
        struct http_pattern parsed = {.at = pattern->at};
        const char *problem = parse_pattern(&context->arena, *choice, &parsed);

        if (problem) {
            report(context, pattern->at, "\"%s\" %s", pattern->text, problem);
            return;
        }
        vec_push(&context->arena, list, parsed);
    }
}

void add_host_patterns(struct context *context, const struct pattern *pattern, http_patterns *list)
{
    const char *url = strstr(pattern->text, "://")
                          ? pattern->text
                          : arena_printf(&context->arena, "https://%s", pattern->text);
    const size_t count = list->count;

    add_http_patterns(context, &(struct pattern){url, pattern->at}, list);
    if (list->count > count && (list->items[count].method || *list->items[count].paths[0]))
        report(context, pattern->at, "\"%s\" must be a host, with no method or path",
               pattern->text);
}

const char *parse_http_call(struct arena *arena, const char *text, struct http_call *call)
{
    struct parts parts;
    const char *problem = split(arena, text, &parts);

    if (problem || !parts.method)
        return problem ?: "needs a method before its URL";

    const char *blank = strchr(parts.rest, ' ');
    call->method = parts.method;
    call->is_secure = parts.is_secure;
    call->target = arena_printf(arena, "%s%.*s", *parts.rest == '/' ? "" : "/",
                                (int)strcspn(parts.rest, "# "), parts.rest);
    call->body = blank ? blank + 1 : NULL;
    call->body_size = blank ? strlen(call->body) : 0;
    return parse_one_site(parts.authority, strlen(parts.authority), port_of_scheme(call->is_secure),
                          &call->site);
}

void put_http_call(struct buf *out, const struct http_call *call)
{
    buf_puts(out, call->method);
    buf_puts(out, call->is_secure ? " https://" : " http://");
    put_site(out, &call->site, port_of_scheme(call->is_secure));
    (void)put_masked(out, call->target, strlen(call->target));
}

const char *pattern_of_request(struct arena *arena, const char *target)
{
    const char *scheme = strstr(target, "://"),
               *path = scheme ? strchr(scheme + strlen("://"), '/') : NULL;

    if (!path)
        return target;
    return arena_printf(arena, "%.*s%s", (int)(path - target), target,
                        as_literal(arena, arena_copy(arena, path, strcspn(path, "?"))));
}
