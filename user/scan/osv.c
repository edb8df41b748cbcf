// SPDX-License-Identifier: Apache-2.0
/* Packages with known vulnerabilities, by osv-scanner and a database on disk. */
#include "base/text.h"
#include "base/time.h"
#include "scan/tool.h"

#include <fnmatch.h>
#include <glob.h>
#include <sys/stat.h>

#define KIND "vulnerability"
#define FRESH_DAYS 30

/* Package managers know these by name alone. */
static const char *const lock_names[] = {
    "package-lock.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock",   "uv.lock", "poetry.lock",
    "Pipfile.lock",      "pdm.lock",  "go.mod",         "Cargo.lock", NULL,
};

/* An installed package, or the target itself, as a lock file with that one entry. */
static struct tool_input npm_package(struct scan *scan, const struct scan_file *file)
{
    json_auto_t *package = package_in(scan, file);
    const char *name = json_text(package, "name"), *version = json_text(package, "version");
    auto_buf struct buf text = {};

    if (!*name || !*version)
        return (struct tool_input){};

    json_auto_t *lock =
        json_pack("{si s{s{ss}}}", "lockfileVersion", 3, "packages",
                  arena_printf(scan->arena, "node_modules/%s", name), "version", version);
    put_json_line(&text, lock);
    return (struct tool_input){.name = lock_names[0], .text = arena_text(scan->arena, &text)};
}

static const char *field_of(struct arena *arena, const char *text, const char *name)
{
    const char *at = strstr(text, name);

    at = at ? at + strlen(name) : "";
    return arena_copy(arena, at, strspn(at, VARIABLE_CHARACTERS ".+!-"));
}

static struct tool_input python_package(struct scan *scan, const struct scan_file *file)
{
    auto_buf struct buf text = {};

    if (!text_of_file(scan, file, &text) || !after_prefix(buf_text(&text), "Metadata-Version:"))
        return (struct tool_input){};
    return (struct tool_input){
        .name = "requirements.txt",
        .text = arena_printf(scan->arena, "%s==%s\n", field_of(scan->arena, text.data, "\nName: "),
                             field_of(scan->arena, text.data, "\nVersion: "))};
}

/* Without a byte order mark. A file that another includes is not beside it here. */
static struct tool_input lock_file(struct scan *scan, const struct scan_file *file,
                                   const char *name)
{
    auto_buf struct buf text = {}, kept = {};

    if (!text_of_file(scan, file, &text))
        return (struct tool_input){};
    /* What pip wrote in UTF-16 is followed by its own bytes. */
    char *again =
        file->text != file->place ? memmem(buf_text(&text), text.size, "\xff\xfe", 2) : NULL;
    text.size = again ? (size_t)(again - text.data) : text.size;
    if (strlen(buf_text(&text)) < text.size)
        report_gap(scan, file->shown, "it has a NUL");
    for (char *rest = text.data + byte_order_mark_size(text.data), *line;
         (line = strsep(&rest, "\n"));)
        if (!after_prefix(line, "-r ") || !strstr(line, "requirements"))
            buf_printf(&kept, "%s\n", line);
    return (struct tool_input){.name = name, .text = arena_text(scan->arena, &kept)};
}

static struct tool_input input(struct scan *scan, const struct scan_file *file)
{
    const char *name = basename(file->path);
    const int known = streq(name, "npm-shrinkwrap.json") ? 0 : find_word(name, lock_names);
    const bool lists = fnmatch("*requirements*.txt", file->path, FNM_CASEFOLD) == 0;

    if (!file->text && (known >= 0 || lists))
        report_gap(scan, file->shown, "it is not text");
    if (streq(name, "package.json"))
        return npm_package(scan, file);
    if (!file->text)
        return (struct tool_input){};
    if (known >= 0 || lists)
        return lock_file(scan, file, lists ? "requirements.txt" : lock_names[known]);
    return streq(name, "METADATA") || streq(name, "PKG-INFO") ? python_package(scan, file)
                                                              : (struct tool_input){};
}

/* By CVSS. One with no score may be as bad as any, and MAL- names malware. */
static enum scan_level level_for(const json_t *group, const char *id)
{
    const double score = strtod(json_text(group, "max_severity"), NULL);

    if (after_prefix(id, "MAL-") || score >= 9)
        return LEVEL_CRITICAL;
    return score >= 7 ? LEVEL_HIGH : score >= 4 || score <= 0 ? LEVEL_MEDIUM : LEVEL_LOW;
}

static void read_package(struct scan *scan, const char *path, const json_t *entry)
{
    const json_t *package = json_object_get(entry, "package");

    json_foreach_item(group, json_object_get(entry, "groups")) {
        const char *id = "", *summary = "";

        json_foreach_item(advisory, json_object_get(entry, "vulnerabilities"))
            if (json_lists(json_object_get(group, "ids"), json_text(advisory, "id")) &&
                (!*id || after_prefix(json_text(advisory, "id"), "MAL-"))) {
                id = json_text(advisory, "id");
                summary = json_optional(advisory, "summary") ?: "it has an advisory";
            }
        report_finding(scan, (struct scan_finding){.kind = KIND, id, path, level_for(group, id)},
                       "%s %s: %s", json_text(package, "name"), json_text(package, "version"),
                       summary);
    }
}

static void tell_of_age(struct scan *scan)
{
    glob_t found = {};
    struct stat status;

    (void)glob(arena_printf(scan->arena, "%s/osv-scanner/advisories/osv-scanner/*/all.zip",
                            scan->installed),
               0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (stat(found.gl_pathv[i], &status) == 0 &&
            (u64)status.st_mtime * NSEC_PER_SEC + FRESH_DAYS * DAY_NS < wall_ns())
            report_finding(
                scan, (struct scan_finding){.kind = "coverage", "old-advisories", "", LEVEL_MEDIUM},
                "the advisories are over %d days old; run \"agbpf scan install advisories\"",
                FRESH_DAYS);
    globfree(&found);
}

/* A range of versions says nothing of which will be installed. */
static void tell_of_ranges(struct scan *scan, const bool *given)
{
    size_t count = 0;
    const char *only = NULL;

    for (size_t i = 0; i < scan->files.count; i++) {
        const char *path = scan->files.items[i].path;

        if (given[i] &&
            (strstr(path, "node_modules/") || strstr(path, "site-packages/") ||
             find_word(basename(path), TEXTS("package.json", "METADATA", "PKG-INFO")) < 0))
            return;
        if (given[i] && !count++)
            only = scan->files.items[i].shown;
    }
    if (only)
        report_finding(scan,
                       (struct scan_finding){.kind = "coverage", "no-lock-file", only, LEVEL_INFO},
                       "no lock file gives the versions of its dependencies; install it and scan "
                       "that folder to check them");
}

/* It ends well even if it lacks a database, or cannot parse a file. It only warns. */
static void read_result(struct scan *scan, const struct tool_result *result)
{
    json_foreach_item(source, json_object_get(result->report, "results")) {
        const struct scan_file *file = file_named_in(scan, json_text_at(source, "source.path"));

        json_foreach_item(package, json_object_get(source, "packages"))
            read_package(scan, file ? file->shown : "", package);
    }
    if (strstr(result->log, "could not load db"))
        report_gap(scan, "", "it lacks advisories; run \"agbpf scan install advisories\"");
    gaps_from_log(scan, result->log, "");
    tell_of_age(scan);
    tell_of_ranges(scan, result->given);
}

const struct tool osv_tool = {
    "osv-scanner",
    TEXTS("/scanner/bin/osv-scanner", "scan", "source", "--offline", "--no-resolve", "--no-ignore",
          "--all-vulns", "--allow-no-lockfiles", "--recursive", "--no-call-analysis=go",
          "--verbosity=warn", "--format=json", ("--output=" TOOL_REPORT), "/in"),
    TEXTS("OSV_SCANNER_LOCAL_DB_CACHE_DIRECTORY=/scanner/advisories"),
    /* It ends with 127 after such a warning, and has still checked the rest. */
    .last_good_status = 127,
    .input = input,
    .read = read_result,
};
