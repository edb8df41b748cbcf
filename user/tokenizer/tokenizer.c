// SPDX-License-Identifier: Apache-2.0
#include "base/text.h"
#include "tokenizer/parts.h"

#define MAX_FRAME_SLOTS 16
#define MAX_ADDED_TOKENS 10000

int refuse_part(struct error *error, const char *part, const char *type)
{
    return fail(error, -ENOTSUP, "its %s is of a kind that agbpf does not know: %.100s", part,
                *type ? type : "one with no type");
}

static int load_added_token(struct tokenizer *tokenizer, const json_t *json, struct error *error)
{
    struct cutting cutting = {tokenizer, &tokenizer->arena, .error = error};
    const bool is_normalized = json_flag(json, "normalized");
    struct added_tokens *list = &tokenizer->added[is_normalized];
    struct added_token added = {characters_of(cutting.arena, json_text(json, "content")),
                                json_count(json, "id"), json_flag(json, "special")};
    const int r = is_normalized ? normalize(&cutting, &added.content) : 0;

    if (r < 0)
        return r;
    if (!added.content.count || json_count(json, "id") > MAX_TOKEN_ID ||
        (!added.is_special && (json_flag(json, "lstrip") || json_flag(json, "rstrip") ||
                               json_flag(json, "single_word"))))
        return refuse_part(error, "added token", json_text(json, "content"));
    list->may_start[(u8)added.content.items[0].point] = true;
    vec_push(cutting.arena, &list->all, added);
    return 0;
}

static int load_added_tokens(struct tokenizer *tokenizer, const json_t *list, struct error *error)
{
    int r = 0;

    if (json_array_size(list) > MAX_ADDED_TOKENS)
        return fail(error, -E2BIG, "it is over the limit of %d added tokens", MAX_ADDED_TOKENS);
    for (size_t i = 0; i < json_array_size(list) && r == 0; i++)
        r = load_added_token(tokenizer, json_array_get(list, i), error);
    return r;
}

static void add_slot(struct tokenizer *tokenizer, frame *to, s64 id, u64 type)
{
    vec_push(&tokenizer->arena, to, ((struct slot){id, (s64)type}));
}

/* One that is no id is out of range too. */
static s64 special_id(const json_t *id)
{
    return json_is_integer(id) && json_integer_value(id) >= 0 ? json_integer_value(id)
                                                              : MAX_TOKEN_ID + 1;
}

static void load_template(struct tokenizer *tokenizer, const json_t *json, bool of_pair)
{
    json_foreach_item(each, json_object_get(json, of_pair ? "pair" : "single")) {
        const json_t *special = json_object_get(each, "SpecialToken"),
                     *piece = special ?: json_object_get(each, "Sequence");
        const char *name = json_text(piece, "id");
        const json_t *ids =
            json_object_get(json_object_get(json_object_get(json, "special_tokens"), name), "ids");

        add_slot(tokenizer, &tokenizer->frames[of_pair],
                 special ? special_id(json_array_size(ids) == 1 ? json_array_get(ids, 0) : NULL)
                 : streq(name, "A") ? FIRST_TEXT
                                    : SECOND_TEXT,
                 json_count(piece, "type_id"));
    }
}

static void load_roberta(struct tokenizer *tokenizer, const json_t *json, bool of_pair)
{
    const s64 start = special_id(json_array_get(json_object_get(json, "cls"), 1)),
              end = special_id(json_array_get(json_object_get(json, "sep"), 1));
    const s64 ids[] = {start, FIRST_TEXT, end, end, SECOND_TEXT, end};

    for (size_t i = 0; i < (of_pair ? COUNT_OF(ids) : COUNT_OF(ids) / 2); i++)
        add_slot(tokenizer, &tokenizer->frames[of_pair], ids[i], 0);
}

static int load_frame(struct tokenizer *tokenizer, const json_t *json, bool of_pair,
                      struct error *error)
{
    const char *type = json_text(json, "type");
    size_t firsts = 0, seconds = 0, wrong = 0;

    if (streq(type, "TemplateProcessing"))
        load_template(tokenizer, json, of_pair);
    else if (streq(type, "RobertaProcessing"))
        load_roberta(tokenizer, json, of_pair);
    else
        return refuse_part(error, "post_processor", type);
    vec_foreach(slot, &tokenizer->frames[of_pair]) {
        firsts += slot->id == FIRST_TEXT;
        seconds += slot->id == SECOND_TEXT;
        wrong += slot->id > MAX_TOKEN_ID;
    }
    if (firsts != 1 || seconds != of_pair || wrong ||
        tokenizer->frames[of_pair].count > MAX_FRAME_SLOTS)
        return refuse_part(error, "post_processor", "one with this template");
    return 0;
}

/* Its truncation and padding are left aside: windows take their place. */
static int load_parts(struct tokenizer *tokenizer, const json_t *json, struct error *error)
{
    const json_t *framing = json_object_get(json, "post_processor");
    int r = streq(json_text(json, "version"), "1.0")
                ? load_normalizer(tokenizer, json_object_get(json, "normalizer"), error)
                : refuse_part(error, "version", json_text(json, "version"));

    r = r ?: load_splitter(tokenizer, json_object_get(json, "pre_tokenizer"), error);
    r = r ?: load_added_tokens(tokenizer, json_object_get(json, "added_tokens"), error);
    r = r ?: load_vocabulary(tokenizer, json_object_get(json, "model"), error);
    r = r ?: load_frame(tokenizer, framing, false, error);
    return r ?: load_frame(tokenizer, framing, true, error);
}

/* jansson takes no NUL in a key, so a token that has one gets a noncharacter in its place. */
static json_t *parse(const char *text, size_t size, json_error_t *problem)
{
    auto_arena struct arena scratch = {};
    char *copy = arena_copy(&scratch, text, size);
    const size_t mark = byte_order_mark_size(copy);

    for (char *at = copy; (at = strchr(at, '\\')) && at[1]; at += 2)
        if (after_prefix(at, "\\u0000"))
            at[2] = 'f', at[3] = at[4] = 'd';
    return json_loadb(copy + mark, size - mark, 0, problem);
}

int tokenizer_load(const char *text, size_t size, struct tokenizer **ret, struct error *error)
{
    json_error_t problem;
    json_auto_t *json = parse(text, size, &problem);
    auto_tokenizer struct tokenizer *tokenizer = calloc(1, sizeof(*tokenizer));

    if (!tokenizer)
        out_of_memory();

    const int r = json ? load_parts(tokenizer, json, error)
                       : fail(error, -EBADMSG, "line %d: %s", problem.line, problem.text);
    if (r == 0)
        *ret = TAKE_PTR(tokenizer);
    return r;
}

void tokenizer_free(struct tokenizer **pointer)
{
    auto_free struct tokenizer *tokenizer = TAKE_PTR(*pointer);

    if (!tokenizer)
        return;
    json_decref(tokenizer->vocabulary.ids);
    arena_done(&tokenizer->arena);
}

const frame *tokenizer_frame(const struct tokenizer *tokenizer, bool of_pair)
{
    return &tokenizer->frames[of_pair];
}

static const struct added_token *longest_added(const struct added_tokens *list, characters text,
                                               size_t at)
{
    const struct added_token *longest = NULL;

    if (!list->may_start[(u8)text.items[at].point])
        return NULL;
    vec_foreach(added, &list->all)
        if ((!longest || added->content.count > longest->content.count) &&
            has_at(text, at, added->content))
            longest = added;
    return longest;
}

static int cut_around_added(struct cutting *cutting, characters text, bool is_normalized);

static int cut_plain(struct cutting *cutting, characters text, bool is_normalized)
{
    if (!text.count)
        return 0;
    if (is_normalized)
        return split_words(cutting, text);
    return normalize(cutting, &text) ?: cut_around_added(cutting, text, true);
}

static int cut_around_added(struct cutting *cutting, characters text, bool is_normalized)
{
    size_t start = 0;

    for (size_t at = 0, end; at < text.count; at = end) {
        const struct added_token *added =
            longest_added(&cutting->tokenizer->added[is_normalized], text, at);

        end = at + (added ? added->content.count : 1);
        if (!added || added->is_special)
            continue;

        const int r = cut_plain(cutting, slice(text, EXCHANGE(start, end), at), is_normalized);
        if (r < 0)
            return r;
        vec_push(cutting->arena, &cutting->tokens,
                 ((struct token){added->id, text.items[at].start, text.items[end - 1].end}));
    }
    return cut_plain(cutting, slice(text, start, text.count), is_normalized);
}

int tokenize(const struct tokenizer *tokenizer, struct arena *arena, characters text, tokens *ret,
             struct error *error)
{
    struct cutting cutting = {tokenizer, arena, .error = error};
    const int r = cut_around_added(&cutting, text, false);

    if (r == 0)
        *ret = cutting.tokens;
    return r;
}
