// SPDX-License-Identifier: Apache-2.0
#include "gateway/message.h"

#include "base/text.h"
#include "gateway/bounds.h"

#include <nghttp2/nghttp2.h>
#include <strings.h>

void queue_put(struct queue *queue, const void *bytes, size_t size)
{
    if (size)
        buf_put(&queue->bytes, bytes, size);
    if (queue->bytes.failed)
        out_of_memory();
}

void queue_done(struct queue *queue)
{
    buf_done(&queue->bytes);
    *queue = (struct queue){};
}

void queue_take(struct queue *queue, size_t size)
{
    queue->taken += size;
    if (!queue_size(queue))
        queue_done(queue);
    else if (queue->taken > queue_size(queue))
        buf_drop(&queue->bytes, EXCHANGE(queue->taken, 0));
}

void queue_move(struct queue *to, struct queue *from)
{
    if (queue_size(to))
        queue_put(to, queue_front(from), queue_size(from));
    else
        *to = EXCHANGE(*from, *to);
    queue_done(from);
}

struct field field_after(const struct fields *fields, const char *value)
{
    const char *name = value ? value + strlen(value) + 1 : fields->text.data;

    if (!name || name >= fields->text.data + fields->text.size)
        return (struct field){};
    return (struct field){name, name + strlen(name) + 1};
}

const char *field_value(const struct fields *fields, const char *name)
{
    fields_foreach(field, fields)
        if (strcasecmp(field.name, name) == 0)
            return field.value;
    return NULL;
}

u64 promised_bytes(const struct fields *fields)
{
    u64 size = 0;

    (void)parse_number(field_value(fields, "content-length") ?: "", ~0ULL, &size);
    return size;
}

size_t count_fields(const struct fields *fields, const char *name)
{
    size_t count = 0;

    fields_foreach(field, fields)
        count += strcasecmp(field.name, name) == 0;
    return count;
}

static bool lists(const char *list, const char *token)
{
    for (const char *at = list; *(at += strspn(at, ", \t")); at += strcspn(at, ","))
        if (strcspn(at, ",; \t") == strlen(token) && strncasecmp(at, token, strlen(token)) == 0)
            return true;
    return false;
}

bool field_lists(const struct fields *fields, const char *name, const char *token)
{
    fields_foreach(field, fields)
        if (strcasecmp(field.name, name) == 0 && lists(field.value, token))
            return true;
    return false;
}

static void put_field(struct fields *fields, const char *name, size_t name_size, const char *value,
                      size_t value_size)
{
    buf_put(&fields->text, name, name_size);
    buf_putc(&fields->text, '\0');
    buf_put(&fields->text, value, value_size);
    buf_putc(&fields->text, '\0');
    if (fields->text.failed)
        out_of_memory();
}

void add_field(struct fields *fields, const char *name, const char *value)
{
    put_field(fields, name, strlen(name), value, strlen(value));
}

static void drop_where(struct fields *fields, bool (*goes)(const char *name, const char *data),
                       const char *data)
{
    size_t kept = 0;

    for (size_t at = 0, size; at < fields->text.size; at += size) {
        const char *name = fields->text.data + at;

        size = strlen(name) + 1;
        size += strlen(name + size) + 1;
        if (goes(name, data))
            continue;
        if (kept != at)
            memmove(fields->text.data + kept, name, size);
        kept += size;
    }
    fields->text.size = kept;
}

static bool is_named(const char *name, const char *wanted)
{
    return strcasecmp(name, wanted) == 0;
}

void drop_field(struct fields *fields, const char *name)
{
    drop_where(fields, is_named, name);
}

void drop_fields(struct fields *fields, const char *const *names)
{
    for (; *names; names++)
        drop_field(fields, *names);
}

void set_field(struct fields *fields, const char *name, const char *value)
{
    drop_field(fields, name);
    add_field(fields, name, value);
}

/* Alt-Svc would send a client to QUIC, or to a port that is not covered. */
static bool is_for_hop(const char *name, const char *nominated)
{
    static const char *const names[] = {"connection",        "keep-alive", "proxy-connection",
                                        "transfer-encoding", "upgrade",    "te",
                                        "http2-settings",    "alt-svc",    NULL};

    return find_word(name, names) >= 0 ||
           (*nominated && lists(nominated, name) && !is_named(name, "host") &&
            !is_named(name, "content-length"));
}

void drop_hop_fields(struct fields *fields)
{
    auto_buf struct buf nominated = {};

    fields_foreach(field, fields)
        if (is_named(field.name, "connection") && !is_named(field.value, "keep-alive"))
            buf_printf(&nominated, "%s,", field.value);
    drop_where(fields, is_for_hop, nominated.size ? buf_text(&nominated) : "");
}

void message_done(struct message *message)
{
    buf_done(&message->method);
    buf_done(&message->target);
    buf_done(&message->fields.text);
    buf_done(&message->trailers.text);
    queue_done(&message->body);
    *message = (struct message){};
}

void note_flaw(struct message *message, int status, const char *flaw)
{
    if (!message->flaw) {
        message->flaw = flaw;
        message->flaw_status = status;
    }
}

/* Some servers take trailers for headers, by when the request has been judged. */
static bool is_only_for_head(const char *name)
{
    static const char *const names[] = {"host",
                                        "content-length",
                                        "transfer-encoding",
                                        "content-encoding",
                                        "content-type",
                                        "authorization",
                                        "x-api-key",
                                        "x-http-method-override",
                                        NULL};

    return find_word(name, names) >= 0;
}

void take_field(struct message *message, const char *name, size_t name_size, const char *value,
                size_t value_size)
{
    while (value_size && (value[value_size - 1] == ' ' || value[value_size - 1] == '\t'))
        value_size--;
    message->head_bytes += name_size + value_size + strlen(": \r\n");
    if (message->head_bytes > MAX_HEAD_BYTES || ++message->field_count > MAX_FIELDS)
        note_flaw(message, 431, "its headers are over the limit of 64 KiB, or of 256 fields");
    else if (!nghttp2_check_method((const u8 *)name, name_size) ||
             !nghttp2_check_header_value((const u8 *)value, value_size))
        note_flaw(message, 400, "a header has a character that HTTP does not allow there");
    else if (message->has_head && !message->status && is_only_for_head(name))
        note_flaw(message, 400, "it has a trailer that may only be a header");
    else
        put_field(message->has_head ? &message->trailers : &message->fields, name, name_size, value,
                  value_size);
}

void move_body(struct message *message, struct queue *body)
{
    const size_t size = queue_size(body);
    char length[24];

    queue_done(&message->body);
    queue_move(&message->body, body);
    (void)snprintf(length, sizeof(length), "%zu", size);
    drop_field(&message->fields, "content-encoding");
    set_field(&message->fields, "Content-Length", length);
    message->has_body = size;
    message->has_head = message->has_ended = true;
}

void set_body(struct message *message, const char *bytes, size_t size)
{
    struct queue body = {};

    queue_put(&body, bytes, size);
    move_body(message, &body);
}
