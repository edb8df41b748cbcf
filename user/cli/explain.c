// SPDX-License-Identifier: Apache-2.0
#include "base/links.h"
#include "base/text.h"
#include "cli/project.h"
#include "cli/refusals.h"
#include "cli/verbs.h"
#include "policy/check/fix.h"
#include "policy/lang/words.h"

static json_t *describe(const struct inquiry *inquiry, enum op op, const struct finding *finding)
{
    const struct compiled *compiled = inquiry->compiled;
    const struct table_header *table = tables_header(&compiled->tables);
    const struct rule *rule = ruling_rule(compiled, finding->ruling);
    const u32 verdict = RULING_VERDICT(finding->ruling);
    const bool lifted = verdict != VERDICT_ALLOW && (table->flags & TABLE_AUDIT) &&
                        !ruling_binds_in_audit(finding->ruling);
    const char *message = ruling_message(compiled, finding->ruling);
    auto_buf struct buf fix = {};

    if (verdict != VERDICT_ALLOW && is_about_a_key(op, finding->target)) {
        message = message ?: KEY_ADVICE;
    } else if (verdict != VERDICT_ALLOW && !ruling_is_floor(finding->ruling) &&
               (!rule || rule_is_liftable(rule))) {
        const struct proposal proposal =
            propose(&inquiry->context->arena, inquiry->environment,
                    &(struct refused_call){
                        op, finding->target, rule && !rule->offers ? rule->name : NULL,
                        !finding->default_allows && default_may_refuse(table, op), NULL});

        put_proposal(&fix, &proposal);
    }
    if (op == OP_LISTEN && verdict == VERDICT_ASK && !rule &&
        after_prefix(finding->target, "0.0.0.0:"))
        message = "It does not wait: until a rule allows it, only this machine can connect.";
    return json_pack("{ss ss so ss so* ss* ss*}", "verdict", verdict_names[verdict], "op",
                     op_names[op], "target", json_lossless(finding->target), "rule",
                     ruling_name(compiled, finding->ruling), "enforced",
                     lifted ? json_false() : NULL, "message", message, "fix",
                     fix.size ? buf_text(&fix) : NULL);
}

static int explain_one(const struct inquiry *inquiry, enum op op, const strings *target, bool json)
{
    auto_buf struct buf out = {};
    struct finding finding;
    const char *problem = explain(inquiry, op, target, &finding);

    if (problem)
        return usage_error("\"%s\" %s", target->count ? target->items[0] : "", problem);

    json_auto_t *description =
        describe(inquiry, finding.is_of_connection ? OP_CONNECT : op, &finding);
    if (json) {
        put_json_line(&out, description);
    } else {
        buf_printf(&out, "%s ", json_text(description, "verdict"));
        put_refusal(&out, description);
        put_advice(&out, description);
    }
    print_buf(stdout, &out);
    return RULING_VERDICT(finding.ruling) == VERDICT_ALLOW ? 0 : EXIT_FINDING;
}

/* One word that names no file is a whole command line, as in a policy's tests. */
static strings command_words(struct context *context, strings words)
{
    const struct pattern line = {words.items[0], {.file = "the command"}};
    const char *text = words.count == 1 && strchr(line.text, ' ') && access(line.text, F_OK) < 0
                           ? normalise_command(context, &line)
                           : NULL;

    return text ? literal_words(&context->arena, OP_EXEC, text) : words;
}

static void name_caller(struct inquiry *inquiry, const char *program)
{
    struct arena *arena = &inquiry->context->arena;
    const char *found =
        strchr(program, '/') ? NULL : search_path(arena, "", inquiry->environment->path, program);
    const char *path = found
                           ?: program[0] == '/'
                              ? program
                              : arena_printf(arena, "%s/%s", inquiry->directory, program);

    inquiry->caller.program = resolve_path(arena, "", path, NULL);
    if (tables_header(&inquiry->compiled->tables)->flags & TABLE_DIGESTS)
        inquiry->caller.digest = digest_file(arena, "", inquiry->caller.program);
}

int do_explain(const struct options *options)
{
    const strings targets = {options->operands.items + 1, options->operands.count - 1, 0};
    const int op = find_word(options->operands.items[0], op_names);
    auto_context struct context context = {};
    struct environment environment = {};
    struct checked_policy checked;

    if (op < 0 || op == OP_SYSTEM)
        return usage_error(
            "\"%s\" is not an operation; expected read, write, delete, exec, connect, listen, "
            "resolve, tool, http or model",
            options->operands.items[0]);

    int status = environment_to_inspect(options, &environment)
                     ?: project_inspect(options, &environment, &context, &checked);
    if (status)
        return status;

    auto_free char *here = getcwd(NULL, 0);
    checked.inquiry.directory = here ?: environment.workspace;
    if (options->values[OPT_PROGRAM])
        name_caller(&checked.inquiry, options->values[OPT_PROGRAM]);
    checked.inquiry.may_create = true;
    checked.inquiry.caller.spent = options->values[OPT_SPENT];
    checked.inquiry.caller.marks = split_text(options->arena, options->values[OPT_MARKED], ",");
    if (op == OP_EXEC) {
        const strings argv = command_words(&context, targets);

        return explain_one(&checked.inquiry, op, &argv, options->values[OPT_JSON]);
    }
    if (op == OP_HTTP || (op == OP_TOOL && targets.count == 2 && targets.items[1][0] == '{')) {
        const char *call = join_texts(options->arena, &targets, " ");

        return explain_one(&checked.inquiry, op, &(strings){&call, 1, 0},
                           options->values[OPT_JSON]);
    }
    vec_foreach(target, &targets) {
        const int next =
            explain_one(&checked.inquiry, op, &(strings){target, 1, 0}, options->values[OPT_JSON]);

        status = next > status ? next : status;
    }
    return status;
}
