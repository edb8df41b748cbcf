// SPDX-License-Identifier: Apache-2.0
#include "audit/keys.h"

#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>
#include <openssl/pem.h>
#include <sodium.h>

#define KEY_FILE "log.key"
#define KEY_FILE_VERSION 1
#define KEY_FILE_START "agbpf log key "
#define NEXT_KEY_LABEL "agbpf next log key"
#define MAX_KEYS_BYTES (1U << 20)

DEFINE_RELEASE(free_key, EVP_PKEY, EVP_PKEY_free)
DEFINE_RELEASE(free_bio, BIO, BIO_free)

static struct public_key public_of(const u8 secret[static KEY_BYTES])
{
    u8 pair[crypto_sign_SECRETKEYBYTES];
    struct public_key key;

    (void)crypto_sign_seed_keypair(key.bytes, pair, secret);
    explicit_bzero(pair, sizeof(pair));
    return key;
}

/* Once its secret has changed. */
static void take_secret(struct signer *signer)
{
    signer->key = public_of(signer->secret);
    signer->unsaved = true;
}

void signer_renew(struct signer *signer)
{
    randombytes_buf(signer->secret, KEY_BYTES);
    take_secret(signer);
}

void signer_advance(struct signer *signer)
{
    crypto_auth_hmacsha256_state state;

    (void)crypto_auth_hmacsha256_init(&state, signer->secret, KEY_BYTES);
    (void)crypto_auth_hmacsha256_update(&state, (const u8 *)NEXT_KEY_LABEL, strlen(NEXT_KEY_LABEL));
    (void)crypto_auth_hmacsha256_final(&state, signer->secret);
    explicit_bzero(&state, sizeof(state));
    take_secret(signer);
}

struct public_key signer_next_key(const struct signer *signer)
{
    struct signer next = *signer;

    signer_advance(&next);
    explicit_bzero(next.secret, KEY_BYTES);
    return next.key;
}

/* Returns the file's format version, or 0 if it is damaged. */
static int parse_key_file(struct signer *signer, char *text)
{
    char *rest = NULL;
    const long version = strtol(after_prefix(text, KEY_FILE_START) ?: "", &rest, 10);

    if (version != KEY_FILE_VERSION)
        return version > 0 ? (int)version : 0;
    rest += *rest == '\n';
    rest[strcspn(rest, "\n")] = '\0';
    return parse_hex(rest, signer->secret, KEY_BYTES) == 0;
}

int signer_open(struct signer *signer, const char *folder, struct error *error)
{
    char text[256] = "";

    *signer = (struct signer){.dir = open_made_directory(folder, 0755)};

    auto_close int fd = signer->dir < 0
                            ? signer->dir
                            : or_errno(openat(signer->dir, KEY_FILE, O_RDONLY | O_CLOEXEC));
    const int r = fd < 0 ? fd : or_errno(read(fd, text, sizeof(text) - 1));
    const int version = parse_key_file(signer, text);

    explicit_bzero(text, sizeof(text));
    if (r < 0 && r != -ENOENT)
        return fail(error, r, "cannot read %s/" KEY_FILE ": %m", folder);
    if (version > KEY_FILE_VERSION)
        return fail(error, -EPROTO,
                    "%s/" KEY_FILE
                    " has the format version %d, and this agbpf reads %d; upgrade it",
                    folder, version, KEY_FILE_VERSION);
    if (version)
        signer->key = public_of(signer->secret);
    else
        signer_renew(signer);
    return version;
}

void signer_done(struct signer *signer)
{
    close_fd(&signer->dir);
    explicit_bzero(signer->secret, KEY_BYTES);
}

/* In place, since a rename would leave the old key on the disk. It is within one sector, so a
 * power loss leaves the one or the other. */
int signer_save(struct signer *signer)
{
    auto_close int fd =
        openat(signer->dir, KEY_FILE, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    char text[128];
    size_t size = snprintf(text, sizeof(text), KEY_FILE_START "%d\n", KEY_FILE_VERSION);

    if (fd < 0)
        return negative_errno();
    size += strlen(sodium_bin2hex(text + size, sizeof(text) - size, signer->secret, KEY_BYTES));
    text[size++] = '\n';

    const bool is_new = lseek(fd, 0, SEEK_END) == 0;
    const int r = or_errno(lseek(fd, 0, SEEK_SET)) ?: write_all(fd, text, size) ?: or_errno(fdatasync(fd))
                      ?: is_new ? or_errno(fsync(signer->dir)) : 0;
    explicit_bzero(text, sizeof(text));
    signer->unsaved = r < 0;
    return r;
}

void signer_sign(const struct signer *signer, const void *bytes, size_t size,
                 u8 ret[static SIGNATURE_BYTES])
{
    u8 pair[crypto_sign_SECRETKEYBYTES], key[KEY_BYTES];

    (void)crypto_sign_seed_keypair(key, pair, signer->secret);
    (void)crypto_sign_detached(ret, NULL, bytes, size, pair);
    explicit_bzero(pair, sizeof(pair));
}

bool signature_is_valid(const struct public_key *key, const void *bytes, size_t size,
                        const u8 signature[static SIGNATURE_BYTES])
{
    return crypto_sign_verify_detached(signature, bytes, size, key->bytes) == 0;
}

/* Every Ed25519 key starts with the same twelve bytes; see RFC 8410, section 10.1. */
void put_key_pem(struct buf *out, const struct public_key *key)
{
    char text[2 * KEY_BYTES];

    buf_printf(out, "-----BEGIN PUBLIC KEY-----\nMCowBQYDK2VwAyEA%s\n-----END PUBLIC KEY-----\n",
               sodium_bin2base64(text, sizeof(text), key->bytes, KEY_BYTES,
                                 sodium_base64_VARIANT_ORIGINAL));
}

static bool read_next_pem(BIO *source, struct public_key *ret)
{
    CLEANUP(free_key) EVP_PKEY *key = source ? PEM_read_bio_PUBKEY(source, NULL, NULL, "") : NULL;

    return key && EVP_PKEY_get_id(key) == EVP_PKEY_ED25519 &&
           EVP_PKEY_get_raw_public_key(key, ret->bytes, &(size_t){KEY_BYTES});
}

int read_public_keys(const char *path, struct buf *keys, struct error *error)
{
    auto_buf struct buf text = {};
    const int r = read_file_at(AT_FDCWD, path, MAX_KEYS_BYTES, &text);
    struct public_key key;

    if (r < 0)
        return fail(error, -EINVAL, "cannot read %s: %s", path, strerror(-r));

    const char *start = buf_text(&text) + byte_order_mark_size(buf_text(&text));
    CLEANUP(free_bio) BIO *source = BIO_new_mem_buf(start, -1);
    auto_free char *word = strndup(start, strcspn(start, " \r\n"));
    while (read_next_pem(source, &key))
        buf_put(keys, &key, sizeof(key));
    if (word && strlen(word) == 2 * (size_t)KEY_BYTES && parse_hex(word, key.bytes, KEY_BYTES) == 0)
        buf_put(keys, &key, sizeof(key));
    return keys->size
               ? 0
               : fail(error, -EINVAL,
                      "%s has no Ed25519 public key; give a copy of the log's log.pub", path);
}
