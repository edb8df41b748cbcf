// SPDX-License-Identifier: Apache-2.0
/* A signature's entries in Rekor's logs, of its first version or its second. */
#include "artifact/keyless.h"

#include "base/text.h"

#include <openssl/pem.h>
#include <stdint.h>

#define SIGNATURE_LINE "\n\xe2\x80\x94 "
#define HINT_BYTES 4

/* PATH has dots between its members. Of an array it takes the only item. */
static const json_t *member_at(const json_t *value, const char *path)
{
    for (size_t size; *path; path += size + (path[size] == '.')) {
        size = strcspn(path, ".");
        value = json_object_getn(value, path, size);
        value = json_array_size(value) == 1 ? json_array_get(value, 0) : value;
    }
    return value;
}

static const char *text_at(const json_t *value, const char *path)
{
    return json_string_value(member_at(value, path)) ?: "";
}

/* Protobuf writes 64 bits as a string, and leaves 0 out. */
static bool read_count(const json_t *object, const char *key, u64 *ret)
{
    const json_t *value = json_object_get(object, key);

    *ret = json_integer_value(value);
    return json_is_string(value) ? parse_number(json_string_value(value), INT64_MAX, ret) == 0
                                 : *ret <= INT64_MAX;
}

static bool names_leaf(const struct hearing *hearing, const char *base64)
{
    auto_buf struct buf bytes = {};

    if (put_from_base64(&bytes, base64) < 0 || !bytes.size)
        return false;

    auto_fclose FILE *file = fmemopen(bytes.data, bytes.size, "r");
    auto_certificate X509 *named = !file                  ? NULL
                                   : bytes.data[0] == '-' ? PEM_read_X509(file, NULL, NULL, "")
                                                          : d2i_X509_fp(file, NULL);
    return named && X509_cmp(named, hearing->leaf) == 0;
}

static const struct entry_form {
    const char *kind, *version, *digest, *signature, *certificate;
    bool is_of_payload, encodes_twice;
} forms[] = {
    {"hashedrekord", "0.0.1", "data.hash.value", "signature.content", "signature.publicKey.content",
     false, false},
    {"hashedrekord", "0.0.2", "hashedRekordV002.data.digest", "hashedRekordV002.signature.content",
     "hashedRekordV002.signature.verifier.x509Certificate.rawBytes", false, false},
    {"dsse", "0.0.1", "payloadHash.value", "signatures.signature", "signatures.verifier", true,
     false},
    {"intoto", "0.0.2", "content.payloadHash.value", "content.envelope.signatures.sig",
     "content.envelope.signatures.publicKey", true, true},
};

static bool records_signing(const struct hearing *hearing, const struct entry_form *form,
                            const json_t *spec)
{
    const struct signing *signing = hearing->signing;
    const char *logged = text_at(spec, form->digest), *signature = text_at(spec, form->signature);
    auto_buf struct buf hex = {}, inner = {};
    u8 digest[SHA256_BYTES];

    memcpy(digest, signing->digest, sizeof(digest));
    if (form->is_of_payload && (!signing->payload || digest_bytes(signing->payload, digest) < 0))
        return false;
    if (form->encodes_twice)
        signature = put_from_base64(&inner, signature) < 0 ? "" : buf_text(&inner);
    buf_put_hex(&hex, digest, sizeof(digest));
    return (streq(logged, buf_text(&hex)) || base64_is(logged, digest, sizeof(digest))) &&
           base64_is(signature, signing->signature.data, signing->signature.size) &&
           names_leaf(hearing, text_at(spec, form->certificate));
}

static int check_body(const struct hearing *hearing, const struct buf *body, struct error *error)
{
    json_auto_t *json = json_loadb(body->data, body->size, JSON_REJECT_DUPLICATES, NULL);
    const char *kind = json_text(json, "kind"), *version = json_text(json, "apiVersion");

    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (streq(kind, forms[i].kind) && streq(version, forms[i].version))
            return records_signing(hearing, &forms[i], json_object_get(json, "spec"))
                       ? 0
                       : fail(error, -EKEYREJECTED, "its entry in the log is of another signature");
    return fail(error, -EKEYREJECTED, "its entry in the log is of an unknown kind, %.40s %.20s",
                kind, version);
}

/* As RFC 9162 verifies it, in section 2.1.3.2. */
static bool leads_to_root(const json_t *proof, const struct buf *body, u64 index, u64 size,
                          u8 hash[static SHA256_BYTES])
{
    auto_buf struct buf node = {};
    u64 last = size - 1;

    buf_putc(&node, 0);
    buf_put(&node, body->data, body->size);
    if (index >= size || digest_bytes(&node, hash) < 0)
        return false;
    json_foreach_item(step, json_object_get(proof, "hashes")) {
        const bool is_right = (index & 1) || index == last;

        buf_clear(&node);
        buf_putc(&node, 1);
        buf_put(&node, hash, is_right ? 0 : SHA256_BYTES);
        if (!last || put_from_base64(&node, json_string_value(step) ?: "") < 0)
            return false;
        buf_put(&node, hash, is_right ? SHA256_BYTES : 0);
        if (node.size != 1 + 2 * SHA256_BYTES || digest_bytes(&node, hash) < 0)
            return false;
        for (; is_right && index && !(index & 1); last >>= 1)
            index >>= 1;
        index >>= 1;
        last >>= 1;
    }
    return !last && base64_is(json_text(proof, "rootHash"), hash, SHA256_BYTES);
}

/* A signed note: the log's name, size and hash, a blank line, and then lines of signatures. Those
 * of witnesses are passed over. */
static bool is_checkpoint_of(const char *note, const json_t *log, time_t time, u64 size,
                             const u8 hash[static SHA256_BYTES])
{
    const char *end = strstr(note, "\n\n");
    auto_buf struct buf expected = {}, id = {};
    int tries = 0;

    buf_printf(&expected, "\n%llu\n", size);
    put_base64(&expected, hash, SHA256_BYTES);
    buf_putc(&expected, '\n');
    if (!end || *note == '\n' || !after_prefix(strchr(note, '\n'), buf_text(&expected)) ||
        put_from_base64(&id, text_at(log, "logId.keyId")) < 0 || id.size < HINT_BYTES)
        return false;

    const struct buf message = {(char *)note, end + 1 - note, 0, false};
    for (const char *line = end;
         tries < MAX_WITNESSES && (line = strstr(line + 1, SIGNATURE_LINE));) {
        const char *name = line + strlen(SIGNATURE_LINE), *word = name + strcspn(name, " \n");
        auto_free char *base64 = *word == ' ' ? strndup(word + 1, strcspn(word + 1, "\n")) : NULL;
        auto_buf struct buf bytes = {};

        if (!base64 || put_from_base64(&bytes, base64) < 0 || bytes.size <= HINT_BYTES ||
            memcmp(bytes.data, id.data, HINT_BYTES) != 0)
            continue;
        if (log_signed(log, time, &message, bytes.data + HINT_BYTES, bytes.size - HINT_BYTES))
            return true;
        tries++;
    }
    return false;
}

static int check_proof(const json_t *proof, const struct buf *body, const json_t *log, time_t time,
                       struct error *error)
{
    u8 hash[SHA256_BYTES];
    u64 index, size;

    if (!read_count(proof, "logIndex", &index) || !read_count(proof, "treeSize", &size) ||
        !leads_to_root(proof, body, index, size, hash))
        return fail(error, -EKEYREJECTED, "the proof that it is in the log is missing or wrong");
    return is_checkpoint_of(text_at(proof, "checkpoint.envelope"), log, time, size, hash)
               ? 0
               : fail(error, -EKEYREJECTED, "the log did not sign the checkpoint of its proof");
}

/* Only this makes the entry's time the log's word. */
static int hear_promise(struct hearing *hearing, const json_t *entry, const struct buf *body,
                        const struct buf *id, const json_t *log, struct error *error)
{
    auto_buf struct buf message = {}, signature = {};
    u64 time = 0, index = 0;
    const bool is_sound =
        read_count(entry, "integratedTime", &time) && read_count(entry, "logIndex", &index);

    buf_puts(&message, "{\"body\":\"");
    put_base64(&message, body->data, body->size);
    buf_printf(&message, "\",\"integratedTime\":%llu,\"logID\":\"", time);
    buf_put_hex(&message, (u8 *)id->data, id->size);
    buf_printf(&message, "\",\"logIndex\":%llu}", index);
    if (!is_sound ||
        put_from_base64(&signature, text_at(entry, "inclusionPromise.signedEntryTimestamp")) < 0 ||
        !log_signed(log, (time_t)time, &message, signature.data, signature.size))
        return fail(error, -EKEYREJECTED, "the log did not sign the time of its entry");
    hearing->times[hearing->time_count++] = (time_t)time;
    return 0;
}

/* Returns whether the log is a trusted one. */
static int hear_entry(struct hearing *hearing, const json_t *entry, struct error *error)
{
    const json_t *proof = json_object_get(entry, "inclusionProof");
    const bool has_promise = json_is_object(json_object_get(entry, "inclusionPromise"));
    auto_buf struct buf id = {}, body = {};

    if (put_from_base64(&id, text_at(entry, "logId.keyId")) < 0 ||
        put_from_base64(&body, json_text(entry, "canonicalizedBody")) < 0 || !body.size)
        return fail(error, -EKEYREJECTED, "its entry in the log is damaged");

    const json_t *log = find_log(json_object_get(hearing->root, "tlogs"), id.data, id.size);
    if (!log)
        return 0;

    int r = has_promise ? hear_promise(hearing, entry, &body, &id, log, error) : 0;
    if (r == 0 && !hearing->time_count)
        return fail(error, -EKEYREJECTED,
                    "it has no timestamp by an authority of the trusted root");
    /* Only the first version of bundles lets a promise do. */
    if (r == 0 && (!has_promise || member_at(proof, "checkpoint") ||
                   !ends_with(json_text(hearing->signing->bundle, "mediaType"), "version=0.1")))
        r = check_proof(proof, &body, log, hearing->times[hearing->time_count - 1], error);
    return r ?: check_body(hearing, &body, error) ?: 1;
}

int hear_logs(struct hearing *hearing, struct error *error)
{
    const json_t *entries = json_object_get(hearing->material, "tlogEntries");
    bool is_logged = false;

    if (json_array_size(entries) > MAX_WITNESSES)
        return fail(error, -EKEYREJECTED, "it is over the limit of %d entries in logs",
                    MAX_WITNESSES);
    json_foreach_item(entry, entries) {
        const int r = hear_entry(hearing, entry, error);

        if (r < 0)
            return r;
        is_logged |= r;
    }
    return is_logged
               ? 0
               : fail(error, -EKEYREJECTED, "it is in no transparency log of the trusted root");
}
