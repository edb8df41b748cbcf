// SPDX-License-Identifier: Apache-2.0
#include "llm/texts.h"

#include "base/json_reader.h"
#include "base/text.h"
#include "policy/lang/model.h"

#define LEAST_NUMBER_DIGITS 9 /* of a card's, or a person's */
#define RUN_ITEMS 8

/* The tree keeps the order of the text, so a walk meets names and values in step with it. */
struct walk {
    const char *text;
    size_t size, at, copied;
    edit_piece *edit;
    void *data;
    struct buf *out;
    bool has_changed;
};

/* An object, and what all of its members are judged by. */
struct holder {
    const json_t *object;
    const char *type;
    bool is_from_outside;
};

json_t *load_texts(const char *text, size_t size, json_error_t *error)
{
    json_t *root = json_read(text, size);

    /* jansson can say where it is wrong, but has no vote: it overlooks a NUL after a number. */
    if (!root && error)
        json_decref(json_loadb(text, size, JSON_READ_FLAGS, error));
    return root;
}

static bool is_punctuation(char byte)
{
    return (u8)byte <= ' ' || byte == ',' || byte == ':' || byte == '{' || byte == '}' ||
           byte == '[' || byte == ']';
}

static bool is_escaped(const char *quote)
{
    const char *first = quote;

    while (first[-1] == '\\')
        first--;
    return (quote - first) % 2;
}

/* No string is shorter for being quoted, so its end is not within the LEAST bytes of its value. */
static size_t end_of_string(const struct walk *walk, size_t start, size_t least)
{
    const char *quote = walk->text + start + least;

    do
        quote = rawmemchr(quote + 1, '"');
    while (is_escaped(quote));
    return quote + 1 - walk->text;
}

/* Passes VALUE, or with NULL a name, and returns where it starts. The text is known to be JSON. */
static size_t pass_token(struct walk *walk, const json_t *value)
{
    const char *text = walk->text;
    size_t at = walk->at;

    while (is_punctuation(text[at]))
        at++;

    const size_t start = at;
    if (text[start] == '"')
        at = end_of_string(walk, start, json_string_length(value));
    while (at < walk->size && !is_punctuation(text[at]))
        at++;
    walk->at = at;
    return start;
}

static void replace(struct walk *walk, size_t start, const char *json)
{
    /* Growing bit by bit would copy it all again and again. */
    (void)buf_reserve(walk->out, walk->size - walk->copied);
    buf_put(walk->out, walk->text + walk->copied, start - walk->copied);
    buf_puts(walk->out, json);
    walk->copied = walk->at;
    walk->has_changed = true;
}

static void offer_unread(struct walk *walk, struct span place, struct piece piece)
{
    auto_buf struct buf replacement = {};

    piece.text = walk->text + place.start;
    piece.size = place.end - place.start;
    piece.is_unread = true;
    walk->at = place.end;
    if (walk->edit(walk->data, &piece, &replacement))
        replace(walk, place.start, buf_text(&replacement));
}

static void offer(struct walk *walk, size_t start, const struct piece *piece)
{
    auto_buf struct buf replacement = {};

    if (!walk->edit(walk->data, piece, &replacement))
        return;

    json_auto_t *string = json_stringn(buf_text(&replacement), replacement.size);
    auto_free char *quoted = replacement.failed ? NULL : json_dumps(string, JSON_ENCODE_ANY);
    if (!quoted)
        out_of_memory();
    replace(walk, start, quoted);
}

static bool is_one_of(const char *word, const char *const *words)
{
    while (*words && (**words != *word || !streq(word, *words)))
        words++;
    return *words;
}

/* Names of things, seals, and attachments, which are not read. */
static bool is_protocols(const struct holder *holder, const char *name, const json_t *value)
{
    static const char *const names[] = {"type",
                                        "role",
                                        "model",
                                        "id",
                                        "call_id",
                                        "item_id",
                                        "object",
                                        "tool_use_id",
                                        "tool_call_id",
                                        "signature",
                                        "encrypted_content",
                                        "obfuscation",
                                        "previous_response_id",
                                        "thoughtSignature",
                                        "thought_signature",
                                        NULL};
    const json_t *object = holder->object;
    const char *type = holder->type, *text = json_string_value(value);

    if (!text)
        return false;
    if (streq(name, "data"))
        return streq(type, "base64") || streq(type, "redacted_thinking") ||
               json_optional(object, "mimeType") || json_optional(object, "mime_type") ||
               json_optional(object, "format");
    if (is_one_of(name, TEXTS("url", "image_url", "file_data")))
        return after_prefix(text, "data:") && memmem(text, strnlen(text, 128), ";base64,", 8);
    return is_one_of(name, names) ||
           (streq(name, "embedding") && json_says(object, "object", "embedding"));
}

static struct holder holder_of(const json_t *object)
{
    const char *type = json_text(object, "type");

    return (struct holder){object, type,
                           is_one_of(json_text(object, "role"), TEXTS("tool", "function")) ||
                               ends_with(type, "_result") || ends_with(type, "_output") ||
                               streq(type, "document")};
}

static bool came_from_outside(const struct holder *holder, const char *name)
{
    return holder->is_from_outside || (streq(holder->type, "mcp_call") && streq(name, "output")) ||
           is_one_of(name, TEXTS("functionResponse", "function_response", "codeExecutionResult",
                                 "code_execution_result"));
}

/* What can be told of the member NAME of HOLDER, which is itself as OUTER says. */
static struct piece within(struct piece outer, const struct holder *holder, const char *name)
{
    const char *type = holder->type;
    struct piece inner = outer;

    inner.name = name;
    if (outer.is_data)
        return inner;
    if ((outer.places & IN_PROMPTS) && is_one_of(name, TEXTS("tools", "functions")))
        inner.places |= IN_TOOL_DESCRIPTIONS;
    if ((outer.places & IN_PROMPTS) && !(inner.places & IN_TOOL_DESCRIPTIONS) &&
        came_from_outside(holder, name))
        inner.places |= IN_TOOL_RESULTS;
    inner.is_signed = streq(name, "thinking") && after_prefix(type, "thinking");
    inner.is_data = (streq(name, "input") && ends_with(type, "tool_use")) ||
                    (is_one_of(name, TEXTS("args", "arguments", "response")) &&
                     json_optional(holder->object, "name"));
    return inner;
}

static void walk_value(struct walk *walk, json_t *value, struct piece piece);

static void walk_members(struct walk *walk, json_t *object, struct piece outer)
{
    const struct holder holder = holder_of(object);

    json_foreach_member(name, member, object) {
        const size_t start = pass_token(walk, NULL);

        if (outer.is_data)
            offer(walk, start,
                  &(struct piece){name, strlen(name), NULL, "", outer.places, true, false, false});
        if (!outer.is_data && is_protocols(&holder, name, member))
            (void)pass_token(walk, member);
        else
            walk_value(walk, member, within(outer, &holder, name));
    }
}

/* A few unread items at once cost little more than one. Returns whether they were such. */
static bool offer_run(struct walk *walk, const json_t *array, size_t first, struct piece piece)
{
    struct span run = place_of_left_out(json_array_get(array, first));

    if (first % RUN_ITEMS || json_array_size(array) <= RUN_ITEMS)
        return false;
    for (size_t i = first; i < first + RUN_ITEMS; i++)
        if (!json_is_integer(json_array_get(array, i)))
            return false;

    json_auto_t *items = json_array();
    for (size_t i = first; i < first + RUN_ITEMS; i++) {
        const struct span item = place_of_left_out(json_array_get(array, i));

        append_item(items,
                    left_out_at((struct span){item.start - run.start, item.end - run.start}));
        run.end = item.end;
    }
    piece.value = items;
    offer_unread(walk, run, piece);
    return true;
}

static void walk_value(struct walk *walk, json_t *value, struct piece piece)
{
    if (json_is_object(value)) {
        walk_members(walk, value, piece);
        return;
    }
    if (json_is_integer(value)) {
        offer_unread(walk, place_of_left_out(value), piece);
        return;
    }
    for (size_t i = 0; i < json_array_size(value); i++) {
        if (offer_run(walk, value, i, piece))
            i += RUN_ITEMS - 1;
        else
            walk_value(walk, json_array_get(value, i), piece);
    }
    if (json_is_array(value))
        return;

    const size_t start = pass_token(walk, value);
    piece.value = value;
    piece.text = json_string_value(value) ?: walk->text + start;
    piece.size = json_is_string(value) ? json_string_length(value) : walk->at - start;
    if (json_is_string(value) || (piece.is_data && piece.size >= LEAST_NUMBER_DIGITS))
        offer(walk, start, &piece);
}

bool edit_texts(const struct piece *whole, json_t *root, edit_piece *edit, void *data,
                struct buf *out)
{
    struct walk walk = {whole->text, whole->size, .edit = edit, .data = data, .out = out};

    walk_value(&walk, root, *whole);
    if (walk.has_changed)
        buf_put(out, walk.text + walk.copied, walk.size - walk.copied);
    if (out->failed)
        out_of_memory();
    return walk.has_changed;
}

/* An escape would otherwise be taken for the start of the word after it. With none, what goes to
 * the model is read as it is, so that the model sees a number's stand-in with no quotes. */
json_t *load_nested(const struct piece *piece)
{
    size_t at = 0;

    while (at < piece->size && strchr(" \t\r\n", piece->text[at]))
        at++;
    if (at == piece->size || !strchr("{[", piece->text[at]) || piece->is_signed ||
        (!piece->is_data && (piece->places & IN_PROMPTS) &&
         !memchr(piece->text, '\\', piece->size)))
        return NULL;
    return load_texts(piece->text, piece->size, NULL);
}
