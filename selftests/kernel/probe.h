// SPDX-License-Identifier: Apache-2.0
/* Exit statuses of the probe, beside errnos. */
#pragma once

#define PROBE_RAN 200
#define PROBE_SAW_FORBIDDEN 201
