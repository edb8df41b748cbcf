// SPDX-License-Identifier: Apache-2.0
/* The words for the floor's rules. */
#pragma once

#include <agbpf/floor.h>
#include <agbpf/types.h>

/* "floor:NAME" */
const char *floor_name(u32 floor);
const char *floor_explanation(u32 floor);
