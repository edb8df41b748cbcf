// SPDX-License-Identifier: Apache-2.0
/*
 * What the daemon and a gateway say to each other. The gateway's input is {stamp, policies}, with
 * the `seed` of its authority and the `folder` in which the agent will find that. Its requests are
 * those of mcp/backend.h, with the name of the `server` for a remote one's, and these:
 *
 *   ready    it has started, with `files` for that folder and `variables`; or has an `error`
 *   origin   who connected from this `address` and `port`? The reply has the `visit`'s number, the
 *            `address` and `port` that it was for, `by_name`, the address's `names`, `uid` and
 *            `program`. Each name has the `full` one that it stands for, and is perhaps `listed`.
 *   marks    the reply has the ids of each layer's
 *   judge    with `op` http, and the `visit`, `target`, `credential` and `default_allows`
 *   allowed  likewise, but with the `rule` that simply allows it, and its `layer`. No reply.
 *   finding  a guardrail's, with the members of its record and its `layer`. The reply says whether
 *            it is `recorded`, and its `mark` set.
 *   called   a model's call has ended: its `id`, `judgement` and `layers`, its `tokens`, and the
 *            `call` to record. Its `judge` had `defers`, and so was not recorded if it allowed it.
 *            With `is_open` it is still under way; see mcp/open_calls.h. No reply.
 *   left     the `visit` has ended. No reply.
 *
 * The daemon sends {stale} when the policies have changed.
 *
 * One that stands alone has `front` in its input, with its `callers` and perhaps a `certificate`. A
 * request then has the number of its `caller`, and an origin says whether it `is_owner`.
 */
#pragma once

#include "base/job.h"
#include "base/places.h"

/* A client that offers only this protocol is sent the bundle of authorities. */
#define AUTHORITY_PROTOCOL "agbpf-ca"

#define GATEWAY_JOB                                                     \
    .verb = "gateway-helper", .program = GATEWAY_PROGRAM,               \
    .rights = MAY_READ_SYSTEM | MAY_LOOK_UP | MAY_CONNECT | MAY_ACCEPT, \
    .descriptors = {"daemon", "listener", "namespace", "door"}
