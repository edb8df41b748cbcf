// SPDX-License-Identifier: Apache-2.0
/* Fitting any number of a pod's policies into the kernel's layers. */
#pragma once

#include "base/json.h"

/*
 * DOCUMENTS has the resolved policies by name. GROUPS lists the names that share a layer now; those
 * stay together while they must, so that no two policies ever have to swap layers.
 *
 * Returns a list of {members, text}, each with a `warning` if it may refuse more than its members
 * would apart. NULL if they cannot be fitted.
 */
json_t *fit_into_layers(json_t *documents, const json_t *groups);
