// SPDX-License-Identifier: Apache-2.0
#include "audit/checkpoint.h"

#include "audit/members.h"
#include "base/json.h"
#include "base/text.h"

#define TYPE_MEMBER "\",\"type\":\"checkpoint\","
#define SIGNATURE_MEMBER ",\"signature\":\""
#define SIGNATURE_TAIL (sizeof(SIGNATURE_MEMBER "\"}") - 1 + 2 * (size_t)SIGNATURE_BYTES)
#define MAX_CHECKPOINT_BYTES 4096

static bool has_at(const struct line *line, size_t at, const char *text)
{
    return at <= line->size && line->size - at >= strlen(text) &&
           memcmp(line->text + at, text, strlen(text)) == 0;
}

bool looks_like_checkpoint(const struct line *line)
{
    const char *time = record_time(line);

    return has_at(line, line->size - SIGNATURE_TAIL, SIGNATURE_MEMBER) ||
           (time && has_at(line, time - line->text + TIME_TEXT_SIZE, TYPE_MEMBER));
}

/* Nothing vouches for the signature's own spelling, so it has only one. */
static bool is_signed(const struct line *line, const char *hex, const struct public_key *key)
{
    auto_buf struct buf tail = {};
    u8 signature[SIGNATURE_BYTES];

    if (parse_hex(hex, signature, sizeof(signature)) < 0)
        return false;
    buf_puts(&tail, SIGNATURE_MEMBER);
    buf_put_hex(&tail, signature, sizeof(signature));
    buf_puts(&tail, "\"}");
    return !tail.failed && has_at(line, line->size - tail.size, buf_text(&tail)) &&
           signature_is_valid(key, line->text, line->size - tail.size, signature);
}

int read_checkpoint(const struct line *line, struct checkpoint *ret)
{
    json_auto_t *record = line->size > MAX_CHECKPOINT_BYTES
                              ? NULL
                              : json_loadb(line->text, line->size, JSON_REJECT_DUPLICATES, NULL);
    struct checkpoint checkpoint = {.removed_to =
                                        json_count(json_object_get(record, "removed"), "to")};

    /* Every format must be signed in this way, or a changed digit would pass for a later one. */
    if (!parse_link(line, &checkpoint.link) ||
        parse_hex(json_text(record, "key"), checkpoint.key.bytes, KEY_BYTES) < 0 ||
        !is_signed(line, json_text(record, "signature"), &checkpoint.key))
        return -EBADMSG;
    if (json_count(record, "version") > CHECKPOINT_VERSION)
        return -EPROTO;
    if (parse_hex(json_text(record, "next"), checkpoint.next.bytes, KEY_BYTES) < 0)
        return -EBADMSG;
    (void)snprintf(checkpoint.time, sizeof(checkpoint.time), "%s", json_text(record, "time"));
    *ret = checkpoint;
    return 0;
}

static void put_hex_member(struct buf *out, const char *key, const u8 *bytes, size_t size)
{
    put_raw_member(out, key, "\"");
    buf_put_hex(out, bytes, size);
    buf_putc(out, '"');
}

void sign_checkpoint(struct buf *out, size_t start, const struct signer *signer)
{
    const struct public_key next = signer_next_key(signer);
    u8 signature[SIGNATURE_BYTES];

    put_hex_member(out, "key", signer->key.bytes, KEY_BYTES);
    put_hex_member(out, "next", next.bytes, KEY_BYTES);
    if (out->failed)
        return;
    signer_sign(signer, out->data + start, out->size - start, signature);
    put_hex_member(out, "signature", signature, sizeof(signature));
}

int find_last_checkpoint(const char *folder, struct buf *out, struct error *error)
{
    CLEANUP(reader_done) struct reader reader = {};
    int r = reader_open(&reader, folder, error);
    const size_t count = reader.segment_count;
    struct line line;
    struct link link;

    /* A segment is closed by a checkpoint, so no earlier one can have the newest. */
    for (size_t back = 1; back <= 2 && back <= count && !out->size && r >= 0; back++) {
        reader_select(&reader, count - back, count - back + 1);
        while ((r = reader_next(&reader, &line, error)) > 0) {
            if (looks_like_checkpoint(&line) && parse_link(&line, &link) &&
                (!line.unfinished || is_json(&line))) {
                out->size = 0;
                buf_put(out, line.text, line.size);
            }
        }
    }
    return r;
}
