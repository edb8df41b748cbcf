// SPDX-License-Identifier: Apache-2.0
/* Finding credentials in text by their shape, or by the name that they are given. */
#pragma once

#include "base/buf.h"

#define MASK "[masked]"

struct span {
    size_t start, end;
};

enum secret_form {
    SECRET_OF_OPTION, /* of a known program */
    SECRET_TOKEN,
    SECRET_KEY,
    SECRET_IN_URL,
    SECRET_NAMED,
};

/* In a command line, NUL ends each word. The other members start as zeros. */
struct secret_search {
    const char *bytes;
    size_t size;
    size_t next;
    /* The programs whose options these are: of the command line, and of a script within a word. */
    const struct password_option *of_line, *of_script;
    char quote; /* that is open in that script's command */
    /* Of the last that was found: how, and the word that led to it. */
    enum secret_form form;
    struct span word;
};

bool next_secret(struct secret_search *search, struct span *ret);
/* Of the one that a well-known issuer gives its tokens, or 0. */
size_t token_prefix_size(const char *text, size_t size);
/* As "password" and "API_KEY" do. */
bool names_a_secret(const char *name, size_t size);
/* Appends the text with MASK for each. Returns whether there was any. */
bool put_masked(struct buf *out, const char *text, size_t size);
