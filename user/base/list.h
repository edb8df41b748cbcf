// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <stdbool.h>
#include <sys/queue.h>

/* Over a TAILQ whose entries are named `link`. The body may remove ITEM, but no other. */
#define list_foreach(item, head)                                                 \
    for (__typeof__(*TAILQ_FIRST(head)) *item = TAILQ_FIRST(head), *item##_next; \
         (item) && (item##_next = TAILQ_NEXT(item, link), true); (item) = item##_next)
