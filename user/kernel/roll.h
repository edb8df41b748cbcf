// SPDX-License-Identifier: Apache-2.0
/* What the pod gate goes by when nobody can say whether a pod is selected; see
 * include/agbpf/pods.h. */
#pragma once

#include "base/json.h"
#include "kernel/gate.h"

/* Has the kernel follow LOGS, the kubelet's folder, and tells it of the pods that are there now. */
int roll_follow_logs(const struct pod_gate *gate, int logs);
/* ENTRIES has flags by name. At no moment is a pod spared that neither roll would spare. */
void roll_replace(const struct pod_gate *gate, enum pod_span span, json_t *entries);

bool roll_find_namespace(const struct pod_gate *gate, const char *uid, struct gate_name *ret);
bool roll_spares(const struct pod_gate *gate, const char *uid);
bool roll_finds_vital(const struct pod_gate *gate, const char *uid);
