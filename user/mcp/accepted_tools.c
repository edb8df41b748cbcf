// SPDX-License-Identifier: Apache-2.0
#include "mcp/accepted_tools.h"

#include "base/file.h"
#include "base/text.h"

#define VERSION 1
#define MAX_FILE_BYTES (16U << 20)

static int load(int dir, const char *file, json_t **ret, struct error *error)
{
    if (read_json_at(dir, file, MAX_FILE_BYTES, JSON_REJECT_DUPLICATES, ret) == -ENOENT)
        *ret = json_pack("{si s{}}", "version", VERSION, "tools");
    if (json_count(*ret, "version") > VERSION)
        return fail(error, -EPROTO, "the accepted tools in %s were saved by a later agbpf", file);
    if (!json_is_object(json_object_get(*ret, "tools")))
        return fail(
            error, -EBADMSG,
            "the accepted tools in %s cannot be read; remove that file to accept them afresh",
            file);
    return 0;
}

static int save_if_changed(int dir, const char *file, const json_t *saved, const json_t *before,
                           struct error *error)
{
    auto_buf struct buf text = {};

    if (json_equal(saved, before))
        return 0;
    put_json_line(&text, saved);
    if (text.size > MAX_FILE_BYTES || json_object_size(json_object_get(saved, "tools")) > MAX_TOOLS)
        return fail(error, -EFBIG, "the tools in %s are over the limit of %d, or of 16 MiB", file,
                    MAX_TOOLS);

    const int r = buf_result(&text) ?: replace_file_at(dir, file, text.data, text.size, true);
    return r < 0 ? fail(error, r, "cannot save the accepted tools in %s: %m", file) : 0;
}

int check_offered_tools(int dir, const char *file, const json_t *offers, json_t **ret,
                        struct error *error)
{
    json_auto_t *saved = NULL, *changed = json_array();
    int r = load(dir, file, &saved, error);
    json_auto_t *before = json_deep_copy(saved);
    json_t *tools = json_object_get(saved, "tools");

    json_foreach_item(offer, r < 0 ? NULL : offers) {
        const char *name = json_text(offer, "name"), *digest = json_text(offer, "digest");
        const char *accepted = json_optional(json_object_get(tools, name), "accepted") ?: digest;
        const bool differs = !streq(accepted, digest);

        if ((differs && json_array_append_new(changed, json_string(name)) < 0) ||
            json_object_set_new(tools, name,
                                json_pack("{ss ss* ss*}", "accepted", accepted, "offered",
                                          differs ? digest : NULL, "definition",
                                          differs ? json_text(offer, "definition") : NULL)) < 0)
            return fail(error, -ENOMEM, "%m");
    }
    if ((r = r ?: save_if_changed(dir, file, saved, before, error)) == 0)
        *ret = json_incref(changed);
    return r;
}

int accept_offered_tools(int dir, const char *file, const json_t *names, json_t *accepted,
                         struct error *error)
{
    json_auto_t *saved = NULL;
    const int r = load(dir, file, &saved, error);
    json_auto_t *before = json_deep_copy(saved);

    json_foreach_member(name, tool, r < 0 ? NULL : json_object_get(saved, "tools")) {
        const char *offered = json_optional(tool, "offered");

        if (json_array_size(names) && !json_lists(names, name))
            continue;
        (void)json_array_append_new(accepted, json_pack("{ss ss sb ss*}", "name", name, "digest",
                                                        offered ?: json_text(tool, "accepted"),
                                                        "changed", offered != NULL, "definition",
                                                        json_optional(tool, "definition")));
        if (offered && json_object_set_new(tool, "accepted", json_string(offered)) == 0)
            remove_members(tool, TEXTS("offered", "definition"));
    }
    return r ?: save_if_changed(dir, file, saved, before, error);
}
