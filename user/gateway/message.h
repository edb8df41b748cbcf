// SPDX-License-Identifier: Apache-2.0
/* A request or a response, whichever version of HTTP it came by or leaves by. No byte of framing
 * is ever passed on: each side's is written anew from this. */
#pragma once

#include "base/buf.h"

/* Bytes on their way. An empty one holds no memory. */
struct queue {
    struct buf bytes;
    size_t taken;
};

static inline size_t queue_size(const struct queue *queue)
{
    return queue->bytes.size - queue->taken;
}

static inline char *queue_front(const struct queue *queue)
{
    return queue->bytes.data ? queue->bytes.data + queue->taken : (char *)"";
}

/* As all of the gateway does, these end the process if there is no memory. */
void queue_put(struct queue *queue, const void *bytes, size_t size);
void queue_take(struct queue *queue, size_t size);
void queue_move(struct queue *to, struct queue *from);
void queue_done(struct queue *queue);

/* Names and values in turn, each ended by NUL. Names keep their letter case. */
struct fields {
    struct buf text;
};

struct field {
    const char *name, *value;
};

struct field field_after(const struct fields *fields, const char *value);

#define fields_foreach(field, fields)                                  \
    for (struct field field = field_after(fields, NULL); (field).name; \
         (field) = field_after(fields, (field).value))

/* The first, or NULL. */
const char *field_value(const struct fields *fields, const char *name);
/* Its Content-Length, or 0. */
u64 promised_bytes(const struct fields *fields);
size_t count_fields(const struct fields *fields, const char *name);
/* Is TOKEN in the comma-separated list of one with that name? */
bool field_lists(const struct fields *fields, const char *name, const char *token);
void add_field(struct fields *fields, const char *name, const char *value);
void drop_field(struct fields *fields, const char *name);
/* NAMES ends with NULL. */
void drop_fields(struct fields *fields, const char *const *names);
void set_field(struct fields *fields, const char *name, const char *value);
/* Removes those that are about one connection. */
void drop_hop_fields(struct fields *fields);

struct message {
    struct buf method, target; /* for a response, TARGET is its reason */
    int status;
    struct fields fields, trailers;
    struct queue body;
    size_t head_bytes, field_count;
    bool has_head, has_body, has_ended;
    bool is_gathered; /* all of its body is wanted at once */
    bool switches;    /* after this response the connection is a tunnel */
    /* Why it cannot be passed on, and the status for a request that is so. */
    const char *flaw;
    int flaw_status;
};

void message_done(struct message *message);
void note_flaw(struct message *message, int status, const char *flaw);
/* For a field as it came. One that is wrong, or over a limit, leaves a flaw instead. */
void take_field(struct message *message, const char *name, size_t name_size, const char *value,
                size_t value_size);
/* Gives it this as all of its body. */
void set_body(struct message *message, const char *bytes, size_t size);
/* Likewise, and leaves BODY empty. */
void move_body(struct message *message, struct queue *body);
