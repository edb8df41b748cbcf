// SPDX-License-Identifier: Apache-2.0
#include "policy/builtin.h"

#include <stddef.h>

#define EMBED(symbol, path)                                                                   \
    __asm__(".pushsection .rodata\n" #symbol ": .incbin \"" path "\"\n.byte 0\n.popsection"); \
    extern const char symbol[] __attribute__((visibility("hidden")))

EMBED(base_policy, "policies/base.yaml");
EMBED(coding_agent_policy, "policies/coding-agent.yaml");

const char *const builtin_names[] = {"base", "coding-agent", NULL};
const char *const builtin_texts[] = {base_policy, coding_agent_policy};
