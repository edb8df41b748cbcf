// SPDX-License-Identifier: Apache-2.0
#include "gateway/decoder.h"

#include "base/text.h"
#include "gateway/gateway.h"

#include <zlib.h>
#include <zstd.h>

#define PIECE_BYTES 16384
#define GZIP_WINDOW (MAX_WBITS + 16)
#define ZSTD_WINDOW_LOG 23 /* RFC 9659 */

int decoder_open(struct decoder *decoder, const struct fields *fields)
{
    const int found = find_word(field_value(fields, "content-encoding") ?: "",
                                TEXTS("", "identity", "gzip", "x-gzip", "zstd"));

    if (found < 0 || count_fields(fields, "content-encoding") > 1)
        return -ENOTSUP;
    if (found == 4) {
        *decoder = (struct decoder){DECODES_ZSTD, .state = must_have(ZSTD_createDStream())};
        (void)ZSTD_DCtx_setParameter(decoder->state, ZSTD_d_windowLogMax, ZSTD_WINDOW_LOG);
    } else if (found >= 2) {
        *decoder = (struct decoder){DECODES_GZIP, .state = new_zeroed(z_stream)};
        if (inflateInit2(decoder->state, GZIP_WINDOW) != Z_OK)
            out_of_memory();
    }
    return decoder->kind != DECODES_NOTHING;
}

void decoder_done(struct decoder *decoder)
{
    if (decoder->kind == DECODES_ZSTD)
        (void)ZSTD_freeDStream(decoder->state);
    if (decoder->kind == DECODES_GZIP) {
        (void)inflateEnd(decoder->state);
        free(decoder->state);
    }
    *decoder = (struct decoder){};
}

static int step_gzip(struct decoder *decoder, ZSTD_inBuffer *in, ZSTD_outBuffer *out)
{
    z_stream *stream = decoder->state;

    if (decoder->is_at_end && in->size)
        (void)inflateReset(stream);
    stream->next_in = (u8 *)in->src;
    stream->avail_in = in->size;
    stream->next_out = out->dst;
    stream->avail_out = out->size;

    const int code = inflate(stream, Z_SYNC_FLUSH);
    in->pos = in->size - stream->avail_in;
    out->pos = out->size - stream->avail_out;
    decoder->is_at_end = code == Z_STREAM_END;
    return code == Z_OK || code == Z_STREAM_END || code == Z_BUF_ERROR ? 0 : -EBADMSG;
}

static int step_zstd(struct decoder *decoder, ZSTD_inBuffer *in, ZSTD_outBuffer *out)
{
    const size_t wanted = ZSTD_decompressStream(decoder->state, out, in);

    decoder->is_at_end = !wanted;
    return ZSTD_isError(wanted) ? -EBADMSG : 0;
}

int decode(struct decoder *decoder, struct queue *from, struct queue *to, size_t most)
{
    char bytes[PIECE_BYTES];

    while (queue_size(to) < most &&
           (queue_size(from) || (decoder->may_hold_more && !decoder->is_at_end))) {
        ZSTD_inBuffer in = {queue_front(from), queue_size(from), 0};
        ZSTD_outBuffer out = {bytes, sizeof(bytes), 0};
        const int r = (decoder->kind == DECODES_GZIP ? step_gzip : step_zstd)(decoder, &in, &out);

        if (r < 0)
            return r;
        decoder->has_begun = true;
        decoder->may_hold_more = out.pos == out.size;
        queue_take(from, in.pos);
        queue_put(to, bytes, out.pos);
    }
    return 0;
}

/* A part of what is compressed cannot be decoded. */
void offer_only_decodable(struct fields *fields)
{
    const bool is_whole = !field_value(fields, "range"),
               gzip = is_whole && field_lists(fields, "accept-encoding", "gzip"),
               zstd = is_whole && field_lists(fields, "accept-encoding", "zstd");

    if (field_value(fields, "accept-encoding"))
        set_field(fields, "Accept-Encoding",
                  gzip && zstd ? "gzip, zstd"
                  : gzip       ? "gzip"
                  : zstd       ? "zstd"
                               : "identity");
    drop_field(fields, "sec-websocket-extensions");
}
