// SPDX-License-Identifier: Apache-2.0
#include "audit/report.h"

#include "audit/markup.h"
#include "audit/report_runs.h"
#include "base/embed.h"
#include "base/json.h"

#define CHART_HEIGHT 100
#define DEEPEST_TREE 32

EMBED(report_style, "user/audit/report.css");

static void put_moment(struct buf *out, u64 time_ns)
{
    put_time(out, time_ns);
    out->size -= out->failed ? 0 : strlen(".000000Z");
    buf_putc(out, 'Z');
}

static void put_heading(struct buf *out, const char *id, const char *title)
{
    buf_printf(out, "<h2 id=\"%s\">%s</h2>\n", id, title);
}

static void put_sentences(struct buf *out, const char *before, const json_t *sentences)
{
    buf_printf(out, "%s<ul>", before);
    json_foreach_item(sentence, sentences)
        put_between(out, "<li>", json_string_value(sentence), "</li>");
    buf_puts(out, "</ul>\n");
}

static void put_verification(struct buf *out, const json_t *result)
{
    if (!json_flag(result, "ok")) {
        put_between(out,
                    "<p id=\"verification\" class=\"result failed\"><b class=\"stopped\">"
                    "Verification FAILED, so trust nothing below:</b> ",
                    json_text(result, "summary"), ".</p>\n");
        return;
    }
    buf_printf(out,
               "<details id=\"verification\" class=\"result\"><summary><b class=\"allowed\">No "
               "damage was found</b> in the log. Points that this does not prove: %zu.</summary>\n",
               json_array_size(json_object_get(result, "unproven")));
    put_between(out, "<p>", json_text(result, "summary"), ".</p>\n");
    put_sentences(out, "", json_object_get(result, "notes"));
    put_sentences(out, "<p>Not proved:</p>", json_object_get(result, "unproven"));
    buf_puts(out, "</details>\n");
}

static void put_chart(struct buf *out, const struct tally *tally)
{
    u64 tallest = 1;

    for (size_t i = 0; i < TIMELINE_BARS; i++) {
        u64 sum = 0;

        for (int outcome = 0; outcome < OUTCOMES; outcome++)
            sum += tally->bars[i][outcome];
        tallest = sum > tallest ? sum : tallest;
    }
    buf_printf(out,
               "<svg role=\"img\" aria-label=\"Decisions over time\" preserveAspectRatio=\"none\" "
               "viewBox=\"0 0 %d %d\">\n",
               10 * TIMELINE_BARS, CHART_HEIGHT + 2 * OUTCOMES);
    for (size_t i = 0; i < TIMELINE_BARS; i++) {
        double top = CHART_HEIGHT + 2 * OUTCOMES;

        /* One refusal among thousands must still show. */
        for (int outcome = 0; outcome < OUTCOMES; outcome++) {
            const double height =
                2 + CHART_HEIGHT * (double)tally->bars[i][outcome] / (double)tallest;

            if (tally->bars[i][outcome])
                buf_printf(out,
                           "<rect class=\"%s\" x=\"%zu\" y=\"%.1f\" width=\"9\" "
                           "height=\"%.1f\"><title>%llu %s</title></rect>\n",
                           outcome_names[outcome], 10 * i, top -= height, height,
                           tally->bars[i][outcome], outcome_words[outcome]);
        }
    }
    buf_puts(out, "</svg>\n<p class=\"axis faint\"><span>");
    put_moment(out, tally->first_ns);
    buf_printf(out, "</span><span>the tallest bar is %llu</span><span>", tallest);
    put_moment(out, tally->last_ns);
    buf_puts(out, "</span></p>\n");
}

static void put_records(struct buf *out, const struct listing *records)
{
    buf_puts(out, "<table>\n");
    json_foreach_item(record, records->items) {
        const int outcome = outcome_of(record);
        auto_buf struct buf summary = {}, time = {};

        put_record_summary(&summary, record, false);
        buf_printf(&time, "%.19s", json_text(record, "time"));
        buf_printf(out, "<tr><td class=\"number faint\">%llu</td>", json_count(record, "seq"));
        put_between(out, "<td class=\"fixed faint\">", buf_text(&time), "</td>");
        put_between(out, "<td class=\"fixed\">", json_text(record, "agent"), "</td>");
        buf_printf(out, "<td class=\"%s\">", outcome < 0 ? "" : outcome_names[outcome]);
        put_between(out, "<code>", buf_text(&summary), "</code></td></tr>\n");
    }
    buf_puts(out, "</table>\n");
    put_left_out(out, records, "earlier ones");
}

static void put_destinations(struct buf *out, const struct listing *groups)
{
    buf_puts(out, "<table>\n");
    json_foreach_member(name, group, groups->items) {
        put_between(out, "<tr><td><code>", name, "</code></td><td>");
        put_outcomes(out, group, 0);
        buf_puts(out, "</td></tr>\n");
    }
    buf_puts(out, "</table>\n");
    put_left_out(out, groups, "decisions");
}

static void put_rules(struct buf *out, const struct listing *rules)
{
    buf_puts(out, "<table class=\"rules\">\n");
    json_foreach_member(name, rule, rules->items) {
        put_between(out, "<tr><th>", name, "</th><td class=\"counts\">");
        put_outcomes(out, rule, 0);
        buf_puts(out, "</td><td>");
        json_foreach_member(call, count, json_object_get(rule, "targets")) {
            put_between(out, "<div><code>", call, "</code>");
            buf_printf(out, " <span class=\"faint\">&times;%lld</span></div>",
                       json_integer_value(count));
        }
        if (json_count(rule, "others"))
            buf_printf(out, "<div class=\"faint\">and %llu with other targets</div>",
                       json_count(rule, "others"));
        buf_puts(out, "</td></tr>\n");
    }
    buf_puts(out, "</table>\n");
    put_left_out(out, rules, "calls");
}

/* Each process is taken out of UNSEEN as it is written, so a damaged log cannot make a loop. */
static void put_process(struct buf *out, json_t *unseen, const json_t *children, const char *id,
                        int depth)
{
    json_auto_t *process = json_incref(json_object_get(unseen, id));

    if (json_object_del(unseen, id) < 0)
        return;
    put_between(out, "<li><b>", depth ? "" : json_text(process, "agent"), "</b>");
    buf_printf(out, " <span class=\"faint\">%llu</span> ", json_count(process, "pid"));
    put_between(out, "<code>", json_text(process, "command"), "</code>");
    if (json_count(process, "turn"))
        buf_printf(out, " <span class=\"faint\">asked for in turn %llu</span>",
                   json_count(process, "turn"));
    put_outcomes(out, process, OUTCOME_ASKED);
    buf_puts(out, "<ul>");
    json_foreach_item(child, depth < DEEPEST_TREE ? json_object_get(children, id) : NULL)
        put_process(out, unseen, children, json_string_value(child), depth + 1);
    buf_puts(out, "</ul></li>\n");
}

static void put_tree(struct buf *out, const struct listing *processes)
{
    json_auto_t *children = json_object(), *unseen = json_copy(processes->items);

    json_foreach_member(id, process, processes->items) {
        const char *parent = json_text(process, "parent");

        if (!json_object_get(children, parent))
            (void)json_object_set_new(children, parent, json_array());
        (void)json_array_append_new(json_object_get(children, parent), json_string(id));
    }
    buf_puts(out, "<ul class=\"tree\">\n");
    for (int pass = 0; pass < 2; pass++)
        json_foreach_member(id, process, processes->items)
            if (pass || !json_object_get(processes->items, json_text(process, "parent")))
                put_process(out, unseen, children, id, 0);
    buf_puts(out, "</ul>\n");
    put_left_out(out, processes, "decisions of later processes");
}

static void put_top(struct buf *out, const struct tally *tally)
{
    buf_printf(out,
               "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
               "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
               "style-src 'unsafe-inline'\">\n"
               "<meta name=\"viewport\" content=\"width=device-width\">\n<title>agbpf "
               "report</title>\n<style>\n%s</style>\n"
               "<h1>agbpf report</h1>\n<p class=\"faint\">Records: %llu, from ",
               report_style, tally->records);
    put_moment(out, tally->first_ns);
    buf_puts(out, " to ");
    put_moment(out, tally->last_ns);
    if (tally->view->agent)
        put_between(out, ", for the agent ", tally->view->agent, "");
    buf_puts(out, ". Times are UTC.</p>\n<nav><a href=\"#runs\">Runs</a> <a href=\"#stopped\">"
                  "Stopped</a> <a href=\"#spared\">Not stopped</a> <a href=\"#approvals\">Approvals"
                  "</a> <a href=\"#destinations\">Destinations</a> <a href=\"#timeline\">Timeline"
                  "</a> <a href=\"#processes\">Processes</a></nav>\n");
}

static void put_totals(struct buf *out, const struct tally *tally)
{
    buf_puts(out, "<div id=\"totals\">");
    for (int outcome = 0; outcome < OUTCOMES; outcome++)
        buf_printf(out, "<span><b class=\"%s\">%llu</b> %s</span>",
                   tally->totals[outcome] ? outcome_names[outcome] : "faint",
                   tally->totals[outcome], outcome_words[outcome]);
    buf_printf(out, "<span><b class=\"%s\">%llu</b> events lost</span></div>\n",
               tally->lost ? "stopped" : "faint", tally->lost);
    buf_puts(out,
             "<p class=\"faint\">A call that asked counts again, as allowed or stopped. One that "
             "only <i>would have</i> asked or been stopped went through. Quiet ones are routine "
             "probes, or met a quiet rule. Allowed reads are recorded only if a policy says "
             "so.</p>\n");
}

void put_report(struct buf *out, const struct tally *tally, const json_t *verification)
{
    put_top(out, tally);
    put_verification(out, verification);
    put_concerns(out, tally);
    put_totals(out, tally);
    put_heading(out, "runs", "Who ran what");
    put_runs(out, tally);
    put_heading(out, "stopped", "Stopped, by rule");
    put_rules(out, &tally->stopped);
    put_heading(out, "spared", "Not stopped, though a rule objected");
    put_rules(out, &tally->spared);
    put_heading(out, "approvals", "Approvals");
    put_records(out, &tally->approvals);
    put_heading(out, "destinations", "Destinations");
    put_destinations(out, &tally->destinations);
    put_heading(out, "timeline", "Timeline");
    put_chart(out, tally);
    buf_printf(out, "<details%s><summary>Refusals, asks and changes, in order</summary>\n",
               json_array_size(tally->events.items) > 40 ? "" : " open");
    put_records(out, &tally->events);
    buf_puts(out, "</details>\n");
    put_heading(out, "processes", "Processes");
    put_tree(out, &tally->processes);
    buf_puts(out, "</html>\n");
}
