// SPDX-License-Identifier: Apache-2.0
/* What follows from a guardrail's finding. */
#include "daemon/gateway/gateways_parts.h"

#include "base/text.h"
#include "daemon/agents/quota.h"
#include "daemon/events/answers.h"
#include "daemon/mcp/tool_calls.h"
#include "mcp/records.h"

/* Whoever approved something for the rest of the run did not know that the agent would read this.
 */
static void suspect(struct attachment *agent, const json_t *request)
{
    auto_buf struct buf text = {};

    buf_printf(&text, "%s%.2000s",
               json_flag(request, "unjudged")
                   ? "It has read text that was not checked for an attacker's instructions: "
                   : "It has read what may be an attacker's instructions: ",
               json_text(request, "passage"));
    free(EXCHANGE(agent->suspect, strdup(buf_text(&text))));
    answers_void(agent);
}

json_t *take_finding_of(struct attachment *agent, const json_t *request)
{
    struct attachment *layer = attachment_layer(agent, json_count(request, "layer"));
    const char *mark = json_optional(request, "mark");

    quota_record("finding", agent, describe_finding(request));
    if (mark && json_says(request, "kind", "injection") &&
        !(layer->policy->header.flags & TABLE_AUDIT))
        suspect(agent, request);
    return json_pack("{sb}", "recorded", !mark || set_mark(layer, mark));
}
