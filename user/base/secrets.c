// SPDX-License-Identifier: Apache-2.0
#include "base/secrets.h"

#include "base/password_options.h"

#include <ctype.h>
#include <strings.h>

#define LEAST_TOKEN_BYTES 16 /* after its prefix */
#define LEAST_URL_TOKEN_BYTES 20
#define LONGEST_NAME 64
#define LONGEST_WORDLIKE 256 /* start of a token; with no limit the search is quadratic */
/* A value stops at whatever a shell would act on, so that no command can hide in one. */
#define VALUE_ENDS " \t\r\n\"'`;&|<>(){}$,\\"

static char at(const struct secret_search *text, size_t i)
{
    return (char)(i < text->size ? text->bytes[i] : '\0');
}

static bool is_one_of(char c, const char *set)
{
    return c && strchr(set, c);
}

static bool is_name_byte(char c)
{
    return isalnum((u8)c) || c == '_' || c == '-';
}

static bool has(const struct secret_search *text, size_t i, const char *word)
{
    return i <= text->size && text->size - i >= strlen(word) &&
           memcmp(text->bytes + i, word, strlen(word)) == 0;
}

static size_t skip_until(const struct secret_search *text, size_t i, const char *ends)
{
    while (at(text, i) && !strchr(ends, at(text, i)))
        i++;
    return i;
}

static const char *const prefixes[] = {
    "ghp_",     "gho_",     "ghu_",  "ghs_",  "ghr_",  "github_pat_", "glpat-",  "sk-",  "sk_live_",
    "sk_test_", "rk_live_", "xoxb-", "xoxp-", "xoxa-", "xoxs-",       "xapp-",   "AKIA", "ASIA",
    "AIza",     "ya29.",    "npm_",  "pypi-", "hf_",   "hvs.",        "dop_v1_", "SG.",  "eyJ"};

size_t token_prefix_size(const char *text, size_t size)
{
    for (size_t n = 0; n < COUNT_OF(prefixes); n++)
        if (has(&(struct secret_search){.bytes = text, .size = size}, 0, prefixes[n]))
            return strlen(prefixes[n]);
    return 0;
}

/* Tokens whose issuers gave them a prefix. What has no digit or capital is a word, as in
 * sk-learn-contrib-packages. */
static bool is_token(const struct secret_search *text, size_t start, struct span *ret)
{
    for (size_t n = 0; n < COUNT_OF(prefixes); n++) {
        if (at(text, start) != prefixes[n][0] || !has(text, start, prefixes[n]))
            continue;

        const size_t body = start + strlen(prefixes[n]);
        size_t end = body, unwordlike = 0;
        for (; (is_name_byte(at(text, end)) ||
                (at(text, end) == '.' && is_name_byte(at(text, end + 1)))) &&
               (unwordlike >= 3 || end - body < LONGEST_WORDLIKE);
             end++)
            unwordlike += isdigit((u8)at(text, end)) || isupper((u8)at(text, end));
        *ret = (struct span){start, end};
        return end - body >= LEAST_TOKEN_BYTES && unwordlike >= 3;
    }
    return false;
}

static bool is_private_key(const struct secret_search *text, size_t start, struct span *ret)
{
    static const char label[] = "PRIVATE KEY";
    const size_t header_end =
        has(text, start, "-----BEGIN ") ? skip_until(text, start + 5, "-\n") : 0;

    if (!header_end || !memmem(text->bytes + start, header_end - start, label, strlen(label)) ||
        !has(text, header_end, "-----"))
        return false;
    *ret = (struct span){header_end + 5, header_end + 5};
    while (isalnum((u8)at(text, ret->end)) || is_one_of(at(text, ret->end), "+/=\r\n\\"))
        ret->end++;
    return ret->end > ret->start;
}

/* AFTER is the end of a URL's scheme. */
static bool is_url_password(const struct secret_search *text, size_t after, struct span *ret)
{
    const size_t start = after + strlen("://");
    const size_t end = has(text, after, "://") ? skip_until(text, start, "/ \t\r\n\"'`") : 0;
    const char *sign = end ? memrchr(text->bytes + start, '@', end - start) : NULL;
    const char *colon = sign ? memchr(text->bytes + start, ':', sign - text->bytes - start) : NULL;

    if (!sign)
        return false;
    *ret = (struct span){colon ? (size_t)(colon + 1 - text->bytes) : start, sign - text->bytes};
    return ret->end - ret->start >= (colon ? 1 : LEAST_URL_TOKEN_BYTES);
}

bool names_a_secret(const char *name, size_t size)
{
    static const char *const endings[] = {
        "password",    "passwd",        "passphrase",    "_pass",      "-pass",
        "_pwd",        "token",         "secret",        "apikey",     "api_key",
        "api-key",     "access_key",    "access-key",    "secret_key", "secret-key",
        "private_key", "accountkey",    "authorization", "_auth",      "cookie",
        "signature",   "oauth2-bearer", "sshpass",       "storepass",  "keypass"};

    for (size_t n = 0; n < COUNT_OF(endings) && size <= LONGEST_NAME; n++) {
        const size_t length = strlen(endings[n]);

        if (length <= size && (name[size - 1] | 0x20) == endings[n][length - 1] &&
            strncasecmp(name + size - length, endings[n], length) == 0)
            return true;
    }
    return false;
}

/* Where the value of the name that ends at END starts, or 0. */
static size_t find_value(const struct secret_search *text, bool is_option, size_t end)
{
    size_t i = end + is_one_of(at(text, end), "\"'");

    while (at(text, i) == ' ')
        i++;
    if (at(text, i) == '=' || at(text, i) == ':')
        i++;
    else if (!is_option || (i == end && at(text, i++)))
        return 0;
    while (at(text, i) == ' ')
        i++;
    return i + is_one_of(at(text, i), "\"'");
}

static size_t skip_scheme(const struct secret_search *text, size_t i)
{
    static const char *const schemes[] = {"Bearer ", "bearer ", "Basic ",
                                          "basic ",  "Token ",  "token "};

    for (size_t n = 0; n < COUNT_OF(schemes); n++)
        if (has(text, i, schemes[n]))
            return i + strlen(schemes[n]);
    return i;
}

/* NAME=VALUE, NAME: VALUE, --name VALUE and -u USER:VALUE. A path or a variable is no secret. */
static bool is_named_value(const struct secret_search *text, struct span name, struct span *ret)
{
    const size_t size = name.end - name.start;
    const bool is_login = (size == 2 && has(text, name.start, "-u")) ||
                          (size == 6 && has(text, name.start, "--user"));
    size_t start = is_login || names_a_secret(text->bytes + name.start, size)
                       ? find_value(text, at(text, name.start) == '-', name.end)
                       : 0;

    if (!start || start >= text->size)
        return false;

    const bool is_whole_word = !at(text, start - 1);
    start = is_login ? skip_until(text, start, ":" VALUE_ENDS) + 1 : skip_scheme(text, start);
    /* -u 1000:1000 names a group. */
    if (is_login && (at(text, start - 1) != ':' || isdigit((u8)at(text, start - 2))))
        return false;
    if (is_one_of(at(text, start), "/~-=:$") || has(text, start, "./") || has(text, start, MASK))
        return false;
    *ret = (struct span){start, skip_until(text, start, is_whole_word ? "" : VALUE_ENDS)};
    return ret->end > start;
}

/* Quotes may hold blanks or a shell's signs, but with both there could be a command in them. */
static size_t end_of_quoted(const struct secret_search *text, size_t start, char quote)
{
    const size_t end = skip_until(text, start, (char[]){quote, '\n', '\0'});
    bool has_blank = false, has_sign = false;

    for (size_t i = start; i < end; i++) {
        has_blank |= isblank((u8)at(text, i));
        has_sign |= is_one_of(at(text, i), "`;&|<>()$");
    }
    return at(text, end) == quote && !(has_blank && has_sign) ? end
                                                              : skip_until(text, start, VALUE_ENDS);
}

/* As in "docker run --network mysql -p3306:3306". */
static bool maps_ports(const struct secret_search *text, struct span value)
{
    size_t end = value.start;

    while (end < value.end && is_one_of(at(text, end), "0123456789.:"))
        end++;
    return end == value.end && memchr(text->bytes + value.start, ':', end - value.start);
}

/* The value of the option that ends at END: the rest of its word, or else the next word. */
static bool is_option_value(const struct secret_search *text, const struct password_option *option,
                            size_t end, struct span *ret)
{
    const bool in_script = option == text->of_script,
               apart = !at(text, end) || (in_script && at(text, end) == ' ');
    size_t start =
        end + (in_script ? !apart && at(text, end) == '=' : apart || at(text, end) == '=');

    while (in_script && at(text, start) == ' ')
        start++;

    const bool quoted = in_script && is_one_of(at(text, start), "\"'");
    const char quote = at(text, start);
    start += quoted;
    if (start >= text->size ||
        (apart && ((option->traits & ONLY_JOINED) || has(text, start, "--"))))
        return false;
    *ret = (struct span){start, quoted ? end_of_quoted(text, start, quote)
                                       : skip_until(text, start, in_script ? VALUE_ENDS : "")};
    if (option->before) {
        const char *found =
            memmem(text->bytes + start, ret->end - start, option->before, strlen(option->before));

        ret->start = found ? (size_t)(found - text->bytes) + strlen(option->before) : ret->end;
    }
    return ret->end > ret->start && !maps_ports(text, *ret) && !has(text, ret->start, MASK) &&
           !(in_script && quote != '\'' && at(text, ret->start) == '$');
}

static bool starts_word(const struct secret_search *text, size_t i)
{
    return !at(text, i - 1) || is_one_of(at(text, i - 1), " \t\n\"'`;&|(");
}

static bool follows(const struct secret_search *text, size_t i, const char *before)
{
    return i >= strlen(before) && has(text, i - strlen(before), before);
}

static bool is_program_password(const struct secret_search *text, struct span word,
                                struct span *ret)
{
    const struct password_option *option = text->of_script ?: text->of_line;
    const size_t size =
        option && starts_word(text, word.start)
            ? password_option_size(option, text->bytes + word.start, word.end - word.start)
            : 0;

    return size && (text->of_script || !at(text, word.start - 1)) &&
           is_option_value(text, option, word.start + size, ret);
}

/* A program may stand anywhere, as after sudo, but not as a folder or as the value of --name. */
static const struct password_option *program_at(const struct secret_search *text, struct span word)
{
    if ((at(text, word.end) && at(text, word.end) != ' ') ||
        follows(text, word.start - 1, "name") ||
        !(starts_word(text, word.start) || follows(text, word.start, "bin/") ||
          follows(text, word.start, "./")))
        return NULL;

    const struct password_option *option =
        password_option_of(text->bytes + word.start, word.end - word.start);
    return option && (option->traits & SUBCOMMAND) &&
                   (word.start < 2 || at(text, word.start - 1) == '/')
               ? NULL
               : option;
}

static void note_word(struct secret_search *search, struct span word)
{
    const struct password_option *program = program_at(search, word);
    const bool is_whole = !at(search, word.end), in_script = search->of_script;
    const struct password_option **present = in_script ? &search->of_script : &search->of_line;

    if (*present && ((*present)->traits & WRAPS) && starts_word(search, word.start) &&
        at(search, word.start) != '-' && !follows(search, word.start - 1, "-P"))
        *present = NULL;
    /* A program's own arguments may hold names of others, as in "mysql -e 'use mysql'". */
    if (program && is_whole && (!at(search, word.start - 1) || at(search, word.start - 1) == '/'))
        search->of_line = program;
    else if (program && !is_whole && !search->quote)
        search->of_script = program;
}

/* Of what lies between words. */
static void note_byte(struct secret_search *search, size_t i)
{
    const char c = at(search, i);

    if (!search->of_script || (c && at(search, i - 1) == '\\'))
        return;
    if (!c || c == '\n' || (!search->quote && strchr(";&|`", c))) {
        search->of_script = NULL;
        search->quote = '\0';
    } else if (c == search->quote) {
        search->quote = '\0';
    } else if (!search->quote && strchr("\"'", c)) {
        search->quote = c;
    }
}

static bool leads_to_secret(struct secret_search *search, struct span word, struct span *ret)
{
    if (is_program_password(search, word, ret))
        search->form = SECRET_OF_OPTION;
    else if (is_token(search, word.start, ret))
        search->form = SECRET_TOKEN;
    else if (is_private_key(search, word.start, ret))
        search->form = SECRET_KEY;
    else if (is_url_password(search, word.end, ret))
        search->form = SECRET_IN_URL;
    else if (is_named_value(search, word, ret))
        search->form = SECRET_NAMED;
    else
        return false;
    search->word = word;
    return true;
}

bool next_secret(struct secret_search *search, struct span *ret)
{
    for (struct span word = {search->next, search->next}; word.start < search->size;
         word.start = ++word.end) {
        while (is_name_byte(at(search, word.end)))
            word.end++;
        if (word.end > word.start && leads_to_secret(search, word, ret)) {
            for (size_t i = word.end; i < ret->start; i++)
                note_byte(search, i);
            search->next = ret->end;
            return true;
        }
        if (word.end > word.start)
            note_word(search, word);
        note_byte(search, word.end);
    }
    return false;
}

bool put_masked(struct buf *out, const char *text, size_t size)
{
    struct secret_search search = {.bytes = text, .size = size};
    size_t done = 0;

    for (struct span secret; next_secret(&search, &secret); done = secret.end) {
        buf_put(out, text + done, secret.start - done);
        buf_puts(out, MASK);
    }
    if (size)
        buf_put(out, text + done, size - done);
    return done;
}
