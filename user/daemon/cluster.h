// SPDX-License-Identifier: Apache-2.0
/* What a daemon on a Kubernetes node knows of its cluster. Children do the talking; see
 * kube/watch.h. The functions that take the daemon do nothing on any other host. */
#pragma once

#include "daemon/client.h"
#include "kernel/gate.h"

/* A collection that a child follows. */
struct collection {
    struct service service;
    bool heard; /* it has told its items, or why it cannot */
    bool busy;
};

struct cluster {
    struct pod_gate gate;
    struct collection pod_watch, policy_watch;
    json_t *pods; /* by UID, as in kube/objects.h; NULL until they are told */
    json_t
        *policies; /* likewise by name, as each last was good if it ever was; NULL if not known */
    json_t *bad;   /* the policies that are not good now, as they are */
    TAILQ_HEAD(, pod) present;
    sd_event_source *review;
    struct error blindness; /* why no pod can be found on this node; or empty */
    bool uninstalls;
};

/* Refuses what a later release saved. */
int cluster_prepare(struct daemon *daemon, struct error *error);
int cluster_start(struct daemon *daemon, struct error *error);
void cluster_tick(struct daemon *daemon);
/* Fails if this node's pods cannot be told from their cgroups. */
int cluster_check_sight(const struct daemon *daemon, struct error *error);
/* The worst thing that is wrong besides, if any. */
int cluster_check(const struct daemon *daemon, struct error *error);
/* Takes a line from one of the children. */
void cluster_hear(struct client *client, json_t *message);
void cluster_remove_saved(void);

/* Is it known which policies there are, as well as it can be for now? */
bool cluster_knows_policies(const struct cluster *cluster);
/* Posts a Kubernetes Event about one of `pods`. */
void warn_of_pod(struct daemon *daemon, const json_t *item, const char *reason,
                 const char *message);
