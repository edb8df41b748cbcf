// SPDX-License-Identifier: Apache-2.0
#include "gateway/model_calls.h"

#include "base/json_reader.h"
#include "base/text.h"
#include "llm/prompts.h"
#include "policy/lang/providers.h"
#include "policy/lang/tool_verdict.h"

static struct scrutiny scrutiny_of_layers(void)
{
    struct scrutiny scrutiny = {};

    vec_foreach(layer, &gateway.caller->layers) {
        const struct policy *policy = layer->http->source;

        scrutiny.limits_models |= !policy->audit && limits_models(policy);
        vec_foreach(guardrail, &policy->guardrails)
            scrutiny.places |= policy->audit || guardrail->is_optional ? 0 : guardrail->places;
    }
    return scrutiny;
}

/* Its messages are only checked, unless something needs every text: the detectors need only those
 * that are new. */
static json_t *load_request(const struct queue *body, json_error_t *error)
{
    bool wants_texts = false;

    vec_foreach(layer, &gateway.caller->layers) {
        wants_texts |= layer->http->source->logs_prompts;
        vec_foreach(guardrail, &layer->http->source->guardrails)
            wants_texts |= guardrail->judged_kinds != 0;
    }
    return (wants_texts ? NULL : json_read_outline(queue_front(body), queue_size(body)))
               ?: load_texts(queue_front(body), queue_size(body), error);
}

struct model_call *model_call_open(struct exchange *exchange, const struct endpoint *endpoint,
                                   struct queue *body, struct error *ret_problem)
{
    json_error_t error = {};
    json_auto_t *root = load_request(body, &error);
    struct endpoint named = *endpoint;
    const char *problem = !json_is_object(root) ? NULL : read_model_name(root, &named) ?: find_evasion(root, scrutiny_of_layers());

    /* The parser's own words would quote the text. */
    if (problem)
        error_format(ret_problem, 0, "%s", problem);
    else if (!json_is_object(root))
        error_format(ret_problem, 0,
                     "it is not a JSON object that can be read in only one way (at byte %d)",
                     error.position);
    if (problem || !json_is_object(root))
        return NULL;

    struct model_call *call = new_zeroed(struct model_call);
    *call = (struct model_call){exchange,
                                named,
                                .begun_ns = gateway.now_ns,
                                .request_bytes = queue_size(body),
                                .root = json_incref(root),
                                .wants_stream = json_flag(root, "stream")};
    queue_move(&call->body, body);
    screening_open(&call->screening);
    call->answer = (struct model_answer){&call->screening, named.dialect,
                                         .is_edited = call->screening.restores ||
                                                      (call->screening.places & IN_ANSWERS)};
    vec_foreach(layer, &gateway.caller->layers)
        call->answer.keeps_text |= layer->http->source->logs_prompts;
    answer_open(&call->answer);
    return call;
}

static enum progress refuse_call(struct model_call *call, int status, const char *rule,
                                 const char *reason, const char *message)
{
    json_auto_t *target = model_target(call, 0);

    call->refusal_status = status;
    buf_printf(&call->refusal, "agbpf refused %s %s (rule %s%s%s). %s%s%s",
               call->was_sent ? "the answer from" : "the call of", json_string_value(target), rule,
               reason ? ", " : "", reason ?: "", message ?: "", message ? " " : "",
               status == 403 ? POLICY_NOTICE : "");
    return CALL_IS_REFUSED;
}

/* After its first verdict, only guardrails can object to a call. */
static json_t *layers_for(const struct model_call *call)
{
    json_t *layers = json_array();

    for (size_t i = 0; i < gateway.caller->layers.count; i++) {
        const struct policy *policy = gateway.caller->layers.items[i].http->source;
        json_auto_t *target = model_target(call, i);

        append_item(layers, call->was_sent
                                ? json_pack("{si sb s[]}", "default", VERDICT_ALLOW, "audit",
                                            policy->audit, "rules")
                                : model_layer(policy, json_string_value(target),
                                              json_count(call->exchange->visit->origin, "uid")));
    }
    return layers;
}

static bool needs_past(const json_t *layers)
{
    static const char *const keys[] = {"mark", "after", "when", "unless"};

    json_foreach_item(layer, layers)
        json_foreach_item(rule, json_object_get(layer, "rules"))
            for (size_t k = 0; k < COUNT_OF(keys); k++)
                if (json_object_get(rule, keys[k]))
                    return true;
    return false;
}

/* A lasting approval is for the model, and for these findings alone. */
static json_t *digest_of(const struct model_call *call, const json_t *target)
{
    auto_buf struct buf text = {};

    buf_puts(&text, json_string_value(target));
    vec_foreach(key, &call->screening.unapproved)
        buf_puts(&text, *key);
    return digest_to_json(&text);
}

/* NULL if the policies have changed. Where nothing bears on it but its rules, nobody is asked. */
static json_t *get_judgement(struct model_call *call, json_t *layers, struct buf *shown)
{
    static const u64 no_marks[MAX_AGENT_MARKS];
    json_auto_t *target = model_target(call, 0), *request = json_pack("{sO}", "layers", layers);
    struct tool_keeper nobody = {};

    for (size_t i = 0; i < MAX_LAYERS; i++)
        nobody.pasts[i].marks = no_marks;
    if (!call->was_sent && !call->approval && !gateway.is_lossless && !needs_past(layers)) {
        json_auto_t *judgement = judge_tool(request, &nobody);

        if (json_says(judgement, "outcome", "allow"))
            return json_incref(judgement);
    }
    (void)json_object_update_new(
        request,
        json_pack("{ss ss sI sO sb sb so so* ss* ss}", "do", "judge", "op", "model", "visit",
                  (json_int_t)call->exchange->visit->number, "target", target, "default_allows",
                  json_count(json_array_get(layers, 0), "default") == VERDICT_ALLOW, "defers",
                  !call->was_sent && !gateway.is_lossless, "digest", digest_of(call, target),
                  "shown", shown->size ? json_lossless(buf_text(shown)) : NULL, "answer",
                  call->approval, "asker", json_text(call->held, "asker")));
    vec_foreach(guard, &call->screening.guards)
        if (guard->objection)
            set_member(request, "has_no_fix", json_true());
    return ask_under_policies(json_incref(request));
}

static enum progress take_judgement(struct model_call *call, json_t *judgement, json_t *layers)
{
    const char *outcome = json_text(judgement, "outcome");

    call->approval = NULL;
    json_decref(EXCHANGE(call->held, streq(outcome, "hold") ? json_incref(judgement) : NULL));
    if (call->held)
        return CALL_WAITS;
    if (!streq(outcome, "allow"))
        return refuse_call(call, 403, json_optional(judgement, "rule") ?: "floor:fault",
                           json_optional(judgement, "reason"), json_optional(judgement, "message"));
    clear_objections(&call->screening, json_says(judgement, "reason", "approved"));
    if (!call->admission) {
        call->admission = json_incref(judgement);
        call->layers = json_incref(layers);
    }
    return CALL_GOES;
}

/* Whatever a finding marks is in force when this returns. */
static enum progress settle(struct model_call *call)
{
    bool objects = false;

    if (call->held && !call->approval)
        return CALL_WAITS;
    if (!report_findings(call))
        return refuse_call(call, 503, "floor:fault", NULL,
                           "A finding could not be recorded, or its mark set.");
    vec_foreach(guard, &call->screening.guards)
        objects |= guard->objection != NULL;
    while (objects || !call->was_sent) {
        json_auto_t *layers = layers_for(call);
        auto_buf struct buf shown = {};

        add_objections(&call->screening, layers, &shown);

        json_auto_t *judgement = get_judgement(call, layers, &shown);
        if (judgement)
            return take_judgement(call, judgement, layers);
        call->approval = NULL;
    }
    return CALL_GOES;
}

/* What the model is sent is what an answer must be grounded in, and what a record keeps. */
static bool filter_and_keep(void *data, const struct piece *piece, struct buf *out)
{
    struct model_call *call = data;
    struct screening *screening = &call->screening;
    const bool has_changed = filter_piece(screening, piece, out);
    const char *text = has_changed ? buf_text(out) : piece->text;
    const size_t size = has_changed ? out->size : piece->size;

    if (!size || !piece->value || (piece->places & IN_TOOL_DESCRIPTIONS))
        return has_changed;
    if (screening->keeps_source) {
        buf_put(&screening->source, text, size);
        buf_puts(&screening->source, "\n\n");
    }
    if (call->answer.keeps_text && !was_seen(screening, "", text, size)) {
        buf_puts(&call->prompt, call->prompt.size ? "\n" : "");
        put_redacted(&call->prompt, screening, text, size);
    }
    return has_changed;
}

/* Returns whether it is done. */
static bool screen_request(struct model_call *call)
{
    const struct piece whole = {queue_front(&call->body), queue_size(&call->body), .name = "",
                                .places = IN_PROMPTS};
    struct screening *screening = &call->screening;
    CLEANUP(queue_done) struct queue edited = {};

    if (!EXCHANGE(call->was_surveyed, true) && (screening->judged_places & ~IN_ANSWERS))
        (void)edit_texts(&whole, call->root, survey_piece, screening, &edited.bytes);
    if (screening_waits(screening, false))
        return false;
    if (screening->guards.count || call->answer.keeps_text)
        call->has_changed = edit_texts(&whole, call->root, filter_and_keep, call, &edited.bytes);
    if (call->has_changed)
        call->body = EXCHANGE(edited, call->body);
    json_decref(TAKE_PTR(call->root));
    /* What is known already need not be sent first. */
    screening->deadline_ns = 0;
    if (!screening_waits(screening, true))
        conclude_deferred(screening);
    return true;
}

enum progress model_call_admit(struct model_call *call)
{
    if (call->root && !screen_request(call))
        return CALL_WAITS;
    if (call->screening.replaced > MAX_REPLACED)
        return refuse_call(call, 413, "floor:model", NULL,
                           "It is over the limit of 100,000 values to replace.");

    const enum progress progress = settle(call);
    call->was_sent = progress == CALL_GOES;
    if (call->was_sent)
        estimate_call(call);
    return progress;
}

static enum progress check_answer(struct model_call *call)
{
    struct screening *screening = &call->screening;

    if (call->answer.problem)
        return refuse_call(
            call, 502, "floor:model", NULL,
            arena_printf(&screening->arena, "It cannot be checked: %s.", call->answer.problem));
    if (!call->has_verdict) {
        if (screening_waits(screening, true))
            return CALL_WAITS;
        conclude_deferred(screening);

        const enum progress progress = settle(call);
        if (progress != CALL_GOES)
            return progress;
        call->has_verdict = true;
    }
    return answer_release(&call->answer) ? settle(call) : CALL_WAITS;
}

enum progress model_call_release(struct model_call *call)
{
    const enum progress progress = check_answer(call);

    if (progress == CALL_WAITS || !call->answer.has_ended)
        estimate_call(call);
    return progress;
}

bool model_call_take_answer(struct model_call *call, u64 id, bool allow)
{
    if (!call || !call->held || json_count(call->held, "id") != id)
        return false;
    call->approval = allow ? "approved" : "not-approved";
    return true;
}

void model_call_close(struct model_call **pointer)
{
    struct model_call *call = TAKE_PTR(*pointer);

    if (!call)
        return;
    if (call->held && !call->approval)
        withdraw_ask(json_count(call->held, "id"));
    if (call->was_sent)
        record_call(call);
    answer_done(&call->answer);
    screening_done(&call->screening);
    queue_done(&call->body);
    buf_done(&call->prompt);
    buf_done(&call->refusal);
    json_decref(call->root);
    json_decref(call->admission);
    json_decref(call->layers);
    json_decref(call->held);
    free(call);
}
