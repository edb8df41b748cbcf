// SPDX-License-Identifier: Apache-2.0
#include "audit/report_runs.h"

#include "audit/markup.h"

#define COMMAND_BYTES 200

void put_concerns(struct buf *out, const struct tally *tally)
{
    static const char *const sentences[CONCERNS] = {
        "in audit mode, where the policy stops nothing",
        "under a policy that allows any read, write or connection that no rule objects to",
        "under a policy that only has the name of a built-in one", "with events that were lost"};
    auto_buf struct buf items = {};

    for (int concern = 0; concern < CONCERNS; concern++)
        if (tally->concerns[concern])
            buf_printf(&items, "<li><b>%llu of %llu run%s</b> %s.</li>", tally->concerns[concern],
                       tally->runs, tally->runs == 1 ? "" : "s", sentences[concern]);
    if (tally->lapses)
        buf_printf(&items,
                   "<li><b>%llu time%s</b> when rules were not in force: see "
                   "<code>unloaded</code> and <code>unguarded</code> in the timeline.</li>",
                   tally->lapses, tally->lapses == 1 ? "" : "s");
    if (items.size)
        buf_printf(out, "<ul id=\"concerns\" class=\"result\">%s</ul>\n", buf_text(&items));
}

static void put_when(struct buf *out, const json_t *run)
{
    const char *end = json_optional(run, "ended") ?: json_optional(run, "replaced");
    auto_buf struct buf text = {};

    put_between(out, "<td><b>", json_text(run, "agent"), "</b>");
    buf_printf(&text, "%.19s", json_text(run, "started"));
    put_between(out, "<div class=\"faint fixed\">", buf_text(&text), "</div>");
    text.size = 0;
    if (end)
        buf_printf(&text, "to %.19s", end);
    put_between(out, "<div class=\"faint fixed\">", end ? buf_text(&text) : "no end recorded",
                "</div></td>");
}

static void put_who(struct buf *out, const json_t *run)
{
    const json_t *by = json_object_get(run, "by"), *login = json_object_get(by, "login_uid");
    json_t *users = json_object_get(run, "users");
    bool is_own = json_object_size(users) == 1;
    auto_buf struct buf text = {}, starter = {};

    json_foreach_member(uid, value, users) {
        buf_puts(&text, text.size ? ", " : "");
        put_user(&text, run, strtoull(uid, NULL, 10));
        is_own &= strtoull(uid, NULL, 10) == json_count(by, "uid");
    }
    buf_puts(&text, json_flag(run, "more_users") ? " and others" : "");
    put_between(out, "<td>", buf_text(&text), "");

    const bool has_login = login && json_count(by, "login_uid") != json_count(by, "uid");
    put_user(&starter, run, json_count(by, "uid"));
    if (has_login) {
        buf_puts(&starter, ", logged in as ");
        put_user(&starter, run, json_count(by, "login_uid"));
    }
    if (by && (!is_own || has_login))
        put_between(out, "<div class=\"faint\">set up by ", buf_text(&starter), "</div>");
    buf_puts(out, "</td>");
}

static void put_what(struct buf *out, const json_t *run)
{
    const char *command = json_text(run, "command");
    auto_buf struct buf text = {};
    size_t size = strnlen(command, COMMAND_BYTES);

    while ((command[size] & 0xc0) == 0x80)
        size++;
    buf_put(&text, command, size);
    put_between(out, "<td><code>", buf_text(&text),
                command[size] ? "</code> <span class=\"faint\">and more</span>" : "</code>");
    if (json_optional(run, "pod")) {
        put_between(out, "<div>in the pod <code>", json_text(run, "namespace"), "/");
        put_between(out, "", json_text(run, "pod"), "</code></div>");
    } else if (json_optional(run, "workspace")) {
        put_between(out, "<div>in <code>", json_text(run, "workspace"), "</code></div>");
    }
    if (json_optional(run, "cgroup") && !json_optional(run, "pod") && !json_object_get(run, "user"))
        put_between(out, "<div class=\"faint\">cgroup <code>", json_text(run, "cgroup"),
                    "</code></div>");
    buf_puts(out, "</td>");
}

static void put_policy_flags(struct buf *out, const json_t *run)
{
    if (has_concern(run, CONCERN_NAME))
        buf_puts(out, "<div class=\"flag\">not the built-in policy of that name</div>");
    if (!has_concern(run, CONCERN_UNRESTRICTED))
        return;
    json_foreach_index(i, op, json_object_get(run, "unrestricted"))
        put_between(out, i ? ", " : "<div class=\"flag\">open to any ", json_string_value(op), "");
    buf_puts(out, "</div>");
}

static void put_policy(struct buf *out, const json_t *run)
{
    auto_buf struct buf text = {};

    put_policy_label(&text, run);
    put_between(out, "<td><code>", buf_text(&text), "</code>");
    put_policy_flags(out, run);
    text.size = 0;
    buf_printf(&text, "%.12s", json_text(run, "policy"));
    if (json_object_get(run, "restrictions"))
        buf_printf(&text, "; rules that refuse or ask: %llu", json_count(run, "restrictions"));
    buf_puts(&text, text.size && !json_optional(run, "source") ? "; source not recorded" : "");
    put_between(out, "<div class=\"faint\">", buf_text(&text), "</div>");
    json_foreach_member(layer, value, json_object_get(run, "layers"))
        put_between(out, "<div>also under <code>", json_string_value(value), "</code></div>");
    put_between(
        out, has_concern(run, CONCERN_AUDIT) ? "</td><td><span class=\"flag\">" : "</td><td><span>",
        json_optional(run, "mode") ?: "unknown", "</span></td>");
}

static void put_rows(struct buf *out, const json_t *runs)
{
    for (size_t i = json_array_size(runs); i-- > 0;) {
        const json_t *run = json_array_get(runs, i);

        buf_puts(out, "<tr>");
        put_when(out, run);
        put_who(out, run);
        put_what(out, run);
        put_policy(out, run);
        buf_puts(out, "<td class=\"counts\">");
        put_outcomes(out, run, 0);
        if (has_concern(run, CONCERN_LOST))
            buf_printf(out, " <span class=\"count flag\">%llu lost</span>",
                       json_count(run, "lost"));
        buf_puts(out, "</td></tr>\n");
    }
}

void put_runs(struct buf *out, const struct tally *tally)
{
    buf_puts(out, "<table class=\"runs\">\n<tr><th>Agent</th><th>User</th><th>First "
                  "command, and where</th><th>Policy</th><th>Mode</th><th>Calls</th></tr>\n");
    put_rows(out, tally->concerning.items);
    put_rows(out, tally->plain.items);
    buf_puts(out, "</table>\n");
    if (tally->concerning.left_out)
        put_left_out(out, &tally->concerning, "earlier runs with a flag");
    if (tally->plain.left_out || !tally->runs)
        put_left_out(out, &tally->plain, "earlier runs with no flag");
    buf_puts(out,
             "<p class=\"faint\">Runs with a flag come first. A policy's source and the workspace "
             "are as stated by whoever set the agent up. Its digest, rules and mode are those "
             "that were in force.</p>\n");
}
