// SPDX-License-Identifier: Apache-2.0
/* What the daemon makes of judged calls: records, folds, refusals, holds and shares of the log. */
#include "unit.h"

#include "bare_daemon.h"
#include "base/time.h"
#include "daemon/agents/processes.h"
#include "daemon/agents/quota.h"
#include "daemon/events/events.h"
#include "daemon/events/fold.h"
#include "daemon/events/holds.h"
#include "daemon/events/refusals.h"
#include "daemon/events/settle.h"

#define MS (NSEC_PER_SEC / 1000)
#define LOG_BYTES (256U << 10)

static const struct peer root;

static struct attachment *begin(void)
{
    static uid_t owner = 2000; /* a new one, whose share is whole */

    reset_core();
    for (u32 i = 0; i < MAX_AGENTS; i++)
        free(attachment_place(i, NULL));
    return place_agent(2, "coder", owner++);
}

static void limit_the_log(void)
{
    core.config.retention = (struct retention){.max_bytes = LOG_BYTES, .min_age_ns = NSEC_PER_SEC};
}

/* For each of the LIST, the members under KEYS with a space between; "-" for none. */
static const char *summarise(json_t *list, const char *const *keys)
{
    json_auto_t *owned = list;
    auto_buf struct buf out = {};
    json_t *item;
    size_t i;

    json_array_foreach(owned, i, item) {
        for (const char *const *key = keys; *key; key++) {
            buf_puts(&out, key != keys ? " " : i ? ", " : "");
            if (json_is_integer(json_object_get(item, *key)))
                buf_put_number(&out, json_count(item, *key));
            else
                buf_puts(&out, json_optional(item, *key) ?: "-");
        }
    }
    return arena_text(&context.arena, &out);
}

#define SUMMARY(list, ...) summarise(list, (const char *[]){__VA_ARGS__, NULL})
#define NEW_RECORDS(...) SUMMARY(take_json_lines(&core.log.unwritten), __VA_ARGS__)

static json_t *refusals_for(const struct attachment *agent, const struct peer *peer)
{
    auto_buf struct buf text = {};

    buf_putc(&text, '{');
    put_refusals(&text, agent, peer, false);
    buf_putc(&text, '}');

    json_auto_t *reply = json_loads(buf_text(&text), JSON_REJECT_DUPLICATES, NULL);
    assert_non_null(reply);
    return json_incref(json_object_get(reply, "refusals"));
}

/* As the ring would give it: a refused read of PATH, unless LIKE says otherwise. */
static void deliver(u64 time_ms, const char *path, struct event like)
{
    struct {
        struct event event;
        char text[32];
    } sample = {like, ""};
    struct event *event = &sample.event;

    event->time_ns = time_ms * MS;
    event->pid = event->tid = like.tid ?: 1U << 30;
    event->agent = 2;
    event->generation = BARE_GENERATION;
    event->count = 1;
    event->rule = RULE_DEFAULT;
    event->op = OP_READ;
    event->verdict = VERDICT_DENY;
    event->form = TARGET_PATH;
    event->text_size = snprintf(sample.text, sizeof(sample.text), "%s", path) + 1;
    events_handle(event);
}

static struct call call_of(struct attachment *agent, enum verdict verdict, const char *target)
{
    static const enum share shares[] = {SHARE_ACTIONS, SHARE_REQUESTS, SHARE_REFUSALS};

    return (struct call){{.op = OP_TOOL,
                          .target = target,
                          .target_size = strlen(target),
                          .verdict = verdict,
                          .rule = "r",
                          .count = 1},
                         .agent = agent,
                         .layer = agent,
                         .share = shares[verdict],
                         .is_refusal = verdict == VERDICT_DENY};
}

static u64 settle(struct call call)
{
    ledger_borrow(1);
    return call_settle(&call);
}

static u64 ask(struct attachment *agent, const struct attachment *layer, struct client *gate)
{
    const struct wait wait = {.gate = gate};
    struct call call = call_of(agent, VERDICT_ASK, "s/t");

    call.layer = layer;
    call.wait = &wait;
    return settle(call);
}

/* Returns how many had a record, before the first that had none. */
static size_t flood(struct attachment *agent, enum verdict verdict)
{
    size_t recorded = 0;

    while (settle(call_of(agent, verdict, "s/t")))
        assert_in_range(++recorded, 0, LOG_BYTES / 100);
    return recorded;
}

TEST(repeats_within_a_second_become_one_record)
{
    (void)begin();
    for (u64 ms = 0; ms < 4; ms++)
        deliver(ms, "/repeated", (struct event){});
    deliver(5, "/another", (struct event){});
    assert_false(fold_settle_at(999 * MS));
    assert_string_equal(NEW_RECORDS("target", "count"), "/repeated -, /another -");
    assert_int_equal(debt(), 3);
    deliver(1000, "/repeated", (struct event){});
    assert_string_equal(NEW_RECORDS("target", "count"), "/repeated 3, /repeated -");
    deliver(1001, "/repeated", (struct event){});
    assert_false(fold_settle_at(2001 * MS));
    assert_string_equal(NEW_RECORDS("target"), "/repeated");
    assert_int_equal(debt(), 0);
}

TEST(repeats_are_recorded_before_their_process_is_forgotten)
{
    (void)begin();
    for (u64 ms = 0; ms < 3; ms++)
        deliver(ms, "/last-words", (struct event){});
    deliver(3, "", (struct event){.type = EVENT_EXIT});
    assert_string_equal(NEW_RECORDS("target", "count"), "/last-words -, /last-words 2");
}

static bool is_named_with(const struct event *event, const char *part)
{
    auto_buf struct buf text = {};

    put_process(&text, event);
    return strstr(buf_text(&text), part);
}

TEST(a_process_is_named_anew_when_its_user_or_its_parent_changes_or_its_pid_is_reused)
{
    const struct event parent = {.pid = 1000000001, .started_ns = 5, .type = EVENT_FORK};
    struct event event = {.pid = 1000000002, .ppid = parent.pid, .started_ns = 6, .detail = 5};

    processes_update(&parent);
    assert_false(is_named_with(&event, "\"parent\""));
    event.type = EVENT_FORK;
    processes_update(&event);
    assert_true(is_named_with(&event, "-1000000001-5\""));
    event.uid = 7;
    assert_true(is_named_with(&event, "\"uid\":7,"));
    event.ppid = 1;
    assert_true(is_named_with(&event, "\"ppid\":1,"));
    event.started_ns = 8;
    assert_true(is_named_with(&event, "-1000000002-8\"}"));
}

TEST(nothing_of_a_lossless_agent_waits_to_be_folded)
{
    static struct loaded_policy lossless = {.header.flags = TABLE_LOSSLESS};

    begin()->policy = &lossless;
    deliver(0, "/lossless", (struct event){});
    deliver(1, "/lossless", (struct event){});
    assert_string_equal(NEW_RECORDS("target"), "/lossless, /lossless");
}

TEST(a_refusal_in_doubt_is_dropped_only_if_its_own_file_existed)
{
    const struct event doubted = {.flags = EVENT_IF_ABSENT},
                       found = {.type = EVENT_EXISTED, .flags = EVENT_FOUND};

    (void)begin();
    deliver(0, "/existed", doubted);
    deliver(1, "/existed", found);
    deliver(2, "/absent", doubted);
    deliver(3, "/unlike", found);
    deliver(4, "/unanswered", doubted);
    assert_true(fold_settle_at(50 * MS));
    assert_string_equal(NEW_RECORDS("target"), "/absent");
    assert_false(fold_settle_at(200 * MS));
    assert_string_equal(NEW_RECORDS("target"), "/unanswered");
    assert_int_equal(debt(), 0);
}

TEST(a_call_gets_one_record_and_only_a_refusal_is_kept_for_why)
{
    struct attachment *agent = begin();
    struct call outer = call_of(agent, VERDICT_DENY, "s/b");

    outer.layer = place_agent(3, "team", 0);
    assert_int_equal(settle(call_of(agent, VERDICT_ALLOW, "s/a")), 1);
    assert_int_equal(settle(outer), 2);
    assert_int_equal(settle(call_of(NULL, VERDICT_DENY, "s/c")), 3);
    assert_string_equal(NEW_RECORDS("seq", "agent", "layer", "verdict"),
                        "1 coder - allow, 2 coder team deny, 3 unknown - deny");
    assert_string_equal(SUMMARY(refusals_for(agent, NULL), "target"), "s/b");
    assert_int_equal(core.counts.decisions[OP_TOOL][VERDICT_DENY], 2);
    assert_int_equal(debt(), 0);
}

TEST(an_ask_waits_under_the_number_of_its_record_for_its_layers_owner)
{
    struct attachment *agent = begin();
    const struct peer owner = {.uid = agent->spec.owner, .runs = true};
    struct client gate = {};
    const struct reply no = {ask(agent, place_agent(3, "team", 0), &gate)};
    struct error error;

    assert_int_equal(agent->waiting, 1);
    assert_int_equal(holds_answer(&owner, &no, &error), -EPERM);
    assert_int_equal(holds_answer(&root, &no, &error), 0);
    assert_int_equal(holds_answer(&root, &no, &error), -EINVAL);
    assert_string_equal(NEW_RECORDS("type", "id", "verdict", "target"),
                        "decision - ask s/t, approval 1 deny s/t");
    assert_string_equal(buf_text(&gate.output), "{\"answered\":1,\"allow\":false}\n");
    assert_int_equal(agent->waiting, 0);
    buf_done(&gate.output);
}

TEST(an_ask_that_has_no_record_is_not_held)
{
    struct attachment *agent = begin();

    limit_the_log();
    assert_true(flood(agent, VERDICT_ASK));
    assert_int_equal(ask(agent, agent, &(struct client){}), 0);
    assert_int_equal(agent->waiting, 0);
}

TEST(refusals_are_grouped_with_the_latest_last)
{
    struct attachment *agent = begin();
    struct call quiet = call_of(agent, VERDICT_DENY, "s/a");

    (void)settle(call_of(agent, VERDICT_DENY, "s/a"));
    (void)settle(call_of(agent, VERDICT_DENY, "s/b"));
    (void)settle(call_of(agent, VERDICT_DENY, "s/a"));
    quiet.decision.rule = "hush";
    quiet.decision.quiet = true;
    (void)settle(quiet);
    assert_string_equal(SUMMARY(refusals_for(agent, NULL), "target", "rule", "count"),
                        "s/b r 1, s/a r 2, s/a hush 1");
    assert_int_equal(agent->refused, 3);
}

TEST(an_agents_refusals_neither_crowd_out_anothers_nor_reach_its_owner)
{
    struct attachment *quiet = begin(), *noisy = place_agent(3, "noisy", 1);
    const struct peer owner = {.uid = quiet->spec.owner, .runs = true};

    (void)settle(call_of(quiet, VERDICT_DENY, "s/only"));
    for (int i = 0; i <= MAX_REFUSALS; i++)
        (void)settle(call_of(noisy, VERDICT_DENY, format("s/%d", i)));
    assert_string_equal(SUMMARY(refusals_for(NULL, &owner), "target"), "s/only");

    json_auto_t *kept = refusals_for(noisy, NULL);
    assert_int_equal(json_array_size(kept), MAX_REFUSALS_PER_AGENT);
    assert_string_equal(json_text(json_array_get(kept, MAX_REFUSALS_PER_AGENT - 1), "target"),
                        format("s/%d", MAX_REFUSALS));
}

TEST(a_flood_takes_a_tenth_of_the_log_and_the_rest_is_stated_in_a_gap)
{
    struct attachment *agent = begin();
    struct error error;

    assert_int_equal(setenv("AGBPF_STATE_DIR", scratch, true), 0);
    limit_the_log();
    quota_note_reload();
    assert_int_equal(quota_check(&error), 0);
    assert_true(flood(agent, VERDICT_ALLOW));
    assert_in_range(core.log.unwritten.size, LOG_BYTES / 11, LOG_BYTES / 9);
    assert_int_equal(settle(call_of(agent, VERDICT_ALLOW, "s/t")), 0);
    assert_int_equal(quota_check(&error), -EDQUOT);
    assert_int_equal(debt(), 2);
    quota_review();
    assert_string_equal(NEW_RECORDS("type", "reason", "share", "count"),
                        "gap over-share actions 2");
    assert_int_equal(debt(), 0);
    assert_int_equal(unsetenv("AGBPF_STATE_DIR"), 0);
}

TEST(a_flood_hides_neither_another_kind_of_call_nor_another_agent)
{
    struct attachment *agent = begin(), *server = place_agent(3, "server", agent->spec.owner);

    limit_the_log();
    server->spec.server_of = agent->index;
    assert_true(flood(agent, VERDICT_ALLOW));
    assert_int_equal(flood(server, VERDICT_ALLOW), 0);
    assert_true(flood(agent, VERDICT_DENY));
    assert_true(flood(place_agent(4, "other", agent->spec.owner), VERDICT_ALLOW));
}

TEST(however_many_agents_a_user_starts_the_log_keeps_room_for_others)
{
    const uid_t owner = begin()->spec.owner;
    struct error error;

    limit_the_log();
    for (int started = 0; quota_check_user(owner, &error) == 0; started++) {
        assert_in_range(started, 0, 100);
        (void)flood(place_agent(2, "again", owner), VERDICT_ALLOW);
    }
    assert_in_range(core.log.unwritten.size, LOG_BYTES / 3, LOG_BYTES / 2 + 1000);
    assert_true(flood(place_agent(3, "other", 3000), VERDICT_ALLOW));
}

TEST(usage_shrinks_when_it_is_packed_and_as_it_ages)
{
    struct usage usage = {.open = 1000};

    usage_close(&usage);
    usage.open = 100;
    usage_settle(&usage, 0.25);
    assert_int_equal(usage_total(&usage), 350);
    usage_close(&usage);
    usage_settle(&usage, 3);
    assert_int_equal(usage_total(&usage), 350);
    usage_fade(&usage, 1);
    assert_int_equal(usage_total(&usage), 175);
}

TEST(a_childs_json_is_limited_in_values_whatever_its_strings_hold)
{
    auto_buf struct buf text = {};

    buf_puts(&text, "[\"\\\",[{\\\\\"");
    for (int values = 2; values < MAX_CHILD_VALUES; values++)
        buf_puts(&text, ",0");
    buf_putc(&text, ']');

    json_auto_t *most = child_json(text.data, text.size);
    assert_int_equal(json_array_size(most), MAX_CHILD_VALUES - 1);
    text.size--;
    buf_puts(&text, ",0]");
    assert_null(child_json(text.data, text.size));
}
