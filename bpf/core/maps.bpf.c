// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
#include "core/maps.h"

struct control control SEC(PINNED_SECTION "control");
struct members members SEC(PINNED_SECTION "members");

ONE_COPY struct agent *agent_at(u32 index)
{
    return map_entry(&agents, index);
}

ONE_COPY const struct table_header *table_header(u32 generation)
{
    return header_in(table_map(generation), generation);
}
