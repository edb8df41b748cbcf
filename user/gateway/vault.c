// SPDX-License-Identifier: Apache-2.0
#include "gateway/vault.h"

#include "base/file.h"
#include "base/secrets.h"
#include "base/text.h"
#include "base/time.h"
#include "gateway/gateway.h"
#include "keeper/keeper.h"
#include "policy/lang/credentials.h"
#include "policy/lang/http_paths.h"
#include "policy/lang/parse.h"

#include <openssl/evp.h>
#include <sodium/utils.h>
#include <strings.h>
#include <sys/epoll.h>

#define MAX_SCHEME_BYTES 24 /* as in "Bearer " or "Token token=" */
#define RETRY_NS (2 * NSEC_PER_SEC)
#define DOUBT_NS (30 * NSEC_PER_SEC)

struct secret {
    const struct credential_hosts *credential;
    json_t *answer; /* the keeper's latest */
    char *placeholder;
    u64 until_ns, doubted_ns;
    bool is_doubted;
    sd_event_source *asking;
    struct buf reply;
};

/* These outlast any change of policy, as the keeper's do. */
static struct context context;
static struct secret secrets[MAX_CREDENTIALS];
static size_t secret_count;
static int keepers_door = -EBADF;

#define foreach_secret(item, mask)                                                 \
    for (struct secret *item = secrets; (item) < secrets + secret_count; (item)++) \
        if ((mask) >> ((item) - secrets) & 1)

static json_t *keeper_is_gone(void)
{
    return json_pack("{ss}", "error", "the process that keeps the agent's credentials has gone");
}

/* Releases ANSWER. With no value, nothing is sent in its place. */
static void take_answer(struct secret *secret, json_t *answer)
{
    const json_t *lasts = json_object_get(answer, "for_s");

    json_decref(EXCHANGE(secret->answer, answer));
    if (!json_optional(answer, "value")) {
        secret->until_ns = boot_ns() + RETRY_NS;
        return;
    }
    secret->placeholder =
        secret->placeholder ?: must_have(strdup(json_text(answer, "placeholder")));
    secret->until_ns = lasts ? boot_ns() + json_integer_value(lasts) * NSEC_PER_SEC : ~0ULL;
    scrub_add(json_text(answer, "value"), secret->placeholder);
}

json_t *vault_open(const json_t *text, int door)
{
    const struct http_policy *policy = http_policy_of(
        &context, policy_parse(&context, json_string_value(text), json_string_length(text)));
    auto_close int fd = door < 0 ? -EBADF : ask_keeper(door, EVERYTHING);
    auto_buf struct buf reply = {};

    keepers_door = door;
    if (fd >= 0)
        (void)read_fd(fd, 4ULL * MAX_AUTHORITIES_BYTES, &reply);

    json_t *kept = json_loads(buf_text(&reply), 0, NULL)
                       ?: policy->credentials.count ? keeper_is_gone()
                                                    : NULL;
    vec_foreach(credential, &policy->credentials) {
        struct secret *secret = &secrets[secret_count++];

        secret->credential = credential;
        take_answer(secret, json_incref(json_object_get(json_object_get(kept, "credentials"),
                                                        credential->source->name)
                                            ?: kept));
    }
    return kept;
}

int vault_ask_keeper(const char *question)
{
    return ask_keeper(keepers_door, question);
}

const char *placeholder_for(const struct site *site, const char **ret_header)
{
    foreach_secret(secret, ~0ULL) {
        if (secret->placeholder && lists_site(&secret->credential->hosts, site)) {
            *ret_header = secret->credential->source->headers.items[0];
            return secret->placeholder;
        }
    }
    return NULL;
}

bool is_lent_placeholder(const char *text, size_t size)
{
    foreach_secret(secret, ~0ULL) {
        if (secret->placeholder &&
            memmem(secret->placeholder, strlen(secret->placeholder), text, size))
            return true;
    }
    return false;
}

static int on_reply(sd_event_source *source, int fd, uint32_t events, void *data)
{
    struct secret *secret = data;
    char bytes[4096];
    const ssize_t size = read(fd, bytes, sizeof(bytes));

    if (size > 0 && secret->reply.size < MAX_AUTHORITIES_BYTES) {
        buf_put(&secret->reply, bytes, size);
        return 0;
    }
    take_answer(secret, json_loads(buf_text(&secret->reply), 0, NULL) ?: keeper_is_gone());
    buf_done(&secret->reply);
    secret->asking = sd_event_source_disable_unref(source);
    exchanges_wake_at(EXCHANGE_FETCHING);
    return 0;
}

static void ask_again(struct secret *secret)
{
    auto_buf struct buf question = {};

    buf_printf(&question, "%s%s", EXCHANGE(secret->is_doubted, false) ? "!" : "",
               secret->credential->source->name);

    auto_close int fd = ask_keeper(keepers_door, buf_text(&question));
    if (fd < 0 ||
        sd_event_add_io(gateway.loop, &secret->asking, fd, EPOLLIN, on_reply, secret) < 0) {
        take_answer(secret, keeper_is_gone());
        return;
    }
    (void)sd_event_source_set_io_fd_own(secret->asking, true);
    (void)TAKE_FD(fd);
}

static bool guards(const struct secret *secret, const char *header)
{
    vec_foreach(name, &secret->credential->source->headers)
        if (strcasecmp(*name, header) == 0)
            return true;
    return false;
}

/* A header's value, as a token with what stands before and after it. */
struct parts {
    struct buf text;
    const char *tokens[2]; /* Basic has a user and a password; the second is otherwise NULL */
    size_t scheme_size;
};

static void parts_done(struct parts *parts)
{
    buf_done(&parts->text);
}

static void take_apart(const char *value, struct parts *ret)
{
    const char *encoded =
        strncasecmp(value, "Basic ", strlen("Basic ")) == 0 ? value + strlen("Basic ") : "";
    char *room = must_have(buf_reserve(&ret->text, strlen(value))), *colon;

    if (*encoded &&
        sodium_base642bin((u8 *)room, strlen(value), encoded, strlen(encoded), " ", &ret->text.size,
                          NULL, sodium_base64_VARIANT_ORIGINAL) == 0 &&
        strlen(buf_text(&ret->text)) == ret->text.size && (colon = strchr(room, ':'))) {
        *colon = '\0';
        ret->tokens[0] = room;
        ret->tokens[1] = colon + 1;
        return;
    }
    for (size_t i = 0; i < MAX_SCHEME_BYTES && value[i] && value[i + 1]; i++)
        if ((value[i] == ' ' || value[i] == '=') && value[i + 1] != '=')
            ret->scheme_size = i + 1;
    ret->tokens[0] = value + ret->scheme_size;
}

/* The one whose placeholder is in the field, and in RET_INDEX which of the tokens that is. */
static struct secret *secret_in(u64 mask, const char *header, const struct parts *parts,
                                int *ret_index)
{
    foreach_secret(secret, mask)
        for (*ret_index = 0; *ret_index < 2 && parts->tokens[*ret_index]; ++*ret_index)
            if (secret->placeholder && guards(secret, header) &&
                streq(parts->tokens[*ret_index], secret->placeholder))
                return secret;
    return NULL;
}

static bool looks_like_token(const char *text)
{
    return text && strlen(text) >= 2 * (size_t)LEAST_SECRET_BYTES &&
           token_prefix_size(text, strlen(text));
}

/* Returns NULL, or why the request is refused. */
static const char *check_field(struct exchange *exchange, struct field field)
{
    CLEANUP(parts_done) struct parts parts = {};
    bool is_guarded = false, is_unknown = false, admits_others = true;
    int index = 0;

    foreach_secret(secret, exchange->guarded) {
        is_guarded |= guards(secret, field.name);
        admits_others &= !guards(secret, field.name) || secret->credential->source->admits_others;
        is_unknown |= guards(secret, field.name) && !secret->placeholder;
    }
    if (!is_guarded || !*field.value)
        return NULL;
    take_apart(field.value, &parts);

    const struct secret *secret = secret_in(exchange->guarded, field.name, &parts, &index);
    if (secret && !exchange->route->is_secure)
        return "a credential is sent only over TLS, so use https://";
    if (secret && !looks_like_token(parts.tokens[!index])) {
        exchange->used |= 1ULL << (secret - secrets);
        return NULL;
    }
    if (is_unknown)
        return "the credential for this host could not be read when the gateway started";
    if (admits_others || was_issued(&exchange->site, parts.tokens[1] ?: parts.tokens[0]) ||
        gateway.caller->layers.items->http->source->audit)
        return NULL;
    return "it has a credential that is not the one which the agent was given for this host. Send "
           "the placeholder as it is; to use another account, start the agent with that one";
}

static bool is_for_site(const struct secret *secret, const struct exchange *exchange)
{
    struct site secure = exchange->site;

    if (!exchange->route->is_secure && secure.port == HTTP_PORT)
        secure.port = HTTPS_PORT;
    return lists_site(&secret->credential->hosts, &secure);
}

/* Servers take these parameters in place of a header: by RFC 6750, and by Google's custom. */
static const struct stand_in {
    const char *parameter, *header, *scheme;
} stand_ins[] = {{"access_token", "Authorization", "Bearer "},
                 {"oauth_token", "Authorization", "Bearer "},
                 {"key", "X-Goog-Api-Key", ""},
                 {"$key", "X-Goog-Api-Key", ""}};

/* Returns NULL, or why the request is refused. A placeholder is moved into its header. */
static const char *check_parameter(struct exchange *exchange, const char *text, size_t size,
                                   bool *ret_moved)
{
    auto_buf struct buf pair = {};

    put_decoded(&pair, text, size, "");
    for (const struct stand_in *each = stand_ins; each < stand_ins + COUNT_OF(stand_ins); each++) {
        const char *rest = after_prefix(buf_text(&pair), each->parameter);
        auto_buf struct buf value = {};

        if (!rest || *rest != '=' || !rest[1])
            continue;
        buf_printf(&value, "%s%s", each->scheme, rest + 1);
        foreach_secret(secret, exchange->guarded)
            *ret_moved |=
                guards(secret, each->header) && streq(secret->placeholder ?: "", rest + 1);
        if (!*ret_moved)
            return check_field(exchange, (struct field){each->header, buf_text(&value)});
        if (!field_value(&exchange->request.fields, each->header))
            add_field(&exchange->request.fields, each->header, buf_text(&value));
    }
    return NULL;
}

static const char *check_query(struct exchange *exchange)
{
    struct buf *target = &exchange->request.target;

    for (size_t at = strcspn(buf_text(target), "?") + 1; at < target->size;) {
        const size_t size = strcspn(buf_text(target) + at, "&;");
        bool was_moved = false;
        const char *problem = check_parameter(exchange, target->data + at, size, &was_moved);
        const size_t next = at + size + (at + size < target->size);

        if (problem)
            return problem;
        if (was_moved) {
            memmove(target->data + at, target->data + next, target->size - next);
            target->size -= next - at + (next == at + size);
        } else {
            at = next;
        }
    }
    return NULL;
}

bool check_credentials(struct exchange *exchange)
{
    foreach_secret(secret, ~0ULL)
        exchange->guarded |= (u64)is_for_site(secret, exchange) << (secret - secrets);
    if (!exchange->guarded)
        return true;

    const char *problem = check_query(exchange);
    fields_foreach(field, &exchange->request.fields)
        problem = problem ?: check_field(exchange, field);
    return !problem || refuse_request(exchange, 403, "credential", problem);
}

void await_credentials(struct exchange *exchange)
{
    bool waits = false;

    foreach_secret(secret, exchange->used) {
        if (!secret->asking && (secret->is_doubted || secret->until_ns < gateway.now_ns))
            ask_again(secret);
        waits |= secret->asking != NULL;
    }
    if (waits)
        return;
    exchange->stage = EXCHANGE_JUDGING;
    foreach_secret(secret, exchange->used)
        if (!json_optional(secret->answer, "value"))
            answer_instead(exchange, 502, "agbpf's gateway sent nothing to %s, because %s.",
                           exchange->site.host, json_text(secret->answer, "error"));
}

static void put_with_secret(struct buf *out, struct field field, struct parts *parts, int index,
                            const char *value)
{
    auto_buf struct buf pair = {};

    if (!parts->tokens[1]) {
        buf_printf(out, "%.*s%s", (int)parts->scheme_size, field.value, value);
        return;
    }
    buf_printf(&pair, "%s:%s", index ? parts->tokens[0] : value, index ? value : parts->tokens[1]);
    buf_puts(out, "Basic ");

    u8 *room = must_have(buf_reserve(out, 2 * pair.size + 4));
    out->size += EVP_EncodeBlock(room, (const u8 *)pair.data, (int)pair.size);
}

void add_credentials(struct exchange *exchange)
{
    struct fields *fields = &exchange->request.fields, changed = {};

    if (exchange->guarded)
        offer_only_decodable(fields);
    if (!exchange->used)
        return;
    fields_foreach(field, fields) {
        CLEANUP(parts_done) struct parts parts = {};
        auto_buf struct buf value = {};
        const struct secret *secret = NULL;
        int index = 0;

        foreach_secret(each, exchange->used)
            if (!parts.tokens[0] && guards(each, field.name))
                take_apart(field.value, &parts);
        if ((secret = secret_in(exchange->used, field.name, &parts, &index)))
            put_with_secret(&value, field, &parts, index, json_text(secret->answer, "value"));
        add_field(&changed, field.name, secret ? buf_text(&value) : field.value);
    }
    buf_done(&fields->text);
    *fields = changed;
}

const char *credential_in(const struct exchange *exchange)
{
    return secrets[__builtin_ctzll(exchange->used)].credential->source->name;
}

/* A client that is told 401 tries to renew its login, and has only a placeholder to do it with. */
bool heed_response(struct exchange *exchange)
{
    bool is_renewing = false;

    exchange->is_sampled = may_issue(exchange);
    foreach_secret(secret, exchange->response.status == 401 ? exchange->used : 0) {
        const enum credential_source source = secret->credential->source->source;

        if (source == FROM_VARIABLE ||
            (secret->doubted_ns && gateway.now_ns < secret->doubted_ns + DOUBT_NS)) {
            is_renewing |= source == FROM_LOGIN && exchange->begun_ns <= secret->doubted_ns;
            continue;
        }
        secret->is_doubted = true;
        secret->doubted_ns = gateway.now_ns;
        is_renewing |= source == FROM_LOGIN;
    }
    if (!is_renewing)
        return true;
    answer_instead(exchange, 503, "%s did not take the login, so agbpf is renewing it. Try again.",
                   exchange->site.host);
    add_field(&exchange->answer.fields, "Retry-After", "1");
    return false;
}
