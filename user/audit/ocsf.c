// SPDX-License-Identifier: Apache-2.0
#include "audit/ocsf.h"

#include "audit/show.h"
#include "base/text.h"

#define OCSF_VERSION "1.8.0"
#define OTHER 99

enum class {
    CLASS_BASE = 0,
    CLASS_FILE = 1001,
    CLASS_PROCESS = 1007,
    CLASS_FINDING = 2004,
    CLASS_NETWORK = 4001,
    CLASS_DNS = 4003,
    CLASS_API = 6003
};

struct kind {
    const char *op;
    enum class class;
    int activity;
    const char *class_name, *activity_name;
};

static const struct kind kinds[] = {
    {"read", CLASS_FILE, 2, "File System Activity", "Read"},
    {"write", CLASS_FILE, 3, "File System Activity", "Update"},
    {"delete", CLASS_FILE, 4, "File System Activity", "Delete"},
    {"exec", CLASS_PROCESS, 1, "Process Activity", "Launch"},
    {"connect", CLASS_NETWORK, 1, "Network Activity", "Open"},
    {"listen", CLASS_NETWORK, 7, "Network Activity", "Listen"},
    {"resolve", CLASS_DNS, 1, "DNS Activity", "Query"},
    {"system", CLASS_PROCESS, OTHER, "Process Activity", "System Call"},
    {"tool", CLASS_API, OTHER, "API Activity", "Tool Call"},
    {"http", CLASS_API, OTHER, "API Activity", "HTTP Request"},
    {"model", CLASS_API, OTHER, "API Activity", "Model Call"}};

u64 time_of_record(const json_t *record)
{
    u64 time_ns;

    return parse_time(json_text(record, "time"), &time_ns) < 0 ? wall_ns() : time_ns;
}

enum severity severity_of(const json_t *record)
{
    if (!record || json_says(record, "type", "damaged") || json_says(record, "type", "gap") ||
        json_says(record, "event", "error") || json_says(record, "event", "repinned") ||
        after_prefix(json_text(record, "event"), "tool-") ||
        json_says(record, "event", "unguarded"))
        return SEVERITY_HIGH;
    if (json_flag(record, "quiet"))
        return SEVERITY_INFORMATIONAL;
    if (json_says(record, "verdict", "deny") || json_says(record, "event", "outage") ||
        json_says(record, "type", "finding"))
        return SEVERITY_MEDIUM;
    return json_says(record, "verdict", "ask") || json_says(record, "type", "approval")
               ? SEVERITY_LOW
               : SEVERITY_INFORMATIONAL;
}

static struct kind kind_of_record(const json_t *record)
{
    if (json_optional(record, "renamed_from") || json_optional(record, "renamed_to"))
        return (struct kind){"", CLASS_FILE, 5, "File System Activity", "Rename"};
    if (json_says(record, "type", "finding"))
        return (struct kind){"", CLASS_FINDING, 1, "Detection Finding", "Create"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (json_says(record, "op", kinds[i].op))
            return kinds[i];
    return (struct kind){"", CLASS_BASE, OTHER, "Base Event",
                         json_optional(record, "type") ?: "damaged"};
}

static const char *name_in(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash && slash[1] ? slash + 1 : path;
}

static json_t *file_to_json(const char *path)
{
    return json_pack("{ss ss si}", "name", name_in(path), "path", path, "type_id", 0);
}

/* Undoes put_shell_word() for the first of a command's words. */
static void put_program(struct buf *out, const char *command)
{
    bool quoted = false;

    for (const char *at = command; *at && (quoted || *at != ' '); at++) {
        if (*at == '\'')
            quoted = !quoted;
        else
            buf_putc(out, !quoted && after_prefix(at, "\\'") ? *++at : *at);
    }
}

static json_t *command_line(const json_t *argv)
{
    auto_buf struct buf line = {};

    json_foreach_index(i, word, argv) {
        buf_puts(&line, i ? " " : "");
        put_shell_word(&line, json_string_value(word) ?: "", json_string_length(word));
    }
    return line.size ? json_string(buf_text(&line)) : NULL;
}

/* PROCESS, as it runs the program EXE. Takes COMMAND. */
static json_t *running(const json_t *process, const char *exe, json_t *command)
{
    return json_pack(
        "{sI ss* ss* ss* so* so* s{so} s{sI ss*}}", "pid", (json_int_t)json_count(process, "pid"),
        "uid", json_optional(process, "id"), "name", *exe ? name_in(exe) : NULL, "path",
        *exe ? exe : NULL, "file", *exe ? file_to_json(exe) : NULL, "cmd_line", command, "user",
        "uid", json_sprintf("%llu", json_count(process, "uid")), "parent_process", "pid",
        (json_int_t)json_count(process, "ppid"), "uid", json_optional(process, "parent"));
}

static json_t *process_to_json(const json_t *process)
{
    return process ? running(process, json_text(process, "exe"),
                             command_line(json_object_get(process, "argv")))
                   : NULL;
}

static json_t *endpoint_to_json(const json_t *record)
{
    const char *target = json_text(record, "target");
    const char *place = after_prefix(target, "udp://") ?: target, *colon = strrchr(place, ':');
    const bool bracketed = place[0] == '[';

    if (after_prefix(target, "unix:") || !colon)
        return json_pack("{ss}", "name", target);

    const json_int_t port = strtol(colon + 1, NULL, 10);
    if (json_optional(record, "host"))
        return json_pack("{ss ss* sI}", "hostname", json_text(record, "host"), "ip",
                         json_optional(record, "address"), "port", port);
    return json_pack("{ss% sI}", "ip", place + bracketed,
                     (size_t)(colon - place) - (bracketed ? 2 : 0), "port", port);
}

static json_t *network_members(const json_t *record)
{
    const char *target = json_text(record, "target");

    return json_pack("{so s{si ss*}}", "dst_endpoint", endpoint_to_json(record), "connection_info",
                     "direction_id", json_says(record, "op", "listen") ? 1 : 2, "protocol_name",
                     after_prefix(target, "unix:")    ? NULL
                     : after_prefix(target, "udp://") ? "udp"
                                                      : "tcp");
}

/* An exec keeps its process, so that is the one which is launched. */
static json_t *process_members(const json_t *record)
{
    const json_t *process = json_object_get(record, "process");
    auto_buf struct buf program = {};

    if (!process || json_says(record, "op", "system"))
        return json_pack("{so}", "process",
                         process_to_json(process) ?: json_pack("{ss}", "uid", "unknown"));
    put_program(&program, json_text(record, "target"));
    return json_pack(
        "{so}", "process",
        running(process, buf_text(&program), json_string(json_text(record, "target"))));
}

static json_t *class_members(enum class class, const json_t *record, const char *node)
{
    const char *target = json_text(record, "target"), *from = json_optional(record, "renamed_from");
    const char *result = from ? target : json_optional(record, "renamed_to");

    switch (class) {
    case CLASS_FILE:
        return json_pack("{so so*}", "file", file_to_json(from ?: target), "file_result",
                         result ? file_to_json(result) : NULL);
    case CLASS_FINDING:
        return json_pack("{s{so ss ss* s[s]} si}", "finding_info", "uid",
                         json_sprintf("%llu", json_count(record, "seq")), "title",
                         json_text(record, "rule"), "desc", json_optional(record, "passage"),
                         "types", json_text(record, "kind"), "confidence_score",
                         (int)(100 * json_number_value(json_object_get(record, "score"))));
    case CLASS_PROCESS:
        return process_members(record);
    case CLASS_NETWORK:
        return network_members(record);
    case CLASS_DNS:
        return json_pack("{s{ss} s{ss} so*}", "query", "hostname",
                         json_optional(record, "query") ?: target, "src_endpoint", "hostname", node,
                         "dst_endpoint",
                         json_optional(record, "resolver")
                             ? json_pack("{ss si}", "ip", json_text(record, "resolver"), "port", 53)
                             : NULL);
    case CLASS_API:
        return json_pack("{s{ss} s{ss}}", "api", "operation", target, "src_endpoint", "hostname",
                         node);
    default:
        return NULL;
    }
}

/* The members of the security_control profile. */
static json_t *control_members(const json_t *record)
{
    const bool allowed = json_says(record, "verdict", "allow"),
               answered = json_says(record, "type", "approval");
    const bool observed = json_is_false(json_object_get(record, "enforced")),
               waits = json_says(record, "verdict", "ask");
    const int action = observed || waits ? 3 : allowed ? 1 : 2;
    const int disposition = observed ? 17
                            : waits  ? 14
                            : allowed
                                ? (answered || json_says(record, "reason", "approved") ? 8 : 1)
                            : answered ? 25
                                       : 2;

    if (!json_optional(record, "verdict"))
        return NULL;
    return json_pack("{si si s{ss ss*} ss*}", "action_id", action, "disposition_id", disposition,
                     "policy", "name", json_optional(record, "rule") ?: "unknown", "uid",
                     json_optional(record, "policy"), "status_detail",
                     json_optional(record, "reason"));
}

static json_t *metadata_to_json(const json_t *record)
{
    return json_pack(
        "{ss s{ss ss ss} s[ss] ss* sO* so*}", "version", OCSF_VERSION, "product", "name", "agbpf",
        "vendor_name", "agbpf", "version", AGBPF_VERSION, "profiles", "host", "security_control",
        "event_code", json_optional(record, "type"), "sequence", json_object_get(record, "seq"),
        "uid",
        json_optional(record, "prev")
            ? json_sprintf("%llu-%.16s", json_count(record, "seq"), json_text(record, "prev"))
            : NULL);
}

static json_t *actor_to_json(const json_t *record)
{
    const json_t *by = json_object_get(record, "by");

    return json_pack("{ss so* so*}", "app_name", json_optional(record, "agent") ?: "agbpf",
                     "process", process_to_json(json_object_get(record, "process")), "user",
                     by ? json_pack("{so ss*}", "uid", json_sprintf("%llu", json_count(by, "uid")),
                                    "name", json_optional(by, "name"))
                        : NULL);
}

/* The record itself goes along as `raw_data`, so that the chain can be checked at the other end. */
void put_ocsf(struct buf *out, const struct line *line, json_t *record, const char *node)
{
    const struct kind kind = kind_of_record(record);
    auto_free char *raw = strndup(line->text, line->size);
    auto_buf struct buf message = {};

    node = json_optional(record, "node") ?: node;
    put_record_summary(&message, record, false);

    json_auto_t *event = json_pack(
        "{si ss si si ss si si sI ss so so s{si ss} sO* so}", "class_uid", kind.class, "class_name",
        kind.class_name, "category_uid", kind.class / 1000, "activity_id", kind.activity,
        "activity_name", kind.activity_name, "type_uid", kind.class * 100 + kind.activity,
        "severity_id", severity_of(record), "time", (json_int_t)(time_of_record(record) / 1000000),
        "message", buf_text(&message), "metadata", metadata_to_json(record), "actor",
        actor_to_json(record), "device", "type_id", 0, "hostname", node, "count",
        json_object_get(record, "count"), "raw_data", json_string(raw) ?: json_lossless(raw ?: ""));
    (void)json_object_update_new(event, class_members(kind.class, record, node));
    (void)json_object_update_new(event, control_members(record));
    put_json_text(out, event);
}
