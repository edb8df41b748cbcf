// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* Judging a call on one file. */
#pragma once

#include "core/decide.h"
#include "core/special.h"

#define QUESTION(question) (1U << (question))

/* Besides the CALL_ flags: */
#define FILE_IF_ABSENT (1U << 8) /* see EVENT_IF_ABSENT */
#define FILE_FOUND (1U << 9)
#define FILE_TEMPORARY (1U << 10) /* O_TMPFILE, whose made-up name differs on each restart */
#define FILE_NEW_DEVICE (1U << 11)
#define FILE_NAME_ONLY (1U << 12)     /* the call is about the name, and never opens the file */
#define FILE_READ_AS_FOUND (1U << 13) /* an open for reading that did not make the file */
#define FILE_MOUNT_POINT (1U << 14)   /* see mount_point.h */

/* Returns 0 or the negative errno for the hook; or with own_flag(), what claim_if_spared() takes.
 */
int judge_file(const struct file_facts *file, u32 agent, u32 questions, u32 flags);

/* The questions that opening, or being handed, this file raises. */
static __always_inline u32 open_questions(const struct file *file, u32 mode)
{
    const u32 flags = file->f_flags, access = flags & O_ACCMODE;
    u32 questions = 0;

    /* Access mode 3 gives a descriptor for ioctls alone, and counts as both. */
    if (access != O_RDONLY || (flags & O_TRUNC))
        questions |= QUESTION(OP_WRITE);
    if (access != O_WRONLY)
        questions |= QUESTION(mode == S_IFDIR ? ASK_LIST : OP_READ);
    return questions;
}

/* A stacked file system opening a file of a layer, for a call that has been judged by its name
 * above. Up to 6.4 overlayfs keeps its own path for that; later, and for copy-up, a private mount.
 */
int is_layer_open(const struct file_facts *named, u64 inode);

static __always_inline u32 rule_as(struct work *work, u32 question, u32 op)
{
    return rule_on(work, question) | RULING_OP(op);
}
