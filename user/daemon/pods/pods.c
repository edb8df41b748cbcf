// SPDX-License-Identifier: Apache-2.0
#include "daemon/pods/pods.h"

#include "daemon/agents/agent_records.h"
#include "daemon/core/core.h"
#include "daemon/lifecycle/attach.h"
#include "daemon/pods/cluster.h"
#include "daemon/pods/pod.h"
#include "daemon/pods/pod_job.h"
#include "daemon/pods/pod_stack.h"
#include "daemon/pods/pod_wait.h"
#include "kernel/cgroup.h"

#define MAX_JOBS 4
#define TICKS_PER_REVIEW 5

static void free_pod(struct pod *pod)
{
    TAILQ_REMOVE(&cluster->present, pod, link);
    pod_job_cancel(pod);
    json_decref(pod->item);
    json_decref(pod->tried);
    free(pod->cgroup);
    free(pod);
}

static void find_pod(const char *path, u64 id)
{
    list_foreach(pod, &cluster->present) {
        if (pod->id == id) {
            pod->found = true;
            return;
        }
    }

    auto_free struct pod *pod = calloc(1, sizeof(*pod));
    const struct attachment *agent = attachment_on(path, 0);
    if (!pod || !pod_uid_in(strrchr(path, '/') + 1, pod->uid) || !(pod->cgroup = strdup(path)))
        return;
    pod->id = id;
    pod->found = true;
    pod->item = agent ? json_incref(json_object_get(agent->spec.pod, "item")) : NULL;
    TAILQ_INSERT_TAIL(&cluster->present, pod, link);
    (void)TAKE_PTR(pod);
}

/* IDS gets those of the cgroups that are pods, or in one. */
static void visit_cgroup(const char *path, void *ids)
{
    const size_t size = pod_path_size(path);
    const u64 id = size ? cgroup_id(path) : 0;

    if (id)
        buf_put(ids, &id, sizeof(id));
    if (id && !path[size])
        find_pod(path, id);
}

static size_t count_jobs(void)
{
    size_t count = 0;

    list_foreach(pod, &cluster->present)
        count += pod->step != NULL;
    return count;
}

static void review_known_pod(struct pod *pod)
{
    const enum pod_state state = pod_get_state(pod);
    json_auto_t *policies = cluster_policies_for(pod->item);

    if (!policies)
        return;
    if (!json_object_size(policies)) {
        pod_job_cancel(pod);
        json_decref(TAKE_PTR(pod->tried));
        pod->problem.text[0] = '\0';
        pod_set_state(pod, POD_FREE);
        stack_release(pod->cgroup, 0);
        return;
    }
    pod_set_state(pod, state > POD_SELECTED ? state : POD_SELECTED);
    if (!pod->step && count_jobs() < MAX_JOBS)
        pod_job_consider(pod, policies);
}

static void review_pod(struct pod *pod)
{
    json_t *item = json_object_get(cluster->pods, pod->uid);

    if (item)
        json_decref(EXCHANGE(pod->item, json_incref(item)));
    if (!pod->item)
        pod->item = json_incref(json_object_get(cluster->known_pods, pod->uid));
    if (json_flag(item, "ours"))
        cluster->uninstalls = json_flag(item, "uninstall");
    /* What was saved of a pod is used only once the cluster has had its say. */
    if (pod->item && cluster->pod_watch.heard && cluster_knows_policies())
        review_known_pod(pod);
}

static int compare_ids(const void *a, const void *b)
{
    return (*(const u64 *)a > *(const u64 *)b) - (*(const u64 *)a < *(const u64 *)b);
}

/* ENTRIES were listed before the walk, so one that it did not find is gone for good. */
static void settle_entries(struct buf *ids, const struct buf *entries)
{
    const size_t count = ids->size / sizeof(u64);

    if (count)
        qsort(ids->data, count, sizeof(u64), compare_ids);
    buf_foreach(u64, id, entries)
        if (!settle_arrival(*id) && !ids->failed &&
            !(count && bsearch(id, ids->data, count, sizeof(u64), compare_ids)))
            gate_forget(&cluster->gate, *id);
}

/* After a reboot a pod's cgroup is made again, so its binding waits while the pod may exist. */
static void release_departed(void)
{
    char uid[POD_UID_BYTES + 1];

    for (bool again = cluster->pods; EXCHANGE(again, false);) {
        list_foreach(agent, &attached) {
            if (!agent->spec.pod || cgroup_id(agent->spec.cgroup) ||
                (pod_uid_in(strrchr(agent->spec.cgroup, '/') + 1, uid) &&
                 json_object_get(cluster->pods, uid)))
                continue;
            detach_agent(agent, NULL);
            again = true; /* its whole stack has left the list */
            break;
        }
    }
}

static int on_review(sd_event_source *source, void *data)
{
    auto_buf struct buf entries = {}, ids = {};

    gate_list(cluster->gate.arrivals, &entries);
    gate_list(cluster->gate.pods, &entries);
    cgroup_walk("/", visit_cgroup, &ids);
    list_foreach(pod, &cluster->present)
        (EXCHANGE(pod->found, false) ? review_pod : free_pod)(pod);
    settle_entries(&ids, &entries);
    release_departed();
    return 0;
}

int pods_start(void)
{
    return sd_event_add_defer(core.loop, &cluster->review, on_review, NULL);
}

static void record_uncounted(const char *event, u64 execs)
{
    if (execs)
        record_json("agent", NULL,
                    json_pack("{ss ss sI}", "event", event, "reason", "gate-full", "execs",
                              (json_int_t)execs));
}

void pods_tick(void)
{
    static unsigned ticks;
    const struct pod_gate *gate = &cluster->gate;

    record_uncounted("unguarded", __atomic_exchange_n(&gate->state->lost, 0, __ATOMIC_SEQ_CST));
    record_uncounted("not-bound",
                     __atomic_exchange_n(&gate->lookout->refused, 0, __ATOMIC_SEQ_CST));
    if (++ticks % TICKS_PER_REVIEW == 0)
        pods_review_soon();
}

int pods_check(struct error *error)
{
    list_foreach(pod, &cluster->present)
        if (pod->problem.text[0])
            return fail(error, -EIO, "the pod %s/%s can start no container: %s",
                        json_text(pod->item, "namespace"), json_text(pod->item, "name"),
                        pod->problem.text);
    list_foreach(pod, &cluster->present)
        if (pod->unnoted)
            return fail(error, -EIO,
                        "the pod %s/%s cannot be noted in the pod gate, which has room for %d; "
                        "with no daemon it would be taken for a new one",
                        json_text(pod->item, "namespace"), json_text(pod->item, "name"),
                        MAX_GATE_ENTRIES);
    return 0;
}
