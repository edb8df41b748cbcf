// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* The `spending` map. AGENT is the layer whose budget it is. */
#pragma once

#include "core/maps.h"

int budget_is_spent(u32 serial, const struct budget *budget);

enum spend {
    SPEND_DONE,
    SPEND_TOO_LATE, /* others used the rest up since it was judged */
    SPEND_FAILED,
};

/* With BEYOND, the call was judged as one over the budget. */
int budget_spend(u32 serial, const struct budget *budget, u32 beyond);
/* Keeps it spent for its window and EXTRA_NS more, unless the daemon renews it. */
int budget_stop(u32 serial, const struct budget *budget, u64 extra_ns);
