// SPDX-License-Identifier: Apache-2.0
/* A kernel event as a `decision` record. docs/log.md describes the members. */
#pragma once

#include "base/buf.h"

#include <agbpf/abi.h>

/* What the daemon knows beside the event. */
struct decision {
    const struct event *event;
    const char *op, *verdict;
    const char *agent;
    const char *layer; /* the enclosing agent whose policy decided, or NULL */
    const char *policy;
    const char *rule;
    bool quiet;
    const char *process; /* a JSON object, or NULL */
    struct buf *target;  /* from put_target() */
};

static inline const char *event_text(const struct event *event)
{
    return (const char *)(event + 1);
}

/* The path, command line, destination or call, as raw bytes. */
void put_target(struct buf *out, const struct event *event);
/* A JSON array of the NUL-ended words. */
void put_words(struct buf *out, const char *words, size_t size);
void put_decision(struct buf *out, const struct decision *decision);
