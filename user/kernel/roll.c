// SPDX-License-Identifier: Apache-2.0
#include "kernel/roll.h"

#include "base/file.h"
#include "kernel/keys.h"

#include <bpf/bpf.h>
#include <fcntl.h>

static struct gate_name name_of(const char *text, size_t size)
{
    struct gate_name name = {};

    memcpy(name.text, text, strnlen(text, size < sizeof(name) ? size : sizeof(name) - 1));
    return name;
}

#define NAME(text) ((struct gate_name[]){name_of(text, SIZE_MAX)})

/* stat() would not do: on btrfs its device is not the file system's. */
int roll_follow_logs(const struct pod_gate *gate, int logs)
{
    gate->lookout->teller = getpid();

    const int r = or_errno(mkdirat(logs, ".agbpf", 0700));
    gate->lookout->teller = 0;
    if (r != -LOGS_ARE_NOTED)
        return r ?: or_errno(unlinkat(logs, ".agbpf", AT_REMOVEDIR)) ?: -EOPNOTSUPP;

    auto_closedir DIR *listing = list_directory(logs);
    for (const struct dirent *entry; (entry = next_entry(listing));) {
        const char *uid = strrchr(entry->d_name, '_');
        const struct gate_name namespace = name_of(entry->d_name, strcspn(entry->d_name, "_"));

        if (uid)
            (void)bpf_map_update_elem(gate->origins, NAME(uid + 1), &namespace, BPF_NOEXIST);
    }
    return 0;
}

static u32 flags_of(const struct pod_gate *gate, const struct gate_name *name)
{
    u32 flags = 0;

    (void)bpf_map_lookup_elem(gate->roll, name, &flags);
    return flags;
}

/* Meanwhile it spans everything, and it stays so if a namespace finds no room. */
void roll_replace(const struct pod_gate *gate, enum pod_span span, json_t *entries)
{
    auto_buf struct buf before = {};
    const char *name;
    json_t *value;

    __atomic_store_n(&gate->lookout->span, SPAN_ALL, __ATOMIC_SEQ_CST);
    list_keys(gate->roll, sizeof(struct gate_name), MAX_GATE_ENTRIES, &before);
    buf_foreach(struct gate_name, key, &before)
        if (json_count(entries, key->text) != flags_of(gate, key))
            (void)bpf_map_delete_elem(gate->roll, key);
    json_object_foreach(entries, name, value) {
        const u32 flags = json_integer_value(value);

        if (flags_of(gate, NAME(name)) != flags &&
            bpf_map_update_elem(gate->roll, NAME(name), &flags, BPF_ANY) < 0 && span == SPAN_LISTED)
            span = SPAN_ALL;
    }
    __atomic_store_n(&gate->lookout->span, span, __ATOMIC_SEQ_CST);
}

bool roll_find_namespace(const struct pod_gate *gate, const char *uid, struct gate_name *ret)
{
    return bpf_map_lookup_elem(gate->origins, NAME(uid), ret) == 0;
}

static u32 namespace_flags(const struct pod_gate *gate, const char *uid)
{
    struct gate_name namespace;

    return roll_find_namespace(gate, uid, &namespace) ? flags_of(gate, &namespace)
                                                      : ROLL_LISTED_NAMESPACE;
}

bool roll_spares(const struct pod_gate *gate, const char *uid)
{
    return is_out_of_span(gate->lookout->span, flags_of(gate, NAME(uid)),
                          namespace_flags(gate, uid));
}

bool roll_finds_vital(const struct pod_gate *gate, const char *uid)
{
    return may_be_vital(strlen(uid) == STATIC_UID_BYTES, namespace_flags(gate, uid));
}
