// SPDX-License-Identifier: Apache-2.0
/* The Ed25519 keys that sign the log. Each signs one checkpoint, and is then overwritten by the
 * next, which is a one-way function of it. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#define KEY_BYTES 32
#define SIGNATURE_BYTES 64

struct public_key {
    u8 bytes[KEY_BYTES];
};

struct signer {
    int dir;
    u8 secret[KEY_BYTES];
    struct public_key key;
    bool unsaved; /* the file does not hold this key yet */
};

/* Returns 1 if FOLDER had a key, and 0 if it has made one, which is not saved yet. */
int signer_open(struct signer *signer, const char *folder, struct error *error);
void signer_done(struct signer *signer);
/* An unrelated key. */
void signer_renew(struct signer *signer);
/* Forgets the key for the next one. */
void signer_advance(struct signer *signer);
struct public_key signer_next_key(const struct signer *signer);
/* Overwrites the file, durably. */
int signer_save(struct signer *signer);
void signer_sign(const struct signer *signer, const void *bytes, size_t size,
                 u8 ret[static SIGNATURE_BYTES]);

bool signature_is_valid(const struct public_key *key, const void *bytes, size_t size,
                        const u8 signature[static SIGNATURE_BYTES]);

static inline bool same_key(const struct public_key *a, const struct public_key *b)
{
    return memcmp(a, b, sizeof(*a)) == 0;
}

void put_key_pem(struct buf *out, const struct public_key *key);
/* Appends each key of a file, in PEM or else one in hexadecimal, to the array KEYS. */
int read_public_keys(const char *path, struct buf *keys, struct error *error);
