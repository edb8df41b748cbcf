// SPDX-License-Identifier: Apache-2.0
#include "artifact/admit.h"

#include "artifact/host_policy.h"
#include "artifact/store.h"
#include "base/text.h"
#include "policy/lang/parse.h"
#include "policy/lang/render.h"
#include "policy/resolve/resolve.h"

#define PATIENCE_S 30

static struct {
    struct trust_policy trust;
    json_t *job, *index, *origins;
    struct error problem; /* with the host's files; or empty */
    bool has_local;
} case_at_hand;

/* Only the client has a file's text, so a stand-in takes its place. */
static int fetch(const char *source, struct buf *text, struct error *error)
{
    const json_t *package = json_object_get(json_object_get(case_at_hand.job, "packages"), source);
    const char *repository = json_text(package, "repository"), *own = "";

    if (!package) {
        case_at_hand.has_local = true;
        buf_puts(text, "{apiVersion: " API_VERSION ", kind: ToolPolicy, spec: {}}");
        return 1;
    }

    const int vouched = check_package(&case_at_hand.trust, package, error);
    if (vouched < 0 || package_text(package, &own, error) < 0 ||
        check_revision(json_object_get(case_at_hand.index, "revisions"), repository,
                       revision_of(own), error) < 0)
        return -EKEYREJECTED;
    (void)json_array_append_new(case_at_hand.origins,
                                json_pack("{ss ss sI sb}", "repository", repository, "digest",
                                          json_text(package, "digest"), "revision",
                                          (json_int_t)revision_of(own), "signed", vouched));
    buf_puts(text, own);
    return 1;
}

static bool is_resolved_by_client(const char *text)
{
    return strstr(text, "${") || strstr(text, "~/") || strstr(text, "./") || streq(text, "~");
}

/* Could resolving have made GIVEN of SIGNED? It replaces variables and names, and adds paths. */
static bool follows_from(json_t *given, json_t *approved, const char *name)
{
    static const char *const from_host[] = {"status", "program", "user", "command",
                                            "path",   "digest",  NULL};
    static const char *const gain_links[] = {"read",   "write",  "delete", "exec",    "connect",
                                             "listen", "except", "pass",   "summary", NULL};

    if (json_is_string(approved) && json_is_string(given) &&
        is_resolved_by_client(json_string_value(approved)))
        return true;
    if (find_word(name, from_host) >= 0)
        return true;
    if (json_is_array(approved) && find_word(name, gain_links) >= 0) {
        json_foreach_item(part, approved)
            if (!is_resolved_by_client(json_string_value(part)) &&
                !json_lists(given, json_string_value(part)))
                return false;
        return json_array_size(given) > 0;
    }
    if (!json_is_array(approved) && !json_is_object(approved))
        return json_equal(given, approved);
    json_foreach_index(i, part, approved)
        if (!follows_from(json_array_get(given, i), part, name))
            return false;
    json_foreach_member(key, part, approved)
        if (!follows_from(json_object_get(given, key), part, key))
            return false;
    json_foreach_member(key, part, given)
        if (!json_object_get(approved, key) && find_word(key, from_host) < 0)
            return false;
    return json_array_size(given) == json_array_size(approved);
}

static int admit(struct error *error)
{
    auto_context struct context context = {};
    auto_free char *first = NULL;

    /* By the line, so that the policy which is compared is exactly the text that was compiled. */
    if (getline(&first, &(size_t){0}, stdin) > 0)
        case_at_hand.job = json_loads(first, JSON_REJECT_DUPLICATES, NULL);

    json_auto_t *given = json_loadf(stdin, JSON_REJECT_DUPLICATES, NULL);
    fetch_policy = fetch;

    struct policy *policy = policy_load(&context, json_text(case_at_hand.job, "source"));
    const bool is_local = case_at_hand.has_local || !json_array_size(case_at_hand.origins);
    vec_foreach(diagnostic, &context.diagnostics)
        if (!diagnostic->warning && (!is_local || strstr(diagnostic->message, " is refused: ")))
            return fail(error, -EKEYREJECTED, "%s", diagnostic->message);
    if (is_local && !case_at_hand.trust.allows_local)
        return fail(
            error, -EKEYREJECTED,
            "the host's ArtifactPolicy allows no local policy, and this one is, or extends one");
    if (is_local || case_at_hand.trust.allows_local)
        return 0;
    deny_what_cannot_ask(policy);
    vec_foreach(rule, &policy->rules)
        if (rule->offers) /* resolving gives it exceptions */
            vec_push(&context.arena, &rule->except[KIND_FILE], (struct pattern){"./", rule->at});

    json_auto_t *approved = policy_to_json(policy);
    return follows_from(given, approved, "")
               ? 0
               : fail(error, -EKEYREJECTED,
                      "it is not the policy that was signed, as with --audit, and the host's "
                      "ArtifactPolicy allows no local one");
}

static int read_hosts_files(void)
{
    auto_arena struct arena arena = {};
    struct error error;

    if (trust_load_whole(&case_at_hand.trust, &error) < 0 ||
        read_store_index(store_folder(&arena, ""), &case_at_hand.index, &error) < 0)
        case_at_hand.problem = error;
    case_at_hand.origins = json_array();
    return 0;
}

static int run_admit(void)
{
    struct error error = case_at_hand.problem;
    const int r = error.text[0] ? -EIO : admit(&error);

    print_new_json_line(r < 0 ? json_pack("{so}", "error", json_lossless(error.text))
                              : json_pack("{sO}", "origins", case_at_hand.origins));
    return 0;
}

const struct job admit_job = {"admit-helper", read_hosts_files, run_admit, MAY_READ_SYSTEM,
                              .patience_s = PATIENCE_S};
