// SPDX-License-Identifier: Apache-2.0
#include "keeper/variables.h"

#include "base/text.h"
#include "policy/lang/http_patterns.h"

#include <strings.h>

/* Only the first adds to a client's own. The rest take the place of those. */
const char *const trust_variables[] = {"NODE_EXTRA_CA_CERTS",
                                       "SSL_CERT_FILE",
                                       "CURL_CA_BUNDLE",
                                       "REQUESTS_CA_BUNDLE",
                                       "PIP_CERT",
                                       "GIT_SSL_CAINFO",
                                       "CARGO_HTTP_CAINFO",
                                       "CODEX_CA_CERTIFICATE",
                                       "AWS_CA_BUNDLE",
                                       "DENO_CERT",
                                       "NIX_SSL_CERT_FILE",
                                       "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
                                       "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE",
                                       NULL};

void add_trust_variables(json_t *list, const char *folder)
{
    for (const char *const *name = trust_variables; *name; name++)
        append_item(list,
                    json_sprintf("%s=%s/%s", *name, folder,
                                 name == trust_variables ? OWN_AUTHORITIES : ALL_AUTHORITIES));
}

static void add_git_setting(json_t *list, u64 *count, const struct site *site, const char *value)
{
    auto_buf struct buf host = {};

    put_site(&host, site, HTTPS_PORT);
    append_item(list, json_sprintf("GIT_CONFIG_KEY_%llu=credential.https://%s.helper", *count,
                                   buf_text(&host)));
    append_item(list, json_sprintf("GIT_CONFIG_VALUE_%llu=%s", (*count)++, value));
}

/* Git sends a password only once the server has asked for one. An empty helper drops the user's
 * own, which could not run in an agent. */
static void add_git_helper(json_t *list, u64 *count, const struct credential *credential,
                           const char *placeholder)
{
    auto_context struct context context = {};
    http_patterns hosts = {};
    const char *helper = arena_printf(
        &context.arena,
        "!f() { grep -q ^username= || echo username=x-access-token; echo password=%s; }; f",
        placeholder);

    vec_foreach(host, &credential->hosts)
        add_host_patterns(&context, host, &hosts);
    vec_foreach(host, &hosts) {
        add_git_setting(list, count, &host->site, "");
        add_git_setting(list, count, &host->site, helper);
    }
}

json_t *credential_variables(const struct policy *policy, const json_t *credentials)
{
    json_t *list = json_array();
    u64 settings = 0;

    (void)parse_number(getenv("GIT_CONFIG_COUNT") ?: "0", 1 << 16, &settings);

    const u64 users_own = settings;
    vec_foreach(credential, &policy->credentials) {
        const char *placeholder =
            json_text(json_object_get(credentials, credential->name), "placeholder");

        if (credential->variable)
            append_item(list, json_sprintf("%s=%s", credential->variable, placeholder));
        vec_foreach(header, &credential->headers)
            if (!credential->is_implied && strcasecmp(*header, "authorization") == 0)
                add_git_helper(list, &settings, credential, placeholder);
    }
    if (settings != users_own)
        append_item(list, json_sprintf("GIT_CONFIG_COUNT=%llu", settings));
    return list;
}
