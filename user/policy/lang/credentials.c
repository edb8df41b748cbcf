// SPDX-License-Identifier: Apache-2.0
#include "policy/lang/credentials.h"

#include "base/text.h"
#include "base/time.h"
#include "policy/lang/rule.h"

const char *const credential_sources[] = {"file", "env", "command", "login", NULL};
const char *const login_names[] = {"claude",     "codex",           "codex-key",
                                   "claude-key", CLAUDES_VARIABLES, NULL};

const char *login_file(enum login login)
{
    static const char *const files[] = {[LOGIN_CLAUDE] = ".claude/.credentials.json",
                                        [LOGIN_CODEX] = ".codex/auth.json",
                                        [LOGIN_CODEX_KEY] = ".codex/auth.json",
                                        [LOGIN_CLAUDE_KEY] = ".claude.json"};

    return login < LOGIN_CLAUDE_SETTING ? files[login] : ".claude/settings.json";
}

struct credential *credential_named(const struct policy *policy, const char *name)
{
    return vec_named(&policy->credentials, name);
}

/* No message quotes the text, since a slip may have put the secret there. */
static bool read_source(struct context *context, const struct node *node,
                        struct credential *credential)
{
    const struct node *values[FROM_LOGIN + 1];
    int count = 0;

    if (node && node->type == NODE_MAP &&
        read_fields(context, node, "from", credential_sources, values)) {
        for (int source = 0; source <= FROM_LOGIN; source++) {
            if (values[source] && ++count) {
                credential->source = source;
                credential->from = read_texts(context, values[source], credential_sources[source]);
            }
        }
    }
    if (count != 1 || !credential->from.count ||
        (credential->source != FROM_COMMAND && credential->from.count > 1)) {
        report(context, credential->at,
               "a credential needs \"from\", with one of {file: PATH}, {env: NAME} or {command: "
               "[WORD, ...]}, and never the secret itself");
        return false;
    }

    const char *first = credential->from.items[0];
    if (credential->source == FROM_FILE && (!*first || !strchr("/~$.", *first)))
        report(context, node->at, "\"file\" takes a path that starts with /, ~/, ./ or a variable");
    if (credential->source == FROM_VARIABLE && !is_made_of(first, VARIABLE_CHARACTERS))
        report(context, node->at, "\"env\" takes a variable's name, with no $ and no value");
    if (credential->source == FROM_COMMAND && credential->from.count == 1 && strchr(first, ' '))
        report(context, node->at,
               "no shell runs \"command\", so list its words, as in [gh, auth, token]");
    if (credential->source == FROM_LOGIN &&
        (!credential->is_implied || find_word(first, login_names) < 0))
        report(context, node->at, "\"login\" is only for the logins that run finds by itself");
    return true;
}

static void check_use(struct context *context, const struct credential *credential)
{
    static const char *const framing[] = {
        "host",    "connection", "content-length", "transfer-encoding",
        "upgrade", "te",         "trailer",        NULL};

    if (credential->variable && !is_made_of(credential->variable, VARIABLE_CHARACTERS))
        report(context, credential->at,
               "\"env\" takes the name of the variable for the placeholder");
    if (!credential->hosts.count)
        report(context, credential->at,
               "a credential needs \"hosts\", the only ones that it is sent to");
    vec_foreach(header, &credential->headers)
        if (!is_made_of(*header, TOKEN_CHARACTERS) || find_word(*header, framing) >= 0)
            report(
                context, credential->at,
                "\"header\" takes the name of a header that can hold a secret, such as X-Api-Key");
}

static void place_credential(struct context *context, struct policy *policy,
                             const struct credential *credential)
{
    struct credential *other = credential_named(policy, credential->name);

    vec_foreach(each, &policy->credentials)
        if (each != other && each->variable && credential->variable &&
            streq(each->variable, credential->variable))
            report(context, credential->at,
                   "%s already holds the placeholder of \"%s\"; add the hosts to that credential",
                   credential->variable, each->name);
    if (other && other->at.file == credential->at.file)
        report(context, credential->at, "the credential name \"%s\" is already used on line %u",
               credential->name, other->at.line);
    else if (other)
        *other = *credential;
    else if (policy->credentials.count == MAX_CREDENTIALS)
        report_limit(context, credential->at, "over the limit of %d credentials", MAX_CREDENTIALS);
    else
        vec_push(&context->arena, &policy->credentials, *credential);
}

void parse_credentials(struct context *context, struct policy *policy, const struct node *node)
{
    static const char *const keys[] = {"name",   "from",    "env",    "hosts",
                                       "header", "implied", "others", NULL};

    foreach_node(item, node) {
        const struct node *values[COUNT_OF(keys) - 1];

        if (context->exhausted || !read_fields(context, *item, "a credential", keys, values))
            continue;

        struct credential credential = {read_name(context, values[0], "the credential name"),
                                        (*item)->at,
                                        .variable = read_text(context, values[2], "env"),
                                        .headers = read_texts(context, values[4], "header"),
                                        .is_implied = read_flag(context, values[5], "implied"),
                                        .admits_others = read_flag(context, values[6], "others")};
        read_patterns(context, values[3], "hosts", &credential.hosts, false);
        if (!credential.headers.count)
            vec_push(&context->arena, &credential.headers, "Authorization");
        if (!values[0])
            report(context, credential.at, "a credential needs a \"name\"");
        if (!read_source(context, values[1], &credential) || !credential.name)
            continue;
        if (!credential.variable && credential.source == FROM_VARIABLE)
            credential.variable = credential.from.items[0];
        check_use(context, &credential);
        place_credential(context, policy, &credential);
    }
}

void parse_gateway_settings(struct context *context, struct policy *policy, const struct node *node)
{
    static const char *const keys[] = {"unread", "proxies", "trust", "idle", NULL};
    struct gateway_settings *settings = &policy->gateway;
    const struct node *values[COUNT_OF(keys) - 1];

    read_fields(context, node, "gateway", keys, values);
    read_patterns(context, values[0], "unread", &settings->unread, false);
    read_patterns(context, values[1], "proxies", &settings->proxies, false);
    read_patterns(context, values[2], "trust", &settings->trusted, false);

    const char *idle = read_text(context, values[3], "idle");
    if (idle && parse_duration(idle, &settings->idle_ns) < 0)
        report(context, values[3]->at, "\"%s\" is not a duration such as 30s or 2m", idle);
}

bool lends_login(const struct policy *policy, enum login login)
{
    vec_foreach(credential, &policy->credentials)
        if (credential->source == FROM_LOGIN &&
            streq(credential->from.items[0], login_names[login]))
            return true;
    return false;
}

bool lends_variable(const struct policy *policy, const char *name)
{
    vec_foreach(credential, &policy->credentials)
        if ((credential->variable && streq(credential->variable, name)) ||
            (credential->source == FROM_VARIABLE && streq(credential->from.items[0], name)))
            return true;
    return false;
}
