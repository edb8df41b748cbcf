// SPDX-License-Identifier: Apache-2.0
#include "llm/events.h"

#include "base/text.h"

#include <stdarg.h>

static u64 number_in(const json_t *object, const char *key)
{
    const double number = json_number_value(json_object_get(object, key));

    return number > 0 && number < 1e15 ? (u64)number : 0;
}

static const char *PRINTF(2) name_track(char room[static TRACK_ROOM], const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(room, TRACK_ROOM, format, arguments);
    va_end(arguments);
    return room;
}

static void offer_delta(const struct event_reader *reader, struct delta delta, const char *track)
{
    (void)snprintf(delta.track, sizeof(delta.track), "%s", track);
    if (json_is_string(delta.text))
        reader->take_delta(reader->data, &delta);
}

static void read_function(const struct event_reader *reader, const char *track,
                          const json_t *function, bool is_streamed)
{
    const json_t *arguments =
        json_object_get(function, "arguments") ?: json_object_get(function, "input");

    if (*json_text(function, "name"))
        reader->take_tool_call(reader->data, track, json_text(function, "name"),
                               is_streamed ? NULL : arguments);
    if (is_streamed)
        offer_delta(reader, (struct delta){.text = arguments, .is_json = true}, track);
}

static void read_choice(const struct event_reader *reader, const json_t *choice)
{
    static const char *const keys[] = {"content", "refusal", "reasoning", "reasoning_content"};
    const json_t *delta = json_object_get(choice, "delta"),
                 *said = delta ?: json_object_get(choice, "message");
    const u64 index = number_in(choice, "index");
    char track[TRACK_ROOM];

    offer_delta(reader, (struct delta){.text = json_object_get(choice, "text")},
                name_track(track, "%llu.text", index));
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        offer_delta(reader,
                    (struct delta){.text = json_object_get(said, keys[i]), .is_thought = i > 1},
                    name_track(track, "%llu.%s", index, keys[i]));
    json_foreach_index(i, call, json_object_get(said, "tool_calls"))
        read_function(reader,
                      name_track(track, "%llu.%llu", index, delta ? number_in(call, "index") : i),
                      json_object_get(call, "function") ?: json_object_get(call, "custom"), delta);
    read_function(reader, name_track(track, "%llu.function", index),
                  json_object_get(said, "function_call"), delta);
    if (*json_text(choice, "finish_reason"))
        reader->end_tracks(reader->data, name_track(track, "%llu.", index));
}

static bool read_chat(json_t *event, const struct event_reader *reader)
{
    json_foreach_item(choice, json_object_get(event, "choices"))
        read_choice(reader, choice);
    return false;
}

static void read_item(const struct event_reader *reader, u64 index, const json_t *item)
{
    char track[TRACK_ROOM];

    if (ends_with(json_text(item, "type"), "_call"))
        reader->take_tool_call(
            reader->data, name_track(track, "%llu.", index),
            json_optional(item, "name") ?: json_text(item, "type"),
            json_object_get(item, "arguments") ?: json_object_get(item, "action") ?: json_null());
}

static bool read_responses(json_t *event, const struct event_reader *reader)
{
    static const char *const last[] = {"response.completed", "response.failed",
                                       "response.incomplete", "error", NULL};
    const char *type = json_text(event, "type");
    const u64 index = number_in(event, "output_index");
    char track[TRACK_ROOM];

    json_foreach_index(position, item, json_object_get(event, "output")) {

        read_item(reader, position, item);
        json_foreach_index(j, part, json_object_get(item, "content"))
            offer_delta(reader,
                        (struct delta){.text = json_object_get(part, "text"),
                                       .is_thought = json_says(item, "type", "reasoning")},
                        name_track(track, "%zu.%zu", position, j));
    }
    if (streq(type, "response.output_item.done"))
        read_item(reader, index, json_object_get(event, "item"));
    if (ends_with(type, ".delta") && !ends_with(type, "audio.delta"))
        offer_delta(reader,
                    (struct delta){.text = json_object_get(event, "delta"),
                                   .is_json = strstr(type, "arguments"),
                                   .is_thought = !strstr(type, "output_text")},
                    name_track(track, "%llu.%llu.%llu.%s", index, number_in(event, "content_index"),
                               number_in(event, "summary_index"), type));
    if (ends_with(type, ".done"))
        reader->end_tracks(reader->data, name_track(track, "%llu.", index));
    return find_word(type, last) >= 0;
}

/* BLOCK is a whole one, its start, or a delta. */
static void read_block(const struct event_reader *reader, u64 index, const json_t *block,
                       bool is_whole)
{
    char track[TRACK_ROOM];

    (void)name_track(track, "%llu.", index);
    if (ends_with(json_text(block, "type"), "tool_use"))
        reader->take_tool_call(reader->data, track, json_text(block, "name"),
                               is_whole ? json_object_get(block, "input") : NULL);
    offer_delta(reader, (struct delta){.text = json_object_get(block, "text")}, track);
    offer_delta(reader,
                (struct delta){.text = json_object_get(block, "partial_json"), .is_json = true},
                track);
    offer_delta(reader,
                (struct delta){.text = json_object_get(block, "thinking"),
                               .is_signed = true,
                               .is_thought = true},
                track);
}

static bool read_anthropic(json_t *event, const struct event_reader *reader)
{
    const char *type = json_text(event, "type");
    const u64 index = number_in(event, "index");
    char track[TRACK_ROOM];

    json_foreach_index(i, block, json_object_get(event, "content"))
        read_block(reader, i, block, true);
    if (after_prefix(type, "content_block_"))
        read_block(reader, index,
                   json_object_get(event, "delta") ?: json_object_get(event, "content_block"),
                   false);
    if (streq(type, "content_block_stop"))
        reader->end_tracks(reader->data, name_track(track, "%llu.", index));
    return streq(type, "message_stop");
}

static void read_candidate(const struct event_reader *reader, const json_t *candidate)
{
    const u64 index = number_in(candidate, "index");
    char track[TRACK_ROOM];

    json_foreach_item(part, json_at(candidate, "content.parts")) {
        const json_t *call = json_object_get(part, "functionCall");
        const bool is_thought = json_flag(part, "thought");

        if (call)
            reader->take_tool_call(reader->data, "", json_text(call, "name"),
                                   json_object_get(call, "args") ?: json_null());
        offer_delta(reader,
                    (struct delta){.text = json_object_get(part, "text"), .is_thought = is_thought},
                    name_track(track, "%llu.%d", index, is_thought));
    }
    if (*json_text(candidate, "finishReason"))
        reader->end_tracks(reader->data, name_track(track, "%llu.", index));
}

static bool read_gemini(json_t *event, const struct event_reader *reader)
{
    json_foreach_item(candidate,
                      json_object_get(json_object_get(event, "response") ?: event, "candidates"))
        read_candidate(reader, candidate);
    return false;
}

/* Cached input counts like any other. Each count that a stream gives includes the earlier ones. */
static void read_usage(const json_t *event, struct usage *usage)
{
    const json_t *holder = json_object_get(event, "message") ?: json_object_get(event, "response") ?: event;
    const json_t *counts =
        json_object_get(holder, "usage") ?: json_object_get(holder, "usageMetadata");
    const u64 input = number_in(counts, "prompt_tokens") ?: number_in(counts, "promptTokenCount")
                          ?: number_in(counts, "input_tokens") + number_in(counts, "cache_read_input_tokens") +
                                 number_in(counts, "cache_creation_input_tokens");
    const u64 output = number_in(counts, "completion_tokens") ?: number_in(counts, "output_tokens")
                           ?: number_in(counts, "candidatesTokenCount") + number_in(counts, "thoughtsTokenCount");

    usage->input = input > usage->input ? input : usage->input;
    usage->output = output > usage->output ? output : usage->output;
    usage->is_final |= (input || output) && !json_says(event, "type", "message_start");
}

bool read_event(enum dialect dialect, json_t *event, const struct event_reader *reader,
                struct usage *usage)
{
    static bool (*const readers[])(json_t *, const struct event_reader *) = {
        [DIALECT_CHAT] = read_chat,
        [DIALECT_RESPONSES] = read_responses,
        [DIALECT_ANTHROPIC] = read_anthropic,
        [DIALECT_GEMINI] = read_gemini};

    /* Unless it is asked for server-sent events, Gemini streams an array. */
    for (size_t i = 0; i < json_array_size(event); i++)
        (void)read_event(dialect, json_array_get(event, i), reader, usage);
    read_usage(event, usage);
    return readers[dialect](event, reader);
}

void put_asked_command(struct buf *out, const json_t *arguments)
{
    json_auto_t *parsed = json_loads(json_string_value(arguments) ?: "", 0, NULL);
    const json_t *object = parsed ?: arguments,
                 *command = json_object_get(object, "command") ?: json_object_get(object, "cmd");

    buf_puts(out, json_string_value(command) ?: "");
    json_foreach_index(i, word, command) {
        buf_puts(out, i ? " " : "");
        put_shell_word(out, json_string_value(word) ?: "", json_string_length(word));
    }
}
