// SPDX-License-Identifier: Apache-2.0
/* From the kernel's events to records, refusals and holds. */
#pragma once

#include "base/error.h"

#include <agbpf/abi.h>

extern void (*on_gateway_wanted)(const struct event *event); /* or NULL */

int events_open(struct error *error);
/* For one event, with its text after it. */
void events_handle(const struct event *event);

enum activity {
    RING_IDLE,
    RING_ACTIVE,
    RING_BACKLOG
};

/* Takes one batch from the ring, so that a flood cannot keep clients waiting. */
enum activity events_poll(void);
/* Records all that has happened so far, so that a reply can rely on it. */
void events_catch_up(void);
/* Records what was only counted: losses, repeated probes, and what is over a share. */
void events_collect_counts(void);
