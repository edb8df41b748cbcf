// SPDX-License-Identifier: Apache-2.0
/* What the daemon is told of a call of a model. */
#include "gateway/model_calls.h"

#include "gateway/models.h"

#define BYTES_PER_TOKEN 4
#define LEAST_NEW_TOKENS 256
#define MAX_KEPT_BYTES (256U << 10) /* of a prompt, and of an answer */

json_t *model_target(const struct model_call *call, size_t layer)
{
    auto_buf struct buf text = {};

    buf_printf(&text, "%s/%s", provider_in_layer(call->exchange, layer), call->endpoint.model);
    return json_lossless(buf_text(&text));
}

static json_t *describe_tally(const struct model_call *call, const struct tally *tally)
{
    const struct guard *guard = tally->guard;

    return json_pack("{ss sI sI so ss ss ss ss sI sf so* so* ss*}", "do", "finding", "visit",
                     (json_int_t)call->exchange->visit->number, "layer", (json_int_t)guard->layer,
                     "target", model_target(call, 0), "rule", guard->rule.name, "kind", tally->kind,
                     "in", text_place_names[tally->place], "action", remedy_names[guard->remedy],
                     "found", (json_int_t)tally->unreported, "score", tally->score, "unjudged",
                     tally->is_unjudged ? json_true() : NULL, "passage",
                     tally->passage ? json_lossless(tally->passage) : NULL, "mark",
                     guard->rule.mark);
}

bool report_findings(struct model_call *call)
{
    vec_foreach(tally, &call->screening.tallies) {
        if (!tally->unreported)
            continue;

        json_auto_t *reply = ask_daemon_for_caller(describe_tally(call, tally));
        tally->unreported = 0;
        if (!json_flag(reply, "recorded")) {
            /* So that the next try does not take them for old ones. */
            recent_done(&call->screening.caller->seen);
            return false;
        }
    }
    return true;
}

/* Its end is what is newest. */
static void keep_text(json_t *details, const char *key, struct buf *text)
{
    size_t start = text->size > MAX_KEPT_BYTES ? text->size - MAX_KEPT_BYTES : 0;
    auto_buf struct buf kept = {};

    while (start && start < text->size && ((u8)text->data[start] & 0xc0) == 0x80)
        start++;
    if (start)
        buf_printf(&kept, "(%zu bytes in all) ...", text->size);
    for (size_t i = start; i < text->size; i++)
        buf_putc(&kept, text->data[i] ?: ' ');
    if (kept.size)
        set_member(details, key, json_lossless(buf_text(&kept)));
}

static json_t *kinds_found(const struct screening *screening)
{
    json_t *kinds = screening->tallies.count ? json_array() : NULL;

    vec_foreach(tally, &screening->tallies)
        if (!json_lists(kinds, tally->kind))
            append_item(kinds, json_string(tally->kind));
    return kinds;
}

/* A caller that hangs up early, or asks for no counts, must not spend unseen. */
static struct usage usage_of(const struct model_call *call, bool is_open)
{
    struct usage usage = call->answer.usage;

    if (call->endpoint.is_free || call->exchange->response.status >= 400 ||
        (!is_open && !call->exchange->server.sent_head))
        return (struct usage){.is_final = true};
    if (usage.is_final)
        return usage;
    usage.input = usage.input ?: call->request_bytes / BYTES_PER_TOKEN + 1;
    if (call->answer.text_bytes / BYTES_PER_TOKEN > usage.output)
        usage.output = call->answer.text_bytes / BYTES_PER_TOKEN;
    return usage;
}

static void tell_of_call(struct model_call *call, bool is_open)
{
    const int status = call->exchange->is_upgrade ? 0 : call->exchange->response.status ?: call->exchange->answer.status;
    const struct usage usage = usage_of(call, is_open);
    json_t *tool_calls = describe_tool_calls(&call->answer);
    auto_buf struct buf answer = {};
    json_t *details = must_have(json_pack(
        "{sI sI so* sI so* so* so*}", "input_tokens", (json_int_t)usage.input, "output_tokens",
        (json_int_t)usage.output, "estimated", usage.is_final ? NULL : json_true(), "ms",
        (json_int_t)((gateway.now_ns - call->begun_ns) / 1000000), "status",
        status ? json_integer(status) : NULL, "findings", kinds_found(&call->screening),
        "tool_calls", tool_calls));
    if (call->answer.keeps_text) {
        put_answer_text(&answer, &call->answer);
        keep_text(details, "prompt", &call->prompt);
        keep_text(details, "answer", &answer);
    }
    tell_daemon_for_caller(json_pack("{ss ss so sb sI so sO sO sI so}", "do", "called", "op",
                                     "model", "id", json_sprintf("%llu", call->id), "is_open",
                                     is_open, "visit", (json_int_t)call->exchange->visit->number,
                                     "target", model_target(call, 0), "judgement", call->admission,
                                     "layers", call->layers, "tokens",
                                     (json_int_t)(usage.input + usage.output), "call", details));
}

/* Each estimate is a whole record, so they come ever more seldom as the answer grows. */
void estimate_call(struct model_call *call)
{
    static u64 last_id;
    const struct usage usage = usage_of(call, true);
    const u64 steps = usage.is_final + call->answer.calls.count + call->answer.whole_calls;

    if (call->id && steps == call->told_steps &&
        usage.output < call->told_tokens + call->told_tokens / 4 + LEAST_NEW_TOKENS)
        return;
    call->id = call->id ?: ++last_id;
    call->told_steps = steps;
    call->told_tokens = usage.output;
    tell_of_call(call, true);
}

void record_call(struct model_call *call)
{
    answer_end(&call->answer);
    (void)report_findings(call);
    tell_of_call(call, false);
}
