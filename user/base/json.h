// SPDX-License-Identifier: Apache-2.0
/* Conveniences over jansson. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "base/sha256.h"

#include <jansson.h>
#include <stdint.h>

/* As jansson's own loops, but these declare their variables. The outer loop runs once. */
#define json_foreach_index(index, item, array)                  \
    for (size_t index = 0; index != SIZE_MAX; index = SIZE_MAX) \
        for (struct json_t * item; (item = json_array_get(array, index)); index++)
#define json_foreach_item(item, array) json_foreach_index(item##_index, item, array)
#define json_foreach_member(key, value, object)                                             \
    for (const char *key = json_object_iter_key(json_object_iter(object)); key; key = NULL) \
        for (struct json_t * value;                                                         \
             key && (value = json_object_iter_value(json_object_key_to_iter(key)));         \
             key = json_object_iter_key(                                                    \
                 json_object_iter_next(object, json_object_key_to_iter(key))))

/* "" if the member is absent or not a string. */
const char *json_text(const json_t *object, const char *key);
/* Likewise, but NULL. */
const char *json_optional(const json_t *object, const char *key);
/* Is json_text() this? */
bool json_says(const json_t *object, const char *key, const char *text);
/* 0 if the member is absent or not an integer. */
u64 json_count(const json_t *object, const char *key);
bool json_flag(const json_t *object, const char *key);
/* As json_object_get() and json_text(), for a PATH with dots between its members. */
json_t *json_at(const json_t *value, const char *path);
const char *json_text_at(const json_t *value, const char *path);
/* The first object of the array whose member KEY is this number, or NULL. */
json_t *json_find(const json_t *list, const char *key, u64 number);
/* Takes all of those out. */
void remove_found(json_t *list, const char *key, u64 number);
/* Does the array have this string? */
bool json_lists(const json_t *list, const char *text);
bool json_has_item(const json_t *list, const json_t *item);
/* These take VALUE, and end the process if there is no memory. */
void set_member(json_t *object, const char *key, json_t *value);
void append_item(json_t *array, json_t *value);
void set_count(json_t *object, const char *key, u64 count);
/* For these, KEYS ends with NULL. A member that is absent is the same as null. */
void copy_members(json_t *to, const json_t *from, const char *const *keys);
bool same_members(const json_t *one, const json_t *two, const char *const *keys);
void remove_members(json_t *object, const char *const *keys);
/* Its strings and a NULL, in an array for the caller to free; or NULL. */
const char **json_to_argv(const json_t *list);
/* -1, 0 or 1. */
int json_compare_numbers(const json_t *a, const json_t *b);
/* As json_equal(), but 1 is 1.0. */
bool json_same(const json_t *a, const json_t *b);
/* Of its members in the order of their names, so that it does not depend on how it was written. */
int json_digest(const json_t *value, char ret[static SHA256_HEX + 1]);
/* A string from any bytes; see text.h. */
json_t *json_lossless(const char *text);
/* An array of those. */
json_t *texts_to_json(const strings *texts);
/* Compact and in ASCII, so that nothing in it can act on a terminal, then a newline. */
void put_json_line(struct buf *out, const json_t *value);
/* With no newline. */
void put_json_text(struct buf *out, const json_t *value);
/* Those of an object that has some, each after a comma. */
void put_json_members(struct buf *out, const json_t *object);
void print_json_line(const json_t *value);
/* These two release VALUE. */
void put_new_json_line(struct buf *out, json_t *value);
void print_new_json_line(json_t *value);
/* What follows any byte order mark; or NULL. */
json_t *json_of_text(const char *text);
/* Fails as read_file_at() does. RET is NULL then, and for what is not JSON by jansson's FLAGS. */
int read_json_at(int dir, const char *path, size_t limit, size_t flags, json_t **ret);
/* As replace_file_at(), with the line of put_json_line(). */
int replace_json_at(int dir, const char *name, const json_t *value, bool durable);
