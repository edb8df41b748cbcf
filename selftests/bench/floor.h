// SPDX-License-Identifier: Apache-2.0
/* The least that any guard on agbpf's hooks costs: a program on each that lets the call pass. */
#pragma once

#include "base/buf.h"

/* Puts the descriptors of their links in LINKS. The packet programs go on CGROUP. */
void attach_empty_programs(const char *cgroup, struct buf *links);
/* In place of two of those, the programs of note.bpf.c. */
void attach_noting_programs(struct buf *links);
/* The ring and the scratch space, whose sizes are limits that the manual states. */
void make_stated_maps(struct buf *links);
void detach_empty_programs(struct buf *links);
