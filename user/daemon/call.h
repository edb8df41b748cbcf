// SPDX-License-Identifier: Apache-2.0
/* A decision of the kernel's, with everything that the daemon can say about it. */
#pragma once

#include "audit/decision.h"
#include "daemon/attachments.h"

struct call {
    struct decision decision;
    struct attachment *agent;           /* NULL if it has long been detached */
    const struct attachment *layer;     /* the one that decided */
    const struct loaded_policy *policy; /* or NULL */
    const char *message;                /* or NULL */
};

/* The members of its record, with `message`. */
json_t *call_to_json(const struct call *call);
