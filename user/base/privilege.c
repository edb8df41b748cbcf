// SPDX-License-Identifier: Apache-2.0
#include "base/privilege.h"

#include "base/cleanup.h"

#include <grp.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

int give_up_root(uid_t uid, gid_t gid)
{
    if (geteuid() == 0 && (setgroups(0, NULL) < 0 || setgid(gid) < 0 || setuid(uid) < 0))
        return negative_errno();
    return or_errno(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
               ?: or_errno(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0));
}

int keep_only_capabilities(u32 kept)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {
        {.effective = kept, .permitted = kept}};

    return or_errno(syscall(SYS_capset, &header, sets));
}

int give_up_root_but_for_reading(void)
{
    const u32 kept = geteuid() == 0 ? CAP_TO_MASK(CAP_DAC_READ_SEARCH) : 0;

    return or_errno(prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0)) ?: give_up_root(NOBODY, NOBODY)
               ?: keep_only_capabilities(kept);
}
