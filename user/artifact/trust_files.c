// SPDX-License-Identifier: Apache-2.0
#include "artifact/host_policy.h"

#include "base/file.h"
#include "base/places.h"
#include "base/text.h"

#include <agbpf/limits.h>

#include <fcntl.h>

static const char *const own_keys[] = {"allowLocal", "allowUnsigned", "repositories", NULL};

/* The value of the first of these keys, in any letter case. */
static const struct node *member_among(const struct node *map, const char *const *keys)
{
    for (size_t i = 0; map && map->type == NODE_MAP && i < map->children.count; i += 2)
        if (find_word(map->children.items[i]->text, keys) >= 0)
            return map->children.items[i + 1];
    return NULL;
}

/* A ToolPolicy; or a map that is no policy of any kind, such as a signature bundle. */
static bool is_another_document(const struct node *root)
{
    const struct node *kind = member_among(root, TEXTS("kind"));

    if (root->type != NODE_MAP || member_among(root, own_keys) ||
        member_among(member_among(root, TEXTS("spec")), own_keys))
        return false;
    return kind ? find_word(kind->text, TEXTS("ToolPolicy")) == 0
                : root->children.count && !member_among(root, TEXTS("apiVersion", "spec", "<<"));
}

/* A slip in a ToolPolicy must not stop every other agent from starting. */
static bool is_draft_of_another(const char *text)
{
    for (const char *const *key = own_keys; *key; key++)
        if (strcasestr(text, *key))
            return false;
    return strcasestr(text, "ToolPolicy") && !strcasestr(text, "factPolicy");
}

static bool is_another_file(struct buf *text)
{
    auto_context struct context trial = {};
    const nodes roots = parse_documents(&trial, "", buf_text(text), text->size);

    vec_foreach(root, &roots)
        if (!is_another_document(*root))
            return false;
    return roots.count || is_draft_of_another(buf_text(text));
}

static void report_unreadable(struct context *context, const char *path, int r, bool *unseen)
{
    if (r == -EACCES && unseen)
        *unseen = true;
    else
        report(context, (struct position){.file = path}, "%s",
               r == -EFBIG ? "it is over the limit of 8 MiB" : strerror(-r));
}

static void take_file(struct context *context, const char *path, nodes *found, bool *unseen)
{
    auto_close int fd = or_errno(open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
    auto_buf struct buf text = {};
    struct stat status = {};
    const int r = fd < 0 ? fd : or_errno(fstat(fd, &status)) ?: read_fd(fd, MAX_POLICY_BYTES, &text);

    if (r < 0)
        report_unreadable(context, path, r, unseen);
    if (r < 0 || is_another_file(&text))
        return;

    const nodes roots = parse_documents(context, path, buf_text(&text), text.size);
    if ((status.st_uid && status.st_uid != geteuid()) || (status.st_mode & 022))
        report(context, (struct position){.file = path},
               "it must be root's, and nobody else may write it");
    vec_foreach(root, &roots)
        if (!is_another_document(*root))
            vec_push(&context->arena, found, *root);
}

/* Emacs leaves a lock beside a file that it edits, and macOS the attributes of one it copies. */
static int may_hold_one(const struct dirent *entry)
{
    const char *name = entry->d_name;

    return find_word(strrchr(name, '.') ?: "", TEXTS(".yaml", ".yml", ".json")) >= 0 &&
           !streq(name, "agbpf.yaml") && !after_prefix(name, ".#") && !after_prefix(name, "._");
}

nodes find_trust_documents(struct context *context, bool *unseen)
{
    struct dirent **entries = NULL;
    const int count = or_errno(scandir(place(PLACE_CONFIG), &entries, may_hold_one, alphasort));
    nodes found = {};

    if (count < 0 && count != -ENOENT)
        report_unreadable(context, place(PLACE_CONFIG), count, unseen);
    for (int i = 0; i < count; i++) {
        take_file(context,
                  arena_printf(&context->arena, "%s/%s", place(PLACE_CONFIG), entries[i]->d_name),
                  &found, unseen);
        free(entries[i]);
    }
    free((void *)entries);
    return found;
}
