// SPDX-License-Identifier: Apache-2.0
/* A gateway's calls of models that are under way, each as it was last estimated. Whoever keeps that
 * gateway's log keeps these, and records them if the gateway ends first, for whatever reason. */
#pragma once

#include "base/json.h"

#define MAX_OPEN_CALLS_BYTES (64U << 20)

struct open_calls {
    json_t *by_id;
    size_t bytes;
};

/* For each request of the gateway, which was parsed from LINE. Returns true if it is an estimate
 * and has been kept. One that there is no room for is served as any `called` is. */
bool open_calls_keep(struct open_calls *calls, const json_t *request, const char *line,
                     size_t size);
/* Removes one, as a `called` for the caller to serve and release; or returns NULL. */
json_t *open_calls_take(struct open_calls *calls);
