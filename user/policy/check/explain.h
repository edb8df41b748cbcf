// SPDX-License-Identifier: Apache-2.0
/* The verdict on a would-be operation, resolved against the files as the kernel would see them. */
#pragma once

#include "policy/compile/evaluate.h"
#include "policy/resolve/environment.h"

struct inquiry {
    struct context *context;
    const struct compiled *compiled;
    const struct environment *environment;
    struct caller caller;
    const char *directory; /* what relative paths start from */
    bool may_create;       /* to write a file that is not there is to make it; not so in a test */
};

struct finding {
    u32 ruling;
    const char *target; /* as a record would have it */
    /* For a request: */
    bool is_of_connection; /* that it needs, and not of the request itself */
    bool default_allows;
};

/* TARGET is one word, or for exec an argv. Returns NULL, or what is wrong with TARGET. */
const char *explain(const struct inquiry *inquiry, enum op op, const strings *target,
                    struct finding *ret);

/* The digest of a file as the agent would name it, or NULL. */
const u8 *digest_file(struct arena *arena, const char *root, const char *path);

/* A rule's name, "default" or "floor:NAME"; and its message or NULL. */
const char *ruling_name(const struct compiled *compiled, u32 ruling);
const char *ruling_message(const struct compiled *compiled, u32 ruling);
