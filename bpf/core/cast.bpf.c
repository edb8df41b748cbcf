// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* All that reads kernel memory through a cast, since bpftool 7.1 cannot link two files that call
 * one kernel function. */
#include "core/event.h"
#include "core/path.h"

extern void *bpf_rdonly_cast(const void *object, u32 type) __ksym __weak;

/* It came in 6.2; libbpf 1.1 cannot test for a function, so a type from 6.3 stands for it. */
static __always_inline bool can_cast(void)
{
    return bpf_core_type_exists(struct bpf_rb_root);
}

static __always_inline const void *cast(const void *pointer, u32 type)
{
    return can_cast() ? bpf_rdonly_cast(pointer, type) : pointer;
}

ONE_COPY const void *untrusted(const void *pointer, u32 type)
{
    return cast(pointer, type);
}

VERIFIED_ONCE int describe_current(struct event *event)
{
    if (event)
        describe_task(event, cast(current_task(), bpf_core_type_id_kernel(struct task_struct)),
                      bpf_get_current_cgroup_id());
    return 0;
}

/* The count of the sequence lock at ADDRESS, or an odd number. */
static __always_inline u32 read_sequence(u64 address)
{
    u32 sequence = 1;

    if (can_cast()) {
        const struct seqcount *count =
            bpf_rdonly_cast((const void *)address, bpf_core_type_id_kernel(struct seqcount));

        return *(const volatile u32 *)&count->sequence;
    }
    return bpf_probe_read_kernel(&sequence, sizeof(sequence), (const void *)address) ? 1 : sequence;
}

VERIFIED_ONCE u64 tree_sequences(void)
{
    if (!control.rename_lock)
        return SEQUENCES_UNKNOWN;

    memory_barrier();

    const u32 renames = read_sequence(control.rename_lock),
              mounts = read_sequence(control.mount_lock);
    memory_barrier();
    return (renames | mounts) & 1 ? SEQUENCES_UNKNOWN : (u64)mounts << 32 | renames;
}
