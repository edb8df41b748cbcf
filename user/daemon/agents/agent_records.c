// SPDX-License-Identifier: Apache-2.0
#include "daemon/agents/agent_records.h"

#include "base/file.h"
#include "base/proc.h"
#include "base/text.h"
#include "base/time.h"
#include "daemon/agents/accounts.h"
#include "daemon/agents/pod_names.h"
#include "daemon/core/ledger.h"
#include "daemon/core/records.h"
#include "kernel/cgroup.h"

#include <fcntl.h>

#define DESCRIPTORS_PER_RECORD 256

size_t record_end(const struct attachment *attachment, u64 events)
{
    const size_t size = record_finish(attachment ? attachment->spec.owner : 0, events);

    if (attachment)
        account_of(attachment)->owner->open += (double)size;
    return size;
}

static struct buf *begin_about(const char *type, const struct attachment *attachment)
{
    struct buf *out = record_begin(type, boot_ns());

    if (attachment)
        put_text_member(out, "agent", attachment->spec.name);
    put_pod_members(out, attachment);
    return out;
}

size_t record_json(const char *type, const struct attachment *attachment, json_t *members)
{
    json_auto_t *owned = members;

    put_json_members(begin_about(type, attachment), owned);
    return record_end(attachment, json_count(owned, "count") ?: 1);
}

void record_approval(const struct attachment *attachment, const char *question, json_t *members)
{
    json_auto_t *owned = members;
    struct buf *out = begin_about("approval", attachment);

    put_json_members(out, owned);
    buf_puts(out, question);
    core.counts.answers[json_says(owned, "verdict", "allow")]++;
    (void)record_end(attachment, 1);
}

void record_gap(const struct attachment *attachment, const char *reason, u64 count)
{
    ledger_repay(count);
    core.counts.lost += count;
    if (count)
        record_json("gap", attachment,
                    json_pack("{ss sI}", "reason", reason, "count", (json_int_t)count));
}

/* Only root can have a command run as someone else. */
static json_t *user_of(const struct agent_spec *spec)
{
    if (!spec->transient || !spec->environment)
        return NULL;
    return json_pack("{sI ss*}", "uid",
                     (json_int_t)(spec->owner ?: json_count(spec->environment, "uid")), "name",
                     json_optional(spec->environment, "user"));
}

/* A server shares its agent's environment, but has a policy of its own. */
static json_t *circumstances_of(const struct attachment *agent)
{
    const struct agent_spec *spec = &agent->spec;
    const char *mode = agent->policy->header.flags & TABLE_AUDIT ? "audit" : "enforce";

    return json_pack("{ss* ss* ss* ss* so* so*}", "policy_name",
                     agent->policy->text ? agent->policy->name : NULL, "mode",
                     agent->policy->text ? mode : NULL, "source",
                     spec->server_of ? NULL : json_optional(spec->environment, "source"),
                     "workspace", json_optional(spec->environment, "workspace"), "user",
                     user_of(spec), "tier", spec->tier ? json_integer(spec->tier) : NULL);
}

size_t record_agent(const struct attachment *attachment, const char *event, const struct peer *by)
{
    const struct agent_spec *spec = &attachment->spec;
    json_t *members = json_pack("{ss ss so sI sb sb so*}", "policy", attachment->policy->digest,
                                "event", event, "cgroup", json_lossless(spec->cgroup), "owner",
                                (json_int_t)spec->owner, "containers", spec->containers, "no_ask",
                                attachment->policy->no_ask, "by", by ? peer_to_json(by) : NULL);

    (void)json_object_update_new(members, circumstances_of(attachment));
    return record_json("agent", attachment, members);
}

size_t record_attachment(const struct attachment *attachment, const char *event,
                         const struct peer *by)
{
    const struct loaded_policy *policy = attachment->policy;
    size_t size = 0;

    if (policy->text)
        size = record_json("policy", attachment,
                           json_pack("{ss ss ss}", "policy", policy->digest, "name", policy->name,
                                     "text", policy->text));
    return size + record_agent(attachment, event, by);
}

/* The permissions of a link in /proc/PID/fd are its descriptor's access mode. */
static json_t *describe_descriptor(int dir, const char *number)
{
    static const char *const modes[] = {"none", "write", "read", "read-write"};
    auto_free char *target = read_link_at(dir, number);
    struct stat status;

    if (fstatat(dir, number, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return NULL;
    return json_pack("{si so* ss}", "fd", (int)strtol(number, NULL, 10), "target",
                     target ? json_lossless(target) : NULL, "access",
                     modes[(status.st_mode & (S_IRUSR | S_IWUSR)) / S_IWUSR]);
}

static void record_descriptors_of(const struct attachment *attachment, pid_t pid)
{
    auto_free char *exe = read_proc_link(pid, "exe");
    char path[32];

    (void)snprintf(path, sizeof(path), "/proc/%d/fd", pid);

    auto_closedir DIR *listing = opendir(path);
    for (const struct dirent *entry = next_entry(listing); listing && entry;) {
        json_t *descriptors = json_array();

        for (int i = 0; entry && i < DESCRIPTORS_PER_RECORD; i++, entry = next_entry(listing))
            (void)json_array_append_new(descriptors,
                                        describe_descriptor(dirfd(listing), entry->d_name));
        record_json("agent", attachment,
                    json_pack("{ss si so* so}", "event", "already-open", "pid", pid, "exe",
                              exe ? json_lossless(exe) : NULL, "descriptors", descriptors));
    }
}

void record_open_descriptors(const struct attachment *attachment)
{
    auto_buf struct buf pids = {};

    cgroup_list_processes(attachment->spec.cgroup, true, &pids);
    buf_foreach(pid_t, pid, &pids) {
        record_descriptors_of(attachment, *pid);
        (void)log_flush(&core.log, false);
    }
}
