// SPDX-License-Identifier: Apache-2.0
/* The files of the copy, and of the archives in it. */
#include "archive/unpack.h"
#include "base/file.h"
#include "base/links.h"
#include "base/progress.h"
#include "base/text.h"
#include "scan/formats.h"
#include "scan/scan.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <iconv.h>
#include <stdint.h>
#include <sys/mman.h>

#define MAX_NESTING 4
#define FRONT_MATTER_BYTES 4096

/* What agents read unasked. A name is all that makes them do so. */
static const char *const prompt_names[] = {
    "*/SKILL.md",     "*/AGENTS*.md", "*/CLAUDE*.md", "*/GEMINI.md", "*/copilot-instructions.md",
    "*.mdc",          "*/.*rules",    "*.prompt",     "*.prompt.md", "*.instructions.md",
    "*/.claude/*.md", NULL,
};
/* In a manual or a library, these are more often about prompts or commands. */
static const char *const likely_prompt_names[] = {"*prompt*.md", "*prompt*.txt", "*/commands/*.md",
                                                  NULL};
static const char *const others_folders[] = {"*/docs/*", "*/node_modules/*", "*/site-packages/*",
                                             NULL};
static const char *const document_names[] = {"*.md", "*.txt", NULL};

/* What a folder passes on to all that is beneath it. */
struct setting {
    int nesting;
    const char *model; /* the path of the model's file that this was unpacked from */
    bool is_skill;
};

struct inventory {
    struct scan *scan;
    struct unpack_caps caps; /* shared, or nesting would multiply them */
    size_t unread;
    struct error *error;
};

/* Returns its path, or NULL. */
static const char *keep_text(struct scan *scan, const char *bytes, size_t size)
{
    const char *path = arena_printf(scan->arena, "%s/text-%zu", scan->scratch, scan->files.count);
    auto_close int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    return fd < 0 || write_all(fd, bytes, size) < 0 ? NULL : path;
}

/* Its own bytes follow, since a reader may take it for UTF-8 whatever its first two say. */
static const char *from_utf16(struct scan *scan, const u8 *bytes, size_t size)
{
    auto_buf struct buf text = {};
    size_t room = 2 * size, left = size;
    char *in = (char *)bytes, *out = size <= MAX_SCANNED_TEXT ? buf_reserve(&text, room) : NULL;
    iconv_t converter = iconv_open("UTF-8//IGNORE", "UTF-16");

    if ((intptr_t)converter == -1)
        return NULL;
    if (out) {
        (void)iconv(converter, &in, &left, &out, &room);
        text.size = out - text.data;
        buf_put(&text, bytes, size);
    }
    (void)iconv_close(converter);
    return out && buf_result(&text) == 0 ? keep_text(scan, text.data, text.size) : NULL;
}

void add_prompt(struct scan *scan, const char *shown, const struct buf *text)
{
    const char *kept = keep_text(scan, text->data, text->size);

    if (kept)
        vec_push(scan->arena, &scan->files,
                 ((struct scan_file){shown, shown, kept, kept, .is_prompt = true}));
    else
        report_gap(scan, shown, "its text cannot be stored");
}

bool text_of_file(struct scan *scan, const struct scan_file *file, struct buf *ret)
{
    const int r = read_file_at(AT_FDCWD, file->text, MAX_SCANNED_TEXT, ret);

    if (r == -EFBIG)
        report_gap(scan, file->shown, "it is a text of over %u MiB", MAX_SCANNED_TEXT >> 20);
    else if (r < 0)
        report_gap(scan, file->shown, "it cannot be read: %s", strerror(-r));
    return r >= 0;
}

json_t *json_of_file(struct scan *scan, const struct scan_file *file, size_t manner)
{
    auto_buf struct buf text = {};

    if (!file->text || !text_of_file(scan, file, &text))
        return NULL;

    const size_t mark = byte_order_mark_size(buf_text(&text));
    return json_loadb(buf_text(&text) + mark, text.size - mark,
                      manner | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
}

bool is_near_top(const char *path)
{
    const char *mark = strstr(path, MEMBER_MARK "/"), *rest = mark ? mark + 2 : path;

    return strchr(rest, '/') == strrchr(rest, '/');
}

/* Others of that name are mostly tests' own, and may be broken on purpose. */
static bool describes_package(const char *path)
{
    const char *rest = NULL;

    for (const char *at = path; (at = strstr(at, "node_modules/")); at++)
        rest = strchr(at, '/') + 1;
    if (rest && *rest == '@' && strchr(rest, '/'))
        rest = strchr(rest, '/') + 1;
    return is_near_top(rest ?: path);
}

json_t *package_in(struct scan *scan, const struct scan_file *file)
{
    json_t *package = streq(basename(file->path), "package.json") && describes_package(file->path)
                          ? json_of_file(scan, file, 0)
                          : json_null();

    if (!package)
        report_gap(scan, file->shown, "it is not plain JSON");
    return package;
}

static bool has_prompts_name(struct scan *scan, const char *path, struct setting setting)
{
    const char *whole = arena_printf(scan->arena, "/%s", path);

    return fits_any(whole, prompt_names, FNM_CASEFOLD) ||
           (setting.is_skill && fits_any(whole, document_names, FNM_CASEFOLD)) ||
           (fits_any(whole, likely_prompt_names, FNM_CASEFOLD) &&
            !fits_any(whole, others_folders, FNM_CASEFOLD));
}

/* A skill's or a subagent's header, or a list of tools. */
static bool reads_as_prompt(const char *bytes, size_t size)
{
    const size_t head = size < FRONT_MATTER_BYTES ? size : FRONT_MATTER_BYTES;
    size_t at = size >= 3 ? byte_order_mark_size(bytes) : 0;

    while (at < size && bytes[at] && strchr(" \t\r\n", bytes[at]))
        at++;
    if (size - at > 3 && memcmp(bytes + at, "---", 3) == 0)
        return memmem(bytes, head, "\nname:", 6) && memmem(bytes, head, "\ndescription:", 13);
    return at < size && (bytes[at] == '{' || bytes[at] == '[') &&
           memmem(bytes, size, "\"inputSchema\"", 13);
}

static int list_folder(struct inventory *inventory, const char *prefix, struct setting setting);

/* Returns 1 if it is an archive. */
static int unpack(struct inventory *inventory, const struct scan_file *file, int fd,
                  struct setting setting)
{
    struct scan *scan = inventory->scan;
    const char *place = arena_printf(scan->arena, "%s/%s" MEMBER_MARK, scan->copy, file->path);
    auto_close int folder =
        or_errno(mkdir(place, 0755)) ?: or_errno(open(place, O_RDONLY | O_CLOEXEC));
    struct error cause;
    const int r = folder < 0 ? fail(&cause, folder, "it cannot be unpacked: %m")
                  : ++setting.nesting > MAX_NESTING
                      ? fail(&cause, -EFBIG, "archives are nested over %d deep", MAX_NESTING)
                      : unpack_archive(fd, folder, &inventory->caps, NULL, &cause);

    if (r == -ENOMSG)
        return (void)rmdir(place), 0;
    if (r < 0)
        report_gap(scan, file->shown, "%s", cause.text);
    if (folder < 0 || r == -EFBIG)
        return 1;
    return list_folder(inventory, arena_printf(scan->arena, "%s" MEMBER_MARK "/", file->path),
                       setting)
               ?: 1;
}

static struct format examine(struct scan *scan, struct scan_file *file, const u8 *bytes,
                             size_t size, struct setting setting)
{
    const struct format format = format_of(basename(file->path), bytes, size);
    const bool is_named = has_prompts_name(scan, file->path, setting);

    file->model = format.model;
    file->is_pickle = format.is_pickle;
    if (format.charset && streq(format.charset, "UTF-16"))
        file->text = from_utf16(scan, bytes, size);
    /* Weights can look like text by chance. */
    if (!file->text &&
        (is_named ||
         (format.charset && !(setting.model && is_made_of(basename(file->path), "0123456789")))))
        file->text = file->place;
    file->is_prompt = file->text && (is_named || reads_as_prompt((const char *)bytes, size));
    return format;
}

static int list_file(struct inventory *inventory, const char *path, struct setting setting)
{
    struct scan *scan = inventory->scan;
    const char *real = real_path(scan->arena, arena_printf(scan->arena, "%s/%s", scan->copy, path));
    auto_close int fd = real ? open(real, O_RDONLY | O_CLOEXEC) : -1;
    struct stat status;

    if (!real || fd < 0 || fstat(fd, &status) < 0)
        return report_gap(scan, path, "it cannot be opened: %s", strerror(errno)), 0;
    if (!S_ISREG(status.st_mode) || !status.st_size)
        return 0;

    struct scan_file file = {.path = path, setting.model ?: path, real};
    u8 *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return fail(inventory->error, negative_errno(), "cannot read %s: %m", path);

    const struct format format = examine(scan, &file, bytes, status.st_size, setting);
    (void)munmap(bytes, status.st_size);
    if (!setting.nesting) {
        inventory->caps.bytes += usual_caps(status.st_size).bytes - usual_caps(0).bytes;
        inventory->caps.seconds += usual_caps(status.st_size).seconds - usual_caps(0).seconds;
    }
    if (format.is_zip && format.model)
        setting.model = file.shown;

    const int unpacked = format.may_be_archive ? unpack(inventory, &file, fd, setting) : 0;
    if (unpacked > 0 && !format.is_zip && !format.is_pickle)
        file.model = NULL;
    /* All that modelaudit gets in xz or bzip2 is taken for joblib's. */
    file.is_pickle |= !unpacked && format.may_be_archive && !format.is_zip && format.model;
    if (!unpacked && (format.closed || format.is_zip))
        report_gap(scan, file.shown, "%s", format.closed ?: "it is a zip that cannot be unpacked");
    inventory->unread += !unpacked && !file.text && !file.model && !setting.model && !format.closed;
    scan->bytes += status.st_size;
    vec_push(scan->arena, &scan->files, file);
    return unpacked < 0 ? unpacked : 0;
}

static int is_listed(const struct dirent *entry)
{
    return !streq(entry->d_name, ".") && !streq(entry->d_name, "..");
}

/* In the order of their names, so that one target always gives one report. */
static int list_folder(struct inventory *inventory, const char *prefix, struct setting setting)
{
    struct scan *scan = inventory->scan;
    const char *folder = arena_printf(scan->arena, "%s/%s", scan->copy, prefix);
    struct dirent **entries = NULL;
    const int count = scandir(folder, &entries, is_listed, alphasort);
    int r = count < 0 ? fail(inventory->error, negative_errno(), "cannot list %s: %m", prefix) : 0;

    for (int i = 0; i < count; i++)
        setting.is_skill |= strcasecmp(entries[i]->d_name, "SKILL.md") == 0;
    for (int i = 0; i < count; i++) {
        auto_free struct dirent *entry = entries[i];
        const char *path = arena_printf(scan->arena, "%s%s", prefix, entry->d_name);
        struct stat status = {};

        (void)lstat(arena_printf(scan->arena, "%s%s", folder, entry->d_name), &status);
        show_progress("sorting files: %zu", scan->files.count);
        if (r == 0 && scan->files.count >= MAX_SCANNED_FILES)
            r = fail(inventory->error, -EFBIG, "it has over %d files", MAX_SCANNED_FILES);
        r = r
                ?: S_ISDIR(status.st_mode)
                   ? list_folder(inventory, arena_printf(scan->arena, "%s/", path), setting)
                   : list_file(inventory, path, setting);
    }
    free((void *)entries);
    return r;
}

int take_inventory(struct scan *scan, struct error *error)
{
    struct inventory inventory = {scan, usual_caps(0), .error = error};
    const int r = list_folder(&inventory, "", (struct setting){});

    if (r < 0)
        return r;
    if (!scan->files.count && json_flag(scan->report, "complete"))
        return fail(error, -EINVAL, "it is empty");
    /* Whoever names one document means it to be read. */
    if (scan->files.count == 1 && scan->files.items->text && !scan->files.items->model &&
        fits_any(scan->files.items->path, document_names, FNM_CASEFOLD) &&
        !strcasestr(scan->files.items->path, "requirements"))
        scan->files.items->is_prompt = true;
    set_count(scan->report, "files", scan->files.count);
    if (inventory.unread)
        report_finding(
            scan, (struct scan_finding){.kind = "coverage", "unread", "", LEVEL_INFO},
            "no scanner reads programs, images or other such data; files of that sort: %zu",
            inventory.unread);
    return 0;
}
