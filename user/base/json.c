// SPDX-License-Identifier: Apache-2.0
#include "base/json.h"

#include "base/arena.h"
#include "base/file.h"
#include "base/text.h"

const char *json_text(const json_t *object, const char *key)
{
    return json_optional(object, key) ?: "";
}

const char *json_optional(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

bool json_says(const json_t *object, const char *key, const char *text)
{
    return streq(json_text(object, key), text);
}

u64 json_count(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

bool json_flag(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

json_t *json_at(const json_t *value, const char *path)
{
    const char *end = strchrnul(path, '.');
    json_t *member = json_object_getn(value, path, end - path);

    return *end ? json_at(member, end + 1) : member;
}

const char *json_text_at(const json_t *value, const char *path)
{
    return json_string_value(json_at(value, path)) ?: "";
}

json_t *json_find(const json_t *list, const char *key, u64 number)
{
    json_foreach_item(item, list)
        if (json_count(item, key) == number)
            return item;
    return NULL;
}

void remove_found(json_t *list, const char *key, u64 number)
{
    for (size_t i = json_array_size(list); i-- > 0;)
        if (json_count(json_array_get(list, i), key) == number)
            (void)json_array_remove(list, i);
}

bool json_lists(const json_t *list, const char *text)
{
    json_foreach_item(item, list)
        if (streq(json_string_value(item) ?: "", text))
            return true;
    return false;
}

bool json_has_item(const json_t *list, const json_t *item)
{
    json_foreach_item(each, list)
        if (json_equal(each, item))
            return true;
    return false;
}

static long double exact_value(const json_t *number)
{
    return json_is_integer(number) ? (long double)json_integer_value(number)
                                   : json_real_value(number);
}

int json_compare_numbers(const json_t *a, const json_t *b)
{
    return (exact_value(a) > exact_value(b)) - (exact_value(a) < exact_value(b));
}

bool json_same(const json_t *a, const json_t *b)
{
    if (json_is_number(a) && json_is_number(b))
        return json_compare_numbers(a, b) == 0;
    if (!(json_is_array(a) && json_is_array(b)) && !(json_is_object(a) && json_is_object(b)))
        return json_equal(a, b);
    if (json_array_size(a) != json_array_size(b) || json_object_size(a) != json_object_size(b))
        return false;
    json_foreach_index(i, part, a)
        if (!json_same(part, json_array_get(b, i)))
            return false;
    json_foreach_member(key, part, (json_t *)a)
        if (!json_same(part, json_object_get(b, key)))
            return false;
    return true;
}

int json_digest(const json_t *value, char ret[static SHA256_HEX + 1])
{
    auto_free char *text = json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY);

    return text ? sha256_hex(text, strlen(text), ret) : -ENOMEM;
}

json_t *json_lossless(const char *text)
{
    auto_buf struct buf valid = {};

    put_lossless(&valid, text);
    return valid.failed ? NULL : json_string(buf_text(&valid));
}

json_t *texts_to_json(const strings *texts)
{
    json_t *array = json_array();

    vec_foreach(text, texts)
        append_item(array, json_lossless(*text));
    return array;
}

static int append(const char *bytes, size_t size, void *out)
{
    /* jansson leaves DEL as it is. */
    for (const char *del; (del = memchr(bytes, 0x7f, size)); bytes = del + 1) {
        buf_put(out, bytes, del - bytes);
        buf_puts(out, "\\u007f");
        size -= del + 1 - bytes;
    }
    buf_put(out, bytes, size);
    return 0;
}

void put_json_text(struct buf *out, const json_t *value)
{
    if (json_dump_callback(value, append, out, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_ENCODE_ANY))
        out->failed = true;
}

void put_json_line(struct buf *out, const json_t *value)
{
    put_json_text(out, value);
    buf_putc(out, '\n');
}

void put_json_members(struct buf *out, const json_t *object)
{
    const size_t brace = out->size;

    put_json_line(out, object);
    if (!out->failed) {
        out->data[brace] = ',';
        out->size -= strlen("}\n");
    }
}

void print_json_line(const json_t *value)
{
    auto_buf struct buf line = {};

    put_json_line(&line, value);
    (void)fputs(buf_text(&line), stdout);
}

void put_new_json_line(struct buf *out, json_t *value)
{
    put_json_line(out, value);
    json_decref(value);
}

void print_new_json_line(json_t *value)
{
    print_json_line(value);
    json_decref(value);
}

json_t *json_of_text(const char *text)
{
    return json_loads(text + byte_order_mark_size(text), 0, NULL);
}

int read_json_at(int dir, const char *path, size_t limit, size_t flags, json_t **ret)
{
    auto_buf struct buf text = {};
    const int r = read_file_at(dir, path, limit, &text);

    *ret = r < 0 ? NULL : json_loads(buf_text(&text), flags, NULL);
    return r;
}

int replace_json_at(int dir, const char *name, const json_t *value, bool durable)
{
    auto_buf struct buf text = {};

    put_json_line(&text, value);
    return buf_result(&text) ?: replace_file_at(dir, name, text.data, text.size, durable);
}

void set_member(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) < 0)
        out_of_memory();
}

void append_item(json_t *array, json_t *value)
{
    if (json_array_append_new(array, value) < 0)
        out_of_memory();
}

const char **json_to_argv(const json_t *list)
{
    const char **argv = calloc(json_array_size(list) + 1, sizeof(*argv));

    for (size_t i = 0; argv && i < json_array_size(list); i++)
        argv[i] = json_string_value(json_array_get(list, i));
    return argv;
}

void set_count(json_t *object, const char *key, u64 count)
{
    set_member(object, key, json_integer((json_int_t)count));
}

void copy_members(json_t *to, const json_t *from, const char *const *keys)
{
    for (; *keys; keys++)
        (void)json_object_set(to, *keys, json_object_get(from, *keys));
}

bool same_members(const json_t *one, const json_t *two, const char *const *keys)
{
    while (*keys && json_equal(json_object_get(one, *keys) ?: json_null(),
                               json_object_get(two, *keys) ?: json_null()))
        keys++;
    return !*keys;
}

void remove_members(json_t *object, const char *const *keys)
{
    for (; *keys; keys++)
        (void)json_object_del(object, *keys);
}
