// SPDX-License-Identifier: Apache-2.0
#include "export/shapes.h"

#include "audit/ocsf.h"
#include "audit/show.h"
#include "base/proc.h"
#include "base/text.h"

/* Datadog accepts a log that is dated over 18 hours back, and then drops it. */
#define DATADOG_OLDEST_NS (NSEC_PER_SEC * 17 * 3600)
#define MESSAGE_BYTES 4096
#define HTTP_CONFLICT 409
#define HTTP_BAD_GATEWAY 502

static void put_plain(struct buf *out, const struct export *export, const struct outgoing *outgoing)
{
    buf_put(out, outgoing->text.data, outgoing->text.size);
}

/* ENVELOPE, which it releases, with TEXT as one more member. Collectors give meanings of their own
 * to such names as `host`, `agent` and `event`, so a record's members stay beneath one. */
static void put_enclosed(struct buf *out, json_t *envelope, const char *key, const struct buf *text)
{
    put_new_json_line(out, envelope);
    out->failed |= text->failed;
    if (out->failed)
        return;
    out->size -= strlen("}\n");
    buf_printf(out, ",\"%s\":", key);
    buf_put(out, text->data, text->size);
    buf_putc(out, '}');
}

/* A line for lists of events, which have the whole record beside it. */
static json_t *message_of(const json_t *record)
{
    auto_buf struct buf text = {};

    put_display(&text, json_text(record, "agent"));
    buf_puts(&text, text.size ? " " : "");
    put_record_summary(&text, record, false);
    if (text.size > MESSAGE_BYTES) {
        text.size = MESSAGE_BYTES;
        buf_puts(&text, "...");
    }
    return json_lossless(buf_text(&text));
}

static void put_splunk(struct buf *out, const struct export *export,
                       const struct outgoing *outgoing)
{
    const u64 time_ns = time_of_record(outgoing->record);

    put_enclosed(out,
                 json_pack("{so so ss ss}", "time",
                           json_sprintf("%llu.%06llu", time_ns / NSEC_PER_SEC,
                                        time_ns % NSEC_PER_SEC / 1000),
                           "host", json_lossless(node_name()), "source", "agbpf", "sourcetype",
                           export->ocsf ? "agbpf:ocsf" : "agbpf:json"),
                 "event", &outgoing->text);
}

static long read_splunk(long status, const json_t *answer, const char **ret_reason)
{
    const bool is_strange = status / 100 == 2 && !json_is_integer(json_object_get(answer, "code"));

    *ret_reason =
        is_strange ? "what answered is not an HTTP Event Collector" : json_optional(answer, "text");
    return is_strange ? HTTP_BAD_GATEWAY : status;
}

/* A field takes the type of its first value, and `version` is a number in a checkpoint but text in
 * the daemon's records. */
static void put_uniform(struct buf *out, const struct outgoing *outgoing)
{
    json_auto_t *record =
        json_loadb(outgoing->text.data, outgoing->text.size, JSON_ALLOW_NUL, NULL);

    if (json_is_integer(json_object_get(record, "version")))
        set_member(record, "version", json_sprintf("%llu", json_count(record, "version")));
    put_json_text(out, record);
}

/* Data streams take only `create`. With an id, a record that is sent again is stored once. */
static void put_elasticsearch(struct buf *out, const struct export *export,
                              const struct outgoing *outgoing)
{
    auto_buf struct buf time = {}, text = {};
    char id[SHA256_HEX + 1] = "";

    out->failed |= sha256_hex(outgoing->line.data, outgoing->line.size, id) < 0;
    buf_printf(out, "{\"create\":{\"_id\":\"%s\"}}\n", id);
    put_time(&time, time_of_record(outgoing->record));
    put_uniform(&text, outgoing);
    put_enclosed(
        out,
        json_pack("{ss so s{so} s{ss so*}}", "@timestamp", buf_text(&time), "message",
                  message_of(outgoing->record), "host", "name", json_lossless(node_name()), "event",
                  "module", "agbpf", "original",
                  export->ocsf ? NULL : json_stringn(outgoing->line.data, outgoing->line.size)),
        export->ocsf ? "ocsf" : "agbpf", &text);
}

/* The request succeeds even if every item fails. An error's `reason` quotes the record, which not
 * everyone who runs `status` may see. */
static long read_elasticsearch(long status, const json_t *answer, const char **ret_reason)
{
    const json_t *items = json_object_get(answer, "items");

    *ret_reason = json_optional(json_object_get(answer, "error"), "type");
    if (status / 100 != 2)
        return status;
    if (!items && !json_is_false(json_object_get(answer, "errors"))) {
        *ret_reason = "what answered is not the bulk API";
        return HTTP_BAD_GATEWAY;
    }
    json_foreach_item(item, items) {
        const json_t *result = json_object_iter_value(json_object_iter(item));
        const long own = (long)json_count(result, "status");

        if (own / 100 != 2 && own != HTTP_CONFLICT && own > status) {
            status = own;
            *ret_reason = json_optional(json_object_get(result, "error"), "type");
        }
    }
    return status;
}

static void put_datadog(struct buf *out, const struct export *export,
                        const struct outgoing *outgoing)
{
    static const char *const statuses[] = {[SEVERITY_INFORMATIONAL] = "info",
                                           [SEVERITY_LOW] = "notice",
                                           [SEVERITY_MEDIUM] = "warning",
                                           [SEVERITY_HIGH] = "error"};
    const u64 time_ns = time_of_record(outgoing->record);

    put_enclosed(out,
                 json_pack("{ss ss so ss so* so}", "ddsource", "agbpf", "service", "agbpf",
                           "hostname", json_lossless(node_name()), "status",
                           statuses[severity_of(outgoing->record)], "timestamp",
                           time_ns + DATADOG_OLDEST_NS > wall_ns()
                               ? json_integer((json_int_t)(time_ns / 1000000))
                               : NULL,
                           "message", message_of(outgoing->record)),
                 export->ocsf ? "ocsf" : "agbpf", &outgoing->text);
}

static const struct shape shapes[] = {
    {"http", "", NULL, "application/x-ndjson", "Authorization: Bearer ", "", "\n", "\n",
     .put_entry = put_plain},
    {"splunk", "/services/collector/event", NULL, "application/json", "Authorization: Splunk ", "",
     "\n", "\n", .put_entry = put_splunk, .read_answer = read_splunk},
    {"elasticsearch", "/agbpf", "/_bulk", "application/x-ndjson", "Authorization: ApiKey ", "",
     "\n", "\n", .put_entry = put_elasticsearch, .read_answer = read_elasticsearch},
    /* It cuts a longer entry, and still answers that all is well. */
    {"datadog", "/api/v2/logs", NULL, "application/json", "DD-API-KEY: ", "[", ",", "]", 1000,
     1000000, 5000000, .put_entry = put_datadog}};

const struct shape *shape_of(const struct export *export)
{
    for (size_t i = 1; i < COUNT_OF(shapes); i++)
        if (streq(shapes[i].kind, export->kind))
            return &shapes[i];
    return &shapes[0];
}

void put_collector_url(struct buf *out, const struct export *export)
{
    const struct shape *shape = shape_of(export);
    const char *url = export->url, *host = (strstr(url, "://") ?: url) + strlen("://");
    const char *path = host + strcspn(host, "/?#"), *query = path + strcspn(path, "?#"),
               *end = query;

    while (*shape->path && end > path && end[-1] == '/')
        end--;
    buf_put(out, url, end - url);
    buf_puts(out, end == path ? shape->path : "");
    if (shape->ending && !ends_with(buf_text(out), shape->ending))
        buf_puts(out, shape->ending);
    buf_puts(out, query);
}
