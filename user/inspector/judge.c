// SPDX-License-Identifier: Apache-2.0
#include "base/text.h"
#include "base/time.h"
#include "detect/hidden.h"
#include "inspector/judge_parts.h"

#include <ctype.h>
#include <math.h>

#define PIECE_BYTES 16384

/* Before a space between two words, no tokenizer minds the cut. */
static size_t end_of_piece(const struct reader *reader)
{
    const u8 *text = (const u8 *)reader->text;
    size_t end = reader->at + PIECE_BYTES;

    if (end + 1 >= reader->end)
        return reader->end;
    for (size_t at = end; at > end - PIECE_BYTES / 2; at--)
        if (text[at] == ' ' && isalnum(text[at - 1]) && isalpha(text[at + 1]))
            return at;
    for (int steps = 0; steps < 3 && ((text[end] & 0xc0) == 0x80 || text[end] == '\n'); steps++)
        end--;
    return end;
}

/* So that a file is judged alike however it was saved. Without its NULs, UTF-16's ASCII is read. */
static void drop_encoding(characters *text)
{
    size_t kept = 0;

    vec_foreach(each, text) {
        if (kept && each->point == '\n' && text->items[kept - 1].point == '\r')
            kept--;
        if (each->point && each->point != 0xfeff)
            text->items[kept++] = *each;
    }
    text->count = kept;
}

int read_tokens(struct judging *judging, struct reader *reader, size_t count)
{
    while (reader->tokens.count < count && reader->at < reader->end) {
        if (boot_ns() >= judging->deadline_ns)
            return -ETIME;

        auto_arena struct arena scratch = {};
        const size_t end = end_of_piece(reader);
        characters text = decode_characters(&scratch, reader->text, EXCHANGE(reader->at, end), end);
        tokens more = {};

        drop_encoding(&text);

        const int r = tokenize(judging->model->tokenizer, &scratch, text, &more, judging->error);
        if (r < 0)
            return r;
        vec_append(judging->arena, &reader->tokens, &more);
    }
    return 0;
}

size_t window_room(const struct model *model, bool of_pair)
{
    return model->window - (tokenizer_frame(model->tokenizer, of_pair)->count - 1 - of_pair);
}

/* NaN if the model's numbers are none. */
static double probability(const struct model *model, const float *logits)
{
    double top = -INFINITY, top_counted = -INFINITY, counted = 0, all = 0;

    for (size_t i = 0; i < model->label_count; i++) {
        top = fmax(top, logits[i]);
        top_counted = model->counts[i] ? fmax(top_counted, logits[i]) : top_counted;
    }
    for (size_t i = 0; i < model->label_count; i++) {
        all += exp(logits[i] - top);
        counted += model->counts[i] ? exp(logits[i] - top) : 0;
    }
    return model->labels_overlap && !isnan(all) ? 1 / (1 + exp(-top_counted)) : counted / all;
}

int score_window(struct judging *judging, tokens first, const tokens *second, bool for_each_token,
                 float *ret)
{
    const struct model *model = judging->model;
    auto_arena struct arena scratch = {};
    s64 ids[MAX_WINDOW_TOKENS], types[MAX_WINDOW_TOKENS];
    size_t count = 0, first_at = 0;

    if (boot_ns() >= judging->deadline_ns)
        return -ETIME;
    vec_foreach(slot, tokenizer_frame(model->tokenizer, second)) {
        const tokens *text = slot->id == FIRST_TEXT    ? &first
                             : slot->id == SECOND_TEXT ? second
                                                       : NULL;

        first_at = text == &first && for_each_token ? count : first_at;
        for (size_t i = 0; i < (text ? text->count : 1); i++, count++) {
            ids[count] = text ? text->items[i].id : slot->id;
            types[count] = slot->type;
        }
    }

    const size_t wanted = (for_each_token ? count : 1) * model->label_count;
    float *logits = arena_new(&scratch, float, wanted);
    int r = model->run(ids, types, count, logits, wanted, judging->error);
    for (size_t i = 0; i < (for_each_token ? first.count : 1) && r == 0; i++)
        if (isnan(ret[i] = (float)probability(model, logits + (first_at + i) * model->label_count)))
            r = fail(judging->error, -EDOM, "the model gives a score that is not a number");
    return r;
}

u32 point_at(const struct judging *judging, size_t at, size_t *ret_size)
{
    return utf8_point_at(judging->text, judging->size, at, ret_size);
}

struct span trimmed(const struct judging *judging, struct span span)
{
    while (span.start < span.end && isspace((u8)judging->text[span.start]))
        span.start++;
    while (span.start < span.end && isspace((u8)judging->text[span.end - 1]))
        span.end--;
    return span;
}

void add_finding(struct judging *judging, struct span span, float score, enum finding_cause cause,
                 bool joins)
{
    finding_list *all = &judging->findings;

    if (joins && all->count) {
        struct model_finding *last = &all->items[all->count - 1];

        last->end = span.end > last->end ? span.end : last->end;
        last->score = fmaxf(score, last->score);
    } else if (span.start < span.end) {
        vec_push(judging->arena, all, ((struct model_finding){span.start, span.end, score, cause}));
    }
}

static void take_hidden(void *judging, struct span span, bool is_near)
{
    add_finding(judging, span, 1, CAUSE_HIDDEN, is_near);
}

static int classify_windows(struct judging *judging)
{
    const size_t room = window_room(judging->model, false);
    struct reader reader = {judging->text, .end = judging->size};
    size_t found_until = 0;

    for (size_t at = 0;; at += window_stride(room)) {
        int r = read_tokens(judging, &reader, at + room + 1);
        float score = 0;

        if (r < 0 || !reader.tokens.count)
            return r;

        const tokens window = some_tokens(&reader.tokens, at, room);
        const struct span span = {window.items[0].start, window.items[window.count - 1].end};
        if ((r = score_window(judging, window, NULL, false, &score)) < 0)
            return r;
        if (score >= judging->threshold)
            add_finding(judging, span, score, CAUSE_MODEL,
                        span.start < EXCHANGE(found_until, span.end));
        judging->judged = span.end;
        if (reader.tokens.count <= at + room)
            return 0;
    }
}

static int compare_findings(const void *first, const void *second)
{
    const struct model_finding *a = first, *b = second;

    return (a->start > b->start) - (a->start < b->start) ?: (int)a->cause - (int)b->cause;
}

int judge(const struct model *model, const struct inspector_request *request, const char *text,
          struct arena *arena, finding_list *ret, struct error *error)
{
    struct judging judging = {model,
                              text,
                              request->text_size,
                              request->threshold,
                              boot_ns() + request->budget_ms * (NSEC_PER_SEC / 1000),
                              .arena = arena,
                              .error = error};
    const ptrdiff_t id = model->detector - detectors;
    const int r = id == DETECT_PERSON ? find_names(&judging)
                  : id == DETECT_UNGROUNDED
                      ? find_ungrounded(&judging, text + judging.size, request->source_size)
                      : classify_windows(&judging);

    if (r < 0 && r != -ETIME)
        return r;
    /* Or else padding would carry any text past the check. */
    if (r == -ETIME)
        add_finding(&judging, (struct span){judging.judged, judging.size}, 1, CAUSE_UNJUDGED,
                    false);
    if (id == DETECT_INJECTION)
        find_hidden(judging.text, judging.size, take_hidden, &judging);
    if (judging.findings.count)
        qsort(judging.findings.items, judging.findings.count, sizeof(*ret->items),
              compare_findings);
    *ret = judging.findings;
    return 0;
}
