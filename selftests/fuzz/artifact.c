// SPDX-License-Identifier: Apache-2.0
/* What comes from a registry or lies beside an artifact. The first byte says which it is. Above
 * all, nothing but what was signed here ever passes for signed. */
#include "fuzz.h"

#include "artifact/credentials.h"
#include "artifact/host_policy.h"
#include "artifact/tree.h"
#include "base/file.h"
#include "base/text.h"
#include "http/fields.h"

#include <fcntl.h>
#include <openssl/evp.h>

#define POLICY "{apiVersion: agbpf.dev/v1, kind: ToolPolicy, spec: {}}"
#define HOST "registry.test"

static const struct reference reference = {HOST, "p", HOST "/p", "1"};
static json_t *genuine, *genuine_statement;
static struct buf keys;
static const char *folder;
static struct error error;

static const char *blob(const char *digest)
{
    return json_optional(json_object_get(genuine, "blobs"), digest);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    auto_key EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");

    REQUIRE(add_public_half(&keys, key, &error) == 0);
    REQUIRE(make_package(&reference, POLICY, key, &genuine, &error) == 0);

    json_auto_t *bundles = package_bundles(genuine);
    const char *bundle = json_string_value(json_array_get(bundles, 0));
    auto_free char *package = json_dumps(genuine, JSON_COMPACT);
    REQUIRE(open_bundle(bundle, buf_text(&keys), &genuine_statement, &error) == 0);
    seed_as('B', bundle);
    seed_as('B',
            "{\"mediaType\":\"" BUNDLE_TYPE "\",\"messageSignature\":{\"signature\":\"AA==\","
            "\"messageDigest\":{\"digest\":\"AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=\"}}}");
    seed_as('P', package);
    seed_as('M', blob(json_text(genuine, "digest")));
    seed_as('T',
            "{\"_type\":\"https://in-toto.io/Statement/v1\",\"predicateType\":\"" TREE_PREDICATE
            "\",\"subject\":[{\"name\":\"a/b\",\"digest\":{\"sha256\":\"00\"}},{\"name\":\"c\","
            "\"digest\":{\"sha256\":\"11\"},\"annotations\":{\"symlink\":true}}]}");
    seed_as('C',
            "{\"auths\":{\"other.test\":{\"auth\":\"eA==\"},\"https://" HOST "/v1/\":{"
            "\"username\":\"u\",\"password\":\"p\",\"identitytoken\":\"t\"}},\"credsStore\":1}");
    seed_as('H', "Basic realm=x, Bearer realm=\"https://a.test/\\\"t\",service=s, scope=\"a,b\"");
    seed_as('H', "</v2/p?last=1>; title=\"a;b\"; rel=\"prev next\", <b>; rel=last");
    seed_as('R', "oci://[::1]:5000/a/b-c:v1.0");
    REQUIRE(setenv("PATH", "/nonexistent", true) == 0); /* so that no credential helper is found */
    folder = make_scratch("DOCKER_CONFIG");
    return 0;
}

static const char *save(struct arena *arena, const char *name, const char *text)
{
    const char *path = arena_printf(arena, "%s/%s", folder, name);
    auto_close int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

    REQUIRE(write_all(fd, text, strlen(text)) == 0 && ftruncate(fd, (off_t)strlen(text)) == 0);
    return path;
}

static void try_bundle(struct arena *arena, const char *text)
{
    json_auto_t *unchecked = NULL, *checked = NULL;

    (void)open_bundle(text, NULL, &unchecked, &error);
    if (open_bundle(text, buf_text(&keys), &checked, &error) == 0)
        REQUIRE(json_equal(checked, genuine_statement) && json_equal(checked, unchecked));
}

static void try_package(struct arena *arena, const char *text)
{
    json_auto_t *package = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
    const char *policy;

    if (package_text(package, &policy, &error) == 0 &&
        check_signature(package, buf_text(&keys), &error) == 0)
        REQUIRE(streq(policy, POLICY) || after_prefix(json_text(package, "repository"), "file:"));
}

/* A registry that has the genuine objects, but another manifest under the tag. */
struct moved_tag {
    struct shelf shelf;
    const char *manifest;
};

static int get(struct shelf *shelf, bool is_manifest, const char *name, size_t limit,
               struct buf *ret, struct error *unused)
{
    const char *text = is_digest(name) ? blob(name) : ((struct moved_tag *)shelf)->manifest;

    buf_puts(ret, text ?: "");
    return text ? 0 : -ENOENT;
}

static int list_referrers(struct shelf *shelf, const char *digest, json_t **ret,
                          struct error *unused)
{
    *ret = json_pack("[{sO}]", "digest", json_array_get(json_object_get(genuine, "referrers"), 0));
    return 0;
}

static void try_manifest(struct arena *arena, const char *text)
{
    struct moved_tag registry = {{get, list_referrers}, text};
    json_auto_t *package = NULL;
    const char *policy;

    if (collect_package(&registry.shelf, &reference, true, &(demands){}, &package, &error) < 0)
        return;
    REQUIRE(package_text(package, &policy, &error) == 0);
    REQUIRE((check_signature(package, buf_text(&keys), &error) == 0) ==
            streq(text, blob(json_text(genuine, "digest"))));
}

/* The statement is wrapped here, since mutations get nowhere through base64. */
static json_t *tree_of(struct arena *arena, const char *statement)
{
    auto_buf struct buf payload = {};

    put_base64(&payload, statement, strlen(statement));

    const char *bundle = arena_printf(arena,
                                      "{\"mediaType\":\"" BUNDLE_TYPE
                                      "\",\"dsseEnvelope\":{\"payload\":\"%s\",\"payloadType\":"
                                      "\"application/vnd.in-toto+json\",\"signatures\":[{}]}}",
                                      buf_text(&payload));
    json_auto_t *opened = NULL;
    return open_bundle(bundle, NULL, &opened, &error) < 0 ? NULL : statement_to_tree(opened);
}

static void try_tree(struct arena *arena, const char *text)
{
    json_auto_t *tree = tree_of(arena, text);

    if (!tree)
        return;

    json_auto_t *statement = tree_to_statement(tree), *none = json_object();
    auto_free char *written = json_dumps(statement, 0);
    json_auto_t *again = tree_of(arena, written), *changes = compare_trees(tree, none);
    REQUIRE(json_equal(tree, again) && json_array_size(changes) == json_object_size(tree));
}

static void try_credentials(struct arena *arena, const char *text)
{
    struct credentials found = {};

    (void)save(arena, "config.json", text);
    read_login(arena, HOST, &(struct access){""}, &found);
    REQUIRE(!found.lack == (found.login || found.identity_token || found.access_token));
    REQUIRE(found.lack || strcasestr(text, HOST "\"") || strcasestr(text, HOST "/") ||
            strchr(text, '\\'));
}

/* As a whole header, and then quoted within one. */
static void try_header(struct arena *arena, const char *text)
{
    const char *link = find_next_link(arena, text);
    auto_buf struct buf header = {};
    struct challenge challenge;

    REQUIRE(!link || strstr(text, arena_printf(arena, "<%s>", link)));
    REQUIRE(find_bearer_challenge(arena, text, &challenge) ? !!strcasestr(text, "bearer")
                                                           : !*challenge.realm);
    buf_puts(&header, "Basic realm=other, Bearer scope=own, realm=\"");
    for (const char *at = text; *at; at++)
        buf_printf(&header, "%s%c", strchr("\"\\", *at) ? "\\" : "", *at);
    buf_puts(&header, "\", Bearer realm=later");
    REQUIRE(find_bearer_challenge(arena, buf_text(&header), &challenge));
    REQUIRE(streq(challenge.realm, text) && streq(challenge.scope, "own") && !*challenge.service);
}

/* Its parts go into a URL as they are. */
static void try_reference(struct arena *arena, const char *text)
{
    struct reference parsed;

    if (parse_reference(arena, text, &parsed, &error) < 0)
        return;
    REQUIRE(streq(parsed.repository, arena_printf(arena, "%s/%s", parsed.host, parsed.name)));
    REQUIRE(!strpbrk(parsed.repository, "?#@%\\ \r\n") && !strstr(parsed.name, ".."));
    REQUIRE(*parsed.version && !strpbrk(parsed.version, "/?#@%\\ \r\n"));
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    static void (*const tries[UINT8_MAX + 1])(struct arena *, const char *) = {
        ['B'] = try_bundle,      ['P'] = try_package, ['M'] = try_manifest, ['T'] = try_tree,
        ['C'] = try_credentials, ['H'] = try_header,  ['R'] = try_reference};
    auto_arena struct arena arena = {};

    if (!size || !tries[data[0]])
        return -1;
    tries[data[0]](&arena, arena_copy(&arena, data + 1, size - 1));
    return 0;
}
