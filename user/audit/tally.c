// SPDX-License-Identifier: Apache-2.0
#include "audit/tally.h"

#include "base/json.h"
#include "base/text.h"

const char *const outcome_names[OUTCOMES] = {"allowed", "asked",     "stopped",
                                             "quiet",   "would-ask", "would-stop"};

int outcome_of(const json_t *record)
{
    const char *verdict = json_text(record, "verdict");
    const bool went_through = json_is_false(json_object_get(record, "enforced"));

    if (streq(verdict, "ask"))
        return went_through ? OUTCOME_WOULD_ASK : OUTCOME_ASKED;
    if (streq(verdict, "deny"))
        return went_through                 ? OUTCOME_WOULD_STOP
               : json_flag(record, "quiet") ? OUTCOME_QUIET
                                            : OUTCOME_STOPPED;
    return streq(verdict, "allow") ? OUTCOME_ALLOWED : -1;
}

/* A baseline leaves the rest to the policies beneath it, and has no calls of its own. */
bool has_concern(const json_t *run, enum concern concern)
{
    switch (concern) {
    case CONCERN_AUDIT:
        return json_says(run, "mode", "audit");
    case CONCERN_UNRESTRICTED:
        return json_array_size(json_object_get(run, "unrestricted")) && json_flag(run, "acted");
    case CONCERN_NAME:
        return borrows_name(run);
    default:
        return json_count(run, "lost");
    }
}

static void add_to(json_t *object, const char *key, u64 count)
{
    (void)json_object_set_new(object, key,
                              json_integer((json_int_t)(json_count(object, key) + count)));
}

/* NULL if there is no room, and COUNT more are then left out. */
static json_t *group_of(struct listing *groups, const char *key, size_t limit, u64 count)
{
    if (!json_object_get(groups->items, key) && json_object_size(groups->items) < limit)
        (void)json_object_set_new(groups->items, key, json_object());

    json_t *group = json_object_get(groups->items, key);
    groups->left_out += group ? 0 : count;
    return group;
}

static void keep_latest(struct listing *list, json_t *record)
{
    (void)json_object_del(record, "text");
    (void)json_array_append(list->items, record);
    if (json_array_size(list->items) > MAX_LISTED && json_array_remove(list->items, 0) == 0)
        list->left_out++;
}

/* Calm runs have a list of their own, so that they cannot push the others out. */
static void add_run(void *data, json_t *run)
{
    struct tally *tally = data;
    bool concerns = false;

    if (!json_flag(run, "in_view") || json_count(run, "tier") ||
        !(json_object_get(run, "policy") || json_flag(run, "acted") || json_count(run, "lost")))
        return;
    tally->runs++;
    for (int concern = 0; concern < CONCERNS; concern++) {
        tally->concerns[concern] += has_concern(run, concern);
        concerns |= has_concern(run, concern);
    }
    keep_latest(concerns ? &tally->concerning : &tally->plain, run);
}

static void add_to_rule(struct listing *rules, const json_t *record, const char *call, int outcome,
                        u64 count)
{
    json_t *rule = group_of(rules, json_text(record, "rule"), MAX_GROUPS, count);

    if (!json_object_get(rule, "targets"))
        (void)json_object_set_new(rule, "targets", json_object());

    json_t *targets = json_object_get(rule, "targets");
    add_to(rule, outcome_names[outcome], count);
    if (json_object_get(targets, call) || json_object_size(targets) < MAX_TARGETS)
        add_to(targets, call, count);
    else
        add_to(rule, "others", count);
}

static void add_process(struct tally *tally, const json_t *record, int outcome, u64 count)
{
    const json_t *process = json_object_get(record, "process");
    json_t *node = process
                       ? group_of(&tally->processes, json_text(process, "id"), MAX_PROCESSES, count)
                       : NULL;
    const bool runs = json_says(record, "op", "exec") &&
                      (outcome == OUTCOME_ALLOWED || outcome >= OUTCOME_WOULD_ASK);

    if (runs || !json_object_size(node))
        (void)json_object_update_new(
            node,
            json_pack("{sI ss ss ss}", "pid", (json_int_t)json_count(process, "pid"), "agent",
                      json_text(record, "agent"), "parent", json_text(process, "parent"), "command",
                      runs ? json_text(record, "target") : json_text(process, "exe")));
    if (json_count(record, "turn"))
        (void)json_object_set(node, "turn", json_object_get(record, "turn"));
    add_to(node, outcome_names[outcome], count);
}

static void add_to_timeline(struct tally *tally, const json_t *record, int outcome, u64 count)
{
    u64 time_ns;

    if (parse_time(json_text(record, "time"), &time_ns) == 0 && time_ns >= tally->first_ns &&
        time_ns <= tally->last_ns)
        tally->bars[(time_ns - tally->first_ns) /
                    ((tally->last_ns - tally->first_ns) / TIMELINE_BARS + 1)][outcome] += count;
}

static void add_decision(struct tally *tally, json_t *run, json_t *record)
{
    static const char *const on_network[] = {"connect", "listen", "resolve", "model", NULL};
    const int outcome = outcome_of(record);
    const u64 count = json_count(record, "count") ?: 1;
    auto_buf struct buf call = {};

    if (outcome < 0)
        return;
    buf_printf(&call, "%s %s", json_text(record, "op"), json_text(record, "target"));
    tally->totals[outcome] += count;
    add_to(run, outcome_names[outcome], count);
    (void)json_object_set_new(run, "acted", json_true());
    add_to_timeline(tally, record, outcome, count);
    add_process(tally, record, outcome, count);
    if (outcome >= OUTCOME_STOPPED)
        add_to_rule(outcome >= OUTCOME_WOULD_ASK ? &tally->spared : &tally->stopped, record,
                    buf_text(&call), outcome, count);
    if ((outcome != OUTCOME_ALLOWED ||
         json_object_get(json_object_get(record, "call"), "tool_calls")) &&
        !json_flag(record, "quiet"))
        keep_latest(&tally->events, record);
    if (find_word(json_text(record, "op"), on_network) >= 0)
        add_to(group_of(&tally->destinations, buf_text(&call), MAX_GROUPS, count),
               outcome_names[outcome], count);
}

static bool is_lapse(const json_t *record)
{
    const char *event = json_text(record, "event");

    return streq(event, "unguarded") || streq(event, "unloaded");
}

static void add_line(void *data, const struct line *line)
{
    struct tally *tally = data;
    const bool is_due = is_within_bounds(tally->view, line);
    json_auto_t *record =
        is_due || may_tell_of_run(line) ? json_loadb(line->text, line->size, 0, NULL) : NULL;
    json_t *run = history_note(&tally->history, record);
    const char *type = json_text(record, "type");
    const u64 lost = streq(type, "gap") ? json_count(record, "count") : 0;

    /* It bears on every agent, though it names none. */
    const bool lapsed = is_lapse(record) && !run;
    if (!record || !is_due || !(lapsed || view_includes(tally->view, record)))
        return;
    tally->records++;
    tally->lost += lost;
    tally->lapses += is_lapse(record);
    (void)json_object_set_new(run, "in_view", json_true());
    if (lost)
        add_to(run, "lost", lost);
    if (streq(type, "decision"))
        add_decision(tally, run, record);
    else if (streq(type, "approval"))
        keep_latest(&tally->approvals, record);
    else if (!streq(type, "policy") && !json_object_get(record, "descriptors") &&
             (!streq(type, "checkpoint") || json_object_get(record, "removed")))
        keep_latest(&tally->events, record);
}

struct extent {
    char first[TIME_TEXT_SIZE + 1], last[TIME_TEXT_SIZE + 1];
    u64 seq;
};

static void widen(void *data, const struct line *line)
{
    struct extent *extent = data;
    const char *time = record_time(line);
    struct link link;

    if (time && (!extent->first[0] || memcmp(time, extent->first, TIME_TEXT_SIZE) < 0))
        memcpy(extent->first, time, TIME_TEXT_SIZE);
    if (time && memcmp(time, extent->last, TIME_TEXT_SIZE) > 0)
        memcpy(extent->last, time, TIME_TEXT_SIZE);
    if (parse_link(line, &link) && link.seq > extent->seq)
        extent->seq = link.seq;
}

int tally_log(const struct view *view, const char *folder, struct tally *ret, struct error *error)
{
    struct extent extent = {};
    const int r = visit_log(view, folder, ~0ULL, widen, &extent, error);

    *ret = (struct tally){view,
                          {.take = add_run, .data = ret},
                          .events.items = json_array(),
                          .approvals.items = json_array(),
                          .concerning.items = json_array(),
                          .plain.items = json_array(),
                          .stopped.items = json_object(),
                          .spared.items = json_object(),
                          .destinations.items = json_object(),
                          .processes.items = json_object()};
    (void)parse_time(extent.first, &ret->first_ns);
    if (parse_time(extent.last, &ret->last_ns) < 0)
        ret->last_ns = wall_ns();

    /* From the start, since a run may have begun before the period. */
    const int counted =
        visit_log(&(struct view){.until = view->until}, folder, extent.seq, add_line, ret, error);
    history_done(&ret->history);
    return counted ?: r;
}

void tally_done(struct tally *tally)
{
    const struct listing *all[] = {&tally->events,       &tally->approvals, &tally->concerning,
                                   &tally->plain,        &tally->stopped,   &tally->spared,
                                   &tally->destinations, &tally->processes};

    for (size_t i = 0; i < COUNT_OF(all); i++)
        json_decref(all[i]->items);
}
