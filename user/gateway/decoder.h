// SPDX-License-Identifier: Apache-2.0
/* Undoing gzip and zstd, a bounded piece at a time. */
#pragma once

#include "gateway/message.h"

struct decoder {
    enum {
        DECODES_NOTHING,
        DECODES_GZIP,
        DECODES_ZSTD
    } kind;
    void *state;
    bool has_begun, may_hold_more, is_at_end;
};

/* Returns whether there is an encoding, or -ENOTSUP. */
int decoder_open(struct decoder *decoder, const struct fields *fields);
void decoder_done(struct decoder *decoder);
/* Until FROM has no more to give, or TO has at least MOST bytes. */
int decode(struct decoder *decoder, struct queue *from, struct queue *to, size_t most);
/* Leaves a request offering no other encoding than those. */
void offer_only_decodable(struct fields *fields);
