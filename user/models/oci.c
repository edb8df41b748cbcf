// SPDX-License-Identifier: Apache-2.0
/* Models in an OCI registry. */
#include "artifact/attest.h"
#include "base/progress.h"
#include "models/transfer.h"
#include "models/vouching.h"

struct push {
    const struct model_store *store;
    const struct stored_model *model;
    const json_t *package;
};

static const char *path_of(struct registry *registry, const char *kind, const char *name)
{
    return arena_printf(&registry->arena, "%s/%s", kind, name);
}

static int fetch(struct origin *origin, const struct model_file *file, int fd,
                 const struct meter *meter, struct error *error)
{
    return download(&origin->registry, path_of(&origin->registry, "blobs", file->digest),
                    file->size, fd, meter, error);
}

static int fetch_and_check(struct origin *origin, const struct pull *pull, json_t **ret,
                           struct error *error)
{
    struct trust_policy none = {}, *trust = pull->trust ?: &none;
    const demands demanded = demands_on(trust, origin->reference.repository, pull->keys);
    int r = pull_evidence(&origin->reference, &pull->access, &demanded, ret, error);

    origin->is_governed = demanded.count > !!pull->keys;
    if (r == 0 && pull->keys)
        r = check_signature(*ret, pull->keys, error);
    r = r ?: check_repository(trust, *ret, error);
    trust_done(&none);
    return r < 0 ? r : 0;
}

int open_registry(struct origin *origin, const char *source, const struct pull *pull,
                  struct error *error)
{
    struct registry *registry = &origin->registry;
    const struct reference *reference = registry->reference = &origin->reference;
    json_auto_t *package = NULL;
    int r = parse_reference(&registry->arena, source, &origin->reference, error)
                ?: registry_prepare(registry, &pull->access, error);

    if ((r = r ?: fetch_and_check(origin, pull, &package, error)) < 0)
        return r;
    origin->manifest = arena_printf(&registry->arena, "%s", package_manifest(package));
    origin->pinned = arena_printf(&registry->arena, "oci://%s@%s", reference->repository,
                                  json_text(package, "digest"));
    origin->bundles = bundles_to_keep(package);
    origin->fetch = fetch;
    return read_pack(&registry->arena, origin->manifest, &origin->files, &origin->archives,
                     &origin->config, error);
}

/* The registry checks it against its digest. */
static int put_file(struct registry *registry, const struct model_store *store,
                    const struct model_file *file, struct meter *meter, struct error *error)
{
    auto_response struct response response = {};
    auto_close int fd = open_blob(store, file->digest);

    if (fd < 0 || (u64)lseek(fd, 0, SEEK_END) != file->size)
        return fail(error, -EBADMSG, "%s is missing from the store, or has changed",
                    file->path ?: "its configuration");

    int r = registry_ask(registry, "HEAD", path_of(registry, "blobs", file->digest), "*/*", NULL, 0,
                         &response, error);
    if (r == -ENOENT)
        r = upload_blob(registry, fd, file, meter, error);
    meter->done += file->size;
    return r;
}

/* The tag moves last, so that it never names a model whose signature is not there yet. */
static int put_model(struct registry *registry, const void *data, json_t **ret, struct error *error)
{
    const struct push *push = data;
    struct meter meter = {"pushing", 0, total_size(&push->model->files)};
    auto_response struct response response = {};
    const char *manifest = push->model->manifest;
    int r = put_file(registry, push->store, &push->model->config, &meter, error);

    vec_foreach(file, &push->model->files)
        r = r ?: put_file(registry, push->store, file, &meter, error);
    end_progress();
    if (r == 0 && json_array_size(json_object_get(push->package, "referrers")))
        r = registry_put_manifest(registry, push->model->digest, MANIFEST_TYPE, manifest, &response,
                                  error)
                ?: deliver_evidence(&registry->shelf, push->package, error);
    return r
               ?: registry_put_manifest(registry, registry->reference->version, MANIFEST_TYPE,
                                        manifest, &response, error);
}

/* If it cannot be seen what is there already, all is sent. */
static int add_evidence(const struct push *push, json_t *package, struct reference reference,
                        const struct access *access, struct evp_pkey_st *key, struct error *error)
{
    json_auto_t *there = NULL, *bundles = NULL;
    int r = read_bundles(push->store, push->model, &bundles, error);

    reference.version = push->model->digest;
    if (r == 0 && (key || json_array_size(bundles)) &&
        pull_evidence(&reference, access, &(demands){}, &there, error) == -EAGAIN)
        return -EAGAIN;
    r = r ?: attach_bundles(package, bundles, there, error);
    return r < 0 || !key ? r
                         : attest_package(package, there, NULL,
                                          &(struct claim){SIGNATURE_PREDICATE, NULL, key}, error);
}

int push_model(const struct model_store *store, const struct stored_model *model,
               const struct reference *reference, const struct access *access,
               struct evp_pkey_st *key, struct error *error)
{
    json_auto_t *package = package_of_manifest(reference->repository, model->manifest);
    const struct push push = {store, model, package};
    struct registry registry = registry_at(reference, true);
    int r = add_evidence(&push, package, *reference, access, key, error);

    r = r ?: registry_prepare(&registry, access, error);
    r = r ?: registry_talk(&registry, put_model, &push, NULL, error);
    arena_done(&registry.arena);
    return r;
}
