// SPDX-License-Identifier: Apache-2.0
#include "daemon/mcp/session.h"

json_t *session_policies(const struct attachment *agent, bool texts)
{
    json_t *stamp = json_array(), *policies = texts ? json_array() : NULL;

    for (const struct attachment *layer = agent; layer; layer = attachment_parent(layer)) {
        (void)json_array_append_new(stamp, json_integer(layer->policy->generation));
        if (texts)
            (void)json_array_append_new(policies, json_string(layer->policy->text ?: ""));
    }
    return json_pack("{so so*}", "stamp", stamp, "policies", policies);
}
