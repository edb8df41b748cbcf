// SPDX-License-Identifier: Apache-2.0
#include "kube/objects.h"

#include "base/file.h"
#include "base/proc.h"
#include "base/text.h"
#include "kube/api.h"
#include "kube/document.h"
#include "policy/lang/model.h"

#include <agbpf/pods.h>
#include <sys/mman.h>

#define MAX_VERDICT_BYTES (2 * MAX_POLICY_BYTES)

/* A static pod's mirror has a UID of its own, and names the real one. Since anyone can write that
 * annotation, it counts only in a form that no other pod's UID has. */
const char *pod_key(const json_t *pod)
{
    const json_t *metadata = json_object_get(pod, "metadata");
    const char *mirrored =
        json_text(json_object_get(metadata, "annotations"), "kubernetes.io/config.mirror");

    return strlen(mirrored) == STATIC_UID_BYTES ? mirrored : json_text(metadata, "uid");
}

static json_t *lasting_containers(const json_t *spec)
{
    json_t *names = json_array();

    json_foreach_item(container, json_object_get(spec, "containers"))
        (void)json_array_append(names, json_object_get(container, "name"));
    json_foreach_item(container, json_object_get(spec, "initContainers"))
        if (streq(json_text(container, "restartPolicy"), "Always"))
            (void)json_array_append(names, json_object_get(container, "name"));
    return names;
}

static json_t *running_containers(const json_t *status)
{
    static const char *const lists[] = {"containerStatuses", "initContainerStatuses",
                                        "ephemeralContainerStatuses"};
    json_t *running = json_object();

    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        json_foreach_item(container, json_object_get(status, lists[list])) {
            const char *id = strrchr(json_text(container, "containerID"), '/');

            if (id && id[1] && json_at(container, "state.running"))
                (void)json_object_set(running, id + 1, json_object_get(container, "name"));
        }
    }
    return running;
}

json_t *digest_pod(const json_t *pod, json_t *before)
{
    const json_t *metadata = json_object_get(pod, "metadata");
    json_t *labels = json_object_get(metadata, "labels");
    const char *namespace = json_text(metadata, "namespace");
    auto_free char *own = streq(json_text(labels, OWN_LABEL), "agbpf") ? own_namespace() : NULL;
    const bool ours = own && streq(own, namespace);

    return json_pack(
        "{ss ss ss sO* so so sb sb}", "uid", json_text(metadata, "uid"), "namespace", namespace,
        "name", json_text(metadata, "name"), "labels", labels, "lasting",
        lasting_containers(json_object_get(pod, "spec")), "running",
        running_containers(json_object_get(pod, "status")), "ours", ours, "uninstall",
        streq(json_text(json_object_get(metadata, "annotations"), UNINSTALL_ANNOTATION), "true"));
}

const char *policy_key(const json_t *policy)
{
    return json_text_at(policy, "metadata.name");
}

/* In a child, so that a policy which exhausts the compiler does not end the watch. */
static json_t *check_apart(const json_t *document)
{
    auto_close int output = memfd_create("verdict", MFD_CLOEXEC);
    auto_buf struct buf text = {};
    const pid_t child = output < 0 ? -1 : fork();

    if (child == 0)
        _exit(json_dumpfd(check_document(document), output, JSON_COMPACT) < 0);
    if (child < 0)
        exit(EXIT_UNABLE);
    if (wait_for_child(child) != 0 || lseek(output, 0, SEEK_SET) < 0 ||
        read_fd(output, MAX_VERDICT_BYTES, &text) < 0)
        return json_pack("{ss}", "error",
                         "checking it failed, or passed the limits of 2 GiB and 60 s");
    return json_loadb(text.data, text.size, 0, NULL);
}

json_t *digest_policy(const json_t *policy, json_t *before)
{
    const json_t *metadata = json_object_get(policy, "metadata");
    const u64 generation = json_count(metadata, "generation");

    if (before && streq(json_text(before, "uid"), json_text(metadata, "uid")) &&
        json_count(before, "generation") == generation)
        return json_incref(before);

    json_auto_t *document =
        json_pack("{ss ss s{ss} sO*}", "apiVersion", API_VERSION, "kind", "ToolPolicy", "metadata",
                  "name", policy_key(policy), "spec", json_object_get(policy, "spec"));
    json_t *verdict = check_apart(document);

    if (json_object_get(verdict, "error"))
        (void)json_object_set_new(verdict, "selector",
                                  selector_alone(json_object_get(policy, "spec")));
    (void)json_object_update_new(verdict, json_pack("{ss sI}", "uid", json_text(metadata, "uid"),
                                                    "generation", (json_int_t)generation));
    return verdict;
}
