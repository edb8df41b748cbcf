// SPDX-License-Identifier: Apache-2.0
#include "daemon/arrivals.h"

#include "base/text.h"
#include "base/time.h"
#include "daemon/containers.h"
#include "daemon/pod_stack.h"
#include "daemon/records.h"

/* Longer than a watch's longest pause, so that one has been tried since the pod came. */
#define STRANGER_NS (20 * NSEC_PER_SEC)

static struct pod *pod_with_uid(const struct cluster *cluster, const char *uid)
{
    list_foreach(pod, &cluster->present)
        if (streq(pod->uid, uid))
            return pod;
    return NULL;
}

static void record_arrival(struct daemon *daemon, const char *uid, const struct arrival *arrival,
                           const char *event, const char *reason)
{
    json_t *members = pod_members(json_object_get(daemon->cluster->pods, uid));
    auto_free char *container = container_of((pid_t)arrival->pid, uid);
    auto_buf struct buf since = {};

    put_time(&since, arrival->since_ns + daemon->wall_offset_ns);
    (void)json_object_update_new(members,
                                 json_pack("{so* ss so ss ss si}", "container",
                                           container ? json_lossless(container) : NULL, "event",
                                           event, "pod_uid", json_lossless(uid), "reason", reason,
                                           "since", buf_text(&since), "pid", arrival->pid));
    record_json(daemon, "agent", NULL, members);
}

/* What is asked about may be what the answer needs: a static pod, which starts before the API
 * server knows of it, can be that server, and any pod can be the network that leads there. */
static bool may_never_be_known(const struct pod *pod)
{
    const struct cluster *cluster = pod->daemon->cluster;

    if (pod->item)
        return cluster->policy_watch.service.failing;
    return cluster->pod_watch.service.failing || strlen(pod->uid) == STATIC_UID_BYTES;
}

static enum arrival_state judge_stranger(const struct pod *pod, const struct arrival *arrival)
{
    struct daemon *daemon = pod->daemon;

    if (pod->tried || boot_ns() < arrival->since_ns + STRANGER_NS)
        return ARRIVAL_WAITING;
    if (may_never_be_known(pod)) {
        if (!stack_tier(daemon, pod->cgroup, 0))
            record_arrival(daemon, pod->uid, arrival, "unguarded", "unknown-pod");
        return ARRIVAL_ADMITTED;
    }
    if (pod->item || !daemon->cluster->pod_watch.heard)
        return ARRIVAL_WAITING;
    record_arrival(daemon, pod->uid, arrival, "not-bound",
                   "the API server lists no such pod on this node");
    return ARRIVAL_REFUSED;
}

bool settle_arrival(struct daemon *daemon, u64 id)
{
    struct cluster *cluster = daemon->cluster;
    struct arrival arrival;
    char uid[POD_UID_BYTES + 1] = "";
    enum arrival_state answer = ARRIVAL_ADMITTED;

    if (!gate_arrival(&cluster->gate, id, &arrival) ||
        (arrival.state != ARRIVAL_WAITING && arrival.state != ARRIVAL_UNGUARDED))
        return false;
    (void)pod_uid_in(arrival.pod, uid);

    const struct pod *pod = pod_with_uid(cluster, uid);
    const enum pod_state state = pod ? pod_get_state(pod) : POD_UNKNOWN;
    if (arrival.state == ARRIVAL_UNGUARDED) {
        if (!cluster->pod_watch.heard)
            return true;
        record_arrival(daemon, uid, &arrival, "unguarded", "no-daemon");
    } else if (state >= POD_SELECTED || !pod) {
        return false;
    } else if (state == POD_UNKNOWN) {
        answer = judge_stranger(pod, &arrival);
    }
    if (answer != ARRIVAL_WAITING)
        gate_answer(&cluster->gate, id, answer);
    return answer == ARRIVAL_WAITING;
}
