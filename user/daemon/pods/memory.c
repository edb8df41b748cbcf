// SPDX-License-Identifier: Apache-2.0
#include "daemon/pods/memory.h"

#include "base/file.h"
#include "base/places.h"
#include "base/text.h"
#include "daemon/core/records.h"
#include "daemon/pods/boot.h"
#include "daemon/pods/cluster.h"
#include "kernel/cgroup.h"
#include "kernel/roll.h"
#include "kube/api.h"
#include "policy/lang/selector.h"

#include <fcntl.h>

#define POLICIES_FILE "cluster.json"
#define NODE_FILE "node.json" /* apart, since it changes with every pod */
#define SAVED_VERSION 1
#define MAX_SAVED_BYTES (64U << 20)

/* MEMBER is the object that it must have. A file that is absent gives NULL. */
static int load(const char *file, const char *member, json_t **ret, struct error *error)
{
    auto_buf struct buf path = {};

    buf_printf(&path, "%s/%s", place(PLACE_STATE), file);
    if (read_json_at(AT_FDCWD, buf_text(&path), MAX_SAVED_BYTES, 0, ret) == -ENOENT)
        return 0;
    if (json_count(*ret, "version") > SAVED_VERSION)
        return fail(error, -EPROTO,
                    "%s is from a later release, so nothing was touched; upgrade agbpf",
                    buf_text(&path));
    if (!json_is_object(json_object_get(*ret, member)))
        return fail(
            error, -EBADMSG,
            "%s is damaged; remove it, and the %s are taken from the cluster as they are now",
            buf_text(&path), member);
    return 0;
}

/* It releases SAVED. */
static void save(const char *file, json_t *saved)
{
    json_auto_t *owned = saved;
    auto_close int state = open_made_directory(place(PLACE_STATE), 0755);
    const int r = replace_json_at(state, file, owned, true);

    if (r < 0)
        record_failure(r, "cannot save what is known of the cluster in %s/%s: %m",
                       place(PLACE_STATE), file);
}

static void save_node(void)
{
    save(NODE_FILE, json_pack("{si ss* sO* so}", "version", SAVED_VERSION, "namespace",
                              cluster->namespace, "addresses", cluster->addresses, "pods",
                              json_incref(cluster->known_pods) ?: json_object()));
}

static void pass_addresses_to_children(const json_t *addresses)
{
    auto_buf struct buf text = {};

    json_foreach_item(address, addresses)
        buf_printf(&text, "%s ", json_string_value(address) ?: "");
    (void)setenv(ADDRESSES_VARIABLE, buf_text(&text), true);
}

int memory_load(struct error *error)
{
    json_auto_t *policies = NULL, *node = NULL;
    const int r =
        load(POLICIES_FILE, "policies", &policies, error) ?: load(NODE_FILE, "pods", &node, error);

    if (r < 0)
        return r;
    cluster->policies = json_incref(json_object_get(policies, "policies"));
    cluster->known_pods = json_incref(json_object_get(node, "pods"));
    cluster->addresses = json_incref(json_object_get(node, "addresses"));
    cluster->namespace = own_namespace();
    if (!cluster->namespace && json_optional(node, "namespace"))
        cluster->namespace = strdup(json_text(node, "namespace"));
    pass_addresses_to_children(cluster->addresses);
    return 0;
}

void memory_remove(void)
{
    auto_close int state = open(place(PLACE_STATE), O_PATH | O_CLOEXEC);

    (void)unlinkat(state, POLICIES_FILE, 0);
    (void)unlinkat(state, NODE_FILE, 0);
}

static bool enrol(json_t *roll, const char *name, u32 flag)
{
    return json_object_set_new(roll, name,
                               json_integer((json_int_t)(json_count(roll, name) | flag))) == 0;
}

static enum pod_span enrol_namespaces(json_t *roll, const json_t *selector, enum pod_span span)
{
    const json_t *namespaces = json_object_get(selector, "namespaces");

    if (!json_is_object(selector))
        return span;
    json_foreach_item(name, namespaces) {
        const char *text = json_string_value(name) ?: "";

        if (!enrol(roll, text,
                   ROLL_LISTED_NAMESPACE |
                       (streq(text, SYSTEM_NAMESPACE) ? 0 : ROLL_WORKLOAD_NAMESPACE)))
            return SPAN_ALL;
    }
    return json_array_size(namespaces) && span != SPAN_ALL ? SPAN_LISTED : SPAN_ALL;
}

/* Pods are held only while the next daemon's own pod can be told from them. */
static void tell_kernel(void)
{
    json_auto_t *roll = json_object();
    enum pod_span span = SPAN_NONE;

    if (!cluster->policies || cluster->is_lost || !cluster->namespace ||
        !enrol(roll, cluster->namespace, ROLL_OWN_NAMESPACE))
        span = SPAN_UNKNOWN;
    json_foreach_member(key, each, cluster->policies ? cluster->known_pods : NULL) {
        json_auto_t *policies = cluster_policies_for(each);

        if (policies && !json_object_size(policies))
            (void)enrol(roll, key, ROLL_FREE_POD);
    }
    json_foreach_member(key, each, span == SPAN_UNKNOWN ? NULL : cluster->policies) {
        span = enrol_namespaces(roll, json_object_get(each, "selector"), span);
        span = enrol_namespaces(roll, json_object_get(each, "refused"), span);
    }
    roll_replace(&cluster->gate, span, roll);
}

/* Our own pod shows whether the kubelet keeps its logs where we were told. */
static int follow_logs(const char *own_pod, struct error *error)
{
    auto_close int logs = open_node_folder(pod_logs_folder(), true);
    const int r = logs < 0 ? logs : roll_follow_logs(&cluster->gate, logs);
    char uid[POD_UID_BYTES + 1];

    if (r < 0)
        return fail(error, r, "the node's %s cannot be followed (%m)", pod_logs_folder());
    if (pod_uid_in(own_pod, uid) &&
        !roll_find_namespace(&cluster->gate, uid, &(struct gate_name){}))
        return fail(error, -ENOENT, "the daemon's own logs are not in the node's %s",
                    pod_logs_folder());
    return 0;
}

void memory_start(void)
{
    auto_free char *cgroup = cgroup_of(getpid());
    auto_free char *own_pod = cgroup ? strndup(cgroup, pod_path_size(cgroup)) : NULL;
    struct error cause;

    /* Or the children that are to tell of our pod could be waiting at the gate for that. */
    if (own_pod && *own_pod)
        (void)gate_set_pod(&cluster->gate, cgroup_id(own_pod), POD_FREE);
    cluster->is_lost = follow_logs(own_pod ?: "", &cause) < 0;
    if (cluster->is_lost)
        error_format(&cluster->opening, 0,
                     "with no daemon or no API server, new pods start unguarded, since %s; give "
                     "the chart the kubelet's podLogsDir",
                     cause.text);
    tell_kernel();
    if (!cluster->at_boot)
        save_node();
}

void memory_keep_policies(void)
{
    tell_kernel();
    save(POLICIES_FILE,
         json_pack("{si sO}", "version", SAVED_VERSION, "policies", cluster->policies));
}

void memory_keep_pods(void)
{
    json_auto_t *known = json_deep_copy(cluster->pods);

    json_foreach_member(uid, item, known)
        (void)json_object_del(item, "running");
    if (json_equal(known, cluster->known_pods))
        return;
    cluster->known_pods = EXCHANGE(known, cluster->known_pods);
    /* Someone may have removed the folder, and the kubelet made another. */
    if (!cluster->is_lost)
        (void)follow_logs("", &(struct error){});
    tell_kernel();
    save_node();
}

void memory_keep_addresses(json_t *addresses)
{
    if (!json_array_size(addresses) || json_equal(addresses, cluster->addresses))
        return;
    json_decref(EXCHANGE(cluster->addresses, json_incref(addresses)));
    pass_addresses_to_children(addresses);
    save_node();
}
