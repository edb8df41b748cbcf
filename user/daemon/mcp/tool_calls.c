// SPDX-License-Identifier: Apache-2.0
#include "daemon/mcp/tool_calls.h"

#include "base/file.h"
#include "base/places.h"
#include "base/time.h"
#include "daemon/agents/accounts.h"
#include "daemon/agents/agent_records.h"
#include "daemon/agents/quota.h"
#include "daemon/core/ledger.h"
#include "daemon/core/records.h"
#include "daemon/events/call.h"
#include "daemon/events/holds.h"
#include "daemon/events/settle.h"
#include "daemon/events/turns.h"
#include "kernel/cgroup.h"
#include "kernel/requests.h"
#include "kernel/tool_spending.h"
#include "mcp/accepted_tools.h"
#include "mcp/records.h"
#include "policy/lang/model.h"
#include "policy/lang/tool_verdict.h"

struct layers {
    struct attachment *items[MAX_LAYERS];
    size_t count;
};

static struct layers layers_of(struct attachment *agent)
{
    struct layers layers = {};

    for (; agent && layers.count < MAX_LAYERS; agent = attachment_parent(agent))
        layers.items[layers.count++] = agent;
    return layers;
}

/* Keyed, as the kernel's are, so that an agent cannot aim a collision. */
static struct request_key key_of(const struct session *session, const json_t *request,
                                 const json_t *judgement)
{
    const u64 *secret = core.kernel.control->secret;
    auto_buf struct buf text = {};

    buf_printf(&text, "%llx %llx %s %s %s", secret[0], secret[1], session->name,
               json_text(judgement, "asker"), json_text(request, "digest"));
    return (struct request_key){name_id(buf_text(&text)), cgroup_id(session->agent->spec.cgroup), 0,
                                session->agent->index};
}

bool set_mark(struct attachment *layer, const char *name)
{
    const int r = kernel_set_mark(&core.kernel, layer->index, name_id(name));

    if (r > 0)
        record_json("agent", layer, json_pack("{ss ss}", "event", "marked", "mark", name));
    return r >= 0;
}

static bool set_marks(const struct layers *layers, const json_t *marks)
{
    for (size_t i = 0; i < layers->count; i++)
        json_foreach_item(name, json_array_get(marks, i))
            if (!set_mark(layers->items[i], json_string_value(name) ?: ""))
                return false;
    return true;
}

static int keep_budget(const struct tool_past *past, u64 id, struct spending *spent, bool writes)
{
    const struct spending_key key = {past->serial, id};

    return writes ? tool_spending_write(past->keeper, key, spent)
                  : tool_spending_read(past->keeper, key, spent);
}

static struct tool_keeper keeper_of(const struct layers *layers)
{
    struct tool_keeper keeper = {.has_approvers = true};

    for (size_t i = 0; i < layers->count; i++) {
        struct attachment *layer = layers->items[i];

        keeper.pasts[i] = (struct tool_past){core.kernel.agents[layer->index].marks, keep_budget,
                                             &core.kernel, layer->serial, false};
        keeper.never_asks[i] = layer->policy->no_ask;
    }
    return keeper;
}

static json_t *judge_in_layers(const struct session *session, const struct layers *layers,
                               const json_t *request)
{
    struct tool_keeper keeper = keeper_of(layers);
    const size_t given = json_array_size(json_object_get(request, "layers"));

    if ((given && given != layers->count) ||
        (core.log.failure && agent_is_lossless(session->agent)))
        return tool_fault("The call could not be judged or recorded.");

    /* Nothing is spent on a call that is to wait. */
    json_t *judgement = judge_tool(request, &keeper);
    if (json_says(judgement, "verdict", "ask") && !json_object_get(judgement, "enforced")) {
        const struct request_key key = key_of(session, request, judgement);

        if ((keeper.is_approved = request_stands(&core.kernel, &key)))
            json_decref(EXCHANGE(judgement, judge_tool(request, &keeper)));
    }
    if (!set_marks(layers, json_object_get(judgement, "marks")))
        json_decref(EXCHANGE(judgement, tool_fault("Its mark could not be set.")));
    return judgement;
}

static enum share share_of(const json_t *judgement)
{
    if (find_word(json_text(judgement, "outcome"), TEXTS("hold", "elicit")) >= 0)
        return SHARE_REQUESTS;
    return json_says(judgement, "verdict", "allow") ? SHARE_ACTIONS : SHARE_REFUSALS;
}

/* Returns as call_settle() does. */
static u64 settle_judged(const struct session *session, const json_t *request,
                         const json_t *judgement)
{
    const struct layers layers = layers_of(session->agent);
    const u64 index = json_count(judgement, "layer");
    const struct attachment *layer = index < layers.count ? layers.items[index] : session->agent;
    const bool is_held = json_says(judgement, "outcome", "hold");
    auto_buf struct buf details = {}, shown = {};
    struct call call = {
        describe_tool_call(request, judgement, json_optional(request, "arguments"), &details),
        .time_ns = boot_ns(),
        .agent = session->agent,
        .layer = layer,
        .policy = layer->policy,
        .message = json_optional(judgement, "message"),
        .share = share_of(judgement),
        .default_may_refuse = !json_flag(request, "default_allows")};
    struct decision unmasked = describe_tool_call(
        request, judgement, is_held ? json_optional(request, "shown") : NULL, &shown);
    /* Of the layers that ask, the outermost is the one that decides. */
    const struct wait wait = {is_held ? key_of(session, request, judgement)
                                      : (struct request_key){},
                              session->gate, .unmasked = &unmasked};

    call.decision.subject = unmasked.subject = session->subject;
    call.wait = is_held ? &wait : NULL;
    call.is_refusal = call.decision.verdict == VERDICT_DENY;
    call.has_fix = !after_prefix(call.decision.rule, "floor:") && !json_flag(request, "has_no_fix");
    ledger_borrow(1);
    return call_settle(&call);
}

static json_t *judge(struct session *session, const json_t *request)
{
    const struct layers layers = layers_of(session->agent);
    json_t *judgement = judge_in_layers(session, &layers, request);
    const u64 id =
        is_recorded_later(request, judgement) ? 0 : settle_judged(session, request, judgement);

    if (!id && share_of(judgement) == SHARE_REQUESTS) {
        json_decref(judgement);
        return tool_fault("The agent has used up its share of the log, so nobody can be asked.");
    }
    (void)json_object_set_new(judgement, "id", json_integer((json_int_t)id));
    return judgement;
}

void take_model_call(const struct session *session, const json_t *request)
{
    const struct layers layers = layers_of(session->agent);
    const struct tool_keeper keeper = keeper_of(&layers);
    const json_t *judgement = json_object_get(request, "judgement");

    if (spend_tokens(request, &keeper) < 0)
        record_failure(0, "the tokens that %s spent could not be counted",
                       session->agent->spec.name);
    if (json_says(judgement, "outcome", "allow"))
        turns_note(session->agent, settle_judged(session, request, judgement),
                   json_object_get(json_object_get(request, "call"), "tool_calls"));
}

static json_t *settle(const struct session *session, const json_t *request)
{
    if (!json_optional(request, "via")) {
        holds_withdraw_gate(session->gate, json_count(request, "id") ?: ~0ULL);
        return json_object();
    }
    record_approval(session->agent, "", tool_approval(request));
    records_flush(true);
    return json_pack("{sb}", "recorded", !core.log.failure);
}

static int open_accepted(struct error *error)
{
    const int dir = open_in_place(PLACE_STATE, "tools", 0700);

    return dir < 0 ? fail(error, dir, "cannot make %s/tools: %m", place(PLACE_STATE)) : dir;
}

/* Servers of one name in two projects may be two programs. */
static json_t *check_offers(const struct session *session, const json_t *offers)
{
    struct error error = {"it has no digest"};
    auto_close int dir = open_accepted(&error);
    auto_buf struct buf file = {};
    char command[SHA256_HEX + 1];
    json_t *changed = NULL;

    if (dir >= 0 && json_digest(json_object_get(session->registration, "url")
                                    ?: json_object_get(session->registration, "command"),
                                command) == 0) {
        buf_printf(&file, "%s@%u-%.16s.json", session->name, session->agent->spec.owner, command);
        (void)check_offered_tools(dir, buf_text(&file), offers, &changed, &error);
    }
    return changed ? json_pack("{so}", "changed", changed)
                   : json_pack("{so}", "error", json_lossless(error.text));
}

int accept_tools(const struct peer *peer, const char *server, const json_t *names, json_t *ret,
                 struct error *error)
{
    auto_close int dir = open_accepted(error);
    auto_closedir DIR *listing = list_directory(dir);
    int r = dir < 0 ? dir : 0;

    for (const struct dirent *entry; r == 0 && (entry = next_entry(listing));) {
        const char *owner = after_prefix(after_prefix(entry->d_name, server) ?: "", "@");

        if (owner && ends_with(owner, ".json") &&
            (peer->approves || peer_owns(peer, strtoul(owner, NULL, 10))))
            r = accept_offered_tools(dir, entry->d_name, names, ret, error);
    }
    return r;
}

json_t *serve_gate(struct session *session, const json_t *request)
{
    const char *action = json_text(request, "do");
    const json_t *stamp = json_object_get(request, "stamp");
    json_auto_t *present = stamp ? session_policies(session->agent, false) : NULL;

    if (stamp && !json_equal(stamp, json_object_get(present, "stamp")))
        return session_policies(session->agent, true);
    if (streq(action, "judge"))
        return judge(session, request);
    if (streq(action, "pass"))
        return json_pack("{ss}", "outcome", "allow");
    if (streq(action, "settle"))
        return settle(session, request);
    if (streq(action, "offer"))
        return check_offers(session, json_object_get(request, "tools"));
    if (streq(action, "note"))
        quota_record("agent", session->agent, tool_note(request));
    session->ended_well = streq(action, "end") && !json_count(request, "status");
    return json_object();
}
