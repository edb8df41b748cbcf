// SPDX-License-Identifier: Apache-2.0
#include "base/sha256.h"

#include <openssl/evp.h>

int sha256_hex(const void *bytes, size_t size, char ret[static SHA256_HEX + 1])
{
    /* Fetching the algorithm costs more than hashing a record, so it is done once. */
    static EVP_MD *algorithm;
    static EVP_MD_CTX *context;
    u8 digest[SHA256_BYTES];

    if (!algorithm)
        algorithm = EVP_MD_fetch(NULL, "SHA256", NULL);
    if (!context)
        context = EVP_MD_CTX_new();
    if (!algorithm || !context || !EVP_DigestInit_ex2(context, algorithm, NULL) ||
        !EVP_DigestUpdate(context, bytes, size) || !EVP_DigestFinal_ex(context, digest, NULL))
        return -EIO;
    for (size_t i = 0; i < SHA256_BYTES; i++) {
        ret[2 * i] = "0123456789abcdef"[digest[i] >> 4];
        ret[2 * i + 1] = "0123456789abcdef"[digest[i] & 15];
    }
    ret[SHA256_HEX] = '\0';
    return 0;
}
