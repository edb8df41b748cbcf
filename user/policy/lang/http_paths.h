// SPDX-License-Identifier: Apache-2.0
/* The path of a URL, in every way that a server might read it. */
#pragma once

#include "base/buf.h"

#define MAX_READINGS 31

struct readings {
    struct buf texts; /* each ends with a NUL */
    u32 count;
};

static inline void readings_done(struct readings *readings)
{
    buf_done(&readings->texts);
}

/* Fails with -E2BIG if there are more than MAX_READINGS. */
int read_path(const char *path, size_t size, struct readings *ret);
/* PATTERN covers what lies beneath it. Like a reading, it has escapes only for "/" and NUL. */
bool url_path_fits(const char *pattern, const char *reading, bool any_case);
/* Undoes the %XX escapes of all bytes but NUL and those in KEPT. */
void put_decoded(struct buf *out, const char *text, size_t size, const char *kept);
