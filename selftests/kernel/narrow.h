// SPDX-License-Identifier: Apache-2.0
/* What narrow.c reads from its input, to this address. The Makefile names the address too. */
#pragma once

#define NARROW_ADDRESS 0x100000

struct narrow_request {
    unsigned number;
    unsigned arguments[5];
    char bytes[2048]; /* for the arguments to point at */
};
