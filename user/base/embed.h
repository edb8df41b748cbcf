// SPDX-License-Identifier: Apache-2.0
#pragma once

/* The file's bytes, and then a NUL at SYMBOL_end. The Makefile must name it as a prerequisite. */
#define EMBED(symbol, path)                                                                \
    __asm__(".pushsection .rodata\n.balign 8\n" #symbol ": .incbin \"" path "\"\n" #symbol \
            "_end: .byte 0\n.popsection");                                                 \
    __attribute__((visibility("hidden"))) extern const char symbol[], symbol##_end[]
