// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* Finding the kernel's sequence locks; see struct control. Reading /proc/kallsyms for them would
 * have the kernel format nearly every symbol that it has. */
#include "core/maps.h"

/* The loader runs this once. */
SEC("syscall")
int find_sequence_locks(void *context)
{
    const char renames[] = "rename_lock", mounts[] = "mount_lock";
    u64 rename_lock = 0, mount_lock = 0;

    if (bpf_kallsyms_lookup_name(renames, sizeof(renames), 0, &rename_lock) ||
        bpf_kallsyms_lookup_name(mounts, sizeof(mounts), 0, &mount_lock))
        return 0;
    control.mount_lock = mount_lock;
    __sync_lock_test_and_set(&control.rename_lock, rename_lock);
    return 0;
}
