// SPDX-License-Identifier: Apache-2.0
#include "mcp/pending.h"

#include "base/text.h"
#include "base/time.h"

/* A parsed message takes about this much for each of its values. */
#define BYTES_PER_VALUE 64

static size_t weight_of(json_t *value)
{
    size_t weight = BYTES_PER_VALUE + 2 * json_string_length(value);

    json_foreach_item(part, value)
        weight += weight_of(part);
    json_foreach_member(key, part, value)
        weight += 2 * strlen(key) + weight_of(part);
    return weight;
}

bool has_room_to_wait(const struct gate *gate, const struct pending *call)
{
    size_t count = 0, bytes = 0;

    list_foreach(other, &gate->waiting) {
        count++;
        bytes += other->weight;
    }
    return !count ||
           (count < MAX_WAITING_CALLS && bytes + weight_of(call->rpc.root) <= MAX_WAITING_BYTES);
}

static u64 patience_ns(const struct gate *gate)
{
    u64 least = ~0ULL;

    vec_foreach(policy, &gate->policies)
        least = (*policy)->approval_ns < least ? (*policy)->approval_ns : least;
    return least;
}

void wait_in_stage(struct gate *gate, struct pending *call, enum stage stage)
{
    if (call->rpc.line && !call->copy &&
        !(call->rpc.line = call->copy = strndup(call->rpc.line, call->rpc.size)))
        out_of_memory();
    if (stage != STAGE_LISTING)
        (void)snprintf(call->approved_for, sizeof(call->approved_for), "%s",
                       json_text(call->judgement, "asker"));
    call->stage = stage;
    call->weight = weight_of(call->rpc.root);
    call->deadline_ns = stage >= STAGE_ELICITED ? boot_ns() + patience_ns(gate) : ~0ULL;
    TAILQ_INSERT_TAIL(&gate->waiting, call, link);
}

/* One that was returned has had its response. */
static struct pending *find_by_id(const struct gate *gate, const struct side *asker,
                                  const char *key)
{
    list_foreach(call, &gate->waiting) {
        auto_free char *own = id_key(call->rpc.id);

        if (call->asker == asker && call->stage != STAGE_RETURNED && streq(own, key))
            return call;
    }
    return NULL;
}

bool is_waiting(const struct gate *gate, const struct side *asker, const char *key)
{
    return find_by_id(gate, asker, key);
}

struct pending *find_by_token(const struct gate *gate, enum stage stage, const char *token)
{
    list_foreach(call, &gate->waiting)
        if (call->stage == stage && streq(call->token, token))
            return call;
    return NULL;
}

void end_wait(struct gate *gate, struct pending *call, bool allow, const char *reason)
{
    TAILQ_REMOVE(&gate->waiting, call, link);
    if (call->stage == STAGE_LISTING)
        return;
    if (call->stage == STAGE_ELICITED && reason)
        wire_put(&gate->client.wire, json_pack("{ss ss s{ss ss}}", "jsonrpc", "2.0", "method",
                                               "notifications/cancelled", "params", "requestId",
                                               call->token, "reason", reason));

    json_auto_t *reply = gate->backend->ask(
        gate->backend, json_pack("{ss sI ss ss* ss* so ss}", "do", "settle", "id",
                                 (json_int_t)json_count(call->judgement, "id"), "verdict",
                                 allow ? "allow" : "deny", "reason", reason, "via",
                                 call->stage == STAGE_HELD ? NULL : "elicitation", "target",
                                 json_sprintf("%s/%s", gate->name, call->name), "rule",
                                 json_text(call->judgement, "rule")));
    call->answer = allow && json_flag(reply, "recorded") ? "approved" : "not-approved";
}

void cancel_call(struct gate *gate, const struct side *asker, const char *key)
{
    struct pending *call = find_by_id(gate, asker, key);

    end_wait(gate, call, false, "withdrawn");
    pending_free(call);
}

void withdraw_calls(struct gate *gate, const char *why)
{
    list_foreach(call, &gate->waiting) {
        end_wait(gate, call, false, "withdrawn");
        if (why && call->asker == &gate->client && call->stage != STAGE_RETURNED)
            send_error(&gate->client.wire, call->rpc.id, RPC_INTERNAL, why);
        pending_free(call);
    }
}

void expire_calls(struct gate *gate, u64 *due_ns)
{
    list_foreach(call, &gate->waiting) {
        const bool unanswerable = call->stage >= STAGE_ELICITED && gate->client.wire.in < 0;

        if (!unanswerable && call->deadline_ns > boot_ns()) {
            *due_ns = call->deadline_ns < *due_ns ? call->deadline_ns : *due_ns;
            continue;
        }
        end_wait(gate, call, false, unanswerable ? "withdrawn" : "timeout");
        if (call->stage == STAGE_RETURNED)
            pending_free(call);
        else
            advance_call(gate, call);
    }
}

/* One that must wait for a listing again goes to the end of the list, and starts it. */
void resume_listed_calls(struct gate *gate)
{
    list_foreach(call, &gate->waiting) {
        if (call->stage == STAGE_LISTING && !gate->catalog.listing[0]) {
            TAILQ_REMOVE(&gate->waiting, call, link);
            advance_call(gate, call);
        }
    }
}

void take_held_answer(struct gate *gate, u64 id, bool allow)
{
    list_foreach(call, &gate->waiting) {
        if (call->stage == STAGE_HELD && json_count(call->judgement, "id") == id) {
            TAILQ_REMOVE(&gate->waiting, call, link);
            call->answer = allow ? "approved" : "not-approved";
            advance_call(gate, call);
            return;
        }
    }
}
