// SPDX-License-Identifier: Apache-2.0
/* The steps that rewrite text before it is cut. */
#include "base/text.h"
#include "tokenizer/parts.h"

#include <utf8proc.h>

#define MAX_STEPS 1000
#define MAX_GROWTH 32 /* NFKC makes up to 18 characters of one */
#define MAX_CONTENT 16

struct rewriting {
    const struct step *step;
    struct arena *arena;
    characters from, to;
    size_t done; /* of FROM */
};

static void add_step(struct tokenizer *tokenizer, bool is_wanted, struct step step)
{
    if (is_wanted)
        vec_push(&tokenizer->arena, &tokenizer->steps, step);
}

static void load_bert(struct tokenizer *tokenizer, const json_t *json)
{
    const bool lowers = json_flag(json, "lowercase");
    const json_t *strips = json_object_get(json, "strip_accents");

    add_step(tokenizer, json_flag(json, "clean_text"), (struct step){.type = STEP_CLEAN});
    add_step(tokenizer, json_flag(json, "handle_chinese_chars"),
             (struct step){.type = STEP_SPACE_CHINESE});
    add_step(tokenizer, json_is_boolean(strips) ? json_is_true(strips) : lowers,
             (struct step){.type = STEP_STRIP_ACCENTS});
    add_step(tokenizer, lowers, (struct step){.type = STEP_LOWERCASE});
}

static int load_replace(struct tokenizer *tokenizer, const json_t *json, struct error *error)
{
    struct arena *arena = &tokenizer->arena;
    const json_t *pattern = json_object_get(json, "pattern");
    const char *regex = json_optional(pattern, "Regex");
    struct step step = {STEP_REPLACE, NULL, characters_of(arena, json_text(pattern, "String")),
                        characters_of(arena, json_text(json, "content"))};

    if (regex &&
        !(step.regex = regex_compile(arena, regex, strlen(regex), REGEX_UNICODE_SETS, error)))
        return -ENOTSUP;
    if ((!regex && !step.pattern.count) || step.content.count > MAX_CONTENT)
        return refuse_part(error, "normalizer", "Replace, with no pattern or a long content");
    add_step(tokenizer, true, step);
    return 0;
}

int load_normalizer(struct tokenizer *tokenizer, const json_t *json, struct error *error)
{
    const json_t *list = json_object_get(json, "normalizers");
    const char *type = json_text(json, "type");
    int r = 0;

    if (!json || json_is_null(json))
        return 0;
    if (tokenizer->steps.count >= MAX_STEPS)
        return fail(error, -E2BIG, "its normalizer is over the limit of %d steps", MAX_STEPS);
    if (streq(type, "Sequence") && json_is_array(list))
        for (size_t i = 0; i < json_array_size(list) && r == 0; i++)
            r = load_normalizer(tokenizer, json_array_get(list, i), error);
    else if (streq(type, "BertNormalizer"))
        load_bert(tokenizer, json);
    else if (streq(type, "Replace"))
        r = load_replace(tokenizer, json, error);
    else if (streq(type, "NFC") || streq(type, "NFKC"))
        add_step(tokenizer, true, (struct step){.type = streq(type, "NFC") ? STEP_NFC : STEP_NFKC});
    else
        r = refuse_part(error, "normalizer", type);
    return r;
}

static void emit(struct rewriting *work, u32 point, struct character origin)
{
    vec_push(work->arena, &work->to, ((struct character){point, origin.start, origin.end}));
}

static void clean(struct rewriting *work, struct character each)
{
    const utf8proc_category_t category = utf8proc_category((int)each.point);
    const bool is_layout = each.point == '\t' || each.point == '\n' || each.point == '\r';

    if (is_layout || (each.point != 0xfffd && category != UTF8PROC_CATEGORY_CC &&
                      category != UTF8PROC_CATEGORY_CF && category != UTF8PROC_CATEGORY_CO))
        emit(work, is_white_space(each.point) ? ' ' : each.point, each);
}

static void space_chinese(struct rewriting *work, struct character each)
{
    /* As the models were trained, with the gap before U+2B920. */
    static const u32 blocks[][2] = {{0x3400, 0x4dbf},   {0x4e00, 0x9fff},   {0xf900, 0xfaff},
                                    {0x20000, 0x2a6df}, {0x2a700, 0x2b81f}, {0x2b920, 0x2ceaf},
                                    {0x2f800, 0x2fa1f}};
    bool is_chinese = false;

    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        is_chinese |= each.point >= blocks[i][0] && each.point <= blocks[i][1];
    if (is_chinese)
        emit(work, ' ', each);
    emit(work, each.point, each);
    if (is_chinese)
        emit(work, ' ', each);
}

static void lowercase(struct rewriting *work, struct character each)
{
    emit(work, utf8proc_tolower((int)each.point), each);
    if (each.point == 0x130) /* the only one that becomes two */
        emit(work, 0x307, each);
}

static void decompose(struct rewriting *work, struct character each)
{
    const bool is_full = work->step->type == STEP_NFKC;
    /* NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): they are flags */
    const utf8proc_option_t options = UTF8PROC_DECOMPOSE | (is_full ? UTF8PROC_COMPAT : 0);
    int parts[MAX_GROWTH];
    const ssize_t count =
        utf8proc_decompose_char((int)each.point, parts, MAX_GROWTH, options, NULL);

    for (ssize_t i = 0; i < count && i < MAX_GROWTH; i++)
        emit(work, parts[i], each);
}

static int class_of(const struct character *each)
{
    return utf8proc_get_property((int)each->point)->combining_class;
}

static int compare_marks(const void *first, const void *second)
{
    const struct character *const *a = first, *const *b = second;

    return class_of(*a) - class_of(*b) ?: (*a > *b) - (*a < *b);
}

/* The marks move, and their places in the text stay in order. */
static void sort_marks(struct arena *arena, characters marks)
{
    const struct character *copy =
        (void *)arena_copy(arena, marks.items, marks.count * sizeof(*copy));
    const struct character **order = arena_new(arena, const struct character *, marks.count);

    for (size_t i = 0; i < marks.count; i++)
        order[i] = &copy[i];
    qsort(order, marks.count, sizeof(*order), compare_marks);
    for (size_t i = 0; i < marks.count; i++)
        marks.items[i].point = order[i]->point;
}

static void order_marks(struct arena *arena, characters text)
{
    for (size_t start = 0, end = 0; start < text.count; start = ++end) {
        while (end < text.count && class_of(&text.items[end]))
            end++;
        if (end - start > 1)
            sort_marks(arena, slice(text, start, end));
    }
}

static bool absorb(struct character *base, const struct character *mark)
{
    /* NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): they are flags */
    const utf8proc_option_t stably = UTF8PROC_COMPOSE | UTF8PROC_STABLE;
    int pair[] = {(int)base->point, (int)mark->point};

    /* utf8proc 2.8 takes U+11A7 for a final consonant. */
    if (mark->point < 0x300 || mark->point == 0x11a7 ||
        utf8proc_normalize_utf32(pair, 2, stably) != 1)
        return false;
    base->point = pair[0];
    base->end = mark->end;
    return true;
}

/* UAX #15: a mark reaches its base unless one between them is of its class or a higher one. */
static void compose(characters *text)
{
    struct character *base = NULL;
    size_t kept = 0;
    int last_class = -1;

    vec_foreach(each, text) {
        const int class = class_of(each);

        if (base && last_class < class && absorb(base, each))
            continue;
        text->items[kept++] = *each;
        base = class ? base : &text->items[kept - 1];
        last_class = class ?: -1;
    }
    text->count = kept;
}

static void copy_until(struct rewriting *work, size_t end)
{
    for (; work->done < end; work->done++)
        emit(work, work->from.items[work->done].point, work->from.items[work->done]);
}

static void replace_match(void *data, size_t start, size_t end)
{
    struct rewriting *work = data;

    copy_until(work, start);
    vec_foreach(each, &work->step->content)
        emit(work, each->point,
             (struct character){0, work->from.items[start].start, work->from.items[end - 1].end});
    work->done = end;
}

/* A tokenizer may have hundreds of these, so one that finds nothing copies nothing. */
static int replace(struct cutting *cutting, struct rewriting *work)
{
    const struct step *step = work->step;
    const int r =
        step->regex ? find_matches(cutting, step->regex, work->from, replace_match, work) : 0;

    for (size_t at = 0; !step->regex && at < work->from.count; at++)
        if (at >= work->done && has_at(work->from, at, step->pattern))
            replace_match(work, at, at + step->pattern.count);
    if (work->done)
        copy_until(work, work->from.count);
    else
        work->to = work->from;
    return r;
}

static int take_step(struct cutting *cutting, struct rewriting *work)
{
    static void (*const rewriters[])(struct rewriting *, struct character) = {
        [STEP_CLEAN] = clean,         [STEP_SPACE_CHINESE] = space_chinese,
        [STEP_LOWERCASE] = lowercase, [STEP_STRIP_ACCENTS] = decompose,
        [STEP_NFC] = decompose,       [STEP_NFKC] = decompose};
    const int type = work->step->type;

    if (type == STEP_REPLACE)
        return replace(cutting, work);
    vec_foreach(each, &work->from)
        rewriters[type](work, *each);
    if (rewriters[type] == decompose)
        order_marks(work->arena, work->to);
    if (type == STEP_STRIP_ACCENTS)
        vec_keep(each, &work->to, utf8proc_category((int)each->point) != UTF8PROC_CATEGORY_MN);
    else if (type == STEP_NFC || type == STEP_NFKC)
        compose(&work->to);
    return 0;
}

int normalize(struct cutting *cutting, characters *text)
{
    const size_t limit = MAX_GROWTH * text->count;

    vec_foreach(step, &cutting->tokenizer->steps) {
        struct rewriting work = {step, cutting->arena, .from = *text};
        const int r = take_step(cutting, &work);

        if (r < 0)
            return r;
        if (work.to.count > limit)
            return fail(cutting->error, -E2BIG, "its normalizer makes a text over %d times as long",
                        MAX_GROWTH);
        *text = work.to;
    }
    return 0;
}
