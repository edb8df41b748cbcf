// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* Fixed-width types, the same under the BPF target and in userspace. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef int s32;
typedef long long s64;

#define SHARED static inline __attribute__((always_inline))
#define NSEC_PER_SEC 1000000000ULL
