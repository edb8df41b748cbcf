// SPDX-License-Identifier: Apache-2.0
/* The guest's records are copied into the host's log as they come, and marked as its word. */
#include "vm/host.h"

#include "base/socket.h"
#include "base/text.h"

#define MAX_COPIED_BYTES (1ULL << 30)
#define KEPT_ASKS 4096

static struct {
    struct {
        u64 guests, own;
    } asks[KEPT_ASKS];
    size_t next_ask;
    u64 copied_bytes;
    struct buf last; /* record */
} copying;

u64 own_seq_for(u64 guests)
{
    for (size_t i = 0; i < KEPT_ASKS; i++)
        if (copying.asks[i].guests == guests)
            return copying.asks[i].own;
    return 0;
}

u64 guests_seq_for(u64 own)
{
    for (size_t i = 0; i < KEPT_ASKS; i++)
        if (copying.asks[i].own == own)
            return copying.asks[i].guests;
    return 0;
}

static void observe(const struct line *line)
{
    buf_clear(&copying.last);
    buf_put(&copying.last, line->text, line->size);
    tell_clients("tails", line->text, line->size);
    if ((copying.copied_bytes += line->size) > MAX_COPIED_BYTES)
        host_fail("the VM was ended, since its records are over the limit of %llu GiB",
                  MAX_COPIED_BYTES >> 30);
}

u64 host_record(const char *type, json_t *members, bool durable)
{
    const u64 seq = lone_record(&host.judge, type, members, durable);

    if (!seq)
        host_fail("the VM was ended, since its log cannot be kept");
    return seq;
}

/* The host records the policies and the answers itself, and signs. Returns whether to copy it. */
static bool prepare_copy(const char *type, json_t *record)
{
    const u64 id = own_seq_for(json_count(record, "id"));

    remove_members(record,
                   TEXTS("seq", "prev", "time", "type", "agent", "policy", "by", "for", "comment"));
    set_member(record, "guest", json_true());
    if (streq(type, "approval")) {
        set_count(record, "id", id);
        return id && !is_answered(id);
    }
    if (streq(type, "daemon"))
        return streq(json_text(record, "event"), "error");
    return streq(type, "decision") || streq(type, "agent") || streq(type, "gap");
}

static void hear_record(struct talk *talk, const char *line, size_t size)
{
    json_auto_t *record = guests_message(line, size),
                *type = json_incref(json_object_get(record, "type"));
    const u64 guests = json_count(record, "seq");

    if (!json_is_string(type) || !host.policy || !prepare_copy(json_string_value(type), record))
        return;

    const u64 own = host_record(json_string_value(type), json_incref(record), false);
    if (streq(json_text(record, "event"), "marked"))
        take_guests_mark(name_id(json_text(record, "mark")));
    host.has_ended |= streq(json_text(record, "event"), "ended");
    if (!streq(json_text(record, "verdict"), "ask") || own_seq_for(guests))
        return;
    copying.asks[copying.next_ask % KEPT_ASKS].guests = guests;
    copying.asks[copying.next_ask++ % KEPT_ASKS].own = own;
    approvals_review();
}

int log_begin_copying(void)
{
    struct talk *daemon = talk_to_guest(CONTROL_SOCKET, hear_record);

    host.journal.observe = observe;
    talk_send(daemon, json_pack("{ss}", "do", "tail"));
    return daemon ? 0 : -EMFILE;
}

/* A guest that has failed cannot say that its agent has ended. */
void log_end_copying(void)
{
    if (host.policy && !host.has_ended)
        (void)host_record("agent",
                          json_pack("{ss so*}", "event", "ended", "reason",
                                    host.has_failed ? json_lossless(host.failure.text) : NULL),
                          false);
    buf_done(&copying.last);
    memset(&copying, 0, sizeof(copying));
}

json_t *last_recorded_call(const char *message)
{
    json_t *call =
        json_loadb(copying.last.data, copying.last.size, JSON_ALLOW_NUL, NULL) ?: json_object();

    (void)json_object_set(call, "id", json_object_get(call, "seq"));
    remove_members(call, TEXTS("seq", "prev", "type"));
    if (message)
        set_member(call, "message", json_lossless(message));
    set_member(call, "liftable", json_true());
    vouch_for(call);
    return call;
}
