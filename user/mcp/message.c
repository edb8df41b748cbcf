// SPDX-License-Identifier: Apache-2.0
#include "mcp/message.h"

#include "base/arena.h"
#include "base/json_reader.h"
#include "base/numbers.h"
#include "base/text.h"
#include "mcp/changes.h"

#include <ctype.h>
#include <strings.h>

#define MAX_NAME_SIZE 512 /* of a method, a tool or an id */

void rpc_done(struct rpc *rpc)
{
    json_decref(TAKE_PTR(rpc->root));
    json_decref(TAKE_PTR(rpc->id));
    json_decref(TAKE_PTR(rpc->spellings));
}

/* Each value but the first follows one of these, outside any string. */
static bool has_too_many_values(const char *line, size_t size)
{
    size_t count = 0;
    bool quoted = false;

    for (size_t i = 0; i < size && size > MAX_VALUES; i++) {
        count += !quoted && (line[i] == ',' || line[i] == '[' || line[i] == '{');
        quoted ^= line[i] == '"';
        i += line[i] == '\\';
    }
    return count > MAX_VALUES;
}

static bool is_surrogate(const char *at, const char *end, const char *halves)
{
    return end - at >= 6 && at[0] == '\\' && at[1] == 'u' && tolower((u8)at[2]) == 'd' && at[3] &&
           strchr(halves, tolower((u8)at[3])) && isxdigit((u8)at[4]) && isxdigit((u8)at[5]);
}

/* JavaScript makes these when it cuts a string. They become U+FFFD. */
static void replace_lone_surrogates(char *line, size_t size)
{
    const char *end = line + size;

    for (char *at = line; at < end && (at = memchr(at, '\\', end - at)); at += 2) {
        if (is_surrogate(at, end, "89ab") && is_surrogate(at + 6, end, "cdef"))
            at += 6;
        else if (is_surrogate(at, end, "89abcdef"))
            memcpy(at + 2, (char[]){'f', 'f', 'f', 'd'}, 4);
    }
}

/* The digests of accepted and pinned tools are of their definitions as they read so. */
static bool lists_tools(const json_t *root)
{
    return json_at(root, "result.tools");
}

static const char *load(struct rpc *rpc)
{
    auto_buf struct buf mended = {};
    json_error_t problem;

    if ((rpc->root = json_read_integers(rpc->line, rpc->size)))
        return NULL;
    /* jansson overlooks one that follows a number or a word. */
    if (memchr(rpc->line, '\0', rpc->size))
        return "it is not JSON";
    if ((rpc->root = load_any_numbers(rpc->line, rpc->size, lists_tools, &problem)))
        return NULL;
    if (json_error_code(&problem) == json_error_invalid_syntax &&
        memmem(rpc->line, rpc->size, "\\u", 2)) {
        buf_put(&mended, rpc->line, rpc->size);
        replace_lone_surrogates(mended.data, mended.size);
        rpc->root = load_any_numbers(buf_text(&mended), mended.size, lists_tools, &problem);
        rpc->is_mended = true;
    }
    if (rpc->root)
        return NULL;
    return json_error_code(&problem) == json_error_duplicate_key ? "it repeats a key"
           : json_error_code(&problem) == json_error_numeric_overflow
               ? "it has a number over the limit of 1.8e308"
               : "it is not JSON";
}

static json_t *read_id(const struct rpc *rpc, json_t *id)
{
    json_auto_t *spellings =
        json_is_real(id) ? spellings_of(rpc->root, rpc->line, rpc->size) : NULL;

    return spellings ? json_pack("[Os]", id, spelling_of(spellings, id)) : json_incref(id);
}

/* Go's parser takes "Name", and "paramſ", for the member in any case. */
static const char *fold(struct buf *out, const char *key)
{
    for (out->size = 0; *key; key++) {
        if (!isascii(*key) && after_prefix(key, "\u017f"))
            buf_putc(out, (key += 1, 's'));
        else if (!isascii(*key) && after_prefix(key, "\u212a"))
            buf_putc(out, (key += 2, 'k'));
        else
            buf_putc(out, tolower((u8)*key));
    }
    return buf_text(out);
}

static bool is_folded(const char *key)
{
    while ((signed char)*key > 0 && (*key < 'A' || *key > 'Z'))
        key++;
    return !*key;
}

/* Is FOLDED one of KNOWN, which KEY spells otherwise? Those start with no capital. */
static bool is_misspelled(const char *key, const char *folded, const char *const *known)
{
    for (; *known; known++)
        if (**known == *folded && strcasecmp(*known, folded) == 0)
            return !streq(*known, key);
    return false;
}

/* KNOWN are the members that the gate reads. */
static bool is_ambiguous(json_t *object, const char *const *known)
{
    auto_buf struct buf room = {};
    json_auto_t *others = NULL;

    json_foreach_member(key, value, object) {
        const char *folded = is_folded(key) ? key : fold(&room, key);

        if (is_misspelled(key, folded, known))
            return true;
        if (folded == key || streq(folded, key))
            continue;
        if (json_object_get(object, folded) || json_object_get(others, folded) ||
            json_object_set_new(others = others ?: json_object(), folded, json_true()) < 0)
            return true;
    }
    return false;
}

static bool is_plain_name(const json_t *value)
{
    return json_is_string(value) && json_string_length(value) <= MAX_NAME_SIZE &&
           strlen(json_string_value(value)) == json_string_length(value);
}

static const char *check_envelope(struct rpc *rpc)
{
    static const char *const outer[] = {"jsonrpc", "id",    "method", "params",
                                        "result",  "error", NULL};
    static const char *const inner[] = {"name",           "arguments", "uri", "requestState",
                                        "inputResponses", "_meta",     NULL};
    json_t *method = json_object_get(rpc->root, "method"), *id = json_object_get(rpc->root, "id");
    json_t *name = json_object_get(rpc->params, "name"),
           *arguments = json_object_get(rpc->params, "arguments");
    const int kinds =
        !!method + !!json_object_get(rpc->root, "result") + !!json_object_get(rpc->root, "error");

    if (json_is_number(id) || is_plain_name(id))
        rpc->id = read_id(rpc, id);
    if (!streq(json_text(rpc->root, "jsonrpc"), "2.0") || kinds != 1 ||
        (method && !is_plain_name(method)) || (method && id && !rpc->id) ||
        (rpc->params && !json_is_object(rpc->params)))
        return "it is not a JSON-RPC 2.0 message as MCP has them";
    if (is_ambiguous(rpc->root, outer) || is_ambiguous(rpc->params, inner) ||
        is_ambiguous(arguments, (const char *[]){NULL}))
        return "it has keys that differ only in letter case, or from those of the protocol";
    if (streq(json_string_value(method) ?: "", "tools/call") &&
        (!is_plain_name(name) ||
         (arguments && !json_is_object(arguments) && !json_is_null(arguments))))
        return "a tool call needs a name of up to 512 bytes, and its arguments as an object";
    /* Python would take it for a byte of a file's name, which no rule could see. */
    if (method && id && rpc->is_mended)
        return "a string in it has half of a surrogate pair, as when text is cut within an emoji";
    return NULL;
}

const char *rpc_parse(char *line, size_t size, struct rpc *ret)
{
    *ret = (struct rpc){.line = line, .size = size};
    if (has_too_many_values(line, size))
        return "it is over the limit of 1,000,000 values";

    const char *problem = load(ret);
    if (problem)
        return problem;
    if (json_is_array(ret->root))
        return "batches are not supported";
    /* Python would end a line there, and find a message inside this one. */
    for (char *at = line; (at = memchr(at, '\r', line + size - at)); *at = ' ') {
    }
    ret->method = json_optional(ret->root, "method");
    ret->params = json_object_get(ret->root, "params");
    return check_envelope(ret);
}

void rpc_edit(struct rpc *rpc)
{
    if (rpc->line)
        rpc->spellings = spellings_of(rpc->root, TAKE_PTR(rpc->line), rpc->size);
}

void rpc_forward(struct wire *to, struct rpc *rpc)
{
    if (rpc->line) {
        wire_put_line(to, rpc->line, rpc->size);
        /* At once, so that the receiver works while the gate tidies up. */
        if (to->out >= 0)
            wire_flush(to);
        return;
    }
    report_changes(rpc);
    put_json_spelled(&to->output, rpc->root, rpc->spellings);
    buf_putc(&to->output, '\n');
}

char *id_key(const json_t *id)
{
    auto_buf struct buf key = {};

    id = json_array_get(id, 0) ?: id;
    if (json_is_string(id))
        buf_printf(&key, "\"%s", json_string_value(id));
    else if (json_is_integer(id) && json_integer_value(id) >= 0)
        buf_put_number(&key, json_integer_value(id));
    else if (json_is_integer(id))
        buf_printf(&key, "%lld", json_integer_value(id));
    else
        buf_printf(&key, json_is_real(id) ? "%.17g" : "none", json_real_value(id));
    if (!*buf_text(&key))
        out_of_memory();
    return TAKE_PTR(key.data);
}

const json_t *request_meta(const json_t *params, const char *key)
{
    return json_object_get(json_object_get(params, "_meta"), key);
}

/* MCP leaves an unknown id out, where JSON-RPC has null. */
static void send_response(struct wire *to, json_t *id, const char *member, json_t *body)
{
    json_auto_t *owned = body;

    buf_puts(&to->output, id ? "{\"jsonrpc\":\"2.0\",\"id\":" : "{\"jsonrpc\":\"2.0\"");
    if (json_is_array(id))
        buf_puts(&to->output, json_string_value(json_array_get(id, 1)));
    else if (id)
        put_json_spelled(&to->output, id, NULL);
    buf_printf(&to->output, ",\"%s\":", member);
    put_json_spelled(&to->output, owned, NULL);
    buf_puts(&to->output, "}\n");
}

void send_result(struct wire *to, json_t *id, json_t *result)
{
    send_response(to, id, "result", result);
}

void send_error(struct wire *to, json_t *id, int code, const char *text)
{
    send_response(to, id, "error",
                  json_pack("{si so}", "code", code, "message", json_lossless(text)));
}
