// SPDX-License-Identifier: Apache-2.0
#include "artifact/signing.h"

#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>
#include <openssl/pem.h>
#include <sodium.h>

#define MAX_KEY_BYTES (1U << 20)
#define MAX_SCRYPT_BYTES (1U << 30)

void put_base64(struct buf *out, const void *bytes, size_t size)
{
    const size_t room = sodium_base64_ENCODED_LEN(size, sodium_base64_VARIANT_ORIGINAL);
    char *text = buf_reserve(out, room);

    if (text)
        out->size +=
            strlen(sodium_bin2base64(text, room, bytes, size, sodium_base64_VARIANT_ORIGINAL));
}

int put_from_base64(struct buf *out, const char *text)
{
    u8 *bytes = (u8 *)buf_reserve(out, strlen(text));
    size_t size = 0;

    if (!bytes ||
        sodium_base642bin(bytes, strlen(text), text, strcspn(text, "="), "\r\n", &size, NULL,
                          strpbrk(text, "-_") ? sodium_base64_VARIANT_URLSAFE_NO_PADDING
                                              : sodium_base64_VARIANT_ORIGINAL_NO_PADDING) < 0)
        return -EBADMSG;
    out->size += size;
    return 0;
}

void release_key(EVP_PKEY **key)
{
    EVP_PKEY_free(*key);
}

static void wipe(struct buf *secret)
{
    if (secret->data)
        OPENSSL_cleanse(secret->data, secret->capacity);
    buf_done(secret);
}

static void ask_for_password(struct buf *password)
{
    char *room = getenv("COSIGN_PASSWORD") ? NULL : buf_reserve(password, 1024);

    if (!room)
        buf_puts(password, getenv("COSIGN_PASSWORD") ?: "");
    else if (isatty(STDIN_FILENO) &&
             EVP_read_pw_string(room, 1024, "Password of the key: ", false) == 0)
        password->size = strlen(room);
}

/* PKCS #8 in a NaCl secret box, whose key comes from scrypt. */
static EVP_PKEY *decrypt_key(const char *base64)
{
    auto_buf struct buf text = {}, salt = {}, nonce = {};
    CLEANUP(wipe) struct buf password = {}, box = {}, secret = {};
    json_auto_t *sealed =
        put_from_base64(&text, base64) < 0 ? NULL : json_loads(buf_text(&text), 0, NULL);
    const json_t *kdf = json_object_get(sealed, "kdf"), *costs = json_object_get(kdf, "params");
    u8 *key = (u8 *)buf_reserve(&secret, crypto_secretbox_KEYBYTES);

    ask_for_password(&password);
    if (!key || sodium_init() < 0 || put_from_base64(&salt, json_text(kdf, "salt")) < 0 ||
        put_from_base64(&nonce, json_text_at(sealed, "cipher.nonce")) < 0 ||
        nonce.size != crypto_secretbox_NONCEBYTES ||
        put_from_base64(&box, json_text(sealed, "ciphertext")) < 0 ||
        !EVP_PBE_scrypt(buf_text(&password), password.size, (u8 *)salt.data, salt.size,
                        json_count(costs, "N"), json_count(costs, "r"), json_count(costs, "p"),
                        MAX_SCRYPT_BYTES, key, crypto_secretbox_KEYBYTES) ||
        crypto_secretbox_open_easy((u8 *)box.data, (u8 *)box.data, box.size, (u8 *)nonce.data,
                                   key) < 0)
        return NULL;
    return d2i_AutoPrivateKey(NULL, &(const u8 *){(u8 *)box.data},
                              (long)(box.size - crypto_secretbox_MACBYTES));
}

int read_private_key(const char *path, EVP_PKEY **ret, struct error *error)
{
    CLEANUP(wipe) struct buf text = {}, password = {};
    const int r = read_file_at(AT_FDCWD, path, MAX_KEY_BYTES, &text);
    const char *start = strstr(buf_text(&text), "SIGSTORE PRIVATE KEY-----")
                            ?: strstr(buf_text(&text), "COSIGN PRIVATE KEY-----");

    if (r < 0)
        return fail(error, -EINVAL, "cannot read the key %s: %s", path, strerror(-r));
    if (start) {
        const char *body = strchrnul(start, '\n');
        auto_free char *base64 = strndup(body, strcspn(body, "-"));

        *ret = base64 ? decrypt_key(base64) : NULL;
    } else {
        auto_fclose FILE *file = fmemopen(text.data, text.size, "r");

        if (strstr(buf_text(&text), "ENCRYPTED"))
            ask_for_password(&password);
        *ret = file ? PEM_read_PrivateKey(file, NULL, NULL, (void *)buf_text(&password)) : NULL;
    }
    if (!*ret)
        return fail(
            error, -EINVAL,
            "%s is not a private key, or its password is wrong; $COSIGN_PASSWORD can give that",
            path);
    if (!EVP_PKEY_is_a(*ret, "RSA") &&
        !(EVP_PKEY_is_a(*ret, "EC") && EVP_PKEY_get_bits(*ret) == 256))
        return fail(error, -EINVAL, "%s is neither an ECDSA P-256 key nor an RSA one", path);
    return 0;
}

int add_public_half(struct buf *keys, EVP_PKEY *key, struct error *error)
{
    BIO *memory = BIO_new(BIO_s_mem());
    char *text = NULL;
    const long size =
        memory && PEM_write_bio_PUBKEY(memory, key) ? BIO_get_mem_data(memory, &text) : 0;

    buf_put(keys, text, size);
    BIO_free(memory);
    return size ? 0 : fail(error, -EIO, "OpenSSL cannot give the public half of that key");
}

int add_public_keys(struct buf *keys, const char *source, struct error *error)
{
    const size_t before = keys->size;
    const int r = after_prefix(source, "-----")
                      ? (buf_puts(keys, source), 0)
                      : read_file_at(AT_FDCWD, source, MAX_KEY_BYTES, keys);

    if (r < 0)
        return fail(error, -EINVAL, "cannot read the key %s: %s", source, strerror(-r));
    if (!strstr(buf_text(keys) + before, "-----BEGIN PUBLIC KEY-----"))
        return fail(error, -EINVAL, "%.64s is not a public key in PEM",
                    after_prefix(source, "-----") ? "a key" : source);
    memset(keys->data + before, '\n', byte_order_mark_size(keys->data + before));
    buf_putc(keys, '\n');
    return 0;
}
