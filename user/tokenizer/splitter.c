// SPDX-License-Identifier: Apache-2.0
/* Cutting normalized text into words, which the file calls pre-tokenizing. */
#include "base/text.h"
#include "tokenizer/parts.h"

#include <ctype.h>
#include <utf8proc.h>

/* GPT-2's. PCRE2's own \s would also take U+180E. */
#define SPACE "\\t-\\r\\x{85}\\p{Z}"
#define BYTE_WORDS                                                                                 \
    "'(?:[stmd]|re|ve|ll)| ?\\p{L}+| ?\\p{N}+| ?[^" SPACE "\\p{L}\\p{N}]+|[" SPACE "]+(?![^" SPACE \
    "])|[" SPACE "]+"

struct byte_words {
    struct cutting *cutting;
    characters text;
};

static int load_metaspace(struct tokenizer *tokenizer, const json_t *json, struct error *error)
{
    const characters space = characters_of(&tokenizer->arena, json_text(json, "replacement"));
    const char *scheme = json_optional(json, "prepend_scheme")
                             ?: json_is_false(json_object_get(json, "add_prefix_space")) ? "never"
                                                                                         : "always";

    if (space.count != 1 || find_word(scheme, TEXTS("always", "first", "never")) < 0)
        return refuse_part(error, "pre_tokenizer", "Metaspace, with these settings");
    tokenizer->splitter =
        (struct splitter){SPLIT_METASPACE, space.items[0].point,
                          .prepends = !streq(scheme, "never"), .only_first = streq(scheme, "first"),
                          .splits = !json_is_false(json_object_get(json, "split"))};
    return 0;
}

int load_splitter(struct tokenizer *tokenizer, const json_t *json, struct error *error)
{
    const char *type = json_text(json, "type");

    if (!json || json_is_null(json))
        return 0;
    if (streq(type, "Metaspace"))
        return load_metaspace(tokenizer, json, error);
    if (streq(type, "BertPreTokenizer")) {
        tokenizer->splitter.type = SPLIT_BERT;
        return 0;
    }
    if (!streq(type, "ByteLevel") || json_is_false(json_object_get(json, "use_regex")))
        return refuse_part(error, "pre_tokenizer", type);
    tokenizer->splitter =
        (struct splitter){SPLIT_BYTES, ' ', json_flag(json, "add_prefix_space"),
                          .regex = regex_compile(&tokenizer->arena, BYTE_WORDS, strlen(BYTE_WORDS),
                                                 REGEX_LINEAR, error)};
    return tokenizer->splitter.regex ? 0 : -ENOTSUP;
}

static bool is_punctuation(u32 point)
{
    const utf8proc_category_t category = utf8proc_category((int)point);

    return point < 0x80 ? ispunct((int)point)
                        : category >= UTF8PROC_CATEGORY_PC && category <= UTF8PROC_CATEGORY_PO;
}

static void split_as_bert(struct cutting *cutting, characters text)
{
    size_t start = 0;

    for (size_t at = 0; at < text.count; at++) {
        const bool is_alone = is_punctuation(text.items[at].point);

        if (!is_alone && !is_white_space(text.items[at].point))
            continue;
        cut_word(cutting, slice(text, start, at));
        cut_word(cutting, slice(text, at, at + is_alone));
        start = at + 1;
    }
    cut_word(cutting, slice(text, start, text.count));
}

/* The bytes that do not print are numbered from U+0100. */
static u32 letter_for_byte(u8 byte)
{
    return byte <= ' '                    ? 0x100 + byte
           : byte >= 0x7f && byte <= 0xa0 ? 0x121 + byte - 0x7f
           : byte == 0xad                 ? 0x143
                                          : byte;
}

static void cut_bytes(void *data, size_t start, size_t end)
{
    const struct byte_words *words = data;
    auto_buf struct buf bytes = {};
    characters word = {};

    for (const struct character *each = &words->text.items[start]; start++ < end; each++) {
        buf_clear(&bytes);
        put_characters(&bytes, (characters){(struct character *)each, 1, 1});
        buf_foreach(u8, byte, &bytes)
            vec_push(words->cutting->arena, &word,
                     ((struct character){letter_for_byte(*byte), each->start, each->end}));
    }
    cut_word(words->cutting, word);
}

static characters with_spaces(struct cutting *cutting, characters text)
{
    const struct splitter *splitter = &cutting->tokenizer->splitter;
    struct character *all = arena_new(cutting->arena, struct character, text.count + 1);

    for (size_t i = 0; i <= text.count; i++) {
        all[i] = text.items[i ? i - 1 : 0];
        if (i == 0 || all[i].point == ' ')
            all[i].point = splitter->space;
    }

    const bool prepends = splitter->prepends && all[1].point != splitter->space &&
                          (!cutting->tokens.count || !splitter->only_first);
    return slice((characters){.items = all}, !prepends, text.count + 1);
}

int split_words(struct cutting *cutting, characters text)
{
    const struct splitter *splitter = &cutting->tokenizer->splitter;
    size_t start = 0;

    if (splitter->type == SPLIT_BERT)
        return split_as_bert(cutting, text), 0;
    if (splitter->type != SPLIT_NOTHING && text.count)
        text = with_spaces(cutting, text);
    if (splitter->type == SPLIT_BYTES)
        return find_matches(cutting, splitter->regex, text, cut_bytes,
                            &(struct byte_words){cutting, text});
    for (size_t at = 0; splitter->splits && at < text.count; at++)
        if (text.items[at].point == splitter->space)
            cut_word(cutting, slice(text, EXCHANGE(start, at), at));
    cut_word(cutting, slice(text, start, text.count));
    return 0;
}
