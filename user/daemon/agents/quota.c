// SPDX-License-Identifier: Apache-2.0
#include "daemon/agents/quota.h"

#include "base/time.h"
#include "daemon/agents/agent_records.h"
#include "daemon/agents/freezer.h"
#include "daemon/agents/log_limit.h"
#include "daemon/core/ledger.h"

/* Gaps come ever more seldom while a flood lasts, or they would be a flood themselves. */
#define FIRST_PATIENCE_NS NSEC_PER_SEC
#define LAST_PATIENCE_NS (300 * NSEC_PER_SEC)
#define PROBLEM_LASTS_NS (300 * NSEC_PER_SEC)
#define SAVE_EVERY_NS (60 * NSEC_PER_SEC)
#define REMEDY "; root can raise retention.maxSize or lower retention.minAge in agbpf.yaml"

static const char *const share_names[SHARES] = {"files", "actions", "refusals", "requests"};

static struct {
    u64 time_ns;
    bool paused;
    char agent[MAX_AGENT_NAME + 1];
} last_bite;

/* An agent can start servers at will, so they draw on its shares. */
static struct account *payer_of(const struct attachment *agent)
{
    return account_of(attachment_at(agent->spec.server_of) ?: agent);
}

static double free_bytes(void)
{
    return (double)log_limit_in_force().max_bytes - (double)log_limit_recent_bytes();
}

static bool has_room(const struct attachment *agent, enum share share)
{
    const struct account *payer = payer_of(agent);

    return !log_limit_is_shared() ||
           writer_has_room(free_bytes(), payer->owner, &payer->used[share]);
}

static void note_bite(const struct attachment *agent, bool paused)
{
    last_bite.time_ns = boot_ns();
    last_bite.paused = paused;
    (void)snprintf(last_bite.agent, sizeof(last_bite.agent), "%s", agent->spec.name);
}

bool quota_admits(const struct attachment *agent, enum share share, u64 events)
{
    if (!agent || has_room(agent, share))
        return true;

    struct account *account = account_of(agent);
    const bool lossless = agent_is_lossless(agent);

    note_bite(agent, lossless);
    if (!lossless) {
        account->unstated[share] += events;
        account->left_out += events;
    } else if (!agent->removed_ns && !EXCHANGE(account->is_paused, true)) {
        pause_cgroup(agent->spec.cgroup);
        record_json("agent", agent,
                    json_pack("{ss ss}", "event", "paused", "reason", "over-share"));
    }
    return lossless;
}

void quota_charge(const struct attachment *agent, enum share share, size_t bytes)
{
    if (agent)
        payer_of(agent)->used[share].open += (double)bytes;
}

void quota_record(const char *type, const struct attachment *agent, json_t *members)
{
    json_auto_t *owned = members;

    if (quota_admits(agent, SHARE_REFUSALS, 1))
        quota_charge(agent, SHARE_REFUSALS, record_json(type, agent, TAKE_PTR(owned)));
    else
        ledger_borrow(1);
}

int quota_check_user(uid_t uid, struct error *error)
{
    if (uid == 0 || !log_limit_is_shared() || owner_has_room(free_bytes(), usage_of_user(uid)))
        return 0;
    return fail(error, -EDQUOT,
                "the agents of user %u have used up that user's share of the log, so no more can "
                "start for now" REMEDY,
                uid);
}

int quota_check_server(const struct attachment *caller, struct error *error)
{
    if (has_room(caller, SHARE_REQUESTS))
        return 0;
    note_bite(caller, false);
    return fail(error, -EDQUOT,
                "%s has used up its share of the log, so it can start no server for now" REMEDY,
                caller->spec.name);
}

static u64 next_patience(u64 last, u64 waited)
{
    if (!last || waited > 2 * (last + FIRST_PATIENCE_NS))
        return FIRST_PATIENCE_NS; /* this is another flood */
    return 2 * last < LAST_PATIENCE_NS ? 2 * last : LAST_PATIENCE_NS;
}

static void state_losses(const struct attachment *agent, u64 now)
{
    struct account *account = account_of(agent);
    const u64 waited = now - account->stated_ns, patience = account->patience_ns;

    if (waited < patience && !agent->removed_ns && !agent->ending_since_ns && !core.stopping)
        return;
    for (int share = 0; share < SHARES; share++) {
        const u64 count = EXCHANGE(account->unstated[share], 0);

        if (!count)
            continue;
        account->stated_ns = now;
        account->patience_ns = next_patience(patience, waited);
        ledger_repay(count);
        core.counts.lost += count;
        record_json("gap", agent,
                    json_pack("{ss ss sI}", "reason", "over-share", "share", share_names[share],
                              "count", (json_int_t)count));
    }
}

static void review_pause(const struct attachment *agent)
{
    bool stays = false;

    for (int share = 0; share < SHARES; share++)
        stays |= !has_room(agent, share);
    if (stays && !agent->removed_ns && !core.stopping && agent_is_lossless(agent)) {
        note_bite(agent, true);
        pause_cgroup(agent->spec.cgroup); /* which may have been made anew */
        return;
    }
    account_of(agent)->is_paused = false;
    resume_cgroup(agent->spec.cgroup);
    record_json("agent", agent, json_pack("{ss}", "event", "resumed"));
}

void quota_review(void)
{
    static u64 saved_ns, saved_seq;
    const u64 now = boot_ns();

    for (u32 i = 0; i < MAX_AGENTS; i++) {
        const struct attachment *agent = attachment_at(i);

        if (agent && account_of(agent)->is_paused)
            review_pause(agent);
        if (agent && !core.log.failure)
            state_losses(agent, now);
    }
    if (!saved_seq || core.stopping ||
        (now > saved_ns + SAVE_EVERY_NS && saved_seq != core.log.next.seq)) {
        saved_ns = now;
        saved_seq = core.log.next.seq;
        accounts_save();
    }
}

int quota_check(struct error *error)
{
    if (!last_bite.time_ns || boot_ns() > last_bite.time_ns + PROBLEM_LASTS_NS ||
        !log_limit_is_shared())
        return 0;
    return fail(error, -EDQUOT, "%s reached its share of the log %llu s ago, so %s" REMEDY,
                last_bite.agent, (boot_ns() - last_bite.time_ns) / NSEC_PER_SEC,
                last_bite.paused ? "it was paused until it has room"
                                 : "some of its calls were only counted, in gaps");
}

void quota_note_reload(void)
{
    last_bite.time_ns = 0;
}
