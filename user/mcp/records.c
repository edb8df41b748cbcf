// SPDX-License-Identifier: Apache-2.0
#include "mcp/records.h"

#include "audit/members.h"
#include "base/text.h"
#include "policy/lang/model.h"

struct decision describe_tool_call(const json_t *request, const json_t *judgement,
                                   const char *arguments, struct buf *details)
{
    static const char *const counts[] = {"arguments_bytes", "masked"};
    const char *kind = json_optional(request, "op"), *target = json_text(request, "target");
    const int verdict = find_word(json_text(judgement, "verdict"), verdict_names),
              op = kind ? find_word(kind, op_names) : OP_TOOL;

    if (arguments)
        put_text_member(details, "arguments", arguments);
    if (json_optional(request, "credential"))
        put_text_member(details, "credential", json_text(request, "credential"));
    if (json_is_object(json_object_get(request, "call"))) {
        put_raw_member(details, "call", "");
        put_json_text(details, json_object_get(request, "call"));
    }
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        if (json_count(request, counts[i]))
            put_number_member(details, counts[i], json_count(request, counts[i]));
    return (struct decision){.op = op > OP_TOOL ? op : OP_TOOL,
                             .target = target,
                             .target_size = strlen(target),
                             .verdict = verdict < 0 ? VERDICT_DENY : verdict,
                             .rule = json_text(judgement, "rule"),
                             .reason = json_optional(judgement, "reason"),
                             .unenforced = json_is_false(json_object_get(judgement, "enforced")),
                             .quiet =
                                 json_flag(judgement, "quiet") ||
                                 (json_optional(request, "floor") && json_flag(request, "quiet")),
                             .count = 1,
                             .details = buf_text(details)};
}

json_t *tool_approval(const json_t *request)
{
    return json_pack("{sI ss ss* ss ss ss ss}", "id", (json_int_t)json_count(request, "id"),
                     "verdict", json_text(request, "verdict"), "reason",
                     json_optional(request, "reason"), "via", "elicitation", "op", "tool", "target",
                     json_text(request, "target"), "rule", json_text(request, "rule"));
}

json_t *tool_note(const json_t *request)
{
    static const char *const events[] = {"tool-withheld", "tool-flagged", "tool-absent", NULL};
    const int event = find_word(json_text(request, "event"), events);

    return json_pack("{ss ss ss}", "event", events[event < 0 ? 0 : event], "target",
                     json_text(request, "target"), "reason", json_text(request, "reason"));
}

bool is_recorded_later(const json_t *request, const json_t *judgement)
{
    return json_flag(request, "defers") && streq(json_text(judgement, "outcome"), "allow");
}

json_t *describe_finding(const json_t *request)
{
    json_t *members = json_object();

    copy_members(members, request,
                 TEXTS("target", "rule", "kind", "in", "action", "found", "score", "unjudged",
                       "passage", "mark"));
    return members;
}
