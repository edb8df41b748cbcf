// SPDX-License-Identifier: Apache-2.0
#include "base/secrets.h"

#include "base/password_options.h"
#include "base/secrets_parts.h"

#include <limits.h>

#define LEAST_URL_TOKEN_BYTES 20
#define LEAST_PASSWORD_BYTES 4 /* http://a:b@host is an example */
#define HINTED_WORDS 6

/* AFTER is the end of a URL's scheme. */
static bool is_url_password(struct secret_search *text, size_t after, struct span *ret)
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

/* Where the value of the name that ends at END starts, or 0. */
static size_t find_value(struct secret_search *text, bool is_option, size_t end)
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

static size_t skip_scheme(struct secret_search *text, size_t i)
{
    static const char *const schemes[] = {"Bearer ", "bearer ", "Basic ",
                                          "basic ",  "Token ",  "token "};

    for (size_t n = 0; n < COUNT_OF(schemes); n++)
        if (has(text, i, schemes[n]))
            return i + strlen(schemes[n]);
    return i;
}

/* NAME=VALUE, NAME: VALUE, --name VALUE and -u USER:VALUE. A path or a variable is no secret. */
static bool is_named_value(struct secret_search *text, struct span name, struct span *ret)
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
static size_t end_of_quoted(struct secret_search *text, size_t start, char quote)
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
static bool maps_ports(struct secret_search *text, struct span value)
{
    size_t end = value.start;

    while (end < value.end && is_one_of(at(text, end), "0123456789.:"))
        end++;
    return end == value.end && memchr(text->bytes + value.start, ':', end - value.start);
}

/* The value of the option that ends at END: the rest of its word, or else the next word. */
static bool is_option_value(struct secret_search *text, const struct password_option *option,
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
    if (!at(text, start) || (apart && ((option->traits & ONLY_JOINED) || has(text, start, "--"))))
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

static bool starts_word(struct secret_search *text, size_t i)
{
    return !at(text, i - 1) || is_one_of(at(text, i - 1), " \t\n\"'`;&|(");
}

static bool is_program_password(struct secret_search *text, struct span word, struct span *ret)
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
static const struct password_option *program_at(struct secret_search *text, struct span word)
{
    const struct password_option *option =
        password_option_of(text->bytes + word.start, word.end - word.start);

    if (!option || (at(text, word.end) && at(text, word.end) != ' ') ||
        follows(text, word.start - 1, "name") ||
        !(starts_word(text, word.start) || follows(text, word.start, "bin/") ||
          follows(text, word.start, "./")))
        return NULL;
    return (option->traits & SUBCOMMAND) &&
                   (word.start < 1U + !!at(text, 0) || at(text, word.start - 1) == '/')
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
    if (program && is_whole && search->purpose != SECRETS_IN_TEXT &&
        (!at(search, word.start - 1) || at(search, word.start - 1) == '/'))
        search->of_line = program;
    else if (program && !is_whole && !search->quote)
        search->of_script = program;
}

/* Of what lies between words. */
static void note_byte(struct secret_search *search, size_t i)
{
    const char c = at(search, i);

    search->hint -= c == '\n' ? (search->hint + 1) / 2 : 0;
    if (!search->of_script || (c && at(search, i - 1) == '\\') ||
        (c == '\n' && follows(search, i, "\\\r")))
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

static double unless_placeholder(struct secret_search *search, struct span value)
{
    const size_t size = value.end - value.start;

    return search->purpose == SECRETS_IN_TEXT && (size < LEAST_PASSWORD_BYTES ||
                                                  is_placeholder(search->bytes + value.start, size))
               ? 0
               : SCORE_NAMED;
}

static bool found_as(struct secret_search *search, enum secret_form form, double score)
{
    if (score)
        search->form = form;
    search->score = score;
    return score > 0;
}

static bool leads_to_secret(struct secret_search *search, struct span word, enum name_class class,
                            struct span *ret)
{
    const enum secret_purpose purpose = search->purpose;

    return (is_program_password(search, word, ret) &&
            found_as(search, SECRET_OF_OPTION, unless_placeholder(search, *ret))) ||
           found_as(search, SECRET_KEY, find_private_key(search, word, ret)) ||
           found_as(search, SECRET_TOKEN, find_token(search, word, ret)) ||
           (is_url_password(search, word.end, ret) &&
            found_as(search, SECRET_IN_URL, unless_placeholder(search, *ret))) ||
           (purpose != SECRETS_IN_TEXT && is_named_value(search, word, ret) &&
            found_as(search, SECRET_NAMED, SCORE_LIKELY)) ||
           (class && found_as(search, SECRET_NAMED, find_assigned(search, word, class, ret))) ||
           (search->hint && found_as(search, SECRET_TOKEN, find_hinted_token(search, word, ret)));
}

static enum name_class class_of_word(struct secret_search *search, struct span word)
{
    const char after = at(search, word.end);

    if (search->purpose == SECRETS_IN_SETTING || word.end - word.start < 2 || !after ||
        after == '/' || after == '.')
        return NAME_PLAIN;

    const enum name_class class = class_of_name(search->bytes + word.start, word.end - word.start);

    return class && is_within_base64(search, word.start) ? NAME_PLAIN : class;
}

static void look_from(struct secret_search *search, size_t start)
{
    search->horizon = search->purpose == SECRETS_IN_TEXT ? start + SECRET_BYTES_AHEAD : SSIZE_MAX;
    search->readable = search->size < search->horizon ? search->size : search->horizon;
    search->lacks_text = false;
}

static void note_secret(struct secret_search *search, struct span word, struct span secret)
{
    for (size_t i = word.end; i < secret.start; i++)
        note_byte(search, i);
    search->word = word;
    search->next = secret.end;
    /* Amazon's key comes after its id. */
    search->hint = search->purpose != SECRETS_IN_SETTING && secret.end - secret.start == 20 &&
                           search->bytes[secret.start] == 'A'
                       ? HINTED_WORDS
                       : 0;
    search->is_unfinished = secret.end + SECRET_BYTES_BEHIND >= search->horizon;
}

/* The rest of one that came near the horizon. */
static bool find_rest(struct secret_search *search, struct span *ret)
{
    const size_t start = search->next;

    look_from(search, start);
    *ret = (struct span){start, skip_until(search, start, " \t\r\n\"'`")};
    if (search->form == SECRET_KEY)
        ret->end = find_key_lines(search, skip_run(search, start, "+/=", SIZE_MAX)).end;
    if (search->lacks_text)
        return false;
    search->next = ret->end;
    search->is_unfinished = ret->end + SECRET_BYTES_BEHIND >= search->horizon;
    return ret->end > start;
}

/* Most of any text is short words of small letters, which lead to no secret unless they name one or
 * a program, and signs, which matter only after such a word. */
static void pass_plain_words(struct secret_search *search)
{
    const char *text = search->bytes;

    for (size_t start = search->next, end; start < search->size; search->next = start = end) {
        end = start + 1;
        if (!is_name_byte(text[start]))
            continue;
        while (end < search->size && text[end] >= 'a' && text[end] <= 'z')
            end++;
        if (!isalpha((u8)text[start]) || end - start >= LEAST_ISSUED_BYTES || end == search->size ||
            (text[end] != ' ' && !is_one_of(text[end], ",\n`)(\"';")) ||
            may_be_a_name(text + start, end - start) ||
            password_option_of(text + start, end - start))
            return;
    }
}

bool next_secret(struct secret_search *search, struct span *ret)
{
    if (search->is_unfinished && (find_rest(search, ret) || search->lacks_text))
        return !search->lacks_text;
    while (search->next < search->size) {
        if (search->purpose == SECRETS_IN_TEXT && !search->hint && !search->of_script)
            pass_plain_words(search);
        if (search->next == search->size)
            break;

        struct span word = {search->next, search->next};
        look_from(search, word.start);
        while (is_name_byte(at(search, word.end)))
            word.end++;
        if (word.end == word.start) {
            note_byte(search, search->next++);
            continue;
        }

        const enum name_class class = class_of_word(search, word);
        const bool found = leads_to_secret(search, word, class, ret);
        if (search->lacks_text)
            return false;
        if (found) {
            note_secret(search, word, *ret);
            return true;
        }
        note_word(search, word);
        search->hint =
            class > NAME_WEAK && class != NAME_SHORT ? HINTED_WORDS : search->hint - !!search->hint;
        search->next = word.end;
    }
    return false;
}

bool put_masked(struct buf *out, const char *text, size_t size)
{
    struct secret_search search = {.bytes = text, .size = size, .purpose = SECRETS_IN_RECORD};
    size_t done = 0;

    for (struct span secret; next_secret(&search, &secret); done = secret.end) {
        buf_put(out, text + done, secret.start - done);
        buf_puts(out, MASK);
    }
    if (size)
        buf_put(out, text + done, size - done);
    return done;
}
