// SPDX-License-Identifier: Apache-2.0
/* Code in model files and in chat templates, by modelaudit. */
#include "base/text.h"
#include "scan/tool.h"

#include <fnmatch.h>

#define KIND "model-code"

/* All that a pickle of weights needs. modelaudit passes much else, of which some opens files. */
static const char *const plain_imports[] = {
    "collections/OrderedDict",
    "torch/_utils/_rebuild_*tensor*",
    "torch/_utils/_rebuild_parameter*",
    "torch/*Storage",
    "torch/Size",
    "torch/Tensor",
    "torch/device",
    "torch/*float[0-9]*",
    "torch/*int[0-9]*",
    "torch/bool",
    "torch/_tensor/_rebuild_from_type_v2",
    "numpy/dtype",
    "numpy/ndarray",
    "numpy/*core/multiarray/_reconstruct",
    "numpy/*core/multiarray/scalar",
    "numpy/*core/numeric/_frombuffer",
    "_codecs/encode",
    "*builtin[s_]*/set",
    "*builtin[s_]*/bytearray",
    NULL,
};

static struct tool_input input(struct scan *scan, const struct scan_file *file)
{
    if (file->model || !ends_with(file->path, ".json"))
        return (struct tool_input){.name = file->model,
                                   file->model && ends_with(file->model, ".jinja") ? file->text
                                                                                   : file->place};

    json_auto_t *settings = strstr(basename(file->path), "config") || strstr(file->path, "template")
                                ? json_of_file(scan, file, 0)
                                : NULL;
    json_t *template = json_object_get(settings, "chat_template");
    if (json_object_get(settings, "auto_map"))
        report_finding(
            scan, (struct scan_finding){.kind = KIND, "remote-code", file->shown, LEVEL_MEDIUM},
            "its auto_map names Python code that trust_remote_code would run");
    /* Python reads more as JSON than jansson does, such as NaN. */
    if (!settings && streq(basename(file->path), "tokenizer_config.json"))
        return (struct tool_input){.name = "tokenizer_config.json", file->place};
    if (!template || json_is_null(template))
        return (struct tool_input){};

    auto_buf struct buf text = {};
    put_new_json_line(&text, json_pack("{sO}", "chat_template", template));
    return (struct tool_input){.name = "tokenizer_config.json",
                               .text = arena_text(scan->arena, &text)};
}

/* A pattern's star must not reach through a module to what that imports, such as torch.os. */
static bool is_plain(const char *name)
{
    auto_free char *path = strdup(name);

    for (char *dot = path; dot && (dot = strchr(dot, '.'));)
        *dot = '/';
    return path && fits_any(path, plain_imports, FNM_PATHNAME);
}

static void read_import(struct scan *scan, const char *path, const json_t *import)
{
    const struct scan_finding finding = {.kind = KIND, "import", path, LEVEL_MEDIUM};
    const char *name = json_text(import, "import_reference");

    if (after_prefix(name, "__torch__."))
        report_finding(scan, finding, "it is a TorchScript program, and not only weights");
    else if (!is_plain(name) && !json_flag(import, "is_dangerous"))
        report_finding(scan, finding,
                       "it imports %s, which weights do not need; --run shows what that does",
                       name);
}

static void read_issue(struct scan *scan, const json_t *issue)
{
    const struct scan_file *file = file_named_in(scan, json_text(issue, "location"));
    const char *path = file ? file->shown : "", *severity = json_text(issue, "severity"),
               *rule = json_optional(issue, "rule_code") ?: json_text(issue, "type");
    const json_t *details = json_object_get(issue, "details");
    const bool is_critical = streq(severity, "critical");
    /* Taken out of its checkpoint, a sound pickle draws warnings. The whole is scanned too. */
    const bool is_part = file && !streq(file->shown, file->path);

    if (json_flag(details, "analysis_incomplete"))
        report_gap(scan, path, "%s", json_text(issue, "message"));
    if (!is_critical && streq(rule, "NON_ALLOWLISTED_GLOBAL"))
        read_import(scan, path, details);
    else if (is_critical || (streq(severity, "warning") && !is_part))
        report_finding(scan,
                       (struct scan_finding){
                           .kind = KIND, rule, path, is_critical ? LEVEL_CRITICAL : LEVEL_MEDIUM},
                       "%s", json_text(issue, "message"));
}

/* Statistics of weights say nothing of code. And it calls a pickle incomplete that it has read in
 * full, if it cannot also read the source of what that imports, such as PyTorch. */
static bool leaves_code_unread(const char *reason, const json_t *metadata)
{
    const json_t *coverage = json_object_get(metadata, "pickle_coverage");

    if (streq(reason, "pickle_analysis_incomplete"))
        return !json_flag(coverage, "opcode_scan_complete") ||
               !json_flag(coverage, "raw_scan_complete");
    return !streq(reason, "onnx_weight_distribution_analysis_incomplete");
}

static void read_metadata(struct scan *scan, const char *path, const json_t *metadata)
{
    const json_t *reasons = json_object_get(metadata, "scan_outcome_reasons");

    json_foreach_item(each, json_object_get(metadata, "import_references"))
        read_import(scan, path, each);
    json_foreach_item(each, reasons)
        if (leaves_code_unread(json_string_value(each) ?: "", metadata))
            report_gap(scan, path, "not all of it was read: %s", json_string_value(each) ?: "");
    if (json_flag(metadata, "import_references_truncated") ||
        (!json_array_size(reasons) && streq(json_text(metadata, "scan_outcome"), "inconclusive")))
        report_gap(scan, path, "not all of it was read");
}

/* It passes over files without a word, so each must be shown to have been read. */
static void read_result(struct scan *scan, const struct tool_result *result)
{
    bool *is_read = arena_new(scan->arena, bool, scan->files.count);
    const struct scan_file *file;

    json_foreach_item(each, json_object_get(result->report, "issues"))
        read_issue(scan, each);
    json_foreach_item(each, json_object_get(result->report, "assets"))
        if ((file = file_named_in(scan, json_text(each, "path"))))
            is_read[file - scan->files.items] |=
                find_word(json_text(each, "type"), TEXTS("", "unknown", "error")) < 0;
    json_foreach_member(path, each, json_object_get(result->report, "file_metadata"))
        if ((file = file_named_in(scan, path)))
            read_metadata(scan, file->shown, each);
    for (size_t i = 0; i < scan->files.count; i++)
        if (result->given[i] && !is_read[i])
            report_gap(scan, scan->files.items[i].shown, "it was passed over");
    if (!json_is_false(json_object_get(result->report, "has_errors")))
        report_gap(scan, "", "it met errors");
}

const struct tool modelaudit_tool = {
    "modelaudit",
    TEXTS("/scanner/bin/python", "-I", "-m", "modelaudit", "scan", "--strict", "--timeout=86400",
          "--format=json", ("--output=" TOOL_REPORT), "/in"),
    TEXTS("PROMPTFOO_DISABLE_TELEMETRY=1"),
    .last_good_status = 2,
    .input = input,
    .read = read_result,
};
