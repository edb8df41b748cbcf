// SPDX-License-Identifier: Apache-2.0
/*
 * Sharing out the log's room.
 *
 * A chain can lose only its oldest records, so a flood that is let in would push out everyone's. It
 * is kept out instead. Recent records may fill the limit and no more; an owner may hold as much as
 * is still free, and each writer of that owner's a part of what the owner has left. However many
 * flood, each takes a fraction of what the last one left, and some remains for one that does not.
 */
#pragma once

#include "base/cleanup.h"

/* Bytes of recent records. They count at full size until their segment has been packed. */
struct usage {
    double open, closed, settled;
};

double usage_total(const struct usage *usage);
/* The open segment has been closed. */
void usage_close(struct usage *usage);
/* The closed ones have shrunk to this RATIO of their size. */
void usage_settle(struct usage *usage, double ratio);
/* This PART of the time for which records are recent has passed. */
void usage_fade(struct usage *usage, double part);

bool owner_has_room(double free_bytes, const struct usage *owner);
bool writer_has_room(double free_bytes, const struct usage *owner, const struct usage *writer);
