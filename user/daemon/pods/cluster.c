// SPDX-License-Identifier: Apache-2.0
#include "daemon/pods/cluster.h"

#include "daemon/core/records.h"
#include "kube/writes.h"
#include "policy/lang/model.h"
#include "policy/lang/selector.h"

struct cluster *cluster;

void pods_review_soon(void)
{
    (void)sd_event_source_set_enabled(cluster->review, SD_EVENT_ONESHOT);
}

bool cluster_knows_policies(void)
{
    return cluster->policies && cluster->policy_watch.heard && !cluster->policy_watch.busy;
}

json_t *cluster_policies_for(const json_t *item)
{
    const char *namespace = json_text(item, "namespace");
    const json_t *labels = json_object_get(item, "labels");
    json_auto_t *texts = json_object();

    json_foreach_member(name, policy, json_flag(item, "ours") ? NULL : cluster->policies) {
        const bool is_selected = selects(json_object_get(policy, "selector"), namespace, labels);
        json_t *text = is_selected ? json_object_get(policy, "text") : NULL;

        if ((is_selected || selects(json_object_get(policy, "refused"), namespace, labels)) &&
            json_object_set(texts, name, text ?: json_null()) < 0)
            return NULL;
    }
    return TAKE_PTR(texts);
}

/* Posts an Event about OBJECT, which it releases. */
static void post_warning(json_t *object, const char *reason, const char *message)
{
    json_t *event = json_pack("{so ss so}", "involvedObject", object, "reason", reason, "message",
                              json_lossless(message));

    (void)child_start(&(struct child_plan){&event_job, "posting an Event", .json = event});
}

void warn_of_pod(const json_t *item, const char *reason, const char *message)
{
    post_warning(json_pack("{ss ss ss ss ss}", "apiVersion", "v1", "kind", "Pod", "namespace",
                           json_text(item, "namespace"), "name", json_text(item, "name"), "uid",
                           json_text(item, "uid")),
                 reason, message);
}

void warn_of_policy(const char *name, const json_t *policy, const char *reason, const char *message)
{
    record_failure(0, "the ToolPolicy %s: %s", name, message);
    post_warning(json_pack("{ss ss ss ss}", "apiVersion", API_VERSION, "kind", "ToolPolicy", "name",
                           name, "uid", json_text(policy, "uid")),
                 reason, message);
}
