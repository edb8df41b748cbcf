// SPDX-License-Identifier: Apache-2.0
/* Models on Hugging Face's hub, or on whatever HF_ENDPOINT names. */
#include "base/file.h"
#include "base/text.h"
#include "http/fields.h"
#include "models/transfer.h"

#include <fcntl.h>

#define DEFAULT_ENDPOINT "https://huggingface.co"
#define NAME_CHARACTERS VARIABLE_CHARACTERS ".-"
#define MAX_LISTING_BYTES (16U << 20)
#define MAX_PAGES 1000
#define GIT_ID_HEX 40

static const char *variable(const char *name)
{
    const char *value = getenv(name);

    return value && *value ? value : NULL;
}

/* Where the hub's own client looks, in its order. */
static const char *find_token(struct arena *arena, const char *home)
{
    const char *cache = variable("XDG_CACHE_HOME") ?: arena_printf(arena, "%s/.cache", home),
               *folder = variable("HF_HOME") ?: arena_printf(arena, "%s/huggingface", cache),
               *path = variable("HF_TOKEN_PATH") ?: arena_printf(arena, "%s/token", folder),
               *token = variable("HF_TOKEN") ?: variable("HUGGING_FACE_HUB_TOKEN");
    auto_buf struct buf text = {};

    if (find_word(variable("HF_HUB_DISABLE_IMPLICIT_TOKEN") ?: "",
                  TEXTS("1", "on", "yes", "true")) >= 0)
        return "";
    if (after_prefix(path, "~/"))
        path = arena_printf(arena, "%s%s", home, path + 1);
    if (!token && read_file_at(AT_FDCWD, path, 1 << 16, &text) == 0)
        token = buf_text(&text) + byte_order_mark_size(buf_text(&text));
    token = token ? token + strspn(token, " \t\r\n") : "";
    return arena_copy(arena, token, strcspn(token, " \t\r\n"));
}

static int parse_source(struct arena *arena, const char *source, struct reference *ret,
                        struct error *error)
{
    const char *at = strchrnul(source, '@'), *name = arena_copy(arena, source, at - source),
               *slash = strchr(name, '/');

    *ret = (struct reference){.name = name, .version = *at ? at + 1 : "main"};
    if (!slash || slash == name || !is_made_of(slash + 1, NAME_CHARACTERS) ||
        !is_made_of(name, NAME_CHARACTERS "/") || strstr(source, "..") || ends_with(name, ".") ||
        !*ret->version)
        return fail(error, -EINVAL,
                    "it is not injection, toxicity, person, ungrounded, OWNER/NAME[@REVISION], "
                    "oci://REF or ./FOLDER");
    return 0;
}

static int prepare(struct origin *origin, const struct access *access, struct error *error)
{
    struct registry *registry = &origin->registry;
    struct arena *arena = &registry->arena;
    char *endpoint = arena_printf(arena, "%s", variable("HF_ENDPOINT") ?: DEFAULT_ENDPOINT);
    const char *host = after_prefix(endpoint, "https://") ?: after_prefix(endpoint, "http://"),
               *token = find_token(arena, access->home);

    if (!host)
        return fail(error, -EINVAL, "HF_ENDPOINT must start with https:// or http://");
    while (ends_with(host, "/"))
        *strrchr(endpoint, '/') = '\0';
    host = arena_copy(arena, host, strcspn(host, "/"));
    origin->reference.host = strrchr(host, '@') ? strrchr(host, '@') + 1 : host;
    registry->reference = &origin->reference;
    registry->is_hub = true;

    const int r = registry_prepare(registry, access, error);
    registry->origin = endpoint;
    registry->authorization =
        *token ? arena_printf(arena, "Authorization: Bearer %s", token) : NULL;
    registry->credentials.lack =
        *token ? NULL : "HF_TOKEN is not set. It also answers so for a model that it does not have";
    return r;
}

/* If there is a further page, *URL becomes that; and otherwise NULL. */
static int get_json(struct registry *registry, const char **url, json_t **ret, struct error *error)
{
    auto_response struct response response = {};
    const int r = registry_ask(registry, "GET", *url, "application/json", NULL, MAX_LISTING_BYTES,
                               &response, error);
    auto_free char *links = response_header(&response, "Link");
    const char *next = find_next_link(&registry->arena, links ?: "");

    if (r < 0)
        return r;
    if (!(*ret = json_loads(buf_text(&response.body), 0, NULL)))
        return fail(error, -EPROTO, "the hub's answer is not JSON");
    *url = next ? registry_follow(registry, next, error) : NULL;
    return next && !*url ? -EPROTO : 0;
}

static int list_files(struct registry *registry, const char *url, json_t *files,
                      struct error *error)
{
    for (int pages = 0; url; pages++) {
        json_auto_t *page = NULL;
        const int r = get_json(registry, &url, &page, error);

        if (r < 0)
            return r;
        json_foreach_item(entry, page)
            if (streq(json_text(entry, "type"), "file"))
                append_item(files, json_incref(entry));
        if (pages == MAX_PAGES || json_array_size(files) > MAX_MODEL_FILES)
            return fail(error, -EFBIG, "it is over the limit of %d files, or of %d pages of them",
                        MAX_MODEL_FILES, MAX_PAGES);
    }
    return 0;
}

/* Everything is then asked for by the commit, so that a branch which moves cannot mix two. */
static int list_commit(struct registry *registry, const void *data, json_t **ret,
                       struct error *error)
{
    const char *api = arena_printf(&registry->arena, "%s/api/models/%s", registry->origin,
                                   registry->reference->name),
               *revision = registry->reference->version;
    json_auto_t *model = NULL, *files = json_array();
    auto_buf struct buf url = {};

    buf_printf(&url, "%s/revision/", api);
    put_url_encoded(&url, revision);

    int r = get_json(registry, &(const char *){buf_text(&url)}, &model, error);
    const char *commit = json_text(model, "sha");
    if (r == 0 &&
        (!is_hex(commit, GIT_ID_HEX) || (is_hex(revision, GIT_ID_HEX) && !streq(commit, revision))))
        return fail(error, -EPROTO, "the hub names no commit, or another than was asked for");
    r = r
            ?: list_files(registry,
                          arena_printf(&registry->arena, "%s/tree/%s?recursive=true", api, commit),
                          files, error);
    *ret = json_pack("{ss sO}", "commit", commit, "files", files);
    return r;
}

static int add_file(struct origin *origin, const json_t *entry, struct error *error)
{
    struct arena *arena = &origin->registry.arena;
    const json_t *large = json_object_get(entry, "lfs");
    struct model_file file = {arena_printf(arena, "%s", json_text(entry, "path")),
                              .size = json_count(entry, "size")};

    if (json_is_object(large))
        file.digest = arena_printf(arena, "sha256:%s", json_text(large, "oid"));
    else
        file.git_id = arena_printf(arena, "%s", json_text(entry, "oid"));
    if (!is_digest(file.digest ?: "") && !is_hex(file.git_id ?: "", GIT_ID_HEX))
        return fail(error, -EACCES,
                    "the hub gives no digest for %.200s; if the model is gated, set HF_TOKEN",
                    file.path);
    vec_push(arena, &origin->files, file);
    return 0;
}

static int fetch(struct origin *origin, const struct model_file *file, int fd,
                 const struct meter *meter, struct error *error)
{
    auto_buf struct buf url = {};
    const strings names = split_text(&origin->registry.arena, file->path, "/");

    buf_puts(&url, origin->base);
    vec_foreach(name, &names) {
        buf_putc(&url, '/');
        put_url_encoded(&url, *name);
    }
    return download(&origin->registry, buf_text(&url), file->size, fd, meter, error);
}

int open_hub(struct origin *origin, const char *source, const struct access *access,
             struct error *error)
{
    struct arena *arena = &origin->registry.arena;
    json_auto_t *listing = NULL;
    int r =
        parse_source(arena, source, &origin->reference, error) ?: prepare(origin, access, error);

    if ((r = r ?: registry_talk(&origin->registry, list_commit, NULL, &listing, error)) < 0)
        return r;

    const char *commit = json_text(listing, "commit"), *name = origin->reference.name;
    origin->pinned = arena_printf(arena, "%s@%s", name, commit);
    origin->base = arena_printf(arena, "%s/%s/resolve/%s", origin->registry.origin, name, commit);
    origin->fetch = fetch;
    json_foreach_item(file, json_object_get(listing, "files"))
        r = r ?: add_file(origin, file, error);
    return r ?: check_model_files(&origin->files, error);
}
