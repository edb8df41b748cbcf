// SPDX-License-Identifier: Apache-2.0
/*
 * A model's answer, on its way to the caller. No event is made up or left out: one is only delayed
 * until its text has been searched, and a replacement goes into the event where its span starts.
 */
#pragma once

#include "base/list.h"
#include "gateway/filter.h"
#include "gateway/message.h"
#include "llm/event_stream.h"
#include "llm/events.h"

struct asked_call {
    const char *track, *name, *command;
};

struct model_answer {
    struct screening *screening;
    enum dialect dialect;
    bool is_edited; /* otherwise it is only read, and its bytes go another way */
    bool is_framed; /* in `ready`, each event follows its size */
    bool keeps_text;

    TAILQ_HEAD(, held_event) events;
    TAILQ_HEAD(, track) tracks, ended_tracks;
    size_t open_tracks, kept_bytes, text_bytes;
    struct queue ready;
    VEC(struct asked_call) calls;
    size_t whole_calls; /* of those, how many have had the last piece of their arguments */
    struct usage usage;
    bool has_ended, was_surveyed;
    const char *problem; /* why it cannot be passed on */
};

/* Once the first five members are set. */
void answer_open(struct model_answer *answer);
void answer_done(struct model_answer *answer);
/* Returns whether it is the last of its answer. */
bool answer_take(struct model_answer *answer, const struct event_text *event);
/* Adds to `ready` as it is. */
void answer_pass(struct model_answer *answer, const char *bytes, size_t size);
void answer_end(struct model_answer *answer);
/* Moves to `ready` the events that are. Returns false while all of it must be held. */
bool answer_release(struct model_answer *answer);
/* For its record. These leave out a text that has not ended. */
json_t *describe_tool_calls(struct model_answer *answer);
void put_answer_text(struct buf *out, struct model_answer *answer);
