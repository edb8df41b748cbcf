// SPDX-License-Identifier: Apache-2.0
#include "mcp/pending.h"

#include "base/text.h"
#include "mcp/catalog.h"
#include "mcp/changes.h"
#include "policy/lang/methods.h"
#include "policy/lang/redact.h"
#include "policy/lang/tools.h"
#include "schema/schema.h"

#define MAX_SHOWN_BYTES (256U << 10)
#define MAX_KEPT_LAYERS 64

void pending_free(struct pending *call)
{
    rpc_done(&call->rpc);
    json_decref(call->origin);
    json_decref(call->arguments);
    json_decref(call->judgement);
    free(call->copy);
    free(call);
}

static struct pending *new_call(struct side *asker, struct rpc *rpc)
{
    struct pending *call = malloc(sizeof(*call));

    if (!call)
        out_of_memory();
    *call = (struct pending){.asker = asker, .rpc = EXCHANGE(*rpc, (struct rpc){})};
    return call;
}

static bool may_ask(const json_t *layers)
{
    bool asks = false;

    json_foreach_item(layer, layers) {
        asks |= json_count(layer, "default") == VERDICT_ASK;
        json_foreach_item(rule, json_object_get(layer, "rules"))
            asks |= json_count(rule, "action") == VERDICT_ASK;
    }
    return asks;
}

/* Most calls need none. */
static const char *digest_of(struct pending *call)
{
    json_auto_t *identity =
        call->digest[0] ? NULL : json_pack("[bsO]", call->is_tool, call->name, call->arguments);

    if (!call->digest[0] && json_digest(identity, call->digest) < 0)
        out_of_memory();
    return call->digest;
}

/* A record keeps nothing that a policy redacts. */
static json_t *recordable_arguments(const struct gate *gate, const struct pending *call,
                                    int *masked)
{
    json_auto_t *copy = NULL;

    vec_foreach(policy, &gate->policies) {
        if (!(*policy)->redactions.count)
            continue;
        copy = copy ?: json_deep_copy(call->arguments);

        const int r = copy ? redact(*policy, copy) : -ENOMEM;
        if (r < 0)
            return json_object();
        *masked += r;
    }
    return json_incref(copy ?: call->arguments);
}

static json_t *describe(struct gate *gate, struct pending *call)
{
    int masked = call->rpc.masked;
    json_auto_t *arguments = recordable_arguments(gate, call, &masked);
    auto_buf struct buf text = {}, target = {};
    const size_t size = put_arguments(&text, arguments, MAX_RECORDED_ARGV, true);
    json_t *request = json_object();

    buf_puts(&target, gate->name);
    buf_putc(&target, '/');
    buf_puts(&target, call->name);
    set_member(request, "do", json_string_nocheck("judge"));
    set_member(request, "target", target.failed ? NULL : json_string(buf_text(&target)));
    set_member(request, "arguments", json_string(buf_text(&text)));
    if (gate->stamp)
        set_member(request, "stamp", json_incref(gate->stamp));
    if (size > MAX_RECORDED_ARGV)
        set_count(request, "arguments_bytes", size);
    if (masked)
        set_member(request, "masked", json_integer(masked));
    return request;
}

static json_t *layers_for(const struct gate *gate, const struct pending *call)
{
    const struct tool_call asked = {gate->name, call->name, call->arguments, gate->uid};
    json_t *layers = json_incref(json_object_get(gate->layers, call->name));
    bool may_keep = true;

    if (layers)
        return layers;
    layers = json_array();
    vec_foreach(policy, &gate->policies) {
        append_item(layers, rules_for_tool(*policy, &asked));
        may_keep &= !arguments_matter(*policy, &asked);
    }
    if (json_object_size(gate->layers) >= MAX_KEPT_LAYERS)
        (void)json_object_clear(gate->layers);
    if (may_keep && call->is_tool)
        (void)json_object_set(gate->layers, call->name, layers);
    return layers;
}

/* Clients list, poll and complete all the time, so that is recorded only where a rule speaks of it.
 */
static bool needs_no_verdict(const struct pending *call, const json_t *layers)
{
    json_foreach_item(layer, layers)
        if (json_array_size(json_object_get(layer, "rules")))
            return false;
    return !call->answer && method_in_rule(call->name)->standing >= STANDING_OPEN;
}

static json_t *request_verdict(struct gate *gate, struct pending *call)
{
    json_auto_t *layers = layers_for(gate, call);
    auto_buf struct buf shown = {};

    if (needs_no_verdict(call, layers))
        return json_pack("{ss sO*}", "do", "pass", "stamp", gate->stamp);

    json_t *request = describe(gate, call);
    int r = json_object_set(request, "layers", layers);
    if (call->misfits)
        set_member(request, "misfits", json_true());
    if (r == 0 && (call->answer || call->continues || may_ask(layers))) {
        (void)put_arguments(&shown, call->arguments, MAX_SHOWN_BYTES, false);
        r = json_object_update_new(
            request, json_pack("{ss ss ss ss* sb sb}", "asker", call->approved_for, "digest",
                               digest_of(call), "shown", buf_text(&shown), "answer",
                               call->answer
                                   ?: has_room_to_wait(gate, call) ? NULL
                                                                   : "too-many-waiting",
                               "can_elicit", can_elicit(gate, call), "continues", call->continues));
    }
    if (r < 0)
        out_of_memory();
    return request;
}

static void put_refusal(struct buf *out, const struct gate *gate, const struct pending *call)
{
    const char *reason = json_optional(call->judgement, "reason");

    buf_printf(out, "agbpf refused %s/%s (rule %s%s%s). %s", gate->name, call->name,
               json_optional(call->judgement, "rule") ?: "floor:fault", reason ? ", " : "",
               reason ?: "", json_text(call->judgement, "message"));
    out->size -= buf_text(out)[out->size - 1] == ' ';
}

/* A model is shown a tool's result, and seldom an error. But whoever asks for a task takes any
 * result for one. */
static void refuse(struct gate *gate, struct pending *call)
{
    const bool modern = call->origin ? json_flag(call->origin, "modern") : is_modern(&call->rpc);
    auto_buf struct buf text = {};

    put_refusal(&text, gate, call);
    if (call->origin ? streq(json_text(call->origin, "method"), "tools/call")
                     : call->is_tool &&
                           (modern || !json_is_object(json_object_get(call->rpc.params, "task"))))
        send_result(&call->asker->wire, call->rpc.id,
                    json_pack("{ss* s[{ss so}] sb}", "resultType", modern ? "complete" : NULL,
                              "content", "type", "text", "text", json_lossless(buf_text(&text)),
                              "isError", true));
    else
        send_error(&call->asker->wire, call->rpc.id, RPC_REFUSED, buf_text(&text));
    pending_free(call);
}

void refuse_by_floor(struct gate *gate, struct pending *call, const char *floor,
                     const char *message)
{
    json_t *request = describe(gate, call);

    (void)json_object_del(request, "stamp");
    (void)json_object_update_new(
        request, json_pack("{ss so}", "floor", floor, "message", json_lossless(message)));
    json_decref(EXCHANGE(call->judgement, gate->backend->ask(gate->backend, request)));
    refuse(gate, call);
}

/* Returns whether another is to be judged. */
static bool next_input(const struct gate *gate, struct pending *call)
{
    json_t *requests = json_at(call->rpc.root, "result.inputRequests");

    call->input =
        call->input ? json_object_iter_next(requests, call->input) : json_object_iter(requests);

    const json_t *request = call->input ? json_object_iter_value(call->input) : NULL;
    call->name = json_text(request, "method");
    json_decref(EXCHANGE(call->arguments,
                         json_incref(json_object_get(request, "params")) ?: json_object()));
    call->answer = NULL;
    call->digest[0] = '\0';
    return request;
}

/* Returns whether the call is done with. */
static bool let_through(struct gate *gate, struct pending *call)
{
    gate->has_roots |= streq(call->name ?: "", "roots/list");
    if (call->origin && next_input(gate, call))
        return false;
    if (call->origin)
        rpc_forward(&call->asker->wire, &call->rpc);
    else
        open_request(gate, call->asker, &call->rpc,
                     is_modern(&call->rpc)
                         ? json_pack("{ss ss}", "digest", digest_of(call), "approved",
                                     call->answer ? call->approved_for : "")
                         : json_object());
    pending_free(call);
    return true;
}

static bool only_audits(const struct gate *gate)
{
    vec_foreach(policy, &gate->policies)
        if (!(*policy)->audit)
            return false;
    return true;
}

static bool is_from_server(const struct gate *gate, const struct pending *call)
{
    return call->origin || call->asker == &gate->server;
}

/* These return whether it may be judged now; otherwise it has been taken. */
static bool check_sender(struct gate *gate, struct pending *call)
{
    if (call->is_tool || (method_named(call->name)->senders &
                          (is_from_server(gate, call) ? FROM_SERVER : FROM_CLIENT)))
        return true;
    refuse_by_floor(gate, call, "protocol", "MCP has no such request from that side.");
    return false;
}

static bool check_tool(struct gate *gate, struct pending *call)
{
    const json_t *tool = known_tool(gate, call->name);
    json_t *schema = json_object_get(tool, "schema");
    const bool is_withheld = !tool || json_optional(tool, "withheld");
    auto_buf struct buf message = {};
    struct error error;

    if (!call->is_tool || !tool_could_be_allowed(gate, call->name) ||
        (call->answer && !streq(call->answer, "approved")))
        return true;
    if (is_withheld && !EXCHANGE(call->was_listed, true) && has_room_to_wait(gate, call)) {
        start_listing(gate, call->rpc.params);
        wait_in_stage(gate, call, STAGE_LISTING);
        return false;
    }

    const int fits = is_withheld ? -ENOENT
                     : schema    ? schema_check(schema, call->arguments, &error)
                                 : 1;
    call->misfits = fits <= 0;
    if (fits > 0 || (fits != -ENOENT && only_audits(gate)))
        return true;
    if (fits == -ENOENT)
        buf_printf(&message, "The tool is withheld: %s.",
                   json_optional(tool, "withheld") ?: "the server has not listed it");
    else
        buf_printf(&message,
                   fits ? "The tool's schema cannot be applied: %s."
                        : "The arguments do not fit the tool's schema: %s.",
                   error.text);
    refuse_by_floor(gate, call, fits == -ENOENT ? "definition" : "schema", buf_text(&message));
    return false;
}

/* The rules see what the client will. An unknown request is treated as a client's is. */
static int mask_call(const struct gate *gate, struct pending *call)
{
    return call->origin || (call->asker == &gate->server && method_named(call->name)->name)
               ? mask_message(&gate->policies, &call->rpc)
               : 0;
}

/* What was approved or pinned under the old ones need not hold. */
static bool adopts_new_policies(struct gate *gate, struct pending *call)
{
    if (!json_object_get(call->judgement, "policies") || !gate_take_policies(gate, call->judgement))
        return false;
    gate->catalog.is_stale = true;
    call->was_listed = call->continues = false;
    call->answer = NULL;
    return mask_call(gate, call) >= 0;
}

/* Returns whether it must be judged again. */
static bool act_on_verdict(struct gate *gate, struct pending *call)
{
    const char *outcome = json_text(call->judgement, "outcome");

    if (streq(outcome, "allow"))
        return !let_through(gate, call);
    if (streq(outcome, "hold"))
        wait_in_stage(gate, call, STAGE_HELD);
    else
        (streq(outcome, "elicit") ? elicit : refuse)(gate, call);
    return false;
}

void advance_call(struct gate *gate, struct pending *call)
{
    for (bool again = true; again && check_sender(gate, call) && check_tool(gate, call);) {
        json_decref(EXCHANGE(call->judgement,
                             gate->backend->ask(gate->backend, request_verdict(gate, call))));
        again = adopts_new_policies(gate, call) || act_on_verdict(gate, call);
    }
}

/* A method's arguments are its parameters, but for those that carry the protocol. */
static json_t *arguments_of(const struct pending *call)
{
    json_t *given =
        call->is_tool ? json_object_get(call->rpc.params, "arguments") : call->rpc.params;

    if (!json_is_object(given))
        return json_object();
    if (call->is_tool)
        return json_incref(given);

    json_t *arguments = json_copy(given);
    remove_members(arguments, TEXTS("_meta", "requestState", "inputResponses"));
    return arguments;
}

void continuation_key(const char *digest, json_t *state, char ret[static SHA256_HEX + 1])
{
    json_auto_t *pair = json_pack("[sO?]", digest, state);

    if (json_digest(pair, ret) < 0)
        out_of_memory();
}

static void take_continuation(struct gate *gate, struct pending *call)
{
    char key[SHA256_HEX + 1];

    if (!json_object_get(call->rpc.params, "requestState") &&
        !json_object_get(call->rpc.params, "inputResponses"))
        return;
    continuation_key(digest_of(call), json_object_get(call->rpc.params, "requestState"), key);
    (void)snprintf(call->approved_for, sizeof(call->approved_for), "%s",
                   json_text(gate->continuations, key));
    call->answer = call->approved_for[0] ? "approved" : NULL;
    call->continues = json_object_del(gate->continuations, key) == 0;
}

/* From 2026-07-28 a server keeps no state, so it cannot tell an answer that it never asked for. */
static bool brings_roots(const json_t *params)
{
    json_foreach_member(key, response, json_object_get(params, "inputResponses"))
        json_foreach_member(name, part, response)
            if (strncasecmp(name, "root", strlen("root")) == 0)
                return true;
    return false;
}

void begin_call(struct gate *gate, struct side *from, struct rpc *rpc)
{
    struct pending *call = new_call(from, rpc);
    const bool returns = from == &gate->client &&
                         after_prefix(json_text(call->rpc.params, "requestState"), "agbpf-");

    call->is_tool = from == &gate->client && streq(call->rpc.method, "tools/call");
    call->name = call->is_tool ? json_text(call->rpc.params, "name") : call->rpc.method;
    call->arguments = arguments_of(call);
    if (mask_call(gate, call) < 0) {
        json_decref(EXCHANGE(call->arguments, json_object()));
        refuse_by_floor(gate, call, "fault", "Masking its arguments took too long.");
    } else if (from == &gate->client && !gate->has_roots && brings_roots(call->rpc.params)) {
        refuse_by_floor(gate, call, "state",
                        "It brings roots that the server was not let ask for.");
    } else if (returns && !(digest_of(call), take_returned_answer(gate, call))) {
        refuse_by_floor(gate, call, "state",
                        "That requestState is not for this call, has been used, or has timed out.");
    } else {
        if (!returns)
            take_continuation(gate, call);
        advance_call(gate, call);
    }
}

void begin_input_requests(struct gate *gate, struct rpc *rpc, json_t *origin)
{
    struct pending *call = new_call(&gate->client, rpc);

    call->origin = json_incref(origin);
    if (!let_through(gate, call))
        advance_call(gate, call);
}
