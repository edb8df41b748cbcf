// SPDX-License-Identifier: Apache-2.0
#include "peers.h"

#include "base/file.h"
#include "bench.h"
#include "workloads.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define PROFILE "selftests/bench/apparmor.profile"
#define READING \
    (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
/* Every right on files up to ABI 2, 3 (truncate) and 5 (ioctl on devices). */
#define RIGHTS_OF(abi) ((1ULL << ((abi) >= 5 ? 16 : (abi) >= 3 ? 15 : 14)) - 1)

static long landlock_abi(void)
{
    return syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
}

bool landlock_is_available(void)
{
    return landlock_abi() >= 2;
}

/* It cannot refuse a name within what it allows, nor judge commands or addresses. */
void enter_landlock(void)
{
    static const char *const readable[] = {"/usr", "/opt", "/etc", "/proc", "/sys"};
    static const char *const writable[] = {WORKSPACE, "/tmp", "/var/tmp", "/dev"};
    const struct landlock_ruleset_attr handled = {.handled_access_fs = RIGHTS_OF(landlock_abi())};
    auto_close int ruleset =
        (int)MUST(syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0));

    for (size_t i = 0; i < COUNT_OF(readable) + COUNT_OF(writable); i++) {
        const bool reads = i < COUNT_OF(readable);
        auto_close int folder =
            open(reads ? readable[i] : writable[i - COUNT_OF(readable)], O_PATH);
        const struct landlock_path_beneath_attr rule = {reads ? READING : handled.handled_access_fs,
                                                        folder};

        if (folder >= 0)
            (void)MUST(
                syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0));
    }
    (void)MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
                   ?: syscall(SYS_landlock_restrict_self, ruleset, 0));
}

bool load_apparmor_profile(void)
{
    if (access("/sys/kernel/security/apparmor/.load", F_OK) < 0)
        return false;
    shell("apparmor_parser --replace --skip-cache --quiet " PROFILE);
    return true;
}

void unload_apparmor_profile(void)
{
    (void)write_text_at(AT_FDCWD, "/sys/kernel/security/apparmor/.remove", "agbpf-bench");
}

void enter_apparmor(void)
{
    (void)MUST(
        write_text_at(AT_FDCWD, "/proc/self/attr/apparmor/current", "changeprofile agbpf-bench"));
}
