// SPDX-License-Identifier: Apache-2.0
/* What a gateway asks of the daemon; see gateway/job.h. */
#include "daemon/gateway/gateways_parts.h"

#include "base/text.h"
#include "base/time.h"
#include "daemon/core/core.h"
#include "daemon/core/ledger.h"
#include "daemon/core/records.h"
#include "daemon/events/settle.h"
#include "daemon/mcp/session.h"
#include "daemon/mcp/tool_calls.h"
#include "policy/lang/tool_verdict.h"

static const char *visit_in(const json_t *request, char room[static 24])
{
    (void)snprintf(room, 24, "%llu", json_count(request, "visit"));
    return room;
}

static void record_allowed(struct gateway_slot *slot, const json_t *request, const char *subject)
{
    const struct attachment *layer =
        attachment_layer(slot->set->agent, json_count(request, "layer"));
    const char *target = json_text(request, "target");
    auto_buf struct buf details = {};

    if (json_optional(request, "credential"))
        put_text_member(&details, "credential", json_text(request, "credential"));

    struct call call = {{.op = OP_HTTP,
                         .target = target,
                         .target_size = strlen(target),
                         .verdict = VERDICT_ALLOW,
                         .rule = json_text(request, "rule"),
                         .quiet = json_flag(request, "quiet"),
                         .count = 1,
                         .details = details.size ? buf_text(&details) : NULL,
                         .subject = subject},
                        .time_ns = boot_ns(),
                        .agent = slot->set->agent,
                        .layer = layer,
                        .policy = layer->policy,
                        .share = SHARE_ACTIONS};
    ledger_borrow(1);
    (void)call_settle(&call);
}

static json_t *take_ready(struct gateway_set *set, const json_t *request)
{
    struct error error;
    const int r = json_optional(request, "error")
                      ? fail(&error, -EIO, "%s", json_text(request, "error"))
                  : agent_covers_hosts(set->agent) && !set->agent->spec.pod
                      ? publish_trust(set, request, &error)
                      : 0;

    if (set->waiter && r == 0)
        client_send(TAKE_PTR(set->waiter),
                    json_pack("{ss sO*}", "folder", buf_text(&set->folder), "variables",
                              json_object_get(request, "variables")));
    else if (set->waiter)
        client_send_error(TAKE_PTR(set->waiter), r, &error);
    else if (r < 0)
        record_error(&error);
    return json_object();
}

static json_t *list_marks(const struct attachment *agent)
{
    json_t *layers = json_array();

    for (; agent; agent = attachment_parent(agent))
        append_item(layers, marks_to_json(marks_of(agent)));
    return json_pack("{so}", "marks", layers);
}

/* To the code for gates, a gateway is a session for each remote server, and one for the rest. */
static json_t *serve_as_gate(struct gateway_slot *slot, const json_t *request, const char *subject)
{
    const char *server = json_text(request, "server");
    struct session session = {.agent = slot->set->agent, .gate = slot->client, .subject = subject};

    for (const struct attachment *layer = session.agent; layer && !session.registration;
         layer = attachment_parent(layer))
        session.registration = json_object_get(layer->policy->servers, server);
    if (session.registration)
        (void)snprintf(session.name, sizeof(session.name), "%s", server);

    json_t *reply = serve_gate(&session, request);
    if (json_says(request, "do", "marks") && !json_object_get(reply, "policies"))
        json_decref(EXCHANGE(reply, list_marks(session.agent)));
    return reply;
}

static const char *subject_for(const struct gateway_slot *slot, const json_t *request)
{
    char room[24];

    return json_optional(slot->subjects, visit_in(request, room));
}

static void record_called(const struct gateway_slot *slot, const json_t *request)
{
    take_model_call(
        &(struct session){.agent = slot->set->agent, .subject = subject_for(slot, request)},
        request);
}

/* What is kept is in the ledger's debt, so that a daemon which is killed cannot lose it unseen. */
static bool keep_if_open(struct gateway_slot *slot, json_t *request, const char *line)
{
    const size_t before = json_object_size(slot->calls.by_id);
    const bool is_kept = open_calls_keep(&slot->calls, request, line, strlen(line));

    ledger_repay(before);
    ledger_borrow(json_object_size(slot->calls.by_id));
    if (is_kept)
        save_call(slot, request, subject_for(slot, request));
    else if (json_object_size(slot->calls.by_id) < before)
        unsave_call(slot, request);
    return is_kept;
}

void record_open_calls(struct gateway_slot *slot)
{
    for (json_t *request; (request = open_calls_take(&slot->calls)); json_decref(request)) {
        unsave_call(slot, request);
        ledger_repay(1);
        record_called(slot, request);
    }
}

void serve_gateway(struct client *client, const char *line)
{
    struct gateway_slot *slot = client->data;
    json_auto_t *request = line ? child_json(line, strlen(line)) : NULL;
    const char *action = json_text(request, "do");
    char room[24];

    if (!slot || !request) {
        client->closed = true;
        return;
    }
    if (keep_if_open(slot, request, line))
        return;
    if (streq(action, "allowed"))
        record_allowed(slot, request, subject_for(slot, request));
    else if (streq(action, "called"))
        record_called(slot, request);
    else if (streq(action, "left"))
        (void)json_object_del(slot->subjects, visit_in(request, room));
    else if (slot->set->agent->removed_ns)
        return;
    else if (streq(action, "origin"))
        client_send(client, find_origin(slot, request));
    else if (streq(action, "finding"))
        client_send(client, take_finding_of(slot->set->agent, request));
    else if (streq(action, "ready"))
        client_send(client, take_ready(slot->set, request));
    else
        client_send(client, serve_as_gate(slot, request, subject_for(slot, request)));
}
