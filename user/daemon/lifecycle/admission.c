// SPDX-License-Identifier: Apache-2.0
#include "daemon/lifecycle/admission.h"

#include "artifact/admit.h"
#include "artifact/host_policy.h"
#include "artifact/store.h"
#include "daemon/agents/agent_records.h"
#include "daemon/core/records.h"

#define MAX_VERDICT_BYTES (1U << 20)

bool admission_is_needed(bool has_packages)
{
    return has_packages || trust_check(&(struct error){}) != 0;
}

int admission_order(const char *provenance, const char *policy, struct child **owner,
                    child_done *done, void *data, struct error *error)
{
    auto_buf struct buf input = {};

    buf_printf(&input, "%s\n%s", provenance, policy);

    const int r = child_start(&(struct child_plan){&admit_job, .input = buf_text(&input),
                                                   .owner = owner, .done = done, .data = data});
    return r < 0 ? fail(error, r, "cannot check the policy's signatures: %m") : 0;
}

int admission_take(const struct child_result *result, json_t **ret_origins, struct error *error)
{
    auto_buf struct buf line = {};
    const bool is_whole =
        result->status == 0 && child_read(result->output, MAX_VERDICT_BYTES, &line) == 0;
    json_auto_t *reply = is_whole ? child_json(line.data, line.size) : NULL;

    if (!json_is_array(json_object_get(reply, "origins")))
        return fail(error, reply ? -EINVAL : -EIO, "the policy is refused: %s",
                    json_optional(reply, "error")
                        ?: "checking its signatures failed, or took over 30 s");
    *ret_origins = json_incref(json_object_get(reply, "origins"));
    return 0;
}

/* A user must not be able to bar a repository by making up a high revision. */
void note_origins(const struct attachment *agent, const struct peer *peer, json_t *origins)
{
    auto_arena struct arena arena = {};
    json_auto_t *revisions = json_object();
    struct error error;

    if (!json_array_size(origins))
        return;
    record_json("agent", agent,
                json_pack("{ss ss sO}", "policy", agent->policy->digest, "event", "admitted",
                          "origins", origins));
    json_foreach_item(origin, origins)
        if (json_flag(origin, "signed") || peer->uid == 0)
            (void)json_object_set(revisions, json_text(origin, "repository"),
                                  json_object_get(origin, "revision"));
    if (note_revisions(store_folder(&arena, ""), revisions, &error) < 0)
        record_error(&error);
}
