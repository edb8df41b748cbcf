// SPDX-License-Identifier: Apache-2.0
/*
 * Taking secrets out of what a server sends, without changing its length.
 *
 * A secret may be cut between two pieces. Keeping back whatever could begin one would stall
 * streams, and would let an agent that has its guesses echoed find the secret a character at a
 * time. So an end is kept back only once it matches too far to be chance.
 */
#pragma once

#include "gateway/message.h"

struct scrub {
    struct buf carried; /* the end of the last piece, if that begins a secret */
    size_t sent;        /* of that */
};

/* From now on, both as it is and within any base64, which is how Basic has it. */
void scrub_add(const char *secret, const char *placeholder);
void scrub_whole(char *bytes, size_t size);
/* PIECE becomes what may be sent now. */
void scrub_piece(struct scrub *scrub, struct queue *piece, bool is_last);
void scrub_done(struct scrub *scrub);
