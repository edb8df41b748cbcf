// SPDX-License-Identifier: Apache-2.0
#include "kernel/gate.h"

#include "base/places.h"
#include "base/text.h"
#include "kernel/keys.h"
#include "kernel/pins.h"
#include "kernel/probe.h"

#include <agbpf/limits.h>
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <libgen.h>
#include <linux/magic.h>
#include <sched.h>

/* A pod's spec cannot ask for the host's cgroup namespace, short of every privilege. And a bpf file
 * system that we mounted here would go with the pod, and enforcement with it. */
int gate_leave_container(struct error *error)
{
    auto_close int namespace = open("/proc/1/ns/cgroup", O_RDONLY | O_CLOEXEC);
    auto_free char *pins = strdup(place(PLACE_PINS));

    if (namespace < 0 || setns(namespace, CLONE_NEWCGROUP) < 0)
        return fail(error, negative_errno(),
                    "cannot join the host's cgroup namespace (%m); this needs root with "
                    "CAP_SYS_ADMIN and CAP_SYS_PTRACE, and hostPID");
    if (!pins || !is_mounted(dirname(pins), BPF_FS_MAGIC))
        return fail(
            error, -ENOTDIR,
            "%s is not on the node's bpf file system; there, run \"mount -t bpf bpf /sys/fs/bpf\"",
            place(PLACE_PINS));
    return 0;
}

static int ignore_ring(void *context, void *data, size_t size)
{
    return 0;
}

int gate_open(struct pod_gate *gate, struct error *error)
{
    *gate = (struct pod_gate){.state = map_into_memory(0, MAP_PREFIX, "gate", sizeof(struct gate)),
                              .pods = open_pinned_map("pods"),
                              .arrivals = open_pinned_map("arrivals"),
                              .doorbell = open_pinned_map("doorbell"),
                              .lookout =
                                  map_into_memory(0, MAP_PREFIX, "lookout", sizeof(struct lookout)),
                              .roll = open_pinned_map("roll"),
                              .origins = open_pinned_map("origins")};
    if (gate->state && gate->pods >= 0 && gate->arrivals >= 0 && gate->doorbell >= 0 &&
        gate->lookout && gate->roll >= 0 && gate->origins >= 0)
        gate->bell = ring_buffer__new(gate->doorbell, ignore_ring, NULL, NULL);
    return gate->bell ? 0 : fail(error, -ENOENT, "the programs in force have no pod gate");
}

void gate_clear_doorbell(const struct pod_gate *gate)
{
    (void)ring_buffer__consume(gate->bell);
}

int gate_set_pod(const struct pod_gate *gate, u64 pod, enum pod_state state)
{
    const int r = gate_pod(gate, pod) == state
                      ? 0
                      : bpf_map_update_elem(gate->pods, &pod, &(u32){state}, BPF_ANY);

    /* Replacing takes memory and deleting does not. A stale POD_FREE would let execs through. */
    if (r < 0 && gate_pod(gate, pod) == POD_FREE)
        (void)bpf_map_delete_elem(gate->pods, &pod);
    return r;
}

enum pod_state gate_pod(const struct pod_gate *gate, u64 pod)
{
    u32 state = POD_UNKNOWN;

    (void)bpf_map_lookup_elem(gate->pods, &pod, &state);
    return state;
}

bool gate_arrival(const struct pod_gate *gate, u64 container, struct arrival *ret)
{
    return bpf_map_lookup_elem(gate->arrivals, &container, ret) == 0;
}

void gate_answer(const struct pod_gate *gate, u64 container, enum arrival_state state)
{
    struct arrival arrival = {};

    (void)gate_arrival(gate, container, &arrival);
    arrival.state = state;
    (void)bpf_map_update_elem(gate->arrivals, &container, &arrival, BPF_ANY);
}

void gate_forget_arrival(const struct pod_gate *gate, u64 container)
{
    (void)bpf_map_delete_elem(gate->arrivals, &container);
}

void gate_forget(const struct pod_gate *gate, u64 cgroup)
{
    (void)bpf_map_delete_elem(gate->pods, &cgroup);
    gate_forget_arrival(gate, cgroup);
}

void gate_list(int map, struct buf *ids)
{
    list_keys(map, sizeof(u64), MAX_GATE_ENTRIES, ids);
}

bool pod_uid_in(const char *name, char ret[static POD_UID_BYTES + 1])
{
    static const size_t sizes[] = {POD_UID_BYTES, STATIC_UID_BYTES};
    const size_t end = strlen(name) - (ends_with(name, ".slice") ? strlen(".slice") : 0);

    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        if (end < sizes[i] + strlen("pod") ||
            !after_prefix(name + end - sizes[i] - strlen("pod"), "pod"))
            continue;
        (void)snprintf(ret, sizes[i] + 1, "%s", name + end - sizes[i]);
        /* To systemd a dash would mean another level. */
        for (char *mark; (mark = strchr(ret, '_'));)
            *mark = '-';
        return true;
    }
    return false;
}

size_t pod_path_size(const char *path)
{
    char name[PATH_MAX], uid[POD_UID_BYTES + 1];
    int chances = 0, level = 1;

    for (const char *at = path; *at == '/'; level++) {
        const size_t size = strcspn(++at, "/");

        (void)snprintf(name, sizeof(name), "%.*s", (int)size, at);
        at += size;
        if (chances-- > 0 && pod_uid_in(name, uid))
            return at - path;
        if (level <= MAX_HOST_DEPTH &&
            (streq(name, "kubepods") || ends_with(name, "kubepods.slice")))
            chances = 2;
    }
    return 0;
}
