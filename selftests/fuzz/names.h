// SPDX-License-Identifier: Apache-2.0
/* For the targets that parse DNS and TLS. */
#pragma once

#include "fuzz.h"
#include "messages.h"

static inline void seed(struct message message)
{
    seed_bytes(message.bytes, message.size);
}

static inline bool is_name(const struct host_name *name, const char *text, size_t size)
{
    size -= size && text[size - 1] == '.';
    for (size_t i = 0; i < size && size == name->size; i++)
        if (host_byte(name, i) != lower_case(text[i]))
            return false;
    return size == name->size;
}
