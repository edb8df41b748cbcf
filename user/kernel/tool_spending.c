// SPDX-License-Identifier: Apache-2.0
#include "kernel/tool_spending.h"

#include <bpf/bpf.h>

/* A rule counts its tool calls apart from its other operations. */
static struct spending_key for_tools(struct spending_key key)
{
    return (struct spending_key){key.agent, ~key.budget};
}

int tool_spending_read(const struct kernel *kernel, struct spending_key key, struct spending *ret)
{
    key = for_tools(key);
    *ret = (struct spending){};

    const int r = bpf_map_lookup_elem(kernel->spending, &key, ret);
    return r == -ENOENT ? 0 : r;
}

int tool_spending_write(const struct kernel *kernel, struct spending_key key,
                        const struct spending *spent)
{
    key = for_tools(key);
    return bpf_map_update_elem(kernel->spending, &key, spent, BPF_ANY);
}
