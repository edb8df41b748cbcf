// SPDX-License-Identifier: Apache-2.0
#include "artifact/session.h"

#include "base/confine.h"
#include "base/file.h"
#include "base/proc.h"
#include "base/text.h"
#include "http/fields.h"

#include <sys/mman.h>

#define ACCEPTED \
    MANIFEST_TYPE ", " INDEX_TYPE ", application/vnd.docker.distribution.manifest.v2+json"
#define MAX_PAGES 1000

static int get(struct shelf *shelf, bool is_manifest, const char *name, size_t limit,
               struct buf *ret, struct error *error)
{
    struct registry *registry = (struct registry *)shelf;
    auto_response struct response response = {};
    const int r = registry_ask(
        registry, "GET",
        arena_printf(&registry->arena, "%s/%s", is_manifest ? "manifests" : "blobs", name),
        is_manifest ? ACCEPTED : "*/*", NULL, limit, &response, error);

    if (r == 0)
        *ret = EXCHANGE(response.body, (struct buf){});
    return r;
}

static const char *fallback_tag(struct registry *registry, const char *digest)
{
    return arena_printf(&registry->arena, "sha256-%s", digest + strlen("sha256:"));
}

/* Where the registry keeps no list itself, clients keep one under a tag. */
static int read_fallback(struct registry *registry, const char *digest, json_t **ret,
                         struct error *error)
{
    auto_buf struct buf text = {};
    const int r = get(&registry->shelf, true, fallback_tag(registry, digest), MAX_MANIFEST_BYTES,
                      &text, error);
    json_auto_t *index = json_loads(buf_text(&text), 0, NULL);

    *ret = json_is_array(json_object_get(index, "manifests"))
               ? json_incref(json_object_get(index, "manifests"))
               : json_array();
    return r == -ENOENT ? 0 : r;
}

/* The specification has only 404 for it, but older registries and their proxies say all of these,
 * or serve a web page. */
static bool lacks_referrers(struct response *response, const json_t *index)
{
    auto_free char *type = response_header(response, "Content-Type");
    const long status = response->status;

    if (status / 100 == 2)
        return !after_prefix(type ?: "", INDEX_TYPE) && !json_object_get(index, "manifests");
    return status == 400 || (status >= 404 && status <= 406) || status == 501;
}

static int list_referrers(struct shelf *shelf, const char *digest, json_t **ret,
                          struct error *error)
{
    struct registry *registry = (struct registry *)shelf;
    const char *path = arena_printf(&registry->arena, "referrers/%s", digest);
    json_auto_t *all = json_array();

    for (int page = 0; page < MAX_PAGES && json_array_size(all) <= MAX_LISTED_REFERRERS; page++) {
        auto_response struct response response = {};
        const int r = registry_ask(registry, "GET", path, INDEX_TYPE, NULL, MAX_MANIFEST_BYTES,
                                   &response, error);
        json_auto_t *index = json_loads(buf_text(&response.body), 0, NULL);
        auto_free char *links = response_header(&response, "Link");
        const char *next = find_next_link(&registry->arena, links ?: "");

        if (!page && (r == 0 || response.status != 200) && lacks_referrers(&response, index))
            return read_fallback(registry, digest, ret, error);
        if (r < 0 || !index)
            return r ?: fail(error, -EPROTO, "the registry's list of referrers is not JSON");
        (void)json_array_extend(all, json_object_get(index, "manifests"));
        if (!next) {
            *ret = json_incref(all);
            return 0;
        }
        if (!(path = registry_follow(registry, next, error)))
            return -EPROTO;
    }
    return fail(error, -EFBIG, "its list of referrers is over the limit of %d, or of %d pages",
                MAX_LISTED_REFERRERS, MAX_PAGES);
}

int registry_upload_place(struct registry *registry, struct response *response, const char **ret,
                          struct error *error)
{
    auto_free char *location = response_header(response, "Location");

    if (!location)
        return fail(error, -EPROTO, "the registry named no place for an upload");
    *ret = registry_follow(registry, location, error);
    return *ret ? 0 : -EPROTO;
}

int registry_begin_upload(struct registry *registry, const char **ret, struct error *error)
{
    auto_response struct response response = {};

    return registry_ask(registry, "POST", "blobs/uploads/", BLOB_TYPE, "", REPLY_BYTES, &response,
                        error)
               ?: registry_upload_place(registry, &response, ret, error);
}

int registry_put_blob(struct registry *registry, const char *url, struct request_to request,
                      const char *digest, struct error *error)
{
    auto_response struct response response = {};
    const int r = url ? 0 : registry_begin_upload(registry, &url, error);

    if (r < 0)
        return r;
    request.url =
        arena_printf(&registry->arena, "%s%cdigest=%s", url, strchr(url, '?') ? '&' : '?', digest);
    request.method = "PUT";
    request.limit = REPLY_BYTES;
    return registry_send(registry, &request, BLOB_TYPE, &response, error);
}

int registry_put_manifest(struct registry *registry, const char *name, const char *type,
                          const char *text, struct response *ret, struct error *error)
{
    return registry_ask(registry, "PUT", arena_printf(&registry->arena, "manifests/%s", name), type,
                        text, REPLY_BYTES, ret, error);
}

static int put(struct shelf *shelf, const char *text, json_t *descriptor, const char *tag,
               const char *subject, struct error *error)
{
    struct registry *registry = (struct registry *)shelf;
    auto_response struct response response = {};
    json_auto_t *listed = NULL;
    char digest[DIGEST_SIZE];
    int r = descriptor ? registry_put_manifest(registry, tag ?: json_text(descriptor, "digest"),
                                               MANIFEST_TYPE, text, &response, error)
                       : registry_put_blob(registry, NULL, (struct request_to){.body = text},
                                           digest_of_text(text, strlen(text), digest), error);
    auto_free char *noted = response_header(&response, "OCI-Subject");

    if (r < 0 || !subject || noted || (r = read_fallback(registry, subject, &listed, error)) < 0)
        return r;
    json_foreach_item(each, listed)
        if (streq(json_text(each, "digest"), json_text(descriptor, "digest")))
            return 0;
    (void)json_array_append(listed, descriptor);

    json_auto_t *index =
        json_pack("{si ss sO}", "schemaVersion", 2, "mediaType", INDEX_TYPE, "manifests", listed);
    auto_free char *listing = json_dumps(index, JSON_COMPACT);
    return registry_put_manifest(registry, fallback_tag(registry, subject), INDEX_TYPE,
                                 listing ?: "", &response, error);
}

/* Under sudo it has been acting as the invoker, with root in reserve. */
static int become_client(pid_t parent)
{
    return (getuid() == 0 ? or_errno(seteuid(0)) : 0) ?: give_up_root(NOBODY, NOBODY) ?: die_with_parent(parent);
}

static _Noreturn void report(int r, json_t *value, const struct error *error, int output)
{
    json_auto_t *result = json_pack("{si so* so*}", "result", r, "error",
                                    r < 0 ? json_lossless(error->text) : NULL, "value", value);
    auto_free char *text = json_dumps(result, JSON_COMPACT);

    _exit(!text || write_all(output, text, strlen(text)) < 0);
}

int registry_talk(struct registry *registry, registry_work *work, const void *data, json_t **ret,
                  struct error *error)
{
    auto_close int output = memfd_create("result", MFD_CLOEXEC);
    auto_buf struct buf text = {};
    const pid_t parent = getpid(), child = output < 0 ? -1 : fork();

    if (child == 0) {
        json_t *value = NULL;
        const int r = become_client(parent) < 0 ? fail(error, -EPERM, "cannot give up root")
                                                : work(registry, data, &value, error);

        report(r, value, error, output);
    }
    if (child < 0 || wait_for_child(child) != 0 || lseek(output, 0, SEEK_SET) < 0 ||
        read_fd(output, 8 * (size_t)MAX_PACKAGE_BYTES, &text) < 0)
        return fail(error, -EIO, "the process that talks to the registry died");

    json_auto_t *result = json_loads(buf_text(&text), 0, NULL);
    if (!result || json_optional(result, "error"))
        return fail(error, (int)json_integer_value(json_object_get(result, "result")), "%s: %s",
                    registry->reference->host, json_text(result, "error"));
    if (ret)
        *ret = json_incref(json_object_get(result, "value"));
    return 0;
}

static int collect(struct registry *registry, const void *demanded, json_t **ret,
                   struct error *error)
{
    return collect_package(&registry->shelf, registry->reference, true, demanded, ret, error);
}

static int deliver(struct registry *registry, const void *package, json_t **ret,
                   struct error *error)
{
    return deliver_package(&registry->shelf, package, registry->reference->version, error);
}

static int collect_for_any(struct registry *registry, const void *demanded, json_t **ret,
                           struct error *error)
{
    return collect_package(&registry->shelf, registry->reference, false, demanded, ret, error);
}

static int deliver_for_any(struct registry *registry, const void *package, json_t **ret,
                           struct error *error)
{
    return deliver_evidence(&registry->shelf, package, error);
}

struct registry registry_at(const struct reference *reference, bool pushes)
{
    return (struct registry){{get, list_referrers, put}, .reference = reference, .pushes = pushes};
}

/* It pushes DATA unless there is a RET to pull into. */
static int talk(const struct reference *reference, const struct access *access, registry_work *work,
                const void *data, json_t **ret, struct error *error)
{
    struct registry registry = registry_at(reference, !ret);
    const int r = registry_prepare(&registry, access, error)
                      ?: registry_talk(&registry, work, data, ret, error);

    arena_done(&registry.arena);
    if (r == 0 && ret)
        set_member(*ret, "repository", json_string(reference->repository));
    return r;
}

int pull_package(const struct reference *reference, const struct access *access,
                 const demands *demanded, json_t **ret, struct error *error)
{
    return talk(reference, access, collect, demanded, ret, error);
}

int push_package(const struct reference *reference, const struct access *access,
                 const json_t *package, struct error *error)
{
    return talk(reference, access, deliver, package, NULL, error);
}

int pull_evidence(const struct reference *reference, const struct access *access,
                  const demands *demanded, json_t **ret, struct error *error)
{
    return talk(reference, access, collect_for_any, demanded, ret, error);
}

int push_evidence(const struct reference *reference, const struct access *access,
                  const json_t *package, struct error *error)
{
    return talk(reference, access, deliver_for_any, package, NULL, error);
}
