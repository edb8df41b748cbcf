// SPDX-License-Identifier: Apache-2.0
/* Telling a credential from the code, words and placeholders that stand in the same places. */
#include "base/secrets_parts.h"

#include <strings.h>

#define LEAST_PASSWORD_BYTES 6
#define LEAST_TOKEN_BYTES 8
#define LEAST_KEY_BYTES 16
#define LEAST_RUN 12 /* as at the end of a UUID */
#define RANDOM 33

struct makeup {
    size_t digits, capitals, small, signs, blanks, foreign, longest_run;
};

static struct makeup makeup_of(const char *text, size_t size)
{
    struct makeup it = {};

    for (size_t i = 0, run = 0; i < size; i++) {
        const u8 c = text[i];

        it.digits += isdigit(c) != 0;
        it.capitals += isupper(c) != 0;
        it.small += islower(c) != 0;
        it.signs += ispunct(c) && !strchr("+/=_-.~", c);
        it.blanks += isspace(c) != 0;
        it.foreign += c >= 0x80;
        run = isalnum(c) || c == '+' ? run + 1 : 0;
        it.longest_run = run > it.longest_run ? run : it.longest_run;
    }
    return it;
}

/* Counting distinct characters cannot tell a short key from a name, but neighbours can. These are
 * the 280 pairs of letters that make up 96% of the words in some source code and its manuals. */
unsigned randomness(const char *text, size_t size)
{
    /* clang-format off */
    static const char *const usual_after[] = {
        "bcdfgiklmnprstuvwy", "acdeilorsu", "acehiklorstuy", "acdeilorsu", "abcdefgilmnpqrstuvwxy",
        "aefilortuy", "aeghilnorsu", "aeiortu", "abcdefglmnoprstvxz", "aes", "eis", "adeilostuvy",
        "abeimopsu", "acdefgiklnostuvy", "abcdfgiklmnoprstuvw", "aehiloprstuy", "u",
        "acdefgiklmnorstuvy", "acefhiklmnopstuwy", "acefhiloprstuy", "abcdefgilmnprst", "aeio",
        "aehinors", "ceipt", "einps", "ae"};
    /* clang-format on */
    size_t halves = 0;

    for (size_t i = 1; i < size; i++) {
        const u8 last = text[i - 1], c = text[i];

        if (!isalnum(last) || !isalnum(c))
            continue;
        if (isdigit(last) || isdigit(c))
            halves += isdigit(last) && isdigit(c) ? 1 : 2;
        else if (islower(last) && isupper(c)) /* unless a word starts here */
            halves += i + 2 < size && islower((u8)text[i + 1]) && islower((u8)text[i + 2]) ? 0 : 2;
        else
            halves += strchr(usual_after[tolower(last) - 'a'], tolower(c)) ? 0 : 2;
    }
    return size ? (unsigned)(50 * halves / size) : 0;
}

static bool is_one_repeated(const char *text, size_t size)
{
    size_t repeats = 0;

    for (size_t i = 1; i < size; i++)
        repeats += text[i] == text[i - 1];
    return size > 2 && 10 * repeats >= 6 * size;
}

bool is_key_shaped(const char *text, size_t size, size_t least)
{
    const struct makeup it = makeup_of(text, size);
    const unsigned random = size < least ? 0 : randomness(text, size);

    if (size < least || it.signs || it.blanks || it.foreign || !(it.capitals + it.small) ||
        is_one_repeated(text, size))
        return false;
    /* Base64 may spell words, but no name of this length has so much of both cases. */
    if (random < RANDOM)
        return size >= 2 * (size_t)LEAST_KEY_BYTES && it.digits && it.longest_run >= LEAST_RUN &&
               3 * it.capitals >= size && 4 * it.small >= size;
    /* A name may have a number or an odd word in it, but is then cut into short parts. */
    return it.digits ? it.longest_run >= LEAST_RUN || (random >= 42 && it.capitals && it.small)
                     : it.longest_run >= LEAST_RUN && random >= 45;
}

static bool starts_part(const char *text, size_t i)
{
    return !i || !isalpha((u8)text[i - 1]) || (islower((u8)text[i - 1]) && isupper((u8)text[i]));
}

/* Is one of the parts of a name such as a_nameLikeThis among WORDS, which blanks surround? */
static bool has_part(const char *text, size_t size, const char *words)
{
    for (size_t i = 0; i < size;) {
        char part[20] = " ";
        size_t length = 1;

        for (; i < size && isalpha((u8)text[i]) && (length == 1 || !starts_part(text, i)); i++)
            if (length < sizeof(part) - 2)
                part[length++] = (char)tolower((u8)text[i]);
        part[length] = ' ';
        if (length > 1 && strstr(words, part))
            return true;
        i += length == 1;
    }
    return false;
}

/* As a variable, a type, a label or a blank to fill in does. */
static bool describes_itself(const char *text, size_t size)
{
    return has_part(
        text, size,
        " pass password passwords passwd passphrase pwd passwort secret secrets key keys apikey "
        "token tokens auth authorization cookie credential credentials creds your yourpassword "
        "mypassword mysecret mytoken newpassword example sample dummy fake placeholder changeme "
        "change replace insert enter here redacted masked hidden removed omitted encrypted invalid "
        "wrong missing string boolean number object unknown integer required optional undefined "
        "default nullptr null none false true inherit option flag argument parameter value "
        "include omit origin something whatever test testing testpass testpassword foobar options "
        "compat ");
}

static int class_of(u8 c)
{
    return isdigit(c) ? 0 : isupper(c) ? 1 : islower(c) ? 2 : 3;
}

bool is_scrambled(const char *text, size_t size)
{
    const struct makeup it = makeup_of(text, size);
    size_t changes = 0;

    for (size_t i = 1; i < size; i++)
        changes += class_of(text[i]) != class_of(text[i - 1]);
    return size >= 10 && !it.blanks && !it.foreign && it.signs && it.capitals >= 2 &&
           it.small >= 2 && size - it.digits - it.capitals - it.small >= 2 &&
           100 * changes >= 55 * size && !memmem(text, size, "${", 2) &&
           !describes_itself(text, size);
}

static bool holds(const char *text, size_t size, const char *part)
{
    return memmem(text, size, part, strlen(part));
}

static bool is_template(const char *text, size_t size)
{
    static const char *const marks[] = {"${",  "$(",   "{{",   "#{",   "%(",    "%s",
                                        "...", "****", "xxxx", "XXXX", "\u2026"};
    const struct makeup it = makeup_of(text, size);

    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (holds(text, size, marks[i]) && (it.longest_run < 32 || is_one_repeated(text, size)))
            return true;
    if (memchr(text, '{', size) && memchr(text, '}', size) && randomness(text, size) < RANDOM)
        return true;
    const char *dollar = memchr(text, '$', size);
    if (dollar && memchr(dollar, '_', text + size - dollar) &&
        !makeup_of(dollar, text + size - dollar).small)
        return true;
    if (*text == '$') /* a variable, unless it has a password's mixture */
        return !it.digits || !it.small || !it.capitals;
    return *text == '<' || *text == '[' || *text == '{' || (*text == '%' && text[size - 1] == '%');
}

bool is_placeholder(const char *text, size_t size)
{
    size = size < JUDGED_BYTES ? size : JUDGED_BYTES;

    const struct makeup it = makeup_of(text, size);
    return !(it.digits + it.capitals + it.small) || is_template(text, size) ||
           is_one_repeated(text, size) ||
           (!it.digits && describes_itself(text, size) && randomness(text, size) < 45);
}

/* Or an option. */
static bool is_location(const char *text, size_t size)
{
    return (size > 2 && memcmp(text, "--", 2) == 0 && randomness(text, size) < RANDOM) ||
           holds(text, size, "://") || holds(text, size, ":\\") ||
           (size > 4 && memcmp(text, "arn:", 4) == 0) ||
           (is_one_of(*text, "/~.") && memchr(text, '/', size) && randomness(text, size) < 50);
}

/* A name, and then what code does with one. */
static bool is_expression(const char *text, size_t size)
{
    size_t i = is_one_of(*text, "&*!@:");
    const size_t start = i;

    while (i < size && (isalnum((u8)text[i]) || text[i] == '_'))
        i++;
    if (i == size || i == start)
        return start || (i < size && is_one_of(text[i], "(-+|?=>\\"));
    if (is_one_of(text[i], "([<"))
        return i - start < LEAST_TOKEN_BYTES || randomness(text, i) < 50;
    return i + 1 < size && randomness(text, size) < 45 &&
           ((text[i] == '.' && !isdigit((u8)text[i + 1])) ||
            (is_one_of(text[i], "-:?!") && is_one_of(text[i + 1], ">:.(")));
}

static bool is_jumbled(const struct value *it, struct makeup made)
{
    return made.capitals >= 2 && made.small >= 2 && randomness(it->text, it->size) >= 40;
}

/* Unlike any word that might follow "the password is". */
static bool is_password_shaped(const struct value *it, struct makeup made)
{
    const bool is_mixed = made.capitals && made.small;
    size_t hyphens = 0;

    for (size_t i = 0; i < it->size; i++)
        hyphens += it->text[i] == '-';
    if (made.blanks || made.foreign || !(made.capitals + made.small))
        return false;
    if (it->link == LINK_BLANK && !it->is_quoted)
        return made.digits && is_mixed && randomness(it->text, it->size) >= RANDOM;
    return (made.digits && (made.small || made.signs)) || is_jumbled(it, made) ||
           (hyphens >= 2 && it->size >= LEAST_KEY_BYTES);
}

/* With no quotes, it is a setting's value or else a variable. */
static bool is_bare_password(const struct value *it, struct makeup made)
{
    const bool ends_line = is_one_of(it->after, "\n\"'`\\");

    if (is_jumbled(it, made) ||
        (made.digits && made.capitals + made.signs && randomness(it->text, it->size) >= RANDOM))
        return true;
    if (describes_itself(it->text, it->size) &&
        (it->link == LINK_EQUALS || !ends_line || !made.digits))
        return false;
    if (it->link == LINK_TIGHT)
        return ends_line || is_one_of(it->after, made.digits ? ";& " : ";&");
    if (it->link == LINK_EQUALS)
        return ends_line && made.digits && !memchr(it->text, '_', it->size);
    return ends_line && (made.digits || made.signs || !made.capitals);
}

static bool is_password(enum name_class class, const struct value *it, struct makeup made)
{
    if (it->size < (class == NAME_SECRET ? LEAST_TOKEN_BYTES : LEAST_PASSWORD_BYTES) ||
        (made.foreign && !made.digits))
        return false;
    if (it->link <= LINK_LOOSE || (class == NAME_SHORT && it->link != LINK_SETTING && !made.signs))
        return is_password_shaped(it, made) &&
               (it->link <= LINK_LOOSE || it->is_quoted || is_bare_password(it, made));
    /* A phrase may be one, but a sentence is a message. */
    if (made.blanks)
        return made.blanks < 6 && islower((u8)*it->text) && !made.signs &&
               it->text[it->size - 1] != ' ' && it->link != LINK_COLON;
    return it->is_quoted || it->link == LINK_SETTING || is_bare_password(it, made);
}

static bool is_token(const struct value *it, struct makeup made)
{
    if (it->size < LEAST_TOKEN_BYTES || made.blanks || made.foreign || it->link <= LINK_LOOSE)
        return false;
    if (it->link == LINK_SETTING)
        return true;
    if (made.signs > 2)
        return false;
    if (!(made.capitals + made.small))
        return made.digits >= LEAST_KEY_BYTES;
    return made.digits ? randomness(it->text, it->size) >= RANDOM : is_jumbled(it, made);
}

/* As ^1.0.0 and 1.5e-10 are. */
static bool is_version_or_fraction(const char *text, size_t size)
{
    size_t i = 0;

    while (i < size && is_one_of(text[i], "0123456789.e-^~>= "))
        i++;
    return i == size && memchr(text, '.', size);
}

/* A constant, a version, or a variable whose name has odd letters in it. */
static bool is_of_code(const struct value *it, bool is_key)
{
    const char *text = it->text;

    if (it->is_quoted || it->link == LINK_SETTING)
        return false;
    return (it->size <= strlen("0x0123456789abcdef") && strncasecmp(text, "0x", 2) == 0) ||
           (*text == 'v' && isdigit((u8)text[1]) && text[2] == '.' && text[4] == '.') ||
           (is_key && randomness(text, it->size) < 45 && describes_itself(text, it->size)) ||
           ((!is_key || memchr(text, '.', it->size)) && is_expression(text, it->size));
}

double score_value(enum name_class class, const struct value *it)
{
    const struct makeup made = makeup_of(it->text, it->size);
    const size_t least = it->link <= LINK_LOOSE ? LEAST_KEY_BYTES + 4 : LEAST_KEY_BYTES;

    const bool is_key = is_key_shaped(it->text, it->size, least);

    if (class > NAME_WEAK && it->is_quoted && it->link > LINK_LOOSE &&
        is_scrambled(it->text, it->size))
        return SCORE_NAMED;
    if (it->size < LEAST_PASSWORD_BYTES || is_location(it->text, it->size) ||
        is_version_or_fraction(it->text, it->size) || is_of_code(it, is_key))
        return 0;
    if (!(is_key || (class == NAME_TOKEN && is_token(it, made)) ||
          (class > NAME_TOKEN && is_password(class, it, made))) ||
        is_placeholder(it->text, it->size))
        return 0;
    return is_key && class > NAME_WEAK && it->link > LINK_LOOSE ? SCORE_NAMED : SCORE_LIKELY;
}
