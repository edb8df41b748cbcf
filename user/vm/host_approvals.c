// SPDX-License-Identifier: Apache-2.0
/* The calls that wait, in the guest or at the gateway. An approval is for the call as the person
 * was shown it, so nothing that the guest says later changes what it lets through. */
#include "vm/host.h"

#include "base/text.h"
#include "base/time.h"
#include "policy/lang/sites.h"

#include <limits.h>
#include <sys/socket.h>

#define MAX_WAITING (2 * MAX_PENDING_PER_AGENT)
#define MAX_CALL_BYTES (1U << 20)
#define MAX_REASON_BYTES 1024
#define FOR_EVER LLONG_MAX

/* The calls have `deadline`, and a gateway's has `standing`: what a lasting approval is for. */
static json_t *unrecorded, *waiting, *approved;
/* By id, for each call that has been shown: its answer, or null. */
static json_t *answered;

void approvals_begin(void)
{
    unrecorded = json_array();
    waiting = json_array();
    approved = json_array();
    answered = json_object();
}

static json_t *shown(const json_t *call)
{
    json_t *copy = json_copy((json_t *)call);
    const u64 deadline = json_count(call, "deadline"), now = boot_ns();

    set_count(copy, "seconds_left", deadline > now ? (deadline - now - 1) / NSEC_PER_SEC + 1 : 0);
    remove_members(copy, TEXTS("deadline", "standing"));
    return copy;
}

json_t *waiting_calls(void)
{
    json_t *calls = json_array();

    json_foreach_item(call, waiting)
        append_item(calls, shown(call));
    return calls;
}

/* Its id comes first, as in a daemon's list. */
static void announce(const json_t *call, u64 id)
{
    json_t *kept = json_pack("{si}", "id", 0);
    auto_buf struct buf line = {};

    (void)json_object_update(kept, (json_t *)call);
    (void)json_object_update_new(kept,
                                 json_pack("{sI sI}", "id", (json_int_t)id, "deadline",
                                           (json_int_t)(boot_ns() + host.policy->approval_ns)));
    append_item(waiting, kept);

    json_t *notice = json_pack("{sb so}", "may_answer", true, "held", shown(kept));

    put_json_text(&line, notice);
    tell_runner(notice);
    if (line.size)
        tell_clients("watches", line.data, line.size);
}

static const char *key_of(u64 id, char room[static 24])
{
    (void)snprintf(room, 24, "%llu", id);
    return room;
}

bool is_answered(u64 id)
{
    return json_is_boolean(json_object_get(answered, key_of(id, (char[24]){})));
}

void approvals_review(void)
{
    for (size_t i = 0; i < json_array_size(unrecorded);) {
        json_auto_t *call = json_incref(json_array_get(unrecorded, i));
        const u64 id = own_seq_for(json_count(call, "id"));

        if (!id) {
            i++;
            continue;
        }
        (void)json_array_remove(unrecorded, i);
        if (json_object_get(answered, key_of(id, (char[24]){})))
            continue;
        set_member(answered, key_of(id, (char[24]){}), json_null());
        announce(call, id);
    }
}

void take_held(json_t *call)
{
    if (!json_is_object(call) || !host.policy || host.judge.never_asks ||
        json_dumpb(call, NULL, 0, JSON_COMPACT) > MAX_CALL_BYTES ||
        json_array_size(waiting) + json_array_size(unrecorded) >= MAX_WAITING)
        return;
    vouch_for(call);
    append_item(unrecorded, json_incref(call));
    approvals_review();
}

void take_settled(const json_t *notice)
{
    const u64 guests = json_count(notice, "settled"), id = own_seq_for(guests);

    remove_found(unrecorded, "id", guests);
    remove_found(waiting, "id", id);
    /* The runner grants what an approved call offered, so that must be the host's word. */
    tell_runner(json_pack("{sI sb}", "settled", (json_int_t)id, "allow",
                          json_is_true(json_object_get(answered, key_of(id, (char[24]){})))));
}

/* Releases MEMBERS. */
static bool record_answer(const json_t *call, bool allows, json_t *members)
{
    json_t *record = json_pack("{sO ss}", "id", json_object_get(call, "id"), "verdict",
                               allows ? "allow" : "deny");

    (void)json_object_update_new(record, members);
    copy_members(record, call, TEXTS("op", "target", "rule", "process"));
    set_member(answered, key_of(json_count(call, "id"), (char[24]){}), json_boolean(allows));
    return host_record("approval", record, true);
}

static void release_at_gateway(const json_t *call, bool allows)
{
    tell_gateway(json_pack("{sO sb}", "answered", json_object_get(call, "id"), "allow", allows));
    tell_runner(json_pack("{sO sb}", "settled", json_object_get(call, "id"), "allow", allows));
}

static void refuse_unanswered(u64 id, const char *reason)
{
    json_auto_t *call = json_incref(json_find(waiting, "id", id));

    remove_found(waiting, "id", id);
    (void)record_answer(call, false, json_pack("{ss}", "reason", reason));
    release_at_gateway(call, false);
}

static json_t *standing_for(const json_t *request, const json_t *judgement)
{
    return json_sprintf("%s %s %s", json_text(request, "server"), json_text(judgement, "asker"),
                        json_text(request, "digest"));
}

void hold_for_gateway(const json_t *request, const json_t *judgement)
{
    json_auto_t *call = last_recorded_call(json_optional(judgement, "message"));

    (void)json_object_set(call, "arguments", json_object_get(request, "shown"));
    set_member(call, "standing", standing_for(request, judgement));
    announce(call, json_count(call, "id"));
}

/* An ID of 0 is for all. */
static void refuse_gateways(u64 id, u64 due_ns, const char *reason)
{
    for (size_t i = json_array_size(waiting); i-- > 0;) {
        const json_t *call = json_array_get(waiting, i);

        if (json_object_get(call, "standing") && (!id || json_count(call, "id") == id) &&
            json_count(call, "deadline") <= due_ns)
            refuse_unanswered(json_count(call, "id"), reason);
    }
}

void withdraw_from_gateway(u64 id)
{
    refuse_gateways(id, FOR_EVER, "withdrawn");
}

void approvals_tick(void)
{
    refuse_gateways(0, boot_ns(), "timeout");
}

/* Only the user and root can reach the socket, and in a user namespace root is nobody. */
static json_t *describe_peer(const struct talk *client)
{
    struct ucred peer = {};

    (void)getsockopt(client->wire.out, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});
    return json_pack("{sI sO* si}", "uid", (json_int_t)(peer.uid == geteuid() ? peer.uid : 0),
                     "name", peer.uid == geteuid() ? json_object_get(host.setting, "user") : NULL,
                     "pid", peer.pid);
}

/* The guest's kernel knows which process an approval is for, and the host does not. So here one of
 * a destination lasts as long as the VM, unless it is for a duration. */
static int read_duration(const char *duration, const json_t *call, u64 *ret_until)
{
    const bool is_once = streq(duration, "once") || streq(duration, "always");
    u64 ns = 0;

    *ret_until = is_once && json_object_get(call, "standing") ? 0 : FOR_EVER;
    if (is_once || streq(duration, "agent"))
        return 0;
    if (parse_duration(duration, &ns) < 0)
        return -EINVAL;
    *ret_until = boot_ns() + ns;
    return 0;
}

static int check_answer(const json_t *request, const json_t *call, u64 *ret_until,
                        struct error *error)
{
    if (!call)
        return fail(error, -EINVAL,
                    "no call with the id %llu is waiting; it may have been answered or timed out",
                    json_count(request, "id"));
    if (strlen(json_text(request, "comment")) > MAX_REASON_BYTES)
        return fail(error, -EINVAL, "the reason is over the limit of %d bytes", MAX_REASON_BYTES);
    if (read_duration(json_text(request, "for"), call, ret_until) < 0)
        return fail(error, -EINVAL,
                    "--for takes once, agent, always or a duration such as 10m, and not \"%s\"",
                    json_text(request, "for"));
    return 0;
}

static void pass_outcome(u64 client, json_t *reply)
{
    if (!pass_failure(client, reply))
        talk_send(talk_numbered(client), json_object());
}

void answer_call(struct talk *client, json_t *request)
{
    const u64 id = json_count(request, "id");
    const bool allows = json_flag(request, "allow");
    json_auto_t *call = json_incref(json_find(waiting, "id", id));
    struct error error;
    u64 until = 0;

    if (check_answer(request, call, &until, &error) < 0)
        return turn_down(client->number, -EINVAL, error.text);
    remove_found(waiting, "id", id);
    if (!record_answer(
            call, allows,
            json_pack("{sO* so sO*}", "for", allows ? json_object_get(request, "for") : NULL, "by",
                      describe_peer(client), "comment", json_object_get(request, "comment"))))
        return turn_down(client->number, -EIO,
                         "the answer could not be recorded, so the VM was ended");
    set_count(call, "deadline", until);
    if (allows)
        append_item(approved, json_incref(call));
    if (json_object_get(call, "standing")) {
        release_at_gateway(call, allows);
        return talk_send(client, json_object());
    }

    json_t *passed = json_copy(request);
    set_count(passed, "id", guests_seq_for(id));
    ask_guest_json(passed, client->number, pass_outcome);
}

static bool still_stands(const json_t *approval)
{
    return json_count(approval, "deadline") > boot_ns();
}

bool gateways_call_is_approved(const json_t *request, const json_t *judgement)
{
    json_auto_t *standing = standing_for(request, judgement);

    json_foreach_item(call, approved)
        if (still_stands(call) && json_equal(standing, json_object_get(call, "standing")))
            return true;
    return false;
}

void void_gateways_approvals(void)
{
    for (size_t i = json_array_size(approved); i-- > 0;)
        if (json_object_get(json_array_get(approved, i), "standing"))
            (void)json_array_remove(approved, i);
}

static bool is_web_port(u64 port)
{
    return port == HTTP_PORT || port == HTTPS_PORT;
}

/* One answer serves the lookup of a name and its web ports. */
bool destination_is_approved(const char *host_name, u16 port)
{
    json_foreach_item(call, approved) {
        const char *op = json_text(call, "op"), *target = json_text(call, "target"),
                   *rest = target + strlen(host_name);
        u64 its_port = HTTPS_PORT;

        if (!still_stands(call) || strncasecmp(target, host_name, strlen(host_name)) != 0 ||
            !(streq(op, "resolve") ? !*rest
                                   : streq(op, "connect") && *rest == ':' &&
                                         parse_number(rest + 1, UINT16_MAX, &its_port) == 0))
            continue;
        if (!port || port == its_port ||
            (is_web_port(port) && is_web_port(its_port) && !is_address_host(host_name)))
            return true;
    }
    return false;
}

bool change_is_approved(const char *path, const struct rule *rule)
{
    auto_arena struct arena arena = {};

    json_foreach_item(call, approved) {
        const char *op = json_text(call, "op");

        if ((streq(op, "write") || streq(op, "delete")) &&
            (streq(from_lossless(&arena, json_text(call, "target")), path) ||
             (rule && rule->together && streq(json_text(call, "rule"), rule->name))))
            return true;
    }
    return false;
}

void approvals_done(void)
{
    withdraw_from_gateway(0);
    json_decref(TAKE_PTR(unrecorded));
    json_decref(TAKE_PTR(waiting));
    json_decref(TAKE_PTR(approved));
    json_decref(TAKE_PTR(answered));
}
