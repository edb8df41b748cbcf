// SPDX-License-Identifier: Apache-2.0
#include "base/sha256.h"

#include "base/arena.h"

/* These calls run the same code as EVP's, which would first spend 6 million instructions on setting
 * its providers up, and then 900 on each digest. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>
#include <stdarg.h>

/* With no table and a fixed count, the compiler does many bytes at once. */
static void spell(const u8 *restrict digest, char *restrict ret)
{
    for (size_t i = 0; i < SHA256_BYTES; i++) {
        const u8 high = digest[i] >> 4, low = digest[i] & 15;

        ret[2 * i] = (char)(high + (high < 10 ? '0' : 'a' - 10));
        ret[2 * i + 1] = (char)(low + (low < 10 ? '0' : 'a' - 10));
    }
    ret[SHA256_HEX] = '\0';
}

int sha256_hex(const void *bytes, size_t size, char ret[static SHA256_HEX + 1])
{
    u8 digest[SHA256_BYTES];
    SHA256_CTX context;

    if (!SHA256_Init(&context) || !SHA256_Update(&context, bytes, size) ||
        !SHA256_Final(digest, &context))
        return -EIO;
    spell(digest, ret);
    return 0;
}

const char *sha256_printf(char ret[static SHA256_HEX + 1], const char *format, ...)
{
    auto_free char *text = NULL;
    va_list arguments;

    va_start(arguments, format);
    const int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (size < 0 || sha256_hex(text, size, ret) < 0)
        out_of_memory();
    return ret;
}

int sha256_file(int fd, char ret[static SHA256_HEX + 1], void (*progress)(void *data, size_t size),
                void *data)
{
    SHA256_CTX context;
    u8 block[1 << 16];
    ssize_t size;

    if (!SHA256_Init(&context))
        return -EIO;
    while ((size = read(fd, block, sizeof(block))) > 0 && SHA256_Update(&context, block, size))
        progress(data, size);
    if (size != 0 || !SHA256_Final(block, &context))
        return negative_errno();
    spell(block, ret);
    return 0;
}
