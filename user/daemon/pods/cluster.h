// SPDX-License-Identifier: Apache-2.0
/* What a daemon on a Kubernetes node knows of its cluster. Children do the talking; see
 * kube/watch.h. */
#pragma once

#include "daemon/core/children.h"
#include "daemon/core/client.h"
#include "daemon/core/service.h"
#include "kernel/gate.h"

#include <systemd/sd-event.h>

/* A collection that a child follows. */
struct collection {
    struct service service;
    bool heard; /* it has told its items, or why it cannot */
    bool busy;
};

struct cluster {
    struct pod_gate gate;
    struct collection pod_watch, policy_watch;
    struct child *census;
    json_t *pods; /* by UID, as in kube/objects.h; NULL until they are told */
    /* Likewise by name, as each last was good if it ever was, with the selector of a later version
     * as `refused`. NULL if they are not known. */
    json_t *policies;
    json_t *known_pods; /* the last `pods` that any daemon here was told */
    json_t *addresses;  /* the API server's own, likewise */
    json_t *findings;   /* of the census */
    char *namespace;    /* agbpf's */
    u64 census_ns;      /* when the next is due, or 0 */
    u64 relisted_ns;    /* when the pods' child was last asked to list again */
    json_t *bad;        /* the policies that are not good now, as they are */
    TAILQ_HEAD(, pod) present;
    sd_event_source *review;
    struct error blindness; /* why no pod can be found on this node; or empty */
    struct error opening;   /* why pods may start here unguarded; or empty */
    bool is_opening_told;
    bool is_lost; /* pods' namespaces cannot be told from their logs */
    bool at_boot; /* this daemon only puts the gate back */
    bool uninstalls;
};

extern struct cluster *cluster; /* NULL but on a Kubernetes node */

/* Has the pods that exist compared with what is known, within moments. */
void pods_review_soon(void);

/* Is it known which policies there are, as well as it can be for now? */
bool cluster_knows_policies(void);
/* The texts by name of those that select this pod, with null for one that has no good text. */
json_t *cluster_policies_for(const json_t *item);
void warn_of_policy(const char *name, const json_t *policy, const char *reason,
                    const char *message);
/* Posts a Kubernetes Event about one of `pods`. */
void warn_of_pod(const json_t *item, const char *reason, const char *message);
