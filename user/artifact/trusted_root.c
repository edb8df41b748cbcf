// SPDX-License-Identifier: Apache-2.0
/* The authorities and logs of Sigstore's trusted_root.json. */
#include "artifact/keyless.h"

#include "base/file.h"
#include "base/text.h"
#include "base/time.h"

#include <fcntl.h>

#define MAX_ROOT_BYTES (1U << 20)

int add_identity(struct buf *signers, const char *identity, const char *issuer, const char *root,
                 struct error *error)
{
    auto_buf struct buf text = {};
    const int r = read_file_at(AT_FDCWD, root, MAX_ROOT_BYTES, &text);

    if (r < 0)
        return fail(error, -EINVAL, "cannot read the trusted root %s: %s", root, strerror(-r));

    json_auto_t *signer = json_pack("{so so so?}", "identity", json_lossless(identity), "issuer",
                                    json_lossless(issuer), "root", json_of_text(buf_text(&text)));
    if (!after_prefix(json_text_at(signer, "root.mediaType"),
                      "application/vnd.dev.sigstore.trustedroot"))
        return fail(error, -EINVAL, "%s is not a Sigstore trusted_root.json", root);
    if (!identity[strspn(identity, "*")])
        return fail(error, -EINVAL, "the identity \"%s\" would let anyone sign", identity);
    put_json_line(signers, signer);
    return 0;
}

bool base64_is(const char *text, const void *bytes, size_t size)
{
    auto_buf struct buf decoded = {};

    return size && put_from_base64(&decoded, text) == 0 && decoded.size == size &&
           memcmp(decoded.data, bytes, size) == 0;
}

/* Both ends are within it, and only the last may be left open. */
static bool was_valid(const json_t *holder, time_t time)
{
    const json_t *span = json_object_get(holder, "validFor");
    u64 start, end = ~0ULL;

    return time >= 0 && parse_time(json_text(span, "start"), &start) == 0 &&
           (!json_optional(span, "end") || parse_time(json_text(span, "end"), &end) == 0) &&
           start / NSEC_PER_SEC <= (u64)time && (u64)time <= end / NSEC_PER_SEC;
}

void release_certificate(X509 **certificate)
{
    X509_free(*certificate);
}

void release_certificates(certificates **list)
{
    sk_X509_pop_free(*list, X509_free);
}

X509 *read_certificate(const json_t *holder)
{
    auto_buf struct buf der = {};

    return put_from_base64(&der, json_text(holder, "rawBytes")) < 0
               ? NULL
               : d2i_X509(NULL, &(const u8 *){(u8 *)der.data}, (long)der.size);
}

certificates *chain_of(const json_t *authority)
{
    certificates *chain = sk_X509_new_null();

    json_foreach_item(holder, json_at(authority, "certChain.certificates")) {
        auto_certificate X509 *certificate = read_certificate(holder);

        if (certificate && sk_X509_push(chain, certificate) > 0)
            (void)TAKE_PTR(certificate);
    }
    return chain;
}

certificates *path_to(const json_t *authority, X509 *leaf, time_t time, int purpose)
{
    auto_certificates certificates *chain = chain_of(authority);
    X509_STORE *store = X509_STORE_new();
    X509_STORE_CTX *context = X509_STORE_CTX_new();
    certificates *path = NULL;

    if (was_valid(authority, time) && store && context && sk_X509_num(chain) > 0 &&
        X509_STORE_add_cert(store, sk_X509_value(chain, sk_X509_num(chain) - 1)) &&
        X509_STORE_CTX_init(context, store, leaf, chain) &&
        (!purpose || X509_STORE_CTX_set_purpose(context, purpose))) {
        X509_STORE_CTX_set_time(context, 0, time);
        X509_STORE_CTX_set_flags(context, X509_V_FLAG_PARTIAL_CHAIN);
        path = X509_verify_cert(context) == 1 ? X509_STORE_CTX_get1_chain(context) : NULL;
    }
    X509_STORE_CTX_free(context);
    X509_STORE_free(store);
    return path;
}

const json_t *find_log(const json_t *logs, const void *id, size_t size)
{
    json_foreach_item(log, logs)
        if (base64_is(json_text_at(log, "logId.keyId"), id, size))
            return log;
    return NULL;
}

DEFINE_RELEASE(release_context, EVP_MD_CTX, EVP_MD_CTX_free)

bool log_signed(const json_t *log, time_t time, const struct buf *message, const void *signature,
                size_t size)
{
    const json_t *holder = json_object_get(log, "publicKey");
    CLEANUP(release_context) EVP_MD_CTX *context = EVP_MD_CTX_new();
    auto_buf struct buf der = {};
    auto_key EVP_PKEY *key = put_from_base64(&der, json_text(holder, "rawBytes")) < 0
                                 ? NULL
                                 : d2i_PUBKEY(NULL, &(const u8 *){(u8 *)der.data}, (long)der.size);

    return key && context && !message->failed && was_valid(holder, time) &&
           EVP_DigestVerifyInit(context, NULL, EVP_PKEY_is_a(key, "ED25519") ? NULL : EVP_sha256(),
                                NULL, key) == 1 &&
           EVP_DigestVerify(context, signature, size, (u8 *)message->data, message->size) == 1;
}
