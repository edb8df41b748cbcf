// SPDX-License-Identifier: Apache-2.0
/* What the daemon is told of the API server's objects. BEFORE is what it was last told of the same
 * one, or NULL. */
#pragma once

#include "base/json.h"

/* On one of agbpf's own pods, this has its daemon unload when it is next stopped. */
#define UNINSTALL_ANNOTATION "agbpf.dev/uninstall"
#define OWN_LABEL "app.kubernetes.io/name"

/* The UID that is in the name of its cgroup. */
const char *pod_key(const json_t *pod);
/* {uid, namespace, name, labels, lasting, running, ours, uninstall}. `lasting` has the names of
 * the containers that are not for its start alone, and `running` has names by container id. */
json_t *digest_pod(const json_t *pod, json_t *before);

const char *policy_key(const json_t *policy);
/* {uid, generation, selector}, with either the document's `text` or an `error`. */
json_t *digest_policy(const json_t *policy, json_t *before);
