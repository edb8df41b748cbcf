// SPDX-License-Identifier: Apache-2.0
#pragma once

#include "base/cleanup.h"

#define SHA256_BYTES 32
#define SHA256_HEX (2 * SHA256_BYTES)

/* Lower-case hexadecimal, with a NUL. */
int sha256_hex(const void *bytes, size_t size, char ret[static SHA256_HEX + 1]);
/* Of that text. Returns RET; with no memory, the process ends. */
const char *sha256_printf(char ret[static SHA256_HEX + 1], const char *format, ...) PRINTF(2);
/* From where FD stands to its end. PROGRESS is told of each block. */
int sha256_file(int fd, char ret[static SHA256_HEX + 1], void (*progress)(void *data, size_t size),
                void *data);
