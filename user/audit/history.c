// SPDX-License-Identifier: Apache-2.0
#include "audit/history.h"

#include "base/links.h"
#include "base/text.h"
#include "kernel/cgroup.h"
#include "policy/lang/builtin.h"

void put_user(struct buf *out, const json_t *run, u64 uid)
{
    const json_t *user = json_object_get(run, "user"), *by = json_object_get(run, "by");
    const char *name = json_count(user, "uid") == uid ? json_optional(user, "name") : NULL;

    name = name ?: json_count(by, "uid") == uid ? json_optional(by, "name") : NULL;
    if (name)
        put_display(out, name);
    else
        buf_printf(out, "uid %llu", uid);
}

static bool is_built_in(const json_t *run)
{
    const char *name = after_prefix(json_text(run, "source"), "builtin:");

    return name && json_says(run, "policy_name", name);
}

void put_policy_label(struct buf *out, const json_t *run)
{
    buf_puts(out, is_built_in(run) ? "builtin:" : "");
    put_display(out, json_optional(run, "policy_name") ?: "unknown");
    if (is_built_in(run) || !json_optional(run, "source"))
        return;
    buf_puts(out, " from ");
    put_display(out, json_text(run, "source"));
}

bool borrows_name(const json_t *run)
{
    return json_optional(run, "source") && !is_built_in(run) &&
           find_word(json_text(run, "policy_name"), builtin_names) >= 0;
}

static bool allows_any(const json_t *spec, const char *op, const char *const *everything)
{
    json_foreach_item(rule, json_object_get(spec, "rules"))
        json_foreach_item(pattern, json_object_get(rule, op))
            if (json_says(rule, "action", "allow") &&
                find_word(json_string_value(pattern) ?: "", everything) >= 0)
                return true;
    return json_says(json_object_get(spec, "defaults"), op, "allow");
}

/* A name says nothing of what a policy does, so this reads the text. */
static void describe_policy(json_t *run, const json_t *record)
{
    static const char *const paths[] = {"/", "/*", "/**", "**", "**/*", "/**/*", NULL},
                             *const hosts[] = {"*", "tcp://*", "0.0.0.0/0", NULL};
    json_auto_t *document = json_loads(json_text(record, "text"), 0, NULL);
    const json_t *spec = json_object_get(document, "spec");
    json_t *unrestricted = json_array();
    size_t restrictions = 0;

    json_foreach_item(rule, json_object_get(spec, "rules"))
        restrictions += !json_says(rule, "action", "allow");
    for (const char *const *op = TEXTS("read", "write", "connect"); *op; op++)
        if (allows_any(spec, *op, streq(*op, "connect") ? hosts : paths))
            append_item(unrestricted, json_string(*op));
    (void)json_object_update_new(
        run, json_pack("{ss* ss* sI so}", "policy_name", json_optional(record, "name"), "mode",
                       json_optional(spec, "mode"), "restrictions", (json_int_t)restrictions,
                       "unrestricted", unrestricted));
}

static void hand_over(const struct history *history, json_t *run)
{
    json_auto_t *before = json_incref(json_object_get(run, "before"));

    (void)json_object_del(run, "before");
    if (before)
        hand_over(history, before);
    if (run && history->take)
        history->take(history->data, run);
}

static void close_run(struct history *history, const char *agent)
{
    /* AGENT may be the run's own text. */
    json_auto_t *run = json_incref(json_object_get(history->open, agent));

    hand_over(history, run);
    (void)json_object_del(history->open, agent);
}

static void close_all(struct history *history)
{
    json_foreach_member(agent, run, history->open)
        hand_over(history, run);
    (void)json_object_clear(history->open);
}

/* Calls that the last policy judged may be recorded after the next, so its run stays at hand. */
static json_t *open_run(struct history *history, const json_t *record)
{
    const char *agent = json_text(record, "agent");
    json_t *before = json_object_get(history->open, agent),
           *run = json_pack("{ss ss s{} s{} sO*}", "agent", agent, "started",
                            json_text(record, "time"), "users", "layers", "before", before);

    if (before && json_optional(record, "time"))
        set_member(before, "replaced", json_string(json_text(record, "time")));
    hand_over(history, json_object_get(before, "before"));
    (void)json_object_del(before, "before");
    if (!before && json_object_size(history->open) == MAX_OPEN_RUNS)
        close_run(history, json_object_iter_key(json_object_iter(history->open)));
    history->open = history->open ?: json_object();
    set_member(history->open, agent, run);
    return run;
}

/* A baseline is two layers of one name, and only the outer has a source. */
static void note_layer(json_t *inner, const json_t *outer)
{
    const char *cgroup = json_text(inner, "cgroup"), *around = json_text(outer, "cgroup");
    json_t *layers = json_object_get(inner, "layers");
    auto_buf struct buf key = {}, text = {};

    if (inner == outer || !*around || !is_within(cgroup, around) ||
        (streq(around, cgroup) && !json_count(outer, "tier")))
        return;
    buf_printf(&key, "%s %s", json_text(outer, "policy_name"), json_text(outer, "mode"));
    put_policy_label(&text, outer);
    buf_puts(&text, json_says(outer, "mode", "audit") ? " (audit mode)" : "");
    if (json_optional(outer, "source") || !json_object_get(layers, buf_text(&key)))
        (void)json_object_set_new(layers, buf_text(&key), json_string(buf_text(&text)));
}

static void note_user(json_t *run, const json_t *user)
{
    json_t *users = json_object_get(run, "users");
    char uid[24];

    (void)snprintf(uid, sizeof(uid), "%llu", json_count(user, "uid"));
    if (!json_object_get(user, "uid") || json_object_get(users, uid))
        return;
    if (json_object_size(users) < MAX_USERS)
        set_member(users, uid, json_true());
    else
        set_member(run, "more_users", json_true());
}

static json_t *note_terms(struct history *history, json_t *run, const json_t *record)
{
    static const char *const policy[] = {"policy",       "policy_name",  "mode",
                                         "restrictions", "unrestricted", NULL};
    static const char *const terms[] = {"policy", "policy_name", "mode", "source", "workspace",
                                        "cgroup", "user",        "tier", NULL};
    const bool ends = json_says(record, "event", "ended") || json_says(record, "event", "detached");

    /* The same policy was given anew, perhaps by another user or from another source. */
    if (!ends && json_object_get(run, "cgroup") && json_object_get(record, "by")) {
        const json_t *before = run;

        copy_members(run = open_run(history, record), before, policy);
    }
    copy_members(run, record, terms);
    note_user(run, json_object_get(record, "user"));
    copy_members(run, record, (const char *[]){ends ? NULL : "by", NULL});
    json_foreach_member(agent, other, ends ? NULL : history->open) {
        note_layer(run, other);
        note_layer(other, run);
    }
    if (ends)
        set_member(run, "ended", json_string(json_text(record, "time")));
    return run;
}

static json_t *note_decision(json_t *run, const json_t *record)
{
    json_t *before = json_object_get(run, "before");
    const char *policy = json_text(record, "policy");

    if (!json_object_get(record, "layer") && !json_says(run, "policy", policy) && before &&
        json_says(before, "policy", policy))
        run = before;
    note_user(run, json_object_get(record, "process"));
    if (json_says(record, "op", "exec") && !json_object_get(run, "command"))
        set_member(run, "command", json_string(json_text(record, "target")));
    return run;
}

json_t *history_note(struct history *history, const json_t *record)
{
    const char *agent = json_optional(record, "agent");

    if (history->ending)
        close_run(history, json_text(TAKE_PTR(history->ending), "agent"));
    /* Nothing was in force, so a run whose end is not in the log has ended too. */
    if (json_says(record, "event", "started") && json_says(record, "reason", "loaded"))
        close_all(history);
    if (!agent)
        return NULL;

    json_t *run = json_object_get(history->open, agent);
    const bool is_policy = json_says(record, "type", "policy");
    if (!run || (is_policy && !json_says(run, "policy", json_text(record, "policy"))))
        run = open_run(history, record);
    copy_members(run, record,
                 (const char *[]){"namespace", "pod", is_policy ? "policy" : NULL, NULL});
    if (is_policy)
        describe_policy(run, record);
    else if (json_says(record, "type", "decision"))
        run = note_decision(run, record);
    else if (json_says(record, "type", "agent") && json_object_get(record, "cgroup"))
        run = note_terms(history, run, record);
    history->ending = json_object_get(run, "ended") ? run : NULL;
    return run;
}

void history_done(struct history *history)
{
    close_all(history);
    json_decref(TAKE_PTR(history->open));
}
