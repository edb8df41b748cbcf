// SPDX-License-Identifier: Apache-2.0
#include "cli/sources.h"

#include "artifact/host_policy.h"
#include "artifact/store.h"
#include "base/file.h"
#include "base/places.h"
#include "base/text.h"
#include "cli/environment.h"
#include "policy/lang/parse.h"

#include <fcntl.h>

static const struct options *given;
static json_t *packages;
static json_t *texts; /* see remember_sources() */

struct access access_of(const struct options *options)
{
    struct account account = {};

    /* Under sudo, attach stays root and takes root's. */
    if (geteuid() != getuid())
        (void)choose_account(options, &account, &(struct error){});
    return (struct access){account.home ?: getenv("HOME") ?: "/nonexistent", options->values[OPT_CA_FILE], options->values[OPT_PLAIN_HTTP]};
}

int signers_of(const struct options *options, struct buf *keys, struct error *error)
{
    const char *key = options->values[OPT_KEY], *identity = options->values[OPT_IDENTITY],
               *issuer = options->values[OPT_ISSUER], *root = options->values[OPT_TRUSTED_ROOT];
    const int r = key ? add_public_keys(keys, key, error) : 0;

    if (r < 0 || (!identity && !issuer && !root))
        return r;
    return identity && issuer && root
               ? add_identity(keys, identity, issuer, root, error)
               : fail(error, -EINVAL, "--identity, --issuer and --trusted-root go together");
}

int check_for_host(const json_t *package, struct error *error)
{
    CLEANUP(trust_done) struct trust_policy trust;

    return trust_load(&trust, error) ?: check_package(&trust, package, error);
}

int fetch_package(const struct options *options, const struct reference *reference,
                  const char *keys, json_t **ret, struct error *error)
{
    const struct access access = access_of(options);
    struct layout layout = layout_at(options->values[OPT_FROM_LAYOUT], reference);
    CLEANUP(trust_done) struct trust_policy trust;

    /* What is wrong with it is for check_for_host() to say. */
    if (trust_load(&trust, error) < 0)
        trust.repositories.count = 0;

    const demands demanded = demands_on(&trust, reference->repository, keys);
    return layout.folder ? collect_package(&layout.shelf, reference, true, &demanded, ret, error)
                         : pull_package(reference, &access, &demanded, ret, error);
}

static int find_stored(const struct reference *reference, const char *folder, json_t **ret,
                       struct error *error)
{
    const int r = find_package(folder, reference, ret, error);

    return r == -ENOENT &&
                   find_package(arena_printf(given->arena, "%s/policies", place(PLACE_STATE)),
                                reference, ret, &(struct error){}) == 0
               ? 0
               : r;
}

/* A digest needs no registry. A tag is asked about, and the store serves if nobody answers. */
static int obtain(const char *source, json_t **ret, struct error *error)
{
    const struct access access = access_of(given);
    const char *folder = store_folder(given->arena, access.home);
    json_auto_t *stored = NULL;
    struct reference reference;
    int r = parse_reference(given->arena, source, &reference, error);

    if (r < 0)
        return r;
    (void)find_stored(&reference, folder, &stored, &(struct error){});
    if (!stored || !is_digest(reference.version) || check_for_host(stored, error) < 0) {
        if ((r = fetch_package(given, &reference, NULL, ret, error)) == 0)
            return (r = check_for_host(*ret, error)) < 0
                       ? r
                       : keep_package(folder, &reference, *ret, error);
        if (!stored || (r != -EAGAIN && r != -ENOTSUP))
            return r;
        say("%s; using the stored %s", error->text, json_text(stored, "digest"));
    }
    *ret = json_incref(stored);
    return check_for_host(stored, error);
}

/* Only a file that has a signature beside it makes one. The daemon judges that. */
static json_t *package_beside(const char *path)
{
    auto_free char *real = realpath(path, NULL);
    auto_buf struct buf text = {}, bundle = {};

    if (!real ||
        read_file_at(AT_FDCWD, arena_printf(given->arena, "%s" BUNDLE_SUFFIX, path),
                     MAX_PACKAGE_BYTES, &bundle) < 0 ||
        read_file_at(AT_FDCWD, path, MAX_POLICY_BYTES, &text) < 0)
        return NULL;
    return package_of_file(real, buf_text(&text), buf_text(&bundle));
}

static int fetch_anew(const char *source, struct buf *text, struct error *error)
{
    json_auto_t *package = after_prefix(source, "oci://") ? NULL : package_beside(source);
    const char *own = "";
    int r = after_prefix(source, "oci://") ? obtain(source, &package, error) : 0;

    if (r < 0 || !package || (r = package_text(package, &own, error)) < 0)
        return r;
    buf_puts(text, own);
    (void)json_object_set(packages = packages ?: json_object(), source, package);
    return 1;
}

/* Whatever keeps a file from being read is for the loader to report. */
static int read_plain(const char *source, struct buf *text)
{
    if (read_file_at(AT_FDCWD, source, MAX_POLICY_BYTES, text) == 0)
        return 1;
    buf_clear(text);
    return 0;
}

static int fetch(const char *source, struct buf *text, struct error *error)
{
    const char *known = json_optional(texts, source);
    auto_buf struct buf hex = {};

    if (known) {
        char *room = buf_reserve(text, strlen(known) / 2);

        if (!room || parse_hex(known, (u8 *)room, strlen(known) / 2) < 0)
            return fail(error, -EBADMSG, "the copy that was kept of it is damaged");
        text->size += strlen(known) / 2;
        return 1;
    }

    const int r = fetch_anew(source, text, error) ?: texts ? read_plain(source, text) : 0;
    if (r > 0 && texts) {
        buf_put_hex(&hex, (const u8 *)text->data, text->size);
        set_member(texts, source, json_string(buf_text(&hex)));
    }
    return r;
}

json_t *remember_sources(json_t *memory)
{
    return EXCHANGE(texts, memory);
}

void use_sources(const struct options *options)
{
    given = options;
    fetch_policy = fetch;
}

json_t *whole_source(const char *source)
{
    auto_arena struct arena arena = {};

    return json_lossless(source_identity(&arena, source));
}

json_t *with_sources(json_t *request)
{
    (void)json_object_set_new(json_object_get(request, "environment"), "source",
                              given->policy_text ? json_string("agbpf policy learn")
                                                 : whole_source(chosen_policy(given)));
    (void)json_object_set_new(
        request, "provenance",
        json_pack("{so sO*}", "source",
                  json_lossless(given->policy_text ? "learned" : chosen_policy(given)), "packages",
                  packages));
    return request;
}
