// SPDX-License-Identifier: Apache-2.0
#include "artifact/reports.h"

#include "base/text.h"
#include "policy/lang/artifacts.h"

#define REPORT_VERSION 1
#define GRAVEST 5

/* One that is not known counts as the gravest. */
static int severity_of(const json_t *finding)
{
    return find_word(json_text(finding, "severity"), severity_words) + 1 ?: GRAVEST;
}

void put_finding(struct buf *out, const json_t *finding)
{
    const char *path = json_text(finding, "path");

    buf_printf(out, "%s %s%s%s: %s (%s, %s)", json_text(finding, "severity"),
               json_text(finding, "kind"), *path ? " in " : "", path, json_text(finding, "message"),
               json_text(finding, "scanner"), json_text(finding, "rule"));
}

bool has_finding(const json_t *report, int refuses, struct error *error)
{
    const json_t *gravest = NULL;
    auto_buf struct buf text = {};
    size_t count = 0;

    json_foreach_item(finding, json_object_get(report, "findings")) {
        if (severity_of(finding) < refuses)
            continue;
        count++;
        if (!gravest || severity_of(finding) > severity_of(gravest))
            gravest = finding;
    }
    if (!gravest)
        return false;
    put_finding(&text, gravest);
    error_format(error, 0, "its scan has %zu finding%s at or above %s%s %s", count,
                 count > 1 ? "s" : "", severity_words[refuses - 1], count > 1 ? ", such as" : ":",
                 buf_text(&text));
    return true;
}

bool is_complete(const json_t *report, struct error *error)
{
    const bool is_known = json_count(report, "version") == REPORT_VERSION &&
                          json_is_array(json_object_get(report, "findings"));

    error_format(error, 0, "the one that it has is %s",
                 is_known ? "not complete" : "of an unknown version");
    return is_known && json_flag(report, "complete");
}

/* Members that a later release adds, such as a line's number, do not make it another. */
static void add_items(json_t *merged, const json_t *report, const char *member)
{
    if (json_is_array(json_object_get(report, member)) && !json_object_get(merged, member))
        set_member(merged, member, json_object());
    json_foreach_item(item, json_object_get(report, member)) {
        json_t *known = json_object();
        char hex[SHA256_HEX + 1] = "";

        copy_members(
            known, item,
            TEXTS("severity", "kind", "scanner", "rule", "path", "message", "op", "target"));
        (void)json_digest(known, hex);
        set_member(json_object_get(merged, member), hex, known);
    }
}

json_t *merge_reports(const json_t *statements)
{
    json_t *merged = NULL;

    json_foreach_item(statement, statements) {
        if (!streq(json_text(statement, "predicateType"), SCAN_PREDICATE))
            continue;
        merged = merged ?: json_object();
        add_items(merged, json_object_get(statement, "predicate"), "findings");
        add_items(merged, json_object_get(statement, "predicate"), "behaviour");
    }
    return merged;
}

json_t *compare_reports(const json_t *before, const json_t *after, const char *member)
{
    json_t *sides[] = {json_object_get(before, member), json_object_get(after, member)};
    json_t *changes = sides[0] && sides[1] ? json_array() : NULL;

    for (int side = 0; changes && side < 2; side++) {
        json_foreach_member(key, item, sides[side]) {
            if (json_object_get(sides[!side], key))
                continue;

            json_t *change = json_copy(item);
            set_member(change, "change", json_string(side ? "added" : "removed"));
            append_item(changes, change);
        }
    }
    return changes;
}
