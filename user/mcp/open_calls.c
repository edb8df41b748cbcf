// SPDX-License-Identifier: Apache-2.0
#include "mcp/open_calls.h"

#include "base/text.h"
#include "base/time.h"

static void forget(struct open_calls *calls, const char *id)
{
    calls->bytes -= json_count(json_object_get(calls->by_id, id), "bytes");
    (void)json_object_del(calls->by_id, id);
}

bool open_calls_keep(struct open_calls *calls, json_t *request, size_t size)
{
    const char *id = json_text(request, "id");

    if (!streq(json_text(request, "do"), "called"))
        return false;
    forget(calls, id);
    if (!json_flag(request, "is_open") || calls->bytes + size > MAX_OPEN_CALLS_BYTES)
        return false;
    calls->by_id = calls->by_id ?: json_object();
    calls->bytes += size;
    set_member(calls->by_id, id,
               json_pack("{sO sI sI}", "request", request, "bytes", (json_int_t)size, "kept_ns",
                         (json_int_t)boot_ns()));
    return true;
}

json_t *open_calls_take(struct open_calls *calls)
{
    json_foreach_member(id, kept, calls->by_id) {
        json_t *request = json_incref(json_object_get(kept, "request")),
               *call = json_object_get(request, "call");
        const u64 ms = json_count(call, "ms") + (boot_ns() - json_count(kept, "kept_ns")) / 1000000;

        (void)json_object_set_new(call, "ms", json_integer((json_int_t)ms));
        forget(calls, id);
        return request;
    }
    json_decref(TAKE_PTR(calls->by_id));
    return NULL;
}
