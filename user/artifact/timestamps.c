// SPDX-License-Identifier: Apache-2.0
/* RFC 3161 timestamps of a signature. */
#include "artifact/keyless.h"

#include <openssl/ts.h>

DEFINE_RELEASE(release_response, TS_RESP, TS_RESP_free)

static bool is_of(TS_TST_INFO *info, const struct buf *signature)
{
    TS_MSG_IMPRINT *imprint = TS_TST_INFO_get_msg_imprint(info);
    const ASN1_OCTET_STRING *given = TS_MSG_IMPRINT_get_msg(imprint);
    const EVP_MD *kind = EVP_get_digestbyobj(TS_MSG_IMPRINT_get_algo(imprint)->algorithm);
    u8 digest[EVP_MAX_MD_SIZE];
    unsigned size = 0;

    return kind && EVP_Digest(signature->data, signature->size, digest, &size, kind, NULL) &&
           size >= SHA256_BYTES && ASN1_STRING_length(given) == (int)size &&
           memcmp(ASN1_STRING_get0_data(given), digest, size) == 0;
}

/* Its certificate may be in the token, or only in the trusted root. */
static bool is_by(const json_t *authority, PKCS7 *token, time_t time)
{
    auto_certificates certificates *chain = chain_of(authority);
    certificates *signers = PKCS7_get0_signers(token, chain, 0);
    auto_certificates certificates *path =
        sk_X509_num(signers) == 1
            ? path_to(authority, sk_X509_value(signers, 0), time, X509_PURPOSE_TIMESTAMP_SIGN)
            : NULL;

    sk_X509_free(signers);
    return path && PKCS7_verify(token, chain, NULL, NULL, NULL, PKCS7_NOVERIFY) == 1;
}

static void hear_timestamp(struct hearing *hearing, const char *base64)
{
    auto_buf struct buf der = {};
    CLEANUP(release_response)
    TS_RESP *response = put_from_base64(&der, base64) < 0
                            ? NULL
                            : d2i_TS_RESP(NULL, &(const u8 *){(u8 *)der.data}, (long)der.size);
    TS_TST_INFO *info = response ? TS_RESP_get_tst_info(response) : NULL;
    struct tm parts;

    if (!info || !is_of(info, &hearing->signing->signature) ||
        !ASN1_TIME_to_tm(TS_TST_INFO_get_time(info), &parts))
        return;
    json_foreach_item(authority, json_object_get(hearing->root, "timestampAuthorities")) {
        if (is_by(authority, TS_RESP_get_token(response), timegm(&parts))) {
            hearing->times[hearing->time_count++] = timegm(&parts);
            return;
        }
    }
}

void hear_timestamps(struct hearing *hearing)
{
    const json_t *stamps =
        json_at(hearing->material, "timestampVerificationData.rfc3161Timestamps");

    for (size_t i = 0; i < json_array_size(stamps) && i < MAX_WITNESSES; i++)
        hear_timestamp(hearing, json_text(json_array_get(stamps, i), "signedTimestamp"));
}
