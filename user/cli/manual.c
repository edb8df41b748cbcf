// SPDX-License-Identifier: Apache-2.0
/* The man pages: agbpf(1) from the table of verbs, and agbpf-policy(5) from the schema. */
#include "base/json.h"
#include "base/text.h"
#include "cli/verbs.h"
#include "policy/lang/builtin.h"

#define DATE "2026-12-25"

/* As one line of roff text. */
static void put_text(struct buf *out, const char *text, const char *end)
{
    buf_puts(out, *text == '.' || *text == '\'' ? "\\&" : "");
    for (; *text; text++) {
        if (*text == '\\' || *text == '-')
            buf_puts(out, *text == '-' ? "\\-" : "\\e");
        else
            buf_putc(out, *text);
    }
    buf_puts(out, end);
}

static void put_entry(struct buf *out, const char *term, const char *argument, const char *text)
{
    buf_puts(out, ".TP\n\\fB");
    put_text(out, term, *argument ? "\\fR \\fI" : "");
    put_text(out, argument, "\\fR\n");
    put_text(out, text, "\n");
}

static void put_verb(struct buf *out, const struct verb *verb)
{
    buf_puts(out, ".SS agbpf ");
    put_text(out, verb->name, *verb->operands ? " " : "");
    put_text(out, verb->operands, "\n");
    put_text(out, verb->summary, ".\n");
    for (int id = 0; id < OPT_HELP; id++) {
        char flag[32];

        (void)snprintf(flag, sizeof(flag), "--%s", option_texts[id].name);
        if (verb_takes(verb, id))
            put_entry(out, flag, option_texts[id].value ?: "", option_texts[id].help);
    }
}

static void put_commands_page(struct buf *out)
{
    buf_puts(out,
             ".TH AGBPF 1 " DATE " \"agbpf " AGBPF_VERSION
             "\"\n.SH NAME\nagbpf \\- confine AI agents from inside the kernel\n"
             ".SH SYNOPSIS\n\\fBagbpf\\fR \\fICOMMAND\\fR [\\fIOPTION\\fR]...\n.SH DESCRIPTION\n"
             "An agent is a cgroup with a policy, which says what its processes may read, write, "
             "delete, run and reach.\n"
             "The kernel enforces that, even against root and with no daemon running.\n"
             "A call can be made to wait until a person approves it, and decisions go to a "
             "log.\n.SH COMMANDS\n");
    for (const struct verb *verb = verbs; verb->name; verb++)
        if (verb->summary)
            put_verb(out, verb);
    buf_puts(out, ".SH FILES\n");
    put_entry(out, "/etc/agbpf/agbpf.yaml", "",
              "The host's configuration. SIGHUP has the daemon read it again.");
    put_entry(out, "/var/log/agbpf", "", "The log.");
    put_entry(out, "/var/lib/agbpf", "", "Saved attachments, and the host's models.");
    buf_puts(out, ".SH EXIT STATUS\n");
    buf_puts(out, "Once their command has started, run and mcp end as it does.\n");
    put_entry(out, "0", "", "Success.");
    put_entry(out, "1", "",
              "The command worked, and its finding is negative: status names a problem; explain "
              "says deny or ask; a policy's test fails in policy check, run, attach or mcp; "
              "run finds a project's policy that is not trusted; "
              "policy diff finds that more may be allowed, or artifact diff finds a difference; "
              "inspect finds something, or scan finds something at or above --fail-on; "
              "policy import loses a refusal; policy pull, model pull, model push or artifact "
              "verify refuses; log show, "
              "log verify, log head or log report finds the log damaged or unsigned; wait runs "
              "out of time.");
    put_entry(out, "2", "", "The command line is wrong, or an input is missing or wrong.");
    put_entry(out, "125", "",
              "agbpf could not do the job, for example because it has no daemon, no permission or "
              "nowhere to write, or doctor finds that it could not. Nothing was run unconfined.");
    put_entry(out, "126", "", "The command given to run or mcp could not be run.");
    put_entry(out, "127", "", "The command given to run or mcp was not found.");
    buf_puts(out, ".SH SEE ALSO\n.BR agbpf\\-policy (5)\n");
}

static void put_keys(struct buf *out, const char *heading, const json_t *definitions,
                     const char *name)
{
    buf_printf(out, ".SH %s\n", heading);
    put_text(out, json_text(json_object_get(definitions, name), "description"), "\n");
    json_foreach_member(key, property,
                        json_object_get(json_object_get(definitions, name), "properties"))
        put_entry(out, key, "", json_text(property, "description"));
}

static void put_policy_page(struct buf *out)
{
    static const char *const sections[][2] = {
        {"SPEC", "spec"},         {"RULES", "rule"},      {"CONDITIONS", "condition"},
        {"APPROVAL", "approval"}, {"LOGGING", "logging"}, {"LIMITS", "limits"},
        {"SERVERS", "server"},    {"TESTS", "test"}};
    json_auto_t *schema = json_loads(policy_schema, 0, NULL);

    buf_puts(out, ".TH AGBPF-POLICY 5 " DATE " \"agbpf " AGBPF_VERSION
                  "\"\n.SH NAME\nagbpf\\-policy \\- what an agent may do\n.SH DESCRIPTION\n");
    put_text(out, json_text(schema, "description"), "\n");
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        put_keys(out, sections[i][0], json_object_get(schema, "definitions"), sections[i][1]);
    buf_puts(out, ".SH SEE ALSO\n.BR agbpf (1)\n");
}

int do_manual(const struct options *options)
{
    const char *section = options->operands.count ? options->operands.items[0] : "1";
    auto_buf struct buf out = {};

    if (!streq(section, "1") && !streq(section, "5"))
        return usage_error("the sections are 1, for the commands, and 5, for policies");
    (streq(section, "1") ? put_commands_page : put_policy_page)(&out);
    print_buf(stdout, &out);
    return 0;
}
