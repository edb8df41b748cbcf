// SPDX-License-Identifier: Apache-2.0
#include "base/floor.h"

static const char *const words[FLOOR_COUNT][2] = {
#define X(constant, name, error, explanation) [constant] = {"floor:" name, explanation},
    FLOOR_TABLE(X)
#undef X
};

const char *floor_name(u32 floor)
{
    return words[floor < FLOOR_COUNT ? floor : FLOOR_FAULT][0];
}

const char *floor_explanation(u32 floor)
{
    return words[floor < FLOOR_COUNT ? floor : FLOOR_FAULT][1];
}
