// SPDX-License-Identifier: Apache-2.0
#include "audit/verify.h"

#include "base/json.h"
#include "base/text.h"

const char *const damage_names[] = {"none", "changed", "removed", "added", "reordered"};

/* All that is needed of a line once the reader has moved on. */
struct seen {
    struct link link; /* seq 0 if the line is no record */
    char digest[SHA256_HEX + 1];
    const char *segment;
    u64 number;
    bool torn;
};

static bool is_start_of(const struct line *line, const struct link *expected)
{
    auto_buf struct buf start = {};

    put_link(&start, expected);
    return !start.failed &&
           memcmp(line->text, start.data, line->size < start.size ? line->size : start.size) == 0;
}

static bool is_json(const struct line *line)
{
    json_auto_t *record = json_loadb(line->text, line->size, 0, NULL);

    return record != NULL;
}

static int see_next(struct reader *reader, const struct link *expected, struct seen *ret,
                    struct error *error)
{
    struct line line;
    const int r = reader_next(reader, &line, error);

    ret->link.seq = 0;
    if (r <= 0)
        return r;
    ret->segment = line.segment;
    ret->number = line.number;
    ret->torn = line.unfinished && is_start_of(&line, expected);
    /* No later record may vouch for the last line that has been read. */
    if (reader->taken < reader->block.size || is_json(&line))
        (void)parse_link(&line, &ret->link);
    if (sha256_hex(line.text, line.size, ret->digest) < 0)
        return fail(error, -EIO, "OpenSSL cannot compute SHA-256");
    return 1;
}

static bool follows(const struct seen *seen, const struct link *expected)
{
    return seen->link.seq == expected->seq && streq(seen->link.prev, expected->prev);
}

static int blame(struct verification *result, enum damage damage, u64 seq, const struct seen *line)
{
    result->damage = damage;
    result->seq = seq;
    result->line = line->number;
    (void)snprintf(result->segment, sizeof(result->segment), "%s", line->segment);
    return 0;
}

/* BAD is not the EXPECTED successor of BEFORE. The lines after it tell what happened. */
static int diagnose(struct reader *reader, const struct link *expected, const struct seen *before,
                    const struct seen *bad, struct verification *result, struct error *error)
{
    const u64 seq = expected->seq;
    struct seen next;
    int r = see_next(reader, expected, &next, error);
    const bool vouched = next.link.seq && streq(next.link.prev, bad->digest);

    if (r < 0)
        return r;
    if (bad->link.seq && bad->link.seq == seq - 1 && vouched && !streq(bad->digest, before->digest))
        return blame(result, DAMAGE_ADDED, seq - 1, before); /* a forgery stood in its place */
    if (follows(&next, expected) && bad->link.seq != seq + 1 && bad->link.seq <= seq)
        return blame(result, DAMAGE_ADDED, bad->link.seq ?: seq, bad);
    if (bad->link.seq == seq)
        return seq > 1 && (vouched || r == 0) ? blame(result, DAMAGE_CHANGED, seq - 1, before)
                                              : blame(result, DAMAGE_CHANGED, seq, bad);
    if (!bad->link.seq || streq(bad->link.prev, expected->prev))
        return blame(result, DAMAGE_CHANGED, seq, bad);
    if (bad->link.seq < seq)
        return blame(result, DAMAGE_ADDED, bad->link.seq, bad);
    while (r > 0 && next.link.seq != seq)
        r = see_next(reader, expected, &next, error);
    return r < 0 ? r : blame(result, r ? DAMAGE_REORDERED : DAMAGE_REMOVED, seq, r ? &next : bad);
}

int verify_log(const char *folder, struct verification *ret, struct error *error)
{
    CLEANUP(reader_done) struct reader reader = {};
    struct link expected = FIRST_LINK;
    struct seen before = {}, seen;
    int r = reader_open(&reader, folder, error);

    *ret = (struct verification){};
    if (r == 0 && !reader.segment_count)
        return fail(error, -ENOENT,
                    "%s has no *" SEGMENT_SUFFIX " segment, so there is nothing to verify", folder);
    while (r >= 0 && (r = see_next(&reader, &expected, &seen, error)) > 0) {
        if (seen.torn && !seen.link.seq && reader.next_segment == reader.segment_count) {
            ret->torn = true;
            break;
        }
        if (!follows(&seen, &expected))
            return diagnose(&reader, &expected, &before, &seen, ret, error);
        before = seen;
        ret->seq = expected.seq++;
        memcpy(expected.prev, seen.digest, sizeof(expected.prev));
    }
    memcpy(ret->head, expected.prev, sizeof(ret->head));
    return r < 0 ? r : 0;
}
