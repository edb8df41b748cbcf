// SPDX-License-Identifier: Apache-2.0
#include "gateway/answers.h"

#include "base/text.h"

#define MAX_OPEN_TRACKS 1024
#define MAX_LISTED_CALLS 256
#define MAX_COMMAND_BYTES 4096

struct track {
    TAILQ_ENTRY(track) link;
    struct delta first;
    struct buf text;
    struct filter filter;
    bool is_whole; /* it is filtered only once it has ended */
    bool has_ended, is_filtered, has_changed;
};

/* The part of a track that one string of an event has. */
struct cut {
    struct track *track;
    const json_t *value;
    struct span span;
};

struct held_event {
    TAILQ_ENTRY(held_event) link;
    struct model_answer *answer;
    struct buf bytes, cuts;
    struct span data;
    json_t *root;
    size_t next_cut;
};

void answer_open(struct model_answer *answer)
{
    TAILQ_INIT(&answer->events);
    TAILQ_INIT(&answer->tracks);
    TAILQ_INIT(&answer->ended_tracks);
}

static void event_free(struct held_event *event)
{
    event->answer->kept_bytes -= event->bytes.size;
    TAILQ_REMOVE(&event->answer->events, event, link);
    buf_done(&event->bytes);
    buf_done(&event->cuts);
    json_decref(event->root);
    free(event);
}

static struct track *track_for(struct model_answer *answer, const struct delta *delta)
{
    list_foreach(track, &answer->tracks)
        if (streq(track->first.track, delta->track) && track->first.is_json == delta->is_json &&
            track->first.is_signed == delta->is_signed)
            return track;
    if (answer->open_tracks == MAX_OPEN_TRACKS)
        return NULL;

    struct track *track = new_zeroed(struct track);
    track->first = *delta;
    track->is_whole = delta->is_json || answer->screening->holds_answer;
    track->filter.screening = answer->screening;
    track->filter.piece =
        (struct piece){"", .name = delta->is_json || delta->is_thought ? "" : STATEMENT,
                       .places = IN_ANSWERS, .is_signed = delta->is_signed};
    TAILQ_INSERT_TAIL(&answer->tracks, track, link);
    answer->open_tracks++;
    return track;
}

static void take_delta(void *data, const struct delta *delta)
{
    struct held_event *event = data;
    struct model_answer *answer = event->answer;
    const size_t size = json_string_length(delta->text);
    struct track *track =
        answer->is_edited || answer->keeps_text || delta->is_json ? track_for(answer, delta) : NULL;

    answer->text_bytes += size;
    if (answer->is_edited && (!track || answer->text_bytes > MAX_MODEL_BYTES))
        answer->problem = "it is over the limit of 32 MiB of text, or of 1,024 texts at once";
    if (!track || answer->text_bytes > MAX_MODEL_BYTES)
        return;
    buf_put(&event->cuts,
            &(struct cut){track, delta->text, {track->text.size, track->text.size + size}},
            sizeof(struct cut));
    buf_put(&track->text, json_string_value(delta->text), size);
    if (event->cuts.failed || track->text.failed)
        out_of_memory();
    track->filter.piece.text = buf_text(&track->text);
    track->filter.piece.size = track->text.size;
    if (answer->is_edited && !track->is_whole)
        filter_feed(&track->filter, false);
}

static void end_tracks_of(struct model_answer *answer, const char *prefix)
{
    list_foreach(track, &answer->tracks) {
        if (!after_prefix(track->first.track, prefix))
            continue;
        track->has_ended = true;
        if (answer->is_edited && !track->is_whole)
            filter_feed(&track->filter, true);
        TAILQ_REMOVE(&answer->tracks, track, link);
        TAILQ_INSERT_TAIL(&answer->ended_tracks, track, link);
        answer->open_tracks--;
        answer->whole_calls += track->first.is_json && answer->whole_calls < answer->calls.count;
    }
}

static void end_tracks(void *data, const char *prefix)
{
    end_tracks_of(((struct held_event *)data)->answer, prefix);
}

static const char *command_in(struct model_answer *answer, const json_t *arguments)
{
    auto_buf struct buf command = {}, redacted = {};

    put_asked_command(&command, arguments);
    put_redacted(&redacted, answer->screening, buf_text(&command), command.size);
    if (redacted.size > MAX_COMMAND_BYTES) {
        redacted.size = MAX_COMMAND_BYTES;
        buf_printf(&redacted, "... (%zu bytes in all)", command.size);
    }
    return arena_text(&answer->screening->arena, &redacted);
}

static void take_tool_call(void *data, const char *track, const char *name, const json_t *arguments)
{
    struct model_answer *answer = ((struct held_event *)data)->answer;
    struct arena *arena = &answer->screening->arena;

    /* Some servers repeat its name in every chunk. */
    vec_foreach(call, &answer->calls)
        if (!arguments && streq(call->track, track))
            return;
    if (answer->calls.count <= MAX_LISTED_CALLS)
        vec_push(arena, &answer->calls,
                 (struct asked_call){arena_printf(arena, "%s", track),
                                     answer->calls.count < MAX_LISTED_CALLS
                                         ? arena_printf(arena, "%.256s", name)
                                         : "(and more)",
                                     arguments ? command_in(answer, arguments) : NULL});
}

bool answer_take(struct model_answer *answer, const struct event_text *text)
{
    const char *data = text->bytes + text->data.start;
    const size_t size = text->data.end - text->data.start;
    const bool is_done = size == strlen("[DONE]") && memcmp(data, "[DONE]", size) == 0;
    struct held_event *event = new_zeroed(struct held_event);

    *event = (struct held_event){
        .answer = answer, .data = text->data, .root = size ? load_texts(data, size, NULL) : NULL};
    TAILQ_INSERT_TAIL(&answer->events, event, link);

    const bool is_last =
        is_done || (event->root && read_event(answer->dialect, event->root,
                                              &(struct event_reader){event, take_tool_call,
                                                                     take_delta, end_tracks},
                                              &answer->usage));
    if (is_last)
        end_tracks_of(answer, "");
    if (!answer->is_edited) {
        event_free(event);
        return is_last;
    }
    buf_put(&event->bytes, text->bytes, text->size);
    if (event->bytes.failed)
        out_of_memory();
    if (size && !event->root && !is_done)
        answer->problem = "it is not JSON that can be read in only one way";
    if ((answer->kept_bytes += text->size) > MAX_MODEL_BYTES)
        answer->problem = "more of it would have to be held than the limit of 32 MiB";
    return is_last;
}

void answer_pass(struct model_answer *answer, const char *bytes, size_t size)
{
    if (answer->is_framed)
        queue_put(&answer->ready, &size, sizeof(size));
    queue_put(&answer->ready, bytes, size);
}

void answer_end(struct model_answer *answer)
{
    answer->has_ended = true;
    end_tracks_of(answer, "");
}

/* Or NULL. They mostly come in the order of the text. */
static const struct cut *cut_of(struct held_event *event, const json_t *value)
{
    const struct cut *cuts = (const void *)event->cuts.data;
    const size_t count = event->cuts.size / sizeof(*cuts);

    for (size_t i = 0; i < count; i++)
        if (cuts[(event->next_cut + i) % count].value == value)
            return &cuts[event->next_cut = (event->next_cut + i) % count];
    return NULL;
}

static bool survey_in_event(void *data, const struct piece *piece, struct buf *out)
{
    struct held_event *event = data;

    return !cut_of(event, piece->value) && survey_piece(event->answer->screening, piece, out);
}

static bool filter_in_event(void *data, const struct piece *piece, struct buf *out)
{
    struct held_event *event = data;
    const struct cut *cut = cut_of(event, piece->value);

    if (!cut)
        return filter_piece(event->answer->screening, piece, out);

    struct track *track = cut->track;
    if (!track->is_whole)
        return filter_put(&track->filter, cut->span.start, cut->span.end, out);
    if (!piece->size)
        return false;
    if (!EXCHANGE(track->is_filtered, true))
        track->has_changed = filter_piece(event->answer->screening, &track->filter.piece, out);
    return track->has_changed;
}

static bool edit_event(struct held_event *event, edit_piece *edit, struct buf *out)
{
    const struct piece whole = {event->bytes.data + event->data.start,
                                event->data.end - event->data.start, .name = "",
                                .places = IN_ANSWERS};

    return event->root && edit_texts(&whole, event->root, edit, event, out);
}

static bool is_settled(const struct held_event *event)
{
    buf_foreach(const struct cut, cut, &event->cuts)
        if (cut->track->is_whole ? !cut->track->has_ended && cut->span.end
                                 : cut->track->filter.settled < cut->span.end)
            return false;
    return true;
}

static void release_event(struct held_event *event)
{
    auto_buf struct buf out = {};

    buf_put(&out, event->bytes.data, event->data.start);
    if (edit_event(event, filter_in_event, &out)) {
        buf_put(&out, event->bytes.data + event->data.end, event->bytes.size - event->data.end);
        answer_pass(event->answer, out.data, out.size);
    } else {
        answer_pass(event->answer, event->bytes.data, event->bytes.size);
    }
    if (out.failed)
        out_of_memory();
    event_free(event);
}

static void survey(struct model_answer *answer)
{
    auto_buf struct buf unused = {};

    list_foreach(track, &answer->ended_tracks)
        (void)survey_piece(answer->screening, &track->filter.piece, &unused);
    list_foreach(event, &answer->events)
        (void)edit_event(event, survey_in_event, &unused);
}

bool answer_release(struct model_answer *answer)
{
    struct screening *screening = answer->screening;

    if (answer->is_edited && screening->holds_answer) {
        if (!answer->has_ended)
            return false;
        if (!EXCHANGE(answer->was_surveyed, true) && (screening->judged_places & IN_ANSWERS))
            survey(answer);
        if (screening_waits(screening, false))
            return false;
    }
    list_foreach(event, &answer->events) {
        if (!is_settled(event))
            break;
        release_event(event);
    }
    return true;
}

json_t *describe_tool_calls(struct model_answer *answer)
{
    json_t *calls = answer->calls.count ? json_array() : NULL;

    vec_foreach(call, &answer->calls) {
        list_foreach(track, &answer->ended_tracks) {
            json_auto_t *arguments =
                !call->command && track->first.is_json && streq(track->first.track, call->track)
                    ? json_string(buf_text(&track->text))
                    : NULL;

            call->command = arguments ? command_in(answer, arguments) : call->command;
        }
        append_item(calls, json_pack("{so so*}", "name", json_lossless(call->name), "command",
                                     call->command && *call->command ? json_lossless(call->command)
                                                                     : NULL));
    }
    return calls;
}

void put_answer_text(struct buf *out, struct model_answer *answer)
{
    list_foreach(track, &answer->ended_tracks) {
        if (!track->text.size || track->first.is_thought || track->first.is_json)
            continue;
        buf_puts(out, out->size ? "\n" : "");
        put_redacted(out, answer->screening, track->text.data, track->text.size);
    }
}

void answer_done(struct model_answer *answer)
{
    list_foreach(event, &answer->events)
        event_free(event);
    TAILQ_CONCAT(&answer->ended_tracks, &answer->tracks, link);
    list_foreach(track, &answer->ended_tracks) {
        filter_done(&track->filter);
        buf_done(&track->text);
        free(track);
    }
    queue_done(&answer->ready);
}
