// SPDX-License-Identifier: Apache-2.0
#include "artifact/signing.h"

#include "artifact/keyless.h"
#include "artifact/legacy.h"
#include "base/text.h"

#include <openssl/pem.h>

#define PAYLOAD_TYPE "application/vnd.in-toto+json"
#define STATEMENT_TYPE "https://in-toto.io/Statement/"

DEFINE_RELEASE(release_context, EVP_PKEY_CTX, EVP_PKEY_CTX_free)

int digest_bytes(const struct buf *bytes, u8 ret[static SHA256_BYTES])
{
    return !bytes->failed && EVP_Digest(bytes->data, bytes->size, ret, NULL, EVP_sha256(), NULL)
               ? 0
               : -ENOMEM;
}

/* Of what DSSE signs. */
static int digest_envelope(const struct buf *payload, u8 ret[static SHA256_BYTES])
{
    auto_buf struct buf bytes = {};

    buf_printf(&bytes, "DSSEv1 %zu " PAYLOAD_TYPE " %zu ", strlen(PAYLOAD_TYPE), payload->size);
    buf_put(&bytes, payload->data, payload->size);
    return digest_bytes(&bytes, ret);
}

json_t *base64_of(const void *bytes, size_t size)
{
    auto_buf struct buf text = {};

    put_base64(&text, bytes, size);
    return text.failed ? NULL : json_string(buf_text(&text));
}

static json_t *hint_of(EVP_PKEY *key)
{
    u8 der[4096], digest[SHA256_BYTES];
    const int size = i2d_PUBKEY(key, NULL) > (int)sizeof(der) ? 0 : i2d_PUBKEY(key, &(u8 *){der});

    return size > 0 && digest_bytes(&(struct buf){(char *)der, size, 0, false}, digest) == 0
               ? base64_of(digest, sizeof(digest))
               : NULL;
}

json_t *make_statement(json_t *subjects, const char *predicate_type)
{
    return json_pack("{ss so ss s{}}", "_type", STATEMENT_TYPE "v1", "subject", subjects,
                     "predicateType", predicate_type, "predicate");
}

int sign_statement(EVP_PKEY *key, const json_t *statement, struct buf *ret_bundle,
                   struct error *error)
{
    CLEANUP(release_context) EVP_PKEY_CTX *context = EVP_PKEY_CTX_new(key, NULL);
    auto_buf struct buf payload = {};
    u8 digest[SHA256_BYTES], signature[2048];
    size_t size = sizeof(signature);

    put_json_text(&payload, statement);
    if (payload.failed || digest_envelope(&payload, digest) < 0 ||
        EVP_PKEY_sign_init(context) <= 0 ||
        EVP_PKEY_CTX_set_signature_md(context, EVP_sha256()) <= 0 ||
        EVP_PKEY_sign(context, signature, &size, digest, sizeof(digest)) <= 0)
        return fail(error, -EIO, "OpenSSL cannot sign with that key");

    put_new_json_line(ret_bundle,
                      json_pack("{ss s{s{so}} s{so ss s[{so}]}}", "mediaType", BUNDLE_TYPE,
                                "verificationMaterial", "publicKey", "hint", hint_of(key),
                                "dsseEnvelope", "payload", base64_of(payload.data, payload.size),
                                "payloadType", PAYLOAD_TYPE, "signatures", "sig",
                                base64_of(signature, size)));
    return ret_bundle->failed ? fail(error, -ENOMEM, "%m") : 0;
}

bool key_signed(EVP_PKEY *key, const struct signing *signing)
{
    CLEANUP(release_context) EVP_PKEY_CTX *context = key ? EVP_PKEY_CTX_new(key, NULL) : NULL;

    return context && EVP_PKEY_verify_init(context) > 0 &&
           EVP_PKEY_CTX_set_signature_md(context, EVP_sha256()) > 0 &&
           EVP_PKEY_verify(context, (u8 *)signing->signature.data, signing->signature.size,
                           signing->digest, SHA256_BYTES) == 1;
}

static int check_signing(struct signing *signing, const char *base64, const char *keys,
                         struct error *error)
{
    auto_fclose FILE *file = keys ? fmemopen((char *)keys, strlen(keys), "r") : NULL;

    if (!keys)
        return 0;
    if (!file || put_from_base64(&signing->signature, base64) < 0)
        return fail(error, -EKEYREJECTED, "it is not signed by a trusted key");
    for (bool more = true; more;) {
        auto_key EVP_PKEY *key = PEM_read_PUBKEY(file, NULL, NULL, "");

        if (key_signed(key, signing))
            return 0;
        more = key;
    }
    return check_keyless(signing, keys, error);
}

/* Under cosign's older tags, what is signed is a text that names the manifest. */
static int put_named_digest(struct buf *hex, const struct signing *signing, struct error *error)
{
    auto_buf struct buf text = {};
    u8 digest[SHA256_BYTES];
    json_auto_t *json = put_from_base64(&text, json_text(signing->bundle, SIGNED_TEXT_KEY)) < 0 ||
                                digest_bytes(&text, digest) < 0 ||
                                memcmp(digest, signing->digest, sizeof(digest)) != 0
                            ? NULL
                            : json_loadb(text.data, text.size, JSON_REJECT_DUPLICATES, NULL);
    const json_t *critical = json_object_get(json, "critical"),
                 *image = json_object_get(critical, "image");
    const char *named = after_prefix(json_optional(image, "docker-manifest-digest")
                                         ?: json_text(image, "Docker-manifest-digest"),
                                     "sha256:");

    if (!named || !streq(json_text(critical, "type"), "cosign container image signature"))
        return fail(error, -EBADMSG,
                    "what its signature signs is not cosign's text about a manifest");
    buf_puts(hex, named);
    return 0;
}

static int open_message(struct signing *signing, const char *keys, json_t **ret,
                        struct error *error)
{
    const json_t *message = json_object_get(signing->bundle, "messageSignature");
    auto_buf struct buf digest = {}, hex = {};

    if (put_from_base64(&digest, json_text_at(message, "messageDigest.digest")) < 0 ||
        digest.size != SHA256_BYTES)
        return fail(error, -EBADMSG, "its bundle has no SHA-256 of what it signs");
    memcpy(signing->digest, digest.data, SHA256_BYTES);

    int r = check_signing(signing, json_text(message, "signature"), keys, error);
    if (json_object_get(signing->bundle, SIGNED_TEXT_KEY))
        r = r ?: put_named_digest(&hex, signing, error);
    else
        buf_put_hex(&hex, signing->digest, SHA256_BYTES);
    if (r == 0)
        *ret = make_statement(json_pack("[{s{ss}}]", "digest", "sha256", buf_text(&hex)),
                              SIGNATURE_PREDICATE);
    return r;
}

static int open_envelope(struct signing *signing, struct buf *payload, const char *keys,
                         json_t **ret, struct error *error)
{
    const json_t *envelope = json_object_get(signing->bundle, "dsseEnvelope"),
                 *signatures = json_object_get(envelope, "signatures");

    if (!streq(json_text(envelope, "payloadType"), PAYLOAD_TYPE) ||
        json_array_size(signatures) != 1 ||
        put_from_base64(payload, json_text(envelope, "payload")) < 0 ||
        digest_envelope(payload, signing->digest) < 0)
        return fail(error, -EBADMSG, "its bundle does not hold one signed in-toto statement");
    signing->payload = payload;

    const int r =
        check_signing(signing, json_text(json_array_get(signatures, 0), "sig"), keys, error);
    json_auto_t *statement =
        r < 0 ? NULL : json_loadb(payload->data, payload->size, JSON_REJECT_DUPLICATES, NULL);
    if (!after_prefix(json_text(statement, "_type"), STATEMENT_TYPE))
        return r ?: fail(error, -EBADMSG, "what its bundle signs is not an in-toto statement");
    *ret = json_incref(statement);
    return 0;
}

int open_bundle(const char *bundle, const char *keys, json_t **ret, struct error *error)
{
    static const char *const versions[] = {".v0.3+json", "+json;version=0.3", "+json;version=0.2",
                                           "+json;version=0.1", NULL};
    json_auto_t *root = json_loads(bundle, JSON_REJECT_DUPLICATES, NULL);
    const char *version = after_prefix(json_text(root, "mediaType"), BUNDLE_FAMILY);
    auto_buf struct buf payload = {};
    struct signing signing = {.bundle = root};

    if (!version || find_word(version, versions) < 0)
        return fail(error, -EBADMSG, "its signature is not a Sigstore bundle%s",
                    version ? " of version 0.1 to 0.3" : "");

    const int r = json_object_get(root, "dsseEnvelope")
                      ? open_envelope(&signing, &payload, keys, ret, error)
                      : open_message(&signing, keys, ret, error);
    buf_done(&signing.signature);
    return r;
}
