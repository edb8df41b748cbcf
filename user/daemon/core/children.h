// SPDX-License-Identifier: Apache-2.0
/* The daemon's one way to start a process: for whatever could block it, or is not root's to read.
 */
#pragma once

#include "base/buf.h"
#include "base/job.h"
#include "base/json.h"
#include "daemon/core/client.h"

#define MAX_UNOWNED_CHILDREN 256
#define MAX_CHILD_VALUES 500000

struct child;

struct child_result {
    int status;        /* as from wait() */
    int input, output; /* the input is sealed, so it is as it was given */
};

typedef void child_done(void *data, const struct child_result *result);

struct handover {
    const char *name; /* one of the job's `descriptors` */
    int fd;
};

struct child_plan {
    const struct job *job;
    const char *name; /* for the record of its failure; NULL if that needs none */
    const void *input;
    size_t input_size; /* 0 for a string */
    json_t *json;      /* in their place, as a line; it is released */
    struct handover handed[MAX_HANDED];
    struct child **owner; /* if given, this points to it while it runs */
    child_done *done;     /* if given, it is called after OWNER has been cleared */
    void *data;
    /* If given, it is handed a connection to us as "daemon". That is in RET_CLIENT, if that is
     * given, and is closed when the child's end is. */
    const struct client_role *role;
    void *role_data;
    struct client **ret_client;
};

int child_start(const struct child_plan *plan);
/* Appends all that FD, the input or the output of a result, holds. */
int child_read(int fd, size_t limit, struct buf *out);

/* A child may have been taken over by what it read, and a tree takes up to a hundred times the
 * memory of its text. So this is NULL for one of over MAX_CHILD_VALUES, as for one that is wrong.
 */
json_t *child_json(const char *text, size_t size);
/* These accept NULL. */
void child_signal(const struct child *child, int signal);
/* Kills it without waiting, and its `done` is never called. */
void child_cancel(struct child **owner);
/* Likewise, but first it has until that boot time, and it is gone when this returns. */
void child_end(struct child **owner, u64 deadline_ns);
/* Waits for it to be done. This is for the start, before the loop runs. */
void child_await(struct child *child);
