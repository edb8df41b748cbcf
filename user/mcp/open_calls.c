// SPDX-License-Identifier: Apache-2.0
#include "mcp/open_calls.h"

#include "base/text.h"
#include "base/time.h"

/* Each is kept as its line, since a tree can be far larger; and counts for this much more. */
#define ENTRY_BYTES 1024

static void forget(struct open_calls *calls, const char *id)
{
    const json_t *line = json_object_get(json_object_get(calls->by_id, id), "line");

    calls->bytes -= line ? json_string_length(line) + ENTRY_BYTES : 0;
    (void)json_object_del(calls->by_id, id);
}

bool open_calls_keep(struct open_calls *calls, const json_t *request, const char *line, size_t size)
{
    const char *id = json_text(request, "id");

    if (!streq(json_text(request, "do"), "called"))
        return false;
    forget(calls, id);
    if (!json_flag(request, "is_open") || calls->bytes + size + ENTRY_BYTES > MAX_OPEN_CALLS_BYTES)
        return false;
    calls->by_id = calls->by_id ?: json_object();
    calls->bytes += size + ENTRY_BYTES;
    set_member(calls->by_id, id,
               json_pack("{so sI}", "line", json_stringn_nocheck(line, size), "kept_ns",
                         (json_int_t)boot_ns()));
    return true;
}

json_t *open_calls_take(struct open_calls *calls)
{
    json_foreach_member(id, kept, calls->by_id) {
        json_t *request = json_loads(json_text(kept, "line"), 0, NULL),
               *call = json_object_get(request, "call");
        const u64 ms = json_count(call, "ms") + (boot_ns() - json_count(kept, "kept_ns")) / 1000000;

        (void)json_object_set_new(call, "ms", json_integer((json_int_t)ms));
        forget(calls, id);
        return request;
    }
    json_decref(TAKE_PTR(calls->by_id));
    return NULL;
}
