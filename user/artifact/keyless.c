// SPDX-License-Identifier: Apache-2.0
/* The certificate of a keyless bundle: whom it names, and who vouches for that. */
#include "artifact/keyless.h"

#include "base/text.h"

#include <fnmatch.h>
#include <openssl/ct.h>
#include <openssl/x509v3.h>

#define ISSUER_OID "1.3.6.1.4.1.57264.1.8"
#define OLD_ISSUER_OID "1.3.6.1.4.1.57264.1.1" /* whose value is bare text */

/* Nothing, if a NUL would cut it short. */
static void put_string(struct buf *out, const ASN1_STRING *string)
{
    if (string && ASN1_STRING_length(string) > 0 &&
        !memchr(ASN1_STRING_get0_data(string), 0, ASN1_STRING_length(string)))
        buf_put(out, ASN1_STRING_get0_data(string), ASN1_STRING_length(string));
}

static const ASN1_OCTET_STRING *extension_of(X509 *leaf, const char *oid)
{
    ASN1_OBJECT *object = OBJ_txt2obj(oid, true);
    const int index = object ? X509_get_ext_by_OBJ(leaf, object, -1) : -1;

    ASN1_OBJECT_free(object);
    return index < 0 ? NULL : X509_EXTENSION_get_data(X509_get_ext(leaf, index));
}

static void put_issuer(struct buf *out, X509 *leaf)
{
    const ASN1_OCTET_STRING *der = extension_of(leaf, ISSUER_OID);
    ASN1_UTF8STRING *text =
        der ? d2i_ASN1_UTF8STRING(NULL, &(const u8 *){ASN1_STRING_get0_data(der)},
                                  ASN1_STRING_length(der))
            : NULL;

    put_string(out, der ? text : extension_of(leaf, OLD_ISSUER_OID));
    ASN1_UTF8STRING_free(text);
}

static void put_identity(struct buf *out, X509 *leaf)
{
    GENERAL_NAMES *names = X509_get_ext_d2i(leaf, NID_subject_alt_name, NULL, NULL);

    for (int i = 0; i < sk_GENERAL_NAME_num(names) && !out->size; i++) {
        const GENERAL_NAME *name = sk_GENERAL_NAME_value(names, i);

        if (name->type == GEN_EMAIL || name->type == GEN_URI)
            put_string(out, name->d.ia5);
    }
    GENERAL_NAMES_free(names);
}

/* Only * is special: an identity such as renovate[bot]@example.com means itself. */
static bool fits(const char *pattern, const char *identity)
{
    auto_buf struct buf escaped = {};

    for (; *pattern; pattern++)
        buf_printf(&escaped, "%s%c", strchr("?[\\", *pattern) ? "\\" : "", *pattern);
    return *identity && !escaped.failed && fnmatch(buf_text(&escaped), identity, 0) == 0;
}

static void put_big_endian(struct buf *out, u64 number, int size)
{
    while (size--)
        buf_putc(out, (u8)(number >> 8 * size));
}

/* What RFC 6962 has a log sign of a precertificate, in section 3.2. */
static bool put_precertificate(struct buf *out, X509 *leaf, X509 *issuer)
{
    auto_certificate X509 *bare = X509_dup(leaf);
    u8 *key = NULL, *body = NULL, hash[SHA256_BYTES];

    if (!bare)
        return false;
    X509_EXTENSION_free(X509_delete_ext(bare, X509_get_ext_by_NID(bare, NID_ct_precert_scts, -1)));

    const int key_size = i2d_X509_PUBKEY(X509_get_X509_PUBKEY(issuer), &key),
              size = i2d_re_X509_tbs(bare, &body);
    const bool is_made = key_size > 0 && size > 0 &&
                         digest_bytes(&(struct buf){(char *)key, key_size, 0, false}, hash) == 0;
    if (is_made) {
        put_big_endian(out, CT_LOG_ENTRY_TYPE_PRECERT, 2);
        buf_put(out, hash, sizeof(hash));
        put_big_endian(out, size, 3);
        buf_put(out, body, size);
    }
    OPENSSL_free(key);
    OPENSSL_free(body);
    return is_made;
}

static bool is_logged_by(const json_t *logs, const SCT *stamp, const struct buf *precertificate)
{
    u8 *id = NULL, *extensions = NULL, *signature = NULL;
    const size_t id_size = SCT_get0_log_id(stamp, &id),
                 extensions_size = SCT_get0_extensions(stamp, &extensions),
                 size = SCT_get0_signature(stamp, &signature);
    auto_buf struct buf message = {};

    put_big_endian(&message, 0, 2); /* its version and its type */
    put_big_endian(&message, SCT_get_timestamp(stamp), 8);
    buf_put(&message, precertificate->data, precertificate->size);
    put_big_endian(&message, extensions_size, 2);
    buf_put(&message, extensions, extensions_size);
    return log_signed(find_log(logs, id, id_size), (time_t)(SCT_get_timestamp(stamp) / 1000),
                      &message, signature, size);
}

static bool was_logged(const struct hearing *hearing, X509 *issuer)
{
    STACK_OF(SCT) *stamps = X509_get_ext_d2i(hearing->leaf, NID_ct_precert_scts, NULL, NULL);
    auto_buf struct buf precertificate = {};
    const int count = stamps && issuer && put_precertificate(&precertificate, hearing->leaf, issuer)
                          ? sk_SCT_num(stamps)
                          : 0;
    bool is_logged = false;

    for (int i = 0; i < count && !is_logged; i++)
        is_logged = is_logged_by(json_object_get(hearing->root, "ctlogs"), sk_SCT_value(stamps, i),
                                 &precertificate);
    SCT_LIST_free(stamps);
    return is_logged;
}

static int check_certificate(const struct hearing *hearing, time_t time, struct error *error)
{
    const json_t *authorities = json_object_get(hearing->root, "certificateAuthorities");
    auto_certificates certificates *path = NULL;

    for (size_t i = 0; i < json_array_size(authorities) && !path; i++)
        path = path_to(json_array_get(authorities, i), hearing->leaf, time, 0);
    if (!path)
        return fail(error, -EKEYREJECTED,
                    "when it was signed, its certificate was not valid under the trusted root");
    if (!(X509_get_extension_flags(hearing->leaf) & EXFLAG_XKUSAGE) ||
        !(X509_get_extended_key_usage(hearing->leaf) & XKU_CODE_SIGN))
        return fail(error, -EKEYREJECTED, "its certificate is not for signing code");
    return was_logged(hearing, sk_X509_value(path, 1))
               ? 0
               : fail(error, -EKEYREJECTED,
                      "its certificate is in no certificate log of the trusted root");
}

static int hear(struct hearing hearing, struct error *error)
{
    if (!key_signed(X509_get0_pubkey(hearing.leaf), hearing.signing))
        return fail(error, -EKEYREJECTED, "its signature is not by the key of its certificate");
    hear_timestamps(&hearing);

    int r = hear_logs(&hearing, error);
    for (size_t i = 0; i < hearing.time_count; i++)
        r = r ?: check_certificate(&hearing, hearing.times[i], error);
    return r;
}

/* The rest of a chain is never used, since the trusted root has it. It may not hold a root. */
static X509 *leaf_of(const json_t *material)
{
    const json_t *chain = json_at(material, "x509CertificateChain.certificates");

    for (size_t i = 0; i < json_array_size(chain); i++) {
        auto_certificate X509 *each =
            i < MAX_WITNESSES ? read_certificate(json_array_get(chain, i)) : NULL;

        if (!each || X509_self_signed(each, false))
            return NULL;
    }
    return read_certificate(json_object_get(material, "certificate") ?: json_array_get(chain, 0));
}

int check_keyless(const struct signing *signing, const char *signers, struct error *error)
{
    const json_t *material = json_object_get(signing->bundle, "verificationMaterial");
    auto_certificate X509 *leaf = leaf_of(material);
    auto_buf struct buf identity = {}, issuer = {};

    if (!leaf)
        return fail(error, -EKEYREJECTED, "it is not signed by a trusted key");
    put_identity(&identity, leaf);
    put_issuer(&issuer, leaf);
    error_format(error, 0, "its certificate names %.300s of %.200s, who is not a trusted signer",
                 buf_text(&identity), buf_text(&issuer));
    for (const char *line = signers; *line; line += strcspn(line, "\n"), line += !!*line) {
        json_auto_t *signer = *line == '{' ? json_loads(line, JSON_DISABLE_EOF_CHECK, NULL) : NULL;

        if (issuer.size && streq(json_text(signer, "issuer"), buf_text(&issuer)) &&
            fits(json_text(signer, "identity"), buf_text(&identity)) &&
            hear((struct hearing){signing, json_object_get(signer, "root"), material, .leaf = leaf},
                 error) == 0)
            return 0;
    }
    return -EKEYREJECTED;
}
