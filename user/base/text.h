// SPDX-License-Identifier: Apache-2.0
/*
 * Text that an agent chose stays data wherever it is written.
 *
 * A byte that is not valid UTF-8 becomes the four characters \xNN, and a backslash that comes
 * before an x becomes \x5c, so the bytes can always be recovered. Control characters and marks
 * that reorder or hide text become \uNNNN in JSON, and \xNN for each byte in a terminal.
 */
#pragma once

#include "base/arena.h"

#define VARIABLE_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789"
#define TOKEN_CHARACTERS VARIABLE_CHARACTERS "!#$%&'*+-.^`|~" /* of HTTP's methods and fields */

/* With its quotes. */
void put_json_bytes(struct buf *out, const char *bytes, size_t size);

static inline void put_json(struct buf *out, const char *text)
{
    put_json_bytes(out, text, strlen(text));
}

/* Valid UTF-8 from any bytes: what a JSON parser makes of put_json(). */
void put_lossless(struct buf *out, const char *text);
/* The bytes that put_lossless() was given. */
const char *from_lossless(struct arena *arena, const char *text);
/* For a terminal. Applying it to the result of put_lossless() keeps that recoverable. */
void put_display(struct buf *out, const char *text);
/* LEAD as it is, TEXT likewise for a terminal, and a newline. */
void put_display_line(struct buf *out, const char *lead, const char *text);
/* Quoted if a shell would need that. */
void put_shell_word(struct buf *out, const char *word, size_t size);

/* The length of the valid UTF-8 sequence at TEXT, or 0. */
size_t utf8_decode(const char *text, size_t size, u32 *ret_code_point);
/* The character at AT. Where there is none it is U+FFFD, of one byte. RET_SIZE may be NULL. */
u32 utf8_point_at(const char *text, size_t size, size_t at, size_t *ret_size);
/* Returns how many bytes it has put in RET: at most four. */
size_t utf8_encode(u32 code_point, char *ret);

void put_utf8(struct buf *out, u32 code_point);
/* Of valid UTF-8. */
size_t count_characters(const char *text, size_t size);
/* Is it a control character, or one that hides or reorders text? */
bool is_deceptive(u32 code_point);

static inline bool streq(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

/* What follows PREFIX in TEXT, or NULL. */
static inline const char *after_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

/* False for an empty text. */
static inline bool is_made_of(const char *text, const char *characters)
{
    return *text && !text[strspn(text, characters)];
}

static inline size_t byte_order_mark_size(const char *text)
{
    return after_prefix(text, "\xef\xbb\xbf") ? 3 : 0;
}

/* A NULL-ended list, which lasts as long as the block that it is in. */
#define TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* These take such lists. FLAGS are those of fnmatch(). */
bool fits_any(const char *text, const char *const *globs, int flags);
bool starts_with_any(const char *text, const char *const *prefixes);
void push_texts(struct arena *arena, strings *list, const char *const *texts);

/* At each of the SEPARATORS, so parts may be empty. NULL has none. */
strings split_text(struct arena *arena, const char *text, const char *separators);
const char *join_texts(struct arena *arena, const strings *list, const char *between);
/* Is it just so many hexadecimal digits, in lower case? */
bool is_hex(const char *text, size_t digits);
bool lists_text(const strings *list, const char *text);
bool ends_with(const char *text, const char *suffix);
int parse_number(const char *text, u64 max, u64 *ret);
int parse_hex(const char *text, u8 *ret, size_t size);

/* The index of WORD, in any letter case, in a NULL-ended list; or -1. */
int find_word(const char *word, const char *const *words);
/* The word of the list that WORD is probably a misspelling of, or NULL. */
const char *closest_word(const char *word, const char *const *words);
