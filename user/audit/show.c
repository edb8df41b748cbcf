// SPDX-License-Identifier: Apache-2.0
#include "audit/show.h"

#include "audit/history.h"
#include "audit/ocsf.h"
#include "base/proc.h"
#include "base/text.h"

/* BEFORE and the member, if there is one. */
static void put_member(struct buf *out, const char *before, const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);

    if (!json_string_length(value) && !json_is_integer(value))
        return;
    buf_puts(out, before);
    if (json_is_string(value))
        put_display(out, json_string_value(value));
    else
        buf_put_number(out, json_integer_value(value));
}

const char *program_alias(const json_t *call)
{
    const char *given = json_string_value(json_array_get(json_object_get(call, "argv"), 0));
    const char *name = given ? strrchr(given, '/') : NULL, *target = json_text(call, "target");
    const char *file = memrchr(target, '/', strcspn(target, " "));
    const char *rest = given && file ? after_prefix(file + 1, name ? name + 1 : given) : "";

    return rest && (!*rest || *rest == ' ') ? NULL : given;
}

static void put_alias(struct buf *out, const json_t *call)
{
    const char *given = program_alias(call);

    if (!given)
        return;
    buf_puts(out, "run as ");
    put_display(out, given);
    buf_puts(out, ", ");
}

void put_call_summary(struct buf *out, const json_t *call)
{
    put_member(out, "", call, "op");
    put_member(out, " ", call, "target");
    put_member(out, " ", call, "arguments");
    put_member(out, " renamed from ", call, "renamed_from");
    put_member(out, " renamed to ", call, "renamed_to");
    put_member(out, " as a link to ", call, "link_to");
    buf_puts(out, json_object_get(call, "op") ? " (" : "(");
    put_alias(out, call);
    put_member(out, "rule ", call, "rule");
    put_member(out, " of ", call, "layer");
    put_member(out, json_object_get(call, "rule") ? ", " : "", call, "reason");
    buf_puts(out, json_is_false(json_object_get(call, "enforced")) ? ", not enforced)" : ")");
}

static void put_verdict(struct buf *out, const char *verdict, bool colour)
{
    const int code = streq(verdict, "allow") ? 32 : streq(verdict, "ask") ? 33 : 31;

    if (colour)
        buf_printf(out, "\033[%dm", code);
    put_display(out, verdict);
    buf_printf(out, "%s%*s", colour ? "\033[0m" : "",
               streq(verdict, "ask")    ? 3
               : streq(verdict, "deny") ? 2
                                        : 1,
               "");
}

static void put_model_call(struct buf *out, const json_t *call)
{
    if (!call)
        return;
    buf_printf(out, ": %s%llu tokens in, %llu out, %llu ms",
               json_flag(call, "estimated") ? "about " : "", json_count(call, "input_tokens"),
               json_count(call, "output_tokens"), json_count(call, "ms"));
    if (json_count(call, "status") >= 300)
        put_member(out, ", status ", call, "status");
    json_foreach_index(i, asked, json_object_get(call, "tool_calls")) {
        put_member(out, i ? ", " : ", asks for ", asked, "name");
        put_member(out, " ", asked, "command");
    }
}

static void put_decision_line(struct buf *out, const json_t *record, bool colour)
{
    const json_t *process = json_object_get(record, "process");

    buf_puts(out, json_is_false(json_object_get(record, "enforced")) ? "would " : "");
    put_verdict(out, json_text(record, "verdict"), colour);
    put_call_summary(out, record);
    put_member(out, " x", record, "count");
    put_member(out, " by ", process, "exe");
    put_member(out, *json_text(process, "exe") ? " pid " : " by pid ", process, "pid");
    put_member(out, " in ", record, "container");
    put_member(out, ", asked for in turn ", record, "turn");
    put_model_call(out, json_object_get(record, "call"));
}

static void put_finding_line(struct buf *out, const json_t *record, bool colour)
{
    buf_puts(out, colour ? "\033[33mfound\033[0m " : "found ");
    put_member(out, json_flag(record, "unjudged") ? "text not checked for " : "", record, "kind");
    if (json_count(record, "found") > 1)
        put_member(out, " x", record, "found");
    put_member(out, " in ", record, "in");
    put_member(out, " of ", record, "target");
    put_member(out, " (guardrail ", record, "rule");
    put_member(out, ", ", record, "action");
    put_member(out, ", mark ", record, "mark");
    buf_putc(out, ')');
    put_member(out, ": ", record, "passage");
}

static void put_approval_line(struct buf *out, const json_t *record, bool colour)
{
    put_member(out, "answer to ", record, "id");
    buf_puts(out, ": ");
    put_verdict(out, json_text(record, "verdict"), colour);
    put_call_summary(out, record);
    put_member(out, " by ", json_object_get(record, "by"), "name");
    put_member(out, " for ", record, "for");
    put_member(out, ": ", record, "comment");
}

/* Those of a record that puts an agent under a policy, or releases it. */
static void put_terms(struct buf *out, const json_t *record)
{
    const json_t *by = json_object_get(record, "by");

    if (json_optional(record, "policy_name")) {
        buf_puts(out, ", policy ");
        put_policy_label(out, record);
    }
    buf_puts(out, borrows_name(record) ? ", not the built-in one" : "");
    put_member(out, ", mode ", record, "mode");
    buf_puts(out, by ? ", by " : "");
    if (by)
        put_user(out, record, json_count(by, "uid"));
}

static void put_other_line(struct buf *out, const json_t *record)
{
    const json_t *descriptors = json_object_get(record, "descriptors");

    put_member(out, "", record, "type");
    put_member(out, " ", record, "event");
    put_member(out, " ", record, "name");
    put_member(out, " ", record, "cgroup");
    if (!json_object_get(record, "agent")) {
        put_member(out, " ", record, "namespace");
        put_member(out, "/", record, "pod");
        put_member(out, " ", record, "pod_uid");
    }
    put_member(out, " ", record, "target");
    put_member(out, ": lost ", record, "count");
    put_member(out, ", ", record, "reason");
    put_member(out, " ", record, "mark");
    put_member(out, " since ", record, "since");
    put_member(out, " removed records ", json_object_get(record, "removed"), "from");
    put_member(out, " to ", json_object_get(record, "removed"), "to");
    put_member(out, ", kept in ", json_object_get(record, "removed"), "moved_to");
    put_member(out, " for ", record, "share");
    put_member(out, " pid ", record, "pid");
    if (json_object_get(record, "cgroup"))
        put_terms(out, record);
    if (descriptors)
        buf_printf(out, ": %zu", json_array_size(descriptors));
    if (json_says(record, "type", "policy"))
        put_member(out, " ", record, "policy");
}

void put_record_summary(struct buf *out, const json_t *record, bool colour)
{
    const char *type = json_text(record, "type");

    if (streq(type, "decision"))
        put_decision_line(out, record, colour);
    else if (streq(type, "approval"))
        put_approval_line(out, record, colour);
    else if (streq(type, "finding"))
        put_finding_line(out, record, colour);
    else
        put_other_line(out, record);
}

static bool has(const json_t *record, const char *key, const char *wanted)
{
    return !wanted || streq(json_text(record, key), wanted);
}

static bool is_routine(const json_t *record)
{
    static const char *const on_files[] = {"read", "write", "delete", NULL};

    return has(record, "type", "policy") || has(record, "event", "already-open") ||
           (has(record, "type", "decision") && has(record, "verdict", "allow") &&
            !json_object_get(record, "reason") &&
            find_word(json_text(record, "op"), on_files) >= 0);
}

bool view_includes(const struct view *view, const json_t *record)
{
    const bool agent_fits = has(record, "agent", view->agent) || has(record, "layer", view->agent);

    if (json_says(record, "type", "gap"))
        return agent_fits || !json_object_get(record, "agent");
    if (view->is_brief && !view->op && !view->verdict && is_routine(record))
        return false;
    return agent_fits && has(record, "op", view->op) && has(record, "verdict", view->verdict) &&
           !(view->hide_quiet &&
             (json_flag(record, "quiet") ||
              (view->format == FORMAT_TEXT && has(record, "type", "checkpoint"))));
}

/* Times in this form sort as text. */
bool is_within_bounds(const struct view *view, const struct line *line)
{
    const char *time = record_time(line);
    struct link link;

    if (parse_link(line, &link) && (link.seq <= view->since.seq || link.seq > view->until.seq))
        return false;
    return !time ||
           (strncmp(time, view->since.time, TIME_TEXT_SIZE) >= 0 &&
            (!view->until.time[0] || strncmp(time, view->until.time, TIME_TEXT_SIZE) <= 0));
}

/* Whose call it was, and in which workspace. */
static void put_whereabouts(struct buf *out, const json_t *record, const json_t *run)
{
    const json_t *user = json_object_get(record, "process") ?: json_object_get(run, "user");
    auto_buf struct buf text = {};

    if (json_object_get(user, "uid"))
        put_user(&text, run, json_count(user, "uid"));
    put_member(&text, text.size ? " in " : "in ", run, "workspace");
    if (text.size)
        buf_printf(out, " [%s]", buf_text(&text));
}

static void put_text_line(struct buf *out, const struct line *line, const json_t *record,
                          const json_t *run, const struct view *view)
{
    if (!record) {
        buf_puts(out, "damaged line: ");
        put_json_bytes(out, line->text, line->size);
        return;
    }
    put_member(out, "", record, "seq");
    if (view->is_brief) {
        buf_putc(out, ' ');
        put_local_time(out, json_text(record, "time"));
    } else {
        put_member(out, " ", record, "time");
    }
    put_member(out, " ", record, "agent");
    buf_putc(out, ' ');
    put_record_summary(out, record, view->colour);
    if (run)
        put_whereabouts(out, record, run);
}

bool may_tell_of_run(const struct line *line)
{
    static const char decision[] = "\"type\":\"decision\"", exec[] = "\"op\":\"exec\"";

    return !memmem(line->text, line->size, decision, strlen(decision)) ||
           memmem(line->text, line->size, exec, strlen(exec));
}

/* HISTORY may be NULL. */
static void show_in(struct view *view, struct history *history, const struct line *line)
{
    const bool is_due = is_within_bounds(view, line);
    const bool whole = view->format == FORMAT_JSON && !view->agent && !view->op && !view->verdict &&
                       !(view->hide_quiet && memmem(line->text, line->size, "\"quiet\"", 7));

    if (!is_due && !may_tell_of_run(line))
        return;

    json_auto_t *record = whole ? NULL : json_loadb(line->text, line->size, 0, NULL);
    const json_t *run = history ? history_note(history, record) : NULL;
    auto_buf struct buf out = {};
    if (json_optional(record, "node"))
        (void)snprintf(view->node, sizeof(view->node), "%s", json_text(record, "node"));
    if (!is_due || (record && !view_includes(view, record)))
        return;
    if (view->format == FORMAT_JSON)
        buf_put(&out, line->text, line->size);
    else if (view->format == FORMAT_OCSF)
        put_ocsf(&out, line, record, view->node[0] ? view->node : node_name());
    else
        put_text_line(&out, line, record, run, view);
    buf_putc(&out, '\n');
    (void)fwrite(out.data, 1, out.size, stdout);
}

void show_line(struct view *view, const struct line *line)
{
    show_in(view, NULL, line);
}

int visit_log(const struct view *view, const char *folder, u64 last,
              void (*visit)(void *data, const struct line *line), void *data, struct error *error)
{
    CLEANUP(reader_done) struct reader reader = {};
    struct line line;
    struct link link;
    int damage = 0, r = reader_open(&reader, folder, error);

    if (r == 0 && !reader.segment_count)
        return fail(error, -ENOENT, "%s has no *" SEGMENT_SUFFIX " segment of a log", folder);
    reader_skip_to(&reader, view->since.seq);
    while (r >= 0 && (r = reader_next(&reader, &line, error)) != 0) {
        if (r == -EBADMSG) {
            damage = EXCHANGE(r, 0);
            reader_select(&reader, reader.next_segment, reader.segment_count);
            continue;
        }
        if (r < 0 || (parse_link(&line, &link) && link.seq > last))
            break;
        /* The daemon may be writing it at this moment. */
        if ((!line.unfinished || is_json(&line)) && is_within_bounds(view, &line))
            visit(data, &line);
    }
    return r < 0 ? r : damage;
}

struct showing {
    struct view *view;
    struct history *history;
};

static void show_visited(void *data, const struct line *line)
{
    const struct showing *showing = data;

    show_in(showing->view, showing->history, line);
}

int show_log(struct view *view, const char *folder, u64 last, bool with_history,
             struct error *error)
{
    CLEANUP(history_done) struct history history = {};
    struct showing showing = {view, with_history ? &history : NULL};
    const int r = visit_log(with_history ? &(struct view){.until = view->until} : view, folder,
                            last, show_visited, &showing, error);

    /* The damage may be in segments that were read only for their history. */
    return r == -EBADMSG && with_history && view->since.seq ? 0 : r;
}
