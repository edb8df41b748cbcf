// SPDX-License-Identifier: Apache-2.0
#include "daemon/agents/store.h"

#include "base/file.h"
#include "base/places.h"
#include "base/text.h"

/* Only a pod's file has the later one, so that a host can go back to a release that knows none. */
#define HOST_VERSION 1
#define STORE_VERSION 2
#define LATER_FORMAT "its format version is"
#define SUFFIX ".json"
#define TRANSIENT_PREFIX "run-"
#define MAX_SAVED_BYTES (32 * MAX_POLICY_BYTES)

static int store = -EBADF; /* the folder */

int store_open(struct error *error)
{
    if (store < 0)
        store = open_in_place(PLACE_STATE, "agents", 0700);
    return store < 0 ? fail(error, store, "cannot make %s/agents: %m", place(PLACE_STATE)) : 0;
}

/* By its cgroup, which unlike its name never changes. The tiers of one sort in their order. */
static const char *file_name(const struct agent_spec *spec, struct buf *out)
{
    char digest[SHA256_HEX + 1] = "";

    out->failed = sha256_hex(spec->cgroup, strlen(spec->cgroup), digest) < 0;
    buf_printf(out, "%s%.32s", spec->transient ? TRANSIENT_PREFIX : "", digest);
    buf_printf(out, spec->tier ? "_%u" SUFFIX : SUFFIX, spec->tier);
    return buf_text(out);
}

int store_save(const struct attachment *attachment, struct error *error)
{
    const struct agent_spec *spec = &attachment->spec;
    const struct loaded_policy *policy = attachment->policy;
    auto_buf struct buf name = {};

    if (!policy->text)
        return 0;

    json_auto_t *saved = json_pack(
        "{si ss ss sI sb sb sb sI si sI ss}", "version", spec->pod ? STORE_VERSION : HOST_VERSION,
        "name", spec->name, "cgroup", spec->cgroup, "owner", (json_int_t)spec->owner, "transient",
        spec->transient, "containers", spec->containers, "no_ask", policy->no_ask, "generation",
        (json_int_t)policy->generation, "leader", spec->leader, "leader_start",
        (json_int_t)spec->leader_start_ticks, "policy", policy->text);
    if (spec->supervisor)
        (void)json_object_update_new(saved, json_pack("{si sI}", "supervisor", spec->supervisor,
                                                      "supervisor_start",
                                                      (json_int_t)spec->supervisor_start_ticks));
    if (spec->pod || spec->tier)
        (void)json_object_update_new(saved,
                                     json_pack("{sO* si}", "pod", spec->pod, "tier", spec->tier));

    const int r =
        !saved || (spec->environment && json_object_set(saved, "setting", spec->environment) < 0)
            ? -ENOMEM
            : replace_json_at(store, file_name(spec, &name), saved, !spec->transient);
    return r < 0 ? fail(error, r, "cannot save the attachment in %s: %m", place(PLACE_STATE)) : 0;
}

void store_remove(const struct attachment *attachment)
{
    auto_buf struct buf name = {};

    if (unlinkat(store, file_name(&attachment->spec, &name), 0) == 0 && !attachment->spec.transient)
        (void)fsync(store);
}

static int is_saved(const struct dirent *entry)
{
    return ends_with(entry->d_name, SUFFIX);
}

void store_remove_all(void)
{
    auto_closedir DIR *listing = list_directory(store);

    for (const struct dirent *entry; (entry = next_entry(listing));)
        if (is_saved(entry))
            (void)unlinkat(store, entry->d_name, 0);
    (void)fsync(store);
}

static void visit_file(const char *name, store_visitor *visit, void *data)
{
    json_auto_t *saved = NULL;
    const int r = read_json_at(store, name, MAX_SAVED_BYTES, JSON_REJECT_DUPLICATES, &saved);
    const u64 version = json_count(saved, "version");
    struct error problem = {"it is damaged"};

    if (r < 0)
        error_format(&problem, r, "%m");
    else if (version > STORE_VERSION)
        error_format(&problem, 0, LATER_FORMAT " %llu, and this agbpf reads %d", version,
                     STORE_VERSION);
    /* A command's file is not synced, since no command outlives a power loss. */
    if (!saved && r == 0 && after_prefix(name, TRANSIENT_PREFIX))
        (void)unlinkat(store, name, 0);
    else
        visit(data, name, version && version <= STORE_VERSION ? saved : NULL, &problem);
}

void store_visit(store_visitor *visit, void *data)
{
    struct dirent **entries = NULL;
    /* Listed first, because a visitor may save a file again. */
    const int count = scandirat(store, ".", &entries, is_saved, alphasort);

    for (int i = 0; i < count; i++) {
        visit_file(entries[i]->d_name, visit, data);
        free(entries[i]);
    }
    free((void *)entries);
}

static void refuse_later(void *error, const char *file, const json_t *saved,
                         const struct error *problem)
{
    if (after_prefix(problem->text, LATER_FORMAT))
        error_format(error, 0, "%s/agents/%s: %s, so nothing was touched; upgrade agbpf",
                     place(PLACE_STATE), file, problem->text);
}

int store_check_versions(struct error *error)
{
    error->text[0] = '\0';
    store_visit(refuse_later, error);
    return error->text[0] ? -EPROTO : 0;
}

struct agent_spec saved_spec(const json_t *saved)
{
    return (struct agent_spec){.name = json_text(saved, "name"),
                               .cgroup = json_text(saved, "cgroup"),
                               .owner = json_count(saved, "owner"),
                               .transient = json_flag(saved, "transient"),
                               .containers = json_flag(saved, "containers"),
                               .leader = (pid_t)json_count(saved, "leader"),
                               .leader_start_ticks = json_count(saved, "leader_start"),
                               .supervisor = (pid_t)json_count(saved, "supervisor"),
                               .supervisor_start_ticks = json_count(saved, "supervisor_start"),
                               .pod = json_object_get(saved, "pod"),
                               .tier = json_count(saved, "tier"),
                               .environment = json_object_get(saved, "setting")};
}
