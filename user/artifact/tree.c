// SPDX-License-Identifier: Apache-2.0
#include "artifact/tree.h"

#include "base/file.h"
#include "base/progress.h"
#include "base/text.h"
#include "policy/compile/seals.h"

#include <fcntl.h>
#include <fts.h>

struct survey {
    size_t root_size, path_size;
    json_t *tree;
    struct buf *seals;
    u64 bytes;
};

static void count_bytes(void *data, size_t size)
{
    struct survey *survey = data;

    show_progress("hashing, %llu MiB in %zu files so far", (survey->bytes += size) >> 20,
                  json_object_size(survey->tree) + 1);
}

static void add_seal(struct survey *survey, const char *path, const struct stat *status)
{
    const struct seal seal = {seal_key(path + survey->root_size), status->st_ino,
                              changed_ns(status)};

    if (survey->seals)
        buf_put(survey->seals, &seal, sizeof(seal));
}

static int digest_settled(struct survey *survey, const char *path, char ret[static SHA256_HEX + 1])
{
    auto_close int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_VERIFYING);
    struct stat before, after = {};

    if (fd < 0 || fstat(fd, &before) < 0)
        return negative_errno();
    if (survey->seals)
        let_change_time_settle(&before);

    const int r = !S_ISREG(before.st_mode) ? -EBUSY : sha256_file(fd, ret, count_bytes, survey) ?: or_errno(fstat(fd, &after));
    if (r < 0 || changed_ns(&after) != changed_ns(&before))
        return r ?: -EBUSY;
    add_seal(survey, path, &before);
    return 0;
}

static int add_entry(struct survey *survey, const FTSENT *entry, struct error *error)
{
    const bool is_link = entry->fts_info == FTS_SL;
    const char *path = entry->fts_path, *shown = path + survey->root_size;
    auto_free char *target = is_link ? read_link_at(AT_FDCWD, path) : NULL;
    auto_buf struct buf name = {};
    char hex[SHA256_HEX + 1];

    if (entry->fts_info == FTS_D || entry->fts_info == FTS_DP)
        return 0;
    if (entry->fts_errno || (!is_link && entry->fts_info != FTS_F))
        return fail(error, -EINVAL, "%s %s", shown,
                    entry->fts_errno ? strerror(entry->fts_errno)
                                     : "is not a file, a folder or a symlink");
    if (json_object_size(survey->tree) == MAX_SEALS)
        return fail(error, -EINVAL, "it is over the limit of %d files", MAX_SEALS);

    const int r = is_link ? sha256_hex(target ?: "", strlen(target ?: ""), hex)
                          : digest_settled(survey, path, hex);
    if (r < 0)
        return fail(error, -EINVAL, "%s: %s", shown,
                    r == -EBUSY ? "it changed while it was read" : strerror(-r));
    if (is_link)
        add_seal(survey, path, entry->fts_statp);
    put_lossless(&name, entry->fts_level ? path + survey->path_size + 1 : ".");
    return json_object_set_new(survey->tree, buf_text(&name),
                               json_sprintf("%s%s", is_link ? "link:" : "", hex)) < 0
               ? fail(error, -ENOMEM, "%m")
               : 0;
}

static int compare_names(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

int survey_tree(const char *root, const char *path, json_t **ret, struct buf *seals,
                struct error *error)
{
    json_auto_t *tree = json_object();
    auto_buf struct buf whole = {};
    int r = 0;

    buf_printf(&whole, "%s%s", root, path);

    struct survey survey = {strlen(root), whole.size - ends_with(path, "/"), tree, seals, 0};
    FTS *walk = fts_open((char *[]){(char *)buf_text(&whole), NULL}, FTS_PHYSICAL | FTS_NOCHDIR,
                         compare_names);
    if (!walk)
        return fail(error, -EINVAL, "cannot read %s: %s", path, strerror(errno));
    for (const FTSENT *entry; r == 0 && (errno = 0, entry = fts_read(walk));)
        r = add_entry(&survey, entry, error);
    if (r == 0 && errno)
        r = fail(error, negative_errno(), "cannot read %s: %m", path);
    (void)fts_close(walk);
    end_progress();
    if (r == 0)
        *ret = json_incref(tree);
    return r;
}

json_t *tree_to_statement(json_t *tree)
{
    json_t *subjects = json_array();

    json_foreach_member(name, value, tree) {
        const char *link = after_prefix(json_string_value(value), "link:");

        append_item(subjects, json_pack("{ss s{ss} so*}", "name", name, "digest", "sha256",
                                        link ?: json_string_value(value), "annotations",
                                        link ? json_pack("{sb}", "symlink", true) : NULL));
    }
    return make_statement(subjects, TREE_PREDICATE);
}

json_t *statement_to_tree(const json_t *statement)
{
    json_t *tree = json_object();

    json_foreach_item(subject, json_object_get(statement, "subject"))
        if (json_optional(subject, "name"))
            set_member(tree, json_text(subject, "name"),
                       json_sprintf("%s%s",
                                    json_flag(json_object_get(subject, "annotations"), "symlink")
                                        ? "link:"
                                        : "",
                                    json_text_at(subject, "digest.sha256")));
    return tree;
}

json_t *compare_trees(json_t *before, json_t *after)
{
    json_t *changes = json_array();

    json_foreach_member(name, digest, before)
        if (!json_equal(digest, json_object_get(after, name)))
            append_item(changes, json_pack("{ss ss}", "name", name, "change",
                                           json_object_get(after, name) ? "changed" : "removed"));
    json_foreach_member(name, digest, after)
        if (!json_object_get(before, name))
            append_item(changes, json_pack("{ss ss}", "name", name, "change", "added"));
    return changes;
}
