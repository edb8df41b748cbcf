// SPDX-License-Identifier: Apache-2.0
/* What becomes of each message. */
#include "mcp/gate.h"

#include "base/text.h"
#include "mcp/catalog.h"
#include "mcp/changes.h"
#include "mcp/pending.h"
#include "policy/lang/methods.h"

#define MAX_CONTINUATIONS 256

void open_request(struct gate *gate, struct side *from, struct rpc *rpc, json_t *notes)
{
    rpc_forward(&other_side(gate, from)->wire, rpc);

    auto_free char *key = id_key(rpc->id);
    set_member(notes, "id", json_incref(rpc->id));
    set_member(notes, "method", json_incref(json_object_get(rpc->root, "method")));
    if (is_modern(rpc))
        set_member(notes, "modern", json_true());
    set_member(from->open, key, notes);
}

void fail_open_requests(struct gate *gate, const char *why)
{
    json_foreach_member(key, request, gate->client.open)
        send_error(&gate->client.wire, json_object_get(request, "id"), RPC_INTERNAL, why);
    (void)json_object_clear(gate->client.open);
    withdraw_calls(gate, why);
    gate->catalog.listing[0] = '\0';
}

static void take_request(struct gate *gate, struct side *from, struct rpc *rpc)
{
    auto_free char *key = id_key(rpc->id);
    const struct method *method = method_named(rpc->method);
    const bool is_clients = from == &gate->client;

    if (json_object_get(from->open, key) || is_waiting(gate, from, key)) {
        send_error(&from->wire, NULL, RPC_INVALID, "agbpf: a request with that id is open already");
    } else if (json_object_size(from->open) >= MAX_OPEN_REQUESTS) {
        send_error(&from->wire, rpc->id, RPC_INTERNAL,
                   "agbpf: over the limit of 1,024 open requests");
    } else if (method->standing != STANDING_FIXED || streq(rpc->method, "tools/call") ||
               !(method->senders & (is_clients ? FROM_CLIENT : FROM_SERVER))) {
        begin_call(gate, from, rpc);
    } else {
        if (is_clients && streq(rpc->method, "initialize"))
            gate->client_elicits = offers_forms(json_object_get(rpc->params, "capabilities"));
        open_request(gate, from, rpc, json_object());
    }
}

static void pass_on_unasked(struct gate *gate, struct side *from, struct rpc *rpc)
{
    if (from == &gate->server && mask_message(&gate->policies, rpc) < 0)
        remark_on_line(&gate->remarks, UNMASKABLE);
    else
        rpc_forward(&other_side(gate, from)->wire, rpc);
}

static void take_notification(struct gate *gate, struct side *from, struct rpc *rpc)
{
    if (streq(rpc->method, "notifications/cancelled")) {
        auto_free char *key = id_key(json_object_get(rpc->params, "requestId"));

        if (json_object_del(from->open, key) < 0 && is_waiting(gate, from, key)) {
            cancel_call(gate, from, key);
            return;
        }
    }
    if (from == &gate->server && streq(rpc->method, "notifications/tools/list_changed"))
        gate->catalog.is_stale = true;
    pass_on_unasked(gate, from, rpc);
}

/* The client will repeat the call, which needs no second answer. */
static void expect_continuation(struct gate *gate, const json_t *request, const json_t *result)
{
    char key[SHA256_HEX + 1];

    if (!json_optional(request, "digest"))
        return;
    continuation_key(json_text(request, "digest"), json_object_get(result, "requestState"), key);
    if (json_object_size(gate->continuations) >= MAX_CONTINUATIONS)
        (void)json_object_del(gate->continuations,
                              json_object_iter_key(json_object_iter(gate->continuations)));
    (void)json_object_set_new(gate->continuations, key,
                              json_string(json_text(request, "approved")));
}

static void take_result(struct gate *gate, struct rpc *rpc, json_t *request)
{
    json_t *result = json_object_get(rpc->root, "result");
    const char *method = json_text(request, "method");
    const json_t *inputs = json_object_get(result, "inputRequests");
    const bool is_about_itself = result && !inputs &&
                                 find_word(method, (const char *[]){"initialize", "server/discover",
                                                                    "tools/list", NULL}) >= 0;

    if (streq(method, "tools/list") && result)
        filter_listing(gate, rpc);
    if (streq(json_text(result, "resultType"), "input_required"))
        expect_continuation(gate, request, result);
    if (!is_about_itself && mask_message(&gate->policies, rpc) < 0)
        send_error(&gate->client.wire, rpc->id, RPC_INTERNAL,
                   "agbpf: the answer was not passed on: " UNMASKABLE);
    else if (json_object_size(inputs))
        begin_input_requests(gate, rpc, request);
    else
        rpc_forward(&gate->client.wire, rpc);
}

/* One that nobody waits for is dropped, as its receiver would. An error may have no id. */
static void take_response(struct gate *gate, struct side *from, struct rpc *rpc)
{
    auto_free char *key = id_key(rpc->id);
    struct side *to = other_side(gate, from);
    json_auto_t *request = json_incref(json_object_get(to->open, key));

    (void)json_object_del(to->open, key);
    if (!rpc->id && json_object_get(rpc->root, "error"))
        pass_on_unasked(gate, from, rpc);
    else if (!request && from == &gate->client)
        take_elicited_answer(gate, rpc);
    else if (!request)
        take_own_listing(gate, rpc);
    else if (from == &gate->server)
        take_result(gate, rpc, request);
    else
        rpc_forward(&to->wire, rpc);
}

/* Servers also print banners and logs there. One that looks like a message may have been the answer
 * to any request, so none is left waiting for it. */
static void reject(struct gate *gate, struct side *from, const struct rpc *rpc, const char *problem)
{
    auto_buf struct buf text = {};

    buf_printf(&text, "agbpf: a line from the %s was not passed on: %s",
               from == &gate->client ? "client" : "server", problem);
    if (from == &gate->client || (rpc->method && rpc->id))
        send_error(&from->wire, rpc->method ? rpc->id : NULL,
                   rpc->root ? RPC_INVALID : RPC_MALFORMED, buf_text(&text));
    else if (!rpc->line ||
             (!rpc->method && memmem(rpc->line, rpc->size, "\"jsonrpc\"", strlen("\"jsonrpc\""))))
        fail_open_requests(gate, buf_text(&text));
    if (from == &gate->server)
        remark_on_line(&gate->remarks, problem);
}

/* A request with no id might be carried out all the same. Some servers have notifications of their
 * own, under any name. */
static const char *check_notification(const struct gate *gate, const struct side *from,
                                      const struct rpc *rpc)
{
    if (!rpc->method || rpc->id || after_prefix(rpc->method, "notifications/") ||
        (from == &gate->server && !method_named(rpc->method)->name))
        return NULL;
    return "it is a request with no id";
}

void relay_from(struct gate *gate, struct side *from)
{
    char *line = NULL;

    for (ssize_t size; !gate->backend->gone && (size = wire_next(&from->wire, &line)) != -EAGAIN;) {
        CLEANUP(rpc_done) struct rpc rpc = {};

        if (size >= 0 && strspn(line, " \t\r") >= (size_t)size)
            continue;

        const char *problem =
            size < 0 ? "it is over the limit of 64 MiB" : rpc_parse(line, size, &rpc) ?: check_notification(gate, from, &rpc);
        if (problem)
            reject(gate, from, &rpc, problem);
        else
            (!rpc.method ? take_response
             : rpc.id    ? take_request
                         : take_notification)(gate, from, &rpc);
    }
}
