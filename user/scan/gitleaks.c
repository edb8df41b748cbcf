// SPDX-License-Identifier: Apache-2.0
/* Secrets, by gitleaks. */
#include "base/text.h"
#include "scan/tool.h"

static struct tool_input input(struct scan *scan, const struct scan_file *file)
{
    return (struct tool_input){.name = file->text ? "text" : NULL, file->text};
}

/* These go by a name such as "key" or by a form that examples have too, and are mostly wrong. */
static bool is_guess(const char *rule)
{
    return streq(rule, "generic-api-key") || streq(rule, "jwt") || after_prefix(rule, "curl-auth");
}

static void read_result(struct scan *scan, const struct tool_result *result)
{
    json_foreach_item(leak, result->report) {
        const struct scan_file *file = file_named_in(scan, json_text(leak, "File"));
        const char *rule = json_text(leak, "RuleID");

        report_finding(
            scan,
            (struct scan_finding){.kind = "secret",
                                  rule,
                                  file ? file->shown : "",
                                  is_guess(rule) ? LEVEL_LOW : LEVEL_HIGH,
                                  (u64)json_number_value(json_object_get(leak, "StartLine"))},
            is_guess(rule) ? "this may be a credential" : "this is a credential, by its form");
    }
    gaps_from_log(scan, result->log, "skipping binary");
    gaps_from_log(scan, result->log, "skipping file");
    gaps_from_log(scan, result->log, " ERR ");
}

const struct tool gitleaks_tool = {
    "gitleaks",
    TEXTS("/scanner/gitleaks", "dir", "/in", "--no-banner", "--no-color", "--redact",
          "--ignore-gitleaks-allow", "--log-level=debug", "--exit-code=0", "--report-format=json",
          ("--report-path=" TOOL_REPORT)),
    .input = input,
    .read = read_result,
};
