// SPDX-License-Identifier: Apache-2.0
#include "policy/check/fix.h"

#include "base/text.h"
#include "policy/lang/model.h"

#include <fnmatch.h>

bool is_about_a_key(enum op op, const char *target)
{
    static const char *const names[] = {"*/id_@(rsa|dsa|ecdsa|ed25519)!(*.pub)",
                                        "*.@(key|p12|pfx|ppk|jks|keytab|kdbx)",
                                        "*@(key|priv)*([!/]).pem",
                                        "*/?(.)credentials?(.json)",
                                        "*/kubeconfig",
                                        "*/.@(ssh|gnupg|aws)/*",
                                        NULL};

    return op != OP_TOOL && kind_of(op) == KIND_FILE &&
           fits_any(target, names, FNM_EXTMATCH | FNM_CASEFOLD);
}

bool is_broad_folder(const char *path)
{
    static const char *const shared[] = {"/.config", "/.local", "/.local/share", "/.local/state",
                                         "/.cache"};
    const char *second = path[0] ? strchr(path + 1, '/') : NULL;

    for (size_t i = 0; i < COUNT_OF(shared); i++)
        if (ends_with(path, shared[i]))
            return true;
    if (!second)
        return true;
    return !strchr(second + 1, '/') && (after_prefix(path, "/home/") ||
                                        after_prefix(path, "/var/") || after_prefix(path, "/usr/"));
}

bool default_may_refuse(const struct table_header *table, enum op op)
{
    /* No default allows an outsider on this host. */
    return op == OP_CONNECT || op >= OP_TOOL ||
           table->defaults[op == OP_RESOLVE ? OP_CONNECT : op] != VERDICT_ALLOW;
}
