// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/*
 * Most programs are named by no condition, and finding that out costs as much as the rest of a
 * decision. So it is remembered, by the `struct file` of the running program, which forks share.
 * Every exec on the host clears the entry of its file, and every rename or mount voids them all.
 */
#pragma once

#include "core/path.h"

#define PLAIN_CALLERS 1024

struct plain_caller {
    u64 prints[MAX_LAYERS]; /* by the table's generation */
};

extern struct plain_caller plain_callers[PLAIN_CALLERS];

static __always_inline struct plain_caller *plain_caller_at(u64 file)
{
    return &plain_callers[mix(0, file) % PLAIN_CALLERS];
}

static __always_inline void forget_caller(u64 file)
{
    *plain_caller_at(file) = (struct plain_caller){};
}

/* For this layer, once the print has been taken. */
static __always_inline u64 *callers_place(const struct work *work)
{
    return &plain_caller_at(work->call.caller_file)->prints[work->call.generation % MAX_LAYERS];
}

/* It is of the running program as it is now, under any table; or 0 if that cannot be told. */
static __always_inline void take_callers_print(struct work *work)
{
    const struct file *exe = readable_task()->mm->exe_file;
    const u64 sequences = tree_sequences();
    const u64 print = mix(mix(mix(mix(0, address_of(exe)), address_of(exe->f_path.mnt)),
                              address_of(exe->f_path.dentry)),
                          sequences);

    work->call.caller_file = address_of(exe);
    work->call.caller_print = sequences == SEQUENCES_UNKNOWN ? 0 : print;
}
