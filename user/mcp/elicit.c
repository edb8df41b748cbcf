// SPDX-License-Identifier: Apache-2.0
/* Up to 2025-11-25 the question is a request of ours. From 2026-07-28 it is our response, and the
 * client repeats its call with the answer. Either way all that leaves the gate is a random token,
 * which serves once. */
#include "mcp/pending.h"

#include "base/text.h"

#define INPUT_KEY "agbpf-approval"

bool offers_forms(const json_t *capabilities)
{
    const json_t *modes = json_object_get(capabilities, "elicitation");

    return json_is_object(modes) && (!json_object_size(modes) || json_object_get(modes, "form"));
}

bool can_elicit(const struct gate *gate, const struct pending *call)
{
    if (call->origin)
        return false;
    if (call->asker != &gate->client || !is_modern(&call->rpc))
        return gate->client_elicits;
    return (call->is_tool || streq(call->name, "resources/read") ||
            streq(call->name, "prompts/get")) &&
           offers_forms(request_meta(call->rpc.params, META_PREFIX "clientCapabilities"));
}

/* Some clients accept a form that has no field without showing it. */
static json_t *question(const struct gate *gate, const struct pending *call)
{
    const char *message = json_optional(call->judgement, "message");
    auto_buf struct buf text = {}, arguments = {};

    (void)put_arguments(&arguments, call->arguments, MAX_RECORDED_ARGV, false);
    buf_printf(&text, "agbpf: allow %s/", gate->name);
    put_display(&text, call->name);
    buf_printf(&text, "? (rule %s)\n%s%s%s", json_text(call->judgement, "rule"), message ?: "",
               message ? "\n" : "", buf_text(&arguments));
    return json_pack("{ss s{ss s{s{ss ss sb}}}}", "message", buf_text(&text), "requestedSchema",
                     "type", "object", "properties", "approve", "type", "boolean", "title",
                     "Allow this call", "default", true);
}

void elicit(struct gate *gate, struct pending *call)
{
    const bool returns = call->asker == &gate->client && is_modern(&call->rpc);

    make_token(call->token);
    if (returns)
        send_result(&gate->client.wire, call->rpc.id,
                    json_pack("{ss s{s{ss so}} ss}", "resultType", "input_required",
                              "inputRequests", INPUT_KEY, "method", "elicitation/create", "params",
                              question(gate, call), "requestState", call->token));
    else
        wire_put(&gate->client.wire,
                 json_pack("{ss ss ss so}", "jsonrpc", "2.0", "id", call->token, "method",
                           "elicitation/create", "params", question(gate, call)));
    wait_in_stage(gate, call, returns ? STAGE_RETURNED : STAGE_ELICITED);
}

static bool approves(const json_t *answer)
{
    const json_t *box = json_at(answer, "content.approve");

    return streq(json_text(answer, "action"), "accept") && (!box || json_is_true(box));
}

void take_elicited_answer(struct gate *gate, const struct rpc *response)
{
    struct pending *call =
        find_by_token(gate, STAGE_ELICITED, json_string_value(response->id) ?: "");

    if (!call)
        return;
    end_wait(gate, call, approves(json_object_get(response->root, "result")), NULL);
    advance_call(gate, call);
}

bool take_returned_answer(struct gate *gate, struct pending *call)
{
    static const char *const ours[] = {"requestState", "inputResponses"};
    json_t *params = call->rpc.params;
    struct pending *first = find_by_token(gate, STAGE_RETURNED, json_text(params, "requestState"));
    const bool valid = first && streq(first->digest, call->digest);

    if (!first)
        return false;
    end_wait(gate, first,
             valid &&
                 approves(json_object_get(json_object_get(params, "inputResponses"), INPUT_KEY)),
             valid ? NULL : "withdrawn");
    call->answer = first->answer;
    memcpy(call->approved_for, first->approved_for, sizeof(call->approved_for));
    call->continues = first->continues;
    rpc_edit(&call->rpc);
    rpc_edit(&first->rpc);
    if (json_object_update(call->rpc.spellings, first->rpc.spellings) < 0)
        out_of_memory();
    /* The server gets those that the call had before we asked. */
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        if (json_object_set(params, ours[i], json_object_get(first->rpc.params, ours[i])) < 0)
            (void)json_object_del(params, ours[i]);
    pending_free(first);
    return valid;
}
