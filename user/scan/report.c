// SPDX-License-Identifier: Apache-2.0
/* What a scan found, and its text for a person. */
#include "base/secrets.h"
#include "base/text.h"
#include "scan/scan.h"

#include <stdarg.h>

#define SHOWN_BYTES 400
/* Of each level, so that a flood of trifles cannot push out what matters. */
#define MAX_LISTED 2000

void report_begin(struct scan *scan)
{
    scan->report = json_pack("{si sb s[] s[] s[]}", "version", 1, "complete", true, "scanners",
                             "findings", "gaps");
    scan->said = json_object();
    scan->scanner = "agbpf";
}

void report_done(struct scan *scan)
{
    json_decref(scan->report);
    json_decref(scan->said);
}

/* A report is signed and published, so it must not carry a secret that a message quotes. */
static json_t *quotable(const char *text)
{
    auto_buf struct buf masked = {};

    (void)put_masked(&masked, text, strlen(text));
    if (masked.size > SHOWN_BYTES) {
        masked.size = SHOWN_BYTES;
        buf_puts(&masked, "...");
    }
    return json_lossless(buf_text(&masked));
}

static __attribute__((format(printf, 1, 0))) json_t *message_of(const char *format,
                                                                va_list arguments)
{
    auto_free char *text = NULL;

    if (vasprintf(&text, format, arguments) < 0)
        out_of_memory();
    return quotable(text);
}

/* Takes ITEM. Those beyond MAX_LISTED of its GROUP are only counted. */
static void list_once(struct scan *scan, const char *list, const char *group, json_t *item)
{
    json_auto_t *owned = item;
    auto_free char *key = json_dumps(item, JSON_COMPACT);
    const u64 count = json_count(scan->said, group);

    if (!key)
        out_of_memory();
    if (json_object_get(scan->said, key))
        return;
    if (count == MAX_LISTED) {
        set_member(scan->report, "complete", json_false());
        return set_count(scan->report, "left_out", json_count(scan->report, "left_out") + 1);
    }
    set_member(scan->said, key, json_true());
    set_count(scan->said, group, count + 1);
    append_item(json_object_get(scan->report, list), json_incref(owned));
}

bool begin_scanner(struct scan *scan, const char *name, const char *version)
{
    scan->scanner = name;
    if (lists_text(&scan->skipped, name)) {
        set_member(scan->report, "complete", json_false());
        list_once(scan, "gaps", "gaps",
                  json_pack("{ss ss ss sb}", "scanner", name, "path", "", "message",
                            "it was skipped, as you asked", "skipped", true));
        return false;
    }
    list_once(scan, "scanners", "scanners",
              json_pack("{ss so}", "name", name, "version", json_lossless(version)));
    return true;
}

void report_finding(struct scan *scan, struct scan_finding finding, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    json_t *item = json_pack("{ss ss ss so so so}", "kind", finding.kind, "severity",
                             severity_words[finding.level], "scanner", scan->scanner, "rule",
                             quotable(finding.rule), "path", json_lossless(finding.path), "message",
                             message_of(format, arguments));
    va_end(arguments);
    if (finding.line)
        set_count(item, "line", finding.line);
    list_once(scan, "findings", severity_words[finding.level], item);
}

void report_gap(struct scan *scan, const char *path, const char *format, ...)
{
    va_list arguments;

    set_member(scan->report, "complete", json_false());
    va_start(arguments, format);
    list_once(scan, "gaps", "gaps",
              json_pack("{ss so so}", "scanner", scan->scanner, "path", json_lossless(path),
                        "message", message_of(format, arguments)));
    va_end(arguments);
}

void report_behaviour(struct scan *scan, const char *op, const char *target)
{
    list_once(scan, "behaviour", "behaviour",
              json_pack("{so so}", "op", json_lossless(op), "target", quotable(target)));
}

enum scan_level level_of(const json_t *finding)
{
    return find_word(json_text(finding, "severity"), severity_words);
}

void report_finish(struct scan *scan)
{
    json_t *sorted = json_array();

    for (int level = LEVEL_CRITICAL; level >= LEVEL_INFO; level--)
        json_foreach_item(finding, json_object_get(scan->report, "findings"))
            if ((int)level_of(finding) == level)
                append_item(sorted, json_incref(finding));
    set_member(scan->report, "findings", sorted);
}

static void put_entry(struct buf *out, const char *label, const json_t *entry)
{
    auto_buf struct buf line = {};
    const char *path = json_text(entry, "path"), *rule = json_text(entry, "rule");
    /* A gap of no file is about the scanner itself. */
    const bool is_of_scanner = !*path && !*rule;

    buf_printf(&line, "%-9s %s", label, is_of_scanner ? json_text(entry, "scanner") : path);
    if (json_count(entry, "line"))
        buf_printf(&line, ":%llu", json_count(entry, "line"));
    buf_printf(&line, "%s%s", *path || is_of_scanner ? ": " : "", json_text(entry, "message"));
    if (!is_of_scanner)
        buf_printf(&line, " [%s%s%s]", json_text(entry, "scanner"), *rule ? " " : "", rule);
    put_display_line(out, "", buf_text(&line));
}

static void put_summary(struct buf *out, const json_t *report)
{
    const size_t count = json_array_size(json_object_get(report, "findings"));
    const u64 files = json_count(report, "files");

    buf_printf(out, "%zu finding%s", count, count == 1 ? "" : "s");
    if (files)
        buf_printf(out, " in %llu file%s", files, files == 1 ? "" : "s");
    json_foreach_index(i, scanner, json_object_get(report, "scanners"))
        buf_printf(out, "%s %s", i ? "," : ", by", json_text(scanner, "name"));
    buf_puts(out, json_flag(report, "complete") ? ".\n" : ". The scan is not complete.\n");
    if (json_count(report, "left_out"))
        buf_printf(out, "%llu more entries are left out, past the limit of %d of a sort.\n",
                   json_count(report, "left_out"), MAX_LISTED);
    if (json_object_get(report, "behaviour"))
        buf_puts(out, "A run shows only what the target did this once. It can act otherwise "
                      "later, or where it is not watched.\n");
}

void put_report_text(struct buf *out, const json_t *report)
{
    json_foreach_item(entry, json_object_get(report, "findings"))
        put_entry(out, json_text(entry, "severity"), entry);
    json_foreach_item(entry, json_object_get(report, "gaps"))
        put_entry(out, "unchecked", entry);
    put_summary(out, report);
}
