// SPDX-License-Identifier: Apache-2.0
/* The names that secrets are given, and the ways in which text gives a name a value. */
#include "base/secrets_parts.h"

#include "base/sieve.h"
#include "base/text.h"

#include <strings.h>

#define LONGEST_NAME 64
#define LONGEST_GAP 64

bool names_a_secret(const char *name, size_t size)
{
    static const char *const endings[] = {
        "password",    "passwd",        "passphrase",    "_pass",      "-pass",
        "_pwd",        "token",         "secret",        "apikey",     "api_key",
        "api-key",     "access_key",    "access-key",    "secret_key", "secret-key",
        "private_key", "accountkey",    "authorization", "_auth",      "cookie",
        "signature",   "oauth2-bearer", "sshpass",       "storepass",  "keypass"};
    static struct sieve sieve;

    _Static_assert(COUNT_OF(endings) <= 64, "a sieve has a bit for each");
    if (!sieve.is_filled)
        for (size_t n = 0; n < COUNT_OF(endings); n++)
            sieve_add(&sieve, n, strchr(endings[n], 0)[-1], strchr(endings[n], 0)[-2]);
    if (size < 2 || size > LONGEST_NAME)
        return false;
    for (u64 left = sieve_pass(&sieve, name[size - 1] | 0x20, name[size - 2] | 0x20); left;
         left &= left - 1) {
        const char *ending = endings[__builtin_ctzll(left)];
        const size_t length = strlen(ending);

        if (length <= size && strncasecmp(name + size - length, ending, length) == 0)
            return true;
    }
    return false;
}

/* A name's letters in lower case, with a bit for each that starts one of its parts. */
struct letters {
    char text[LONGEST_NAME];
    size_t size;
    u64 starts;
};

struct ending {
    const char *text;
    u8 size;
    char last;
    enum name_class class;
};

/* clang-format off */
#define IS(class, text) {text, sizeof(text) - 1, (text)[sizeof(text) - 2], NAME_##class}
/* The first that fits counts. */
static const struct ending endings[] = {
    IS(PASSWORD, "password"), IS(PASSWORD, "passwd"), IS(PASSWORD, "passphrase"),
    IS(PASSWORD, "passcode"), IS(PASSWORD, "pasword"), IS(PASSWORD, "passwort"),
    IS(PASSWORD, "kennwort"), IS(SECRET, "secret"), IS(SECRET, "secretkey"),
    IS(PASSWORD, "securestring"), IS(PASSWORD, "sshpass"), IS(PASSWORD, "storepass"),
    IS(PASSWORD, "keypass"), IS(PASSWORD, "requirepass"), IS(PASSWORD, "dbpass"),
    IS(PASSWORD, "identified"),
    IS(SHORT, "pass"), IS(SHORT, "pswd"), IS(SHORT, "pwd"), IS(SHORT, "psw"), IS(SHORT, "pw"),
    IS(SHORT, "psk"),
    IS(TOKEN, "token"), IS(TOKEN, "apikey"), IS(TOKEN, "accesskey"), IS(TOKEN, "privatekey"),
    IS(TOKEN, "accountkey"), IS(TOKEN, "authkey"), IS(TOKEN, "masterkey"), IS(TOKEN, "sharedkey"),
    IS(TOKEN, "encryptionkey"), IS(TOKEN, "licensekey"), IS(TOKEN, "authorization"),
    IS(TOKEN, "auth"), IS(TOKEN, "bearer"), IS(TOKEN, "cookie"), IS(TOKEN, "credential"),
    IS(TOKEN, "credentials"), IS(TOKEN, "creds"),
    IS(WEAK, "key"), IS(WEAK, "keys"), IS(WEAK, "tokens"), IS(WEAK, "secrets"), IS(WEAK, "pat"),
    IS(WEAK, "api"), IS(WEAK, "salt"), IS(WEAK, "pepper"), IS(WEAK, "jwt"),
    IS(WEAK, "access"), IS(WEAK, "private"), IS(WEAK, "sessid"),
    IS(OF_QUERY, "sig"), IS(OF_QUERY, "signature"), {}};
/* These may follow one of those. */
static const struct ending trailers[] = {
    IS(PLAIN, "prod"), IS(PLAIN, "production"), IS(PLAIN, "dev"), IS(PLAIN, "staging"),
    IS(PLAIN, "live"), IS(PLAIN, "value"), IS(PLAIN, "str"), IS(PLAIN, "string"), IS(PLAIN, "b"),
    IS(PLAIN, "base"), IS(PLAIN, "hex"), IS(PLAIN, "old"), IS(PLAIN, "new"), IS(PLAIN, "data"),
    IS(PLAIN, "hash"), IS(PLAIN, "header"), {}};
/* Before "key" or "token", these make it something that grants nothing. */
static const char harmless[] =
    " next prev previous forward backward page paging cursor skip scroll pagination continuation "
    "continue start sync delta resume resumption progress starting change cancel cancellation "
    "idempotency request public pub publishable site cache primary foreign partition sort row "
    "object routing host gpg socket websocket evaluated dedup form recv ";
/* clang-format on */

_Static_assert(COUNT_OF(endings) <= 64, "a sieve has a bit for each");

static void spell(const char *name, size_t size, struct letters *ret)
{
    ret->size = ret->starts = 0;
    for (size_t i = 0; i < size; i++) {
        const u8 c = name[i], last = i ? name[i - 1] : 0;

        if (!isalpha(c))
            continue;
        if (!isalpha(last) ||
            (isupper(c) && (islower(last) || (i + 1 < size && islower((u8)name[i + 1])))))
            ret->starts |= 1ULL << ret->size;
        ret->text[ret->size++] = (char)(c | 0x20);
    }
}

/* In either case. */
static bool ends_as(const char *letters, size_t size, const struct ending *ending)
{
    size_t left = ending->size;

    while (left && size && (letters[--size] | 0x20) == ending->text[left - 1])
        left--;
    return !left;
}

static const struct ending *ending_among(const struct letters *name, const struct ending *list)
{
    for (; list->text && name->size; list++)
        if (list->last == name->text[name->size - 1] && ends_as(name->text, name->size, list))
            return list;
    return NULL;
}

static const struct ending *ending_of(const char *letters, size_t size)
{
    static struct sieve sieve;

    if (!sieve.is_filled)
        for (const struct ending *each = endings; each->text; each++)
            sieve_add(&sieve, each - endings, each->last, each->text[each->size - 2]);
    for (u64 left = size < 2 ? 0 : sieve_pass(&sieve, letters[size - 1], letters[size - 2] | 0x20);
         left; left &= left - 1)
        if (ends_as(letters, size, &endings[__builtin_ctzll(left)]))
            return &endings[__builtin_ctzll(left)];
    return NULL;
}

static bool has_harmless_part_before(const struct letters *name, size_t end)
{
    const u64 earlier = name->starts & ((1ULL << end) - 1);
    const size_t start = earlier ? 63 - (size_t)__builtin_clzll(earlier) : 0;
    char part[LONGEST_NAME + 3];

    (void)snprintf(part, sizeof(part), " %.*s ", (int)(end - start), name->text + start);
    return end && strstr(harmless, part);
}

/* As API_KEY_OF_ACME does, but not TOKEN_ID. */
static bool has_telling_part(struct letters *name)
{
    static const struct ending facts[] = {
        IS(PLAIN, "id"),     IS(PLAIN, "ids"), IS(PLAIN, "name"),    IS(PLAIN, "version"),
        IS(PLAIN, "digest"), IS(PLAIN, "sha"), IS(PLAIN, "address"), {}};

    if (name->size < strlen("token_of") || ending_among(name, facts))
        return false;
    for (u64 rest = name->starts & ~1ULL; rest; rest &= rest - 1) {
        const size_t size = EXCHANGE(name->size, __builtin_ctzll(rest));
        const struct ending *ending = ending_of(name->text, name->size);

        if (ending && ending->class > NAME_WEAK && ending->size > strlen("pass") &&
            !has_harmless_part_before(name, name->size - ending->size))
            return true;
        name->size = size;
    }
    return false;
}

bool may_be_a_name(const char *word, size_t size)
{
    return ending_of(word, size);
}

enum name_class class_of_name(const char *text, size_t size)
{
    struct letters name;

    spell(text, size <= LONGEST_NAME ? size : 0, &name);

    const struct ending *ending = ending_of(name.text, name.size),
                        *trailer = ending ? NULL : ending_among(&name, trailers);
    if (trailer && (name.starts >> (name.size - trailer->size) & 1)) {
        name.size -= trailer->size;
        name.starts &= (1ULL << name.size) - 1;
        ending = ending_of(name.text, name.size);
    }
    if (!ending)
        return has_telling_part(&name) ? NAME_WEAK : NAME_PLAIN;

    const size_t start = name.size - ending->size;
    if (ending->class <= NAME_TOKEN && has_harmless_part_before(&name, start))
        return NAME_PLAIN;
    /* As in "bypass" and "compat". */
    if (ending->size <= strlen("pass") && !(name.starts >> start & 1))
        return ending->class > NAME_WEAK || *ending->text == 'k' ? NAME_WEAK : NAME_PLAIN;
    return trailer && ending->class > NAME_TOKEN ? NAME_TOKEN : ending->class;
}

static size_t skip_any(struct secret_search *text, size_t start, const char *set)
{
    size_t i = start;

    while (i - start < LONGEST_GAP && is_one_of(at(text, i), set))
        i++;
    return i;
}

/* Moves past the first of WORDS that is at *I. */
static bool take(struct secret_search *text, size_t *i, const char *const *words)
{
    while (*words && !has(text, *i, *words))
        words++;
    *i += *words ? strlen(*words) : 0;
    return *words;
}

#define TAKE(text, i, ...) take(text, i, TEXTS(__VA_ARGS__))

/* As in `password: &str = "…"`. */
static bool take_type(struct secret_search *text, size_t *i)
{
    const size_t start = skip_any(text, *i, " "), end = skip_run(text, start, "&_?.[]", 24);

    if (end == start || !has(text, end, " = "))
        return false;
    *i = end + strlen(" = ");
    return true;
}

/* As in `name="password" value="…"`, and in a pod's list of variables. */
static bool take_value_member(struct secret_search *text, size_t *i)
{
    size_t next = skip_any(text, *i, ", \t\r\n\"");

    if (next == *i || !TAKE(text, &next, "value=", "value:", "value\":"))
        return false;
    *i = next;
    return true;
}

static bool take_tag_end(struct secret_search *text, size_t *i)
{
    size_t end = skip_run(text, *i, " =\"'", LONGEST_GAP);

    if (!TAKE(text, &end, "><![CDATA[", ">"))
        return false;
    *i = end;
    return true;
}

static bool is_setting(struct secret_search *text, struct span name)
{
    size_t i = name.start;

    while (i < name.end && !islower((u8)at(text, i)))
        i++;
    return i == name.end || at(text, name.start) == '-';
}

static bool is_in_netrc(struct secret_search *text, struct span name)
{
    const size_t size = name.start < SECRET_BYTES_BEHIND / 2 ? name.start : SECRET_BYTES_BEHIND / 2;
    const char *start = text->bytes + name.start - size,
               *machine =
                   has(text, name.start, "password ") ? memmem(start, size, "machine ", 8) : NULL;
    size_t words = 0;

    for (const char *c = machine; c && c < start + size; c++)
        words += isspace((u8)*c) && !isspace((u8)c[-(c > machine)]);
    return words == 4 && memmem(machine, start + size - machine, "login ", 6);
}

/* Moves *I from the end of NAME to its value. Negative if nothing links them. */
static int take_link(struct secret_search *text, struct span name, size_t *i)
{
    const size_t closed = skip_any(text, name.end, "\\\"'`]*");
    const bool is_quoted = closed > name.end;

    *i = skip_any(text, closed, " \t");
    if (TAKE(text, i, "===", "==", "!==", "!="))
        return LINK_LOOSE;
    if (TAKE(text, i, "=>", ":=", "?=", "||="))
        return LINK_EQUALS;
    if (TAKE(text, i, "="))
        return *i > name.end + 1 || is_one_of(at(text, *i), " \t") ? LINK_EQUALS
               : is_setting(text, name)                            ? LINK_SETTING
                                                                   : LINK_TIGHT;
    if (TAKE(text, i, ":"))
        return at(text, *i) == ':' ? -1 : take_type(text, i) ? LINK_EQUALS : LINK_COLON;
    if (at(text, name.start - 1) == '<' && take_tag_end(text, i))
        return LINK_COLON;
    if (TAKE(text, i, "is:", "is ", "was ", "BY ", "by ", "to ") ||
        (!is_quoted && at(text, *i) == '(' && is_one_of(at(text, ++*i), "\"'")))
        return LINK_LOOSE;
    if ((*i = closed) && take_value_member(text, i))
        return LINK_COLON;
    *i = skip_any(text, closed, " \t");
    if (is_quoted && TAKE(text, i, ",", ") or ", ") ||", ") ??"))
        return is_one_of(at(text, skip_any(text, *i, " ")), "\"'") ? LINK_LOOSE : -1;
    if (*i == closed)
        return -1;
    return (at(text, name.start) == '-' && *i == name.end + 1 && at(text, *i) != '-') ||
                   is_in_netrc(text, name)
               ? LINK_SETTING
               : LINK_BLANK;
}

/* Does another member of a query, a connection string or a list start after the sign at I? */
static bool ends_member(struct secret_search *text, size_t i)
{
    const size_t end = skip_run(text, i + 1, "_-. ", 32);

    return !isgraph((u8)at(text, i + 1)) || is_one_of(at(text, i + 1), "\"'&") ||
           (end > i + 1 && is_one_of(at(text, end), "=:")) || has(text, i, "&amp;");
}

/* QUOTE is a backslash where the quotes are themselves escaped. */
static bool ends_value(struct secret_search *text, size_t i, char quote)
{
    const char c = at(text, i);

    if (quote == '\\' && c == quote && text->purpose == SECRETS_IN_TEXT)
        return is_one_of(at(text, skip_any(text, i, "\\")), "\"'");
    if (!c || c == '\n' || c == '\r' ||
        (c == quote && (at(text, i - 1) != '\\' || at(text, i - 2) == '\\')) ||
        (text->purpose != SECRETS_IN_TEXT && strchr(VALUE_ENDS, c)))
        return true;
    if (c == '\\')
        return !quote && is_one_of(at(text, i + 1), "\"'\\nr\r\n");
    return !quote && (is_one_of(c, " \t\"'`") || (c == '<' && is_one_of(at(text, i + 1), "/b")) ||
                      (is_one_of(c, "&;,") && ends_member(text, i)));
}

static size_t end_of_value(struct secret_search *text, size_t start, char quote, size_t most)
{
    size_t end = start;

    while (end - start < most && !ends_value(text, end, quote))
        end++;
    while (!quote && end > start && end - start < most && is_one_of(at(text, end - 1), ".,:)]}>"))
        end--;
    return end;
}

/* Where no quotes are, a line's last word may be a password, whatever signs it has. */
static bool is_scrambled_to_end(struct secret_search *text, size_t start, struct span *ret)
{
    size_t end = start;

    while (end - start < LONGEST_GAP && isgraph((u8)at(text, end)) &&
           !is_one_of(at(text, end), "\"'\\"))
        end++;
    *ret = (struct span){start, end};
    return text->purpose == SECRETS_IN_TEXT &&
           (!at(text, end) || is_one_of(at(text, end), "\r\n")) &&
           is_scrambled(text->bytes + start, end - start);
}

double find_assigned(struct secret_search *text, struct span name, enum name_class class,
                     struct span *ret)
{
    size_t start;
    int link = take_link(text, name, &start);

    if (link < 0 || (link <= LINK_LOOSE && has(text, name.start, "pass ")) ||
        (class == NAME_OF_QUERY && link != LINK_TIGHT))
        return 0;
    start = skip_any(text, start + (has(text, start, "** ") ? 2 : 0), " \t");

    const size_t opening = skip_any(text, start + is_one_of(at(text, start), "bruL@"), "\\");
    const char quote = (char)(!is_one_of(at(text, opening), "\"'`") ? '\0'
                              : at(text, opening - 1) == '\\'       ? '\\'
                                                                    : at(text, opening));
    start = quote ? opening + 1 : start;
    if (class == NAME_TOKEN && link > LINK_LOOSE &&
        TAKE(text, &start, "Bearer ", "bearer ", "Basic ", "basic ", "Token ", "token "))
        link = LINK_SETTING;

    if (!quote && class > NAME_WEAK && link > LINK_BLANK && is_scrambled_to_end(text, start, ret))
        return SCORE_NAMED;

    const size_t end = end_of_value(text, start, quote, JUDGED_BYTES),
                 next = skip_any(text, end, " \t");
    const bool ends_line =
        !at(text, next) || is_one_of(at(text, next), "\r\n#") || has(text, next, "</");
    /* A quote that is never closed was the end of some string, and code follows it. */
    if (end == start || (quote && ends_line && end - start < JUDGED_BYTES &&
                         !is_key_shaped(text->bytes + start, end - start, 0)))
        return 0;

    const double score =
        score_value(class, &(struct value){text->bytes + start, end - start, link, quote,
                                           (char)(ends_line ? '\n' : at(text, end))});
    if (!score)
        return 0;

    const double as_token =
        find_token(text, (struct span){start, skip_run(text, start, "_-", JUDGED_BYTES)}, ret);
    *ret = (struct span){start, end_of_value(text, start, quote, SIZE_MAX)};
    return as_token > score ? as_token : score;
}

double score_secret_member(const char *name, const char *value, size_t size)
{
    static const char *const schemes[] = {"Bearer ", "Basic ", "Token "};
    const enum name_class class = class_of_name(name, strlen(name));

    if (!size || class < NAME_WEAK || (size == strlen(MASK) && memcmp(value, MASK, size) == 0))
        return 0;
    for (size_t i = 0; i < COUNT_OF(schemes) && class > NAME_WEAK; i++)
        if (size > strlen(schemes[i]) && strncasecmp(value, schemes[i], strlen(schemes[i])) == 0)
            return SCORE_NAMED;
    /* This is data and not code, so nothing else would be given such a name. */
    if (names_a_secret(name, strlen(name)) &&
        (strcasestr(name, "pass") || strcasestr(name, "cookie")))
        return SCORE_NAMED;
    return score_value(class, &(struct value){value, size < JUDGED_BYTES ? size : JUDGED_BYTES,
                                              LINK_COLON, .is_quoted = true});
}
