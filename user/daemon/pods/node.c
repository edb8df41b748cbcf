// SPDX-License-Identifier: Apache-2.0
#include "daemon/pods/node.h"

#include "daemon/core/client.h"
#include "daemon/core/core.h"
#include "daemon/core/records.h"
#include "daemon/core/service.h"
#include "daemon/pods/boot.h"
#include "daemon/pods/census.h"
#include "daemon/pods/cluster.h"
#include "daemon/pods/memory.h"
#include "daemon/pods/pods.h"
#include "kernel/cgroup.h"
#include "kube/api.h"
#include "kube/watch.h"

#include <sys/epoll.h>

static void report_bad_policy(const char *name, const json_t *policy, const json_t *good)
{
    auto_buf struct buf message = {};

    buf_printf(&message, "generation %llu is refused, ", json_count(policy, "generation"));
    if (good)
        buf_printf(&message,
                   "and generation %llu stays in force; any other pod that it may select can "
                   "start no container",
                   json_count(good, "generation"));
    else if (json_is_object(json_object_get(policy, "selector")))
        buf_puts(&message,
                 "and with no earlier one in force, the pods that it may select can start "
                 "no container");
    else
        buf_puts(&message, "and with no earlier one in force, it confines no pod");
    buf_printf(&message, ": %s", json_text(policy, "error"));
    warn_of_policy(name, policy, "PolicyRefused", buf_text(&message));
}

static void take_policies(json_t *items)
{
    json_auto_t *kept = json_object(), *bad = json_object();

    json_foreach_member(name, policy, items) {
        const bool is_good = json_optional(policy, "text");
        json_t *before = json_object_get(cluster->policies, name);
        const bool falls_back = !is_good && json_optional(before, "text");
        json_auto_t *fallback = falls_back ? json_copy(before) : NULL;

        /* A policy that is left out would be taken for deleted. */
        if ((falls_back &&
             json_object_set(fallback, "refused",
                             json_object_get(policy, "selector") ?: json_null()) < 0) ||
            json_object_set(kept, name, fallback ?: policy) < 0 ||
            (!is_good && json_object_set(bad, name, policy) < 0))
            return;
        if (!is_good && !json_equal(policy, json_object_get(cluster->bad, name)))
            report_bad_policy(name, policy, fallback);
    }
    cluster->bad = EXCHANGE(bad, cluster->bad);
    cluster->policies = EXCHANGE(kept, cluster->policies);
    if (!json_equal(kept, cluster->policies))
        memory_keep_policies();
    census_soon();
}

/* Our own pod is the one that is sure to be running, so it shows how the kubelet names cgroups. */
static void check_cgroup_names(void)
{
    auto_free char *own = cgroup_of(getpid());

    json_foreach_member(uid, item, cluster->pods) {
        if (!json_flag(item, "ours") || !own || pod_path_size(own) || cluster->blindness.text[0])
            continue;
        error_format(&cluster->blindness, 0,
                     "no pod is confined, since this node's cgroups are not named as pods' (the "
                     "daemon's is %s); the kubelet needs cgroupsPerQOS",
                     own);
        record_error(&cluster->blindness);
        warn_of_pod(item, "NoPodCgroups", cluster->blindness.text);
    }
}

static void take_pods(json_t *items)
{
    json_foreach_member(uid, item, items) {
        if (!json_object_get(cluster->pods, uid))
            census_note_pod(item);
        if (json_flag(item, "ours") && cluster->opening.text[0] &&
            !EXCHANGE(cluster->is_opening_told, true))
            warn_of_pod(item, "NodeNotGated", cluster->opening.text);
    }
    json_decref(EXCHANGE(cluster->pods, json_incref(items)));
    memory_keep_pods();
    check_cgroup_names();
}

/* What cut one watch off may have cut off the other, and a pod must not be found free for want of
 * a policy that came meanwhile. */
static void doubt_policies(struct collection *policies)
{
    child_signal(policies->service.child, RELIST_SIGNAL);
    policies->busy |= !policies->service.failing;
}

static void hear(struct client *client, const char *line)
{
    json_auto_t *message = line ? child_json(line, strlen(line)) : NULL;
    struct collection *collection = client->data;
    const bool of_pods = collection == &cluster->pod_watch;
    json_t *items = json_object_get(message, "items");
    const char *problem = json_optional(message, "problem");

    client->closed |= !message;
    client_send(client, json_object());
    collection->busy = json_flag(message, "busy");
    if (!problem && !json_is_object(items))
        return;
    collection->heard = true;
    if (of_pods && json_flag(message, "missed"))
        doubt_policies(&cluster->policy_watch);
    if (problem)
        error_format(&collection->service.problem, 0, "cannot follow the cluster's %s: %s",
                     of_pods ? "pods" : "ToolPolicies", problem);
    else if (of_pods)
        take_pods(items);
    else
        take_policies(items);
    service_note_state(&collection->service, problem);
    pods_review_soon();
}

static void keep_watching(struct collection *collection, const char *name, const struct job *job)
{
    static const struct client_role watcher = {.serve = hear};
    const bool has_died = collection->service.restart_ns;

    if (!service_is_due(&collection->service))
        return;
    if (has_died) {
        collection->heard = true;
        collection->busy = false;
        error_format(&collection->service.problem, 0,
                     "%s was cut short; are they over the limit of 32 MiB?", name);
        service_note_state(&collection->service, true);
    }
    (void)child_start(&(struct child_plan){job, name, .owner = &collection->service.child,
                                           .role = &watcher, .role_data = collection});
}

void node_tick(void)
{
    if (!cluster)
        return;
    keep_watching(&cluster->pod_watch, "watching the pods", &pods_job);
    keep_watching(&cluster->policy_watch, "watching the policies", &policies_job);
    census_tick();
    pods_tick();
}

void node_remove_saved(void)
{
    boot_remove();
    memory_remove();
}

int node_prepare(struct error *error)
{
    static struct cluster own;

    cluster = &own;
    TAILQ_INIT(&own.present);
    own.at_boot = getenv(BOOT_VARIABLE);

    int r = own.at_boot ? 0 : api_check_environment(error);
    if (r == 0)
        r = memory_load(error);
    return r < 0 ? r : gate_leave_container(error);
}

static int on_doorbell(sd_event_source *source, int fd, uint32_t events, void *data)
{
    gate_clear_doorbell(&cluster->gate);
    pods_review_soon();
    return 0;
}

int node_start(struct error *error)
{
    int r = cluster ? gate_open(&cluster->gate, error) : 0;

    if (!cluster || r < 0)
        return r;
    core_share_beat((u64 *)&cluster->gate.state->heartbeat_ns);
    memory_start();
    if ((core.stopping = cluster->at_boot))
        return 0;
    if (!cluster->is_lost)
        boot_install(&cluster->opening);
    if (cluster->opening.text[0])
        record_error(&cluster->opening);
    r = sd_event_add_io(core.loop, NULL, cluster->gate.doorbell, EPOLLIN, on_doorbell, NULL)
            ?: pods_start();
    if (r < 0)
        return fail(error, r, "cannot watch the pod gate: %m");
    node_tick();
    return 0;
}

int node_check_sight(struct error *error)
{
    const char *blindness = cluster ? cluster->blindness.text : "";

    return *blindness ? fail(error, -ENOENT, "%s", blindness) : 0;
}

int node_check(struct error *error)
{
    if (!cluster)
        return 0;
    if (cluster->policy_watch.service.failing || cluster->pod_watch.service.failing)
        return fail(
            error, -EIO, "%s",
            (cluster->pod_watch.service.failing ? &cluster->pod_watch : &cluster->policy_watch)
                ->service.problem.text);
    json_foreach_member(name, policy, cluster->bad)
        return fail(error, -EIO, "the ToolPolicy %s is refused: %s", name,
                    json_text(policy, "error"));

    const int r = pods_check(error) ?: census_check(error);
    return r == 0 && cluster->opening.text[0] ? fail(error, -EIO, "%s", cluster->opening.text) : r;
}
