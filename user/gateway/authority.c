// SPDX-License-Identifier: Apache-2.0
#include "gateway/authority.h"

#include "base/sha256.h"
#include "base/text.h"
#include "gateway/gateway.h"
#include "gateway/job.h"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/param_build.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

#define DAY_S 86400L
#define AUTHORITY_DAYS 3650
#define LEAF_DAYS 30
#define LEAF_USE_NS (DAY_S * NSEC_PER_SEC)
#define KEPT_LEAVES 64

#define DEFINE_FREE(type, function) DEFINE_RELEASE(free_##type, type, function)
#define owned(type) CLEANUP(free_##type) type

DEFINE_FREE(BIGNUM, BN_clear_free)
DEFINE_FREE(EC_GROUP, EC_GROUP_free)
DEFINE_FREE(EC_POINT, EC_POINT_free)
DEFINE_FREE(OSSL_PARAM_BLD, OSSL_PARAM_BLD_free)
DEFINE_FREE(OSSL_PARAM, OSSL_PARAM_free)
DEFINE_FREE(EVP_PKEY_CTX, EVP_PKEY_CTX_free)
DEFINE_FREE(X509, X509_free)
DEFINE_FREE(X509_EXTENSION, X509_EXTENSION_free)
DEFINE_FREE(BIO, BIO_free)
DEFINE_FREE(SSL, SSL_free)

static EVP_PKEY *authority_key, *leaf_key;
static X509 *authority;
static SSL_CTX *for_clients, *for_callers, *for_servers;
static char *also_trusted;

static struct leaf {
    char host[HOST_ROOM];
    X509 *certificate;
    u64 made_ns;
} leaves[KEPT_LEAVES];
static size_t next_leaf;

/* With its top bit cleared, a digest is below the order of the curve. */
static EVP_PKEY *key_from(const char *seed)
{
    u8 secret[SHA256_BYTES], public[1 + 2 * SHA256_BYTES];
    EVP_PKEY *key = NULL;

    if (strlen(seed) != (size_t)SHA256_HEX || parse_hex(seed, secret, sizeof(secret)) < 0)
        return NULL;
    secret[0] &= 0x7f;

    owned(BIGNUM) *number = BN_bin2bn(secret, sizeof(secret), NULL);
    owned(EC_GROUP) *curve = EC_GROUP_new_by_curve_name(NID_X9_62_prime256v1);
    owned(EC_POINT) *point = curve ? EC_POINT_new(curve) : NULL;
    owned(OSSL_PARAM_BLD) *parts = OSSL_PARAM_BLD_new();
    if (!number || !point || !parts || !EC_POINT_mul(curve, point, number, NULL, NULL, NULL) ||
        !EC_POINT_point2oct(curve, point, POINT_CONVERSION_UNCOMPRESSED, public, sizeof(public),
                            NULL) ||
        !OSSL_PARAM_BLD_push_utf8_string(parts, OSSL_PKEY_PARAM_GROUP_NAME, SN_X9_62_prime256v1,
                                         0) ||
        !OSSL_PARAM_BLD_push_BN(parts, OSSL_PKEY_PARAM_PRIV_KEY, number) ||
        !OSSL_PARAM_BLD_push_octet_string(parts, OSSL_PKEY_PARAM_PUB_KEY, public, sizeof(public)))
        return NULL;

    owned(OSSL_PARAM) *parameters = OSSL_PARAM_BLD_to_param(parts);
    owned(EVP_PKEY_CTX) *maker = EVP_PKEY_CTX_new_from_name(NULL, "EC", NULL);
    return parameters && maker && EVP_PKEY_fromdata_init(maker) > 0 &&
                   EVP_PKEY_fromdata(maker, &key, EVP_PKEY_KEYPAIR, parameters) > 0
               ? key
               : NULL;
}

struct extension {
    int kind;
    const char *value;
};

/* The authority is its own issuer. Strict clients want each key identified. */
static X509 *issue(const char *name, EVP_PKEY *key, long days, const struct extension *extensions)
{
    owned(X509) *made = X509_new();
    const X509 *issuer = authority ?: made;
    X509V3_CTX context;
    u64 serial = 0;

    if (!made || RAND_bytes((u8 *)&serial, sizeof(serial)) != 1 ||
        !X509_set_version(made, X509_VERSION_3) ||
        !ASN1_INTEGER_set_uint64(X509_get_serialNumber(made), serial >> 1 | 1) ||
        !X509_gmtime_adj(X509_getm_notBefore(made), -DAY_S) ||
        !X509_gmtime_adj(X509_getm_notAfter(made), days * DAY_S) ||
        !X509_NAME_add_entry_by_txt(X509_get_subject_name(made), authority ? "O" : "CN",
                                    MBSTRING_ASC, (const u8 *)name, -1, -1, 0) ||
        !X509_set_issuer_name(made, X509_get_subject_name(issuer)) || !X509_set_pubkey(made, key))
        return NULL;
    X509V3_set_ctx(&context, (X509 *)issuer, made, NULL, NULL, 0);
    for (; extensions->kind; extensions++) {
        owned(X509_EXTENSION) *added =
            X509V3_EXT_conf_nid(NULL, &context, extensions->kind, extensions->value);

        if (!added || !X509_add_ext(made, added, -1))
            return NULL;
    }
    return X509_sign(made, authority_key, EVP_sha256()) ? TAKE_PTR(made) : NULL;
}

static const char *without_brackets(const char *host, char room[static HOST_ROOM])
{
    (void)snprintf(room, HOST_ROOM, "%.*s", (int)strcspn(host + (*host == '['), "]"),
                   host + (*host == '['));
    return room;
}

static X509 *leaf_for(const char *host)
{
    char bare[HOST_ROOM], name[HOST_ROOM + 8];

    for (size_t i = 0; i < KEPT_LEAVES; i++)
        if (leaves[i].certificate && streq(leaves[i].host, host) &&
            gateway.now_ns < leaves[i].made_ns + LEAF_USE_NS)
            return leaves[i].certificate;

    struct leaf *leaf = &leaves[next_leaf++ % KEPT_LEAVES];
    (void)snprintf(leaf->host, sizeof(leaf->host), "%s", host);
    (void)snprintf(name, sizeof(name), "%s:%s", is_address_host(host) ? "IP" : "DNS",
                   without_brackets(host, bare));
    leaf->made_ns = gateway.now_ns;
    X509_free(leaf->certificate);
    return leaf->certificate =
               issue("agbpf", leaf_key, LEAF_DAYS,
                     (struct extension[]){{NID_basic_constraints, "critical,CA:FALSE"},
                                          {NID_key_usage, "critical,digitalSignature"},
                                          {NID_ext_key_usage, "serverAuth"},
                                          {NID_subject_alt_name, name},
                                          {NID_subject_key_identifier, "hash"},
                                          {NID_authority_key_identifier, "keyid:always"},
                                          {}});
}

static int choose_protocol(SSL *tls, const u8 **ret, u8 *ret_size, const u8 *offered, unsigned size,
                           void *data)
{
    static const u8 ours[] = "\x02h2\x08http/1.1\x08" AUTHORITY_PROTOCOL;

    return size && SSL_select_next_proto((u8 **)ret, ret_size, ours, sizeof(ours) - 1, offered,
                                         size) == OPENSSL_NPN_NEGOTIATED
               ? SSL_TLSEXT_ERR_OK
               : SSL_TLSEXT_ERR_NOACK;
}

static SSL_CTX *new_context(const SSL_METHOD *method)
{
    SSL_CTX *context = must_have(SSL_CTX_new(method));

    (void)SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    (void)SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF |
                                           SSL_OP_NO_TICKET);
    (void)SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ENABLE_PARTIAL_WRITE |
                                        SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                        SSL_MODE_NO_AUTO_CHAIN);
    (void)SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    (void)SSL_CTX_set_num_tickets(context, 0);
    (void)SSL_CTX_set_read_ahead(context, true);
    SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL); /* which only a server calls */
    return context;
}

int authority_open(const char *seed, const char *trusted)
{
    char digest[SHA256_HEX + 1] = "", name[64];

    (void)sha256_hex(seed, strlen(seed), digest);
    (void)snprintf(name, sizeof(name), "agbpf gateway %.16s", digest);
    also_trusted = must_have(strdup(trusted));
    if (!(authority_key = key_from(seed)) || !(leaf_key = EVP_EC_gen("P-256")))
        return -EINVAL;
    authority = issue(name, authority_key, AUTHORITY_DAYS,
                      (struct extension[]){{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                                           {NID_key_usage, "critical,keyCertSign,cRLSign"},
                                           {NID_subject_key_identifier, "hash"},
                                           {}});
    return authority ? 0 : -EINVAL;
}

void put_authority(struct buf *out)
{
    owned(BIO) *text = must_have(BIO_new(BIO_s_mem()));
    char *bytes = NULL;

    (void)PEM_write_bio_X509(text, authority);

    const long size = BIO_get_mem_data(text, &bytes);
    buf_put(out, bytes, size);
}

bool use_certificate(const char *text)
{
    owned(BIO) *keys = must_have(BIO_new_mem_buf(text, -1)),
               *chain = must_have(BIO_new_mem_buf(text, -1));
    EVP_PKEY *key = PEM_read_bio_PrivateKey(keys, NULL, NULL, (void *)"");
    owned(X509) *own = PEM_read_bio_X509(chain, NULL, NULL, NULL);

    for_callers = new_context(TLS_server_method());

    const bool fits =
        key && own && SSL_CTX_use_cert_and_key(for_callers, own, key, NULL, true) == 1;
    for (X509 *each; fits && (each = PEM_read_bio_X509(chain, NULL, NULL, NULL));)
        (void)SSL_CTX_add0_chain_cert(for_callers, each);
    EVP_PKEY_free(key);
    ERR_clear_error();
    return fits;
}

SSL *tls_for_client(int fd, const char *host)
{
    if (host && !for_clients)
        for_clients = new_context(TLS_server_method());

    X509 *leaf = host ? leaf_for(host) : NULL;
    owned(SSL) *tls = SSL_new(host ? for_clients : for_callers);
    if (!tls || !SSL_set_fd(tls, fd) ||
        (host && (!leaf || SSL_use_cert_and_key(tls, leaf, leaf_key, NULL, true) != 1)))
        return NULL;
    SSL_set_accept_state(tls);
    return TAKE_PTR(tls);
}

static void trust_authorities(SSL_CTX *context)
{
    owned(BIO) *text = must_have(BIO_new_mem_buf(also_trusted, -1));

    (void)SSL_CTX_set_default_verify_paths(context);
    for (X509 *each; (each = PEM_read_bio_X509(text, NULL, NULL, NULL)); X509_free(each))
        (void)X509_STORE_add_cert(SSL_CTX_get_cert_store(context), each);
    (void)X509_STORE_set_flags(SSL_CTX_get_cert_store(context), X509_V_FLAG_PARTIAL_CHAIN);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    ERR_clear_error();
}

SSL *tls_for_server(int fd, const char *host, bool offers_http2)
{
    const char *offer = offers_http2 ? "\x02h2\x08http/1.1" : "\x08http/1.1";
    char bare[HOST_ROOM];

    if (!for_servers)
        trust_authorities(for_servers = new_context(TLS_client_method()));

    owned(SSL) *tls = SSL_new(for_servers);
    if (!tls || !SSL_set_fd(tls, fd) || SSL_set_alpn_protos(tls, (const u8 *)offer, strlen(offer)))
        return NULL;
    SSL_set_hostflags(tls, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    if (is_address_host(host)
            ? !X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls), without_brackets(host, bare))
            : !SSL_set1_host(tls, host) || !SSL_set_tlsext_host_name(tls, host))
        return NULL;
    SSL_set_connect_state(tls);
    return TAKE_PTR(tls);
}
