// SPDX-License-Identifier: Apache-2.0
/* The records that sign the chain. docs/log.md describes them. */
#pragma once

#include "audit/keys.h"
#include "audit/segments.h"

#define CHECKPOINT_VERSION 1

struct checkpoint {
    struct link link;
    char time[TIME_TEXT_SIZE + 1];
    struct public_key key, next;
    u64 removed_to; /* the last record that retention removed with it, or 0 */
};

/* Quick. It goes by either end of the line, so that no one change can hide a checkpoint. */
bool looks_like_checkpoint(const struct line *line);
/* Fails with -EPROTO for a later format, and -EBADMSG unless the key that it names signed it. */
int read_checkpoint(const struct line *line, struct checkpoint *ret);
/* Completes, but for its closing brace, the record that begins at START in OUT. */
void sign_checkpoint(struct buf *out, size_t start, const struct signer *signer);

/* The newest in a folder's last two segments. OUT stays empty if they have none. */
int find_last_checkpoint(const char *folder, struct buf *out, struct error *error);
