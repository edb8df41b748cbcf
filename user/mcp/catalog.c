// SPDX-License-Identifier: Apache-2.0
#include "mcp/catalog.h"

#include "base/text.h"
#include "mcp/accepted_tools.h"
#include "mcp/pending.h"
#include "policy/check/tool_check.h"
#include "policy/lang/methods.h"
#include "policy/lang/tools.h"

#define MAX_PAGES 256
#define MAX_DEFINITION_BYTES (256U << 10)
#define MAX_CATALOG_BYTES (16U << 20)
#define MAX_TOOL_NAME 512

bool tool_could_be_allowed(const struct gate *gate, const char *name)
{
    vec_foreach(policy, &gate->policies)
        if (!could_be_allowed(*policy, &(struct tool_call){gate->name, name, NULL, gate->uid}))
            return false;
    return true;
}

const json_t *known_tool(const struct gate *gate, const char *name)
{
    const json_t *tool = json_object_get(gate->catalog.tools, name);

    return !gate->catalog.is_stale && json_flag(tool, "listed") ? tool : NULL;
}

/* Text that a model reads and a person does not see. Variation selectors can carry bytes too. */
static bool hides_text(const char *text, size_t size)
{
    u32 point = 0;

    for (size_t i = 0; i < size;) {
        i += utf8_decode(text + i, size - i, &point) ?: 1;
        if ((is_deceptive(point) && point != '\n' && point != '\t' && point != '\r') ||
            (point >= 0xe0100 && point <= 0xe01ef))
            return true;
    }
    return false;
}

static bool hides_anything(json_t *value)
{
    bool hides = hides_text(json_string_value(value), json_string_length(value));

    json_foreach_item(part, value)
        hides = hides || hides_anything(part);
    json_foreach_member(key, part, value)
        hides = hides || hides_text(key, strlen(key)) || hides_anything(part);
    return hides;
}

static void note(struct gate *gate, const char *event, const char *name, const char *reason)
{
    json_decref(gate->backend->ask(
        gate->backend, json_pack("{ss ss so ss}", "do", "note", "event", event, "target",
                                 json_sprintf("%s/%s", gate->name, name), "reason", reason)));
}

/* Returns whether any policy pins this server's tools; RET_DIFFERS is whether this is not among
 * them. */
static bool check_pins(const struct gate *gate, const char *name, const char *digest,
                       bool *ret_differs)
{
    bool pinned = false;

    vec_foreach(policy, &gate->policies) {
        const struct server *server = server_named(*policy, gate->name);
        bool found = false;

        if (!server || !server->pins.count)
            continue;
        vec_foreach(pin, &server->pins)
            found |= streq(pin->name, name) && streq(pin->text, digest);
        pinned = true;
        *ret_differs |= !found;
    }
    return pinned;
}

/* {name, digest, definition}; NULL for what cannot be a tool, or is over a limit. */
static json_t *make_offer(struct gate *gate, json_t *definition)
{
    const char *name = json_text(definition, "name");
    auto_buf struct buf text = {};
    char digest[SHA256_HEX + 1];

    put_json_line(&text, definition);
    if (!*name || strlen(name) != json_string_length(json_object_get(definition, "name")) ||
        strlen(name) > MAX_TOOL_NAME || text.failed || json_digest(definition, digest) < 0)
        return NULL;
    gate->catalog.bytes -= json_count(json_object_get(gate->catalog.tools, name), "bytes");
    if (text.size > MAX_DEFINITION_BYTES || gate->catalog.bytes + text.size > MAX_CATALOG_BYTES ||
        json_object_size(gate->catalog.tools) >= MAX_TOOLS) {
        (void)json_object_del(gate->catalog.tools, name);
        note(gate, "tool-withheld", name,
             "it is over the limit of 256 KiB, or the server's tools are over that of 4,096 or 16 "
             "MiB");
        return NULL;
    }
    gate->catalog.bytes += text.size;
    return json_pack("{ss so ss#}", "name", name, "digest", json_sprintf("sha256:%s", digest),
                     "definition", text.data, (int)text.size - 1);
}

/* VERDICTS is the backend's reply to the offers. */
static void learn(struct gate *gate, json_t *definition, const json_t *offer,
                  const json_t *verdicts)
{
    const char *name = json_text(offer, "name"), *digest = json_text(offer, "digest");
    const bool is_new =
        !streq(json_text(json_object_get(gate->catalog.tools, name), "digest"), digest);
    auto_buf struct buf withheld = {};
    bool differs = false;

    if (method_in_rule(name)->name) {
        buf_puts(&withheld,
                 "its name is one of the protocol's own, so no rule could tell them apart");
    } else if (check_pins(gate, name, digest, &differs)) {
        if (differs)
            buf_printf(&withheld, "its definition, %s, is not one that the policy pins", digest);
    } else if (!json_is_array(json_object_get(verdicts, "changed"))) {
        buf_puts(&withheld,
                 json_optional(verdicts, "error") ?: "its definition could not be checked");
    } else if (json_lists(json_object_get(verdicts, "changed"), name)) {
        buf_printf(
            &withheld,
            "its definition has changed; a person can accept that with \"agbpf mcp accept %s\"",
            gate->name);
    }
    if (is_new && withheld.size)
        note(gate, "tool-withheld", name, buf_text(&withheld));
    if (is_new && hides_anything(definition))
        note(gate, "tool-flagged", name, "its definition has characters that a person cannot see");
    if (json_object_set_new(gate->catalog.tools, name,
                            json_pack("{ss sO* ss* sb sI}", "digest", digest, "schema",
                                      json_object_get(definition, "inputSchema"), "withheld",
                                      withheld.size ? buf_text(&withheld) : NULL, "listed", true,
                                      "bytes",
                                      (json_int_t)strlen(json_text(offer, "definition")) + 1)) < 0)
        out_of_memory();
}

static void forget_stale_tools(struct catalog *catalog)
{
    json_foreach_member(name, tool, catalog->is_stale ? catalog->tools : NULL)
        (void)json_object_del(tool, "listed");
    catalog->is_stale = false;
}

/* A misspelt name in a rule that denies would otherwise never show. */
static void note_absent_tools(struct gate *gate, const struct rule *rule)
{
    vec_foreach(pattern, &rule->tools) {
        const char *name = after_prefix(after_prefix(pattern->text, gate->name) ?: "", "/");
        char reason[256];

        if (!name || strchr(name, '/') || !is_literal_tool_part(name, strlen(name)) ||
            json_object_get(gate->catalog.tools, name))
            continue;
        (void)snprintf(reason, sizeof(reason),
                       "the rule %s names it, and the server lists no such tool", rule->name);
        note(gate, "tool-absent", name, reason);
    }
}

static void note_end_of_list(struct gate *gate)
{
    if (EXCHANGE(gate->catalog.was_whole, true))
        return;
    vec_foreach(policy, &gate->policies)
        vec_foreach(rule, &(*policy)->rules)
            note_absent_tools(gate, rule);
}

void filter_listing(struct gate *gate, struct rpc *response)
{
    json_t *result = json_object_get(response->root, "result"),
           *listed = json_object_get(result, "tools");
    json_auto_t *offers = json_array(), *sound = json_array(), *shown = json_array(),
                *names = json_object();

    forget_stale_tools(&gate->catalog);
    json_foreach_index(i, definition, listed)
        if (i < MAX_TOOLS && !json_object_get(names, json_text(definition, "name")) &&
            json_object_set(names, json_text(definition, "name"), json_true()) == 0 &&
            json_array_append_new(offers, make_offer(gate, definition)) == 0 &&
            json_array_append(sound, definition) < 0)
            out_of_memory();

    json_auto_t *verdicts =
        gate->backend->ask(gate->backend, json_pack("{ss sO}", "do", "offer", "tools", offers));
    json_foreach_index(i, definition, sound) {
        const char *name = json_text(definition, "name");

        learn(gate, definition, json_array_get(offers, i), verdicts);
        if (!json_optional(known_tool(gate, name), "withheld") && tool_could_be_allowed(gate, name))
            (void)json_array_append(shown, definition);
    }
    if (listed && !json_optional(result, "nextCursor"))
        note_end_of_list(gate);
    if (!(response->unlisted = json_array_size(listed) - json_array_size(shown)))
        return;
    rpc_edit(response);
    if (json_object_set(result, "tools", shown) < 0)
        out_of_memory();
    if (json_object_get(result, "cacheScope"))
        (void)json_object_set_new(result, "cacheScope", json_string("private"));
}

static void ask_for_page(struct gate *gate, json_t *cursor)
{
    make_token(gate->catalog.listing);
    wire_put(&gate->server.wire, json_pack("{ss ss ss s{sO* sO*}}", "jsonrpc", "2.0", "id",
                                           gate->catalog.listing, "method", "tools/list", "params",
                                           "cursor", cursor, "_meta", gate->catalog.meta));
}

void start_listing(struct gate *gate, const json_t *params)
{
    const json_t *version = request_meta(params, META_PREFIX "protocolVersion");

    if (gate->catalog.listing[0])
        return;
    json_decref(EXCHANGE(gate->catalog.meta,
                         version ? json_pack("{sO sO*}", META_PREFIX "protocolVersion", version,
                                             META_PREFIX "clientCapabilities",
                                             request_meta(params, META_PREFIX "clientCapabilities"))
                                 : NULL));
    gate->catalog.pages = 0;
    ask_for_page(gate, NULL);
}

void take_own_listing(struct gate *gate, struct rpc *response)
{
    json_t *cursor = json_at(response->root, "result.nextCursor");

    if (!gate->catalog.listing[0] ||
        !streq(json_string_value(response->id) ?: "", gate->catalog.listing))
        return;
    gate->catalog.listing[0] = '\0';
    filter_listing(gate, response);
    if (json_is_string(cursor) && ++gate->catalog.pages < MAX_PAGES)
        ask_for_page(gate, cursor);
    else
        resume_listed_calls(gate);
}
