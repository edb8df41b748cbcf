// SPDX-License-Identifier: Apache-2.0
#include "daemon/pods/census.h"

#include "base/time.h"
#include "daemon/core/client.h"
#include "daemon/pods/cluster.h"
#include "daemon/pods/memory.h"
#include "kube/census.h"
#include "policy/lang/selector.h"

/* Long enough for the pods that are applied together with a policy to exist. */
#define SOON_NS (10 * NSEC_PER_SEC)
#define PERIOD_NS (300 * NSEC_PER_SEC)

/* If it is about the selector that the policy has now. */
static json_t *finding_for(const char *name)
{
    json_t *finding = json_object_get(cluster->findings, name);

    return json_equal(json_object_get(finding, "selector"),
                      json_object_get(json_object_get(cluster->policies, name), "selector"))
               ? finding
               : NULL;
}

void census_soon(void)
{
    if (!cluster->census_ns || cluster->census_ns > boot_ns() + SOON_NS)
        cluster->census_ns = boot_ns() + SOON_NS;
}

void census_note_pod(const json_t *item)
{
    json_foreach_member(name, finding, cluster->findings)
        if (json_optional(finding, "fault") &&
            selects(json_object_get(finding, "selector"), json_text(item, "namespace"),
                    json_object_get(item, "labels")))
            census_soon();
}

static void hear(struct client *client, const char *line)
{
    json_auto_t *message = line ? child_json(line, strlen(line)) : NULL;
    json_auto_t *findings = json_object();

    client_send(client, json_object());
    memory_keep_addresses(json_object_get(message, "addresses"));
    json_foreach_member(name, policy, cluster->policies) {
        json_t *before = finding_for(name);
        json_t *now = json_object_get(json_object_get(message, "findings"), name);

        if (!json_equal(json_object_get(now, "selector"), json_object_get(policy, "selector")))
            now = before;
        if (json_optional(now, "fault") && !json_equal(now, before))
            warn_of_policy(name, policy, "SelectsNoPod", json_text(now, "fault"));
        (void)json_object_set(findings, name, now);
    }
    cluster->findings = EXCHANGE(findings, cluster->findings);
}

/* A selector that has found its pods is not mistyped, so it is not asked about again. */
void census_tick(void)
{
    static const struct client_role counter = {.serve = hear};

    if (!cluster->census_ns || boot_ns() < cluster->census_ns || cluster->census ||
        cluster->policy_watch.service.failing)
        return;
    cluster->census_ns = boot_ns() + PERIOD_NS;

    json_t *selectors = json_object();
    json_foreach_member(name, policy, cluster->policies) {
        const json_t *finding = finding_for(name);

        if (json_optional(policy, "text") && (!finding || json_optional(finding, "fault")))
            (void)json_object_set(selectors, name, json_object_get(policy, "selector"));
    }
    (void)child_start(&(struct child_plan){&census_job, "looking for pods", .json = selectors,
                                           .owner = &cluster->census, .role = &counter});
}

int census_check(struct error *error)
{
    json_foreach_member(name, finding, cluster->findings)
        if (json_optional(finding_for(name), "fault"))
            return fail(error, -ENOENT, "the ToolPolicy %s: %s", name, json_text(finding, "fault"));
    return 0;
}
