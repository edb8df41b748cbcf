// SPDX-License-Identifier: Apache-2.0
/* One scan: a private copy of the target, what each file of it is, and what has been found. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/json.h"
#include "policy/lang/artifacts.h"

#define MAX_SCANNED_FILES 200000
#define MAX_SCANNED_TEXT (256U << 20)
#define MEMBER_MARK "!" /* an archive is unpacked beside itself, under its name and this */

/* In the order of `severity_words`. */
enum scan_level {
    LEVEL_INFO,
    LEVEL_LOW,
    LEVEL_MEDIUM,
    LEVEL_HIGH,
    LEVEL_CRITICAL
};

struct scan_file {
    const char *path;  /* within the copy */
    const char *shown; /* in reports: the same, unless it is a part of a model's file */
    const char *place; /* the whole path of its bytes */
    const char *text;  /* the whole path of its text in UTF-8, if it is text */
    const char *model; /* the name by which modelaudit knows its format, if it has one */
    bool is_pickle, is_prompt;
};

struct scan {
    struct arena *arena;
    const char *scratch, *copy; /* the second is within the first */
    const char *installed;      /* the scanners' folder */
    const char *model_home;     /* whose detector models are used */
    const char *endpoint, *endpoint_model;
    strings skipped;
    u64 patience_ns; /* for each scanner */
    u64 bytes;       /* of all files */
    VEC(struct scan_file) files;
    const char *scanner; /* that is at work, and is named in what is reported */
    json_t *report;      /* as docs/scanning.md describes it */
    json_t *said;        /* what the report has, so that nothing is there twice */
};

/* report.c */

void report_begin(struct scan *scan);
void report_done(struct scan *scan);
/* Lists it, and makes it the one at work. Returns false, and leaves a gap, if it is to be skipped.
 */
bool begin_scanner(struct scan *scan, const char *name, const char *version);

struct scan_finding {
    const char *kind, *rule, *path;
    enum scan_level level;
    u64 line; /* or 0 */
};

void report_finding(struct scan *scan, struct scan_finding finding, const char *format, ...)
    PRINTF(3);
/* Something that needed scanning and did not get it. PATH is "" for the whole target. */
void report_gap(struct scan *scan, const char *path, const char *format, ...) PRINTF(3);
void report_behaviour(struct scan *scan, const char *op, const char *target);
/* Puts the worst first. */
void report_finish(struct scan *scan);
enum scan_level level_of(const json_t *finding);
void put_report_text(struct buf *out, const json_t *report);

/* sarif.c. BASE goes before each path. */
json_t *report_to_sarif(const json_t *report, const char *base);

/* copy.c */

/* It is removed when this process ends, however that is. */
int make_scratch(struct scan *scan, struct error *error);
/* PATH is a real path. */
int copy_target(struct scan *scan, const char *path, struct error *error);
/* Is it a snapshot in the cache of the hub's client, whose links lead to its files? */
bool is_hub_snapshot(struct arena *arena, const char *path);

/* inventory.c */

/* Unpacks the copy's archives, and lists its files. */
int take_inventory(struct scan *scan, struct error *error);
/* Lists a text that the scan itself came by, as a prompt. */
void add_prompt(struct scan *scan, const char *shown, const struct buf *text);
/* These leave a gap if they fail. */
bool text_of_file(struct scan *scan, const struct scan_file *file, struct buf *ret);
/* NULL, with no gap, if it is not JSON. MANNER has jansson's flags. */
json_t *json_of_file(struct scan *scan, const struct scan_file *file, size_t manner);
/* If it is the package.json of the target, or of a package that is installed in it. */
json_t *package_in(struct scan *scan, const struct scan_file *file);
/* Is it at the top of the target or of an archive, or in the one folder that those often have? */
bool is_near_top(const char *path);

/* prompts.c */
void scan_prompts(struct scan *scan, size_t first_file);

/* scanners.c */

void run_scanners(struct scan *scan);
/* With those of our own, and a NULL after the last. */
strings scanner_names(struct arena *arena);
/* Replaces this process, unless it fails. NAMES may be empty, for all. */
int install_scanners(struct arena *arena, const char *folder, const strings *names,
                     struct error *error);
