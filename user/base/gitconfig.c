// SPDX-License-Identifier: Apache-2.0
#include "base/gitconfig.h"

#include "base/text.h"

#include <ctype.h>

#define BLANKS " \t\r"

struct reader {
    struct arena *arena;
    const char *at;
    struct git_setting setting;
    git_settings *settings;
};

static const char *take_name(struct reader *reader, bool dots)
{
    auto_buf struct buf name = {};

    for (; isalnum((u8)*reader->at) || *reader->at == '-' || (dots && *reader->at == '.');
         reader->at++)
        buf_putc(&name, tolower((u8)*reader->at));
    return arena_text(reader->arena, &name);
}

static bool take_subsection(struct reader *reader)
{
    auto_buf struct buf name = {};

    reader->at += strspn(reader->at, BLANKS);
    if (*reader->at != '"')
        return false;
    for (reader->at++; *reader->at != '"'; buf_putc(&name, *reader->at++))
        if (strchr("\n", *(reader->at += *reader->at == '\\')))
            return false;
    reader->at++;
    reader->setting.subsection = arena_text(reader->arena, &name);
    return true;
}

/* [section], [section "subsection"], or the older [section.subsection]. */
static bool take_header(struct reader *reader)
{
    reader->at++;

    char *name = (char *)take_name(reader, true), *dot = strchr(name, '.');
    reader->setting.section = name;
    reader->setting.subsection = dot ? dot + 1 : NULL;
    if (dot)
        *dot = '\0';
    if (!name[0] ||
        (*reader->at != ']' && (dot || !isblank((u8)*reader->at) || !take_subsection(reader))) ||
        *reader->at != ']')
        return false;
    reader->at++;
    return true;
}

static bool take_escape(struct reader *reader, struct buf *value)
{
    static const char written[] = "tbn\\\"", meant[] = "\t\b\n\\\"";

    reader->at += after_prefix(reader->at, "\r\n") != NULL;

    const char *found = *reader->at ? strchr(written, *reader->at) : NULL;
    if (found)
        buf_putc(value, meant[found - written]);
    else if (*reader->at != '\n')
        return false;
    reader->at++;
    return true;
}

static bool take_value(struct reader *reader)
{
    auto_buf struct buf value = {};
    size_t kept = 0; /* blanks at the end are dropped */
    bool quoted = false;

    while (!strchr(quoted ? "\n" : "\n#;", *reader->at)) {
        const char byte = *reader->at++;
        const bool blank = !quoted && strchr(BLANKS, byte);

        if (byte == '\\' && !take_escape(reader, &value))
            return false;
        if (byte == '"')
            quoted = !quoted;
        else if (byte != '\\' && (!blank || value.size))
            buf_putc(&value, byte);
        kept = blank ? kept : value.size;
    }
    value.size = kept;
    reader->setting.value = arena_text(reader->arena, &value);
    return !quoted;
}

static bool take_setting(struct reader *reader)
{
    if (!isalpha((u8)*reader->at) || !reader->setting.section)
        return false;
    reader->setting.key = take_name(reader, false);
    reader->setting.value = NULL;
    reader->at += strspn(reader->at, BLANKS);

    const bool has_value = *reader->at == '=';
    reader->at += has_value;
    if (has_value ? !take_value(reader) : !strchr("\n", *reader->at))
        return false;
    vec_push(reader->arena, reader->settings, reader->setting);
    return true;
}

bool parse_git_settings(struct arena *arena, const char *text, git_settings *settings)
{
    struct reader reader = {arena, text + byte_order_mark_size(text), {}, settings};

    while (*(reader.at += strspn(reader.at, BLANKS "\n"))) {
        if (*reader.at == '#' || *reader.at == ';')
            reader.at = strchrnul(reader.at, '\n');
        else if (!(*reader.at == '[' ? take_header : take_setting)(&reader))
            return false;
    }
    return true;
}
