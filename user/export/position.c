// SPDX-License-Identifier: Apache-2.0
#include "export/position.h"

#include "base/file.h"
#include "base/json.h"
#include "base/places.h"

#define POSITION_VERSION 1
#define FILE_NAME "position.json"

/* A folder for each, since a file is replaced by way of a fixed name beside it. */
static const char *positions_folder(struct buf *out, const char *name)
{
    buf_printf(out, "%s/exports/%s", place(PLACE_STATE), name);
    return buf_text(out);
}

/* The child's user is new each time, so the folder is anyone's. The one above it is root's alone.
 */
void position_make_folder(const char *name)
{
    auto_buf struct buf above = {}, path = {};
    auto_close int all = open_made_directory(positions_folder(&above, "."), 0700),
                   own = open_made_directory(positions_folder(&path, name), 0700);

    if (fchmod(all, 0700) == 0)
        (void)fchmod(own, 0777);
}

int position_load(const char *name, struct export_position *ret, struct error *error)
{
    auto_buf struct buf path = {};
    auto_close int dir = open_directory(positions_folder(&path, name));
    json_auto_t *saved = NULL;

    (void)read_json_at(dir, FILE_NAME, 4096, 0, &saved);
    if (json_count(saved, "version") > POSITION_VERSION)
        return fail(error, -EPROTO, "a later agbpf saved its position in %s", buf_text(&path));
    *ret = (struct export_position){.confirmed.seq = json_count(saved, "seq"),
                                    .confirmed.offset = json_count(saved, "offset"),
                                    .left_out = json_count(saved, "left_out"),
                                    .refused_ns = json_count(saved, "refused_ns")};
    (void)snprintf(ret->confirmed.digest, sizeof(ret->confirmed.digest), "%s",
                   json_text(saved, "digest"));
    (void)snprintf(ret->refusal, sizeof(ret->refusal), "%s", json_text(saved, "refusal"));
    (void)snprintf(ret->problem, sizeof(ret->problem), "%s", json_text(saved, "problem"));
    return 0;
}

int position_save(const char *name, const struct export_position *position)
{
    auto_buf struct buf path = {};
    auto_close int dir = open_directory(positions_folder(&path, name));
    json_auto_t *saved = json_pack(
        "{si sI sI ss so sI so sI}", "version", POSITION_VERSION, "seq",
        (json_int_t)position->confirmed.seq, "offset", (json_int_t)position->confirmed.offset,
        "digest", position->confirmed.digest, "problem", json_lossless(position->problem),
        "left_out", (json_int_t)position->left_out, "refusal", json_lossless(position->refusal),
        "refused_ns", (json_int_t)position->refused_ns);

    return dir < 0 ? dir : replace_json_at(dir, FILE_NAME, saved, true);
}
