// SPDX-License-Identifier: Apache-2.0
#include "base/file.h"
#include "scan/run.h"

#define MAX_PAGES 100
#define ID_OF_START 1

static void send_message(const struct tool_listing *listing, json_t *message)
{
    auto_buf struct buf line = {};

    set_member(message, "jsonrpc", json_string("2.0"));
    put_new_json_line(&line, message);
    (void)write_all(listing->to_server, line.data, line.size);
}

void ask_for_tools(struct tool_listing *listing)
{
    send_message(listing,
                 json_pack("{si ss s{ss s{} s{ss ss}}}", "id", ID_OF_START, "method", "initialize",
                           "params", "protocolVersion", "2025-11-25", "capabilities", "clientInfo",
                           "name", "client", "version", "1"));
}

/* A server that refused `initialize` is of the revision that has no handshake. */
static void ask_for_page(const struct tool_listing *listing, json_t *cursor)
{
    json_t *params = json_pack("{sO*}", "cursor", cursor);

    if (json_is_null(json_array_get(listing->said, 0)))
        set_member(params, "_meta",
                   json_pack("{ss s{}}", "io.modelcontextprotocol/protocolVersion", "2026-07-28",
                             "io.modelcontextprotocol/clientCapabilities"));
    send_message(listing,
                 json_pack("{sI ss so}", "id", (json_int_t)json_array_size(listing->said) + 1,
                           "method", "tools/list", "params", params));
}

void take_server_line(struct tool_listing *listing, const char *line, size_t size)
{
    json_auto_t *message = json_loadb(line, size, JSON_ALLOW_NUL, NULL);
    json_t *result = json_object_get(message, "result"),
           *cursor = json_object_get(result, "nextCursor");
    const u64 id = json_count(message, "id");

    if (json_object_get(message, "method") || id != json_array_size(listing->said) + 1 ||
        listing->to_server < 0)
        return;
    append_item(listing->said, json_incref(result ?: json_null()));
    if (id == ID_OF_START && result)
        send_message(listing, json_pack("{ss}", "method", "notifications/initialized"));
    if (id == ID_OF_START || (json_is_string(cursor) && id <= MAX_PAGES))
        return ask_for_page(listing, id == ID_OF_START ? NULL : cursor);

    const json_t *offered = json_object_get(json_array_get(listing->said, 0), "capabilities");
    listing->is_whole =
        result ? !json_is_string(cursor) : offered && !json_object_get(offered, "tools");
    close_fd(&listing->to_server);
}
