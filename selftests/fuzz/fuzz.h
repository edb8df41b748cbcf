// SPDX-License-Identifier: Apache-2.0
/* A target checks what it parsed against an independent parser, where there is one. */
#pragma once

#include "base/buf.h"

#include <sys/stat.h>

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);
int LLVMFuzzerInitialize(int *argc, char ***argv);

#define REQUIRE(condition) \
    ((condition) ? (void)0 : ((void)fprintf(stderr, "not true: %s\n", #condition), abort()))

/* Adds an input to the folder that $CORPUS names. */
static inline void seed_bytes(const void *bytes, size_t size)
{
    static int count;
    auto_buf struct buf path = {};

    buf_printf(&path, "%s/seed-%d", getenv("CORPUS") ?: "/nonexistent", count++);

    auto_fclose FILE *file = fopen(buf_text(&path), "we");
    if (file)
        (void)fwrite(bytes, 1, size, file);
}

/* For a target whose input starts with a letter that says what it is. */
static inline void seed_as(char kind, const char *text)
{
    auto_buf struct buf input = {};

    buf_printf(&input, "%c%s", kind, text);
    seed_bytes(input.data, input.size);
}

/* A folder beside the corpus, which the variable NAME then names too. */
static inline const char *make_scratch(const char *name)
{
    auto_buf struct buf path = {};

    buf_printf(&path, "%s-scratch", getenv("CORPUS") ?: "build/corpus");
    REQUIRE(mkdir(buf_text(&path), 0700) == 0 || errno == EEXIST);
    REQUIRE(setenv(name, buf_text(&path), true) == 0);
    return getenv(name);
}
