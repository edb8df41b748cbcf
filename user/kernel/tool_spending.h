// SPDX-License-Identifier: Apache-2.0
/* Budgets for tools lie beside the kernel's own in the `spending` map, and so last as those do. */
#pragma once

#include "kernel/kernel.h"

/* A budget that has not been used reads as zeros. */
int tool_spending_read(const struct kernel *kernel, struct spending_key key, struct spending *ret);
int tool_spending_write(const struct kernel *kernel, struct spending_key key,
                        const struct spending *spent);
