// SPDX-License-Identifier: Apache-2.0
/* A request may pass several servers, each of which takes some of these steps in an order of its
 * own. So the steps are applied to each other's results until nothing new comes of it. */
#include "policy/lang/http_paths.h"

#include "base/text.h"

#include <fnmatch.h>

typedef void step(struct buf *out, const char *path);

void put_decoded(struct buf *out, const char *text, size_t size, const char *kept)
{
    for (size_t i = 0; i < size; i++) {
        u8 byte = 0;
        const bool is_escape =
            text[i] == '%' && i + 2 < size && parse_hex(text + i + 1, &byte, 1) == 0;

        if (is_escape && strchr(kept, byte))
            buf_printf(out, "%%%02X", byte);
        else
            buf_putc(out, is_escape ? byte : text[i]);
        i += is_escape ? 2 : 0;
    }
}

static void decode(struct buf *out, const char *path)
{
    put_decoded(out, path, strlen(path), "");
}

static void decode_within_names(struct buf *out, const char *path)
{
    put_decoded(out, path, strlen(path), "/");
}

static void turn_backslashes(struct buf *out, const char *path)
{
    for (; *path; path++)
        buf_putc(out, *path == '\\' ? '/' : *path);
}

/* As Java's servers do. */
static void drop_parameters(struct buf *out, const char *path)
{
    for (; *path; path += *path == ';' ? strcspn(path, "/") : 1)
        if (*path != ';')
            buf_putc(out, *path);
}

static void merge_slashes(struct buf *out, const char *path)
{
    for (; *path; path++)
        if (*path != '/' || path[1] != '/')
            buf_putc(out, *path);
}

/* As when what was decoded is passed on as a URL, or as a C string. */
static void cut_short(struct buf *out, const char *path)
{
    const char *nul = strstr(path, "%00");
    const size_t size = strcspn(path, "?#");

    buf_put(out, path, nul && (size_t)(nul - path) < size ? (size_t)(nul - path) : size);
}

/* Windows ignores dots and blanks at the end of a name. */
static void trim_names(struct buf *out, const char *path)
{
    for (size_t size; *path; path += size) {
        size_t kept = size = 1 + strcspn(path + 1, "/");
        const char *blanks = strspn(path + 1, ". \t") + 1 < size ? ". \t" : " \t";

        while (kept > 1 && strchr(blanks, path[kept - 1]))
            kept--;
        buf_put(out, path, kept);
    }
}

static void resolve_dots(struct buf *out, const char *path)
{
    for (size_t size; *path; path += size) {
        size = 1 + strcspn(path + 1, "/");
        if (size == 3 && after_prefix(path, "/.."))
            while (out->size && out->data[--out->size] != '/') {
            }
        else if (size != 2 || path[1] != '.')
            buf_put(out, path, size);
    }
    if (!out->size)
        buf_putc(out, '/');
}

static int add_new(struct readings *set, struct buf *text)
{
    const char *added = buf_text(text);

    for (size_t at = 0; at < set->texts.size; at += strlen(set->texts.data + at) + 1)
        if (streq(set->texts.data + at, added))
            return buf_result(text);
    if (set->count++ == MAX_READINGS)
        return -E2BIG;
    buf_put(&set->texts, added, text->size + 1);
    return buf_result(text) ?: buf_result(&set->texts);
}

static bool is_plain(const char *path)
{
    return !strpbrk(path, "%\\;?# \t") && !strstr(path, "//") && !strstr(path, "./") &&
           !ends_with(path, ".");
}

int read_path(const char *path, size_t size, struct readings *ret)
{
    static step *const steps[] = {decode,          decode_within_names, turn_backslashes,
                                  drop_parameters, merge_slashes,       cut_short,
                                  trim_names,      resolve_dots};
    CLEANUP(readings_done) struct readings forms = {};
    auto_buf struct buf next = {};

    buf_put(&next, path, size);
    if (is_plain(buf_text(&next)))
        return add_new(ret, &next);

    int r = add_new(&forms, &next);
    for (size_t at = 0; r == 0 && at < forms.texts.size; at += strlen(forms.texts.data + at) + 1) {
        for (size_t i = 0; r == 0 && i < COUNT_OF(steps); i++) {
            buf_clear(&next);
            steps[i](&next, forms.texts.data + at);
            r = add_new(&forms, &next);
        }
        /* Every server decodes at least that much before it looks a name up. */
        buf_clear(&next);
        decode_within_names(&next, forms.texts.data + at);
        r = r ?: add_new(ret, &next);
    }
    return r;
}

static bool name_fits(const char *pattern, size_t pattern_size, const char *name, size_t size,
                      bool any_case)
{
    if (strcspn(pattern, "*?[\\") >= pattern_size)
        return size == pattern_size && (any_case ? strncasecmp : strncmp)(pattern, name, size) == 0;

    auto_free char *glob = strndup(pattern, pattern_size), *text = strndup(name, size);
    if (!glob || !text)
        out_of_memory();
    return fnmatch(glob, text, any_case ? FNM_CASEFOLD : 0) == 0;
}

/* Only the latest "**" ever needs to take more, which keeps this from being exponential. */
bool url_path_fits(const char *pattern, const char *reading, bool any_case)
{
    const char *after_stars = NULL, *taken = NULL;

    while (*pattern) {
        const size_t wanted = strcspn(pattern + 1, "/"),
                     size = *reading ? strcspn(reading + 1, "/") : 0;

        if (wanted == 2 && after_prefix(pattern, "/**")) {
            after_stars = pattern += 3;
            taken = reading;
        } else if (*reading && name_fits(pattern + 1, wanted, reading + 1, size, any_case)) {
            pattern += 1 + wanted;
            reading += 1 + size;
        } else if (taken && *taken) {
            pattern = after_stars;
            reading = taken += 1 + strcspn(taken + 1, "/");
        } else {
            return false;
        }
    }
    return true;
}
