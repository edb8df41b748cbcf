// SPDX-License-Identifier: Apache-2.0
/* A file for each open call of a model, from which the next daemon records it if this one is
 * killed. A file exists only while its call is in the ledger's debt, so one that could not be
 * written or read leaves a gap. */
#include "daemon/gateway/gateways.h"

#include "base/file.h"
#include "base/places.h"
#include "daemon/agents/agent_records.h"
#include "daemon/core/ledger.h"
#include "daemon/core/records.h"
#include "daemon/gateway/gateways_parts.h"
#include "daemon/mcp/session.h"
#include "daemon/mcp/tool_calls.h"
#include "policy/lang/model.h"

#include <fcntl.h>

static int folder(void)
{
    static int dir = -EBADF;

    return dir < 0 ? (dir = open_in_place(PLACE_RUN, "calls", 0700)) : dir;
}

static const char *file_name(const struct gateway_slot *slot, const json_t *request,
                             char room[static 48])
{
    (void)snprintf(room, 48, "%llx-%llx", slot->cookie, name_id(json_text(request, "id")));
    return room;
}

void save_call(const struct gateway_slot *slot, json_t *request, const char *subject)
{
    const struct attachment *agent = slot->set->agent;
    json_t *call = json_object_get(request, "call");
    char room[48];

    /* The folder is in memory, and these can be large. */
    (void)json_object_del(call, "prompt");
    (void)json_object_del(call, "answer");

    json_auto_t *saved =
        json_pack("{ss sI ss* sO}", "agent", agent->spec.name, "serial", (json_int_t)agent->serial,
                  "subject", subject, "request", request);
    auto_buf struct buf text = {};

    put_json_line(&text, saved);
    records_flush(false); /* so that the debt comes first */

    /* In place, since a rename would have the kernel check every cached folder again. */
    auto_close int fd = openat(folder(), file_name(slot, request, room),
                               O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    (void)write_all(fd, text.data, text.size);
}

void unsave_call(const struct gateway_slot *slot, const json_t *request)
{
    char room[48];

    (void)unlinkat(folder(), file_name(slot, request, room), 0);
}

u64 saved_calls_count(void)
{
    auto_closedir DIR *listing = list_directory(folder());
    u64 count = 0;

    while (next_entry(listing))
        count++;
    return count;
}

static void record_saved(const json_t *saved)
{
    struct attachment *agent = attachment_named(json_text(saved, "agent"));

    if (!agent || agent->serial != json_count(saved, "serial")) {
        record_gap(NULL, "daemon-killed", 1);
        return;
    }
    ledger_repay(1);
    take_model_call(&(struct session){.agent = agent, .subject = json_optional(saved, "subject")},
                    json_object_get(saved, "request"));
}

void record_saved_calls(void)
{
    auto_closedir DIR *listing = list_directory(folder());

    for (const struct dirent *entry; (entry = next_entry(listing));) {
        json_auto_t *saved = NULL;

        (void)read_json_at(folder(), entry->d_name, MAX_OPEN_CALLS_BYTES, 0, &saved);
        if (unlinkat(folder(), entry->d_name, 0) == 0)
            record_saved(saved);
    }
}
