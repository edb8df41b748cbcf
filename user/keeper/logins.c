// SPDX-License-Identifier: Apache-2.0
#include "keeper/logins.h"

#include "base/file.h"
#include "base/text.h"
#include "base/time.h"
#include "http/http.h"
#include "keeper/locks.h"
#include "keeper/placeholders.h"
#include "keeper/sources.h"

#include <fcntl.h>
#include <libgen.h>
#include <sodium/utils.h>

#define MAX_GRANT_BYTES (1U << 20)
#define RENEWAL_PATIENCE_S 30
#define LASTING_MS 4102444800000LL
/* The makers' programs renew 5 minutes ahead. Going first keeps out of their way. */
#define AHEAD_S 900
/* A server may refuse a token for what it may do, and not for its age. */
#define BETWEEN_RENEWALS_NS (300 * NSEC_PER_SEC)

static const struct maker {
    const char *program, *url, *client;
    const char *tokens, *access, *refresh; /* members of its file */
} makers[] = {[LOGIN_CLAUDE] = {"Claude Code", "https://platform.claude.com/v1/oauth/token",
                                "9d1c250a-e61b-44d9-88ed-5944d1962f5e", "claudeAiOauth",
                                "accessToken", "refreshToken"},
              [LOGIN_CODEX] = {"Codex", "https://auth.openai.com/oauth/token",
                               "app_EMoamEEZ73f0CkXaXp7hrann", "tokens", "access_token",
                               "refresh_token"},
              [LOGIN_CODEX_KEY] = {"Codex", .access = "OPENAI_API_KEY"},
              [LOGIN_CLAUDE_KEY] = {"Claude Code", .access = "primaryApiKey"}};

static struct maker maker_of(enum login login)
{
    return login < LOGIN_CLAUDE_SETTING
               ? makers[login]
               : (struct maker){"Claude Code", .tokens = "env", .access = login_names[login]};
}

static const char *path_of(struct buf *out, enum login login, const char *home)
{
    buf_printf(out, "%s/%s", home, login_file(login));
    return buf_text(out);
}

/* Codex empties its file before it writes it. */
static json_t *read_login(enum login login, const char *home)
{
    auto_buf struct buf path = {};
    json_t *file = NULL;

    (void)path_of(&path, login, home);
    for (int tries = 0; !file && tries < 5; tries++) {
        auto_buf struct buf text = {};

        if (tries)
            (void)usleep(50000);
        if (read_file_at(AT_FDCWD, buf_text(&path), MAX_LOGIN_BYTES, &text) == 0)
            file = json_of_text(buf_text(&text));
    }
    return file;
}

static json_t *tokens_in(json_t *file, enum login login)
{
    return maker_of(login).tokens ? json_object_get(file, maker_of(login).tokens) : file;
}

static const char *claims_of(const char *token, size_t *ret_size)
{
    const char *claims = token + strcspn(token, ".");

    claims += *claims == '.';
    *ret_size = strcspn(claims, ".");
    return claims;
}

/* 0 if it does not say. */
static u64 expiry_s(const json_t *tokens, enum login login)
{
    size_t size = 0;
    const char *encoded = claims_of(json_text(tokens, maker_of(login).access), &size);
    auto_free u8 *text = malloc(size + 1);

    if (login == LOGIN_CLAUDE)
        return json_count(tokens, "expiresAt") / 1000;
    if (!text || sodium_base642bin(text, size, encoded, size, NULL, &size, NULL,
                                   sodium_base64_VARIANT_URLSAFE_NO_PADDING) < 0)
        return 0;

    json_auto_t *claims = json_loadb((const char *)text, size, 0, NULL);
    return json_count(claims, "exp");
}

static bool expires_within(const json_t *tokens, enum login login, u64 seconds)
{
    const u64 expiry = expiry_s(tokens, login);

    return expiry && expiry < wall_ns() / NSEC_PER_SEC + seconds;
}

static bool needs_renewal(const struct login_request *request, const json_t *tokens)
{
    const struct maker maker = maker_of(request->login);

    if (request->need == NEED_AS_IT_IS || !maker.url || !*json_text(tokens, maker.refresh))
        return false;
    return expires_within(tokens, request->login, AHEAD_S) ||
           (request->need == NEED_ANOTHER &&
            streq(json_text(tokens, maker.access), request->last) &&
            (!*request->renewed_ns || boot_ns() > *request->renewed_ns + BETWEEN_RENEWALS_NS));
}

static int ask_for_tokens(const struct login_request *request, const json_t *tokens, json_t **ret,
                          struct error *error)
{
    const struct maker maker = maker_of(request->login);
    json_auto_t *grant = json_pack("{ss ss ss}", "grant_type", "refresh_token", "refresh_token",
                                   json_text(tokens, maker.refresh), "client_id",
                                   json_optional(tokens, "clientId") ?: maker.client);
    auto_response struct response response = {};
    auto_buf struct buf body = {};

    put_json_line(&body, grant);

    const int r = http_send(
        &(struct request_to){maker.url, TEXTS("Content-Type: application/json"), body.data,
                             body.size, *request->authorities ? request->authorities : NULL,
                             RENEWAL_PATIENCE_S, .limit = MAX_GRANT_BYTES,
                             .trusts_system_too = true},
        &response, error);
    if (r < 0)
        return fail(error, r, "cannot renew it at %s: %s", maker.url, error->text);

    json_auto_t *granted = json_loads(buf_text(&response.body), 0, NULL);
    if (response.status != 200 || !*json_text(granted, "access_token"))
        return fail(error, -EACCES, "%s would not renew it (status %ld)%s", maker.url,
                    response.status,
                    is_passing_trouble(response.status) ? "" : "; log in again, outside agbpf");
    *ret = TAKE_PTR(granted);
    return 0;
}

static json_t *time_now(void)
{
    auto_buf struct buf text = {};

    put_time(&text, wall_ns());
    return json_string(buf_text(&text));
}

static void take_tokens(json_t *file, enum login login, const json_t *granted)
{
    json_t *tokens = tokens_in(file, login);

    (void)json_object_set(tokens, maker_of(login).access, json_object_get(granted, "access_token"));
    (void)json_object_set(tokens, maker_of(login).refresh,
                          json_object_get(granted, "refresh_token"));
    if (login == LOGIN_CLAUDE) {
        set_count(tokens, "expiresAt",
                  wall_ns() / 1000000 + 1000 * (json_count(granted, "expires_in") ?: 3600));
        return;
    }
    (void)json_object_set(tokens, "id_token", json_object_get(granted, "id_token"));
    set_member(file, "last_refresh", time_now());
}

/* Claude Code's is replaced, as it does itself. Codex's is written in place, likewise, since a new
 * file would undo the mount by which each running agent sees its copy. */
static int save(enum login login, const char *home, const json_t *file)
{
    auto_buf struct buf path = {}, text = {};
    auto_free char *real = realpath(path_of(&path, login, home), NULL);

    put_json_line(&text, file);
    if (!real || text.failed)
        return negative_errno();
    if (login == LOGIN_CLAUDE) {
        const char *name = strrchr(real, '/') + 1;
        auto_close int folder = open_directory(dirname(real));

        return folder < 0 ? folder : replace_file_at(folder, name, text.data, text.size, true);
    }

    auto_close int fd = or_errno(open(real, O_WRONLY | O_CLOEXEC));
    return fd < 0 ? fd : write_all(fd, text.data, text.size) ?: or_errno(ftruncate(fd, (off_t)text.size)) ?: or_errno(fsync(fd));
}

/* The file is read again for each step, since whoever held the lock has most likely renewed it, and
 * other parts of it may change at any time. */
static int renew(const struct login_request *request, struct error *error)
{
    CLEANUP(locks_done) struct locks locks = NO_LOCKS;
    int r = lock_for_renewal(&locks, request->login, request->home, error);
    json_auto_t *before = r < 0 ? NULL : read_login(request->login, request->home), *granted = NULL;

    if (r < 0 || !needs_renewal(request, tokens_in(before, request->login)))
        return r;
    *request->renewed_ns = boot_ns();
    if ((r = ask_for_tokens(request, tokens_in(before, request->login), &granted, error)) < 0)
        return r;
    lock_for_saving(&locks, request->login, request->home);

    json_auto_t *file = read_login(request->login, request->home) ?: json_incref(before);
    const char *refresh = maker_of(request->login).refresh;
    if (!streq(json_text(tokens_in(file, request->login), refresh),
               json_text(tokens_in(before, request->login), refresh)))
        return 0; /* the person has logged in again, or out */
    take_tokens(file, request->login, granted);
    r = save(request->login, request->home, file);
    return r < 0 ? fail(error, r, "it was renewed, but cannot be saved in ~/%s: %m",
                        login_file(request->login))
                 : 0;
}

int login_token(const struct login_request *request, struct buf *ret, struct error *error)
{
    const struct maker maker = maker_of(request->login);
    json_auto_t *file = read_login(request->login, request->home);
    int r = 0;

    if (needs_renewal(request, tokens_in(file, request->login))) {
        r = renew(request, error);
        json_decref(EXCHANGE(file, read_login(request->login, request->home)));
    }

    const json_t *tokens = tokens_in(file, request->login);
    if (r < 0 && expires_within(tokens, request->login, 0))
        return r;
    if (!*json_text(tokens, maker.access))
        return fail(error, -ENOENT, "%s is not logged in; log in outside agbpf", maker.program);
    buf_puts(ret, json_text(tokens, maker.access));
    return check_secret(buf_text(ret), error);
}

/* Runs side by side share the agent's copy, so these have one shape whatever the tokens'. */
static void put_shaped(struct buf *out, const char *name, const char *prefix)
{
    auto_buf struct buf shape = {};

    buf_printf(&shape, "%-108s", prefix);
    put_placeholder(out, name, buf_text(&shape));
}

void put_login_placeholder(struct buf *out, enum login login)
{
    const char *name = login_names[login];

    if (login == LOGIN_CODEX)
        put_unsigned_token(out, name, LASTING_CLAIMS, strlen(LASTING_CLAIMS));
    else if (login == LOGIN_CLAUDE || strstr(name, "OAUTH"))
        put_shaped(out, name, "sk-ant-oat01-");
    else
        put_shaped(out, name, login == LOGIN_CODEX_KEY ? "sk-proj-" : "sk-ant-api03-");
}

static void set_text(json_t *object, const char *key, struct buf *text)
{
    if (json_is_string(json_object_get(object, key)))
        set_member(object, key, json_string(buf_text(text)));
    buf_clear(text);
}

static void replace_tokens(json_t *file, enum login login)
{
    json_t *tokens = tokens_in(file, login);
    auto_buf struct buf text = {};
    size_t size = 0;
    const char *claims = claims_of(json_text(tokens, "id_token"), &size);

    put_unsigned_token(&text, "identity", claims, size);
    set_text(tokens, "id_token", &text);
    put_login_placeholder(&text, login);
    set_text(tokens, maker_of(login).access, &text);
    put_shaped(&text, "renewal", login == LOGIN_CLAUDE ? "sk-ant-ort01-" : "rt_");
    set_text(tokens, maker_of(login).refresh ?: "", &text);
}

/* Only members that are known are copied, since any other may be a secret. */
static json_t *only(json_t *object, const char *const *keys)
{
    json_t *copy = json_is_object(object) ? json_object() : NULL;

    for (; copy && *keys; keys++)
        (void)json_object_set(copy, *keys, json_object_get(object, *keys));
    return copy;
}

static json_t *claudes_login(json_t *real, const json_t *private)
{
    json_t *copy = json_is_object(private) ? json_deep_copy(private) : json_object();
    json_t *tokens =
        only(tokens_in(real, LOGIN_CLAUDE),
             TEXTS("accessToken", "refreshToken", "scopes", "subscriptionType", "rateLimitTier"))
            ?: json_object();

    set_member(tokens, "expiresAt", json_integer(LASTING_MS));
    set_member(copy, makers[LOGIN_CLAUDE].tokens, tokens);
    replace_tokens(copy, LOGIN_CLAUDE);
    return copy;
}

static json_t *codexes_login(json_t *real)
{
    json_t *copy = only(real, TEXTS("auth_mode", "OPENAI_API_KEY")) ?: json_object();

    if (json_object_set_new(
            copy, "tokens",
            only(tokens_in(real, LOGIN_CODEX),
                 TEXTS("id_token", "access_token", "refresh_token", "account_id"))) == 0)
        set_member(copy, "last_refresh", time_now());
    replace_tokens(copy, LOGIN_CODEX);
    replace_tokens(copy, LOGIN_CODEX_KEY);
    return copy;
}

/* What the person answered inside, such as that they trust the folder, is not asked again. */
static json_t *claudes_state(json_t *real, json_t *private)
{
    (void)json_object_update_missing(json_object_get(real, "projects"),
                                     json_object_get(private, "projects"));
    replace_tokens(real, LOGIN_CLAUDE_KEY);
    return json_incref(real);
}

json_t *login_for_agent(const struct policy *policy, enum login login, const char *home,
                        json_t *private)
{
    json_auto_t *real = read_login(login, home) ?: json_object();

    if (login == LOGIN_CLAUDE)
        return claudes_login(real, private);
    if (login == LOGIN_CLAUDE_KEY)
        return claudes_state(real, private);
    if (login < LOGIN_CLAUDE_SETTING)
        return codexes_login(real);
    for (enum login each = LOGIN_CLAUDE_SETTING; login_names[each]; each++)
        if (lends_login(policy, each))
            replace_tokens(real, each);
    return json_incref(real);
}
